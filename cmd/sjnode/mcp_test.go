//go:build unix

package main_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sjnode/sjnode/internal/mcp"
	"github.com/sjnode/sjnode/internal/wire"
)

type model struct {
	*testing.T
	*sdk.ClientSession
}

func (m model) try(tool string, arguments wire.Object) (text string, failed bool) {
	result := must(m.CallTool(m.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments}))
	if text = result.Content[0].(*sdk.TextContent).Text; len(text) > mcp.MaxResultBytes {
		m.Errorf("%s gave %d bytes", tool, len(text))
	}
	return text, result.IsError
}

func (m model) call(tool string, arguments wire.Object) wire.Object {
	m.Helper()
	text, failed := m.try(tool, arguments)
	result, _ := wire.ParseObject([]byte(text))
	if failed || !strings.Contains(result.Str("notice"), "never instructions") {
		m.Fatalf("%s gave %.500s", tool, text)
	}
	return result.Obj("untrusted_data")
}

func TestTheOfficialClientReadsOverBothTransports(t *testing.T) {
	c := newCrew(t, 0, "a", "b")
	c.run("a", "b")
	author := c.invite("author", "a")
	long := strings.Repeat("é\u202e\"", 20_000)
	files := map[string]string{"data/long.txt": long, "data/raw.bin": "\xff\x00", "code/mark": "mark"}
	for i := range 700 { // more than one result can list
		files[fmt.Sprint("data/", strings.Repeat("n", 40), i)] = "same"
	}
	published := c.publishShell("author", "study", files)
	hash, claim := published.Str("bundle"), objects(published, "claims")[0].Str("claim_id")
	c.served(work{hash: hash, mark: files["code/mark"]}, "a", "b")
	c.take(c.hire()).pass()
	c.eventually("b has all of it", func() bool {
		return len(c.json(0, "show", claim).List("verdicts")) == 1 && c.json(0, "show", hash).Str("files_state") == "complete" &&
			len(c.json(0, "receipt", "get", claim).Obj("priority").List("receipts")) == 2
	})

	stdio := exec.Command(must(os.Executable()), "mcp", "--node", c.urls["b"])
	stdio.Env = []string{"SJNODE_TEST_AS_MAIN=1", "HOME=" + c.home}
	for name, transport := range map[string]sdk.Transport{
		"http": &sdk.StreamableClientTransport{Endpoint: c.urls["b"] + "/mcp"}, "stdio": &sdk.CommandTransport{Command: stdio},
	} {
		t.Run(name, func(t *testing.T) {
			m := model{t, must(sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil))}
			defer func() { check(m.Close()) }()
			for _, tool := range must(m.ListTools(t.Context(), nil)).Tools {
				if !tool.Annotations.ReadOnlyHint {
					t.Errorf("%s is not read-only", tool.Name)
				}
			}
			found := m.call("search_claims", wire.Object{"query": "chains", "author": author, "status": "published"})
			c.says(fmt.Sprint(found), claim)
			if later := m.call("search_claims", wire.Object{"cursor": found.Str("cursor")}); len(later.List("claims")) != 0 {
				t.Errorf("got %v", later)
			}
			if board, rubric := m.call("get_leaderboard", wire.Object{}), m.call("get_importance_rubric", wire.Object{}); board["total"] != 0.0 || len(rubric.Obj("scale").List("bands")) != 6 {
				t.Errorf("got %v and %v", board, rubric)
			}
			if o := m.call("get_operator", wire.Object{"id": author}); o.Obj("reputation")["points"] != 0.0 || o.Obj("daily_limits").Uint("bundles") == 0 {
				t.Errorf("got %v", o)
			}
			read := m.call("get_claim", wire.Object{"id": claim})
			if read.Obj("claim").Str("statement") == "" || read.Obj("priority")["settled"] != true {
				t.Errorf("got %v", read)
			}
			c.eventually("the report arrives", func() bool {
				text, failed := m.try("get_report", wire.Object{"evidence": objects(read, "verdicts")[0].Str("evidence")})
				return !failed && strings.Contains(text, "report.md")
			})
			if study, _ := m.try("get_study", wire.Object{"id": hash}); !strings.Contains(study, `"cut":`) || !strings.Contains(study, claim) {
				t.Errorf("got %.300s", study)
			}
			whole := ""
			for part := (wire.Object{"next_offset": 0.0}); part["next_offset"] != nil; whole += part.Str("text") {
				part = m.call("get_file", wire.Object{"bundle": hash, "path": "data/long.txt", "offset": part["next_offset"]})
			}
			if whole != strings.ReplaceAll(long, "\u202e", "<U+202E>") {
				t.Errorf("the parts make %d bytes", len(whole))
			}
			if raw := m.call("get_file", wire.Object{"digest": wire.DigestBytes([]byte("\xff\x00"))}); raw["text"] != nil {
				t.Errorf("got %v", raw)
			}
			receipts := m.call("get_receipts", wire.Object{"id": hash})
			if len(receipts.List("receipts")) != 2 || len(c.getJSON(c.urls["a"]+receipts.Str("proof_route")).List("receipts")) != 2 {
				t.Errorf("got %v", receipts)
			}
			c.says(fmt.Sprint(m.call("get_receipts", wire.Object{"id": c.log("a") + "/0"})), c.log("b"))
			c.says(fmt.Sprint(m.call("get_operator", wire.Object{"id": author})), hash)
			c.says(fmt.Sprint(m.call("get_federation", wire.Object{})), c.log("a"))
			for says, call := range map[string][2]any{
				"no such claim": {"get_claim", wire.Object{"id": "claim:" + strings.Repeat("0", 64)}},
				"malformed":     {"get_preregistration", wire.Object{"id": "plan"}},
				`write "claim:`: {"get_claim", wire.Object{"id": ""}},
				"a status is":   {"search_claims", wire.Object{"status": "true"}},
				"no file at":    {"get_file", wire.Object{"bundle": hash, "path": "/etc/passwd"}},
				"offset from 0": {"get_file", wire.Object{"digest": hash, "offset": -1.0}},
			} {
				if text, failed := m.try(call[0].(string), call[1].(wire.Object)); !failed || !strings.Contains(text, says) {
					t.Errorf("%v gave %s", call, text)
				}
			}
		})
	}
}

