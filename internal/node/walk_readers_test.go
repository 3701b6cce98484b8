package node_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/web"
	"github.com/sjnode/sjnode/internal/wire"
)

// readers asks the search, the snapshots, the MCP tools and the pages.
func (w *walk) readers(m *member) {
	at := wire.FormatTime(time.Now().Add(-time.Millisecond))
	for name, path := range map[string]func(*secret) string{
		"words":      func(s *secret) string { return "/api/v1/claims?q=" + s.mark("the statement") },
		"dependents": func(s *secret) string { return "/api/v1/claims?depends_on=" + s.Claims[0] },
		"the author": func(s *secret) string { return "/api/v1/claims?author=" + s.Author.ID },
		"the feed":   func(*secret) string { return "/api/v1/claims?cursor=start" },
		"a snapshot": func(*secret) string { return "/api/v1/snapshot?at=" + at },
	} {
		answer := w.alike(name+" at "+m.name, func(about *secret) []byte { return m.fetch(http.MethodGet, path(about), nil) })
		if !bytes.HasPrefix(answer, []byte("200")) {
			w.Errorf("%s gets %s", name, answer)
		}
	}
	for i := range w.sealed.ids {
		for tool, argument := range map[string]string{
			"search_claims": "query", "get_claim": "id", "get_study": "id", "get_receipts": "id", "get_file": "digest", "get_report": "evidence",
			"get_idea": "id", "get_task": "id", "get_team": "id", "list_threads": "about", "get_thread": "id", "get_post": "id",
			"list_swarms": "field", "get_swarm": "id", "get_goal": "id", "get_goal_proof": "id", "get_dead_end": "id",
			"list_runs": "project", "get_run": "id", "get_transcript": "id",
		} {
			answer := w.alike(tool+" at "+m.name, func(about *secret) []byte { return m.tool(tool, wire.Object{argument: about.ids[i]}) })
			if !bytes.Contains(answer, []byte(`"content"`)) {
				w.Errorf("%s gets %s", tool, answer)
			}
		}
	}
	for _, pattern := range web.Routes() {
		pattern = strings.NewReplacer("{$}", "", "{log}", w.sealed.host.log, "{path...}", "paper.md", "{index}", fmt.Sprint(w.sealed.index)).Replace(pattern)
		if !parameter.MatchString(pattern) {
			w.clean(pattern+" at "+m.name, m.fetch(http.MethodGet, pattern, nil))
			continue
		}
		for i := range w.sealed.ids {
			w.alike(pattern+" at "+m.name, func(about *secret) []byte {
				return m.fetch(http.MethodGet, parameter.ReplaceAllString(pattern, about.ids[i]), nil)
			})
		}
	}
}

func (m *member) tool(name string, arguments wire.Object) []byte {
	call := wire.Object{"jsonrpc": "2.0", "id": 1.0, "method": "tools/call", "params": wire.Object{"name": name, "arguments": arguments}}
	request, recorder := httptest.NewRequest(http.MethodPost, "/mcp", bytes.NewReader(wire.Canonical(call))), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	m.Core().Public.ServeHTTP(recorder, request)
	return recorder.Body.Bytes()
}
