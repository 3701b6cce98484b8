package gossip

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
)

// dial tries l's addresses once, and then some relays.
func (h *Host) dial(ctx context.Context, l *link) error {
	h.mu.RLock()
	addrs, blocked := l.addrs, h.blocked[l.id]
	h.mu.RUnlock()
	if blocked {
		return nil
	}
	var direct error
	if len(addrs) > 0 {
		if direct = h.dialDirect(ctx, l, addrs); direct == nil {
			return nil
		}
	}
	circuits := h.circuitsTo(l.id)
	if len(circuits) == 0 || h.host.Network().Connectedness(l.id) == network.Connected {
		return direct
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	// libp2p's own backoff grows to minutes, and only a direct dial can skip it.
	h.host.Network().(*swarm.Swarm).Backoff().Clear(l.id)
	if err := h.dialAt(ctx, l, circuits); err != nil {
		return errors.Join(direct, err)
	}
	return nil
}

// dialDirect resolves names itself, because the gater sees only IP addresses and
// must know which ones the configuration meant.
func (h *Host) dialDirect(ctx context.Context, l *link, addrs []ma.Multiaddr) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	var resolved []ma.Multiaddr
	var sites []netip.Prefix
	var errs []error
	for _, addr := range addrs {
		ips, err := resolve(ctx, addr)
		if err != nil {
			errs = append(errs, fmt.Errorf("resolving %s: %w", addr, err))
		}
		for _, ip := range ips {
			resolved, sites = append(resolved, ip), append(sites, siteOf(ip))
		}
	}
	h.mu.Lock()
	l.sites = sites
	h.mu.Unlock()
	if err := h.dialAt(network.WithForceDirectDial(ctx, protectTag), l, resolved); err != nil {
		return errors.Join(append(errs, err)...)
	}
	return nil
}

// dialAt opens the gater to some addresses for the length of one dial.
func (h *Host) dialAt(ctx context.Context, l *link, addrs []ma.Multiaddr) error {
	allow := func(addrs []ma.Multiaddr) {
		h.mu.Lock()
		defer h.mu.Unlock()
		l.dialling = addrs
	}
	allow(addrs)
	defer allow(nil)
	h.host.Peerstore().AddAddrs(l.id, addrs, peerstore.TempAddrTTL)
	_, err := h.host.Network().DialPeer(ctx, l.id)
	return err
}
