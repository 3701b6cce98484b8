// Package vitals judges how a node is doing: how far it lags, whether it is fit to be sent
// readers and writers, and which alarms its logs and its clock call for.
package vitals

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/floor"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// fresh is how long one look serves, since anyone may ask for readiness.
	fresh = time.Second
	// readyLag is how far behind a node may be, and still be sent readers.
	readyLag = 30 * time.Second
)

// Parts are what is judged.
type Parts struct {
	Ledger     *ledger.Ledger
	Record     *record.Record
	Federation *federation.Federation
	Floor      *floor.Floor // may be nil
	// MaySign returns why the node takes no writes now, or nil.
	MaySign func(context.Context) error
}

// A Look is a node at one moment.
type Look struct {
	Members []Member
	// Filing is how long the oldest entry that the record lacks has been here, and Indexing
	// the same of changes and the search index.
	Filing, Indexing time.Duration
	Progress         record.Progress
	// Ahead is how far the clock is ahead of the median of the peers'.
	Ahead time.Duration
	// Short is how long the node has been below its floor. It takes no heads then, so no member
	// shows as behind.
	Short time.Duration
	// Err is why the databases could not be read.
	Err error
}

// A Member is one log, and its node.
type Member struct {
	federation.Status
	// Behind is how long ago the oldest head that this node lacks was seen.
	Behind time.Duration
	// Unreachable is how long its node has been.
	Unreachable time.Duration
}

// A chase measures how long something takes to reach where its target was. That it is behind
// says nothing, since a busy node always is.
type chase struct {
	target uint64
	since  time.Time
}

func (c *chase) lag(done, target uint64, now time.Time) time.Duration {
	if done >= min(c.target, target) {
		c.target, c.since = target, now
	}
	return now.Sub(c.since)
}

type tracked struct {
	chase
	lost  time.Time // when it became unreachable
	size  uint64
	moved time.Time // when size last grew
}

// Vitals is safe for concurrent use. Lags are as fine as looks are frequent.
type Vitals struct {
	Parts

	mu               sync.Mutex
	last             *Look
	looked           time.Time
	logs             map[string]*tracked
	filing, indexing chase
	short            time.Time // when it fell below its floor
	warm             bool      // it has been level since it started
}

// Look returns the newest look, which the caller must not change.
func (v *Vitals) Look() *Look {
	v.mu.Lock()
	defer v.mu.Unlock()
	now := time.Now()
	if v.warm && now.Sub(v.looked) < fresh {
		return v.last
	}
	l, logs, level := &Look{Ahead: v.Federation.Skew()}, map[string]*tracked{}, v.Federation.Heard()
	for _, status := range v.Federation.Status() {
		m, t := Member{Status: status}, v.logs[status.LogID()]
		if t == nil {
			t = new(tracked)
		}
		if logs[m.LogID()] = t; m.State != federation.StateUnreachable {
			t.lost = time.Time{}
		} else {
			t.lost = cmp.Or(t.lost, now)
			m.Unreachable = now.Sub(t.lost)
		}
		m.Behind = t.lag(m.Size, m.Size+m.Lacking, now)
		// A log that does not advance, such as one whose head is a lie, is not waited for.
		if m.Size > t.size || t.moved.IsZero() {
			t.size, t.moved = m.Size, now
		}
		level = level && (m.Lacking < nearlyLevel || now.Sub(t.moved) > readyLag)
		l.Members = append(l.Members, m)
	}
	if v.Floor.Err() == nil {
		v.short = time.Time{}
	} else {
		v.short = cmp.Or(v.short, now)
		l.Short = now.Sub(v.short)
	}
	l.Progress, l.Err = v.Record.Progress()
	p := l.Progress
	l.Filing, l.Indexing = v.filing.lag(p.Filed, p.Entries, now), v.indexing.lag(p.Indexed, p.Changes, now)
	v.warm = v.warm || level && !p.Rebuilding && p.Entries-p.Filed < nearlyLevel
	v.last, v.looked, v.logs = l, now, logs
	return l
}

// nearlyLevel is how many entries a node that has just started may lack.
const nearlyLevel = 1000

func unready(format string, args ...any) error {
	return wire.Refuse(wire.CodeUnavailable, "this node is not ready: "+format+"; try again shortly, or use another member", args...).After(5)
}

// Ready returns why readers, or writers, had better go to another node. Trouble at one other
// member is no reason: every node would have it, and none would be left.
func (v *Vitals) Ready(ctx context.Context, writes bool) error {
	l := v.Look()
	v.mu.Lock()
	warm := v.warm
	v.mu.Unlock()
	peers, lagging := 0, 0
	for _, m := range l.Members {
		if !m.Self && m.Until == nil && m.State != federation.StateStopped {
			if peers++; max(m.Behind, m.Unreachable) > readyLag {
				lagging++
			}
		}
	}
	switch follower := !slices.ContainsFunc(l.Members, func(m Member) bool { return m.Self }); {
	case l.Err != nil:
		return unready("it cannot read its database")
	case v.Ledger.Restored() != nil:
		return unready("it waits for its administrator after a restore")
	case l.Progress.Rebuilding:
		return unready("it is rebuilding its record")
	case !warm:
		return unready("it is catching up after a start")
	case max(l.Filing, l.Indexing) > readyLag:
		return unready("its record is %v behind its logs", max(l.Filing, l.Indexing).Round(time.Second))
	case follower && peers > 0 && lagging == peers: // a member that is cut off still has its own log to serve
		return unready("it has been out of step with every member for over %v", readyLag)
	case follower && l.Short > readyLag:
		return unready("it has been short of disk space, and copied nothing, for over %v", readyLag)
	case !writes:
		return nil
	case v.Ledger.Err() != nil:
		return unready("it has stopped signing, or is retired")
	}
	err := v.MaySign(ctx)
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok {
		return wire.Refuse(wire.CodeUnavailable, "%s", refusal.Message).After(5)
	} else if err != nil {
		return unready("it takes no writes")
	}
	return nil
}
