package rules

import (
	"maps"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/importance"
)

const (
	// PhaseTime is how long a round waits for reproductions, and then for reviews.
	PhaseTime = 72 * time.Hour
	// AppealReproductions is how many more an appeal can bring.
	AppealReproductions = 5
	// MaxFlags is how many flags one bundle takes.
	MaxFlags = 32

	longWork = 24 * 60 // minutes; anything longer is reproduced in public
	// maxAnswers bounds the answers of one kind, and so the round's row. A check that
	// changes no status is given up sooner, since nobody is paid for being unable.
	maxAnswers      = 32
	maxCheckAnswers = 6
)

func (w *Work) claims(keep func(WorkClaim) bool) (ids []string) {
	for _, c := range filter(w.Claims, keep) {
		ids = append(ids, c.ID)
	}
	return ids
}

// answered counts the answers of a kind, votes or not.
func (w *Work) answered(kind string) int {
	return len(filter(w.Answers, func(a Answer) bool { return a.Kind == kind }))
}

func (w *Work) tally(c WorkClaim) Tally {
	t := c.Earlier
	for _, a := range w.Answers {
		switch {
		case a.Kind != "reproduction":
		case a.Verdicts[c.ID] == "reproduced":
			t.Reproduced++
		case a.Verdicts[c.ID] == "mismatch":
			t.Mismatch++
		}
	}
	return t
}

// reruns reports whether this round's reproductions now judge a claim.
func (w *Work) reruns(c WorkClaim) bool {
	if w.Appeal != nil {
		return slices.Contains(w.Appeal.Claims, c.ID)
	}
	return c.Computed && !c.Kept
}

func (w *Work) reviewedBy(job, claim string) bool {
	return slices.ContainsFunc(w.Done(job), func(a Answer) bool { return a.Verdicts[claim] != "" })
}

// ClaimsFor returns the claims on which a job of some kind gives a verdict.
func (w *Work) ClaimsFor(kind string) (ids []string) {
	switch {
	case kind == "reproduction":
		return w.claims(w.reruns)
	case kind == "canary":
		for i, c := range w.Claims {
			if w.reruns(c) {
				ids = append(ids, w.Canary.Claims[i])
			}
		}
	case kind == "proof_check":
		return w.claims(func(c WorkClaim) bool { return c.Proved && !c.Kept })
	case kind == "replication_match":
		return w.claims(func(c WorkClaim) bool {
			return slices.ContainsFunc(w.Originals, func(p Pair) bool { return p.Claim == c.ID })
		})
	case kind == "challenge_review":
		return []string{w.Challenge.Claim}
	case kind == Rating:
		return w.claims(func(c WorkClaim) bool { return !c.RatedElsewhere })
	case IsReview(kind):
		return w.claims(func(c WorkClaim) bool { return (!c.Computed || w.tally(c).Passed()) && !w.reviewedBy(kind, c.ID) })
	}
	return ids
}

// reproductions returns how many more are needed now, and at most: two, and a third on
// a tie; or an appeal's, for as long as they could lift a failure.
func (w *Work) reproductions(now time.Time) (wanted, most int) {
	claims, done := filter(w.Claims, w.reruns), len(w.Done("reproduction"))
	switch {
	case len(claims) == 0 || w.answered("reproduction") >= maxAnswers && len(w.Held("reproduction")) == 0:
		return 0, 0
	case w.Appeal == nil && done < Quorum:
		return Quorum - done, Quorum + 1 - done
	case w.Appeal == nil && done == Quorum && slices.ContainsFunc(claims, func(c WorkClaim) bool { return !w.tally(c).Settled() }):
		return 1, 1
	case w.Appeal == nil:
		return 0, 0
	}
	left := AppealReproductions - len(filter(w.Answers[w.Appeal.From:], func(a Answer) bool { return a.Kind == "reproduction" && a.Voted() }))
	for _, c := range claims {
		t := w.tally(c)
		if lost := t.Failed() && (!now.Before(w.Appeal.Until) || t.Mismatch > t.Reproduced+left); !lost && !t.Passed() {
			wanted, most = max(wanted, min(left, max(Quorum, t.Mismatch+1)-t.Reproduced)), left
		}
	}
	return wanted, most
}

// Awaits reports whether the reviews are waiting for another round to reproduce a claim
// that this one kept. They wait for as long as a whole round can take.
func (w *Work) Awaits(now time.Time) bool {
	return now.Before(w.Sealed.Add(2*PhaseTime)) &&
		slices.ContainsFunc(w.Claims, func(c WorkClaim) bool { return c.Computed && c.Kept && !w.tally(c).Settled() })
}

