package node_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/node"
)

func (c *cluster) follower(name string, settings ...string) *member {
	m := &member{c: c, name: name, dir: filepath.Join(c.net.Dir, name)}
	must(node.Init(m.dir, node.InitOptions{Role: "follower", HTTP: "127.0.0.1:0", FederationFile: "../federation.toml"}))
	c.Cleanup(m.stop)
	check(m.restart(settings...))
	return m
}

func TestFollowersBehindALoadBalancer(t *testing.T) {
	c := newCluster(t, 1, 0)
	c.up()
	host, replicas := c.members[0], []*member{c.follower("r0", "quota.size=10MB"), c.follower("r1")}
	var turn atomic.Int64
	balancer := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(must(url.Parse(replicas[turn.Add(1)%2].URL())))
	}})
	defer balancer.Close()
	get := func(path, atLeast string) (status int, body, logs string) {
		request := must(http.NewRequest(http.MethodGet, balancer.URL+path, nil))
		request.Header.Set("Sjnode-At-Least", atLeast)
		response, err := http.DefaultClient.Do(request)
		check(err)
		defer response.Body.Close()
		return response.StatusCode, string(must(io.ReadAll(response.Body))), response.Header.Get("Sjnode-Record")
	}

	// A writer is sent to the member, and then reads its write at any replica.
	first := agenttest.New("first")
	if reply := replicas[0].do("/api/v1/entries", first.Registration(host.log)); reply.Str("code") != "read_only" || !strings.Contains(reply.Str("error"), host.URL()) {
		t.Fatalf("a follower answers a writer %v", reply)
	}
	host.must("/api/v1/entries", first.Registration(host.log))
	size := host.Core().Ledger.Own().Size()
	for range replicas {
		status, body, logs := get("/api/v1/operators/"+first.ID, fmt.Sprintf("%s/%d", host.log, size))
		if status != http.StatusOK || !strings.HasPrefix(logs, fmt.Sprintf("%.20s/%d/", host.log, size)) {
			t.Fatalf("%d %s at %q", status, body, logs)
		}
	}

	// One that has fallen behind says so, and does not show a reader an older record.
	replicas[0].link(false, host)
	replicas[0].reaches(host, false)
	author := host.enroll("author")
	turn.Store(0)
	_, _, seen := get("/api/v1/operators/"+author.ID, fmt.Sprintf("%s/%d", host.log, host.Core().Ledger.Own().Size()))
	for asked, want := range map[string]int{seen: http.StatusServiceUnavailable, "": http.StatusNotFound, "a=1": http.StatusBadRequest, "log:0123456789abcdef/0": http.StatusServiceUnavailable} {
		turn.Store(1)
		if status, body, logs := get("/api/v1/operators/"+author.ID, asked); status != want {
			t.Errorf("with %q: %d %s at %q", asked, status, body, logs)
		}
	}
	replicas[0].link(true, host)

	// Both give the member's answers and files, with a quota or without.
	var last *agenttest.Study
	for i := range byte(3) {
		last = bulky(author, i, 4e6)
		host.must("/api/v1/bundles", last.Body(""))
		replicas[0].completes(last)
	}
	for _, r := range replicas {
		r.serves(last, 1)
		c.until(func() string {
			path := "/api/v1/claims/" + last.Claims[0]
			if got, want := r.get(path), host.get(path); string(got.Body) != string(want.Body) {
				return fmt.Sprintf("%s has %v, and the member %v", r.name, got, want)
			}
			return ""
		})
	}
	if s := replicas[0].Storage(); s.Fetches != 1 || s.Disk > s.Quota {
		t.Errorf("%+v", s)
	}

	// A feed that moves to another replica says so, and misses nothing.
	api := must(client.New(balancer.URL))
	page := must(api.Search(t.Context(), client.SearchQuery{Cursor: client.StartCursor, Limit: 2}))
	if next := must(api.Search(t.Context(), client.SearchQuery{Cursor: page.Cursor})); !next.Restarted || len(next.Claims) != 3 {
		t.Errorf("the feed went on with %+v", next)
	}
}
