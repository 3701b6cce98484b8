package client_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

func TestFailover(t *testing.T) {
	n := startNetwork(t, 2, 0)
	id := protocol.OperatorID(n.enroll(protocol.GenerateKey()).Public())
	for _, c := range []struct {
		name   string
		status int // 0 drops the connection
		body   string
		final  bool
	}{
		{"no answer", 0, "", false},
		{"busy", 429, `{"error": "wait", "code": "rate_limited"}`, false},
		{"failing", 503, `{"error": "stopped", "code": "unavailable"}`, false},
		{"a proxy's page", 404, "<html>", false},
		{"a captive portal", 200, "<html>", false},
		{"a refusal", 403, `{"error": "no\u001b[2J", "code": "no_identity"}`, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			var calls atomic.Int32
			first := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if calls.Add(1); c.status == 0 {
					panic(http.ErrAbortHandler)
				}
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			}))
			defer first.Close()
			api := must(client.New(first.URL, n.Nodes[0].URL+"/"))
			o, err := api.Operator(t.Context(), id)
			if c.final {
				if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Code != "no_identity" || strings.Contains(err.Error(), "\x1b") {
					t.Fatalf("got %q, want the refusal, safe to print", err)
				}
				return
			}
			if err != nil || o.ID != id {
				t.Fatal(o, err)
			}
			if must(api.Operator(t.Context(), id)); calls.Load() != 1 {
				t.Errorf("the failed node was asked %d times", calls.Load())
			}
		})
	}

	t.Run("to members that it has learnt of", func(t *testing.T) {
		api := n.client(1)
		must(api.Federation(t.Context()))
		check(n.running[1].Close())
		if _, err := api.Operator(t.Context(), id); err != nil {
			t.Fatal(err)
		}
		check(n.running[0].Close())
		_, err := api.Operator(t.Context(), id)
		for _, member := range n.Nodes {
			if err == nil || !strings.Contains(err.Error(), strings.TrimPrefix(member.URL, "http://")) {
				t.Errorf("got %v, which does not name %s", err, member.URL)
			}
		}
	})
}

func TestDownloadTrustsNoNode(t *testing.T) {
	n := startNetwork(t, 2, 0)
	key := n.enroll(protocol.GenerateKey())
	p := must(n.client(0).Publish(t.Context(), key, study(t, key, nil), client.PublishOptions{}))
	n.everywhere(p.Bundle)
	honest := must(n.client(0).Bundle(t.Context(), p.Bundle))

	record := func(change func(*client.Bundle)) func([]byte) []byte {
		return func(body []byte) []byte {
			var b client.Bundle
			check(json.Unmarshal(body, &b))
			change(&b)
			return must(json.Marshal(b))
		}
	}
	paper, list := "/api/v1/files/"+honest.Files["paper.md"], "/api/v1/bundles/"+p.Bundle
	for _, c := range []struct {
		name, route, says string
		change            func([]byte) []byte
	}{
		{"changed bytes", paper, "bytes that are not", bytes.ToUpper},
		{"a short file", paper, "bytes that are not", func(b []byte) []byte { return b[1:] }},
		{"a long file", paper, "bytes that are not", func(b []byte) []byte { return append(b, 0) }},
		{"a file left out", list, "not this bundle's", record(func(b *client.Bundle) { delete(b.Files, "code/run") })},
		{"a file swapped", list, "not this bundle's", record(func(b *client.Bundle) { b.Files["code/run"] = b.Files["paper.md"] })},
		{"a path that climbs", list, "not this bundle's", record(func(b *client.Bundle) { b.Files["../x"] = b.Files["paper.md"] })},
		{"files on their way", list, "pending", record(func(b *client.Bundle) { b.FilesState = client.FilesPending })},
		{"a false summary", list, "", record(func(b *client.Bundle) {
			b.Hash, b.Title, b.Manifest, b.Claims = wire.DigestBytes(nil), "Another", []byte("{}"), b.Claims[1:]
		})},
	} {
		t.Run(c.name, func(t *testing.T) {
			lie := func(w http.ResponseWriter, r *http.Request, node http.Handler) {
				if "http://"+r.Host == n.Nodes[0].URL && r.URL.Path == c.route {
					alter(w, r, node, c.change)
				} else {
					node.ServeHTTP(w, r)
				}
			}
			parent := t.TempDir()
			dir := filepath.Join(parent, "got")
			if c.says != "" {
				_, err := intercept(t, n.client(0), lie).DownloadBundle(t.Context(), p.Bundle, dir)
				if left := must(os.ReadDir(parent)); err == nil || !strings.Contains(err.Error(), c.says) || len(left) > 0 {
					t.Fatalf("from the liar alone: got %v, and left %v", err, left)
				}
			}
			b, err := intercept(t, must(client.New(n.Nodes[0].URL, n.Nodes[1].URL)), lie).DownloadBundle(t.Context(), p.Bundle, dir)
			if err != nil {
				t.Fatalf("with an honest node to turn to: %v", err)
			}
			if b.Hash != p.Bundle || b.Title != honest.Title || !slices.Equal(b.Claims, p.Claims) ||
				wire.Digest(must(wire.Parse(b.Manifest))) != wire.Digest(must(wire.Parse(honest.Manifest))) {
				t.Errorf("got %s, %q, %v, %s", b.Hash, b.Title, b.Claims, b.Manifest)
			}
			if got := must(protocol.CheckBundle(dir, protocol.CheckOptions{})); got.Bundle != p.Bundle {
				t.Errorf("the folder hashes to %s", got.Bundle)
			}
		})
	}
}
