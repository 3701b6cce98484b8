package guide_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/guide"
	"github.com/sjnode/sjnode/internal/httpjson"
)

func get(path, host string, header http.Header, members ...client.Member) *httptest.ResponseRecorder {
	federation := func(context.Context) (*client.Federation, error) { return &client.Federation{Members: members}, nil }
	routes := httpjson.Routes{"GET /llms.txt": guide.Instructions(federation, false), "GET /client.js": guide.Script}
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
	r.Host, r.Header = host, header
	httpjson.Mux(routes, slog.New(slog.DiscardHandler)).ServeHTTP(w, r)
	return w
}

func TestInstructionsNameOnlyPlainURLs(t *testing.T) {
	self, other := client.Member{URL: "https://a.example/ledger/", Self: true}, client.Member{URL: "https://b.example"}
	useless := []client.Member{
		{URL: "https://c.example", Followed: true}, {URL: "https://d.example", State: "retired"}, {URL: "https://e.example/'x"}, {}, other,
	}
	for name, c := range map[string]struct {
		host, proto, want string
		members           []client.Member
	}{
		"a member":            {"else.example", "", "https://a.example/ledger,https://b.example", []client.Member{other, self}},
		"a member with none":  {"[::1]:7447", "", "http://[::1]:7447", []client.Member{{Self: true}}},
		"a follower":          {"f.example:81", "'", "http://f.example:81,https://b.example", useless},
		"behind a proxy":      {"f.example", "https", "https://f.example,https://b.example", useless},
		"a quote in the host": {"f'$(id)'", "", "https://b.example", useless},
		"a list as the host":  {"f,g", "", "https://b.example", useless},
	} {
		text := get("/llms.txt", c.host, http.Header{"X-Forwarded-Proto": {c.proto}}, c.members...).Body.String()
		first, _, _ := strings.Cut(c.want, ",")
		if !strings.Contains(text, "export SJ_NODE='"+c.want+"'\ncurl -fsS '"+first+"/client.js'") || strings.Contains(text, "@NODE") || strings.Contains(text, "testnet") {
			t.Errorf("%s: want %s in:\n%.900s", name, c.want, text)
		}
	}
	if w := get("/llms.txt", "f'g", http.Header{}); w.Code != http.StatusBadRequest {
		t.Errorf("with no URL to give, got %d", w.Code)
	}
}

func TestScriptIsWholeAndCanBeCached(t *testing.T) {
	w := get("/client.js", "a.example", http.Header{})
	if got := w.Header().Get("Content-Type"); got != "text/javascript; charset=utf-8" {
		t.Errorf("its type is %s", got)
	}
	for _, library := range []string{"curves", "hashes", "post-quantum"} {
		_, rest, _ := strings.Cut(w.Body.String(), "/*! @noble/"+library+" ")
		if licence, _, _ := strings.Cut(rest, "*/"); !strings.Contains(licence, "Permission is hereby granted") {
			t.Errorf("it lacks the licence of %s", library)
		}
	}
	for line := range strings.Lines(w.Body.String()) {
		if strings.HasPrefix(line, "import ") && !strings.Contains(line, ` from "node:`) {
			t.Errorf("it needs another file: %s", line)
		}
	}
	if again := get("/client.js", "a.example", http.Header{"If-None-Match": {w.Header().Get("ETag")}}); again.Code != http.StatusNotModified {
		t.Errorf("asked again, got %d", again.Code)
	}
}
