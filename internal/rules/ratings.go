package rules

import (
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/importance"
)

// Rating is the kind of job that rates a bundle's claims for importance.
const Rating = "importance_rating"

// ratings returns how many more a bundle needs under the edition in force.
func (w *Work) ratings() int {
	if w.Edition == 0 || w.Edition != w.Rated || len(w.ClaimsFor(Rating)) == 0 {
		return 0
	}
	return importance.Raters - len(w.Done(Rating))
}

// owesReviews reports whether raters must still wait. A claim whose reproduction has failed gets no
// review, and is rated all the same, or its refutation would cost its author nothing.
func (w *Work) owesReviews() bool {
	return slices.ContainsFunc(reviewJobs, func(job string) bool { return w.Left(job) > 0 || len(w.Held(job)) > 0 })
}

// familyHasRated reports whether a family that wrote the bundle has its one seat among the raters.
func (w *Work) familyHasRated() bool {
	return slices.ContainsFunc(w.Seats(), func(s Seat) bool { return s.Kind == Rating && slices.Contains(w.Families, s.Family) })
}

// Rerate makes way for the ratings of the edition in force. It returns the hidden ratings that will
// now never be revealed, and the jobs that must be taken back.
func (w *Work) Rerate() (dropped []Answer, ended []Lease) {
	newer, kept := w.Edition > w.Rated, w.Answers[:0:0]
	if w.Edition == w.Rated && !w.Closed {
		return nil, nil
	}
	for _, a := range w.Answers {
		hidden := a.Kind == Rating && !a.Logged && a.Entry != ""
		if hidden {
			dropped, a.Entry = append(dropped, a), ""
		}
		if a.Kind != Rating || w.Closed || !newer && !hidden {
			kept = append(kept, a)
		} else if w.Appeal != nil && len(kept) < w.Appeal.From {
			w.Appeal.From--
		}
	}
	w.Answers, w.Rated = kept, max(w.Rated, w.Edition)
	return dropped, w.Held(Rating)
}

// Established reports whether a claim with these statuses has been shown to hold. Reviews alone do not show that.
func Established(statuses []string) bool {
	return slices.ContainsFunc(statuses, func(s string) bool { return s == "reproduced" || s == "replicated" || s == "formally_verified" })
}

// Settlers returns the work that settled a claim, either way: the votes of a majority that re-ran it,
// checked its proof or matched its replication, and an upheld challenge with its panel's majority.
// Whoever found for a claim that is refuted did not settle it.
func (c Claim) Settlers(statuses []string, now time.Time) (settlers []Fact) {
	add := func(votes []Verdict, verdict string) {
		for _, v := range filter(votes, func(v Verdict) bool { return v.Verdict == verdict }) {
			settlers = append(settlers, v.Fact)
		}
	}
	for _, job := range []string{"reproduction", "proof_check"} {
		votes, side := Votes(c.Verdicts, job, c.Organization), sides[job]
		if carried(votes, side[1], side[0]) {
			add(votes, side[1])
		} else if carried(votes, side[0], side[1]) && !slices.Contains(statuses, "refuted") {
			add(votes, side[0])
		}
	}
	if slices.Contains(statuses, "replicated") {
		add(c.matchVotes(), "matched")
	}
	for _, challenge := range c.Challenges {
		if challenge.State(c.Organization, now) == "upheld" {
			if add(Votes(challenge.Reviews, "challenge_review", c.Organization, challenge.Organization), "upheld"); challenge.Organization != c.Organization {
				settlers = append(settlers, challenge.Fact)
			}
		}
	}
	slices.SortFunc(settlers, Compare)
	return settlers
}
