package federation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/ledger"
)

// The states of a member's log on this node.
const (
	StateOK          = "ok"
	StateBehind      = "behind"      // a larger signed head has been seen
	StateUnreachable = "unreachable" // no connection; its log may still arrive through others
	StatePaused      = "paused"      // an entry may need a newer sjnode
	StateReadOnly    = "read_only"   // its node serves, but signs nothing for now
	StateRetired     = "retired"     // its until line is met
	StateStopped     = "stopped"     // it forked or broke a rule; for this node's own log, signing has stopped
)

// Status is how this node sees a member.
type Status struct {
	Member
	Self  bool
	State string
	// Problem says why the log is not advancing, if that is known.
	Problem string
	// Size is how many of its entries this node holds. Lacking is how many more it has seen a
	// signed head for, and still wants.
	Size, Lacking uint64
	// OtherFile is set when the member's node holds a different federation file.
	OtherFile bool
	// Relayed is set when its link runs through another member.
	Relayed bool
}

// Status returns the members in the file's order.
func (f *Federation) Status() []Status {
	connected := f.transport.Peers()
	f.mu.Lock()
	defer f.mu.Unlock()
	var all []Status
	for _, listed := range f.config.Members {
		m := f.members[listed.LogID()]
		s := Status{Member: listed, Self: m.log == f.ledger.Own().ID(), State: StateOK, OtherFile: m.digest != "" && m.digest != f.digest}
		s.Relayed = f.opts.Relayed != nil && f.opts.Relayed(m.peer)
		size := uint64(0)
		if log := f.ledger.Log(m.log); log != nil {
			size = log.Size()
		}
		switch reason, paused := f.ledger.Halted(m.log); {
		case m.until != nil && size >= m.until.Size:
			s.State = StateRetired
		case m.until != nil:
			s.State, s.Problem = StateBehind, cmp.Or(m.problem, "no peer has yet given the tree that it is retired at; if none does, check its until line")
		case paused:
			s.State, s.Problem = StatePaused, reason
		case reason != "":
			s.State, s.Problem = StateStopped, reason
		case s.Self && f.Dropped():
			s.State, s.Problem = StateStopped, dropped
		case m.url != "" && !m.reached:
			s.State, s.Problem = StateUnreachable, m.problem
		case m.url == "" && !s.Self && !slices.Contains(connected, m.peer):
			s.State = StateUnreachable
		case s.Self && f.unwilling() != "":
			s.State, s.Problem = StateReadOnly, f.unwilling()
		case m.unwilling:
			s.State = StateReadOnly
		case m.seen > size:
			s.State, s.Problem = StateBehind, m.problem
		}
		want := m.seen
		if m.until != nil {
			want = m.until.Size
		}
		if s.Size = size; s.State != StateStopped && s.State != StatePaused && want > size {
			s.Lacking = want - size
		}
		all = append(all, s)
	}
	return all
}

const dropped = "most of the other members have retired it, so nothing that it logged would count; stop it, or have them correct their federation files"

// Dropped reports whether most of this node's peers say that they have retired it, although its
// own file does not. It must then sign nothing.
func (f *Federation) Dropped() bool { return f.dropped.Load() }

// countDrops needs a majority of two or more, so that no one member can stop another. The caller holds f.mu.
func (f *Federation) countDrops() {
	drops := 0
	for _, m := range f.peers {
		if m.dropsUs {
			drops++
		}
	}
	own := f.members[f.ledger.Own().ID()]
	f.dropped.Store(own != nil && own.until == nil && drops > 1 && 2*drops > len(f.peers))
}

// unwilling returns why this node signs nothing, or "".
func (f *Federation) unwilling() string {
	reason, _ := f.ledger.Halted(f.ledger.Own().ID())
	if ahead := f.Skew(); reason == "" && ahead > ledger.MaxAhead {
		reason = fmt.Sprintf("its clock is %v ahead of its peers'; set it right", ahead.Round(time.Second))
	}
	if reason == "" && f.Dropped() {
		reason = dropped
	}
	return cmp.Or(reason, f.opts.Unwilling())
}
