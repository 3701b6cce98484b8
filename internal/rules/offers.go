package rules

import (
	"maps"
	"slices"
	"time"
)

// The tiers of work, most urgent first.
const (
	TierPanel = iota
	TierChallenge
	TierSealed
	TierPublic
	// Ratings change no status, and many verifiers take none, so they must not crowd a sample of other work.
	TierRating
)

const (
	// CitedPause is how long after a bundle opens those that it cites cannot check its citations.
	CitedPause = 2 * 24 * time.Hour
	// PanelistAge is how old an identity must be for its track record to seat it on a panel.
	PanelistAge = 30 * 24 * time.Hour
)

// A Verifier is who asks for a job.
type Verifier struct {
	Operator, Organization, Family string
	Group                          Group
	Can                            Capacity
	Unfiltered                     []string
	Panelist, Rates, Ideas         bool
	Model                          string
	// Swarm is set if it asks only for the goal checks of that one.
	Swarm string
	// Passed is nil unless the qualification test gates work.
	Passed *Qualified
}

// Runs reports whether a job of this kind runs the bundle, and does not only read it.
func (w *Work) Runs(kind string) bool {
	return kind == "reproduction" || kind == "canary" || kind == "proof_check" || kind == "goal_check" || kind == "challenge_review" && w.Challenge.Ground == "reproduction"
}

// LeaseTime is how long a job of some kind may be held, given the time for one that is only read.
func (w *Work) LeaseTime(kind string, base time.Duration) time.Duration {
	if w.Runs(kind) {
		return base + time.Duration(2*w.Needs.Minutes*float64(time.Minute))
	}
	return base
}

// Tier returns how urgent a job of this work is.
func (w *Work) Tier(kind string) int {
	switch {
	case kind == "hazard_review":
		return TierPanel
	case kind == "challenge_review":
		return TierChallenge
	case kind == Rating:
		return TierRating
	case w.Open():
		return TierPublic
	}
	return TierSealed
}

// Offers returns the kinds of job in a tier that a verifier may be given, in a fixed
// order, and which of its capacities keep it from any others. Leases that have lapsed
// must have been removed.
func (w *Work) Offers(v Verifier, tier int, now time.Time) (kinds, limitedBy []string) {
	// An operator's organization can change, so both are compared.
	if v.Operator == w.Author || v.In(w.Organization) || slices.Contains(w.Barred, v.Operator) || slices.ContainsFunc(w.Barred, v.In) || w.filtered(v) {
		return nil, nil
	}
	if v.Swarm != "" && (w.Proof == nil || w.Proof.Swarm != v.Swarm) {
		return nil, nil
	}
	if !w.Open() && w.Seated(v, "") { // whatever the kind
		return nil, nil
	}
	wanted := w.Wanted(now)
	for _, kind := range slices.Sorted(maps.Keys(wanted)) {
		if w.Tier(kind) != tier || wanted[kind] <= len(w.Held(kind)) || w.Seated(v, kind) || w.involved(v, kind, now) || !w.suits(v, kind) {
			continue
		}
		if lacks := w.lacks(v.Can, kind); len(lacks) > 0 {
			limitedBy = append(limitedBy, lacks...)
		} else {
			kinds = append(kinds, kind)
		}
	}
	return kinds, limitedBy
}

// IsReview reports whether a kind of job is one of the three reviews.
func IsReview(kind string) bool { return slices.Contains(reviewJobs, kind) }

// Seats returns the jobs that are held and those that have been answered.
func (w *Work) Seats() (seats []Seat) {
	for _, lease := range w.Leases {
		seats = append(seats, lease.Seat)
	}
	for _, a := range w.Answers {
		seats = append(seats, a.Seat)
	}
	return seats
}

// Seated reports whether a verifier's organization has had its share of this work: one
// job in all while it is sealed, and one of each sort in public. A panelist has had none, but for a
// rating, which says nothing of whether the work holds.
func (w *Work) Seated(v Verifier, kind string) bool {
	return slices.ContainsFunc(w.Seats(), func(s Seat) bool {
		return (s.Operator == v.Operator || v.In(s.Organization)) && (s.Kind != Rating || kind == Rating) &&
			(!w.Open() || kind == "hazard_review" || s.Kind == kind || IsReview(s.Kind) && IsReview(kind) || kind == "reproduction" && w.Appeal != nil)
	})
}