func (w *Work) reproducing(now time.Time) bool {
	wanted, _ := w.reproductions(now)
	return wanted > 0 || w.Awaits(now)
}

func (w *Work) long() bool { return w.Needs.Minutes > longWork && len(w.ClaimsFor("reproduction")) > 0 }

// Outcome returns the state of a challenge ("open", "upheld", "rejected" or "void"), or
// of an addendum ("waiting", "up" or "blocked"), or of a proof (as [Proof.Outcome]).
func (w *Work) Outcome(now time.Time) string {
	if w.Proof != nil {
		return w.proofOutcome(now)
	}
	votes, deadline := map[string]int{}, w.Sealed.Add(ChallengeWindow)
	for _, a := range w.Answers {
		verdict := a.Verdicts[""]
		switch votes[verdict]++; {
		case verdict == "block":
			return "blocked"
		case verdict == "ok" && votes[verdict] == Quorum:
			return "up"
		case w.Challenge != nil && IsVote(verdict) && votes[verdict] == Quorum && a.Time.Before(deadline):
			return verdict
		}
	}
	switch {
	case w.Addendum != nil:
		return "waiting"
	case w.Closed || !now.Before(deadline):
		return "void"
	}
	return "open"
}

// lead returns the verdict that most of a proof's checks have, and how many have it.
func (w *Work) lead() (verdict string, votes int) {
	done := w.Done("goal_check")
	passed := len(filter(done, func(a Answer) bool { return a.Verdicts[""] == "passed" }))
	if 2*passed > len(done) {
		return "passed", passed
	}
	return "failed", len(done) - passed
}

func (w *Work) proofOutcome(now time.Time) string {
	switch verdict, votes := w.lead(); {
	case votes >= Quorum:
		return verdict
	case w.Closed || !now.Before(w.Sealed.Add(ProofWindow)):
		return "lapsed"
	}
	return Waiting
}

// Possible returns the most jobs of each kind that the work may still have, those that
// are held included. It is what a new round prepays; what it has beyond that is
// refunded. Hazard panels and canaries are not paid for by the author.
func (w *Work) Possible(now time.Time) map[string]int {
	most := map[string]int{}
	switch {
	case w.Idea != nil: // whose pay is minted
	case w.Challenge != nil && w.Outcome(now) == "open":
		most["challenge_review"] = PanelSeats - len(w.Done("challenge_review"))
	case w.Addendum != nil && w.Outcome(now) == "waiting" && !w.Closed:
		most["addendum_screen"] = Quorum - len(w.Done("addendum_screen"))
	case w.Proof != nil && w.Outcome(now) == Waiting:
		most["goal_check"] = Quorum + 1 - len(w.Done("goal_check"))
	case w.Challenge == nil && w.Addendum == nil && w.Proof == nil && !w.Closed:
		w.possibleChecks(most, now)
	}
	for kind := range most {
		limit := maxAnswers
		if kind == "citation_check" || kind == "duplicate_check" {
			limit = maxCheckAnswers
		}
		if w.answered(kind) >= limit {
			most[kind] = 0
		}
	}
	for _, lease := range w.Leases {
		most[lease.Kind] = max(most[lease.Kind], len(w.Held(lease.Kind)))
	}
	maps.DeleteFunc(most, func(_ string, n int) bool { return n <= 0 })
	return most
}

func (w *Work) possibleChecks(most map[string]int, now time.Time) {
	_, most["reproduction"] = w.reproductions(now)
	most[Rating] = w.ratings()
	if !w.Open() { // they are in reserve if reproductions are to bring them
		most["screen"] = w.Screens - w.Hazards().Clean
	}
	for kind, jobs := range map[string]struct {
		applies bool
		count   int
	}{
		"proof_check":       {len(w.ClaimsFor("proof_check")) > 0, Quorum},
		"citation_check":    {w.Cites, Quorum},
		"duplicate_check":   {len(w.Pairs) > 0, 1 + w.MoreDuplicateChecks},
		"replication_match": {len(w.Originals) > 0, Quorum},
		// A bounty, which nobody is given as a job.
		"replication": {slices.ContainsFunc(w.Claims, func(c WorkClaim) bool { return c.Measured && !c.Kept }), Quorum},
	} {
		if jobs.applies {
			most[kind] = jobs.count - len(w.Done(kind))
		}
	}
	// A claim that an appeal saves may come too late for the review of the others.
	for _, job := range reviewJobs {
		held, lacking := w.Held(job), w.ClaimsFor(job)
		unheld := len(lacking) > 0 && (len(held) == 0 || !slices.Equal(held[0].Claims, lacking))
		if most[job] = len(held); unheld || w.reproducing(now) {
			most[job]++
		}
		if unheld && w.Appeal != nil && w.reproducing(now) {
			most[job]++
		}
	}
}

