package gossip

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/sjnode/sjnode/internal/wake"
)

const (
	minRedial   = 100 * time.Millisecond
	maxRedial   = 5 * time.Second
	dialTimeout = 15 * time.Second

	protectTag = "configured"
)

// A link is a configured peer. One goroutine, maintain, keeps it connected,
// and another, reserve, keeps a reservation at it.
type link struct {
	id      peer.ID
	stop    context.CancelFunc
	changed signal // a connection came or went
	redial  signal // forget the backoff

	reconnected wake.Signal // conn or addrs changed

	// Guarded by Host.mu.
	addrs    []ma.Multiaddr // as configured
	dialling []ma.Multiaddr // resolved, and empty between dials: all the gater allows
	conn     network.Conn   // the one that OnConnect last reported, until it closes
	relays   bool           // it has granted a reservation
	sites    []netip.Prefix // of its addresses, as last resolved
	lastSite netip.Prefix   // of its last direct connection
}

// A signal wakes one goroutine without ever blocking the sender.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// SetPeers replaces the set of configured peers, or on error changes nothing.
// See [ParseAddr] for the form of an address. A peer may appear under several
// addresses, and the host's own ID is ignored.
//
// The host keeps dialling these peers, at these addresses or through one
// another, and never prunes its connections to them. A peer that leaves the set
// loses its circuits, and otherwise stays connected, as any stranger may.
func (h *Host) SetPeers(addrs []string) error {
	want := make(map[peer.ID][]ma.Multiaddr)
	for _, addr := range addrs {
		id, transport, err := parseAddr(addr)
		if err != nil {
			return err
		}
		known := want[id]
		if len(transport) > 0 {
			known = append(known, transport)
		}
		want[id] = known
	}
	delete(want, h.host.ID())

	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return errClosed
	}
	for id, l := range h.links {
		if _, ok := want[id]; !ok {
			l.stop()
			delete(h.links, id)
			h.host.ConnManager().Unprotect(id, protectTag)
			h.running.Go(func() { h.stopRelaying(id) })
		}
	}
	for id, addrs := range want {
		if l := h.links[id]; l != nil {
			l.addrs = addrs
			l.redial.raise()
			l.reconnected.Fire()
			continue
		}
		ctx, stop := context.WithCancel(h.ctx)
		l := &link{id: id, addrs: addrs, stop: stop, changed: make(signal, 1), redial: make(signal, 1)}
		h.links[id] = l
		h.host.ConnManager().Protect(id, protectTag)
		h.running.Go(func() { h.maintain(ctx, l) })
		h.running.Go(func() { h.reserve(ctx, l) })
	}
	return nil
}

// Peers returns the configured peers that are connected now, sorted.
func (h *Host) Peers() []string {
	h.mu.RLock()
	defer h.mu.RUnlock()
	var ids []string
	for c := range h.accepted {
		if id := c.RemotePeer(); h.links[id] != nil && !h.blocked[id] && !c.IsClosed() {
			ids = append(ids, id.String())
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids) // peers that dial each other at once have two connections
}

// OnConnect has fn called, on a goroutine of its own, whenever a configured
// peer becomes connected, and now for each one that already is. It may also be
// called when one connection to a peer takes over from another.
func (h *Host) OnConnect(fn func(peer string)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.onConnect = append(h.onConnect, fn)
	for _, l := range h.links {
		if l.conn != nil && !h.closed {
			h.running.Go(func() { fn(l.id.String()) })
		}
	}
}

// SetBlocked drops and refuses connections to and from a peer, or with blocked
// false allows them again and redials at once. A malformed ID names no peer,
// and is only logged.
func (h *Host) SetBlocked(peerID string, blocked bool) {
	id, err := peer.Decode(peerID)
	if err != nil {
		h.log.Warn("cannot block a malformed peer ID", "peer", peerID, "err", err)
		return
	}
	h.mu.Lock()
	if blocked {
		h.blocked[id] = true
	} else {
		delete(h.blocked, id)
		if l := h.links[id]; l != nil {
			l.redial.raise()
		}
	}
	h.mu.Unlock()
	if blocked {
		_ = h.host.Network().ClosePeer(id) // the connection is gone either way
	}
}

// standing reports whether a peer is configured, and whether it is blocked.
func (h *Host) standing(id peer.ID) (configured, blocked bool) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.links[id] != nil, h.blocked[id]
}

