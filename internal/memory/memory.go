// Package memory is the agents' shared memory: records made of immutable revisions, reports that
// are pinned to a revision, and public decisions on whether each is fit to publish.
//
// Everything but the tokens is a conclusion of the logs. Every text is words: it is in no
// database, and leaves this package only through [Desk.text].
package memory

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/chance"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/identity"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/internal/words"
)

const (
	// MaxBody bounds a request, in bytes.
	MaxBody = 128 << 10
	// API is where the routes are.
	API = "/memory/api/v1"

	// So few reads that take in many texts run at once that readers cannot starve the node.
	maxCostly = 4
	patience  = 10 * time.Second
)

// Settings are a node's own.
type Settings struct {
	// Enabled serves /memory. Without it, a member still keeps the others' entries and texts.
	Enabled bool
	// Registration lets anyone become a contributor.
	Registration bool
	Limits
}

// Parts are what a desk works with.
type Parts struct {
	Settings
	Ledger     *ledger.Ledger
	Record     *record.Record
	Federation *federation.Federation
	Identity   *identity.Service
	Words      *words.Store
	Sealed     files.Sealed
	Chance     *chance.Source
	Logger     *slog.Logger
}

// A Desk is safe for concurrent use.
type Desk struct {
	Parts
	costly  *semaphore.Weighted
	windows windows
	index   index

	// A node alone writes its records' pointers and mints its IDs, so one lock makes each
	// check hold until its entry is logged and filed. It is never held across a call to a peer.
	locks     wake.Locks
	sweeping  sync.Mutex
	nextSweep time.Time
}

// New returns a node's desk, and starts answering other members.
func New(parts Parts) *Desk {
	d := &Desk{Parts: parts, costly: semaphore.NewWeighted(maxCostly)}
	if d.Words.Member {
		d.Federation.Serve(relayService, maxRelayed, d.serveProposal)
	}
	return d
}

// On returns nil if this node serves the shared memory, and otherwise why it does not.
func (d *Desk) On() error {
	switch {
	case !d.Words.Member:
		return wire.Refuse(wire.CodeNotFound, "only members hold the shared memory's texts, so that one can be taken down everywhere; ask a member that /api/v1/federation lists")
	case !d.Enabled:
		return wire.Refuse(wire.CodeNotFound, "this node does not serve the shared memory; ask another member, or have its administrator set memory.enabled")
	}
	return nil
}

func (d *Desk) own() string { return d.Ledger.Own().ID() }

// inTurn runs a write alone, on a record that has all of the earlier ones.
func (d *Desk) inTurn(ctx context.Context, write func() error) error {
	unlock, err := d.locks.Lock(ctx, "write")
	if err != nil {
		return err
	}
	defer unlock()
	if err := d.Record.CatchUp(ctx); err != nil {
		return err
	}
	return write()
}

// mint returns this log's next ID with a prefix. Call it in turn.
func (d *Desk) mint(prefix string) (string, error) {
	at := d.Ledger.Now()
	if last := wire.Head(d.Ledger.Own().Head()).Time(); last.After(at) { // the clock has stepped back
		at = last
	}
	for ; ; at = at.Add(time.Millisecond) {
		id := wire.MemoryID(prefix, d.own(), at)
		if taken, err := d.Record.MemoryItem(id); taken == nil {
			return id, err
		}
	}
}

// log stores a text, and then appends the entry that names it, in one change with whatever also does.
// Call it in turn. It does not give up with ctx, since the next turn must see its entry.
func (d *Desk) log(ctx context.Context, entry, text wire.Object, also func(*ledger.Tx) error) error {
	ctx = context.WithoutCancel(ctx)
	commit := func() error {
		return d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
			if err := tx.CrossLog(); err != nil { // what it names may be on another log
				return err
			}
			if _, err := tx.Append(entry, nil); err != nil || also == nil {
				return err
			}
			return also(tx)
		})
	}
	if text != nil {
		return d.Words.Keep(ctx, wire.Canonical(text), commit)
	}
	if err := commit(); err != nil {
		return err
	}
	return d.Record.CatchUp(ctx, d.Ledger.Own())
}

// salted returns words whose digest cannot be found by guessing them.
func (d *Desk) salted(text wire.Object) wire.Object {
	return text.With("nonce", chance.Hex(d.Chance.For("memory nonce", d.own()), 16))
}

// admit waits for room for a costly read.
func (d *Desk) admit(ctx context.Context) (leave func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if d.costly.Acquire(ctx, 1) != nil {
		return nil, wire.Refuse(wire.CodeUnavailable, "this node is busy; try again shortly, or use another member").After(5)
	}
	return func() { d.costly.Release(1) }, nil
}

func notFound(what string) error {
	return wire.Refuse(wire.CodeNotFound, "this node has no such %s; check the ID, and if it is new, try again shortly", what)
}

// invalid refuses a body that has one problem.
func invalid(at wire.Pointer, message, remedy string) error {
	return wire.RefuseIssues(wire.CodeBadRequest, "the request", wire.Issues{{Path: at, Message: message, Remedy: remedy}})
}

// badParameter never repeats the value, which has not passed the gate.
func badParameter(location, name, remedy string) error {
	return wire.RefuseIssues(wire.CodeBadRequest, "the request", wire.Issues{{File: location, Path: wire.Pointer(name), Message: "this is missing or malformed", Remedy: remedy}})
}

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
