package rounds

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// refresh brings into a round what the logs now say of its subject, and reports whether
// that changed it. The caller saves it.
func (r *Rounds) refresh(round *Round) (changed bool, err error) {
	if round.Ended != "" {
		return false, nil
	}
	claims, pairs, closed := slices.Clone(round.Claims), len(round.Pairs), round.Closed
	if round.Challenge == nil && round.Addendum == nil && (round.Awaits(r.Ledger.Now()) || round.Appeal != nil) {
		err = r.recount(round)
	}
	if round.Open() && err == nil {
		err = r.follow(round)
	}
	return round.Ended != "" || round.Closed != closed || len(round.Pairs) != pairs || !slices.Equal(claims, round.Claims), err
}

// follow ends an open round whose bundle is down, and closes one whose jobs could no
// longer count.
func (r *Rounds) follow(round *Round) error {
	b, err := r.Record.Bundle(round.Bundle)
	switch now := r.Ledger.Now(); {
	case b == nil:
		return err
	case b.Down():
		if !b.Doubtful && !b.Unsure {
			round.Ended = cmp.Or(b.Withdrawn, "withdrawn_here")
		}
		return nil
	case round.Closed:
		return nil
	case round.Challenge != nil:
		claim, err := r.dossier(round.Challenge.Claim)
		round.Closed = claim != nil && slices.ContainsFunc(claim.Challenges, func(c rules.Challenge) bool {
			return c.Ref == r.own(round.Challenge.Index) && c.Disowned
		})
		return err
	case round.Addendum != nil:
		addenda, err := r.Record.Addenda(b)
		round.Closed = slices.ContainsFunc(addenda, func(a rules.Addendum) bool { return a.Ref == r.own(round.Addendum.Index) && a.State == "removed" })
		return err
	case r.Record.Decider(b) != r.Ledger.Own().ID():
		round.Closed = now.Sub(round.Opened) >= firstReview // by when no late receipt is expected
		return nil
	}
	if round.Closed, err = r.Record.Retracted(b); round.Left("duplicate_check") == 0 {
		return err
	}
	round.Pairs = slices.DeleteFunc(slices.Clone(round.Pairs), func(p rules.Pair) bool {
		earlier, earlierErr := r.Record.Bundle(p.Bundle)
		err = errors.Join(err, earlierErr)
		return earlierErr == nil && (earlier == nil || earlier.Down())
	})
	return err
}

// Watch settles the rounds about a bundle, and the bounties that it has earned, when a log
// has news of it, until ctx ends.
func (r *Rounds) Watch(ctx context.Context) {
	r.Record.Cases.Work(ctx, 1, func(ctx context.Context, hash string) record.Outcome {
		if r.Credit == nil {
			return record.Done
		}
		ids := []string{wire.Hex(hash)}
		err := r.Ledger.State().Scan(rowAbout+ids[0], "", func(id string, _ []byte) bool {
			ids = append(ids, id)
			return true
		})
		for _, id := range ids {
			err = errors.Join(err, r.locked(ctx, id, func() error { return r.settle(ctx, id) }))
		}
		b, bundleErr := r.Record.Bundle(hash)
		if err = errors.Join(err, bundleErr); err == nil && b != nil && !b.Down() {
			err = r.payBounties(ctx, b)
		}
		switch {
		case err == nil:
			return record.Done
		case errors.Is(err, errUnmatched):
			return record.Later
		case ctx.Err() == nil:
			r.Logger.Warn("cannot settle the rounds about a bundle yet", "bundle", hash, "error", err)
		}
		return record.Soon
	})
}
