package gossip

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	pb "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/pb"
	ma "github.com/multiformats/go-multiaddr"
)

func addrsOf(hosts ...*Host) (addrs []string) {
	for _, h := range hosts {
		addrs = append(append(addrs, h.Addrs()...), "/p2p/"+h.ID())
	}
	return addrs
}

// federate has every host configure all the others.
func federate(t testing.TB, hosts ...*Host) {
	for _, h := range hosts {
		must(t, h.SetPeers(addrsOf(hosts...)))
	}
}

func waitLinks(t *testing.T, h *Host, direct, relayed int) {
	t.Helper()
	eventually(t, "the links are as expected", func() bool { s := h.Stats(); return s.Direct == direct && s.Relayed == relayed })
}

func waitReserved(t *testing.T, h, at *Host) {
	t.Helper()
	l := h.link(at)
	eventually(t, "the reservation is granted", func() bool {
		h.mu.RLock()
		defer h.mu.RUnlock()
		return l.relays
	})
}

func dialThrough(t *testing.T, from, relay, to *Host) error {
	return from.dialAt(t.Context(), from.link(to), []ma.Multiaddr{ma.StringCast("/p2p/" + relay.ID() + "/p2p-circuit")})
}

func TestOutboundOnlyPeersMeetThroughARelay(t *testing.T) {
	for _, transport := range []string{"/tcp/0", "/udp/0/quic-v1", "/tcp/0/ws"} {
		t.Run(transport, func(t *testing.T) {
			relay, a, b := start(t, "relay", "/ip4/127.0.0.1"+transport), start(t, "a"), start(t, "b")
			federate(t, a, b, relay)
			waitLinks(t, a, 1, 1)
			waitLinks(t, b, 1, 1)
			exchanges(t, a, b) // far more than libp2p lets through a relay by default
		})
	}
}

func TestCircuitsOutliveTheirRelay(t *testing.T) {
	first, a, b := start(t, "first", loopback), start(t, "a"), start(t, "b")
	second := start(t, "second", loopback)
	second.SetBlocked(a.ID(), true)
	all, addr := addrsOf(first, second, a, b), listenAddr(first)
	federate(t, first, second, a, b)
	waitPeers(t, a, first, b)

	second.SetBlocked(a.ID(), false)
	must(t, first.Close())
	waitPeers(t, a, second, b)

	must(t, second.Close())
	waitPeers(t, a)
	first = start(t, "first", addr) // with no memory of any reservation
	must(t, first.SetPeers(all))
	waitPeers(t, a, first, b)
	waitPeers(t, b, first, a)
	exchanges(t, a, b)
}

func TestDirectConnectionTakesOverFromACircuit(t *testing.T) {
	relay, a, b := start(t, "relay", loopback), start(t, "a"), start(t, "b", loopback)
	a.circuitDrain = 0
	dead := start(t, "b", loopback)
	wrong := addrsOf(relay, a, dead)
	must(t, dead.Close())
	for _, h := range []*Host{relay, a, b} {
		must(t, h.SetPeers(wrong))
	}
	waitLinks(t, a, 1, 1)

	must(t, a.SetPeers(addrsOf(relay, b)))
	waitLinks(t, a, 2, 0)
	eventually(t, "no circuit is left", func() bool {
		return !slices.ContainsFunc(b.host.Network().ConnsToPeer(a.host.ID()), func(c network.Conn) bool { return !isDirect(c) })
	})
	exchanges(t, a, b)
}

