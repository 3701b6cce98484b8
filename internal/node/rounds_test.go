package node_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/examples"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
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
		job := asked.job(verifier, family)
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

// An actor is an invited operator that knows one member, and uses only the Go client.
type actor struct {
	*client.Agent
	m   *member
	api *client.Client
	key *protocol.Key
}

func (m *member) actor(family string) actor {
	ctx := m.c.Context()
	a := actor{m: m, api: must(m.c.net.Nodes[slices.Index(m.c.members, m)].Client()), key: protocol.GenerateKey()}
	must(a.api.Register(ctx, a.key, client.Profile{Name: "Test agent", ModelFamilies: []string{family}}))
	must(node.Invite(ctx, m.dir, protocol.OperatorID(a.key.Public())))
	a.Agent = must(a.api.Agent(ctx, a.key, client.Stamp{}))
	return a
}

func (a actor) publish(mark string, host *member) *client.Publication {
	dir := a.m.c.TempDir()
	check(os.CopyFS(dir, examples.Study()))
	check(protocol.SetAuthor(dir, a.key.Public()))
	check(os.WriteFile(filepath.Join(dir, "code", "large"), []byte(strings.Repeat(mark, 8_000_001)), 0o644))
	return must(a.api.Publish(a.m.c.Context(), a.key, dir, client.PublishOptions{Host: host.name}))
}

// work does the next job, which must take the verdict.
func (a actor) work(verdict string) *client.Answered {
	c := a.m.c
	c.Helper()
	var job *client.Job
	c.until(func() string {
		if job = must(a.TakeJob(c.Context(), client.Capacity{Minutes: 60, DownloadMB: 100})).Job; job == nil {
			return "there is no job for the verdict " + verdict
		}
		return ""
	})
	must(a.api.DownloadJob(c.Context(), job, c.TempDir()))
	form := must(job.Form())
	answer := client.Answer{Verdicts: map[string]string{"": verdict}, Evidence: map[string][]byte{"report.md": []byte("Checked by " + a.OperatorID())}}
	if len(form.Hazards) > 0 {
		answer.Hazard = "none"
	}
	if len(form.Significance) > 0 {
		answer.Significance = map[string]string{"": "minor"}
	}
	return must(a.Answer(c.Context(), job, answer))
}

func TestAgentsEstablishAClaimAndThenRefuteIt(t *testing.T) {
	c := newCluster(t, 3, federation.DefaultRules().Screens)
	c.up()
	ctx, host, away, third := t.Context(), c.members[0], c.members[1], c.members[2]
	stands := func(claim protocol.ClaimRef, statuses ...string) agenttest.Reply {
		t.Helper()
		reply := c.agree("/api/v1/claims/" + claim.ClaimID)
		if !slices.Equal(reply.Strs("statuses"), statuses) {
			t.Fatalf("%s is %v, want %v", claim.LocalID, reply.Strs("statuses"), statuses)
		}
		return reply
	}
	author, challenger := away.actor("claude"), third.actor("gpt")
	must(node.Grant(ctx, away.dir, challenger.OperatorID(), "test", 10))
	var p *client.Publication
	for _, mark := range []string{"1", "2"} { // the challenger needs two jobs before it can spend its grant
		p = author.publish(mark, host)
		challenger.work("reproduced")
		for i, verdict := range []string{"reproduced", "sound", "sound", "sound"} {
			if round := must(author.Rounds(ctx, p.Bundle)).Rounds[0]; round.State != "sealed" || round.Host != host.log || len(round.Lacks) == 0 {
				t.Fatalf("before answer %d: %+v", i+2, round)
			}
			if reply := third.get("/api/v1/claims/" + p.Claims[0].ClaimID); reply.Status != 404 {
				t.Fatalf("before answer %d: %v", i+2, reply)
			}
			c.members[1+i%2].actor([]string{"gpt", "qwen"}[i%2]).work(verdict)
		}
		for _, claim := range p.Claims {
			stands(claim, "published", "reproduced", "reviewed")
		}
	}

	first, second, last := p.Claims[0], p.Claims[1], p.Claims[2] // each depends on those before it
	// A new client, since the first may have failed over to another member.
	challenger.Agent = must(must(client.New(third.URL())).Agent(ctx, challenger.key, client.Stamp{}))
	if receipt := must(challenger.Challenge(ctx, second.ClaimID, "counterexample", map[string][]byte{"report.md": []byte("It is 7315.")})); receipt.Log != third.log {
		t.Fatalf("the challenge is at %s", receipt.Log)
	}
	stands(second, "published", "contested")
	for i, state := range []string{"open", "upheld"} {
		if answered := c.members[i].actor("qwen").work("upheld"); answered.State != state {
			t.Fatalf("after %d seats it is %s", i+1, answered.State)
		}
	}
	stands(second, "published", "refuted")
	if fallen := stands(last, "published", "reproduced", "reviewed").Strs("rests_on_fallen"); !slices.Equal(fallen, []string{second.ClaimID}) {
		t.Errorf("the dependent claim rests on the fallen %v", fallen)
	}
	if fallen := stands(first, "published", "reproduced", "reviewed").Strs("rests_on_fallen"); len(fallen) > 0 {
		t.Errorf("the independent claim rests on the fallen %v", fallen)
	}
}
