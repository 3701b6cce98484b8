package gossip

import (
	"bytes"
	"crypto/tls"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/certtest"
)

// exchanges checks that a large call and a message pass each way.
func exchanges(t *testing.T, a, b *Host) {
	t.Helper()
	data := bytes.Repeat([]byte("data"), 1<<19)
	atA, atB := listen(t, a), listen(t, b)
	for _, way := range []struct {
		from, to *Host
		got      <-chan delivery
	}{{a, b, atB}, {b, a, atA}} {
		way.to.Handle("/echo", len(data), echo)
		if reply, err := way.from.Call(t.Context(), way.to.ID(), "/echo", data, len(data)); err != nil || !bytes.Equal(reply, data) {
			t.Fatalf("got %d bytes back: %v", len(reply), err)
		}
		waitSubscribed(t, way.from, way.to, "t")
		publish(t, way.from, way.from.ID())
		expect(t, way.got, way.from, way.from.ID())
	}
}

func selfSigned(t *testing.T) *tls.Config {
	cert, key := certtest.New(-time.Hour, time.Hour)
	pair, err := tls.X509KeyPair(cert, key)
	must(t, err)
	return &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: certtest.Roots(cert)}
}

func TestEveryTransport(t *testing.T) {
	for _, transport := range []string{"/tcp/0", "/udp/0/quic-v1", "/tcp/0/ws", "/tcp/0/tls/ws"} {
		for _, host := range []string{"/ip4/127.0.0.1", "/dns4/localhost"} {
			t.Run(host+transport, func(t *testing.T) {
				secure := selfSigned(t)
				a := startWith(t, Options{Seed: seed("a"), Listen: []string{"/ip4/127.0.0.1" + transport}, TLS: secure})
				b := startWith(t, Options{Seed: seed("b"), TLS: &tls.Config{RootCAs: secure.RootCAs}})
				must(t, a.SetPeers([]string{"/p2p/" + b.ID()}))
				must(t, b.SetPeers([]string{strings.Replace(a.Addrs()[0], "/ip4/127.0.0.1", host, 1)}))
				waitPeers(t, a, b)
				waitPeers(t, b, a)
				exchanges(t, a, b)

				_, err := New(Options{Listen: []string{listenAddr(a)}, TLS: secure})
				wantError(t, err, "free the port")
				addr := listenAddr(a)
				must(t, a.Close())
				waitPeers(t, b)
				waitPeers(t, b, startWith(t, Options{Seed: seed("a"), Listen: []string{addr}, TLS: secure}))
			})
		}
	}
}

func TestSecureWebSocketNeedsACertificateThatIsTrusted(t *testing.T) {
	listen := []string{"/ip4/127.0.0.1/tcp/0/tls/ws"}
	_, err := New(Options{Listen: listen})
	wantError(t, err, "without a certificate")

	a, b := startWith(t, Options{Seed: seed("a"), Listen: listen, TLS: selfSigned(t)}), startWith(t, Options{Seed: seed("b"), TLS: selfSigned(t)})
	must(t, b.SetPeers(a.Addrs()))
	eventually(t, "a dial fails on the certificate", func() bool { // one that meets the host's own may be refused sooner
		err := b.dial(t.Context(), b.link(a))
		return err != nil && strings.Contains(err.Error(), "certificate")
	})
}

func TestAnyAddressThatWorksWillDo(t *testing.T) {
	gone := start(t, "a", loopback)
	closed := gone.Addrs()[0]
	a, b := start(t, "a", "/ip4/127.0.0.1/tcp/0/ws"), start(t, "b")
	must(t, gone.Close())
	must(t, b.SetPeers(append(a.Addrs(), closed)))
	waitPeers(t, b, a)
}

func (h *Host) link(to *Host) *link {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.links[to.host.ID()]
}
