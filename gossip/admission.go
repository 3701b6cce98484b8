package gossip

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/sjnode/sjnode/internal/ratelimit"
)

// An inbound connection is counted by its site (see [ratelimit.Site]) until the
// handshake shows whose it is, and after that only if it is a stranger's. Sites
// that configured peers are known to use take nothing from the shared room, so
// strangers elsewhere cannot keep them out.
//
// libp2p's own limits by address cannot do this: they are fixed at the start,
// and also count outbound dials and every circuit through a relay.
const (
	maxHandshakes        = 256 // in all, from sites that no configured peer uses
	maxHandshakesPerSite = 16
	connsPerMinute       = 120 // from each such site
	maxStrangerConns     = 256 // in all; libp2p starts pruning them at 192
	maxStrangersPerSite  = 32
)

var (
	errCrowded      = errors.New("too many connections")
	errForeignRelay = errors.New("circuits are only for configured peers")
	errTooOften     = errors.New("too many new connections from one address")
)

// A tally counts connections by site, and in all.
type tally struct {
	total  int
	bySite map[netip.Prefix]int // no zeros
}

// take returns the function that gives the place back, or nil if there is none.
// A site on loopback may be a proxy or a whole testnet, so it may take all.
func (t *tally) take(site netip.Prefix, perSite, inAll int, shared bool) (release func()) {
	if site.Addr().IsLoopback() {
		perSite = inAll
	}
	if t.bySite[site] >= perSite || shared && t.total >= inAll {
		return nil
	}
	add := func(n int) {
		if t.bySite[site] += n; t.bySite[site] == 0 {
			delete(t.bySite, site)
		}
		if shared {
			t.total += n
		}
	}
	add(1)
	return func() { add(-1) }
}

// siteOf keeps IPv6 loopback apart, which its prefix would not.
func siteOf(addr ma.Multiaddr) netip.Prefix {
	ip := ipOf(addr)
	if ip.IsLoopback() {
		return netip.PrefixFrom(ip, ip.BitLen())
	}
	return ratelimit.Site(ip)
}

// admission is a resource manager that decides which connections come in.
type admission struct {
	network.ResourceManager
	h        *Host
	arrivals *ratelimit.Limiter[netip.Prefix]

	mu                    sync.Mutex
	handshakes, strangers tally
}

func newAdmission(h *Host, inner network.ResourceManager) *admission {
	return &admission{
		ResourceManager: inner, h: h, arrivals: ratelimit.New[netip.Prefix](connsPerMinute, 0),
		handshakes: tally{bySite: map[netip.Prefix]int{}}, strangers: tally{bySite: map[netip.Prefix]int{}},
	}
}

// VerifySourceAddress costs each QUIC connection one round trip. Without it, a
// forged source could use up the room of a configured peer's site.
func (*admission) VerifySourceAddress(net.Addr) bool { return true }

func (a *admission) OpenConnection(dir network.Direction, usefd bool, remote ma.Multiaddr) (network.ConnManagementScope, error) {
	scope, err := a.ResourceManager.OpenConnection(dir, usefd, remote)
	if err != nil || dir == network.DirOutbound { // which the gater allows only to configured peers
		return scope, err
	}
	c := &inbound{ConnManagementScope: scope, a: a, site: siteOf(remote), circuit: isCircuit(remote)}
	if err := c.arrive(remote); err != nil {
		scope.Done()
		a.h.counts.refusedConns.Add(1)
		return nil, err
	}
	return c, nil
}

// An inbound is a connection's scope, with its place in a tally.
type inbound struct {
	network.ConnManagementScope
	a       *admission
	site    netip.Prefix
	circuit bool

	// Guarded by a.mu.
	release func()
	done    bool
}

func (c *inbound) arrive(remote ma.Multiaddr) error {
	a, known := c.a, c.circuit || c.a.h.knowsSite(c.site)
	switch {
	case c.circuit && !a.h.welcome(relayOf(remote)):
		return errForeignRelay
	case !known && !c.site.Addr().IsLoopback() && !a.arrivals.Allow(c.site):
		return errTooOften
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if c.release = a.handshakes.take(c.site, maxHandshakesPerSite, maxHandshakes, !known); c.release == nil {
		return errCrowded
	}
	return nil
}

func (c *inbound) SetPeer(id peer.ID) error {
	err := c.identified(id)
	if err == nil {
		err = c.ConnManagementScope.SetPeer(id)
	}
	if err != nil {
		c.a.h.counts.refusedConns.Add(1)
	}
	return err
}

func (c *inbound) identified(id peer.ID) error {
	configured, _ := c.a.h.standing(id)
	c.a.mu.Lock()
	defer c.a.mu.Unlock()
	c.leave()
	switch {
	case configured || c.done:
		return nil
	case c.circuit:
		return errForeignRelay
	}
	if c.release = c.a.strangers.take(c.site, maxStrangersPerSite, maxStrangerConns, true); c.release == nil {
		return errCrowded
	}
	return nil
}

// Done may be called more than once, and while a handshake is ending.
func (c *inbound) Done() {
	c.a.mu.Lock()
	c.leave()
	c.done = true
	c.a.mu.Unlock()
	c.ConnManagementScope.Done()
}

func (c *inbound) leave() {
	if c.release != nil {
		c.release()
		c.release = nil
	}
}

// knowsSite reports whether a configured peer has an address at a site, or last
// connected from it.
func (h *Host) knowsSite(site netip.Prefix) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, l := range h.links {
		if site.IsValid() && (l.lastSite == site || slices.Contains(l.sites, site)) {
			return true
		}
	}
	return false
}
