package lookup

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/sjnode/sjnode/internal/lookup/lookuptest"
	"github.com/sjnode/sjnode/internal/wire"
)

var (
	digest    = wire.DigestBytes([]byte("our key"))
	ourLine   = Line(digest)
	otherLine = Line(wire.DigestBytes([]byte("another key")))
	longAgo   = time.Date(2015, 1, 1, 0, 0, 0, 0, time.UTC)
)

// world is a resolver that can reach nothing but its own servers.
type world struct {
	*Resolver
	dns    *lookuptest.DNSServer
	github *lookuptest.GitHubServer
	clock  time.Time
}

func newWorld(t *testing.T, changes ...func(*Config)) *world {
	t.Helper()
	w := &world{dns: lookuptest.DNS(t), github: lookuptest.GitHub(t), clock: time.Date(2020, 6, 1, 0, 0, 0, 0, time.UTC)}
	config := Config{DNS: w.dns.Addr, GitHubAPI: w.github.URL, Now: func() time.Time { return w.clock }}
	for _, change := range changes {
		change(&config)
	}
	var err error
	if w.Resolver, err = New(config); err != nil {
		t.Fatal(err)
	}
	return w
}

func withAPI(t *testing.T, handler http.HandlerFunc) func(*Config) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return func(c *Config) { c.GitHubAPI = server.URL }
}

func withToken(c *Config) { c.GitHubToken = "secret\n" }

func refused(t *testing.T, err error, code wire.Code, phrases ...string) wire.Refusal {
	t.Helper()
	var refusal *wire.Refusal
	if !errors.As(err, &refusal) || refusal.Code != code || (refusal.RetryAfter > 0) != (code == wire.CodeUnavailable) {
		t.Fatalf("got %#v, want a refusal with the code %s", err, code)
	}
	for _, phrase := range phrases {
		if !strings.Contains(refusal.Message, phrase) {
			t.Errorf("%q lacks %q", refusal.Message, phrase)
		}
	}
	return *refusal
}

func TestConfig(t *testing.T) {
	for want, config := range map[string]Config{
		"host:port":    {DNS: "127.0.0.1"},
		"DNS server's": {DNS: "127.0.0.1:dns"},
		"look like":    {GitHubAPI: "127.0.0.1/api"},
		"unencrypted":  {GitHubAPI: "http://github.invalid", GitHubToken: "secret"},
		"copy it":      {GitHubToken: "secret token"},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v: got %v, want %q", config, err, want)
		}
	}
}

func TestDomain(t *testing.T) {
	w := newWorld(t)
	const domain, name = "lab.example.org", "_sciencejournal.lab.example.org"
	proves := func(how string) {
		t.Helper()
		if organization, err := w.Domain(t.Context(), domain, digest); organization != "example.org" || err != nil {
			t.Errorf("%s: got %q, %v", how, organization, err)
		}
	}
	fails := func(code wire.Code, phrases ...string) wire.Refusal {
		t.Helper()
		_, err := w.Domain(t.Context(), domain, digest)
		return refused(t, err, code, append(phrases, name)...)
	}

	w.dns.Set(domain, ourLine)
	w.dns.Set(RecordName("example.org"), ourLine)
	fails(wire.CodeUnproven, ourLine, "there is none")
	if asked := slices.Compact(w.dns.Asked()); !slices.Equal(asked, []string{name + "."}) {
		t.Errorf("asked for %q", asked)
	}
	w.dns.Set(name)
	fails(wire.CodeUnproven, "there is none")
	w.dns.Set(name, otherLine, ourLine+"0", "x"+ourLine)
	fails(wire.CodeUnproven, otherLine, ourLine+"0")
	w.dns.Set(name, ourLine[:40], ourLine[40:])
	fails(wire.CodeUnproven, "found only")
	w.dns.Fail(name)
	fails(wire.CodeUnavailable, "failed")

	// These do not fit in a datagram, so the look-up goes on over TCP.
	many := slices.Repeat([]string{"\x1b" + strings.Repeat("x", 600)}, 20)
	w.dns.Set(name, many...)
	if r := fails(wire.CodeUnproven, "and 17 more"); len(r.Message) > 1000 || strings.Contains(r.Message, "\x1b") {
		t.Errorf("the refusal is long or unsafe to print: %q", r.Message)
	}
	w.dns.Set(name, append(many, ourLine)...)
	proves("after many records")
	w.dns.SetSplit(name, ourLine[:40], ourLine[40:])
	proves("split")
	for _, value := range []string{ourLine, `"` + ourLine + `"`, " " + ourLine + "\t", `\"` + ourLine + `\"`, "“" + ourLine + "”", ourLine[:40] + `" "` + ourLine[40:]} {
		w.dns.Set(name, otherLine, value)
		proves(value)
	}
}

func TestImpossibleNamesAreNotLookedUp(t *testing.T) {
	w := newWorld(t)
	for domain, want := range map[string]string{"co.uk": "public suffix", strings.Repeat("a.", 120) + "org": "shorter domain"} {
		_, err := w.Domain(t.Context(), domain, digest)
		refused(t, err, wire.CodeUnproven, want)
	}
	for _, repository := range []string{"alice/..", "alice/.", "alice/a/b", "alice/a?b", ""} {
		_, err := w.Repository(t.Context(), repository, digest)
		refused(t, err, wire.CodeUnproven, "owner/name")
	}
	if len(w.dns.Asked())+w.github.Requests() != 0 {
		t.Error("a request was made")
	}
}

func TestTimeouts(t *testing.T) {
	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	w := newWorld(t, func(c *Config) { c.DNS = silent.LocalAddr().String() },
		withAPI(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	w.timeout = 200 * time.Millisecond
	_, err = w.Domain(t.Context(), "example.org", digest)
	refused(t, err, wire.CodeUnavailable, "timed out")
	_, err = w.Repository(t.Context(), "alice/proof", digest)
	refused(t, err, wire.CodeUnavailable, "timed out")
}

func TestBounds(t *testing.T) {
	arrived, release := make(chan bool), make(chan bool)
	w := newWorld(t, withAPI(t, func(w http.ResponseWriter, r *http.Request) {
		arrived <- true
		<-release
		http.NotFound(w, r)
	}))
	w.dns.Set(RecordName("example.org"), ourLine)
	var running sync.WaitGroup
	for range maxConcurrent {
		running.Go(func() { _, _ = w.Repository(t.Context(), "alice/proof", digest) })
		<-arrived
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := w.Domain(ctx, "example.org", digest)
	close(release)
	running.Wait()
	refused(t, err, wire.CodeUnavailable, "too many")

	w.limiter = rate.NewLimiter(0, 1)
	if _, err := w.Domain(t.Context(), "example.org", digest); err != nil {
		t.Fatal(err)
	}
	_, err = w.Domain(t.Context(), "example.org", digest)
	refused(t, err, wire.CodeUnavailable, "too many")
}
