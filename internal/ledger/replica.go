package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

// MaxAhead is how far past our clock a leaf may be stamped and still be
// applied. Our own stamps follow every applied leaf, and can never step back.
const MaxAhead = 30 * time.Second

// earlyError means that an extension must wait for our clock. Its first entries
// may not have to, and on a busy log the last one always would.
type earlyError struct{ stamp time.Time }

func (e earlyError) Error() string {
	return fmt.Sprintf("a leaf is stamped %s, over %v ahead of this node's clock; check both clocks", wire.FormatTime(e.stamp), MaxAhead)
}

func (earlyError) Unwrap() error { return tlog.ErrTooLarge }

// Apply advances a replica through an extension, if its entries hash to the
// signed head and pass the audit. A log that has misbehaved is halted, and the
// error is a [*Halt]; any other error says nothing against the log. After
// [tlog.ErrTooLarge], try fewer entries.
func (l *Ledger) Apply(x *tlog.Extension) error {
	t := l.tracked(x.Head.Log)
	switch halt := l.haltOf(t); {
	case t.replica == nil:
		return fmt.Errorf("%w: %s is not a member's log", tlog.ErrInvalid, wire.Quote(x.Head.Log))
	case halt != nil:
		return halt
	case t.replica == l.own:
		return l.checkOwn(x)
	case t.until != nil:
		if wanted, err := t.wants(x); !wanted {
			return err
		}
	}
	before := t.Size()
	err := t.Extend(x, func(st tlog.State, start uint64, entries []tlog.Entry) error {
		return l.audit(t.replica, x, st, start, entries)
	})
	var fork *tlog.ForkError
	var halt *Halt
	switch {
	case t.Size() > before:
		l.changed.Fire()
	case t.until != nil && err != nil:
		return err // a retired log is past halting
	case errors.As(err, &fork):
		return l.halt(t.replica, &Halt{Reason: fork.Error(), Evidence: forkEvidence(t.PublicKey(), fork)})
	case errors.As(err, &halt):
		return l.halt(t.replica, halt)
	}
	return err
}

// wants reports whether an extension helps a retired log towards its end. Its head
// must first have been shown to lead there, by an extension that ends at that size.
func (t tracked) wants(x *tlog.Extension) (bool, error) {
	if t.Size() >= t.until.Size {
		return false, nil
	}
	tree := Until{x.Head.Size, x.Head.Root}
	if tree == *t.until || x.End() == t.until.Size && x.Root == t.until.Root &&
		wire.VerifyConsistency(t.until.Size, tree.Size, x.Root, tree.Root, x.Proof) && t.VerifyHead(x.Head) == nil {
		t.heads.Store(tree, true)
	}
	if _, ok := t.heads.Load(tree); !ok {
		return false, errors.New("the peer's copy does not have the tree that the log is retired at; check its until line")
	}
	return x.Start <= t.Held(), nil
}

// audit judges entries that are known to hash to the head of x.
func (l *Ledger) audit(log *replica, x *tlog.Extension, st tlog.State, start uint64, raw []tlog.Entry) error {
	guilty := func(reason string) error {
		evidence := auditEvidence(log.PublicKey(), reason, x, start)
		if evidence == nil && len(raw) > 1 {
			return fmt.Errorf("%w: the evidence needs a shorter range", tlog.ErrTooLarge)
		}
		return &Halt{Reason: reason, Evidence: evidence}
	}
	entries, err := parseEntries(start, raw, guilty)
	if err != nil {
		return err
	}
	head, rows := wire.Head(x.Head), auditRows(log.ID(), st, st)
	result, err := l.auditor(log).Run(rows, start, entries)
	if err != nil {
		return err
	}
	if len(result.Problems) > 0 {
		// Only the first problem is sure: later ones may follow from it.
		p := result.Problems[0]
		if p.Schema {
			return &Halt{Paused: true, Reason: fmt.Sprintf("entry %d does not fit its schema, and may need a newer sjnode: %s", p.Index, p.Reason)}
		}
		return guilty(fmt.Sprintf("entry %d fails the audit's %s check: %s", p.Index, p.Check, p.Reason))
	}
	last, err := audit.LastTime(rows)
	switch {
	case err != nil:
		return err
	case head.Time().Before(last) && len(raw) > 0:
		return guilty(fmt.Sprintf("the head of size %d is stamped before one of its leaves", head.Size))
	case head.Size < start: // a lagging peer's head, which the leaves held since may follow
	case head.Time().Before(last) || head.Time().Before(wire.Head(log.Head()).Time()):
		return &Halt{Reason: fmt.Sprintf("the head of size %d is stamped before a leaf or a head that it follows", head.Size)}
	case last.After(l.Now().Add(MaxAhead)):
		return earlyError{last}
	}
	for i, e := range entries {
		if e.Leaf.Obj("entry").Type() != "x_cross_log" {
			kv.SetUint(st, rowNews+wire.Scope(log.ID()), start+uint64(i)+1)
		}
	}
	l.sequencer.StampAfter(last)
	return nil
}

// parseEntries blames the log for a leaf, which its head signs, and the sender
// for an entry as signed, which no head does.
func parseEntries(start uint64, raw []tlog.Entry, guilty func(reason string) error) ([]audit.Entry, error) {
	entries := make([]audit.Entry, len(raw))
	for i, e := range raw {
		index := start + uint64(i)
		leaf, err := wire.ParseObject(e.Leaf)
		if err != nil || !bytes.Equal(wire.Canonical(leaf), e.Leaf) || leaf.Obj("entry") == nil {
			return nil, guilty(fmt.Sprintf("leaf %d is not a canonical JSON object with an entry", index))
		}
		signed, err := wire.ParseObject(e.Signed)
		if err != nil || !bytes.Equal(wire.Canonical(signed), e.Signed) ||
			!bytes.Equal(wire.Canonical(wire.Detach(signed)), wire.Canonical(leaf["entry"])) {
			return nil, fmt.Errorf("%w: entry %d as signed is not the one in its leaf", tlog.ErrInvalid, index)
		}
		entries[i] = audit.Entry{Leaf: leaf, Signed: signed}
	}
	return entries, nil
}
