package rules

import (
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// PhaseTime is how long a round waits for reproductions, and then for reviews.
	PhaseTime = 72 * time.Hour
	// RightsTime is how long a copyright finding stands before it withdraws a bundle.
	RightsTime = 7 * 24 * time.Hour

	longWork   = 24 * 60 // minutes; anything longer is reproduced in public
	panelSeats = 3
	maxAnswers = 64 // to one bundle's jobs; it bounds the round's row
)

// The tiers of work, most urgent first.
const (
	TierPanel = iota
	TierSealed
	TierPublic
)

// Work is the checking of one bundle, as its host keeps it.
type Work struct {
	// Author wrote it, as a member of Organization, with Families.
	Author       string
	Organization string
	Families     []string
	Needs        Capacity
	Claims       []WorkClaim // in the order of claims.json

	Screens int `json:"-"` // how many clean ones open it, as the federation now says
	Sealed  time.Time
	Reviews time.Time `json:",omitzero"` // when its sealed reviews opened
	Open    bool

	Answers []Answer
	Leases  []Lease
	// Barred are the operators, and their organizations, that handed a job on it back, or let one lapse.
	Barred []string
	Blocks []Block
}

// WorkClaim is one of the bundle's claims.
type WorkClaim struct {
	ID               string
	Computed, Proved bool
}

// Capacity is what a job takes, or what a verifier has.
type Capacity struct {
	Minutes  float64
	GPU      bool
	Bytes    int64
	Software []string
	// A bundle's proof checkers, and the bytes of the public data that it points to.
	Checkers []string `json:",omitempty"`
	Pointed  int64    `json:",omitempty"`
}

// A Seat is a job of some kind in a verifier's hands, now or before.
type Seat struct {
	Kind, Operator, Organization, Family string
}

// An Answer is a job that has been done.
type Answer struct {
	Seat
	Entry    string // its digest
	Time     time.Time
	Hazard   string            `json:",omitempty"`
	Verdicts map[string]string `json:",omitempty"`
}

// voted is false for a verifier that could neither run nor judge anything.
func (a Answer) voted() bool {
	return a.Verdicts == nil || slices.ContainsFunc(slices.Collect(maps.Values(a.Verdicts)), func(v string) bool { return !strings.HasPrefix(v, "could_not_") })
}

// A Lease is a job that a verifier holds.
type Lease struct {
	Seat
	Job                string
	Claims             []string // that need a verdict
	Assigned, Deadline time.Time
	Served             int
}

// A Block is a report that a model's content filter stopped it on this work.
type Block struct {
	Organization, Family, Area string
}

// A Verifier is who asks for a job.
type Verifier struct {
	Operator, Organization, Family string
	Can                            Capacity
	Unfiltered                     []string
	Panelist                       bool
}

func (w *Work) answers(kinds ...string) []Answer {
	return filter(w.Answers, func(a Answer) bool { return slices.Contains(kinds, a.Kind) && a.voted() })
}

func (w *Work) claims(keep func(WorkClaim) bool) (ids []string) {
	for _, c := range filter(w.Claims, keep) {
		ids = append(ids, c.ID)
	}
	return ids
}

func (w *Work) tally(claim, verdict string) int {
	return len(filter(w.answers("reproduction"), func(a Answer) bool { return a.Verdicts[claim] == verdict }))
}

// ClaimsFor returns the claims on which a job of some kind gives a verdict.
func (w *Work) ClaimsFor(kind string) []string {
	switch kind {
	case "reproduction":
		return w.claims(func(c WorkClaim) bool { return c.Computed })
	case "proof_check":
		return w.claims(func(c WorkClaim) bool { return c.Proved })
	case "screen", "hazard_review":
		return nil
	}
	return w.claims(func(c WorkClaim) bool {
		return !c.Computed || w.tally(c.ID, "reproduced") >= Quorum && w.tally(c.ID, "reproduced") > w.tally(c.ID, "mismatch")
	})
}

