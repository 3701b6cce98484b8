package archive

import (
	"context"
	"errors"

	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
)

// reviewErasure erases a bundle that is down, and leaves any other to reviewBundle.
func (a *Archive) reviewErasure(ctx context.Context, hash string) error {
	b, err := a.Record.Bundle(hash)
	switch {
	case err != nil:
		return err
	case b == nil:
		return a.reviewLimbo(ctx, hash)
	case !b.Down() || b.Unsure:
		return a.Record.Contents.Add(hash)
	case b.Doubtful:
		return errUndecided
	}
	if err := a.erase(ctx, hash); err != nil {
		return err
	}
	return a.reviewed(b)
}

// reviewLimbo is for a hash that no opening makes a bundle. Files that contradict
// their opening are kept until it is withdrawn, so that others can see that too.
func (a *Archive) reviewLimbo(ctx context.Context, hash string) error {
	limbo, err := a.Record.LimboOf(hash)
	if err == nil && limbo.Withdrawn {
		err = a.erase(ctx, hash)
	}
	if err := errors.Join(err, a.Record.ReviewEvidence(hash), a.Record.ReviewWords(hash)); err != nil || limbo.Hopeless {
		return err
	}
	return errUndecided // its author's key may be on a log that has not arrived
}

// reviewed has the evidence and the words about a bundle follow it.
func (a *Archive) reviewed(b *rules.Bundle) error {
	claims, err := a.Record.Claims(b)
	err = errors.Join(err, a.Record.ReviewEvidence(append([]string{b.Hash}, claims...)...), a.Record.ReviewWords(b.Hash))
	if err != nil || !b.Disputed {
		return err
	}
	return errUndecided
}

func (a *Archive) erase(ctx context.Context, hash string) error {
	// A download that starts after this finds the bundle down.
	if cancel, ok := a.downloads.Load(hash); ok {
		cancel.(context.CancelFunc)()
	}
	unlock, err := a.Owners.Lock(ctx, hash)
	if err != nil {
		return err
	}
	defer unlock()
	entry, err := a.Record.Erased(hash)
	if err != nil {
		return err
	}
	if entry != nil && a.Ledger.Log(a.Ledger.Own().ID()) != nil {
		// The files go even if this node cannot sign; the other members can vouch.
		_ = a.Ledger.Do(ctx, func(tx *ledger.Tx) error {
			if err := tx.CrossLog(); err != nil {
				return err
			}
			_, err := tx.Append(entry, nil)
			return err
		})
	}
	// Forgotten first: the record must never promise files that are gone.
	if err := errors.Join(a.Record.CatchUp(ctx, a.Ledger.Own()), a.Record.DropContents(hash)); err != nil {
		return err
	}
	return a.release(hash)
}
