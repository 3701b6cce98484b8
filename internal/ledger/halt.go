package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

// maxExhibit bounds the entries in a piece of evidence, which must fit a leaf.
const maxExhibit = 600_000

// Halt is why a log goes no further on this node.
type Halt struct {
	Reason string
	// Paused is set when the log may only be of a newer protocol version. It is
	// not stored, so that a newer sjnode tries again.
	Paused bool
	// Evidence is set when this node saw the fault itself, and can prove it.
	Evidence *wire.Evidence `json:",omitempty"`
}

func (h *Halt) Error() string { return h.Reason }

// Halted returns why a log goes no further, or "". Retiring a log settles
// whatever it did.
func (l *Ledger) Halted(id string) (reason string, paused bool) {
	if err := l.Err(); err != nil && id == l.own.ID() {
		return err.Error(), false
	}
	if h := l.haltOf(l.tracked(id)); h != nil {
		return h.Reason, h.Paused
	}
	return "", false
}

func (l *Ledger) haltOf(t tracked) *Halt {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t.replica == nil || t.until != nil {
		return nil
	}
	return t.halt
}

func (l *Ledger) halt(r *replica, h *Halt) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.halt != nil && !r.halt.Paused {
		return r.halt
	}
	defer l.changed.Fire()
	if r.halt = h; r == l.own {
		l.sequencer.Stop(h)
	}
	if h.Paused {
		return h
	}
	writes := kv.NewOverlay(r.rows)
	kv.SetJSON(writes, rowHalt+wire.Scope(r.ID()), h)
	return errors.Join(h, r.rows.Commit(writes.Writes()))
}

func forkEvidence(key string, fork *tlog.ForkError) *wire.Evidence {
	if fork.Ours == nil {
		return nil
	}
	e := &wire.Evidence{Key: key, Kind: wire.EvidenceFork, Reason: fork.Error()}
	for _, p := range []*tlog.Prefix{fork.Ours, fork.Theirs} {
		e.Extensions = append(e.Extensions, wire.Exhibit{Head: wire.Head(p.Head), Start: fork.Size, Root: p.Root, Proof: p.Proof})
	}
	return e
}

// auditEvidence shows the entries of x from start on. It is nil if they are too
// large to log.
func auditEvidence(key, reason string, x *tlog.Extension, start uint64) *wire.Evidence {
	exhibit, size := wire.Exhibit{Head: wire.Head(x.Head), Checkpoint: x.Checkpoint, Start: start, Root: x.Root, Proof: x.Proof}, len(x.Checkpoint)
	for _, e := range x.Entries[start-x.Start:] {
		exhibit.Entries = append(exhibit.Entries, wire.RawEntry(e))
		size += len(e.Leaf) + len(e.Signed)
	}
	if size > maxExhibit {
		return nil
	}
	return &wire.Evidence{Key: key, Kind: wire.EvidenceAudit, Reason: reason, Extensions: []wire.Exhibit{exhibit}}
}

// Accuse logs the evidence against each log that this node has caught, once.
func (l *Ledger) Accuse(ctx context.Context) error {
	for id, t := range l.members.Load().byID {
		h := l.haltOf(t)
		if h == nil || h.Evidence == nil {
			continue
		}
		if done, err := audit.Accused(l.Audit(l.own.ID()), id); err != nil {
			return err
		} else if done {
			continue
		}
		err := l.Do(ctx, func(tx *Tx) error {
			// What we hold of the log comes first, for whoever checks the evidence.
			if err := tx.CrossLog(); err != nil {
				return err
			}
			_, err := tx.Append(h.Evidence.Entry(), nil)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Weigh checks another member's evidence, which has passed the audit of its log,
// and halts the accused if it holds. Entries are put to this node's own audit, so
// false evidence harms nobody. The error is [tlog.ErrGap] while the replica does
// not reach them.
func (l *Ledger) Weigh(e wire.Evidence) (proved bool, err error) {
	t := l.tracked(wire.LogID(e.Key))
	if t.replica == nil || t.until != nil {
		return false, nil
	}
	if e.Kind == wire.EvidenceFork {
		err = l.halt(t.replica, &Halt{Reason: fmt.Sprintf("another member proves that the log signed two different trees of size %d", e.Extensions[0].Start)})
	} else {
		exhibit := e.Extensions[0]
		x := &tlog.Extension{Head: tlog.Head(exhibit.Head), Checkpoint: exhibit.Checkpoint, Start: exhibit.Start, Root: exhibit.Root, Proof: exhibit.Proof}
		for _, entry := range exhibit.Entries {
			x.Entries = append(x.Entries, tlog.Entry(entry))
		}
		err = l.Apply(x)
	}
	switch {
	case errors.As(err, new(*Halt)):
		return true, nil
	case errors.Is(err, tlog.ErrInvalid) && t.Size() == 0:
		return false, tlog.ErrGap // it lacks the keys of the checkpoint
	case errors.Is(err, tlog.ErrInvalid) || errors.Is(err, tlog.ErrMismatch):
		return false, nil
	}
	return false, err
}
