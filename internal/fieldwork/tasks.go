package fieldwork

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/moderation"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxTask is more than the largest that fits the schema.
const maxTask = 256 << 10

// Propose holds a verified "task" for this node's administrator. One that is held, declined or on some
// log changes nothing. limit is called in the change that holds it, and may refuse.
func (d *Desk) Propose(ctx context.Context, entry wire.Object, limit func(*ledger.Tx) error) (*client.ProposedTask, error) {
	reply := &client.ProposedTask{ID: wire.ContentID("task", entry), Status: "waiting", Host: d.Ledger.Own().ID()}
	return reply, d.with(ctx, reply.ID, func(work *record.Fieldwork) error {
		held, err := moderation.Held(d.Ledger.State(), reply.ID)
		declined, declinedErr := d.Ledger.State().Get(rowDeclined + reply.ID)
		switch _, closes := rules.Task(entry).Window(); {
		case err != nil || declinedErr != nil:
			return errors.Join(err, declinedErr)
		case work != nil:
			reply.Status, reply.Host = "logged", work.Log
		case declined != nil:
			reply.Status = "declined"
		case held != nil:
		case !d.Ledger.Now().Before(closes):
			return wire.Refuse(wire.CodeConflict, "the task's closes_at has passed; write a later one, with time for this node's administrator to approve it")
		default:
			if err := d.Sealed.Put(files.HolderTask+wire.Hex(reply.ID), wire.Canonical(entry)); err != nil {
				return err
			}
			return errors.Join(d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
				return cmp.Or(limit(tx), d.Moderation.Hold(tx, reply.ID, moderation.Item{Why: "proposed"}))
			}), d.tidy(reply.ID))
		}
		return nil
	})
}

// proposal returns a task that waits, with the operator whose key signed it. Either may be nil.
func (d *Desk) proposal(id string) (entry wire.Object, by *rules.Operator, err error) {
	holder := files.HolderTask + wire.Hex(id)
	err = d.Sealed.Digests(holder, func(digest string) error {
		f, err := d.Sealed.Open(holder, digest)
		data, err := files.Read(f, err, maxTask)
		if err == nil {
			entry, err = wire.ParseObject(data)
		}
		return err
	})
	if entry == nil {
		if errors.Is(err, blockstore.ErrNotFound) || errors.Is(err, blockstore.ErrMismatch) {
			err = nil
		}
		return nil, nil, err
	}
	by, err = d.Record.OperatorByKey(entry.Str("operator_key_digest"))
	return entry, by, err
}

// textOf gives every member of a task, since all of it will be on the log for good.
func (d *Desk) textOf(id string) (string, error) {
	entry, by, err := d.proposal(id)
	if by == nil {
		return "", err
	}
	var rest bytes.Buffer
	err = json.Indent(&rest, wire.Canonical(entry.Without("sig").Without("type").Without("operator_key_digest").Without("title").Without("instructions")), "", "  ")
	return strings.Join([]string{"[By " + by.ID + ", of " + by.Organization + "]", entry.Str("title"), entry.Str("instructions"), rest.String()}, "\n\n"), err
}

// decide approves or declines a task that waits, or takes down one that this node has logged.
func (d *Desk) decide(ctx context.Context, decision moderation.Decision, done func(*ledger.Tx) error) error {
	return d.with(ctx, decision.ID, func(work *record.Fieldwork) error {
		change, err := d.deciding(ctx, decision, work)
		if err == nil {
			err = d.Ledger.Do(ctx, func(tx *ledger.Tx) error { return errors.Join(change(tx), done(tx)) })
		}
		return errors.Join(err, d.tidy(decision.ID))
	})
}

func (d *Desk) deciding(ctx context.Context, decision moderation.Decision, work *record.Fieldwork) (func(*ledger.Tx) error, error) {
	id, nothing := decision.ID, func(*ledger.Tx) error { return nil }
	switch ours := work != nil && work.DecidedBy(d.Ledger.Own().ID()) != nil; {
	case ours && !decision.Keep && !work.DecidedBy(d.Ledger.Own().ID()).Gone():
		return func(tx *ledger.Tx) error { return takeDown(tx, work, d.Ledger.Own().ID()) }, nil
	case ours && decision.Keep && work.Gone():
		return nil, wire.Refuse(wire.CodeConflict, "it has been taken down for good, so there is nothing to keep")
	case ours, work != nil && decision.Item != nil: // which another member has approved meanwhile
		return nothing, nil
	case work != nil:
		return nil, wire.Refuse(wire.CodeWrongNode, "only %s, which logged it, decides on it", d.Identity.Describe(work.Host()))
	case decision.Item == nil:
		return nil, wire.Refuse(wire.CodeNotFound, `no such task waits here; copy an ID from "sjnode admin queue"`)
	case !decision.Keep:
		return func(tx *ledger.Tx) error { tx.Set(rowDeclined+id, []byte{}); return nil }, nil
	}
	entry, by, err := d.proposal(id)
	if _, closes := rules.Task(entry).Window(); by == nil || by.Banned || by.Key().Key != entry.Str("operator_key_digest") || !d.Ledger.Now().Before(closes) {
		return nil, cmp.Or[error](err, wire.Refuse(wire.CodeConflict, "since it was proposed its time has run out, its operator has changed keys or been banned, or its file was lost; remove it"))
	}
	return func(tx *ledger.Tx) error {
		err := tx.CrossLog()
		if err == nil {
			_, err = tx.Append(entry, wire.Object{"operator": by.ID})
		}
		return err
	}, d.Identity.Follow(ctx, by)
}

// takeDown has every node stop showing a task, and erase its records.
func takeDown(tx *ledger.Tx, work *record.Fieldwork, own string) error {
	_, err := tx.Append(wire.Object{"type": "x_moderation", "target": work.ID, "state": rules.Removed}, nil)
	for _, f := range work.Facts {
		if f.Log == own {
			_, err = tx.Append(wire.Object{"type": "x_words", "entry": float64(f.Index), "state": rules.Removed}, nil)
		}
	}
	return err // that of any, since one failure fails the rest
}

// tidy erases a proposal that no longer waits. The caller holds its lock.
func (d *Desk) tidy(id string) error {
	held, err := moderation.Held(d.Ledger.State(), id)
	if held != nil || err != nil || d.Ledger.Err() != nil { // a failed commit may yet prove to have reached the disk
		return err
	}
	return d.Sealed.Remove(files.HolderTask + wire.Hex(id))
}

func (d *Desk) sweep(ctx context.Context) error {
	holders, err := d.Sealed.Holders()
	for _, holder := range holders {
		if digits, ours := strings.CutPrefix(holder, files.HolderTask); ours && wire.IsHex(digits, 64) {
			err = errors.Join(err, d.with(ctx, "task:"+digits, func(*record.Fieldwork) error { return d.tidy("task:" + digits) }))
		}
	}
	return err
}
