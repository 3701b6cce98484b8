//go:build unix

package main_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/sjnode/sjnode/internal/wake"
)

// The home cross-logs the operator's last bundle after the client has read the
// size of its log, and before the recovery is logged.
func TestRecoveryWithoutSinceKeepsRecentWork(t *testing.T) {
	l := newLeague(t, "a", "b")
	var last atomic.Pointer[work]
	github := httputil.NewSingleHostReverseProxy(must(url.Parse(l.github.URL)))
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if recent := last.Load(); recent != nil {
			_ = wake.Poll(r.Context(), func() (bool, error) { return l.crossLogged(*recent, "a"), nil })
		}
		github.ServeHTTP(w, r)
	}))
	defer slow.Close()
	l.edit("a", l.github.URL, slow.URL)
	l.run(l.members...)
	show := func(args ...string) []string {
		repository, line := l.toPublish(args...)
		l.github.SetRepository(repository, 77, longAgo, line)
		return args
	}
	bob := l.enrol("lost", "a")
	l.atHome(show("identity", "github", "bob/proof", "--key", "lost")...)
	l.earn("lost")
	l.json(0, "key", "new", "--key", "next")
	recovery := show("key", "recover", bob, "--key", "next")

	l.publish("lost", "first", "--host", "b") // so that the next waits for a batch
	last.Store(new(l.publish("lost", "second", "--host", "b")))
	l.atHome(recovery...)
	if b := must(l.api("a").Bundle(t.Context(), last.Load().hash)); b.Withdrawn != "" {
		t.Errorf("work from before the recovery is %s", b.Withdrawn)
	}
}
