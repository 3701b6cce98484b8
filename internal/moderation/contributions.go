package moderation

import (
	"context"
	"errors"
	"strings"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Contributions is the kind of whatever the record has as a [rules.Contribution]. Each decision is
// logged, so that every member follows it. The operator can decide on one that nobody has flagged.
func (q *Queue) Contributions() Kind { return Kind{Text: q.textOf, Decide: q.decideOn} }

// own returns a contribution, with the origin for which this node speaks.
func (q *Queue) own(ctx context.Context, id string) (*rules.Contribution, *rules.Origin, error) {
	if err := q.Record.CatchUp(ctx, q.Ledger.Own()); err != nil {
		return nil, nil, err
	}
	c, err := q.Record.Contribution(id)
	if err != nil {
		return nil, nil, err
	}
	if c == nil {
		return nil, nil, wire.Refuse(wire.CodeNotFound, "this node knows no such %s; check the ID, and if it is new, ask again shortly", wire.Prefix(id))
	}
	origin := c.DecidedBy(q.Ledger.Own().ID())
	if origin == nil {
		return nil, nil, wire.Refuse(wire.CodeWrongNode, `only %s, which logged it, decides on it; to erase it from this node alone, run "sjnode admin remove-words %s"`, q.Describe(c.Host()), c.Words)
	}
	if c.Gone() { // with its writer, by a ban or a recovery
		origin.State = c.State
	}
	return c, origin, nil
}

func rule(tx *ledger.Tx, id, state, reason string) error {
	entry := wire.Object{"type": "x_moderation", "target": id, "state": state}
	if reason != "" {
		entry["reason"] = reason
	}
	_, err := tx.Append(entry, nil)
	return err
}

// FlagContribution is [Queue.Flag] for a contribution that this node decides on.
func (q *Queue) FlagContribution(ctx context.Context, flag Flag) (*client.Flagged, error) {
	return q.Flag(ctx, flag, func() (Target, error) {
		_, origin, err := q.own(ctx, flag.Target)
		if err != nil {
			return Target{}, err
		}
		return Target{origin.State, func(tx *ledger.Tx, reason string) error { return rule(tx, flag.Target, rules.Hidden, reason) }}, nil
	})
}

func (q *Queue) decideOn(ctx context.Context, d Decision, done func(*ledger.Tx) error) error {
	c, origin, err := q.own(ctx, d.ID)
	if err != nil {
		return err
	}
	gone := origin.Gone()
	if d.Keep && gone {
		return wire.Refuse(wire.CodeConflict, "its words have been removed for good, so there is nothing to keep")
	}
	err = q.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		switch {
		case d.Keep && origin.State != rules.Up:
			return errors.Join(rule(tx, d.ID, "shown", ""), done(tx))
		case !d.Keep && !gone:
			return errors.Join(rule(tx, d.ID, rules.Removed, origin.Reason), done(tx))
		}
		return done(tx)
	})
	if err != nil {
		return err
	}
	return q.Words.Settle(ctx, c.Words)
}

// textOf gives every text in a contribution's words, hidden or not.
func (q *Queue) textOf(id string) (string, error) {
	c, err := q.Record.Contribution(id)
	if c == nil {
		return "", err
	}
	data, err := q.Words.Read(c.Words)
	if errors.Is(err, blockstore.ErrNotFound) {
		return "", nil
	}
	words, parseErr := wire.ParseObject(data)
	if parseErr != nil || rules.Worded[c.Type].Member == "file" {
		return strings.ToValidUTF8(string(data), "\uFFFD"), err
	}
	var parts []string
	for _, text := range []string{
		words.Str("title"), words.Str("statement"), words.Str("body"), words.Str("details"), words.Obj("lean").Str("context"), words.Obj("lean").Str("statement"),
	} {
		if text != "" {
			parts = append(parts, text)
		}
	}
	return strings.Join(parts, "\n\n"), err
}

// Run keeps the queue level with the logs, until ctx ends. It forgets what has come down, and
// holds what is hidden and not held: after a restore, or when this node succeeds another.
func (q *Queue) Run(ctx context.Context) {
	q.Record.Moderated.Work(ctx, 1, func(ctx context.Context, subject string) record.Outcome {
		err := q.Record.EachContribution(subject, func(id string) error { return q.follow(ctx, id) })
		if err == nil {
			return record.Done
		}
		if ctx.Err() == nil && !errors.As(err, new(*wire.Refusal)) {
			q.Logger.Warn("the moderation queue cannot follow the logs yet", "subject", subject, "error", err)
		}
		return record.Soon
	})
}

func (q *Queue) follow(ctx context.Context, id string) error {
	c, err := q.Record.Contribution(id)
	if c == nil || !q.Member || c.DecidedBy(q.Ledger.Own().ID()) == nil {
		return err
	}
	gone := false
	err = q.locks.With(ctx, id, func() error {
		_, origin, err := q.own(ctx, id)
		if err != nil {
			return err
		}
		item, err := Held(q.Ledger.State(), id)
		switch gone = origin.Gone(); {
		case err != nil:
			return err
		case origin.State == rules.Hidden && item == nil:
			return q.Ledger.Do(ctx, func(tx *ledger.Tx) error { return q.Hold(tx, id, Item{Why: origin.Reason}) })
		case origin.State == rules.Up && item != nil && !item.Shown: // it was kept after the backup
			return q.Ledger.Do(ctx, func(tx *ledger.Tx) error { return errors.Join(q.Release(tx, id), answerFlags(tx, id, true)) })
		}
		return nil
	})
	if err != nil || !gone {
		return err
	}
	return q.Forget(ctx, id)
}
