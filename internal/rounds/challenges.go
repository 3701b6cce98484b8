package rounds

import (
	"context"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxNotices is how many challenges, how many flags and how many addenda a host takes
// from one organization in a day.
const maxNotices = 10

// caseID names the round of a challenge or an addendum.
func caseID(parts ...string) string { return wire.Hex(wire.Digest(wire.Strings(parts))) }

func saying(text string) func(uint64) string { return func(uint64) string { return text } }

// Challenge charges for a panel, and logs a verified "challenge" with its evidence. This
// node hosts it, wherever the claim is hosted. It returns the entry's place, which is that
// of the first if any log has it already: anyone could send a copy to another member.
func (r *Rounds) Challenge(ctx context.Context, challenger *rules.Operator, entry wire.Object, evidence [][]byte) (ref rules.Ref, err error) {
	c := &rules.ChallengeCase{Challenger: challenger.ID, Claim: entry.Str("claim"), Ground: entry.Str("ground"), Evidence: entry.Str("evidence")}
	id := caseID("challenge", c.Challenger, c.Claim, c.Evidence)
	err = r.locked(ctx, id, func() error {
		if round, err := r.Find(id); round != nil || err != nil {
			if err == nil {
				ref = r.own(round.Challenge.Index)
			}
			return err
		}
		bundles, err := r.Record.Claim(c.Claim)
		if len(bundles) == 0 {
			return errors.Join(err, wire.Refuse(wire.CodeNotFound, "this node knows no such claim; check the ID, and if it is new, ask again shortly"))
		}
		claim, err := r.Record.Dossier(c.Claim, bundles)
		if err != nil {
			return err
		}
		group, err := r.Record.Group(challenger.Organization)
		if err != nil {
			return err
		}
		if author := bundles[0].Author; group.Joins(challenger.Organization, author.Organization) || group.Joins(challenger.Organization, claim.Organization) {
			return wire.Refuse(wire.CodeConflict, "the claim is this organization's own; its author can correct or retract it")
		}
		if ref, err = r.earlierChallenge(claim, challenger, group, c); err != nil || ref.Log != "" {
			return err
		}
		round, err := r.newChallenge(id, c, challenger, bundles, claim)
		if err != nil {
			return err
		}
		v, limit := r.newVerdict(round, challenger.ID, entry, evidence, false), daily{"challenges", challenger.Organization, maxNotices}
		if err := limit.check(r.Ledger.State(), round.Sealed); err != nil {
			return err
		}
		defer r.tidy(ctx, id)
		return r.withEvidence(ctx, entry, evidence, func() error {
			return r.prepay(ctx, round, credit.Bill{Name: "challenge " + id, Payer: challenger.ID, For: saying("a challenge of " + c.Claim)}, func(tx *ledger.Tx) error {
				err := errors.Join(limit.take(tx, round.Sealed), tx.CrossLog())
				if err == nil {
					c.Index, err = v.enter(tx)
				}
				ref = r.own(c.Index)
				return err
			})
		})
	})
	return ref, err
}

// earlierChallenge returns the place of this same challenge, if it has one, and refuses
// one that may not be made.
func (r *Rounds) earlierChallenge(claim *rules.Claim, challenger *rules.Operator, group rules.Group, c *rules.ChallengeCase) (rules.Ref, error) {
	now, pending := r.Ledger.Now(), false
	for _, earlier := range claim.Challenges {
		if earlier.Operator == challenger.ID {
			if leaf, err := r.Ledger.Leaf(earlier.Log, earlier.Index); err != nil || leaf.Obj("entry").Str("evidence") == c.Evidence {
				return earlier.Ref, err
			}
		}
		pending = pending || group.Joins(challenger.Organization, earlier.Organization) && earlier.State(claim.Organization, now) == "open"
	}
	switch {
	case slices.Contains(claim.StandingAt(now).Statuses, "refuted"):
		return rules.Ref{}, wire.Refuse(wire.CodeConflict, "the claim is already refuted, for good; there is nothing to challenge")
	case pending:
		return rules.Ref{}, wire.Refuse(wire.CodeConflict, "this organization has an open challenge of the claim; wait until it is settled")
	}
	return rules.Ref{}, nil
}

// newChallenge makes the round of a panel, which is shown the author's newest bundle with
// the claim that is still up. No organization that has judged the claim sits on it.
func (r *Rounds) newChallenge(id string, c *rules.ChallengeCase, challenger *rules.Operator, bundles []*rules.Bundle, claim *rules.Claim) (*Round, error) {
	shown := bundles[0]
	for _, version := range claim.Versions {
		if b := bundles[slices.IndexFunc(bundles, func(b *rules.Bundle) bool { return b.Hash == version })]; b.Readable() {
			shown = b
		}
	}
	round, err := r.load(shown)
	if err != nil {
		return nil, err
	}
	round.ID, round.Challenge, round.Barred = id, c, append(judges(claim), claim.Organization, challenger.ID, challenger.Organization)
	return round, nil
}

// judges returns the operators, and their organizations, that have given a verdict on a claim.
func judges(claim *rules.Claim) (judges []string) {
	for _, v := range claim.Verdicts {
		judges = append(judges, v.Operator, v.Organization)
	}
	slices.Sort(judges)
	return slices.Compact(judges)
}
