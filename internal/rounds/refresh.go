package rounds

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/internal/kv"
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
	if round.Proof != nil {
		return r.followProof(round)
	}
	claims, pairs, closed, uncounted := slices.Clone(round.Claims), slices.Concat(round.Pairs, round.Originals), round.Closed, round.Uncounted
	if round.Challenge == nil && round.Addendum == nil && (round.Awaits(r.Ledger.Now()) || round.Appeal != nil) {
		err = r.recount(round)
	}
	if round.Open() && err == nil {
		err = r.follow(round)
	} else if err == nil {
		err = r.recountScreens(round)
	}
	return round.Ended != "" || round.Closed != closed || round.Uncounted != uncounted ||
		!slices.Equal(pairs, slices.Concat(round.Pairs, round.Originals)) || !slices.Equal(claims, round.Claims), err
}

// recountScreens counts a sealed round's screens as every node will once it opens. If it
// opened with too few, none would serve it, and it could get no more.
func (r *Rounds) recountScreens(round *Round) error {
	author, err := r.Record.Operator(round.Author)
	if author == nil {
		return err
	}
	var screens []rules.Screen
	for _, a := range round.Answers {
		if a.Hazard == "" || a.Kind == "canary" {
			continue
		}
		verifier, err := r.Record.Operator(a.Operator)
		v, verdictErr := kv.GetJSON[verdict](r.Ledger.State(), rowVerdict+wire.Hex(a.Entry))
		if err := errors.Join(err, verdictErr); err != nil {
			return err
		} else if verifier == nil || v == nil { // its home's log may have been cut short
			continue
		}
		screen, err := r.sealedWork(a.Operator, v.Sealed)
		if err != nil {
			return err
		}
		group, err := r.Record.GroupAt(verifier.OrganizationAt(screen.Time), screen)
		if err != nil {
			return err
		}
		if screen.Hazard = a.Hazard; !verifier.Disowned(screen) {
			screens = append(screens, rules.Screen{Fact: screen, Verifier: verifier, Group: group, Answered: round.Answered(a)})
		}
	}
	round.Uncounted += round.Hazards().Clean - rules.CleanScreens(author, screens)
	return nil
}

// follow ends an open round whose bundle is down, and closes one whose jobs could no
// longer count.
func (r *Rounds) follow(round *Round) error {
	if round.Idea != nil {
		return r.followIdea(round)
	}
	if round.IsTranscript() {
		return r.followTranscript(round)
	}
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
	if round.Closed, err = r.Record.Retracted(b); err == nil && round.Left("duplicate_check") > 0 {
		round.Pairs, err = r.stillUp(round.Pairs)
	}
	if err == nil && round.Left("replication_match") > 0 {
		round.Originals, err = r.stillUp(round.Originals)
	}
	return err
}

// stillUp returns the pairs whose earlier claim can be read, each with a bundle that has it.
func (r *Rounds) stillUp(pairs []rules.Pair) (kept []rules.Pair, err error) {
	for _, p := range pairs {
		bundles, err := r.Record.Claim(p.Earlier)
		if err != nil {
			return pairs, err
		}
		if i := slices.IndexFunc(bundles, func(b *rules.Bundle) bool { return !b.Down() }); i >= 0 {
			p.Bundle = bundles[i].Hash
			kept = append(kept, p)
		}
	}
	return kept, nil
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