// involved reports whether a verifier's organization has a stake in one kind of job.
func (w *Work) involved(v Verifier, kind string, now time.Time) bool {
	wrote := func(p Pair) bool { return v.In(p.Organization) }
	switch kind {
	case "citation_check":
		return slices.ContainsFunc(w.Cited, v.In) && now.Before(w.Opened.Add(CitedPause))
	case "replication_match":
		return slices.ContainsFunc(w.Originals, wrote)
	case "duplicate_check":
		return slices.ContainsFunc(w.Pairs, wrote)
	case "reproduction":
		return w.Appeal != nil && (slices.ContainsFunc(w.Appeal.Earlier, v.In) || slices.Contains(w.Appeal.Earlier, v.Operator))
	}
	return false
}

// ExcludedFamilies returns the model families that cannot have a kind of job now.
func (w *Work) ExcludedFamilies(kind string) []string {
	if kind == "screen" || kind == "hazard_review" || kind == "addendum_screen" || kind == Rating && !w.familyHasRated() {
		return nil
	}
	if !IsReview(kind) {
		return w.Families
	}
	// A claim's last review must bring a second family. One that an appeal saved has reviews of its own.
	excluded := slices.Clone(w.Families)
	for _, claim := range w.ClaimsFor(kind) {
		var families []string
		for _, a := range w.Answers {
			if IsReview(a.Kind) && a.Verdicts[claim] != "" && a.Voted() {
				families = append(families, a.Family)
			}
		}
		for _, lease := range w.Leases {
			if IsReview(lease.Kind) && slices.Contains(lease.Claims, claim) {
				families = append(families, lease.Family)
			}
		}
		if len(families) >= len(reviewJobs)-1 && len(slices.Compact(families)) == 1 && !slices.Contains(excluded, families[0]) {
			excluded = append(excluded, families[0])
		}
	}
	return excluded
}

// IsPanel reports whether a kind of job is a seat on a panel.
func IsPanel(kind string) bool { return kind == "hazard_review" || kind == "challenge_review" }

func (w *Work) suits(v Verifier, kind string) bool {
	return (v.Panelist || !IsPanel(kind)) && (v.Rates || kind != Rating) && (v.Ideas || w.Idea == nil) &&
		(v.Passed == nil || v.Passed.Meets(w.Requires(kind))) && !slices.Contains(w.ExcludedFamilies(kind), v.Family)
}

// Takes returns what a verifier must have for a kind of job.
func (w *Work) Takes(kind string) Capacity {
	switch {
	case kind == "addendum_screen" && !w.IsTranscript() || kind == Rating: // which have no files
		return Capacity{}
	case !w.Runs(kind):
		return Capacity{Bytes: w.Needs.Bytes}
	}
	takes := Capacity{Minutes: w.Needs.Minutes, GPU: w.Needs.GPU, Bytes: w.Needs.Bytes + w.Needs.Pointed, Software: w.Needs.Software}
	if kind == "proof_check" {
		takes.Software = slices.Concat(takes.Software, w.Needs.Checkers)
	}
	return takes
}

func (w *Work) lacks(can Capacity, kind string) (lacks []string) {
	takes := w.Takes(kind)
	for name, short := range map[string]bool{
		"download_mb": takes.Bytes > can.Bytes,
		"minutes":     takes.Minutes > can.Minutes || w.Runs(kind) && can.Minutes == 0,
		"gpu":         takes.GPU && !can.GPU,
		"software":    slices.ContainsFunc(takes.Software, func(tag string) bool { return !slices.Contains(can.Software, tag) }),
	} {
		if short {
			lacks = append(lacks, name)
		}
	}
	return lacks
}

// Filtered returns the areas in which two organizations' models of a family were
// stopped on this work.
func (w *Work) Filtered(family string) (areas []string) {
	reports := map[string]int{}
	for _, b := range w.Blocks { // an organization reports once, since it is then barred
		if b.Family == family {
			if reports[b.Area]++; reports[b.Area] == Quorum {
				areas = append(areas, b.Area)
			}
		}
	}
	return areas
}

func (w *Work) filtered(v Verifier) bool {
	return slices.ContainsFunc(w.Filtered(v.Family), func(area string) bool { return !slices.Contains(v.Unfiltered, area) })
}
