package node_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/wire"
)

// stored describes all that a member has kept.
func (m *member) stored() string {
	var files []string
	check(filepath.WalkDir(filepath.Join(m.dir, "files"), func(path string, _ fs.DirEntry, err error) error {
		files = append(files, path)
		return err
	}))
	return m.heads() + strings.Join(files, "\n")
}

// refused checks a refusal's code, and that it lists exactly these places, each as
// a file, a space and a pointer.
func refused(t *testing.T, name string, reply agenttest.Reply, status int, code string, places ...string) {
	t.Helper()
	var got []string
	for _, item := range reply.List("issues") {
		issue := item.(wire.Object)
		if got = append(got, strings.TrimSpace(issue.Str("file")+" "+issue.Str("path"))); issue.Str("message") == "" || issue.Str("remedy") == "" {
			t.Errorf("%s: %v lacks a message or a remedy", name, issue)
		}
	}
	if reply.Status != status || reply.Str("code") != code || !strings.Contains(reply.Str("error"), "; ") || fmt.Sprintf("%q", got) != fmt.Sprintf("%q", places) {
		t.Errorf("%s: got %d %s at %q: %s", name, reply.Status, reply.Str("code"), got, reply.Str("error"))
	}
}

func TestRefusalsNameEveryProblemAndStoreNothing(t *testing.T) {
	c := newCluster(t, 1, 0)
	c.up()
	a := c.members[0]
	author, uninvited, stranger := a.enroll("author"), agenttest.New("uninvited"), agenttest.New("stranger")
	a.must("/api/v1/entries", agenttest.Entry(uninvited.KeyEntry()))
	others := a.enroll("other").Study("theirs", "Another's claim")
	a.must("/api/v1/bundles", others.Body(""))
	study := author.Study("data", "A claim")
	manifest := func(s *agenttest.Study, name string, v any) *agenttest.Study {
		return s.With("manifest.json", string(wire.Canonical(must(wire.ParseObject(s.Content["manifest.json"])).With(name, v))))
	}
	file := func(path string, content any) wire.Object {
		body := study.Body("")
		return body.With("files", body.Obj("files").With(path, content))
	}
	key := func(name string, v any) wire.Object {
		return agenttest.Entry(stranger.Key.Signed(stranger.KeyEntry().With(name, v)))
	}
	lodge := func(by *agenttest.Agent, at time.Duration, name string, v any) wire.Object {
		return by.Call("lodge_request", time.Now().Add(at), wire.Object{"commitment": study.Hash, "log": a.log}.With(name, v))
	}
	before := a.stored()

	for name, c := range map[string]struct {
		route  string
		body   wire.Object
		status int
		code   string
		places []string
	}{
		"many problems": {
			"bundles", manifest(study, "fields", []any{"Bad Tag"}).With("claims.json", `[{"local_id":"C1"},`).With("README.md", "").Body("not hex"),
			400, "invalid_bundle", []string{"/salt", "README.md", "claims.json", "manifest.json /fields/0"},
		},
		"a stranger's problems too": {
			"bundles", stranger.Study("data", "A claim").With("materials.json", "{}").Body(""),
			400, "invalid_bundle", []string{"materials.json", "manifest.json /operator_key_digest"},
		},
		"an empty body":       {"bundles", wire.Object{}, 400, "invalid_bundle", []string{"/entry", "/files", "manifest.json", "paper.md", "claims.json"}},
		"other files":         {"bundles", file("code/extra", ""), 400, "invalid_bundle", []string{"/entry/bundle"}},
		"not base64":          {"bundles", file("paper.md", "%%%"), 400, "invalid_bundle", []string{"paper.md"}},
		"another signature":   {"bundles", file("signature", "AAAA"), 400, "invalid_bundle", []string{"signature"}},
		"a large inline file": {"bundles", study.With("data/big", string(make([]byte, 8_000_001))).Body(""), 400, "invalid_bundle", []string{"data/big"}},
		"a path given twice":  {"bundles", study.Body("").With("uploads", wire.Object{"paper.md": study.Hash}), 400, "invalid_bundle", []string{"paper.md"}},
		"the author's ID":     {"bundles", study.With("code/run", "# by "+strings.ToUpper(wire.Hex(author.ID))).Body(""), 400, "invalid_bundle", []string{"code/run"}},
		"an unlisted family":  {"bundles", manifest(study, "model_families", []any{"hal"}).Body(""), 400, "invalid_bundle", []string{"manifest.json /model_families/0"}},
		"another's bundle":    {"bundles", manifest(study, "replaces", others.Hash).Body(""), 400, "invalid_bundle", []string{"manifest.json /replaces"}},
		"an unknown plan":     {"bundles", study.With("references.json", `[{"id":"prereg:`+salt+`"}]`).Body(""), 400, "invalid_bundle", []string{"references.json /0/id"}},
		"another's signature": {"bundles", study.Body("").With("entry", uninvited.Key.Signed(study.Entry)), 403, "bad_signature", nil},
		"no registration":     {"bundles", stranger.Study("data", "A claim").Body(""), 403, "unknown_operator", nil},
		"no identity":         {"bundles", uninvited.Study("data", "A claim").Body(""), 403, "no_identity", nil},

		"an unknown member":  {"entries", key("extra", true), 400, "invalid_entry", []string{"/entry/extra"}},
		"an unknown family":  {"entries", key("model_families", []any{"claude", "hal"}), 400, "invalid_entry", []string{"/entry/model_families/1"}},
		"a model with space": {"entries", key("model", "my model"), 400, "invalid_entry", []string{"/entry/model"}},
		"a changed entry":    {"entries", agenttest.Entry(stranger.KeyEntry().With("name", "Changed")), 403, "bad_signature", nil},
		"a foreign home":     {"entries", stranger.Registration("log:" + salt), 400, "invalid_entry", []string{"/home/log"}},
		"a bundle's entry":   {"entries", agenttest.Entry(study.Entry), 400, "invalid_entry", []string{"/entry/type"}},
		"a log's own entry":  {"entries", agenttest.Entry(wire.Object{"type": "x_ban", "operator": author.ID}), 400, "invalid_entry", []string{"/entry/type"}},
		"a self-invitation": {
			"entries", agenttest.Entry(uninvited.Key.Signed(wire.Object{"type": "identity", "kind": "invited", "operator": uninvited.ID})),
			400, "invalid_entry", []string{"/entry/kind"},
		},
		"a used key":            {"entries", agenttest.Entry(author.Rotation(uninvited.Key)), 409, "conflict", nil},
		"a stranger's rotation": {"entries", agenttest.Entry(stranger.Key.Signed(author.Rotation(stranger.Key))), 403, "bad_signature", nil},

		"a stale call":           {"commitments", lodge(author, -6*time.Minute, "model", "m"), 400, "stale_request", nil},
		"an unregistered family": {"commitments", lodge(author, 0, "model_family", "grok"), 400, "invalid_entry", []string{"/entry/model_family"}},
		"another log's call":     {"commitments", lodge(author, 0, "log", "log:"+salt), 409, "wrong_node", nil},
		"lodging unproven":       {"commitments", lodge(uninvited, 0, "model", "m"), 403, "no_identity", nil},
	} {
		refused(t, name, a.do("/api/v1/"+c.route, c.body), c.status, c.code, c.places...)
	}
	var uploads []any
	for i := range 5 {
		uploads = append(uploads, wire.Object{"digest": wire.Digest(float64(i)), "bytes": 5e9})
	}
	refused(t, "the allowance", a.do("/api/v1/uploads", author.Call("upload_request", time.Now(), wire.Object{"files": uploads})), 413, "too_large")
	if after := a.stored(); after != before {
		t.Errorf("refusals changed\n%s\ninto\n%s", before, after)
	}

	// What was refused only for its form is taken once that is right.
	a.must("/api/v1/bundles", file("signature", base64.StdEncoding.EncodeToString([]byte(study.Entry.Str("sig")+"\r\n"))))
	a.must("/api/v1/bundles", manifest(study, "replaces", study.Hash).Body(""))
	refused(t, "a second correction", a.do("/api/v1/bundles", manifest(study.With("code/x", ""), "replaces", study.Hash).Body("")), 409, "conflict")
	for i := 0; ; i++ {
		if reply := a.do("/api/v1/commitments", lodge(author, 0, "model", "m")); !reply.OK() || i == 1000 {
			refused(t, "lodging without end", reply, 429, "rate_limited")
			break
		}
	}
}

