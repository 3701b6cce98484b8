// Package ledger holds a node's own log and its replicas of the other members'.
// It is the only way to add to any of them, and it audits every entry that it
// adds, so a node can neither write nor keep a log that fails the audit.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/lasthead"
	"github.com/sjnode/sjnode/internal/live"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

// The ledger's rows in the state database. Most are followed by the wire.Scope
// of a log.
const (
	rowOwner   = "ledger/owner" // the ID of the log that this database writes
	rowAudit   = "a/"           // then the audit's own key
	rowHalt    = "ledger/halt/"
	rowNews    = "ledger/news/"    // the size up to its last entry that needs a receipt
	rowCovered = "ledger/covered/" // the size that we last cross-logged
	rowRetired = "retired/"        // a root, and then all the rows of a second replica
)

// Config is what a ledger is opened with.
type Config struct {
	Store kv.Store
	Key   *wire.Key
	Now   func() time.Time // the wall clock; nil means time.Now
	Clock *live.Clock      // nil except on a testnet
	// Upstream, for a second log, is the key of the log that it copies. Its own
	// log is then audited as the reference does, trusting that key.
	Upstream string
	// LastHead, if set, keeps the last signed head outside Store.
	LastHead *lasthead.File
	// Verifier, if set, is shared with other nodes in this process.
	Verifier *wire.Verifier
}

// A Ledger is safe for concurrent use.
type Ledger struct {
	store     kv.Store
	key       *wire.Key
	upstream  string
	wall      func() time.Time
	clock     *live.Clock
	verifier  *wire.Verifier
	own       *replica
	sequencer *tlog.Sequencer
	changed   wake.Signal
	guard     func(context.Context) error
	onDamage  atomic.Pointer[func(log string)]
	members   atomic.Pointer[membership]

	lastHead  *lasthead.File
	signed    atomic.Bool // a head, since it was opened
	restored  atomic.Pointer[Restored]
	refilling sync.Mutex // held to change restored, and to write anything of the own log's while it is set

	mu     sync.Mutex
	opened map[string]*replica // one for its rows, even if its log leaves and returns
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
		store: config.Store, key: config.Key, wall: config.Now, clock: config.Clock, verifier: config.Verifier,
		upstream: config.Upstream, lastHead: config.LastHead, opened: map[string]*replica{}, guard: func(context.Context) error { return nil },
	}
	if l.wall == nil {
		l.wall = time.Now
	}
	if l.verifier == nil {
		l.verifier = wire.NewVerifier()
	}
	var err error
	if l.own, err = l.open(l.key.Public(), ""); err != nil {
		return nil, err
	}
	if err := l.checkLastHead(); err != nil {
		return nil, err
	}
	l.members.Store(newMembership(nil))
	l.sequencer, err = tlog.NewSequencer(l.own.Log, tlog.SequencerOptions{
		Signer: l.key, CheckpointSeed: l.key.Derive("checkpoint key"), Now: l.Now, Grown: l.grown,
	})
	if err != nil {
		return nil, err
	}
	if halt := l.own.halt; halt != nil {
		l.sequencer.Stop(halt)
	}
	return l, nil
}

// Close stops signing, and waits for the commit in progress.
func (l *Ledger) Close() { l.sequencer.Close() }

// Guard has every change wait for guard, and be refused with its error. Call it
// before the ledger is shared.
func (l *Ledger) Guard(guard func(context.Context) error) { l.guard = guard }

// Changed returns a channel that is closed when any log next grows or halts.
func (l *Ledger) Changed() <-chan struct{} { return l.changed.Next() }

// Err returns why the node has stopped signing, or nil.
func (l *Ledger) Err() error { return l.sequencer.Err() }

// Verifier returns the verifier that the audit uses. What it has verified before
// a call of [Ledger.Do] does not hold up the sequencer.
func (l *Ledger) Verifier() *wire.Verifier { return l.verifier }

// State is for reading what features have committed through [Tx].
func (l *Ledger) State() kv.Store { return l.store }

func (l *Ledger) auditor(r *replica) audit.Log {
	if r == l.own && l.upstream != "" {
		return audit.Log{Key: r.PublicKey(), Trusted: []string{l.upstream}, Verifier: l.verifier}
	}
	return audit.Log{Key: r.PublicKey(), Federated: true, Verifier: l.verifier}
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
