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

// ErrEarly means that an extension must wait for our clock.
var ErrEarly = errors.New("a leaf is stamped ahead of this node's clock")

// Halt is why a log goes no further on this node.
type Halt struct {
	Reason string
	// Paused is set when the log may only be of a newer protocol version. It is
	// not stored, so that a newer sjnode tries again.
	Paused bool
}

func (h *Halt) Error() string { return h.Reason }

// Halted returns why a log goes no further, or "".
func (l *Ledger) Halted(id string) (reason string, paused bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if h := l.halts[id]; h != nil {
		return h.Reason, h.Paused
	}
	if err := l.Err(); err != nil && id == l.own.ID() {
		return err.Error(), false
	}
	return "", false
}

// Apply advances a replica through an extension, if its entries hash to the
// signed head and pass the audit. A log that has provably misbehaved is halted,
// and the error is a [*Halt]; any other error says nothing against the log.
func (l *Ledger) Apply(x *tlog.Extension) error {
	log := l.Log(x.Head.Log)
	if log == nil {
		return fmt.Errorf("%w: %s is not a member's log", tlog.ErrInvalid, wire.Quote(x.Head.Log))
	}
	if reason, paused := l.Halted(log.ID()); reason != "" {
		return &Halt{reason, paused}
	}
	if log == l.own {
		return l.checkOwn(x)
	}
	before := log.Size()
	err := log.Extend(x, func(st tlog.State, start uint64, entries []tlog.Entry) error {
		return l.audit(log, wire.Head(x.Head), st, start, entries)
	})
	var fork *tlog.ForkError
	var halt *Halt
	switch {
	case errors.As(err, &fork):
		return l.halt(log, &Halt{Reason: fork.Error()})
	case errors.As(err, &halt):
		return l.halt(log, halt)
	case log.Size() > before:
		l.changed.Fire()
	}
	return err
}

// checkOwn stops the node for good if a peer holds a head of ours that this
// database never made: it is a stale copy, or the key is in use elsewhere.
func (l *Ledger) checkOwn(x *tlog.Extension) error {
	err := l.own.Compare(x)
	if errors.As(err, new(*tlog.ForkError)) || err == nil && x.Head.Size > l.own.Size() {
		halt := &Halt{Reason: fmt.Sprintf("a peer holds a head of size %d that this node's key signed but this database never made; "+
			"the data directory is a stale copy or the key is in use elsewhere, and signing more would fork the log", x.Head.Size)}
		l.sequencer.Stop(halt)
		return l.halt(l.own, halt)
	}
	return err
}

func (l *Ledger) halt(log *tlog.Log, h *Halt) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.halts[log.ID()] = h
	if h.Paused {
		return h
	}
	writes := kv.NewOverlay(l.store)
	kv.SetJSON(writes, rowHalt+wire.Scope(log.ID()), h)
	return errors.Join(h, l.store.Commit(writes.Writes()))
}

// audit judges entries that are known to hash to head.
func (l *Ledger) audit(log *tlog.Log, head wire.Head, st tlog.State, start uint64, raw []tlog.Entry) error {
	entries, err := parseEntries(start, raw)
	if err != nil {
		return err
	}
	rows := auditRows(log.ID(), st, st)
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
		return &Halt{Reason: fmt.Sprintf("entry %d fails the audit's %s check: %s", p.Index, p.Check, p.Reason)}
	}
	last, err := audit.LastTime(rows)
	switch {
	case err != nil:
		return err
	case head.Time().Before(last) || head.Time().Before(wire.Head(log.Head()).Time()):
		return &Halt{Reason: fmt.Sprintf("the head of size %d is stamped before a leaf or a head that it follows", head.Size)}
	case last.After(l.now().Add(MaxAhead)):
		return fmt.Errorf("%w, at %s", ErrEarly, wire.FormatTime(last))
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
func parseEntries(start uint64, raw []tlog.Entry) ([]audit.Entry, error) {
	entries := make([]audit.Entry, len(raw))
	for i, e := range raw {
		index := start + uint64(i)
		leaf, err := wire.ParseObject(e.Leaf)
		if err != nil || !bytes.Equal(wire.Canonical(leaf), e.Leaf) || leaf.Obj("entry") == nil {
			return nil, &Halt{Reason: fmt.Sprintf("leaf %d is not a canonical JSON object with an entry", index)}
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
