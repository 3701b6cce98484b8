package gossip

import (
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
)

// Opening a stream costs more than most calls, so a busy caller keeps some for its next.
const (
	maxIdle = 8 // for one peer and protocol
	// idleTime is far below headerTimeout, so no call meets a stream that is being closed.
	idleTime = time.Second
)

type route struct {
	peer     peer.ID
	protocol protocol.ID
}

type idleStream struct {
	network.Stream
	expiry *time.Timer
}

// idleStreams are those whose last call was answered with replyAgain.
type idleStreams struct {
	mu sync.Mutex
	by map[route][]*idleStream
}

// take returns the stream that was last used, or nil.
func (p *idleStreams) take(r route) network.Stream {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range slices.Backward(p.by[r]) {
		if !s.Conn().IsClosed() && s.expiry.Stop() {
			p.remove(r, s)
			return s.Stream
		}
	}
	return nil
}

// keep reports whether there was room.
func (p *idleStreams) keep(r route, stream network.Stream) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.by[r]) == maxIdle {
		return false
	}
	s := &idleStream{Stream: stream}
	s.expiry = time.AfterFunc(idleTime, func() {
		p.mu.Lock()
		p.remove(r, s)
		p.mu.Unlock()
		_ = s.Close()
	})
	if p.by == nil {
		p.by = map[route][]*idleStream{}
	}
	p.by[r] = append(p.by[r], s)
	return true
}

func (p *idleStreams) remove(r route, s *idleStream) {
	if p.by[r] = slices.DeleteFunc(p.by[r], func(other *idleStream) bool { return other == s }); len(p.by[r]) == 0 {
		delete(p.by, r)
	}
}