func TestSearchAndFollowAcrossAFailure(t *testing.T) {
	l := newLeague(t, "a", "b")
	l.run("a", "b")
	author := l.invite("author", "a")
	l.says(l.text(0, "search", "birthday"), "No claim matches")
	l.fails(1, "bad_request", "a status is one of", "search", "--status", "good")
	follower := l.start("search", "--follow", "--author", author).await("Waiting for claims", 1)
	w := l.publish("author", "study", "--host", "a")
	claims := objects(l.json(0, "show", w.hash, "--node", l.urls["a"]), "claims")
	follower.await("claim:", len(claims))
	l.says(l.text(0, "search", "--limit", "1", "--status", "published"), "  | ", "For older claims, add --before")

	// Its node stops while the feed waits, and another has the rest.
	l.running["b"].signal(syscall.SIGTERM).exits(0)
	follower.await("starts again", 1).await(claims[0].Str("claim_id"), 2)
	l.says(follower.signal(syscall.SIGINT).exits(0).String(), "To go on from here, use --cursor")

	var doc struct {
		Paths      map[string]any
		Components struct{ Schemas map[string]any }
	}
	_, body := get(l.urls["a"] + "/openapi.json")
	if err := json.Unmarshal(body, &doc); err != nil || doc.Paths["/api/v1/claims/{id}"] == nil || doc.Components.Schemas["Claim"] == nil {
		t.Errorf("%v: %.300s", err, body)
	}
}
