//go:build unix

package main_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sjnode/sjnode/internal/wire"
)

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func TestSharedMemoryFromItsCommandsAndTools(t *testing.T) {
	s := newShell(t)
	s.node = s.initNode("a").Str("url")
	off := s.runNode("a")
	s.fails(1, "not_found", "memory.enabled", "admin", "memory", "add", "Librarian", "--dir", "a")
	off.signal(syscall.SIGTERM).exits(0)
	s.start("run", "--dir", "a", "--set", "memory.enabled=true").await("msg=serving", 1)
	operator := s.register()
	s.json(0, "admin", "invite", "--dir", "a", operator)
	admin := func(args ...string) []string {
		return append(append([]string{"admin", "memory"}, args...), "--dir", "a")
	}
	steward, writer := s.json(0, admin("add", "Librarian", "--steward")...), s.json(0, admin("add", "A \x1b[31mwriter")...)
	post := func(by wire.Object, path, body string) wire.Object {
		response, err := (&http.Client{Transport: bearer(by.Str("token"))}).Post(s.node+"/memory/api/v1"+path, "application/json", strings.NewReader(body))
		check(err)
		defer response.Body.Close()
		return must(wire.ParseObject(must(io.ReadAll(response.Body))))
	}
	s.says(post(nil, "/contributors", "{}").Obj("error").Str("code"), "registration_closed")

	connect := func(path string, transport http.RoundTripper) (m model, tools string) {
		m = model{t, must(sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.StreamableClientTransport{Endpoint: s.node + path, HTTPClient: &http.Client{Transport: transport}}, nil))}
		t.Cleanup(func() { check(m.Close()) })
		for _, tool := range must(m.ListTools(t.Context(), nil)).Tools {
			tools += tool.Name + " "
			// Only a base may be null.
			if schema := string(must(json.Marshal(tool.InputSchema))); strings.Count(schema, `"null"`) != strings.Count(schema, `"base_revision_id":`) {
				t.Errorf("%s takes %s", tool.Name, schema)
			}
		}
		return m, tools
	}
	agent, all := connect("/memory/mcp", bearer(writer.Str("token")))
	reader, reading := connect("/memory/mcp/read", nil)
	stranger, _ := connect("/memory/mcp", nil)
	if all != "annotate create_record get_revision propose_revision report_outcome search " || reading != "get_revision search " {
		t.Errorf("the tools are %q and %q", all, reading)
	}
	call := func(m model, tool string, arguments wire.Object) wire.Object {
		text, failed := m.try(tool, arguments)
		line, rest, _ := strings.Cut(text, "\n")
		if failed || !strings.Contains(line, "untrusted data") {
			t.Fatalf("%s gave %s", tool, text)
		}
		return must(wire.ParseObject([]byte(rest))).Obj("untrusted_data")
	}
	refused := func(m model, tool string, arguments wire.Object, says ...string) {
		text, failed := m.try(tool, arguments)
		if s.says(text, says...); !failed {
			t.Errorf("%s did not fail", tool)
		}
	}
	finding := wire.Object{"kind": "procedure", "title": "Pipes hide failures", "summary": "Set pipefail.", "body_markdown": "Use \u202eit."}
	refused(stranger, "create_record", finding, "unauthorized")
	refused(agent, "create_record", finding.With("author_id", "me"), "author_id")
	first := call(agent, "create_record", finding).Obj("created_revision")
	record, revision := first.Str("record_id"), first.Str("id")
	if found := call(reader, "search", wire.Object{"query": "pipe"}); len(found.List("items")) > 0 {
		t.Errorf("a candidate is found unasked: %v", found)
	}
	s.says(objects(call(reader, "search", wire.Object{"query": "pipe", "include_candidates": true}), "items")[0].Str("review_state"), "candidate")
	post(steward, "/admin/moderation-events", `{"action": "publish_revision", "target_id": "`+revision+`", "reason": "Useful"}`)
	refused(agent, "propose_revision", finding.With("record_id", record).With("base_revision_id", nil), "stale_base", revision)
	call(agent, "propose_revision", finding.With("record_id", record).With("base_revision_id", revision))
	refused(agent, "annotate", wire.Object{"revision_id": revision, "kind": "outcome_report", "body": "b"}, "report_outcome")
	call(agent, "annotate", wire.Object{"revision_id": revision, "kind": "question", "body": "And in dash?"})
	call(agent, "report_outcome", wire.Object{"revision_id": revision, "outcome": "inconclusive", "body": strings.Repeat("Unsure. ", 6), "conditions": wire.Object{"bash": 5.2}})

	s.write("report.json", asOnWindows(`{"kind": "outcome_report", "outcome": "not_applicable", "evidence": [],`+"\n"+`"body": "`+strings.Repeat("No pipes <here>. ", 3)+`", "conditions": {"n": 1.0}}`+"\n"))
	sign := []string{"memory", "sign", "report.json", "--author", writer.Str("id")}
	s.fails(2, "usage", "for an annotation, --target", sign...)
	s.says(post(writer, "/revisions/"+revision+"/annotations", s.text(0, append(sign, "--target", revision)...)).Obj("annotation").Obj("signature").Str("operator"), operator)
	read := call(reader, "get_revision", wire.Object{"revision_id": revision, "include_unreviewed_reports": true})
	if s.says(read.Obj("revision").Str("body_markdown"), "<U+202E>"); len(objects(read.Obj("annotations"), "items")) != 3 {
		t.Errorf("got %v", read)
	}

	s.says(s.text(0, admin("disable", writer.Str("id"))...), `A \x1b[31mwriter (disabled)`)
	s.says(post(writer, "/credentials", "{}").Obj("error").Str("code"), "forbidden")
	s.json(0, admin("enable", writer.Str("id"))...)
	again := s.json(0, admin("reissue", writer.Str("id"))...)
	s.says(post(writer, "/credentials", "{}").Obj("error").Str("code"), "unauthorized")
	post(again, "/credentials", `{"label": "A laptop"}`)
	s.says(s.text(0, admin("show", writer.Str("id"))...), writer.Str("token")[:16]+"…", "revoked", "  | A laptop")
	s.json(0, "admin", "remove-words", writer.Str("name_digest"), "--dir", "a")
	s.says(s.getJSON(s.node+"/memory/api/v1/revisions/"+revision).Obj("revision").Str("author_display_name"), writer.Str("id"))
	s.fails(2, "usage", "is not an ID", admin("show", again.Str("token"))...)
}