// endless repeats what next makes.
type endless struct {
	next    func(i int) string
	i, read int
	rest    string
}

func (e *endless) Read(p []byte) (int, error) {
	if e.rest == "" {
		e.i, e.rest = e.i+1, e.next(e.i)
	}
	n := copy(p, e.rest)
	e.rest, e.read = e.rest[n:], e.read+n
	return n, nil
}

func TestLimitsHoldWhileReading(t *testing.T) {
	c := newCluster(t, 1, 0)
	c.up()
	post := func(route string, body io.Reader) agenttest.Reply {
		return agenttest.Send(c.members[0].Core().Public, httptest.NewRequest(http.MethodPost, "/api/v1/"+route, body))
	}
	filler := strings.Repeat("A", 1<<16)
	for name, c := range map[string]struct {
		route, start string
		next         func(int) string
		most, status int
		says         string
	}{
		"nesting":      {"bundles", `{"entry":`, func(int) string { return "[" }, 1 << 16, 400, "200 deep"},
		"files":        {"bundles", `{"files":{`, func(i int) string { return fmt.Sprintf(`"data/%d":"",`, i) }, 1 << 18, 400, "more than 5001 members"},
		"values":       {"bundles", `{"entry":[`, func(int) string { return "{}," }, 1 << 17, 400, "values"},
		"a bundle":     {"bundles", `{"files":{"a":"`, func(int) string { return filler }, 52 << 20, 413, "bytes"},
		"a small body": {"entries", `{"entry":"`, func(int) string { return filler }, 257 << 10, 413, "bytes"},
	} {
		body := &endless{next: c.next, rest: c.start}
		if reply := post(c.route, body); reply.Status != c.status || !strings.Contains(string(reply.Body), c.says) || body.read > c.most {
			t.Errorf("%s: after %d bytes, %v", name, body.read, reply)
		}
	}
	refused(t, "a repeated name", post("entries", strings.NewReader(`{"entry":{"a":1,"a":2}}`)), 400, "bad_request", "/entry/a")
	refused(t, "no body", post("entries", nil), 400, "bad_request", "")
	refused(t, "a broken connection", post("entries", iotest.ErrReader(errors.New("reset"))), 400, "bad_request")
}
