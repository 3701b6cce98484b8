package gossip

import (
	"context"
	"crypto/sha256"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
)

const loopback = "/ip4/127.0.0.1/tcp/0"

func seed(name string) [32]byte { return sha256.Sum256([]byte(name)) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one saying %q", err, text)
	}
}

func eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !ok(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func start(t testing.TB, name string, listen ...string) *Host {
	t.Helper()
	return startWith(t, Options{Seed: seed(name), Listen: listen})
}

func startWith(t testing.TB, cfg Options) *Host {
	t.Helper()
	h, err := New(cfg)
	must(t, err)
	t.Cleanup(func() { must(t, h.Close()) })
	return h
}

func waitPeers(t testing.TB, h *Host, want ...*Host) {
	t.Helper()
	var ids []string
	for _, w := range want {
		ids = append(ids, w.ID())
	}
	slices.Sort(ids)
	eventually(t, "the expected peers are connected", func() bool { return slices.Equal(h.Peers(), ids) })
}

// pair returns two connected hosts that have each other configured.
func pair(t testing.TB) (a, b *Host) {
	a, b = start(t, "a", loopback), start(t, "b", loopback)
	must(t, a.SetPeers(b.Addrs()))
	must(t, b.SetPeers(a.Addrs()))
	waitPeers(t, a, b)
	waitPeers(t, b, a)
	return a, b
}

// stranger returns a host connected to h, which does not have it configured.
func stranger(t testing.TB, h *Host) *Host {
	s := start(t, "stranger")
	must(t, s.SetPeers(h.Addrs()))
	waitPeers(t, s, h)
	return s
}

func listenAddr(h *Host) string { return strings.TrimSuffix(h.Addrs()[0], "/p2p/"+h.ID()) }

func TestParseAddr(t *testing.T) {
	id := PeerID(seed("a"))
	for _, prefix := range []string{"", "/ip4/127.0.0.1/tcp/1", "/ip6/::1/tcp/1", "/dns4/node.example/tcp/1", "/dns/node.example/tcp/1",
		"/ip4/127.0.0.1/udp/1/quic-v1", "/ip6/::1/tcp/1/ws", "/dns4/node.example/tcp/443/tls/ws"} {
		if got, err := ParseAddr(prefix + "/p2p/" + id); err != nil || got != id {
			t.Errorf("%q: got %q, %v", prefix, got, err)
		}
	}
	for addr, text := range map[string]string{
		"":                                       "malformed",
		"node.example:4001":                      "malformed",
		"/p2p/nonsense":                          "malformed",
		"/ip4/127.0.0.1/tcp/1":                   "does not end in a peer ID",
		"/ip4/127.0.0.1/p2p/" + id:               "not TCP, QUIC or WebSocket",
		"/dnsaddr/node.example/p2p/" + id:        "not TCP, QUIC or WebSocket",
		"/ip4/127.0.0.1/udp/1/p2p/" + id:         "not TCP, QUIC or WebSocket",
		"/ip4/127.0.0.1/tcp/1/quic-v1/p2p/" + id: "not TCP, QUIC or WebSocket",
		"/p2p/" + id + "/p2p-circuit/p2p/" + id:  "names a relay",
		"/ip6/::/udp/1/quic-v1/p2p/" + id:        "wildcard",
		"/ip4/0.0.0.0/tcp/1/p2p/" + id:           "wildcard",
		"/ip4/127.0.0.1/tcp/0/p2p/" + id:         "wildcard",
	} {
		_, err := ParseAddr(addr)
		wantError(t, err, text)
	}
}

func TestListen(t *testing.T) {
	a := start(t, "a", loopback)
	if id, err := ParseAddr(a.Addrs()[0]); err != nil || id != a.ID() || id != PeerID(seed("a")) {
		t.Errorf("own address gives %q, %v; want %q", id, err, a.ID())
	}
	_, err := New(Options{Listen: []string{loopback, listenAddr(a)}})
	wantError(t, err, "free the port")
	_, err = New(Options{Listen: []string{"127.0.0.1:0"}})
	wantError(t, err, "write it like")
}

func TestOutboundOnlyPeer(t *testing.T) {
	a, b := start(t, "a", loopback), start(t, "b")
	if addrs := b.Addrs(); len(addrs) != 0 {
		t.Fatalf("a host that does not listen has addresses %v", addrs)
	}
	byName := strings.Replace(a.Addrs()[0], "/ip4/127.0.0.1", "/dns4/localhost", 1)
	must(t, b.SetPeers([]string{byName, "/p2p/" + b.ID()}))
	waitPeers(t, b, a)
	waitPeers(t, a)

	// Configuring a connected stranger counts as connecting to it.
	seen := make(chan string, 2)
	a.OnConnect(func(peer string) { seen <- peer })
	must(t, a.SetPeers([]string{"/p2p/" + b.ID()}))
	if got := <-seen; got != b.ID() {
		t.Errorf("OnConnect got %s", got)
	}
	a.OnConnect(func(peer string) { seen <- "late " + peer })
	if got := <-seen; got != "late "+b.ID() {
		t.Errorf("a late OnConnect got %s", got)
	}

	wantError(t, a.SetPeers([]string{"bad"}), "malformed")
	if !a.host.ConnManager().IsProtected(b.host.ID(), protectTag) {
		t.Error("the peer is not protected")
	}
	must(t, a.SetPeers(nil))
	if len(a.Peers()) != 0 || a.host.ConnManager().IsProtected(b.host.ID(), protectTag) {
		t.Error("a removed peer is still listed or protected")
	}
}

func TestRedialIgnoresLibp2pBackoff(t *testing.T) {
	a, b := start(t, "a"), start(t, "b", loopback)
	must(t, a.SetPeers(b.Addrs()))
	waitPeers(t, a, b)
	backoff := a.host.Network().(*swarm.Swarm).Backoff()
	for range 20 { // worth five minutes
		backoff.AddBackoff(b.host.ID(), b.host.Network().ListenAddresses()[0])
	}
	addr := listenAddr(b)
	must(t, b.Close())
	waitPeers(t, a)
	waitPeers(t, a, start(t, "b", addr))
}

func TestBlock(t *testing.T) {
	a, b := pair(t)
	a.Handle("/echo", 0, echo)
	var connects atomic.Int32
	b.OnConnect(func(string) { connects.Add(1) })
	eventually(t, "OnConnect runs", func() bool { return connects.Load() == 1 })

	for range 3 {
		a.SetBlocked(b.ID(), true)
		if len(a.Peers()) != 0 {
			t.Fatal("a blocked peer is still connected")
		}
		waitPeers(t, b)
		before := connects.Load()

		b.mu.RLock()
		l := b.links[a.host.ID()]
		b.mu.RUnlock()
		_ = b.dial(t.Context(), l) // the handshake may succeed, but nothing more
		if b.acceptedConn(l.id) != nil {
			t.Fatal("a refused connection counts as accepted")
		}
		if _, err := b.Call(t.Context(), a.ID(), "/echo", nil, 0); err == nil {
			t.Fatal("a blocked peer got in")
		}
		eventually(t, "no connection remains", func() bool { return len(a.host.Network().Conns()) == 0 })

		a.SetBlocked(b.ID(), false)
		waitPeers(t, a, b)
		waitPeers(t, b, a)
		eventually(t, "OnConnect runs again", func() bool { return connects.Load() > before })
	}
}

func TestDialsOnlyConfiguredAddresses(t *testing.T) {
	a, b, other := start(t, "a"), start(t, "b", loopback), start(t, "other", loopback)
	info := peer.AddrInfo{ID: b.host.ID(), Addrs: b.host.Network().ListenAddresses()}
	if err := a.Libp2p().Connect(t.Context(), info); !errors.Is(err, swarm.ErrGaterDisallowedConnection) {
		t.Fatalf("dialling a stranger: %v", err)
	}

	// The peerstore now has b's true address, but the configuration does not.
	must(t, a.SetPeers([]string{listenAddr(other) + "/p2p/" + b.ID()}))
	a.mu.RLock()
	l := a.links[info.ID]
	a.mu.RUnlock()
	if a.dial(t.Context(), l) == nil || a.host.Network().Connectedness(info.ID) == network.Connected {
		t.Fatal("dialled an address that is not configured")
	}
	must(t, a.SetPeers(b.Addrs()))
	waitPeers(t, a, b)
}

func TestCloseWaitsAndLeavesNothing(t *testing.T) {
	a, b := pair(t)
	must(t, b.Subscribe("t", nil, func(string, []byte) {}))
	entered, failed := make(chan struct{}), make(chan error)
	var returned atomic.Bool
	b.Handle("/wait", 0, func(ctx context.Context, _ string, _ []byte) ([]byte, error) {
		close(entered)
		<-ctx.Done()
		eventually(t, "the connection drops", func() bool { return len(a.Peers()) == 0 })
		returned.Store(true)
		return nil, nil
	})
	go func() {
		_, err := a.Call(t.Context(), b.ID(), "/wait", nil, 0)
		failed <- err
	}()
	<-entered
	must(t, b.Close())
	if !returned.Load() {
		t.Error("Close returned with a handler in flight")
	}
	if <-failed == nil {
		t.Error("a call outlived its peer")
	}
	must(t, a.Close())
	wantError(t, a.SetPeers(nil), "closed")
	wantError(t, a.Publish(t.Context(), "t", nil), "closed")
	eventually(t, "no goroutine of a host remains", func() bool {
		stacks := make([]byte, 1<<20)
		return !strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "gossip.(*")
	})
}
