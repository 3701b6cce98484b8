package nightly

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/llm/llmtest"
	sjnode "github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/ports"
	"github.com/sjnode/sjnode/internal/wire"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A member is a real node, which a test's subtests share.
type member struct{ dir, url string }

func newMember(t *testing.T) member {
	dir, rules := filepath.Join(t.TempDir(), "n"), federation.DefaultRules()
	rules.Screens = 0
	must(sjnode.Init(dir, sjnode.InitOptions{Name: "a", OutboundOnly: true, Rules: &rules}))
	n := must(sjnode.Start(dir, sjnode.Options{Overrides: sjnode.Overrides{Set: []string{"memory.enabled=true", "http.listen=" + must(ports.Address())}}}))
	t.Cleanup(func() { check(n.Close()) })
	return member{dir, n.URL()}
}

// A rig is a worker's folder, with two scripted providers and a webhook.
type rig struct {
	*testing.T
	name, dir, settings string
	servers             [2]*llmtest.Server

	mu      sync.Mutex
	scripts [2]func(llmtest.Request) llmtest.Reply
	told    []string
	deaf    bool
}

func newRig(t *testing.T, name, settings string, tables ...string) *rig {
	r := &rig{T: t, name: name, dir: t.TempDir(), settings: settings + "\n"}
	for i, provider := range []string{llm.Anthropic, llm.OpenAI} {
		r.servers[i] = llmtest.New(t, func(q llmtest.Request) llmtest.Reply {
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.scripts[i](q)
		})
		r.settings += fmt.Sprintf("[%s]\n%s", tables[i], llmtest.TOML(r.servers[i].Model(provider, fmt.Sprint("model-", i+1))))
	}
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		var e alarm.Event
		if check(json.NewDecoder(request.Body).Decode(&e)); r.deaf {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			r.told = append(r.told, e.State+" "+string(e.Kind))
		}
	}))
	t.Cleanup(hook.Close)
	check(os.WriteFile(filepath.Join(r.dir, "hook"), []byte(hook.URL+"\n"), 0o600))
	r.settings += "[alarms]\nwebhook_file = \"hook\"\n"
	return r
}

func (r *rig) with(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *rig) script(first, second func(llmtest.Request) llmtest.Reply) {
	r.with(func() { r.scripts[0], r.scripts[1] = first, second })
}

// open reads the folder afresh, as each night's process does.
func (r *rig) open(more ...string) *Worker {
	check(os.WriteFile(filepath.Join(r.dir, r.name+".toml"), []byte(r.settings+strings.Join(more, "\n")), 0o600))
	return must(Open(r.name, r.dir))
}

func (r *rig) runs(w *Worker, outcome string, says ...string) *Report {
	r.Helper()
	report := must(w.Run(r.Context()))
	if r.says(report.Message, says...); report.Outcome != outcome {
		r.Fatalf("want %s, got %s", outcome, must(json.Marshal(report)))
	}
	return report
}

func (r *rig) says(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("want %q in: %s", part, text)
		}
	}
}

func (r *rig) is(what string, got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) alarms(want ...string) {
	r.Helper()
	r.with(func() { r.is("the alarms", r.told, want) })
}

func (r *rig) calls() int { return len(r.servers[0].Requests()) + len(r.servers[1].Requests()) }

// absent checks that no file of a folder has a text.
func (r *rig) absent(dir, text string) {
	r.Helper()
	check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
				r.Errorf("%s has %q", path, text)
			}
		}
		return nil
	}))
}

// inBlock returns the JSON that a model was given between two tags.
func inBlock(q llmtest.Request, tag string) string {
	_, rest, _ := strings.Cut(q.Last(), "<"+tag+">\n")
	inner, _, _ := strings.Cut(rest, "\n</"+tag+">")
	return inner
}

func (r *rig) call(n node, path string, body any) wire.Object {
	r.Helper()
	var raw json.RawMessage
	if err := n.call(r.Context(), path, body, &raw); err != nil {
		r.Fatalf("%s: %v", path, err)
	}
	return must(wire.ParseObject(raw))
}