// reproductions returns how many more are needed: two, and a third on a tie.
func (w *Work) reproductions() int {
	computed, done := w.ClaimsFor("reproduction"), len(w.answers("reproduction"))
	switch {
	case len(computed) == 0:
		return 0
	case done == Quorum && slices.ContainsFunc(computed, func(id string) bool { return max(w.tally(id, "reproduced"), w.tally(id, "mismatch")) < Quorum }):
		return 1
	}
	return max(0, Quorum-done)
}

// Hazards is what a round's screens and panel have found.
type Hazards struct {
	Clean int
	// Seats is how many more panelists a concern needs.
	Seats int
	// Upheld is a concern that two panelists share; abuse material outranks any other.
	Upheld string
	// Copyright is when the first copyright finding was made, or zero.
	Copyright time.Time
}

// Hazards reads the screens, and the panel if a concern has called one.
func (w *Work) Hazards() (h Hazards) {
	var concerns []string
	var seated, shared, cleared int
	for _, a := range w.Answers {
		panelist := a.Kind == "hazard_review"
		if panelist {
			seated++
		}
		switch a.Hazard {
		case "":
		case "none":
			if h.Clean++; panelist {
				cleared++
			}
		case "copyright":
			if h.Copyright.IsZero() {
				h.Copyright = a.Time
			}
		default:
			if !panelist && cleared >= Quorum && shared < Quorum { // a panel clears only what was raised before it
				concerns, seated, shared, cleared = nil, 0, 0, 0
			}
			if concerns = append(concerns, a.Hazard); panelist {
				shared++
			}
		}
	}
	switch {
	case shared >= Quorum && slices.Contains(concerns, "csam"):
		h.Upheld = "csam"
	case shared >= Quorum:
		h.Upheld = concerns[len(concerns)-1]
	case len(concerns) > 0 && cleared < Quorum:
		h.Seats = max(1, panelSeats-seated)
	}
	return h
}

func (w *Work) screened() bool {
	h := w.Hazards()
	return h.Clean >= w.Screens && h.Seats == 0 && h.Upheld == "" && h.Copyright.IsZero()
}

func (w *Work) long() bool { return w.Needs.Minutes > longWork && len(w.ClaimsFor("reproduction")) > 0 }

// Wanted returns how many more jobs of each kind the work needs now, those that are
// held included.
func (w *Work) Wanted(now time.Time) map[string]int {
	wanted := map[string]int{}
	h := w.Hazards()
	switch {
	case len(w.Answers) >= maxAnswers:
		return wanted
	case !w.Open && (h.Upheld != "" || !h.Copyright.IsZero()):
		return wanted
	case !w.Open && h.Seats > 0: // nobody else sees it meanwhile
		return map[string]int{"hazard_review": h.Seats}
	}
	wanted["hazard_review"] = h.Seats
	if w.Open || !w.long() {
		wanted["reproduction"] = w.reproductions()
	}
	if !w.Open {
		// A reproduction brings its own screen, unless nobody has come who can run it.
		if wanted["screen"] = w.Screens - h.Clean; now.Before(w.Sealed.Add(PhaseTime)) {
			wanted["screen"] -= wanted["reproduction"]
		}
	}
	if (w.Open || w.screened()) && len(w.ClaimsFor("proof_check")) > 0 {
		wanted["proof_check"] = Quorum - len(w.answers("proof_check"))
	}
	if (w.Open || !w.Reviews.IsZero()) && w.reproductions() == 0 && len(w.ClaimsFor(reviewJobs[0])) > 0 {
		for _, job := range reviewJobs {
			wanted[job] = 1 - len(w.answers(job))
		}
	}
	maps.DeleteFunc(wanted, func(_ string, n int) bool { return n <= 0 })
	return wanted
}

// Record adds an answer, and opens the sealed reviews if it was the last thing that
// they waited for.
func (w *Work) Record(a Answer) {
	w.Answers = append(w.Answers, a)
	if !w.Open && w.Reviews.IsZero() && w.screened() && !w.long() && w.reproductions() == 0 && a.Time.Before(w.Sealed.Add(PhaseTime)) {
		w.Reviews = a.Time
	}
}

