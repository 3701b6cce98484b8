package edge

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sjnode/sjnode/internal/certtest"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

func networks(texts ...string) Networks {
	n, err := ParseNetworks(texts)
	if err != nil {
		panic(err)
	}
	return n
}

func guarded(c Config) (*http.Server, *Edge) {
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}
	return server, Guard(server, c)
}

func request(method, path, from string, forwarded ...string) *http.Request {
	r := httptest.NewRequest(method, path, nil)
	r.RemoteAddr, r.Header[forwardedFor] = from, forwarded
	return r
}

func TestForwardedAddressIsBelievedOnlyFromAProxy(t *testing.T) {
	var log bytes.Buffer
	_, e := guarded(Config{Proxies: networks("10.0.0.0/24", "::1"), Logger: slog.New(slog.NewTextHandler(&log, nil))})
	for _, c := range []struct {
		from      string
		forwarded []string
		want      string
	}{
		{"192.0.2.1:5", []string{"127.0.0.1"}, "192.0.2.1"},
		{"10.0.1.1:5", []string{"192.0.2.9"}, "10.0.1.1"},
		{"10.0.1.2:5", []string{"192.0.2.9"}, "10.0.1.2"},
		{"10.0.0.1:5", nil, "10.0.0.1"},
		{"[::1]:5", []string{"192.0.2.9"}, "192.0.2.9"},
		{"[::ffff:10.0.0.1]:5", []string{"192.0.2.9:4711"}, "192.0.2.9"},
		{"10.0.0.1:5", []string{"127.0.0.1, 192.0.2.9 , 10.0.0.2"}, "192.0.2.9"},
		{"10.0.0.1:5", []string{"127.0.0.1", "[2001:db8::1]:80", "10.0.0.2"}, "2001:db8::1"},
		{"10.0.0.1:5", []string{"2001:db8::1"}, "2001:db8::1"},
		{"10.0.0.1:5", []string{"10.0.0.3,10.0.0.2"}, "10.0.0.3"},
		{"10.0.0.1:5", []string{"127.0.0.1, unknown"}, "invalid IP"},
		{"10.0.0.1:5", []string{"127.0.0.1,"}, "invalid IP"},
		{"10.0.0.1:5", []string{"]"}, "invalid IP"},
	} {
		r := request("GET", "/", c.from, c.forwarded...)
		r.Header.Set(forwardedProto, "https")
		if got := e.client(r).String(); got != c.want || (r.Header.Get(forwardedProto) != "") != e.Proxies.Contains(addrOf(c.from)) {
			t.Errorf("%s for %q: got %s and %v, want %s", c.from, c.forwarded, got, r.Header, c.want)
		}
	}
	if text := log.String(); strings.Count(text, "trusted_proxies") != 1 || !strings.Contains(text, "10.0.1.1") {
		t.Errorf("want one warning, of the first sender that may be a proxy: %s", text)
	}
}

func TestBadNetworksAreNamed(t *testing.T) {
	for text, says := range map[string]string{
		"proxy.example": "not an address", "": "not an address", "10.0.0.0/33": "not an address", "10.0.0.1:80": "not an address",
		"::ffff:10.0.0.0/104": "not an address", "10.0.0.1/8": `write "10.0.0.0/8" for the range`,
	} {
		if _, err := ParseNetworks([]string{text}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestRatesByAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, _ := guarded(Config{Requests: 18, Writes: 6, Proxies: networks("127.0.0.1"), Exempt: networks("127.0.0.0/8")})
		for i, c := range []struct {
			method, path, from, forwarded, refused, after string
		}{
			{"POST", "/api/v1/entries", "[2001:db8::1]:1", "", "", ""},
			{"POST", "/api/v1/entries", "[2001:db8:0:ff::2]:2", "", "6 writes", "10"},
			{"POST", "/mcp", "[2001:db8::1]:1", "", "", ""},
			{"GET", "/", "[2001:db8::1]:1", "192.0.2.1", "18 requests", "4"},
			{"GET", "/", "127.0.0.1:1", "2001:db8::3", "18 requests", "4"},
			{"POST", "/", "[2001:db8:0:100::1]:1", "", "", ""},
			{"POST", "/", "127.0.0.2:1", "", "", ""},
			{"POST", "/", "127.0.0.2:1", "", "", ""},
			{"POST", "/", "127.0.0.1:1", "junk", "", ""},
			{"POST", "/", "127.0.0.1:1", "other junk", "6 writes", "10"},
		} {
			w := httptest.NewRecorder()
			server.Handler.ServeHTTP(w, request(c.method, c.path, c.from, c.forwarded))
			body, _ := wire.ParseObject(w.Body.Bytes())
			if (w.Code == http.StatusTooManyRequests) != (c.refused != "") || w.Header().Get("Retry-After") != c.after ||
				c.refused != "" && (body.Str("code") != "rate_limited" || !strings.Contains(body.Str("error"), c.refused) || fmt.Sprint(body["retry_after_seconds"]) != c.after) {
				t.Errorf("request %d: %d %v %s", i, w.Code, w.Header(), w.Body)
			}
		}
	})
}

