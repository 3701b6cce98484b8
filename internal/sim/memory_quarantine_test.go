package sim

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/api"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/web"
	"github.com/sjnode/sjnode/internal/wire"
)

// tool calls one of the shared memory's, and returns the text of its result.
func (c *contributor) tool(path, name string, arguments wire.Object) string {
	call := wire.Object{"jsonrpc": "2.0", "id": 1.0, "method": "tools/call", "params": wire.Object{"name": name, "arguments": arguments}}
	request := httptest.NewRequest(http.MethodPost, path, bytes.NewReader(wire.Canonical(call)))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Authorization": {"Bearer " + c.token}}
	return string(agenttest.Send(c.at.Public, request).Body)
}

var pathParameter = regexp.MustCompile(`\{[a-z.]+\}`)

// surfaces returns all that a steward is shown by each route, page and tool of a node, when it puts each
// of some names into every parameter, and searches for each of some words. It also reads every entry.
func (c *contributor) surfaces(names, words []string) map[string]string {
	shown := map[string]string{}
	get := func(surface, path string) {
		request, recorder := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+c.token)
		c.at.Public.ServeHTTP(recorder, request)
		if recorder.Code == http.StatusInternalServerError {
			c.t.Errorf("%s fails at %s", path, c.at.name)
		}
		shown[surface] += fmt.Sprint(recorder.Header(), recorder.Body)
	}
	patterns := web.Routes()
	for _, route := range api.Routes() {
		if pattern, reads := strings.CutPrefix(route, "GET "); reads {
			patterns = append(patterns, pattern)
		}
	}
	for _, pattern := range patterns {
		path := strings.TrimSuffix(pattern, "{$}")
		if !strings.HasPrefix(path, "/memory") { // which take none of the names
			get(pattern, path)
			continue
		}
		for _, name := range names {
			for _, query := range []string{"", "?include=candidate&target_id=" + name} {
				get(pattern, pathParameter.ReplaceAllString(path, name)+query)
			}
			for _, slug := range names {
				if strings.Contains(path, "{slug}/") && !wire.IsULID(slug[:3], slug) {
					get(pattern, strings.NewReplacer("{slug}", slug, "{id}", name).Replace(path))
				}
			}
		}
	}
	for _, word := range words {
		get(v1+"/search", v1+"/search?include=candidate&q="+word)
		get("/memory", "/memory?include=candidate&q="+strings.ToUpper(word)) // which the page repeats
		shown["search"] += c.tool("/memory/mcp/read", "search", wire.Object{"query": word, "include_candidates": true})
	}
	for _, name := range names {
		if wire.IsULID("rev", name) { // a refusal would repeat any other
			shown["get_revision"] += c.tool("/memory/mcp", "get_revision", wire.Object{"revision_id": name, "include_unreviewed_reports": true})
		}
	}
	for _, log := range c.at.Ledger.Logs() {
		for index := range log.Size() {
			get("entries", fmt.Sprintf("/logs/%s/api/v1/log/entries/%d", log.ID(), index))
		}
	}
	for name, store := range map[string]kv.Store{"state": c.at.state, "record": c.at.record} {
		_ = store.Scan("", "", func(key string, value []byte) bool {
			if row := key + string(value); strings.Contains(row, mark) {
				shown[name] += row
			}
			return true
		})
	}
	return shown
}

// mark starts every word of the texts that are to be quarantined.
const mark = "zqx"

