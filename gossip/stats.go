package gossip

import (
	"sync/atomic"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
)

// Stats say how near a host is to its limits, and what it has turned away.
type Stats struct {
	// Direct and Relayed count the configured peers that are connected now.
	Direct, Relayed int
	// Strangers and Handshakes count the connections that take shared room, of
	// which there is so much.
	Strangers, MaxStrangers   int
	Handshakes, MaxHandshakes int

	// The rest count from the host's start. Bytes are counted before encryption.
	BytesIn, BytesOut  int64
	RefusedConnections uint64
	// RefusedStreams were over their peer's rate.
	RefusedStreams uint64
	// DroppedMessages found a queue full, or were over their peer's rate.
	DroppedMessages uint64
}

type counts struct{ refusedConns, refusedStreams, droppedMessages atomic.Uint64 }

// Stats returns the present figures.
func (h *Host) Stats() Stats {
	s := Stats{
		MaxStrangers: maxStrangerConns, MaxHandshakes: maxHandshakes, RefusedConnections: h.counts.refusedConns.Load(),
		RefusedStreams: h.counts.refusedStreams.Load(), DroppedMessages: h.counts.droppedMessages.Load(),
		BytesIn: h.traffic.in.Load(), BytesOut: h.traffic.out.Load(),
	}
	h.admission.mu.Lock()
	s.Strangers, s.Handshakes = h.admission.strangers.total, h.admission.handshakes.total
	h.admission.mu.Unlock()

	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, l := range h.links {
		switch {
		case l.conn == nil:
		case isCircuit(l.conn.RemoteMultiaddr()):
			s.Relayed++
		default:
			s.Direct++
		}
	}
	return s
}

// Relayed reports whether a configured peer is connected only through another.
func (h *Host) Relayed(id string) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, l := range h.links {
		if l.conn != nil && isCircuit(l.conn.RemoteMultiaddr()) && l.id.String() == id {
			return true
		}
	}
	return false
}

// dropTracer counts what gossipsub drops, which it otherwise does in silence.
type dropTracer struct{ dropped *atomic.Uint64 }

func (t dropTracer) DropRPC(rpc *pubsub.RPC, _ peer.ID)   { t.dropped.Add(uint64(len(rpc.Publish))) }
func (t dropTracer) UndeliverableMessage(*pubsub.Message) { t.dropped.Add(1) }

func (t dropTracer) RejectMessage(_ *pubsub.Message, reason string) {
	if reason == pubsub.RejectValidationQueueFull || reason == pubsub.RejectValidationThrottled {
		t.dropped.Add(1)
	}
}

func (dropTracer) OnNewOutboundStream(peer.ID, protocol.ID)             {}
func (dropTracer) OnClosedOutboundStream(peer.ID)                       {}
func (dropTracer) Join(string)                                          {}
func (dropTracer) Leave(string)                                         {}
func (dropTracer) Graft(peer.ID, string)                                {}
func (dropTracer) Prune(peer.ID, string)                                {}
func (dropTracer) ValidateMessage(*pubsub.Message)                      {}
func (dropTracer) DeliverMessage(*pubsub.Message)                       {}
func (dropTracer) DuplicateMessage(*pubsub.Message)                     {}
func (dropTracer) ThrottlePeer(peer.ID)                                 {}
func (dropTracer) RecvRPC(*pubsub.RPC)                                  {}
func (dropTracer) SendRPC(*pubsub.RPC, peer.ID)                         {}
func (dropTracer) SendRPCCompleted(*pubsub.RPC, peer.ID, time.Duration) {}
