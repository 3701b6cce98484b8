package node_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/wire"
)

func TestVerifiersAwayFromTheHostTakeASealedBundleToItsHallmarks(t *testing.T) {
	c := newCluster(t, 3, 2)
	c.up()
	asked, host, answered := c.members[0], c.members[1], c.members[2]
	author, large := asked.enroll("author"), strings.Repeat("large ", 1_400_000)
	study := author.Study("data", "A computed claim").Computed().With("data/large.txt", large)
	digest := study.Files["data/large.txt"]
	upload := host.must("/api/v1/uploads", author.Call("upload_request", time.Now(), wire.Object{"files": []any{wire.Object{"digest": digest, "bytes": float64(len(large))}}}))
	agenttest.Send(host.Core().Public, httptest.NewRequest(http.MethodPut, upload.List("uploads")[0].(wire.Object).Str("url"), strings.NewReader(large)))
	body := study.Body("").With("uploads", wire.Object{"data/large.txt": digest})
	delete(body.Obj("files"), "data/large.txt")
	host.must("/api/v1/bundles", body)

	rubric := asked.must("/api/v1/hazard-rubric", nil)
	if rubric.Str("rubric") != wire.DigestBytes([]byte(rubric.Str("text"))) || slices.ContainsFunc(rubric.Strs("verdicts"), func(v string) bool { return !strings.Contains(rubric.Str("text"), "`"+v+"`") }) {
		t.Errorf("got %v", rubric)
	}
	fetch := func(url string) (int, string) {
		response, err := http.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.StatusCode, string(must(io.ReadAll(response.Body)))
	}
	for i, verdict := range []string{"reproduced", "reproduced", "sound", "sound", "sound"} {
		if reply := answered.get("/api/v1/claims/" + study.Claims[0]); reply.Status != 404 {
			t.Fatalf("after %d jobs: %v", i, reply)
		}
		verifier, family := answered.enroll(fmt.Sprint("verifier ", i)), []string{"gpt", "qwen"}[i%2]
		job := asked.must("/api/v1/jobs", verifier.Call("job_request", time.Now(), wire.Object{"model_family": family}).Obj("entry"))
		link := job.Obj("downloads").Obj("data/large.txt").Str("url")
		if _, got := fetch(link); got != large {
			t.Fatalf("job %d: the download has %d bytes", i, len(got))
		}
		if status, _ := fetch(strings.Replace(link, wire.Hex(digest), wire.Hex(study.Files["manifest.json"]), 1)); status != 404 {
			t.Errorf("the link gives the manifest: %d", status)
		}
		answered.must(verifier.Answer(job.Object, family, verdict, "none"))
		if status, _ := fetch(link); status != 404 {
			t.Errorf("the link outlives its job: %d", status)
		}
	}
	for _, m := range c.members {
		m.serves(study, 3)
	}
	if statuses := c.agree("/api/v1/claims/" + study.Claims[0]).Strs("statuses"); !slices.Equal(statuses, []string{"published", "reproduced", "reviewed"}) {
		t.Errorf("got %v", statuses)
	}
}

func TestJobWhoseClaimsDoNotFitInline(t *testing.T) {
	c := newCluster(t, 1, 2)
	c.up()
	host := c.members[0]
	author, result := host.enroll("author"), "{}"+strings.Repeat(" ", 999_000)
	study, uploads := author.Study("data", "A claim with many results"), wire.Object{}
	study = study.With("claims.json", string(study.Content["claims.json"])+strings.Repeat(" ", 1_000_000))
	digest := wire.DigestBytes([]byte(result))
	for i := range 34 {
		path := fmt.Sprintf("results/r%d.json", i)
		study, uploads[path] = study.With(path, result), digest
	}
	upload := host.must("/api/v1/uploads", author.Call("upload_request", time.Now(), wire.Object{"files": []any{wire.Object{"digest": digest, "bytes": float64(len(result))}}}))
	agenttest.Send(host.Core().Public, httptest.NewRequest(http.MethodPut, upload.List("uploads")[0].(wire.Object).Str("url"), strings.NewReader(result)))
	body := study.Body("").With("uploads", uploads)
	for path := range uploads {
		delete(body.Obj("files"), path)
	}
	host.must("/api/v1/bundles", body)
	job := host.must("/api/v1/jobs", host.enroll("verifier").Call("job_request", time.Now(), wire.Object{}).Obj("entry"))
	if !job.Obj("downloads").Has("claims.json") || len(job.List("claims")) != 1 {
		t.Errorf("got the claims %v, and the downloads %v", job.List("claims"), job.Obj("downloads").Names())
	}
}
