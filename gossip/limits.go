package gossip

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/x/rate"
	ma "github.com/multiformats/go-multiaddr"
)

// Limits are per peer, and admission caps the number of strangers. There is no
// shared pool of streams or memory, since strangers could drain it and starve
// the configured peers.
const (
	maxConnsPerPeer = 8

	// Memory is mostly receive windows, which start at 256 KiB a stream, and
	// are only allocated as they fill.
	configuredStreams = 2048
	configuredMemory  = 2 << 30
	strangerStreams   = 256
	strangerMemory    = 128 << 20
)

func newResourceManager(h *Host) (network.ResourceManager, error) {
	return rcmgr.NewResourceManager(
		limiter{rcmgr.NewFixedLimiter(rcmgr.InfiniteLimits), h},
		rcmgr.WithMetricsDisabled(),
		// Limits by address are left to admission.
		rcmgr.WithLimitPerSubnet([]rcmgr.ConnLimitPerSubnet{}, []rcmgr.ConnLimitPerSubnet{}),
		rcmgr.WithConnRateLimiters(&rate.Limiter{}),
	)
}

type limiter struct {
	rcmgr.Limiter
	h *Host
}

func (l limiter) GetPeerLimits(id peer.ID) rcmgr.Limit { return peerLimit{l.h, id} }

// peerLimit looks the peer up on every use, because the resource manager asks
// for a peer's limit only once, and SetPeers may change its standing later.
type peerLimit struct {
	h  *Host
	id peer.ID
}

func (l peerLimit) GetMemoryLimit() int64 {
	if configured, _ := l.h.standing(l.id); configured {
		return configuredMemory
	}
	return strangerMemory
}

func (l peerLimit) GetStreamTotalLimit() int {
	if configured, _ := l.h.standing(l.id); configured {
		return configuredStreams
	}
	return strangerStreams
}

func (peerLimit) GetStreamLimit(network.Direction) int { return math.MaxInt }
func (peerLimit) GetConnLimit(network.Direction) int   { return maxConnsPerPeer }
func (peerLimit) GetConnTotalLimit() int               { return maxConnsPerPeer }
func (peerLimit) GetFDLimit() int                      { return maxConnsPerPeer }

// gater lets through only the dials that maintain is making, so that no
// address learnt from the network is ever tried, by any protocol.
type gater struct{ h *Host }

func (g gater) dialling(id peer.ID) []ma.Multiaddr {
	g.h.mu.RLock()
	defer g.h.mu.RUnlock()
	if l := g.h.links[id]; l != nil && !g.h.blocked[id] {
		return l.dialling
	}
	return nil
}

func (g gater) InterceptPeerDial(id peer.ID) bool { return len(g.dialling(id)) > 0 }

func (g gater) InterceptAddrDial(id peer.ID, addr ma.Multiaddr) bool {
	return slices.ContainsFunc(g.dialling(id), addr.Equal)
}

func (gater) InterceptAccept(network.ConnMultiaddrs) bool { return true }

func (g gater) InterceptSecured(_ network.Direction, id peer.ID, _ network.ConnMultiaddrs) bool {
	_, blocked := g.h.standing(id)
	return !blocked
}

func (gater) InterceptUpgraded(network.Conn) (bool, control.DisconnectReason) { return true, 0 }

// noResolver keeps libp2p from looking up names that peers advertise, which it
// would do before asking the gater.
type noResolver struct{}

var errNotResolved = errors.New("only configured names are resolved")

func (noResolver) ResolveDNSAddr(context.Context, peer.ID, ma.Multiaddr, int, int) ([]ma.Multiaddr, error) {
	return nil, errNotResolved
}

func (noResolver) ResolveDNSComponent(context.Context, ma.Multiaddr, int) ([]ma.Multiaddr, error) {
	return nil, errNotResolved
}
