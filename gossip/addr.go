package gossip

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	madns "github.com/multiformats/go-multiaddr-dns"
	manet "github.com/multiformats/go-multiaddr/net"
)

const (
	transportForms = "/tcp/PORT, /udp/PORT/quic-v1, /tcp/PORT/ws or /tcp/PORT/tls/ws"
	addrForms      = "write /ip4/ADDRESS or /dns4/NAME, then " + transportForms + ", then /p2p/ID; or /p2p/ID alone for a peer that only dials out"
)

// transports are the protocols that may follow an address's host.
var transports = []string{"tcp", "udp/quic-v1", "tcp/ws", secureWebSocket}

const secureWebSocket = "tcp/tls/ws"

// ParseAddr checks a peer's address and returns the peer ID in it. An address
// is /ip4, /ip6, /dns, /dns4 or /dns6; then /tcp/PORT, /udp/PORT/quic-v1,
// /tcp/PORT/ws or /tcp/PORT/tls/ws; then /p2p. A peer that only dials out has a
// bare /p2p/ID.
func ParseAddr(addr string) (peerID string, err error) {
	id, _, err := parseAddr(addr)
	if err != nil {
		return "", err
	}
	return id.String(), nil
}

// parseAddr returns an empty transport for a bare /p2p/ID.
func parseAddr(addr string) (id peer.ID, transport ma.Multiaddr, err error) {
	full, err := ma.NewMultiaddr(addr)
	if err != nil {
		return "", nil, fmt.Errorf("peer address %q is malformed (%w): %s", addr, err, addrForms)
	}
	transport, id = peer.SplitAddr(full)
	switch {
	case id == "":
		return "", nil, fmt.Errorf("peer address %q does not end in a peer ID: %s", addr, addrForms)
	case len(transport) == 0:
		return id, nil, nil
	case isCircuit(transport):
		return "", nil, fmt.Errorf("peer address %q names a relay, and those are found without being listed: write /p2p/%s", addr, id)
	case transportOf(transport, ma.P_IP4, ma.P_IP6, ma.P_DNS, ma.P_DNS4, ma.P_DNS6) == "":
		return "", nil, fmt.Errorf("peer address %q is not TCP, QUIC or WebSocket: %s", addr, addrForms)
	case manet.IsIPUnspecified(transport) || transport[1].Value() == "0":
		return "", nil, fmt.Errorf("peer address %q has a wildcard, which only a listener can use: give the address and port that others reach it at", addr)
	}
	return id, transport, nil
}

// ParseListen checks an address for [Options.Listen], and reports whether it
// needs a certificate.
func ParseListen(addr string) (needsTLS bool, err error) {
	parsed, _ := ma.NewMultiaddr(addr)
	transport := transportOf(parsed, ma.P_IP4, ma.P_IP6)
	if transport == "" {
		return false, fmt.Errorf("cannot listen on %q: write it like /ip4/0.0.0.0/tcp/7448, ending in %s", addr, transportForms)
	}
	return transport == secureWebSocket, nil
}

// transportOf returns which of the transports follows one of the given hosts, or "".
func transportOf(addr ma.Multiaddr, hosts ...int) string {
	if len(addr) == 0 || !slices.Contains(hosts, addr[0].Code()) {
		return ""
	}
	var names []string
	for _, c := range addr[1:] {
		names = append(names, c.Protocol().Name)
	}
	if name := strings.Join(names, "/"); slices.Contains(transports, name) {
		return name
	}
	return ""
}

// resolve turns a configured address into ones with no name to look up. Behind
// TLS the name stays as the one that the certificate must have.
func resolve(ctx context.Context, addr ma.Multiaddr) ([]ma.Multiaddr, error) {
	if transportOf(addr, ma.P_DNS, ma.P_DNS4, ma.P_DNS6) == secureWebSocket {
		name, err := ma.NewComponent("sni", addr[0].Value())
		if err != nil {
			return nil, err
		}
		addr = slices.Insert(slices.Clone(addr), len(addr)-1, *name)
	}
	return madns.Resolve(ctx, addr)
}

// ipOf returns the zero address if addr has none.
func ipOf(addr ma.Multiaddr) netip.Addr {
	if len(addr) > 0 && addr[0].Code() == ma.P_IP6ZONE {
		addr = addr[1:]
	}
	if len(addr) == 0 || addr[0].Code() != ma.P_IP4 && addr[0].Code() != ma.P_IP6 {
		return netip.Addr{}
	}
	ip, _ := netip.AddrFromSlice(addr[0].RawValue())
	return ip.Unmap()
}

func isCircuit(addr ma.Multiaddr) bool {
	return slices.ContainsFunc(addr, func(c ma.Component) bool { return c.Code() == ma.P_CIRCUIT })
}

// relayOf returns the peer that carries a circuit, from its remote address.
func relayOf(circuit ma.Multiaddr) peer.ID {
	relay, _ := ma.SplitFunc(circuit, func(c ma.Component) bool { return c.Code() == ma.P_CIRCUIT })
	_, id := peer.SplitAddr(relay)
	return id
}
