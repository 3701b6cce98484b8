package blockstore

import (
	"context"
	"math"
	"slices"
	"time"

	bsmsg "github.com/ipfs/boxo/bitswap/message"
	pb "github.com/ipfs/boxo/bitswap/message/pb"
	"github.com/ipfs/go-cid"
	"github.com/libp2p/go-libp2p/core/peer"
)

// A session asks for at most this much at a time.
const (
	windowBlocks = 64
	windowBytes  = 8 << 20
)

// A session wants blocks from one peer, over bitswap, for one goroutine.
//
// It stands in for boxo's client, whose sessions choose their own peers and
// share state: that cannot hold a peer to its offer, or keep to the peers given
// to Fetch, and it spaces its messages to a peer 20 ms apart. We already know
// who has a block, so one want-block is all that it takes.
type session struct {
	e    *Exchange
	peer peer.ID
	slow func() // called whenever a block is overdue

	wanted  map[blockID]int // expected sizes; at most windowBlocks
	replies chan reply      // room for all of wanted, so deliver never blocks
	failed  chan error
	resend  time.Duration
}

type want struct {
	peer  peer.ID
	block blockID
}

// A reply is a block, whose bytes match its ID, or word that the peer lacks it.
type reply struct {
	block blockID
	data  []byte
	have  bool
}

func (e *Exchange) newSession(id peer.ID, slow func()) *session {
	return &session{
		e: e, peer: id, slow: slow,
		wanted:  make(map[blockID]int),
		replies: make(chan reply, windowBlocks),
		failed:  make(chan error, 1),
		resend:  e.patience / resendFactor,
	}
}

// deliver drops whatever no session is waiting for from that peer.
func (e *Exchange) deliver(from peer.ID, c cid.Cid, data []byte, have bool) {
	b, ok := parseCID(c)
	if !ok {
		return
	}
	e.mu.Lock()
	sessions := e.waiting[want{from, b}]
	delete(e.waiting, want{from, b})
	e.mu.Unlock()
	for _, s := range sessions {
		s.replies <- reply{b, data, have}
	}
}

// A request names a block, and the size that it is expected to have.
type request struct {
	block blockID
	size  int
}

// want asks for blocks that the session is not yet waiting for, first to last.
func (s *session) want(requests ...request) {
	m := bsmsg.New(false)
	s.e.mu.Lock()
	for _, r := range requests {
		s.wanted[r.block] = r.size
		w := want{s.peer, r.block}
		s.e.waiting[w] = append(s.e.waiting[w], s)
	}
	s.e.mu.Unlock()
	for i, r := range requests {
		m.AddEntry(r.block.cid(), math.MaxInt32-int32(i), pb.Message_Wantlist_Block, true)
	}
	s.send(m)
}

// send does not wait, since no context interrupts a write to a frozen peer.
func (s *session) send(m bsmsg.BitSwapMessage) {
	if m.Empty() {
		return
	}
	s.e.running.Go(func() {
		if err := s.e.line(s.peer).wants.Do(m, len(m.Wantlist())); err != nil {
			select {
			case s.failed <- err:
			default:
			}
		}
	})
}

// next waits for the reply to any one want.
func (s *session) next(ctx context.Context) (reply, error) {
	bytes := 0
	for _, size := range s.wanted {
		bytes += size
	}
	slow := time.NewTimer(s.e.slowAfter(bytes))
	defer slow.Stop()
	stalled := time.NewTimer(stallFactor * s.e.slowAfter(bytes))
	defer stalled.Stop()
	resend := time.NewTimer(s.resend)
	defer resend.Stop()
	for {
		select {
		case r := <-s.replies:
			delete(s.wanted, r.block)
			return r, nil
		case <-resend.C:
			// A server drops wants when its queue is full, on a reconnect, and
			// while it is finishing sending the same block. The interval never
			// shrinks again, so a slow link gets few duplicates.
			m := bsmsg.New(false)
			for b := range s.wanted {
				m.AddEntry(b.cid(), math.MaxInt32, pb.Message_Wantlist_Block, true)
			}
			s.send(m)
			s.resend *= 2
			resend.Reset(s.resend)
		case <-slow.C:
			s.slow()
		case <-stalled.C:
			return reply{}, errStalled
		case err := <-s.failed:
			return reply{}, err
		case <-ctx.Done():
			return reply{}, ctx.Err()
		}
	}
}

// close cancels the wants that no other session shares.
func (s *session) close() {
	m := bsmsg.New(false)
	s.e.mu.Lock()
	for b := range s.wanted {
		w := want{s.peer, b}
		others := slices.DeleteFunc(s.e.waiting[w], func(other *session) bool { return other == s })
		if len(others) > 0 {
			s.e.waiting[w] = others
		} else {
			delete(s.e.waiting, w)
			m.Cancel(b.cid())
		}
	}
	s.e.mu.Unlock()
	s.send(m)
}