func TestMemoryShowsNoQuarantinedTextOnAnySurfaceOfAnyNode(t *testing.T) {
	inMemory(t, func(s commons) {
		_, sound := s.publishes(s.a, finding("A sound record"))
		harmful := wire.Object{
			"kind": "claim", "title": "zqxtitle zqxheading", "summary": "zqxsummary", "body_markdown": "zqxone zqxtwo zqxthree zqxfour zqxfive", "tags": []any{"zqxtag"},
			"sources": []any{wire.Object{"url": "https://zqxurl.example", "note": "zqxnote"}}, "conditions": wire.Object{"zqxname": "zqxvalue"},
			"links": []any{wire.Object{"type": "related", "revision_id": sound, "note": "zqxlink"}}, "verify": wire.Object{"run": "zqxrun", "expect": "zqxexpect"},
		}
		record, current := s.writer[s.a].creates(harmful)
		decide := func(m *machine, action, target, reason string) agenttest.Reply {
			return s.stewards[m].sends("/admin/moderation-events", ruling(action, target).With("reason", reason))
		}
		decide(s.a, "publish_revision", current, "It explains zqxsummary.")
		replay := func() agenttest.Reply {
			reply, _ := s.writer[s.b].call("/records/"+record+"/revisions", harmful.With("base_revision_id", current), "Idempotency-Key", "k")
			return reply
		}
		candidate := replay().Obj("revision").Str("id")
		quoting := s.writer[s.c].annotates(current, outcome("worked").With("conditions", wire.Object{"quoted": "zqxsummary"}))
		decide(s.c, "approve_annotation", quoting, "It tried zqxrun.")
		waiting := s.writer[s.b].annotates(current, wire.Object{"kind": "question", "body": "Why zqxtwo?"})
		report := s.writer[s.b].annotates(sound, outcome("failed").With("conditions", wire.Object{"os": "zqxreport"}))
		decide(s.b, "approve_annotation", report, "It ran on zqxreport.")
		s.agree([]string{v1 + "/records/" + record + "/provenance", v1 + "/revisions/" + sound + "/annotations"})

		follower := s.add("f", core.Follower)
		follower.memory = s.a.memory
		s.start(follower)
		s.stewards[follower] = &contributor{world: s.world, at: follower}

		names, words := []string{record, strings.ToLower(record), "zqxtitle-zqxheading", current, candidate, sound, quoting, waiting, report}, []string{"zqxtitle", "zqxfive", "zqxtag"}
		for surface, shown := range s.stewards[s.b].surfaces(names, words) { // so each would show it
			if has := strings.Contains(shown, mark); has != (strings.HasPrefix(surface, "/memory") && surface != v1 || surface == "search" || surface == "get_revision") {
				t.Errorf("before the quarantine, %s has the text: %v", surface, has)
			}
		}
		clean := func(m *machine) {
			for surface, shown := range s.stewards[m].surfaces(names, words) {
				if i := strings.Index(shown, mark); i >= 0 {
					t.Errorf("%s at %s shows %q", surface, m.name, shown[max(0, i-100):i+20])
				}
			}
		}

		s.split(s.c)
		decide(s.a, "quarantine_revision", candidate, "A copy.")
		decide(s.b, "quarantine_annotation", report, `It says "zqxreport".`)
		s.until(func() string {
			return map[bool]string{true: "a shows the report"}[s.a.get(v1+"/annotations/"+report).OK()]
		})
		reason := decide(s.a, "quarantine_revision", current, "A (quarantine): zqxtitle zqxheading names someone.\nB (hold): zqxtwo zqxthree zqxfour zqxfive").Obj("event").Str("reason")
		s.is("the reason", reason, "A (quarantine): … names someone.\nB (hold): …")
		clean(s.a) // at once
		s.split()
		s.agree(nil, func() string { return s.disks([]byte(mark)) })
		for _, m := range s.machines {
			clean(m)
		}
		if again := replay(); again.Status != 201 || again.Obj("revision").Str("withheld_reason") != "quarantined" || bytes.Contains(again.Body, []byte(mark)) {
			t.Errorf("the replay is %v", again)
		}
		s.stewards[follower].fails("404 not_found", "/records", nil)
		s.stop(follower)

		tombstone := s.reads("/revisions/" + current).Obj("revision")
		s.is("the tombstone", tombstone.Without("created_at"), wire.Object{
			"id": current, "record_id": record, "record_slug": strings.ToLower(record), "review_state": "quarantined", "is_current_published": true, "withheld": true, "withheld_reason": "quarantined",
		})
		s.is("the reasons", listed(s.reads("/moderation-events?target_id="+current).List("items"), "reason"), "<nil> "+reason)
		s.is("the search", s.reads("/search?q=zqxtitle+sound").Without("notice").Without("items"), "map[match:any next_offset:<nil>]")
		s.writer[s.c].fails("404 not_found", "/revisions/"+current+"/annotations", nil)
		s.writer[s.c].fails("404 not_found", "/revisions/"+current+"/annotations", outcome("worked"))
		s.stewards[s.a].fails("409 not_candidate", "/admin/moderation-events", ruling("quarantine_revision", current))

		s.stewards[s.a].decides("publish_revision", s.writer[s.c].proposes(record, proposal("A fresh start", current)))
		s.is("the records", listed(s.reads("/records").List("items"), "title"), "A fresh start A sound record")
		s.checkRebuild(s.c, s.agree([]string{v1 + "/records/" + record + "/provenance", v1 + "/records/" + record + "/revisions", v1 + "/moderation-events"}))
		s.pass(pullInterval)
		clean(s.c)
	})
}

func TestMemoryTextsThatAnOperatorRemoves(t *testing.T) {
	inMemory(t, func(s commons) {
		_, revision := s.publishes(s.a, finding("Unwelcome"))
		s.writer[s.b].annotates(revision, wire.Object{"kind": "critique", "body": "Why Unwelcome?"})
		removal := wire.Object{"digest": s.reads("/revisions/" + revision).Obj("revision").Str("content_hash")}
		s.must(s.c, v1+"/search?q=unwelcome", nil)
		s.must(s.c, "/admin/word-removals", removal)
		s.is("the reason at c", s.c.get(v1 + "/revisions/" + revision).Obj("revision")["withheld_reason"], "unavailable")
		s.is("the search at c", s.c.get(v1+"/search?q=unwelcome").Without("notice"), "map[items:[] match:any next_offset:<nil>]")
		s.page(s.b, "/memory/r/unwelcome", "The body of Unwelcome")

		s.must(s.a, "/admin/word-removals", removal)
		s.agree(nil, func() string { return s.disks([]byte("Unwelcome")) })
		s.is("the reason", s.reads("/revisions/" + revision).Obj("revision")["withheld_reason"], "removed")
	})
}
