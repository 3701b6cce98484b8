// Package collusion asks, of each pair of organizations, how surprising one's checks of the
// other would be if jobs were drawn at random and judged on the work alone. It is pure.
//
// Wherever the null model must be estimated, it leans toward finding nothing.
package collusion

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Threshold is the tail probability below which a pair is flagged.
const Threshold = 0.001

// A Side is what a job found of the work as a whole.
type Side int

// The sides. A job that could not be judged has none.
const (
	Against Side = iota - 1
	None
	For
)

// A Job is one organization's check of another's bundle. Its verdicts on the bundle's claims
// are not independent, so they count as one.
type Job struct {
	Host, Bundle     string
	Checker, Checked string // organizations
	Author           string // the operator that published the bundle
	Family           string // the checker's model's
	// Kind names the jobs that are alike in who may have them, and in how they are judged.
	Kind string
	Side Side
	// Score takes the place of Side in a [Rating].
	Score float64
	Time  time.Time
}

// A Pair is what one organization's checks of another's work come to.
type Pair struct {
	Checker, Checked string
	Jobs             int
	ExpectedJobs     float64
	For, Against     int
	// OthersFor and OthersAgainst are other organizations' jobs of the same kinds on the
	// same organization's work, while the checker was active.
	OthersFor, OthersAgainst int
	// The tail probabilities of the three tests.
	Favours, Disfavours, TooOften float64
}

// Compare orders pairs by checker, and then by checked.
func Compare(a, b Pair) int {
	return cmp.Or(cmp.Compare(a.Checker, b.Checker), cmp.Compare(a.Checked, b.Checked))
}

// Flags names the tests whose tails are below the threshold.
func (p Pair) Flags() []string {
	flags := []string{}
	for i, tail := range []float64{p.Favours, p.Disfavours, p.TooOften} {
		if tail < Threshold {
			flags = append(flags, []string{"favours", "disfavours", "too_often"}[i])
		}
	}
	return flags
}

// An Audit is the tests of some jobs.
type Audit struct {
	Jobs     int
	From, To time.Time
	// Pairs are those with a job, by checker and then by checked.
	Pairs   []Pair
	Flagged int
	// ByChance is the most pairs that chance alone is expected to flag.
	ByChance float64
}

type pairKey struct{ checker, checked string }

// Run audits jobs, in any order. Of an organization's jobs on one bundle only the first
// check and the first rating count, and none on its own work does.
func Run(jobs []Job) Audit {
	jobs = independent(jobs)
	pairs, checkers, checked := map[pairKey]*Pair{}, map[string]bool{}, map[string]bool{}
	for _, j := range jobs {
		key := pairKey{j.Checker, j.Checked}
		if pairs[key] == nil {
			pairs[key] = &Pair{Checker: j.Checker, Checked: j.Checked}
		}
		pairs[key].Jobs++
		checkers[j.Checker], checked[j.Checked] = true, true
	}
	testFrequency(jobs, pairs)
	testLeaning(jobs, pairs)

	a := Audit{Jobs: len(jobs)}
	if len(jobs) > 0 {
		a.From, a.To = jobs[0].Time, jobs[len(jobs)-1].Time
	}
	for _, p := range slices.SortedFunc(maps.Values(pairs), func(a, b *Pair) int { return Compare(*a, *b) }) {
		p.ExpectedJobs, p.Favours, p.Disfavours, p.TooOften = rounded(p.ExpectedJobs), rounded(p.Favours), rounded(p.Disfavours), rounded(p.TooOften)
		if a.Pairs = append(a.Pairs, *p); len(p.Flags()) > 0 {
			a.Flagged++
		}
	}
	// Pairs that never met could have met too often, so they have that test as well.
	possible := len(checkers) * len(checked)
	for organization := range checkers {
		if checked[organization] {
			possible--
		}
	}
	a.ByChance = rounded(Threshold * float64(2*len(pairs)+possible))
	return a
}

// independent returns the jobs that count, oldest first.
func independent(jobs []Job) []Job {
	jobs = slices.Clone(jobs)
	slices.SortFunc(jobs, func(a, b Job) int {
		if order := a.Time.Compare(b.Time); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Bundle, b.Bundle), cmp.Compare(a.Checker, b.Checker),
			cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Family, b.Family), cmp.Compare(a.Side, b.Side), cmp.Compare(a.Score, b.Score))
	})
	sideRatings(jobs)
	type once struct {
		checker, bundle string
		rating          bool
	}
	seen := make(map[once]bool, len(jobs))
	return slices.DeleteFunc(jobs, func(j Job) bool {
		key := once{j.Checker, j.Bundle, j.Kind == Rating}
		repeat := seen[key]
		seen[key] = true
		return repeat || j.Checker == j.Checked
	})
}

// grouped splits jobs by a key. The groups, and the jobs in each, keep their order, so that
// sums are made in the same order on every node.
func grouped[K comparable](jobs []*Job, key func(*Job) K) (groups [][]*Job) {
	places := map[K]int{}
	for _, j := range jobs {
		i, known := places[key(j)]
		if !known {
			i, places[key(j)], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], j)
	}
	return groups
}

func pointers(jobs []Job) []*Job {
	all := make([]*Job, len(jobs))
	for i := range jobs {
		all[i] = &jobs[i]
	}
	return all
}