func TestRelayIsForConfiguredPeersOnly(t *testing.T) {
	relay, member := start(t, "relay", loopback), start(t, "member")
	federate(t, relay, member)
	s := stranger(t, relay)
	waitReserved(t, member, relay)

	_, err := client.Reserve(t.Context(), s.host, peer.AddrInfo{ID: relay.host.ID()})
	if refusal, ok := errors.AsType[client.ReservationError](err); !ok || refusal.Status != pb.Status_PERMISSION_DENIED {
		t.Errorf("a stranger's reservation: %v", err)
	}
	must(t, s.SetPeers(addrsOf(relay, member)))
	wantError(t, dialThrough(t, s, relay, member), "PERMISSION_DENIED")

	// The far end decides for itself, whatever the relay allows.
	must(t, relay.SetPeers(addrsOf(member, s)))
	eventually(t, "the member refuses a circuit", func() bool {
		_ = dialThrough(t, s, relay, member)
		return member.Stats().RefusedConnections > 0
	})
	if conns := member.host.Network().ConnsToPeer(s.host.ID()); len(conns) > 0 {
		t.Errorf("a stranger has %v", conns)
	}
}

func TestNoCircuitIsTakenFromAStranger(t *testing.T) {
	a, b, s := start(t, "a", loopback), start(t, "b"), start(t, "s", loopback)
	must(t, a.SetPeers([]string{"/p2p/" + b.ID()}))
	must(t, s.SetPeers(addrsOf(a, b)))
	must(t, b.SetPeers(append(addrsOf(s), "/p2p/"+a.ID())))
	waitPeers(t, s, a, b)
	_, err := client.Reserve(t.Context(), a.host, peer.AddrInfo{ID: s.host.ID()})
	must(t, err)
	eventually(t, "a refuses the circuit", func() bool { return a.Stats().RefusedConnections > 0 })
	waitPeers(t, a)
}

func TestRemovedPeerLosesItsCircuits(t *testing.T) {
	relay, a, b := start(t, "relay", loopback), start(t, "a"), start(t, "b")
	federate(t, relay, a, b)
	waitPeers(t, a, relay, b)
	must(t, relay.SetPeers(addrsOf(a)))
	waitPeers(t, a, relay)
	waitPeers(t, b, relay)
}

func TestRelayCanBeTurnedOff(t *testing.T) {
	off, a := startWith(t, Options{Seed: seed("off"), Listen: []string{loopback}, NoRelay: true}), start(t, "a")
	federate(t, off, a)
	waitPeers(t, a, off)
	wantError(t, a.askToRelay(t.Context(), off.host.ID()), "not supported")
}

func BenchmarkTransfer(b *testing.B) {
	for _, transport := range []string{"/tcp/0", "/udp/0/quic-v1", "/tcp/0/ws"} {
		relay, from, to := start(b, "relay", "/ip4/127.0.0.1"+transport), start(b, "from"), start(b, "to")
		federate(b, relay, from, to)
		waitPeers(b, from, relay, to)
		data := make([]byte, 1<<20)
		for i, peer := range []*Host{relay, to} {
			peer.Handle("/get", 0, func(context.Context, string, []byte) ([]byte, error) { return data, nil })
			b.Run([]string{"direct", "relayed"}[i]+transport, func(b *testing.B) {
				for b.SetBytes(int64(len(data))); b.Loop(); {
					_, err := from.Call(b.Context(), peer.ID(), "/get", nil, len(data))
					must(b, err)
				}
			})
		}
	}
}

func TestABlockHoldsForCircuits(t *testing.T) {
	relay, a, b := start(t, "relay", loopback), start(t, "a"), start(t, "b")
	a.Handle("/any/1", 1, func(context.Context, string, []byte) ([]byte, error) { return nil, nil })
	federate(t, a, b, relay)
	waitLinks(t, b, 1, 1)
	waitReserved(t, a, relay)
	_, err := b.Call(t.Context(), a.ID(), "/any/1", nil, 1)
	must(t, err)

	a.SetBlocked(b.ID(), true)
	waitPeers(t, b, relay)
	_ = dialThrough(t, b, relay, a) // b's half of the handshake may succeed
	if _, err := b.Call(t.Context(), a.ID(), "/any/1", nil, 1); err == nil {
		t.Error("a blocked peer got through a circuit")
	}
	a.SetBlocked(b.ID(), false)
	waitLinks(t, a, 1, 1)
}
