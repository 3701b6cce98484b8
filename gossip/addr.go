package gossip

import (
	"fmt"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

const addrForms = "write /ip4/ADDRESS/tcp/PORT/p2p/ID, /dns4/NAME/tcp/PORT/p2p/ID, or /p2p/ID for a peer that only dials out"

// ParseAddr checks a peer's address and returns the peer ID in it. An address
// is /ip4, /ip6, /dns, /dns4 or /dns6, then /tcp, then /p2p; or a bare /p2p/ID
// for a peer that only dials out.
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
	case !isTCP(transport, ma.P_IP4, ma.P_IP6, ma.P_DNS, ma.P_DNS4, ma.P_DNS6):
		return "", nil, fmt.Errorf("peer address %q is not plain TCP: %s", addr, addrForms)
	case manet.IsIPUnspecified(transport) || transport[1].Value() == "0":
		return "", nil, fmt.Errorf("peer address %q has a wildcard, which only a listener can use: give the address and port that others reach it at", addr)
	}
	return id, transport, nil
}

// isTCP reports whether addr is one of the given protocols and then a TCP port.
func isTCP(addr ma.Multiaddr, over ...int) bool {
	return len(addr) == 2 && slices.Contains(over, addr[0].Code()) && addr[1].Code() == ma.P_TCP
}
