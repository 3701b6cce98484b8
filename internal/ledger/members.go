package ledger

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

// Member is a log to keep.
type Member struct {
	Key string
	// Until retires the log: only the tree of this size and root counts.
	Until *Until
}

// Until is where a retired log ends.
type Until struct {
	Size uint64
	Root string
}

// A replica is one copy of a log. A log has a second when it is retired at a tree
// that the first does not hold: the first is never thrown away, since the line
// that retires it may be mistyped, and its node gone.
type replica struct {
	*tlog.Log
	rows  rows
	heads sync.Map // those that are proved to extend the tree it is retired at

	halt *Halt // guarded by Ledger.mu
}

type tracked struct {
	*replica
	until *Until
}

// A membership is replaced whole.
type membership struct {
	byID   map[string]tracked
	logs   []*tlog.Log
	scopes map[string]string
}

func newMembership(byID map[string]tracked) *membership {
	m := &membership{byID, make([]*tlog.Log, 0, len(byID)), map[string]string{}}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		m.logs, m.scopes[wire.Scope(id)] = append(m.logs, byID[id].Log), id
	}
	return m
}

// rows is a part of the state database.
type rows struct {
	kv.Store
	prefix string
	ledger *Ledger // to tell of damage, or nil
}

func (r rows) Get(key string) ([]byte, error) { return r.Store.Get(r.prefix + key) }

func (r rows) Commit(writes map[string][]byte) error {
	if r.prefix == "" {
		return r.Store.Commit(writes)
	}
	moved := make(map[string][]byte, len(writes))
	for key, value := range writes {
		moved[r.prefix+key] = value
	}
	return r.Store.Commit(moved)
}

// Track sets the members' logs. The replica of one that is dropped stays on disk.
func (l *Ledger) Track(members []Member) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := map[string]tracked{}
	for _, m := range members {
		r, err := l.open(m.Key, "")
		if err == nil && m.Until != nil && r != l.own && !r.holds(m.Until) {
			r, err = l.open(m.Key, rowRetired+m.Until.Root+"/")
		}
		if err != nil {
			return err
		}
		next[r.ID()] = tracked{r, m.Until}
		last, err := audit.LastTime(auditRows(r.ID(), r.rows, nil))
		if err != nil {
			return err
		}
		if r != l.own {
			l.sequencer.StampAfter(last)
		}
	}
	if next[l.own.ID()].until != nil {
		l.sequencer.Stop(errors.New("the federation file retires this log"))
	}
	l.members.Store(newMembership(next))
	l.changed.Fire()
	return nil
}

func (r *replica) holds(until *Until) bool {
	root, err := r.Root(until.Size)
	return err == nil && root == until.Root
}

func (l *Ledger) open(key, prefix string) (r *replica, err error) {
	id := wire.LogID(key)
	if r := l.opened[prefix+id]; r != nil {
		return r, nil
	}
	r = &replica{rows: rows{l.store, prefix, l}}
	if r.Log, err = tlog.Open(r.rows, key); err != nil {
		return nil, err
	}
	if r.halt, err = kv.GetJSON[Halt](r.rows, rowHalt+wire.Scope(id)); err != nil {
		return nil, err
	}
	l.opened[prefix+id] = r
	return r, nil
}

func (l *Ledger) tracked(id string) tracked { return l.members.Load().byID[id] }

// readable finds a member's log, or the node's own even if it is no member.
func (l *Ledger) readable(id string) (*replica, error) {
	if t := l.tracked(id); t.replica != nil {
		return t.replica, nil
	}
	if id == l.own.ID() {
		return l.own, nil
	}
	return nil, fmt.Errorf("%s is no longer a member's log", id)
}

// Own returns the log that this node writes. A follower's stays empty.
func (l *Ledger) Own() *tlog.Log { return l.own.Log }

// Log returns a member's log, or nil.
func (l *Ledger) Log(id string) *tlog.Log {
	if t := l.tracked(id); t.replica != nil {
		return t.Log
	}
	return nil
}

// Logs returns the members' logs, in the order of their IDs. The caller must not change the slice.
func (l *Ledger) Logs() []*tlog.Log { return l.members.Load().logs }

// Scopes returns the IDs of the members' logs by their [wire.Scope]. The caller must not change it.
func (l *Ledger) Scopes() map[string]string { return l.members.Load().scopes }

// Counted returns how many of a log's entries are part of the record: all that
// it shows, unless it is retired.
func (l *Ledger) Counted(id string) uint64 {
	switch t := l.tracked(id); {
	case t.replica == nil:
		return 0
	case t.until == nil:
		return t.Size()
	case t.holds(t.until):
		return t.until.Size
	}
	return 0
}

// Audit reads the audit's state of a log.
func (l *Ledger) Audit(id string) audit.Reader {
	if t := l.tracked(id); t.replica != nil {
		return auditRows(id, t.rows, nil)
	}
	return auditRows(id, l.store, nil)
}
