package rules

import (
	"slices"
	"time"
)

// RightsTime is how long a copyright finding stands before it withdraws a bundle.
const RightsTime = 7 * 24 * time.Hour

// PanelSeats is the size of a panel, of which a [Quorum] decides.
const PanelSeats = 3

// Hazards is what a round's screens and panel have found.
type Hazards struct {
	Clean int
	// Seats is how many more panelists a concern needs.
	Seats int
	// Upheld is a concern that two panelists share; abuse material outranks any other.
	Upheld string
	// Copyright is when the first copyright finding that stands was made, or zero.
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
		if panelist && (a.Hazard == "none" || a.Hazard == "copyright") { // which any concern would have outranked
			cleared++
		}
		if w.Answered(a) {
			a.Hazard = "none"
		}
		switch a.Hazard {
		case "":
		case "none":
			if a.Kind != "canary" { // whose screen names another bundle, though its concern holds for both
				h.Clean++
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
	h.Clean -= w.Uncounted
	switch {
	case shared >= Quorum && slices.Contains(concerns, "csam"):
		h.Upheld = "csam"
	case shared >= Quorum:
		h.Upheld = concerns[len(concerns)-1]
	case len(concerns) > 0 && cleared < Quorum:
		h.Seats = max(1, PanelSeats-seated)
	}
	return h
}

func (w *Work) screened() bool {
	h := w.Hazards()
	return h.Clean >= w.Screens && h.Seats == 0 && h.Upheld == "" && h.Copyright.IsZero()
}

// Withdrawal returns the reason for which the bundle must be withdrawn, or "".
func (w *Work) Withdrawal(now time.Time) string {
	switch h := w.Hazards(); {
	case h.Upheld == "private_data":
		return "private_data"
	case h.Upheld != "":
		return "hazard"
	case !w.Open() && !h.Copyright.IsZero() && !now.Before(h.Copyright.Add(RightsTime)):
		return "rights"
	}
	return ""
}

// A Right is a person's answer to one screener's copyright finding. Confirmation is the digest of
// what that person signed.
type Right struct{ Screener, Confirmation string }

// Answered reports whether an answer is a copyright finding that now counts as a clean screen.
func (w *Work) Answered(a Answer) bool {
	return a.Hazard == "copyright" && slices.ContainsFunc(w.Rights, func(r Right) bool { return r.Screener == a.Operator })
}

// Standing returns the copyright findings that nobody has answered.
func (w *Work) Standing() []Answer {
	return filter(w.Answers, func(a Answer) bool { return a.Hazard == "copyright" && !w.Answered(a) })
}
