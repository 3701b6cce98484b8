package rules

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Why a verdict has no part in a claim's standing. Each function here returns one of these,
// or "", for each verdict. They explain what [Claim.StandingAt] decides.
const (
	noJudgment     = "it gives no judgment"
	noOrganization = "its verifier had no identity"
	interested     = "it comes from the organization of the author or the challenger"
	secondVote     = "its organization has one vote, and another verdict is that vote"
	otherQuestion  = "it is about the claim that this one replicates"
	laterReview    = "only the first review of each kind counts"
	superseded     = "a newer version's reviews have taken over"
	incomplete     = "an earlier version's reviews stand until this one has all three"
	tooLate        = "the challenge had already ended"
)

// A ballot is the verdicts that compete to be their organizations' votes.
type ballot struct{ job, on string }

// unvoted applies [Votes] to each ballot. on returns what, beside its job, sets a verdict's apart.
func unvoted(verdicts []Verdict, on func(i int) string, barred ...string) []string {
	why, votes := make([]string, len(verdicts)), map[ballot][]Verdict{}
	for i, v := range verdicts {
		b := ballot{v.Job, on(i)}
		switch {
		case strings.HasPrefix(v.Verdict, "could_not_"):
			why[i] = noJudgment
		case v.Organization == "":
			why[i] = noOrganization
		case slices.ContainsFunc(barred, v.In):
			why[i] = interested
		case slices.ContainsFunc(votes[b], func(vote Verdict) bool { return len(Votes([]Verdict{vote, v}, v.Job)) == 1 }):
			why[i] = secondVote
		default:
			votes[b] = append(votes[b], v)
		}
	}
	return why
}

// Uncounted explains the claim's Verdicts, and then its Matches.
func (c Claim) Uncounted() []string {
	why := unvoted(c.Verdicts, func(i int) string {
		if IsReview(c.Verdicts[i].Job) {
			return c.Verdicts[i].Bundle
		}
		return ""
	}, c.Organization)
	// The newest version with all three reviews decides. Until there is one, any may come to.
	deciding := -1
	for i, version := range c.Versions {
		verdicts := filter(c.Verdicts, func(v Verdict) bool { return v.Bundle == version })
		if !slices.ContainsFunc(reviewJobs, func(job string) bool { return len(Votes(verdicts, job, c.Organization)) == 0 }) {
			deciding = i
		}
	}
	for i, v := range c.Verdicts {
		switch version := slices.Index(c.Versions, v.Bundle); {
		case v.Job == "replication_match":
			why[i] = otherQuestion
		case why[i] != "" || !IsReview(v.Job):
		case version < deciding:
			why[i] = superseded
		case version > deciding && deciding >= 0:
			why[i] = incomplete
		case countedBefore(c.Verdicts[:i], why, v):
			why[i] = laterReview
		}
	}
	return append(why, c.uncountedMatches()...)
}

func countedBefore(earlier []Verdict, why []string, review Verdict) bool {
	for i, v := range earlier {
		if why[i] == "" && v.Job == review.Job && v.Bundle == review.Bundle {
			return true
		}
	}
	return false
}

// An organization's vote is its first mismatch of any replication, or else its first match.
func (c Claim) uncountedMatches() []string {
	why := unvoted(c.Matches, func(i int) string { return cmp.Or(c.Matches[i].Claim, c.Matches[i].Bundle) }, c.Organization)
	var votes []int
	for i, v := range c.Matches {
		switch own := slices.IndexFunc(votes, func(vote int) bool { return v.Beside(c.Matches[vote]) }); {
		case why[i] != "":
		case own < 0:
			votes = append(votes, i)
		case v.Verdict == "mismatched" && c.Matches[votes[own]].Verdict != v.Verdict:
			why[votes[own]], votes[own] = secondVote, i
		default:
			why[i] = secondVote
		}
	}
	return why
}

// Uncounted explains the challenge's Reviews, given the organization of the claim's author.
func (c Challenge) Uncounted(author string) []string {
	late := func(v Verdict) bool { return !v.Entered().Before(c.deadline()) }
	why := unvoted(c.Reviews, func(i int) string { return strconv.FormatBool(late(c.Reviews[i])) }, author, c.Organization)
	votes, decided := map[string]int{}, false
	for i, v := range c.Reviews {
		if decided || late(v) {
			why[i] = cmp.Or(why[i], tooLate)
		} else if why[i] == "" {
			votes[v.Verdict]++
			decided = votes[v.Verdict] == Quorum
		}
	}
	return why
}

// UncountedComparisons explains those of one claim, as [Restated] takes them.
func UncountedComparisons(comparisons []Comparison) []string {
	verdicts := make([]Verdict, len(comparisons))
	for i, c := range comparisons {
		verdicts[i] = c.Verdict
	}
	return unvoted(verdicts, func(i int) string { return comparisons[i].Earlier })
}
