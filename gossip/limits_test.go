package gossip

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"testing"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// Loopback is exempt from the limits by site, so these tests tell the resource
// manager of connections from documentation addresses. Nothing is sent to them.
func arrive(h *Host, from string, args ...any) (network.ConnManagementScope, error) {
	return h.host.Network().ResourceManager().OpenConnection(network.DirInbound, true, ma.StringCast(fmt.Sprintf(from, args...)+"/tcp/1"))
}

func connect(h *Host, name, from string, args ...any) (network.ConnManagementScope, error) {
	scope, err := arrive(h, from, args...)
	if err == nil {
		id, _ := peer.Decode(PeerID(seed(name)))
		if err = scope.SetPeer(id); err != nil {
			scope.Done()
		}
	}
	return scope, err
}

// withMember returns a host whose one configured peer was last seen at an address.
func withMember(t *testing.T, from string) *Host {
	h := start(t, "h")
	must(t, h.SetPeers([]string{"/p2p/" + PeerID(seed("member"))}))
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, l := range h.links {
		l.lastSite = siteOf(ma.StringCast(from))
	}
	return h
}

func TestHandshakesLeaveRoomForConfiguredPeers(t *testing.T) {
	h := withMember(t, "/ip4/198.51.100.1")
	var held []network.ConnManagementScope
	for i := range maxHandshakes {
		scope, err := arrive(h, "/ip6/2001:db8:%x:%x::1", i/maxHandshakesPerSite, i%maxHandshakesPerSite)
		must(t, err)
		if held = append(held, scope); i == maxHandshakesPerSite-1 {
			_, err = arrive(h, "/ip6/2001:db8:0:ff::2")
			wantError(t, err, "too many connections")
		}
	}
	_, err := arrive(h, "/ip4/192.0.2.1")
	wantError(t, err, "too many connections")
	for range 2 * connsPerMinute { // nor is its rate limited
		scope, err := connect(h, "member", "/ip4/198.51.100.1")
		must(t, err)
		scope.Done()
	}
	if s := h.Stats(); s.Handshakes != s.MaxHandshakes || s.RefusedConnections != 2 {
		t.Errorf("got %+v", s)
	}
	for _, scope := range held {
		scope.Done()
		scope.Done()
	}
	if left := h.admission.handshakes; left.total != 0 || len(left.bySite) != 0 {
		t.Errorf("left %+v", left)
	}
}

func TestStrangersLeaveRoomForConfiguredPeers(t *testing.T) {
	h := withMember(t, "/ip4/198.51.100.1")
	for i := range maxStrangersPerSite { // behind the same NAT
		_, err := connect(h, fmt.Sprint("neighbour", i), "/ip4/198.51.100.1")
		must(t, err)
	}
	_, err := connect(h, "one more", "/ip4/198.51.100.1")
	wantError(t, err, "too many connections")
	var last network.ConnManagementScope
	for i := range maxStrangerConns - maxStrangersPerSite {
		last, err = connect(h, strconv.Itoa(i), "/ip4/192.0.2.%d", i)
		must(t, err)
	}
	_, err = connect(h, "one more", "/ip4/203.0.113.1")
	wantError(t, err, "too many connections")
	for _, from := range []string{"/ip4/198.51.100.1", "/ip4/203.0.113.1"} {
		_, err = connect(h, "member", "%s", from)
		must(t, err)
	}
	last.Done()
	_, err = connect(h, "one more", "/ip4/203.0.113.1")
	must(t, err)
}

func TestOnlyInboundConnectionsHaveARate(t *testing.T) {
	h := start(t, "h")
	for range 10 * connsPerMinute { // as when a peer is down for long
		scope, err := h.host.Network().ResourceManager().OpenConnection(network.DirOutbound, true, ma.StringCast("/ip4/192.0.2.1/tcp/1"))
		must(t, err)
		scope.Done()
	}
	for range 10 * connsPerMinute {
		scope, err := arrive(h, "/ip4/192.0.2.1")
		if errors.Is(err, errTooOften) {
			return
		}
		must(t, err)
		scope.Done()
	}
	t.Error("no connection was refused")
}

func TestConfiguredPeerGetsPastSilentSockets(t *testing.T) {
	h, member := start(t, "h", loopback), start(t, "member", loopback)
	addr, err := manet.ToNetAddr(ma.StringCast(listenAddr(h)))
	must(t, err)
	from := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}
	if l, err := net.ListenTCP("tcp", from); err != nil {
		t.Skipf("this system has no second loopback address: %v", err)
	} else {
		l.Close()
	}
	for range maxHandshakes + 1 {
		c, err := net.DialTCP("tcp", from, addr.(*net.TCPAddr))
		must(t, err)
		defer c.Close()
	}
	eventually(t, "the room is full", func() bool { return h.Stats().RefusedConnections > 0 })

	// h learns the member's site from an address at which it no longer listens.
	listed := member.Addrs()
	must(t, member.Close())
	must(t, h.SetPeers(listed))
	member = start(t, "member")
	must(t, member.SetPeers(h.Addrs()))
	waitPeers(t, h, member)
	if s := h.Stats(); s.Handshakes != maxHandshakes {
		t.Errorf("it got in only once there was room: %+v", s)
	}
}

func TestPeersAreHeldToTheirRates(t *testing.T) {
	h, member := startWith(t, Options{Seed: seed("h"), Listen: []string{loopback}, PeerRate: 2, StrangerRate: 1}), start(t, "member")
	h.Handle("/echo", 0, echo)
	h.Libp2p().SetStreamHandler("/raw", func(s network.Stream) { s.Close() })
	federate(t, h, member)
	waitPeers(t, h, member)
	waitPeers(t, member, h)
	for from, limit := range map[*Host]string{member: "2", stranger(t, h): "1"} {
		_, err := from.Call(t.Context(), h.ID(), "/echo", nil, 0)
		must(t, err)
		_, err = from.Call(t.Context(), h.ID(), "/echo", nil, 0)
		wantError(t, err, "limit of "+limit+" requests a minute; try again in")

		s, err := from.host.NewStream(t.Context(), h.host.ID(), "/raw")
		if err == nil {
			_, err = io.ReadAll(s)
		}
		if !errors.Is(err, network.ErrReset) {
			t.Errorf("another package's protocol: %v", err)
		}
	}
	if n := h.Stats().RefusedStreams; n != 4 {
		t.Errorf("%d refusals are counted", n)
	}

	listen(t, h)
	waitSubscribed(t, member, h, "t")
	publish(t, member, "one", "two")
	eventually(t, "gossip over the rate is dropped", func() bool { return h.Stats().DroppedMessages > 0 })
}
