package doctor

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/diskfree"
	"github.com/sjnode/sjnode/internal/wire"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// finds checks that a report has a finding that starts "STATUS CHECK" and says something.
func finds(t *testing.T, r Report, start, says string) {
	t.Helper()
	if !slices.ContainsFunc(r, func(f Finding) bool {
		return strings.TrimSpace(f.Status+" "+f.Check+" "+f.Member) == start && strings.Contains(f.Detail+" "+f.Remedy, says)
	}) {
		t.Errorf("want %q with %q in %+v", start, says, r)
	}
	for _, f := range r {
		if (f.Remedy != "") != (f.Status == Warn || f.Status == Fail) {
			t.Errorf("only and all faults have a remedy: %+v", f)
		}
	}
}

var logKey = wire.GenerateKey().Public()

func serveKey(key string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"public_key": %q}`, key) }
}

func (e *exam) try(t *testing.T, url string, addresses ...string) Report {
	return e.reach(t.Context(), []federation.Member{{Name: "m", Key: logKey, URL: url, Addresses: addresses}})
}

func TestCertificates(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		from, until time.Duration
		ip          string
		trusted     bool
		start, says string
	}{
		{-day, 89 * day, "127.0.0.1", true, "ok tls m", "valid until"},
		{-80 * day, 10 * day, "127.0.0.1", true, "warn tls m", "expires soon"},
		{-day, 5 * day, "127.0.0.1", true, "ok tls m", "valid until"}, // short-lived, and young
		{-90 * day, -day, "127.0.0.1", true, "fail tls m", "renew the certificate"},
		{day, 90 * day, "127.0.0.1", true, "fail tls m", "clock is wrong"},
		{-day, 89 * day, "127.0.0.2", true, "fail tls m", "get a certificate for 127.0.0.1"},
		{-day, 89 * day, "127.0.0.1", false, "fail tls m", "the whole chain"},
	} {
		key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
		template := &x509.Certificate{NotBefore: time.Now().Add(c.from), NotAfter: time.Now().Add(c.until), IPAddresses: []net.IP{net.ParseIP(c.ip)}}
		der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
		e := &exam{patience: time.Minute, roots: x509.NewCertPool()}
		if c.trusted {
			e.roots.AddCert(must(x509.ParseCertificate(der)))
		}
		server := httptest.NewUnstartedServer(serveKey(logKey))
		server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
		server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
		server.StartTLS()
		finds(t, e.try(t, server.URL), c.start, c.says)
		server.Close()
	}
}

func TestURLs(t *testing.T) {
	serve := func(handler http.HandlerFunc) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	unnamed := serve(func(http.ResponseWriter, *http.Request) { t.Error("a server that no file names was contacted") })
	e := &exam{patience: time.Minute}
	for _, c := range [][3]string{
		{serve(serveKey(logKey)) + "/", "ok url m", "serves its log"},
		{serve(serveKey(wire.GenerateKey().Public())), "fail url m", "the entry's key is that of"},
		{serve(http.RedirectHandler(unnamed, http.StatusFound).ServeHTTP), "fail url m", "redirects to"},
		{serve(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Log in") }), "fail url m", "not a node's answer"},
		{serve(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }), "fail url m", "502 Bad Gateway"},
		{strings.Replace(serve(serveKey(logKey)), "http", "https", 1), "fail tls m", "does not speak TLS"},
		{"", "skip url m", "it has none"},
	} {
		finds(t, e.try(t, c[0]), c[1], c[2])
	}
	// Beside an address elsewhere, loopback is the member's own, and not this machine's.
	v := &visit{Member: federation.Member{Name: "m", URL: unnamed, Addresses: []string{"/ip4/127.0.0.1/tcp/1/p2p/x"}}}
	e.checkURL(t.Context(), v, true)
	e.checkAddresses(t.Context(), v, true)
	finds(t, v.report, "warn url m", "only on its own machine")
	finds(t, v.report, "warn peer m", "only on its own machine")
}

func TestWhatIsLoopback(t *testing.T) {
	for at, want := range map[string]bool{
		"http://127.0.0.1:1/a/b": true, "http://[::1]": true, "https://LOCALHOST": true, "/dns4/localhost/tcp/1/p2p/x": true, "/ip6/::1/tcp/1": true,
		"https://localhost.example.org": false, "/ip4/192.0.2.1/tcp/1": false, "/p2p/x": false, "": false,
	} {
		if isLoopback(at) != want || (hostOf(at) == "") != (at == "" || at == "/p2p/x") {
			t.Errorf("%q has the host %q, and loopback is %v", at, hostOf(at), !want)
		}
	}
}

func TestSilenceEnds(t *testing.T) {
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	address := fmt.Sprintf("/ip4/127.0.0.1/tcp/%d/p2p/%s", silent.Addr().(*net.TCPAddr).Port, gossip.PeerID([32]byte{1}))
	r := (&exam{patience: 50 * time.Millisecond}).try(t, "http://"+silent.Addr().String(), address)
	finds(t, r, "fail url m", "no answer within 50ms")
	finds(t, r, "fail peer m", "no answer within 50ms")
}

func TestClocks(t *testing.T) {
	compare := func(seconds ...time.Duration) (r Report) {
		visits := []*visit{{self: true, ahead: new(time.Duration(0))}, {}}
		for i, ahead := range seconds {
			visits = append(visits, &visit{Member: federation.Member{Name: fmt.Sprint("m", i)}, ahead: new(ahead * time.Second)})
		}
		checkClock(&r, visits)
		return r
	}
	finds(t, compare(), "skip clock", "nothing to compare")
	finds(t, compare(1, -1), "ok clock", "within 5s")
	finds(t, compare(10, 11), "warn clock", "10s ahead of")
	finds(t, compare(40, 41, 0), "fail clock", "signs nothing")
	finds(t, compare(-40), "fail clock", "40s behind")
	finds(t, compare(-40), "fail clock", "then that of m0 is wrong")
	finds(t, compare(0, 90), "ok clock", "within 5s")
	finds(t, compare(0, 90), "warn clock m1", "1m30s behind")

	// A followed member has only HTTP to tell the time by.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Date", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
		serveKey(logKey)(w, r)
	}))
	defer server.Close()
	var r Report
	checkClock(&r, (&exam{patience: time.Minute}).visitAll(t.Context(), []federation.Member{{Name: "m", Key: logKey, URL: server.URL}}))
	finds(t, r, "fail clock", "behind the members'")
}

func TestSpace(t *testing.T) {
	for free, want := range map[diskfree.Space][2]string{
		{Bytes: 100e6}: {"fail disk", "only 100 MB"},
		{Bytes: 2e9}:   {"fail disk", "below 3.0 GB (disk.min_free)"},
		{Bytes: 22e9}:  {"warn disk", "read-only at 3.0 GB"},
		{Bytes: 5e9}:   {"warn disk", "one bundle can be 20 GB"},
		{Bytes: 50e9}:  {"ok disk", "50 GB"},
		{Bytes: 50e9, Inodes: 12, CountsInodes: true}: {"fail disk", "only 12 more files"},
	} {
		var r Report
		judgeSpace(r.on("disk", ""), "d", free, 3e9, 100)
		finds(t, r, want[0], want[1])
	}
}