func TestReadsAllocateNothing(t *testing.T) {
	_, e := guarded(Config{Requests: 1 << 30, Proxies: networks("10.0.0.1")})
	for _, r := range []*http.Request{request("GET", "/", "[2001:db8::1]:1"), request("GET", "/", "10.0.0.1:1", "192.0.2.1")} {
		if n := testing.AllocsPerRun(100, func() { _, _ = e.admit(r) }); n != 0 {
			t.Errorf("from %s: %v allocations", r.RemoteAddr, n)
		}
	}
}

func BenchmarkAdmit(b *testing.B) {
	_, e := guarded(Config{Requests: 1 << 30, Writes: 1 << 30, Exempt: networks("127.0.0.0/8", "::1")})
	for _, method := range []string{"GET", "POST"} {
		b.Run(method, func(b *testing.B) {
			r := request(method, "/", "192.0.2.1:1")
			for b.ReportAllocs(); b.Loop(); {
				_, _ = e.admit(r)
			}
		})
	}
}

func TestConnectionsAreCapped(t *testing.T) {
	for name, c := range map[string]struct {
		Config
		capped bool
	}{
		"in all":     {Config{Connections: 2}, true},
		"by address": {Config{AddressConnections: 2}, true},
		"exempt":     {Config{Connections: 2, Exempt: networks("127.0.0.1")}, false},
		"a proxy":    {Config{AddressConnections: 2, Proxies: networks("127.0.0.1")}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := httptest.NewUnstartedServer(nil)
			var e *Edge
			s.Config, e = guarded(c.Config)
			s.Start()
			defer s.Close()
			var conns []net.Conn
			served := func() bool {
				conn, err := net.Dial("tcp", s.Listener.Addr().String())
				if err != nil {
					t.Fatal(err)
				}
				conns = append(conns, conn)
				_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: x\r\n\r\n")
				n, _ := conn.Read(make([]byte, 1))
				return n > 0
			}
			if first, second, third := served(), served(), served(); !first || !second || third == c.capped {
				t.Errorf("served: %v, %v, %v", first, second, third)
			}
			for _, conn := range conns {
				conn.Close()
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if err := wake.Poll(ctx, func() (bool, error) {
				e.mu.Lock()
				defer e.mu.Unlock()
				return len(e.open)+len(e.bySite) == 0, nil
			}); err != nil || !served() {
				t.Errorf("the room did not come back: %v", err)
			}
		})
	}
}

func TestFaultyCertificateIsNamedAndTheOldOneStays(t *testing.T) {
	dir := t.TempDir()
	c := &Certificate{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	load := func(cert, key []byte) error {
		for path, data := range map[string][]byte{c.CertFile: cert, c.KeyFile: key} {
			if os.Remove(path); data != nil && os.WriteFile(path, data, 0o600) != nil {
				t.Fatal("cannot write", path)
			}
		}
		_, err := c.Load()
		return err
	}
	cert, key := certtest.New(-time.Hour, time.Hour)
	both := append(bytes.Clone(cert), key...)
	if err := load(both, append([]byte("\ufeff"), bytes.ReplaceAll(both, []byte("\n"), []byte("\r\n"))...)); err != nil {
		t.Fatal(err)
	}
	served := c.pair.Load()
	oldCert, oldKey := certtest.New(-2*time.Hour, -time.Hour)
	newCert, newKey := certtest.New(time.Hour, 2*time.Hour)
	for says, pair := range map[string][2][]byte{
		"key.pem is not the key of the first certificate": {cert, newKey},
		"cert.pem expired at":                             {oldCert, oldKey},
		"cert.pem is not valid until":                     {newCert, newKey},
		"key.pem has a passphrase":                        {cert, bytes.ReplaceAll(cert, []byte("CERTIFICATE"), []byte("ENCRYPTED PRIVATE KEY"))},
		"may have been switched":                          {key, cert},
		"the certificate, which must be a PEM file":       {served.Certificate[0], key},
		"key, which must be a PEM file: open":             {cert, nil},
	} {
		if err := load(pair[0], pair[1]); err == nil || !strings.Contains(err.Error(), says) || c.pair.Load() != served {
			t.Errorf("got %v, want %q and the old pair", err, says)
		}
	}
}
