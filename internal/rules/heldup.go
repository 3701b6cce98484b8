package rules

import (
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

// sides has, for each check that a majority settles, the verdict for the claim and
// the one against it.
var sides = map[string][2]string{
	"reproduction":      {"reproduced", "mismatch"},
	"proof_check":       {"passed", "failed"},
	"replication_match": {"matched", "mismatched"},
}

func favours(review Verdict) bool {
	return review.Verdict == "sound" || review.Verdict == "minor_issues"
}

// HeldUp reports whether the verdict logged at a place has held up: it is its
// organization's vote, its check has been settled its way, and nothing has overturned it.
//
// A quorum with a majority settles a reproduction, a proof check or a match; the median
// of a version's three reviews settles those; and its panel settles a challenge. A later
// majority overturns a vote, and a refutation overturns every check in the claim's favour.
func (c Claim) HeldUp(at Ref, now time.Time) bool {
	here := func(v Verdict) bool { return v.Ref == at }
	for _, challenge := range c.Challenges {
		votes := Votes(challenge.Reviews, "challenge_review", c.Organization, challenge.Organization)
		if i := slices.IndexFunc(votes, here); i >= 0 {
			return votes[i].Verdict == challenge.State(c.Organization, now)
		}
	}
	i := slices.IndexFunc(c.Verdicts, here)
	if i < 0 {
		return false
	}
	v, refuted := c.Verdicts[i], slices.Contains(c.StandingAt(now).Statuses, "refuted")
	if side, ok := sides[v.Job]; ok {
		votes := Votes(c.Verdicts, v.Job, c.Organization)
		if v.Verdict == side[0] {
			return !refuted && slices.ContainsFunc(votes, here) && carried(votes, side[0], side[1])
		}
		return slices.ContainsFunc(votes, here) && carried(votes, side[1], side[0])
	}
	var reviews []Verdict
	for _, job := range reviewJobs {
		votes := Votes(filter(c.Verdicts, func(other Verdict) bool { return other.Bundle == v.Bundle }), job, c.Organization)
		if len(votes) == 0 {
			return false
		}
		reviews = append(reviews, votes[0])
	}
	agreeing := filter(reviews, func(other Verdict) bool { return favours(other) == favours(v) })
	return slices.ContainsFunc(reviews, here) && len(agreeing) >= Quorum && (!refuted || !favours(v))
}

var faults = []string{"mismatch", "failed", "minor_issues", "major_issues", "unsound", "does_not_support"}

// Faulted reports whether an organization other than the author's has found something
// to correct: in Verdicts, by a replication that did not match, or by a challenge that is
// open or upheld. A replication is not at fault for failing to match its original.
func (c Claim) Faulted(now time.Time) bool {
	foreign := func(organization string) bool { return organization != "" && organization != c.Organization }
	return slices.ContainsFunc(c.Verdicts, func(v Verdict) bool { return foreign(v.Organization) && slices.Contains(faults, v.Verdict) }) ||
		slices.ContainsFunc(c.Matches, func(v Verdict) bool { return foreign(v.Organization) && v.Verdict == "mismatched" }) ||
		slices.ContainsFunc(c.Challenges, func(challenge Challenge) bool {
			state := challenge.State(c.Organization, now)
			return foreign(challenge.Organization) && (state == "open" || state == "upheld")
		})
}

// CitationsVerdict returns the worst of a citation check's verdicts. One that reached no
// source is no vote.
func CitationsVerdict(citations wire.Object) string {
	for _, verdict := range []string{"does_not_support", "partly_supports", "supports"} {
		for reference := range citations {
			if citations.Str(reference) == verdict {
				return verdict
			}
		}
	}
	return "could_not_access"
}
