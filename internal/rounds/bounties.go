package rounds

import (
	"context"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
)

var errUnmatched = errors.New("a replication's match is not all in")

// payBounties pays a bundle's author from the bounties, in this book, of the claims that
// it replicates. One is due once two organizations have compared the two, whatever they found.
func (r *Rounds) payBounties(ctx context.Context, b *rules.Bundle) (err error) {
	if b.Contents == nil {
		return errUnmatched
	}
	for _, claim := range b.Contents.Claims {
		for _, original := range b.Contents.Replicates[claim] {
			bundles, claimErr := r.Record.Claim(original)
			err = errors.Join(err, claimErr)
			for _, source := range bundles {
				if round, findErr := r.Find(source.Hash); round != nil {
					err = errors.Join(err, r.with(ctx, round.ID, func(round *Round) error { return r.payBounty(ctx, round, original, b) }))
				} else {
					err = errors.Join(err, findErr)
				}
			}
		}
	}
	return err
}

func (r *Rounds) payBounty(ctx context.Context, round *Round, original string, replication *rules.Bundle) error {
	by := replication.Author
	group, err := r.Record.Group(by.Organization)
	if err != nil {
		return err
	}
	measured := slices.ContainsFunc(round.Claims, func(c rules.WorkClaim) bool { return c.ID == original && c.Measured })
	paid := slices.ContainsFunc(round.Done("replication"), func(a rules.Answer) bool { return a.Operator == by.ID || group.Joins(by.Organization, a.Organization) })
	if !measured || paid || round.Left("replication") == 0 || by.ID == round.Author || group.Joins(by.Organization, round.Organization) {
		return nil
	}
	claim, err := r.dossier(original)
	if claim == nil {
		return err
	}
	matches := slices.DeleteFunc(claim.Matches, func(v rules.Verdict) bool { return v.Bundle != replication.Hash })
	if len(rules.Votes(matches, "replication_match", claim.Organization)) < rules.Quorum {
		return errUnmatched
	}
	return r.change(ctx, round, func(tx *ledger.Tx) error {
		a := rules.Answer{Time: r.Ledger.Now(), Seat: rules.Seat{
			Kind: "replication", Operator: by.ID, Organization: by.Organization, Job: "the bounty of " + round.Bundle, Credits: r.wage(round, "replication"),
		}}
		round.Answers = append(round.Answers, a)
		return r.pay(tx, round, a)
	})
}
