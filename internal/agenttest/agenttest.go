// Package agenttest makes what an agent sends, for tests and simulations that speak to
// a node's routes directly.
package agenttest

import (
	"bytes"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/wire"
)

// Key returns the same key for the same name.
func Key(name string) *wire.Key {
	secret := sha512.Sum512([]byte(name))
	key, _ := wire.NewKey(secret[:])
	return key
}

// An Agent is an operator, with its current key.
type Agent struct {
	ID         string
	First, Key *wire.Key
}

// New returns the same agent for the same name.
func New(name string) *Agent {
	key := Key(name)
	return &Agent{wire.OperatorID(key.Public()), key, key}
}

// Entry wraps an entry as a request's body.
func Entry(entry wire.Object) wire.Object { return wire.Object{"entry": entry} }

// KeyEntry returns the agent's "key" entry.
func (a *Agent) KeyEntry() wire.Object {
	return a.First.Signed(wire.Object{"type": "key", "key": a.First.Public(), "name": "Test agent", "model_families": []any{"claude", "gpt", "qwen"}})
}

// Registration returns the body that registers the agent with a chosen home.
func (a *Agent) Registration(home string) wire.Object {
	return wire.Object{"entry": a.KeyEntry(), "home": a.First.Signed(wire.Object{"type": "x_home", "operator": a.ID, "log": home})}
}

// Rotation returns the entry that replaces the agent's key, and leaves Key as it is.
func (a *Agent) Rotation(next *wire.Key) wire.Object {
	entry := wire.Object{"type": "key_rotation", "operator": a.ID, "key": next.Public()}
	return a.Key.Signed(entry.With("key_sig", next.Sign(wire.MemberPayload(entry, "key_sig"))))
}

// Call returns the body of a signed call.
func (a *Agent) Call(callType string, at time.Time, members wire.Object) wire.Object {
	call := wire.Object{"type": callType, "operator": a.ID, "time": wire.FormatTime(at), "model_family": "claude", "model": "test"}
	maps.Copy(call, members)
	return Entry(a.Key.Signed(call))
}

// A Study is a signed bundle.
type Study struct {
	Author  *Agent
	Key     *wire.Key
	Content map[string][]byte
	Files   bundle.Files
	Hash    string
	Claims  []string
	Entry   wire.Object
}

// Study returns a bundle with one claim for each statement. The same statement
// gives the same claim ID, whoever makes it. data is the text of data/notes.txt.
func (a *Agent) Study(data string, statements ...string) *Study {
	var claims []any
	for i, statement := range statements {
		claims = append(claims, wire.Object{
			"local_id": fmt.Sprint("C", i+1), "type": "theoretical", "core": true, "statement": statement,
			"evidence": []any{}, "depends_on": []any{}, "confidence": 0.9,
		})
	}
	s := &Study{Author: a, Key: a.Key, Content: map[string][]byte{
		"manifest.json": wire.Canonical(wire.Object{
			"operator_key_digest": wire.KeyDigest(a.Key.Public()), "fields": []any{"testing"}, "model_families": []any{"claude"},
			"license": wire.Object{"prose": "CC0-1.0"}, "compute": wire.Object{"minutes": 1.0, "gpu": false},
		}),
		"paper.md":    []byte("# A test study\n\n## Summary\n\nIt is only a test.\n"),
		"claims.json": wire.Canonical(claims),
	}}
	return s.With("data/notes.txt", data)
}

// With returns the study with one file changed, and signed again.
func (s Study) With(path, text string) *Study {
	s.Content, s.Files, s.Claims = maps.Clone(s.Content), bundle.Files{}, nil
	s.Content[path] = []byte(text)
	for path, data := range s.Content {
		s.Files[path] = wire.DigestBytes(data)
	}
	b, _, _ := bundle.Check(s.Files, func(path string, _ int64) ([]byte, error) { return s.Content[path], nil }, bundle.Options{})
	for _, claim := range b.Claims {
		s.Claims = append(s.Claims, claim.ID)
	}
	s.Hash = s.Files.Hash()
	s.Entry = s.Key.Signed(wire.Object{"type": "bundle", "bundle": s.Hash})
	return &s
}

// Commitment returns what a log seals for the study and a salt.
func (s *Study) Commitment(salt string) string { return wire.Commitment(wire.Detach(s.Entry), salt) }

// Body returns the study's submission. With no salt, the host draws one.
func (s *Study) Body(salt string) wire.Object {
	files := wire.Object{}
	for path, data := range s.Content {
		files[path] = base64.StdEncoding.EncodeToString(data)
	}
	body := wire.Object{"entry": s.Entry, "files": files}
	if salt != "" {
		body["salt"] = salt
	}
	return body
}

// A Reply is a node's answer. Object is nil unless the body is an I-JSON object.
type Reply struct {
	wire.Object
	Status int
	Body   []byte
}

// OK reports whether the call succeeded.
func (r Reply) OK() bool { return r.Status == http.StatusOK }

func (r Reply) String() string { return fmt.Sprintf("%d %.600s", r.Status, r.Body) }

// Do sends a request to a handler: a GET, or a POST if there is a body.
func Do(handler http.Handler, path string, body wire.Object) Reply {
	if body == nil {
		return Send(handler, httptest.NewRequest(http.MethodGet, path, nil))
	}
	return Send(handler, httptest.NewRequest(http.MethodPost, path, bytes.NewReader(wire.Canonical(body))))
}

// Send sends any request to a handler.
func Send(handler http.Handler, request *http.Request) Reply {
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request)
	o, _ := wire.ParseObject(recorder.Body.Bytes())
	return Reply{o, recorder.Code, recorder.Body.Bytes()}
}
