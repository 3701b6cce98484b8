package federation

import "slices"

// The states of a member's log on this node.
const (
	StateOK          = "ok"
	StateBehind      = "behind"      // a larger signed head has been seen
	StateUnreachable = "unreachable" // no connection; its log may still arrive through others
	StatePaused      = "paused"      // an entry may need a newer sjnode
	StateStopped     = "stopped"     // it forked or broke a rule; for this node's own log, signing has stopped
)

// Status is how this node sees a member.
type Status struct {
	Member
	Self  bool
	State string
	// Problem says why the log is not advancing, if that is known.
	Problem string
	// OtherFile is set when the member's node holds a different federation file.
	OtherFile bool
}

// Status returns the members in the file's order.
func (f *Federation) Status() []Status {
	connected := f.transport.Peers()
	f.mu.Lock()
	defer f.mu.Unlock()
	var all []Status
	for _, listed := range f.config.Members {
		m := f.members[listed.Log()]
		s := Status{Member: listed, Self: m.log == f.ledger.Own().ID(), State: StateOK, OtherFile: m.digest != "" && m.digest != f.digest}
		switch reason, paused := f.ledger.Halted(m.log); {
		case paused:
			s.State, s.Problem = StatePaused, reason
		case reason != "":
			s.State, s.Problem = StateStopped, reason
		case !s.Self && !slices.Contains(connected, m.peer):
			s.State = StateUnreachable
		case m.seen > f.ledger.Log(m.log).Size():
			s.State, s.Problem = StateBehind, m.problem
		}
		all = append(all, s)
	}
	return all
}
