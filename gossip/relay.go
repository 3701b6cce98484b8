package gossip

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/proto"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/sjnode/sjnode/internal/wake"
)

// Two configured peers that cannot connect directly do so through a third, by
// circuit relay. Each host keeps a reservation at every peer that it has an
// address for and a direct connection to, so no relay is ever named or chosen
// ahead. A circuit is encrypted and authenticated from end to end.
const (
	maxReservations = 1024 // above the size of the largest federation
	maxCircuits     = 128  // for each peer; half the streams of a QUIC connection
	relayBuffer     = 32 << 10

	reservationLife = time.Hour
	// A reservation is renewed long before it lapses, since a relay that drops
	// one does not say so. A refused one is asked for as often.
	renewal = 30 * time.Second
	// relaysPerDial is how many relays are tried, at random, in one attempt.
	relaysPerDial = 3
	// circuitDrain lets calls on a circuit end once a direct connection is up.
	circuitDrain = time.Minute
)

// newRelay starts carrying circuits. They have no limit of time or bytes: both
// ends are configured peers, and files of any size must pass.
func newRelay(h *Host) (*relay.Relay, error) {
	return relay.New(h.host, relay.WithACL(relayACL{h}), relay.WithResources(relay.Resources{
		ReservationTTL: reservationLife, MaxCircuits: maxCircuits, BufferSize: relayBuffer,
		MaxReservations: maxReservations, MaxReservationsPerIP: maxReservations, MaxReservationsPerASN: maxReservations,
	}))
}

type relayACL struct{ h *Host }

func (a relayACL) AllowReserve(id peer.ID, _ ma.Multiaddr) bool { return a.h.welcome(id) }

func (a relayACL) AllowConnect(from peer.ID, _ ma.Multiaddr, to peer.ID) bool {
	return a.h.welcome(from) && a.h.welcome(to)
}

// reserve keeps a reservation at l's peer until ctx ends.
func (h *Host) reserve(ctx context.Context, l *link) {
	for failures := 0; ctx.Err() == nil; {
		reconnected := l.reconnected.Next()
		h.mu.RLock()
		usable := len(l.addrs) > 0 && l.conn != nil && !isCircuit(l.conn.RemoteMultiaddr())
		h.mu.RUnlock()

		held, pause := false, wake.Never
		if !usable {
			failures = 0
		} else if err := h.askToRelay(ctx, l.id); err != nil {
			h.log.Debug("peer gives no relay", "peer", l.id, "err", err)
			failures++ // it may not have read its own list of peers yet
			pause = wake.Backoff(failures, minRedial, renewal)
		} else {
			held, failures, pause = true, 0, renewal
		}
		h.setRelay(l, held)
		wake.Sleep(ctx, pause, reconnected)
	}
}

func (h *Host) askToRelay(ctx context.Context, id peer.ID) error {
	ctx, cancel := context.WithTimeout(network.WithNoDial(ctx, "only maintain dials"), dialTimeout)
	defer cancel()
	_, err := client.Reserve(ctx, h.host, peer.AddrInfo{ID: id})
	return err
}

// setRelay has the missing peers tried at once through a new relay, so whichever
// of two reserves last finds the other.
func (h *Host) setRelay(l *link, held bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if held && !l.relays {
		for _, other := range h.links {
			if other.conn == nil {
				other.redial.raise()
			}
		}
	}
	l.relays = held
}

// circuitsTo returns some addresses at which a relay may have the peer.
func (h *Host) circuitsTo(id peer.ID) (circuits []ma.Multiaddr) {
	h.mu.RLock()
	var relays []peer.ID
	for _, l := range h.links {
		if l.relays && l.id != id {
			relays = append(relays, l.id)
		}
	}
	h.mu.RUnlock()
	rand.Shuffle(len(relays), func(i, j int) { relays[i], relays[j] = relays[j], relays[i] })
	for _, via := range relays[:min(len(relays), relaysPerDial)] {
		circuits = append(circuits, ma.StringCast("/p2p/"+via.String()+"/p2p-circuit"))
	}
	return circuits
}

// closeCircuits closes the relayed connections to a peer.
func (h *Host) closeCircuits(id peer.ID) {
	for _, c := range h.host.Network().ConnsToPeer(id) {
		if isCircuit(c.RemoteMultiaddr()) {
			c.Close()
		}
	}
}

// stopRelaying ends every circuit that a former peer is an end of or carries.
func (h *Host) stopRelaying(id peer.ID) {
	h.closeCircuits(id)
	for _, c := range h.host.Network().ConnsToPeer(id) {
		for _, s := range c.GetStreams() {
			if p := s.Protocol(); p == proto.ProtoIDv2Hop || p == proto.ProtoIDv2Stop {
				_ = s.Reset()
			}
		}
	}
}