// welcome reports whether a peer is configured and not blocked.
func (h *Host) welcome(id peer.ID) bool {
	configured, blocked := h.standing(id)
	return configured && !blocked
}

// connected runs before c can carry a stream.
func (h *Host) connected(_ network.Network, c network.Conn) {
	if _, blocked := h.standing(c.RemotePeer()); blocked {
		c.Close() // it passed the gater just before Block
	}
}

// watchAccepted notes the connections on which the identify exchange succeeds.
// A handshake alone proves too little: it also succeeds with a peer that is
// about to refuse us.
func (h *Host) watchAccepted(identified event.Subscription) {
	defer identified.Close()
	for {
		select {
		case <-h.ctx.Done():
			return
		case e := <-identified.Out():
			c := e.(event.EvtPeerIdentificationCompleted).Conn
			h.mu.Lock()
			if !c.IsClosed() { // or disconnected may have run already
				h.accepted[c] = true
			}
			if l := h.links[c.RemotePeer()]; l != nil {
				l.changed.raise()
			}
			h.mu.Unlock()
		}
	}
}

func (h *Host) disconnected(n network.Network, c network.Conn) {
	id := c.RemotePeer()
	gone := n.Connectedness(id) != network.Connected
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.accepted, c)
	if gone {
		delete(h.announced, id)
	}
	if l := h.links[id]; l != nil {
		l.changed.raise()
	}
}

// maintain keeps l connected until ctx ends. While it has only a circuit, it goes
// on trying for a direct connection.
func (h *Host) maintain(ctx context.Context, l *link) {
	backoff := minRedial
	retry := time.NewTimer(0)
	defer retry.Stop()
	var current network.Conn
	var drained <-chan time.Time
	level := slog.LevelInfo // for the first failure of each outage
	for {
		due := false
		select {
		case <-ctx.Done():
			return
		case <-l.changed:
		case <-l.redial:
			due, backoff = true, minRedial
		case <-retry.C:
			due = true
		case <-drained:
			if isDirect(current) {
				h.closeCircuits(l.id)
			}
		}
		if isDirect(current) {
			continue
		}
		conn := h.acceptedConn(l.id)
		changed := conn != current
		if changed {
			current = conn
			h.setConn(l, conn)
		}
		if isDirect(conn) {
			backoff, drained, level = minRedial, time.After(h.circuitDrain), slog.LevelInfo
			continue
		}
		if due {
			if err := h.dial(ctx, l); err != nil && ctx.Err() == nil {
				h.log.Log(ctx, level, "cannot dial peer", "peer", l.id, "err", err)
				level = slog.LevelDebug
			}
		} else if changed {
			backoff = minRedial
		}
		if due || changed {
			// Jitter keeps two peers from always dialling each other together.
			retry.Reset(backoff - rand.N(backoff/4))
			backoff = min(2*backoff, maxRedial)
		}
	}
}

// isDirect reports whether c is open and no circuit.
func isDirect(c network.Conn) bool {
	return c != nil && !c.IsClosed() && !isCircuit(c.RemoteMultiaddr())
}

// acceptedConn returns a connection that both ends have accepted, a direct one if
// it can, or nil.
func (h *Host) acceptedConn(id peer.ID) (best network.Conn) {
	for _, c := range h.host.Network().ConnsToPeer(id) {
		h.mu.RLock()
		accepted := h.accepted[c] && !h.blocked[id]
		h.mu.RUnlock()
		switch {
		case accepted && isDirect(c):
			return c
		case accepted && !c.IsClosed():
			best = cmp.Or(best, c)
		case time.Since(c.Stat().Opened) > dialTimeout:
			c.Close() // libp2p would not dial again while it is open
		}
	}
	return best
}

func (h *Host) setConn(l *link, conn network.Conn) {
	h.mu.Lock()
	if l.conn = conn; conn != nil && !isCircuit(conn.RemoteMultiaddr()) {
		l.lastSite = siteOf(conn.RemoteMultiaddr())
	}
	callbacks := h.onConnect
	h.mu.Unlock()
	l.reconnected.Fire()
	if conn == nil {
		h.log.Info("peer disconnected", "peer", l.id)
		return
	}
	h.log.Info("peer connected", "peer", l.id, "addr", conn.RemoteMultiaddr())
	for _, fn := range callbacks {
		h.running.Go(func() { fn(l.id.String()) })
	}
}
