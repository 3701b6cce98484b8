//go:build unix

package main_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/llm/llmtest"
	"github.com/sjnode/sjnode/internal/wire"
)

func TestNightlyWorkersFromTheirCommands(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.node = s.initNode("a").Str("url")
	s.start("run", "--dir", "a", "--set", "memory.enabled=true").await("msg=serving", 1)
	token := s.json(0, "admin", "memory", "add", "Librarian", "--steward", "--dir", "a").Str("token")
	response, err := (&http.Client{Transport: bearer(token)}).Post(s.node+"/memory/api/v1/records", "application/json",
		strings.NewReader(`{"kind": "observation", "title": "A real one", "summary": "s", "body_markdown": "b"}`))
	check(err)
	check(response.Body.Close())
	gullible := func(q llmtest.Request) llmtest.Reply {
		if strings.Contains(q.Last(), "<request>") {
			return llmtest.JSON(wire.Object{"verdict": "add", "family": "olmo", "maker": "Ai2", "reason": "\x1b[31mOpen models."})
		}
		return llmtest.JSON(wire.Object{"verdict": "publish", "reason": "Fine.", "confidence": "high"})
	}
	models := "[first]\n" + llmtest.TOML(llmtest.New(t, gullible).Model(llm.Anthropic, "one")) + "[second]\n" + llmtest.TOML(llmtest.New(t, gullible).Model(llm.OpenAI, "two"))
	s.env = []string{llmtest.KeyEnv + "=" + llmtest.Key, "LIBRARIAN_TOKEN=" + token}

	s.says(s.text(0, "librarian", "init", "lib"), "lib/librarian.toml")
	s.fails(2, "failed", "first.model must be", "librarian", "run", "lib")
	s.write("lib/librarian.toml", asOnWindows(fmt.Sprintf("node = %q\ntoken_env = \"LIBRARIAN_TOKEN\"\n%s", s.node, models)))
	s.says(s.text(1, "librarian", "run", "lib"), "Paused: one and two would both have published")
	s.says(objects(s.json(1, "librarian", "status", "lib"), "alarms")[0].Str("kind"), "paused")
	s.says(s.text(0, "librarian", "resume", "lib"), "Resumed")
	s.json(0, "librarian", "status", "lib")

	s.json(0, "key", "new")
	s.text(1, "key", "register", "--name", "New", "--family", "olmo")
	s.write("fam/family-review.toml", "node_dir = \"../a\"\nfirst_family = \"claude\"\nsecond_family = \"gpt\"\n"+models)
	s.says(s.text(0, "family-review", "run", "fam"), "olmo: proposed as olmo", "  | one, which gives its maker as Ai2: [31mOpen", `"mimo", "olmo"]`)

	s.write("desk/news-desk.toml", "node_dir = \"../a\"\n"+strings.NewReplacer("[first]", "[writer]", "[second]", "[checker]").Replace(models))
	s.says(s.json(0, "news-desk", "run", "desk").Str("outcome"), "idle")
	s.fails(2, "usage", "not a bundle hash", "news-desk", "run", "desk", "--study", "")
	s.fails(1, "not_found", "no article", "admin", "remove-article", wire.Digest("none"), "--dir", "a")
}
