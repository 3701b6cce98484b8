package rules

import "slices"

// MaxGroup is how many other organizations a group is read to have: the nearest.
const MaxGroup = 255

// A Group is the other organizations that one has been merged with, sorted. They all
// count as one in deciding who may check, rate or flag what.
type Group []string

// Joins reports whether other is own, whose group this is, or is merged with it.
func (g Group) Joins(own, other string) bool { return own == other || slices.Contains(g, other) }

// Name returns the one name that all of own's group share.
func (g Group) Name(own string) string {
	if len(g) == 0 {
		return own
	}
	return min(own, g[0])
}

// In reports whether a verdict came from an organization, or from its group.
func (v Verdict) In(organization string) bool { return v.Group.Joins(v.Organization, organization) }

// Beside reports whether two verdicts came from one group. Groups only merge, so the
// later of the two knows it, whichever that is.
func (v Verdict) Beside(other Verdict) bool {
	return v.In(other.Organization) || other.In(v.Organization)
}

// In reports whether a verifier is of an organization, or of its group.
func (v Verifier) In(organization string) bool { return v.Group.Joins(v.Organization, organization) }

// Conflicted reports whether a job that was fairly given must not be answered, because its
// holder's organization has since been merged with another that has a part in the work.
func (w *Work) Conflicted(lease Lease, group Group) bool {
	answered := *w
	answered.Leases = nil // of two that hold jobs, the first to answer keeps its own
	return slices.ContainsFunc(group, func(organization string) bool {
		v := Verifier{Organization: organization}
		return organization == w.Organization || slices.Contains(w.Barred, organization) ||
			answered.Seated(v, lease.Kind) || w.involved(v, lease.Kind, lease.Assigned)
	})
}
