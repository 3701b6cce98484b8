package node_test

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/certtest"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
)

func TestCertificateIsServedAndReloaded(t *testing.T) {
	c := newCluster(t, 1, 0, "# tls_", "tls_", `listen = ["`, `listen = ["/ip4/127.0.0.1/tcp/0/tls/ws", "`)
	a := c.members[0]
	install := func(cert, key []byte) {
		check(os.WriteFile(filepath.Join(a.dir, "fullchain.pem"), cert, 0o600))
		check(os.WriteFile(filepath.Join(a.dir, "privkey.pem"), key, 0o600))
	}
	refused := func(err error, says ...string) {
		t.Helper()
		for _, part := range says {
			if err == nil || !strings.Contains(err.Error(), part) {
				t.Fatalf("got %v, want %q", err, part)
			}
		}
	}
	serves := func(cert []byte) {
		t.Helper()
		trust := &tls.Config{RootCAs: certtest.Roots(cert)}
		response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}).Get(a.URL() + "/api/v1/log")
		if err != nil || response.StatusCode != http.StatusOK || response.TLS == nil {
			t.Fatalf("got %v, %v", response, err)
		}
		response.Body.Close()

		peer := must(gossip.New(gossip.Options{Seed: wire.GenerateKey().Derive("peer"), TLS: trust}))
		defer peer.Close()
		for _, addr := range a.Host().Addrs() {
			if strings.Contains(addr, "/tls/ws") {
				check(peer.SetPeers([]string{addr}))
			}
		}
		c.until(func() string {
			if len(peer.Peers()) == 0 {
				return "no peer can connect by secure WebSocket"
			}
			return ""
		})
	}

	install(certtest.New(-2*time.Hour, -time.Hour))
	_, err := node.Start(a.dir, node.Options{})
	refused(err, "fullchain.pem expired at", "http.tls_cert")
	first, firstKey := certtest.New(-time.Hour, time.Hour)
	install(first, firstKey)
	c.start(a)
	serves(first)

	second, secondKey := certtest.New(-time.Hour, time.Hour)
	install(second, firstKey) // a renewal that is half done
	refused(a.Reload(), "privkey.pem is not the key")
	serves(first)

	install(second, secondKey)
	check(os.WriteFile(filepath.Join(c.net.Dir, "federation.toml"), []byte("broken"), 0o600))
	refused(a.Reload(), "federation.toml") // which does not hold the certificate back
	serves(second)
}

// from sends a request over the network, as a proxy would for a client.
func (m *member) from(client, path string, body wire.Object) agenttest.Reply {
	request := must(http.NewRequest(http.MethodGet, m.URL()+path, nil))
	if body != nil {
		request = must(http.NewRequest(http.MethodPost, m.URL()+path, bytes.NewReader(wire.Canonical(body))))
	}
	request.Header.Set("X-Forwarded-For", client)
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	data := must(io.ReadAll(response.Body))
	o, _ := wire.ParseObject(data)
	if (response.StatusCode == http.StatusTooManyRequests) != (o.Str("code") == "rate_limited" && response.Header.Get("Retry-After") != "") {
		m.c.Errorf("%s: %d %v %s", path, response.StatusCode, response.Header, data)
	}
	return agenttest.Reply{Object: o, Status: response.StatusCode, Body: data}
}

func TestAddressesAreLimitedAsTheProxyNamesThem(t *testing.T) {
	c := newCluster(t, 2, 0, "address_requests_per_minute = 6000", "address_requests_per_minute = 1")
	proxied, plain := c.members[0], c.members[1]
	proxied.set("# trusted_proxies", "trusted_proxies")
	plain.set(`exempt = ["127.0.0.0/8", "::1"]`, "exempt = []")
	c.start(proxied, plain)
	for i, step := range []struct {
		at           *member
		client, path string
		status       int
	}{
		{proxied, "192.0.2.1", "/api/v1/log", 200},
		{proxied, "127.0.0.1, 192.0.2.1", "/", 429},
		{proxied, "192.0.2.2", "/", 200},
		{proxied, "127.0.0.1", "/", 200},
		{proxied, "127.0.0.1", "/", 200},
		{plain, "192.0.2.1", "/", 200},
		{plain, "192.0.2.2", "/", 429},
	} {
		if reply := step.at.from(step.client, step.path, nil); reply.Status != step.status {
			t.Errorf("step %d: %v", i, reply)
		}
	}
	plain.enroll("operator") // through the local socket, which has no limit
}

func TestOperatorIsLimitedOnlyByWhatItSigned(t *testing.T) {
	c := newCluster(t, 1, 0, "operator_calls_per_minute = 300", "operator_calls_per_minute = 1", "# trusted_proxies", "trusted_proxies")
	a := c.members[0]
	c.start(a)
	busy, other := a.enroll("busy"), a.enroll("other")
	job := func(by *agenttest.Agent) wire.Object { return by.Call("job_request", time.Now(), nil).Obj("entry") }
	study := busy.Study("data", "A claim").Body(salt)
	for i, step := range []struct {
		path   string
		body   wire.Object
		status int
	}{
		{"jobs", job(&agenttest.Agent{ID: busy.ID, Key: other.Key}), 403},
		{"bundles", study, 200},
		{"bundles", study, 200}, // which anyone could send, once it is public
		{"jobs", job(busy), 200},
		{"commitments", busy.Call("lodge_request", time.Now(), wire.Object{"log": a.log, "commitment": wire.Digest("c")}), 429},
		{"entries", agenttest.Entry(busy.Rotation(agenttest.Key("next"))), 429},
		{"jobs", job(other), 200},
	} {
		if reply := a.from(fmt.Sprint("192.0.2.", i), "/api/v1/"+step.path, step.body); reply.Status != step.status {
			t.Errorf("step %d: %v", i, reply)
		}
	}
}