// Wanted returns how many jobs of each kind the work needs now, those that are held
// included.
func (w *Work) Wanted(now time.Time) map[string]int {
	h := w.Hazards()
	switch {
	case w.Idea != nil:
		return w.ideaWants()
	case !w.Open() && h.Seats > 0: // nobody else sees it meanwhile
		return map[string]int{"hazard_review": h.Seats}
	case h.Upheld != "" || !w.Open() && !h.Copyright.IsZero():
		return map[string]int{}
	}
	wanted := w.Possible(now)
	reproductions, _ := w.reproductions(now)
	reviewing := (w.Open() || !w.Reviews.IsZero() && w.screened()) && (w.Appeal != nil || !w.reproducing(now))
	for kind := range wanted {
		if kind != "screen" && kind != Rating { // without which it could never open; and a new edition's are not prepaid
			wanted[kind] = min(wanted[kind], w.Left(kind))
		}
		switch {
		case kind == "reproduction" && (w.Open() || !w.long()):
			wanted[kind] = min(wanted[kind], reproductions)
		case kind == "goal_check" && w.Outcome(now) == Waiting: // the third is for a tie
			_, votes := w.lead()
			wanted[kind] = min(wanted[kind], Quorum-votes)
		case IsReview(kind) && reviewing:
			wanted[kind] = min(wanted[kind], len(w.ClaimsFor(kind)), 1)
		case kind == "screen" && !w.Open(), kind == "proof_check" && w.screened():
		case !w.Open() || w.Closed || IsReview(kind) || kind == "screen" || kind == "replication" || kind == "canary", kind == Rating && w.owesReviews():
			wanted[kind] = 0
		}
	}
	// A reproduction brings its own screen, unless nobody has come who can run it.
	if now.Before(w.Sealed.Add(PhaseTime)) {
		wanted["screen"] -= wanted["reproduction"]
	}
	if w.Canary != nil && !w.Open() && !slices.ContainsFunc(w.Answers, func(a Answer) bool { return a.Kind == "canary" }) {
		wanted["canary"] = 1
	}
	wanted["hazard_review"] = h.Seats
	maps.DeleteFunc(wanted, func(_ string, n int) bool { return n <= 0 })
	return wanted
}

// Advance opens the sealed reviews, if nothing that they wait for is left.
func (w *Work) Advance(now time.Time) {
	if !w.Open() && w.Reviews.IsZero() && w.screened() && !w.long() && !w.reproducing(now) && now.Before(w.Sealed.Add(PhaseTime)) {
		w.Reviews = now
	}
}

// Closes returns when a sealed round stops waiting for anything but its screens.
func (w *Work) Closes() time.Time {
	switch {
	case w.long() || w.Screens == 0:
		return w.Sealed
	case w.Reviews.IsZero():
		return w.Sealed.Add(PhaseTime)
	}
	return w.Reviews.Add(PhaseTime)
}

// Opens reports whether a sealed round is over, and its bundle must be opened.
func (w *Work) Opens(now time.Time) bool {
	wanted := w.Wanted(now)
	reviewed := !w.Reviews.IsZero() && !slices.ContainsFunc(reviewJobs, func(job string) bool { return wanted[job] > 0 })
	return w.screened() && (w.Screens == 0 || reviewed || !now.Before(w.Closes()))
}

// Secret reports whether an answer to open work must stay off the log for now. A panelist or
// a rater must not see the others' answers, nor anyone a flag, until the panel has decided.
func (w *Work) Secret(a Answer, now time.Time) bool {
	switch a.Kind {
	case "canary":
		return !w.Canary.Revealed
	case "challenge_review":
		return w.Outcome(now) == "open"
	case "hazard_flag", "hazard_review":
		return w.Hazards().Seats > 0
	case Rating:
		return len(w.Done(Rating)) < importance.Raters
	}
	return false
}
