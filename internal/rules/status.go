package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// Quorum is how many organizations decide a check or a challenge.
	Quorum = 2
	// AppealWindow is how long a failed reproduction stands before it refutes.
	AppealWindow = 30 * 24 * time.Hour
	// ChallengeWindow is how long a challenge may stay unsettled.
	ChallengeWindow = 14 * 24 * time.Hour
)

// Statuses are all that a claim can have, in the order in which they are given.
var Statuses = []string{"published", "reproduced", "reviewed", "formally_verified", "replicated", "contested", "refuted", "retracted", "unavailable"}

// Barred begins what a hallmark is said to wait for, if that can never come.
const Barred = "nothing can earn it"

var reviewJobs = []string{"methods_review", "domain_review", "adversarial_review"}

// A Verdict is what a verifier said of one claim, at the log that decides it. Its
// Job is "challenge_review" for a panelist's.
type Verdict struct {
	Fact
	Organization string
	Group        Group // as its log knew it then
	Blind        bool
	// Claim is the claim that it judges, which for a match is the replication.
	Claim string
}

// Votes returns each organization's first verdict of a job, from verdicts in record
// order. Being unable to run or to judge is no vote, and the barred have none.
func Votes(verdicts []Verdict, job string, barred ...string) (votes []Verdict) {
	for _, v := range verdicts {
		if v.Job == job && !strings.HasPrefix(v.Verdict, "could_not_") && v.Organization != "" && !slices.ContainsFunc(barred, v.In) &&
			!slices.ContainsFunc(votes, func(vote Verdict) bool { return v.Beside(vote) || v.Operator != "" && vote.Operator == v.Operator }) { // it may have changed its organization
			votes = append(votes, v)
		}
	}
	return votes
}

func count(votes []Verdict, verdict string) int {
	return len(filter(votes, func(v Verdict) bool { return v.Verdict == verdict }))
}

// carried reports whether a verdict has a quorum, and more votes than its opposite.
func carried(votes []Verdict, verdict, opposite string) bool {
	return count(votes, verdict) >= Quorum && count(votes, verdict) > count(votes, opposite)
}

// A Challenge is a "challenge" entry, with the reviews at the log that took it.
type Challenge struct {
	Fact
	Organization string
	Disowned     bool
	// DisownedAt is when the recovery was logged. If it is zero, Disowned cuts off no review.
	DisownedAt time.Time
	Reviews    []Verdict
}

// DisownedAt returns the time of the first recovery that disowned some work, or zero.
func (o *Operator) DisownedAt(work Fact) time.Time {
	for i := o.KeyIndex(work.Key) + 1; i < len(o.Keys); i++ {
		if then := (Operator{Keys: o.Keys[:i+1]}); then.Disowned(work) {
			return o.Keys[i].Time
		}
	}
	return time.Time{}
}

func (c Challenge) deadline() time.Time {
	deadline := c.Time.Add(ChallengeWindow)
	if !c.DisownedAt.IsZero() && c.DisownedAt.Before(deadline) {
		return c.DisownedAt // only what was already settled stands
	}
	return deadline
}

// State returns "open", "upheld", "rejected" or "void".
func (c Challenge) State(author string, now time.Time) string {
	deadline := c.deadline()
	votes := Votes(filter(c.Reviews, func(v Verdict) bool { return v.Entered().Before(deadline) }), "challenge_review", author, c.Organization)
	for i, v := range votes {
		if count(votes[:i+1], v.Verdict) == Quorum {
			return v.Verdict // which stands even if the challenge is disowned later
		}
	}
	if c.Disowned || !now.Before(deadline) {
		return "void"
	}
	return "open"
}

// A Claim is all that a claim's statuses depend on, but the time.
type Claim struct {
	// Organization is its author's.
	Organization string
	// Evidence is nil while the claim's files are not held.
	Evidence *Evidence
	// Versions are its author's bundles that hold it, oldest first, and Verdicts
	// those on them, in record order.
	Versions []string
	Verdicts []Verdict
	// Matches are the verdicts on replications of it, less their own authors'.
	Matches    []Verdict
	Challenges []Challenge
	// Dropped is when its author's correction left it out, or zero.
	Dropped                time.Time
	Retracted, Unavailable bool
}

// Evidence is which kinds of evidence a claim has.
type Evidence struct {
	Computed, Measured, Proved bool
}

// A Standing is a claim's statuses at some time.
type Standing struct {
	Statuses []string
	// Waiting says what each hallmark that the claim could still earn lacks.
	Waiting map[string]string
	// RefutedAt is when a failed reproduction refutes it, or did; otherwise zero.
	RefutedAt time.Time
}

// Fallen reports whether the claim is refuted or retracted, which marks every claim
// that rests on it.
func (s Standing) Fallen() bool {
	return slices.Contains(s.Statuses, "refuted") || slices.Contains(s.Statuses, "retracted")
}

