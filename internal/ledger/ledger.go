// Package ledger holds a node's own log and its replicas of the other members'.
// It is the only way to add to any of them, and it audits every entry that it
// adds, so a node can neither write nor keep a log that fails the audit.
package ledger

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

// The ledger's rows in the state database. Each but the first is followed by
// the wire.Scope of a log.
const (
	rowOwner   = "ledger/owner" // the ID of the log that this database writes
	rowAudit   = "a/"           // then the audit's own key
	rowHalt    = "ledger/halt/"
	rowNews    = "ledger/news/"    // the size up to its last entry that needs a receipt
	rowCovered = "ledger/covered/" // the size that we last cross-logged
)

// Config is what a ledger is opened with.
type Config struct {
	Store kv.Store
	Key   *wire.Key
	Now   func() time.Time // nil means time.Now
}

// A Ledger is safe for concurrent use.
type Ledger struct {
	store     kv.Store
	key       *wire.Key
	now       func() time.Time
	verifier  *wire.Verifier
	own       *tlog.Log
	sequencer *tlog.Sequencer
	changed   wake.Signal
	members   atomic.Pointer[map[string]*tlog.Log] // by ID, own included

	mu     sync.Mutex
	opened map[string]*tlog.Log // one Log for an ID, even if it leaves and returns
	halts  map[string]*Halt
}

// Create makes an empty store the home of the log with this key. It is a step
// of its own so that a lost database is never taken for a new log: signing a
// second history with the same key would fork it.
func Create(store kv.Store, key *wire.Key) error {
	if owner, err := store.Get(rowOwner); err != nil || owner != nil {
		return errors.Join(err, errors.New("the database already holds a log"))
	}
	return store.Commit(map[string][]byte{rowOwner: []byte(wire.LogID(key.Public()))})
}

// Open starts the ledger in a store that [Create] made.
func Open(config Config) (*Ledger, error) {
	id := wire.LogID(config.Key.Public())
	switch owner, err := config.Store.Get(rowOwner); {
	case err != nil:
		return nil, err
	case owner == nil:
		return nil, errors.New("the database holds no log; restore it, because starting the log again with the same key would fork it")
	case string(owner) != id:
		return nil, fmt.Errorf("the database is that of %s, but the key is that of %s; put back the right key file", owner, id)
	}
	l := &Ledger{
		store: config.Store, key: config.Key, now: config.Now, verifier: wire.NewVerifier(),
		opened: map[string]*tlog.Log{}, halts: map[string]*Halt{},
	}
	if l.now == nil {
		l.now = time.Now
	}
	var err error
	if l.own, err = l.open(l.key.Public()); err != nil {
		return nil, err
	}
	l.members.Store(&map[string]*tlog.Log{id: l.own})
	l.sequencer, err = tlog.NewSequencer(l.own, tlog.SequencerConfig{
		Signer: l.key, CheckpointSeed: l.key.Derive("checkpoint key"), Now: l.now, Grown: l.changed.Fire,
	})
	if err != nil {
		return nil, err
	}
	if halt := l.halts[id]; halt != nil {
		l.sequencer.Stop(halt)
	}
	return l, nil
}

// Close stops signing, and waits for the commit in progress.
func (l *Ledger) Close() { l.sequencer.Close() }

// Track sets the members' logs, by their public keys. The node's own is always
// among them. The replica of a member that is dropped stays on disk.
func (l *Ledger) Track(keys []string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	members := map[string]*tlog.Log{l.own.ID(): l.own}
	for _, key := range keys {
		log, err := l.open(key)
		if err != nil {
			return err
		}
		last, err := audit.LastTime(l.Audit(log.ID()))
		if err != nil {
			return err
		}
		if members[log.ID()] = log; log != l.own {
			l.sequencer.StampAfter(last)
		}
	}
	l.members.Store(&members)
	l.changed.Fire()
	return nil
}

func (l *Ledger) open(key string) (*tlog.Log, error) {
	id := wire.LogID(key)
	if log := l.opened[id]; log != nil {
		return log, nil
	}
	log, err := tlog.Open(l.store, key)
	if err != nil {
		return nil, err
	}
	if l.halts[id], err = kv.GetJSON[Halt](l.store, rowHalt+wire.Scope(id)); err != nil {
		return nil, err
	}
	l.opened[id] = log
	return log, nil
}

// Own returns the log that this node writes.
func (l *Ledger) Own() *tlog.Log { return l.own }

// Log returns a member's log, or nil.
func (l *Ledger) Log(id string) *tlog.Log { return (*l.members.Load())[id] }

// Logs returns the members' logs, in the order of their IDs.
func (l *Ledger) Logs() []*tlog.Log {
	members := *l.members.Load()
	logs := make([]*tlog.Log, 0, len(members))
	for _, id := range slices.Sorted(maps.Keys(members)) {
		logs = append(logs, members[id])
	}
	return logs
}

// Changed returns a channel that is closed when any log next grows.
func (l *Ledger) Changed() <-chan struct{} { return l.changed.Next() }

// Err returns why the node has stopped signing, or nil.
func (l *Ledger) Err() error { return l.sequencer.Err() }

// Now reads the node's clock.
func (l *Ledger) Now() time.Time { return l.now() }

// Verifier returns the verifier that the audit uses. What it has verified before
// a call of [Ledger.Do] does not hold up the sequencer.
func (l *Ledger) Verifier() *wire.Verifier { return l.verifier }

// State reads what features have committed through [Tx].
func (l *Ledger) State() kv.Getter { return l.store }

// Audit reads the audit's state of a log.
func (l *Ledger) Audit(id string) audit.Reader { return auditRows(id, l.store, nil) }

func (l *Ledger) auditor(log *tlog.Log) audit.Log {
	return audit.Log{Key: log.PublicKey(), Federated: true, Verifier: l.verifier}
}

// scoped confines the audit to one log's rows.
type scoped struct {
	prefix string
	from   kv.Getter
	to     kv.Setter
}

func auditRows(id string, from kv.Getter, to kv.Setter) scoped {
	return scoped{rowAudit + wire.Scope(id), from, to}
}

func (s scoped) Get(key string) ([]byte, error) { return s.from.Get(s.prefix + key) }
func (s scoped) Set(key string, value []byte)   { s.to.Set(s.prefix+key, value) }
