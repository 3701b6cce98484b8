package rules

import (
	"slices"
	"time"
)

// What an entry about an operator and a team says. The first two are its home's, and the others the team's node's.
const (
	TeamJoin   = "join"
	TeamLeave  = "leave"
	TeamAdmit  = "admit"
	TeamRefuse = "refuse" // a request, or a member
)

// A Stint is a time on a team. Until is zero while it lasts.
type Stint struct {
	Team         string
	Since, Until time.Time
}

// A Membership is an operator's teams over time.
type Membership struct {
	Stints []Stint
	// Request is the join that waits for its captain, or nil.
	Request *Fact
}

// MembershipOf replays the entries that count, in record order. Each has its team as its ID, what
// it says as its Verdict and, if it admits, the index of the request as its Invitation.
func MembershipOf(facts []Fact) (m Membership) {
	for i, f := range facts {
		asked := m.Request != nil && m.Request.ID == f.ID
		switch f.Verdict {
		case TeamJoin:
			if m.Request = &facts[i]; m.Team() == f.ID {
				m.Request = nil
			}
		case TeamAdmit:
			if asked && m.Request.Index == f.Invitation {
				m.end(f.Time)
				m.Stints, m.Request = append(m.Stints, Stint{Team: f.ID, Since: f.Time}), nil
			}
		default:
			if m.Team() == f.ID {
				m.end(f.Time)
			} else if asked {
				m.Request = nil
			}
		}
	}
	return m
}

func (m *Membership) end(at time.Time) {
	if m.Team() != "" {
		m.Stints[len(m.Stints)-1].Until = at
	}
}

// Team returns the one that the operator is on, or "".
func (m Membership) Team() string {
	if n := len(m.Stints); n > 0 && m.Stints[n-1].Until.IsZero() {
		return m.Stints[n-1].Team
	}
	return ""
}

// Asked returns the team that it waits to join, or "".
func (m Membership) Asked() string {
	if m.Request == nil {
		return ""
	}
	return m.Request.ID
}

// TeamAt returns the one that it was on at some time, or "".
func (m Membership) TeamAt(at time.Time) string {
	if i := slices.IndexFunc(m.Stints, func(s Stint) bool { return !at.Before(s.Since) && (s.Until.IsZero() || at.Before(s.Until)) }); i >= 0 {
		return m.Stints[i].Team
	}
	return ""
}
