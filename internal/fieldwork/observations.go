package fieldwork

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// An Offering is a signed "observation" with its record, from the node of its observer.
type Offering struct {
	Entry, Record wire.Object
	// Home is that node's log, which holds Passkey for Observer.
	Home, Observer, Passkey string
}

// A secret is an observation whose record its host has.
type secret = rules.Observation

// secrets returns a task's observations with their values, less any whose record has been lost or removed.
func (d *Desk) secrets(work *record.Fieldwork) (all []secret, err error) {
	for i, f := range work.Facts {
		data, err := d.Words.Read(f.Digest)
		if errors.Is(err, blockstore.ErrNotFound) || errors.Is(err, blockstore.ErrMismatch) {
			continue
		} else if err != nil {
			return nil, err
		}
		record, _ := wire.ParseObject(data)
		o := work.Observations[i]
		o.Values = record.Obj("values")
		all = append(all, o)
	}
	return all, nil
}

// Open refuses a task that takes no observation now, as far as any node can tell.
func Open(work *record.Fieldwork, now time.Time) error {
	if work == nil || work.State != rules.Up {
		return wire.Refuse(wire.CodeNotFound, "there is no such task, or it has been taken down")
	}
	switch opens, _ := work.Task().Window(); {
	case now.Before(opens):
		return wire.Refuse(wire.CodeConflict, "the task opens at %s; come back then", wire.FormatTime(opens))
	case work.Revealed || work.Outcome(now).Status != rules.TaskOpen:
		return wire.Refuse(wire.CodeConflict, "the task has closed; its page has the outcome")
	}
	return nil
}

// Observe logs an observation of a task that this node hosts, and closes the task if that decides
// it. The same one again changes nothing.
func (d *Desk) Observe(ctx context.Context, o Offering) error {
	id := o.Entry.Str("task")
	return d.with(ctx, id, func(work *record.Fieldwork) error {
		if work != nil && slices.ContainsFunc(work.Facts, func(f rules.Fact) bool { return f.Digest == o.Entry.Str("record") && f.Proof == o.Observer }) {
			return nil
		}
		if err := Open(work, d.Ledger.Now()); err != nil {
			return err
		} else if work.Log != d.Ledger.Own().ID() {
			return wire.Refuse(wire.CodeWrongNode, "the task is hosted by %s; send it there", d.Identity.Describe(work.Log))
		}
		if issues := work.Task().Record(id).Check(o.Record); len(issues) > 0 || wire.Digest(o.Record) != o.Entry.Str("record") {
			return wire.Refuse(wire.CodeInvalidEntry, "the record is not the one that was signed, or does not fit the task; send it again")
		}
		secrets, err := d.secrets(work)
		first, firstErr := d.Record.FirstPasskey(o.Observer)
		if err := errors.Join(err, firstErr); err != nil {
			return err
		} else if slices.ContainsFunc(secrets, func(s secret) bool { return s.Observer == o.Observer }) {
			return wire.Refuse(wire.CodeConflict, "you have observed this already, and only a person's first observation counts")
		}
		defer d.changed.Fire()
		return d.Words.Keep(ctx, wire.Canonical(o.Record), func() error {
			return d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
				if err := d.follow(tx, o, first); err != nil {
					return err
				}
				index, err := tx.Append(o.Entry, wire.Object{"observer": o.Observer})
				if err != nil {
					return err
				}
				now := d.Ledger.Now()
				_, closes := work.Task().Window()
				due, all := rowDue+kv.Uint(uint64(closes.UnixMilli()))+id, append(secrets, secret{Index: index, Observer: o.Observer, Time: now, Values: o.Record.Obj("values")})
				if tx.Set(due, []byte{}); work.Task().Outcome(all, now).Status == rules.TaskOpen {
					return nil
				}
				tx.Set(due, nil)
				return reveal(tx, work, all)
			})
		})
	})
}

// follow copies what the audit needs of another node's observer: the passkey that signed and, before
// that, the one that gave the ID. They come after a receipt for the originals, which thus stay first.
func (d *Desk) follow(tx *ledger.Tx, o Offering, first string) error {
	if o.Home == d.Ledger.Own().ID() {
		return nil
	}
	_, held, err := audit.Passkey(d.Ledger.Audit(o.Home), first)
	err = cmp.Or(err, tx.CrossLog(), d.Identity.LogPasskey(tx, o.Observer, first), d.Identity.LogPasskey(tx, o.Observer, o.Passkey))
	if !held && err == nil {
		err = d.Identity.RemovePasskey(tx, o.Observer, first)
	}
	return err
}

// reveal logs the values that the outcome follows from, and lets the whole records out.
func reveal(tx *ledger.Tx, work *record.Fieldwork, secrets []secret) error {
	if len(secrets) == 0 {
		return nil
	}
	var readings []any
	for _, s := range secrets {
		readings = append(readings, wire.Object{"entry": float64(s.Index), "values": work.Task().Compared(s.Values)})
	}
	state := rules.Removed // with a task whose operator has been banned
	var err error
	if work.State == rules.Up {
		state = "shown"
		_, err = tx.Append(wire.Object{"type": "x_readings", "task": work.ID, "readings": readings}, nil)
	}
	for _, s := range secrets {
		_, err = tx.Append(wire.Object{"type": "x_words", "entry": float64(s.Index), "state": state}, nil)
	}
	return err // that of any, since one failure fails the rest
}