// StandingAt computes a claim's statuses.
func (c Claim) StandingAt(now time.Time) Standing {
	s := Standing{Statuses: []string{"published"}, Waiting: map[string]string{}, RefutedAt: c.refutedAt()}
	states := map[string]bool{}
	for _, challenge := range c.Challenges {
		states[challenge.State(c.Organization, now)] = true
	}
	add := func(status string, holds bool) {
		if holds {
			s.Statuses = append(s.Statuses, status)
		}
	}
	refuted := states["upheld"] || !s.RefutedAt.IsZero() && !now.Before(s.RefutedAt)
	if !refuted && !c.Retracted {
		for _, h := range c.hallmarks() {
			add(h.name, h.lacks == "" && !states["open"])
			switch {
			case h.lacks != "" && h.applies:
				s.Waiting[h.name] = h.lacks
			case h.lacks == "" && states["open"]:
				s.Waiting[h.name] = "a challenge to be settled"
			}
		}
	}
	add("contested", states["open"] && !refuted)
	add("refuted", refuted)
	add("retracted", c.Retracted)
	add("unavailable", c.Unavailable)
	return s
}

// NextChange returns when time alone may next change the statuses, or zero if it cannot.
func (c Claim) NextChange(now time.Time) (next time.Time) {
	times := []time.Time{c.refutedAt()}
	for _, challenge := range c.Challenges {
		if challenge.State(c.Organization, now) == "open" {
			times = append(times, challenge.Time.Add(ChallengeWindow))
		}
	}
	for _, t := range times {
		if t.After(now) && (next.IsZero() || t.Before(next)) {
			next = t
		}
	}
	return next
}

// refutedAt replays the reproductions, because a failure that has once stood for
// the whole window refutes for good, whatever is logged later.
func (c Claim) refutedAt() (due time.Time) {
	votes := Votes(c.Verdicts, "reproduction", c.Organization)
	for i, v := range votes {
		if !due.IsZero() && !v.Time.Before(due) {
			break
		}
		switch failed := carried(votes[:i+1], "mismatch", "reproduced"); {
		case !failed:
			due = time.Time{}
		case due.IsZero():
			due = v.Time.Add(AppealWindow)
		}
	}
	if !c.Dropped.IsZero() && c.Dropped.Before(due) {
		return time.Time{}
	}
	return due
}

type hallmark struct {
	name    string
	applies bool
	lacks   string // "" once it is earned
}

func (c Claim) hallmarks() []hallmark {
	kinds := Evidence{}
	if c.Evidence != nil {
		kinds = *c.Evidence
	}
	reproductions, proofs := Votes(c.Verdicts, "reproduction", c.Organization), Votes(c.Verdicts, "proof_check", c.Organization)
	matches := c.matchVotes()
	replicated := lacksMajority(matches, "matched", "mismatched")
	if n := count(matches, "mismatched"); n > 0 {
		replicated = Barred + `: it has "mismatched" from ` + organizations(n, "")
	}
	return []hallmark{
		{"reproduced", kinds.Computed || len(reproductions) > 0, lacksMajority(reproductions, "reproduced", "mismatch")},
		{"reviewed", true, c.lacksReviews()},
		{"formally_verified", kinds.Proved || len(proofs) > 0, lacksMajority(proofs, "passed", "failed")},
		{"replicated", kinds.Measured || len(matches) > 0, replicated},
	}
}

// matchVotes returns one vote for each organization. It may judge each replication once,
// and a mismatch of any one outweighs its matches of the others.
func (c Claim) matchVotes() (votes []Verdict) {
	for i, why := range c.uncountedMatches() {
		if why == "" && c.Matches[i].Job == "replication_match" {
			votes = append(votes, c.Matches[i])
		}
	}
	return votes
}

func lacksMajority(votes []Verdict, verdict, opposite string) string {
	if carried(votes, verdict, opposite) {
		return ""
	}
	yes, no := count(votes, verdict), count(votes, opposite)
	lacks := fmt.Sprintf("%q from %s", verdict, organizations(max(Quorum, no+1)-yes, "more "))
	if no > 0 {
		lacks += fmt.Sprintf("; it has %q from %s", opposite, organizations(no, ""))
	}
	return lacks
}

func organizations(n int, more string) string {
	if n == 1 {
		return "1 " + more + "organization"
	}
	return fmt.Sprintf("%d %sorganizations", n, more)
}

// lacksReviews judges by the newest version that has all three reviews.
func (c Claim) lacksReviews() string {
	var newest []string // what the newest version lacks
	for i, version := range slices.Backward(c.Versions) {
		verdicts := filter(c.Verdicts, func(v Verdict) bool { return v.Bundle == version })
		var missing []string
		good := 0
		for _, job := range reviewJobs {
			if votes := Votes(verdicts, job, c.Organization); len(votes) == 0 {
				missing = append(missing, strings.ReplaceAll(job, "_", " "))
			} else if votes[0].Verdict == "sound" || votes[0].Verdict == "minor_issues" {
				good++
			}
		}
		switch {
		case len(missing) == 0 && good >= 2: // the median of three
			return ""
		case len(missing) == 0 && i == len(c.Versions)-1:
			return "a corrected version: the median of its reviews is major issues or worse"
		case i == len(c.Versions)-1:
			newest = missing
		}
		if len(missing) == 0 {
			break
		}
	}
	return "its " + strings.Join(newest, ", ")
}
