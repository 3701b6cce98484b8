package rounds

import (
	"errors"
	"slices"

	"github.com/sjnode/sjnode/internal/rules"
)

// maxVersions is how far back a correction looks for a round that was lost.
const maxVersions = 100

// lost reports whether a public bundle's round went with its retired host, or in a restore of this node.
func (r *Rounds) lost(b *rules.Bundle) (bool, error) {
	if retired := r.Record.Retired(b.Host.Log); retired || b.Host.Log != r.Ledger.Own().ID() {
		return retired, nil
	}
	round, err := r.Find(b.Hash)
	return round == nil || round.Sig == "", err
}

// adopt gives a correction the checks that its kept claims lack, if an earlier version's round was lost.
func (r *Rounds) adopt(round *Round, earlier *rules.Bundle) error {
	for range maxVersions {
		lost, err := r.lost(earlier)
		claims, claimsErr := r.Record.Claims(earlier)
		for i, c := range round.Claims {
			if lost && c.Kept && slices.Contains(claims, c.ID) {
				err = errors.Join(err, r.adoptClaim(&round.Claims[i], round.Edition))
			}
		}
		if err = errors.Join(err, claimsErr); err != nil || earlier.Replaces() == "" {
			return err
		}
		if earlier, err = r.Record.Bundle(earlier.Replaces()); earlier == nil {
			return err
		}
	}
	return nil
}

func (r *Rounds) adoptClaim(c *rules.WorkClaim, edition int) error {
	claim, err := r.dossier(c.ID)
	score, scoreErr := r.Record.Importance(c.ID)
	if claim == nil {
		return err
	}
	checked := func(job string) bool {
		return len(rules.Votes(claim.Verdicts, job, claim.Organization)) >= rules.Quorum
	}
	c.Kept = (!c.Computed || c.Earlier.Settled()) && (!c.Proved || checked("proof_check")) && (!c.Measured || checked("replication"))
	c.RatedElsewhere = score != nil && score.Edition == edition
	return scoreErr
}
