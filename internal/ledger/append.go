package ledger

import (
	"context"
	"errors"
	"maps"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

// Tx is one change of the node's own state. Each feature keeps its rows under
// a prefix of its own.
type Tx struct {
	ledger *Ledger
	rows   readWriter
	tx     *tlog.Tx // nil in [Ledger.Mend]
	failed error
}

type readWriter interface {
	kv.Getter
	kv.Setter
}

// Do runs fn in its turn, and returns once what it wrote is durable and under a
// signed head. Verify signatures and sync files first: fn holds up every writer.
func (l *Ledger) Do(ctx context.Context, fn func(*Tx) error) error {
	if err := l.guard(ctx); err != nil {
		return err
	}
	err := l.sequencer.Do(ctx, func(inner *tlog.Tx) error {
		if l.Restored() != nil { // asked in turn, so that nothing is signed after it is set
			return ErrRestored
		}
		tx := &Tx{ledger: l, rows: inner, tx: inner}
		if err := fn(tx); err != nil {
			return err
		}
		return tx.failed // a refused append leaves audit rows behind, even if fn went on
	})
	switch {
	case errors.Is(err, tlog.ErrBusy):
		return wire.Refuse(wire.CodeUnavailable, "the node is overloaded; try again shortly").After(1)
	case errors.Is(err, tlog.ErrStopped):
		return wire.Refuse(wire.CodeUnavailable, "this node has stopped signing; use another member")
	case errors.Is(err, tlog.ErrDamaged):
		return wire.Refuse(wire.CodeUnavailable, "this node's database is damaged, and its administrator must run \"sjnode fsck\"; use another member")
	case errors.Is(err, kv.ErrFull):
		return wire.Refuse(wire.CodeUnavailable, "this node's disk is full, and it can log nothing until its administrator makes room; use another member").After(60)
	case errors.Is(err, tlog.ErrTooLarge):
		return wire.Refuse(wire.CodeTooLarge, "%v; send less", err)
	}
	return err
}

// Get reads a row, or nil.
func (tx *Tx) Get(key string) ([]byte, error) { return tx.rows.Get(key) }

// Set writes a row; nil deletes it.
func (tx *Tx) Set(key string, value []byte) { tx.rows.Set(key, value) }

// Size returns the index of the next entry.
func (tx *Tx) Size() uint64 {
	if tx.tx == nil {
		return tx.ledger.own.Size()
	}
	return tx.tx.Size()
}

// Audit reads the audit's state of the node's own log, this change included.
func (tx *Tx) Audit() audit.Reader { return auditRows(tx.ledger.own.ID(), tx, nil) }

// Signs checks that the key that this log now has for an operator signed an entry.
// Ask before sealing one: it will be audited against that key when it is opened.
func (tx *Tx) Signs(operator string, entry wire.Object) error {
	key, _, err := audit.KeyAt(tx.Audit(), operator, tx.Size())
	if err == nil && !tx.ledger.verifier.VerifyObject(key.Key, entry) {
		err = wire.Refuse(wire.CodeBadSignature, "the operator's key has just changed; sign it with the new one")
	}
	return err
}

// Append logs an entry as signed, under a leaf with the given further members,
// and returns its index. If the audit objects, the whole change is refused.
func (tx *Tx) Append(signed, members wire.Object) (uint64, error) {
	index := tx.Size()
	if tx.failed == nil {
		tx.failed = tx.append(index, signed, members)
	}
	return index, tx.failed
}

func (tx *Tx) append(index uint64, signed, members wire.Object) error {
	own := tx.ledger.own
	leaf := wire.Object{"timestamp": wire.FormatTime(tx.tx.Stamp()), "entry": wire.Detach(signed)}
	maps.Copy(leaf, members)
	result, err := tx.ledger.auditor(own).Run(auditRows(own.ID(), tx, tx), index, []audit.Entry{{Leaf: leaf, Signed: signed}})
	switch {
	case err != nil:
		return err
	case len(result.Unchecked) > 0 && tx.ledger.upstream == "":
		return wire.Refuse(wire.CodeInvalidEntry, "the audit does not know entries of type %s, so this node writes none", wire.Quote(signed.Type()))
	case len(result.Problems) > 0:
		problem, code := result.Problems[0], wire.CodeConflict
		if problem.Check == "signature" {
			code = wire.CodeBadSignature
		}
		return wire.Refuse(code, "the log cannot take this %s entry; %s", signed.Type(), problem.Reason)
	}
	// Every replica reads these bytes, and would halt the log if it could not.
	if err := errors.Join(wire.CheckValue(leaf), wire.CheckValue(signed)); err != nil {
		return wire.Refuse(wire.CodeInvalidEntry, "this %s entry is not I-JSON: %v", signed.Type(), err)
	}
	return tx.tx.Append(tlog.Entry{Leaf: wire.Canonical(leaf), Signed: wire.Canonical(signed)})
}

// Sign adds the log's "sig" to an entry. It also verifies it, which catches a
// fault in signing and spares the audit the work inside the sequencer.
func (l *Ledger) Sign(entry wire.Object) wire.Object {
	signed := l.key.Signed(entry)
	l.verifier.VerifyObject(l.key.Public(), signed)
	return signed
}

// CrossLog gives a receipt for every replicated entry that still lacks ours,
// other than an "x_cross_log", so that idle logs stay idle. A change calls it
// before it appends anything that copies or rests on another log's entry.
func (tx *Tx) CrossLog() error {
	heads, err := tx.ledger.uncovered(tx)
	if err != nil || len(heads) == 0 {
		return err
	}
	items := make([]any, len(heads))
	for i, h := range heads {
		items[i] = wire.Object{"log": h.Log, "size": float64(h.Size), "root": h.Root}
		kv.SetUint(tx, rowCovered+wire.Scope(h.Log), h.Size)
	}
	_, err = tx.Append(wire.Object{"type": "x_cross_log", "heads": items}, nil)
	return err
}

// CrossLog does [Tx.CrossLog] as a change of its own, and reports whether
// anything was waiting for it.
func (l *Ledger) CrossLog(ctx context.Context) (bool, error) {
	if heads, err := l.uncovered(l.store); err != nil || len(heads) == 0 {
		return false, err
	}
	return true, l.Do(ctx, (*Tx).CrossLog)
}

func (l *Ledger) uncovered(rows kv.Getter) ([]tlog.Head, error) {
	var heads []tlog.Head
	for _, log := range l.Logs() {
		t := l.tracked(log.ID())
		if t.replica == nil || t.replica == l.own {
			continue
		}
		head, scope := t.Head(), wire.Scope(log.ID())
		if t.until != nil {
			head.Size, head.Root = l.Counted(log.ID()), t.until.Root
		}
		news, err := kv.GetUint(t.rows, rowNews+scope)
		if err != nil {
			return nil, err
		}
		covered, err := kv.GetUint(rows, rowCovered+scope)
		if err != nil {
			return nil, err
		}
		if min(news, head.Size) > covered {
			heads = append(heads, head)
		}
	}
	return heads, nil
}

// Secret returns 64 hex digits that only this node can work out from purpose.
func (l *Ledger) Secret(purpose string) string {
	seed := l.key.Derive("secret " + purpose)
	return wire.Hash(seed[:])
}