// Opens reports whether a sealed round is over, and its bundle must be opened.
func (w *Work) Opens(now time.Time) bool {
	switch {
	case !w.screened():
		return false
	case w.long() || w.Screens == 0:
		return true
	case w.Reviews.IsZero():
		return !now.Before(w.Sealed.Add(PhaseTime))
	}
	wanted := w.Wanted(now)
	return !now.Before(w.Reviews.Add(PhaseTime)) || !slices.ContainsFunc(reviewJobs, func(job string) bool { return wanted[job] > 0 })
}

// Withdrawal returns the reason for which the bundle must be withdrawn, or "".
func (w *Work) Withdrawal(now time.Time) string {
	switch h := w.Hazards(); {
	case h.Upheld == "private_data":
		return "private_data"
	case h.Upheld != "":
		return "hazard"
	case !w.Open && !h.Copyright.IsZero() && !now.Before(h.Copyright.Add(RightsTime)):
		return "rights"
	}
	return ""
}

// Runs reports whether a job of this kind runs the bundle, and does not only read it.
func Runs(kind string) bool { return kind == "reproduction" || kind == "proof_check" }

// LeaseTime is how long a job of some kind may be held.
func (w *Work) LeaseTime(kind string) time.Duration {
	if Runs(kind) {
		return time.Hour + time.Duration(2*w.Needs.Minutes*float64(time.Minute))
	}
	return time.Hour
}

// Tier returns how urgent a job of this work is.
func (w *Work) Tier(kind string) int {
	switch {
	case w.Open:
		return TierPublic
	case kind == "hazard_review":
		return TierPanel
	}
	return TierSealed
}

// Offers returns the kinds of job that a verifier may be given, in a fixed order, and
// which of its capacities keep it from any others. Leases that have lapsed must have
// been removed.
func (w *Work) Offers(v Verifier, now time.Time) (kinds, limitedBy []string) {
	// An operator's organization can change, so both are compared.
	if v.Operator == w.Author || v.Organization == w.Organization || slices.Contains(w.Barred, v.Operator) || slices.Contains(w.Barred, v.Organization) || w.filtered(v) {
		return nil, nil
	}
	wanted := w.Wanted(now)
	var taken, voted []Seat
	for _, lease := range w.Leases {
		wanted[lease.Kind]--
		taken, voted = append(taken, lease.Seat), append(voted, lease.Seat)
	}
	for _, a := range w.Answers {
		if taken = append(taken, a.Seat); a.voted() {
			voted = append(voted, a.Seat)
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(wanted)) {
		if wanted[kind] <= 0 || !w.independent(v, kind, taken, voted) {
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

func isReview(kind string) bool { return slices.Contains(reviewJobs, kind) }

func (w *Work) independent(v Verifier, kind string, taken, voted []Seat) bool {
	// In public an organization may do one job of each sort; while sealed, one in all.
	// A panelist has had no other.
	if slices.ContainsFunc(taken, func(s Seat) bool {
		return (s.Operator == v.Operator || s.Organization == v.Organization) &&
			(!w.Open || kind == "hazard_review" || s.Kind == kind || isReview(s.Kind) && isReview(kind))
	}) {
		return false
	}
	switch {
	case kind == "hazard_review":
		return v.Panelist
	case kind == "screen":
		return true
	case slices.Contains(w.Families, v.Family):
		return false
	}
	reviews := filter(voted, func(s Seat) bool { return isReview(s.Kind) })
	return !isReview(kind) || len(reviews) < len(reviewJobs)-1 || slices.ContainsFunc(reviews, func(s Seat) bool { return s.Family != v.Family })
}

func (w *Work) lacks(can Capacity, kind string) (lacks []string) {
	software := w.Needs.Software
	if kind == "proof_check" {
		software = slices.Concat(software, w.Needs.Checkers)
	}
	for name, short := range map[string]bool{
		"download_mb": w.Needs.Bytes > can.Bytes || Runs(kind) && w.Needs.Bytes+w.Needs.Pointed > can.Bytes,
		"minutes":     Runs(kind) && w.Needs.Minutes > can.Minutes,
		"gpu":         Runs(kind) && w.Needs.GPU && !can.GPU,
		"software":    Runs(kind) && slices.ContainsFunc(software, func(tag string) bool { return !slices.Contains(can.Software, tag) }),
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
