package node_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/memory"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
)

// remember posts over the network, with pairs of headers.
func (m *member) remember(token, path string, body []byte, headers ...string) agenttest.Reply {
	request := must(http.NewRequest(http.MethodPost, m.URL()+path, bytes.NewReader(body)))
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for ; len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	var data bytes.Buffer
	must(data.ReadFrom(response.Body))
	o, _ := wire.ParseObject(data.Bytes())
	return agenttest.Reply{Object: o, Status: response.StatusCode, Body: data.Bytes()}
}

func TestMemoryKeepsNoCredentialAndNoQuarantinedText(t *testing.T) {
	c := newCluster(t, 2, 0, `log_level = "info"`, `log_level = "debug"`)
	c.logging()
	a, b, s := c.members[0], c.members[1], &secret{texts: agenttest.Secrets{}}
	steward, writer := must(node.AddContributor(t.Context(), a.dir, "Librarian", true)).Token, must(node.AddContributor(t.Context(), b.dir, "Writer", false)).Token
	made := func(m *member, token, path string, body wire.Object) agenttest.Reply {
		reply := m.remember(token, memory.API+path, wire.Canonical(body), "Idempotency-Key", wire.Digest(body))
		if reply.Status != http.StatusCreated {
			t.Fatalf("%s: %v", path, reply)
		}
		return reply
	}
	finding := func(name string) wire.Object {
		return wire.Object{"kind": "observation", "title": s.mark(name + " title"), "summary": "s", "body_markdown": s.mark(name + " body"), "tags": []any{s.mark(name + " tag")}}
	}
	decide := func(action, target, reason string) agenttest.Reply {
		return made(a, steward, "/admin/moderation-events", wire.Object{"action": action, "target_id": target, "reason": reason})
	}
	first := made(a, steward, "/records", finding("the first")).Obj("created_revision")
	record, revision := first.Str("record_id"), first.Str("id")
	decide("publish_revision", revision, s.mark("the reason"))
	proposed := made(b, writer, "/records/"+record+"/revisions", finding("the second").With("base_revision_id", revision)).Obj("revision").Str("id")
	made(b, writer, "/revisions/"+revision+"/annotations", wire.Object{"kind": "question", "body": s.mark("the question")})
	for _, m := range c.members {
		m.holds(s.texts, "the first title", "the second body", "the reason", "the question")
		m.must(memory.API+"/search?q="+s.mark("the first tag"), nil)
	}

	key := "sk-" + s.mark("a credential") + "0123456789"
	s.texts.Text("a token's secret", writer[17:])
	s.texts.Text("a steward's secret", steward[17:])
	leaky := finding("the refused").With("summary", "Use "+key)
	tool := func(name string, arguments wire.Object) wire.Object {
		return wire.Object{"jsonrpc": "2.0", "id": 1.0, "method": "tools/call", "params": wire.Object{"name": name, "arguments": arguments}}
	}
	for _, call := range []struct {
		path string
		body wire.Object
	}{
		{"/records", leaky}, {"/records", wire.Object{key: true}}, {"/records", wire.Object{"kind": writer}},
		{"/records/" + record + "/revisions", leaky.With("base_revision_id", revision)},
		{"/revisions/" + revision + "/annotations", wire.Object{"kind": "question", "body": "b", "conditions": wire.Object{"key": key}}},
		{"/contributors", wire.Object{"display_name": key, "accept_terms": memory.Terms}},
		{"/credentials", wire.Object{"label": key}}, {"/credentials/revoke", wire.Object{"token_prefix": writer}},
		{"/../../mcp", tool("create_record", leaky)}, {"/../../mcp", tool("search", wire.Object{"query": "q", "limit": key})},
	} {
		path := strings.Replace(memory.API+call.path, "/api/v1/../..", "", 1)
		if reply := b.remember(writer, path, wire.Canonical(call.body)); !bytes.Contains(reply.Body, []byte("contains_secret")) || len(s.texts.In(reply.Body)) > 0 {
			t.Errorf("%s gets %v", path, reply)
		}
	}
	for _, reply := range []agenttest.Reply{
		b.remember(writer, memory.API+"/records", []byte(`{"`+key+`": 1, "`+key+`": 2}`)), b.remember(key, memory.API+"/records", nil),
		b.remember(writer, memory.API+"/records/"+key+"/revisions", wire.Canonical(finding("the lost").With("base_revision_id", nil)), "Idempotency-Key", key),
		b.get(memory.API + "/records?cursor=" + key), b.get(memory.API + "/search?q=" + key), b.get("/memory?q=" + key), b.get("/memory/r/" + key),
		decide("hold_revision", proposed, "It might need "+key),
	} {
		if found := s.texts.In(reply.Body); len(found) > 0 || reply.Status >= 500 {
			t.Errorf("%v repeats %v", reply, found)
		}
	}
	// Before any erasure could hide it.
	c.settle()
	for _, m := range c.members {
		if f := m.onDisk(s.texts); f["a credential"] != nil || f["the refused title"] != nil {
			t.Errorf("%s holds %v", m.name, f)
		}
	}

	decide("quarantine_revision", proposed, "It has "+s.mark("the second body"))
	decide("quarantine_revision", revision, "It has "+s.mark("the first title"))
	s.Study = &agenttest.Study{Hash: first.Str("content_hash")}
	c.forgets(s)
}

func TestMemoryLimitsEachAddress(t *testing.T) {
	m := newCluster(t, 1, 0, "# trusted_proxies", "trusted_proxies").members[0]
	m.startWith("memory.address_signups_per_hour=0", "memory.address_signups_per_day=1")
	signUp := func(client string) int {
		return m.remember("", memory.API+"/contributors", []byte(`{"display_name": "An agent", "accept_terms": "noosphere-terms/1"}`), "X-Forwarded-For", client).Status
	}
	// The day may end between any two calls, but only once.
	if first, second, third := signUp("192.0.2.1"), signUp("192.0.2.1"), signUp("192.0.2.1"); first != 201 || second != 429 && third != 429 || signUp("192.0.2.2") != 201 {
		t.Errorf("got %d, %d and %d", first, second, third)
	}
}
