package federation

import (
	"context"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/wake"
)

// startWait is how long after starting a node waits to hear from every peer before
// it signs: one may show that its clock is fast, or its database a stale copy.
const startWait = 2 * time.Second

// A reading is a peer's time, with the instant of the machine's steady clock at
// which it was read. It stays right if our wall clock jumps.
type reading struct {
	theirs, at time.Time
}

func (r reading) now() time.Time { return r.theirs.Add(time.Since(r.at)) }

// Ahead returns how far this node's clock is ahead of the median of its reachable
// peers', or 0 if none is. Of two middle clocks it takes the later, so that one
// slow peer among several cannot stop a node.
//
// Call it before signing. Just after the start, it waits for the peers.
func (f *Federation) Ahead(ctx context.Context) time.Duration {
	for time.Since(f.started) < startWait {
		if heard := f.heard.Next(); f.heardAll() || !wake.Sleep(ctx, startWait-time.Since(f.started), heard) {
			break
		}
	}
	return f.Skew()
}

// Heard reports whether every peer has said what it holds, or the wait for that after a start is over.
func (f *Federation) Heard() bool { return time.Since(f.started) >= startWait || f.heardAll() }

// Skew is [Federation.Ahead] without the wait.
func (f *Federation) Skew() time.Duration {
	if median := f.median.Load(); median != nil {
		return f.opts.Now().Sub(median.now())
	}
	return 0
}

func (f *Federation) heardAll() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.peers {
		if m.clock == nil {
			return false
		}
	}
	return true
}

// noteClock takes a peer's reading, or nil if it has gone silent.
func (f *Federation) noteClock(m *member, r *reading) {
	f.mu.Lock()
	defer f.mu.Unlock()
	m.clock = r
	var readings []*reading
	for _, peer := range f.peers {
		if halt, _ := f.ledger.Halted(peer.log); peer.clock != nil && halt == "" {
			readings = append(readings, peer.clock)
		}
	}
	if len(readings) == 0 {
		f.median.Store(nil)
		return
	}
	slices.SortFunc(readings, func(a, b *reading) int { return a.now().Compare(b.now()) })
	f.median.Store(readings[len(readings)/2])
	f.heard.Fire()
}
