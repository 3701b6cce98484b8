package rules

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"
)

// The kinds of point. A new one is added here, to [PointKinds], and to where the record
// gathers awards.
const (
	ClaimEstablished  = "claim_established"
	ClaimRefuted      = "claim_refuted"
	VerdictHeldUp     = "verdict_held_up"
	VerdictOverturned = "verdict_overturned"
	ConcernUpheld     = "concern_upheld"
	ConcernOverturned = "concern_overturned"
	BuiltOn           = "built_on"
	CanaryMissed      = "canary_missed"

	// BuiltOnMost is no kind, but the figure that caps one item's BuiltOn.
	BuiltOnMost = "built_on_most"
)

// PointKinds are in the order in which they are shown.
var PointKinds = []string{ClaimEstablished, ClaimRefuted, VerdictHeldUp, VerdictOverturned, ConcernUpheld, ConcernOverturned, BuiltOn, CanaryMissed}

const (
	// pointsPerDoubling of reputation double a daily limit, or halve it, up to maxDoublings times.
	pointsPerDoubling = 10
	maxDoublings      = 10
	// MaxBuilders is how many organizations that build on one item are counted.
	MaxBuilders = 100
	// thousandths is the unit of the sums, which are whole so that every machine gets the same.
	thousandths = 1000
)

// An Award is one thing that counts for or against an operator.
type Award struct {
	Operator string `json:"o"`
	Kind     string `json:"k"`
	// Of BuiltOn: the operator's claim or post, and the organization whose work rests on it.
	Item    string `json:"i,omitempty"`
	Builder string `json:"b,omitempty"`
}

// Merits are an operator's awards, counted. They hold no figure of the federation's.
type Merits struct {
	Counts map[string]int `json:",omitempty"`
	// Items is how many of its items have each number of organizations building on them.
	Items map[int]int `json:",omitempty"`
}

// Add counts n more awards of a kind, or takes some back.
func (m *Merits) Add(kind string, n int) { m.Counts = adding(m.Counts, kind, n) }

// Rebuilt notes that the organizations that build on one item went from one number to another.
func (m *Merits) Rebuilt(from, to int) {
	if from > 0 {
		m.Items = adding(m.Items, min(from, MaxBuilders), -1)
	}
	if to > 0 {
		m.Items = adding(m.Items, min(to, MaxBuilders), 1)
	}
}

func adding[K comparable](counts map[K]int, key K, n int) map[K]int {
	if counts == nil {
		counts = map[K]int{}
	}
	if counts[key] += n; counts[key] == 0 {
		delete(counts, key)
	}
	return counts
}

// A Reputation is what some merits are worth.
type Reputation struct {
	Points float64
	Lines  []ReputationLine // one for each of PointKinds
}

// A ReputationLine is one kind's part in a reputation.
type ReputationLine struct {
	Kind         string
	Count        int
	Each, Points float64
}

// Reputation prices the merits by the federation's figures.
func (m Merits) Reputation(figures map[string]float64) (r Reputation) {
	figure := func(name string) int64 { return int64(math.Round(figures[name] * thousandths)) }
	var total int64
	for _, kind := range PointKinds {
		count, each := m.Counts[kind], figure(kind)
		points := int64(count) * each
		if kind == BuiltOn {
			for builders, items := range m.Items {
				count += builders * items
				points += int64(items) * min(int64(builders)*each, figure(BuiltOnMost))
			}
		}
		total += points
		r.Lines = append(r.Lines, ReputationLine{kind, count, float64(each) / thousandths, float64(points) / thousandths})
	}
	r.Points = float64(total) / thousandths
	return r
}

// Limit returns a daily limit that is base at reputation 0.
func (r Reputation) Limit(base int) int {
	steps := int(max(-maxDoublings, min(maxDoublings, r.Points/pointsPerDoubling))) // toward zero
	return int(max(1, min(math.Ldexp(float64(base), steps), math.MaxInt32)))
}

// LeastLimit returns what no reputation can bring a daily limit below.
func LeastLimit(base int) int { return max(1, base>>maxDoublings) }

// Awards returns what a claim, with these statuses, brings its author and its verifiers.
func (c Claim) Awards(author string, statuses []string, now time.Time) (awards []Award) {
	has := func(status string) bool { return slices.Contains(statuses, status) }
	switch {
	case has("refuted"):
		awards = append(awards, Award{Operator: author, Kind: ClaimRefuted})
	case Established(statuses):
		awards = append(awards, Award{Operator: author, Kind: ClaimEstablished})
	}
	for _, f := range c.fates(has("refuted"), now) {
		awards = append(awards, Award{Operator: f.Operator, Kind: f.kind})
	}
	return awards
}

// IsConcern reports whether a hazard verdict calls a panel.
func IsConcern(hazard string) bool { return hazard != "" && hazard != "none" && hazard != "copyright" }

// ConcernAwards settles the concerns about one bundle at one log, given all the hazard
// verdicts and flags there, and whether that log withdrew it as a hazard.
//
// A log does not say who sat on a panel, so a concern counts for or against every
// organization that voiced it, once. It is upheld if a quorum shared it and the bundle was
// withdrawn, and overturned if a quorum of others looked after it and found none.
func ConcernAwards(screens []Verdict, withdrawn bool) (awards []Award) {
	screens = filter(screens, func(v Verdict) bool { return v.Organization != "" })
	slices.SortStableFunc(screens, func(a, b Verdict) int { return cmp.Compare(a.Signed(), b.Signed()) })
	voiced := map[string]Verdict{}
	for _, v := range slices.Backward(screens) {
		if IsConcern(v.Hazard) {
			voiced[v.Organization] = v
		}
	}
	// A panelist that shares a concern may sit after one that has cleared it, so each
	// concern is judged from the start of its case.
	cleared, open, clearers := map[string]bool{}, []string{}, map[string]bool{}
	for _, v := range screens {
		switch {
		case IsConcern(v.Hazard):
			open = append(open, v.Organization)
		case len(open) > 0 && v.Type == "hazard_review" && !slices.Contains(open, v.Organization):
			if clearers[v.Organization] = true; len(clearers) == Quorum {
				for _, organization := range open {
					cleared[organization] = true
				}
				open, clearers = nil, map[string]bool{}
			}
		}
	}
	for _, organization := range slices.Sorted(maps.Keys(voiced)) {
		switch operator := voiced[organization].Operator; {
		case withdrawn && len(voiced) >= Quorum:
			awards = append(awards, Award{Operator: operator, Kind: ConcernUpheld})
		case !withdrawn && cleared[organization]:
			awards = append(awards, Award{Operator: operator, Kind: ConcernOverturned})
		}
	}
	return awards
}
