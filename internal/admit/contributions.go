package admit

import (
	"context"
	"errors"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/ratelimit"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// An offering is a contribution on its way to the log.
type offering struct {
	id    string
	entry wire.Object
	words wire.Object // nil for a proof
	data  []byte      // what the entry has the digest of
	by    *rules.Operator
}

// readWorded checks the shape of {entry, words}.
func readWorded(body wire.Object, entryType string, words wire.Schema) (*offering, error) {
	if issues := wire.Closed(wire.Members{"entry": entryOf(entryType), "words": words}).Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeInvalidEntry, "the request", issues)
	}
	return readOffering(body.Obj("entry"), body.Obj("words"), wire.Canonical(body["words"]))
}

func readOffering(entry, words wire.Object, data []byte) (*offering, error) {
	kind := rules.Worded[entry.Type()]
	if digest := wire.DigestBytes(data); digest != entry.Str(kind.Member) {
		return nil, invalid(wire.Pointer("/entry").Member(kind.Member), "this is not the digest of what was sent beside the entry", "write "+digest+", and sign the entry again")
	}
	return &offering{id: wire.ContentID(kind.Prefix, entry), entry: entry, words: words, data: data}, nil
}

// invalid refuses a request that has one problem.
func invalid(at wire.Pointer, message, remedy string) error {
	return wire.RefuseIssues(wire.CodeInvalidEntry, "the request", wire.Issues{{Path: at, Message: message, Remedy: remedy}})
}

// take logs an offering, unless some log has it. check sees it once its signer is proven, and log
// appends it while its words are on the disk.
func (d *Door) take(ctx context.Context, o *offering, check, log func() error) (*client.Contributed, error) {
	// First, since its key may have been retired, or its thread hidden, by now.
	if first, err := d.logged(o.id); first != nil || err != nil {
		return first, err
	}
	var err error
	if o.by, err = d.worker(ctx, o.entry.Str("operator"), o.entry); err != nil {
		return nil, err
	}
	for _, step := range []func() error{func() error { return ratelimit.Operator(ctx, o.by.ID) }, check, func() error { return d.Identity.Follow(ctx, o.by) }} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	err = d.Words.Keep(ctx, o.data, func() error { // under a lock that a repeat of it waits for
		if err := d.Record.CatchUp(ctx, d.Ledger.Own()); err != nil {
			return err
		}
		if first, err := d.logged(o.id); first != nil || err != nil {
			return err
		}
		return log()
	})
	if err != nil {
		return nil, err
	}
	if first, err := d.logged(o.id); first != nil || err != nil {
		return first, err
	}
	return nil, wire.Refuse(wire.CodeBadSignature, "the operator's key has just changed; sign it with the new one")
}

// contribute is [Door.take] for an entry that costs nothing, and counts toward a daily limit.
func (d *Door) contribute(ctx context.Context, o *offering, check func() error) (*client.Contributed, error) {
	limit := func() rounds.Limit {
		return d.Rounds.Limit("threads, posts, swarms, goals and dead ends", o.by.Organization, d.Federation.Config().Rules.DailyPosts)
	}
	return d.take(ctx, o, func() error {
		if err := check(); err != nil {
			return err
		}
		return limit().Check()
	}, func() error {
		return d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
			if err := errors.Join(limit().Take(tx), tx.CrossLog()); err != nil { // what it answers may be on another log
				return err
			}
			_, err := tx.Append(o.entry, wire.Object{"operator": o.by.ID})
			return err
		})
	})
}

// logged returns the receipt of a contribution's first entry, or nil.
func (d *Door) logged(id string) (*client.Contributed, error) {
	c, err := d.Record.Contribution(id)
	if c == nil {
		return nil, err
	}
	receipt, err := d.Ledger.Receipt(c.Log, c.Index)
	if err != nil {
		return nil, err
	}
	return &client.Contributed{ID: id, Receipt: *receipt}, nil
}

// lookUp reads something that a call names. If this node lacks it, it hears from the other members, and reads again.
func lookUp[T any](ctx context.Context, d *Door, read func(id string) (*T, error), id string) (*T, error) {
	if found, err := read(id); found != nil || err != nil {
		return found, err
	}
	d.Identity.Refresh(ctx)
	return read(id)
}

// contribution returns one that a call names, after hearing from the other members if need be.
func (d *Door) contribution(ctx context.Context, id string) (*rules.Contribution, error) {
	c, err := lookUp(ctx, d, d.Record.Contribution, id)
	if c == nil && err == nil {
		err = wire.Refuse(wire.CodeNotFound, "this node knows no such %s; check the ID, and if it is new, send this again shortly", wire.Prefix(id))
	}
	return c, err
}

// standing is [Door.contribution] for one that is to be added to.
func (d *Door) standing(ctx context.Context, id string) (*rules.Contribution, error) {
	c, err := d.contribution(ctx, id)
	if err == nil && c.State != rules.Up {
		return nil, wire.Refuse(wire.CodeConflict, "%s is %s, so nothing can be added to it", id, c.State)
	}
	return c, err
}
