package rules

import (
	"slices"
	"time"
)

// A Plan is a pre-registration.
type Plan struct {
	Fact
	// Report is the first bundle that reports it, or nil.
	Report *Bundle
}

// Deadline returns the end, in UTC, of the day by which a plan is to be reported.
func Deadline(reportBy string) time.Time {
	day, _ := time.Parse(time.DateOnly, reportBy)
	return day.AddDate(0, 0, 1)
}

// Reports reports whether a bundle reports the pre-registration with an ID: it is the same
// operator's, cites it, carries its plan and was sealed after it. One that is down, or whose
// files have not been read, reports nothing.
func (b *Bundle) Reports(id string, plan Fact) bool {
	return b.Contents != nil && b.Author.ID == plan.Operator && b.Contents.Plan == plan.Plan &&
		slices.Contains(b.Contents.Registrations, id) && b.Host.Entered().After(plan.Time)
}

// State returns "awaited", "reported" or "unreported". A late report still counts.
func (p Plan) State(now time.Time) string {
	switch {
	case p.Report != nil:
		return "reported"
	case now.Before(Deadline(p.ReportBy)):
		return "awaited"
	}
	return "unreported"
}

// Late reports whether its report was sealed after its date.
func (p Plan) Late() bool {
	return p.Report != nil && !p.Report.Host.Entered().Before(Deadline(p.ReportBy))
}
