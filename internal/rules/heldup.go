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
func (c Claim) HeldUp(at Ref, now time.Time) bool {
	refuted := slices.Contains(c.StandingAt(now).Statuses, "refuted")
	return slices.ContainsFunc(c.fates(refuted, now), func(f fate) bool { return f.Ref == at && f.kind == VerdictHeldUp })
}

// A fate is a vote that has held up, or been overturned.
type fate struct {
	Ref
	Operator, kind string
}

// fates returns those of the votes on a claim that have one.
//
// A quorum with a majority settles a reproduction, a proof check or a match; the median
// of a version's three reviews settles those; and its panel settles a challenge. A majority
// the other way overturns a vote, and a refutation overturns every check in the claim's favour.
// Dissent that a refutation bears out is not overturned. Nor is a review by the other two,
// since each of the three asks its own question.
func (c Claim) fates(refuted bool, now time.Time) (fates []fate) {
	settle := func(v Verdict, heldUp, overturned bool) {
		if overturned {
			fates = append(fates, fate{v.Ref, v.Operator, VerdictOverturned})
		} else if heldUp {
			fates = append(fates, fate{v.Ref, v.Operator, VerdictHeldUp})
		}
	}
	for _, job := range []string{"reproduction", "proof_check", "replication_match"} {
		votes, side := Votes(c.Verdicts, job, c.Organization), sides[job]
		passed, failed := carried(votes, side[0], side[1]), carried(votes, side[1], side[0])
		for _, v := range votes {
			if v.Verdict == side[0] {
				settle(v, passed, failed || refuted)
			} else {
				settle(v, failed, passed && !refuted)
			}
		}
	}
	var versions []string
	for _, v := range c.Verdicts {
		if !IsReview(v.Job) || slices.Contains(versions, v.Bundle) {
			continue
		}
		versions = append(versions, v.Bundle)
		var reviews []Verdict
		for _, job := range reviewJobs {
			votes := Votes(filter(c.Verdicts, func(other Verdict) bool { return other.Bundle == v.Bundle }), job, c.Organization)
			reviews = append(reviews, votes[:min(len(votes), 1)]...)
		}
		for _, review := range reviews {
			agreeing := filter(reviews, func(other Verdict) bool { return favours(other) == favours(review) })
			settle(review, len(reviews) == len(reviewJobs) && len(agreeing) >= Quorum, refuted && favours(review))
		}
	}
	for _, challenge := range c.Challenges {
		state := challenge.State(c.Organization, now)
		for _, v := range Votes(challenge.Reviews, "challenge_review", c.Organization, challenge.Organization) {
			settle(v, v.Verdict == state, state == "upheld" && v.Verdict == "rejected" || state == "rejected" && v.Verdict == "upheld" && !refuted)
		}
	}
	return fates
}

var faults = []string{"mismatch", "failed", "minor_issues", "major_issues", "unsound", "does_not_support"}

// Faulted reports whether an organization other than the author's has found something
// to correct: in Verdicts, by a replication that did not match, or by a challenge that is
// open or upheld. A replication is not at fault for failing to match its original.
func (c Claim) Faulted(now time.Time) bool {
	foreign := func(organization string) bool { return organization != "" && organization != c.Organization }
	return slices.ContainsFunc(c.Verdicts, func(v Verdict) bool {
		return foreign(v.Organization) && !v.In(c.Organization) && slices.Contains(faults, v.Verdict)
	}) ||
		slices.ContainsFunc(c.Matches, func(v Verdict) bool {
			return foreign(v.Organization) && !v.In(c.Organization) && v.Verdict == "mismatched"
		}) ||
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
