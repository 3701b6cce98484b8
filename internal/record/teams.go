package record

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	ofTeam       topic = "9" // "x_team", under the digest of its ID, and under that of ""
	ofMembership topic = "6" // what homes and teams' nodes say of an operator
	ofAsking     topic = "7" // requests to join, under the digest of the team's ID
	ofAdmissions topic = "8" // likewise
)

// TeamID returns that of the team that is started at a place. The protocol's are numbers, and
// members share no counter, so it is 48 bits of the place's hash.
func TeamID(at rules.Ref) string {
	n, _ := strconv.ParseUint(wire.Hash([]byte(at.Place()))[:12], 16, 64)
	return fmt.Sprint("team:", n+1)
}

// team files an "x_team". Its Proof is the team's ID, and its Key what two of one name would share.
func (f *filer) team(fact rules.Fact, entry wire.Object) {
	fact = f.contribution(fact, entry) // for its name
	fact.Proof, fact.Key = TeamID(fact.Ref), entry.Str("folded")
	f.file(ofTeam, wire.Digest(fact.Proof), fact)
	f.file(ofTeam, wire.Digest(""), fact)
}

// member files an "x_team_call" or an "x_team_answer".
func (f *filer) member(fact rules.Fact, entry wire.Object) {
	fact.Operator, fact.ID, fact.Verdict, fact.Invitation = entry.Str("operator"), entry.Str("team"), entry.Str("action"), entry.Uint("call")
	f.file(ofMembership, fact.Operator, fact)
	if roster, listed := map[string]topic{rules.TeamJoin: ofAsking, rules.TeamAdmit: ofAdmissions}[fact.Verdict]; listed {
		f.file(roster, wire.Digest(fact.ID), rules.Fact{Ref: fact.Ref, Time: fact.Time, Operator: fact.Operator})
	}
}

// Teams returns the entry that started each, oldest first.
func (r *Record) Teams() ([]rules.Fact, error) {
	return whole(r, func() ([]rules.Fact, error) { return r.facts(ofTeam, wire.Digest("")) })
}

// Team returns the entry that started one, or nil.
func (r *Record) Team(id string) (*rules.Fact, error) {
	return whole(r, func() (*rules.Fact, error) {
		facts, err := r.firstFacts(ofTeam, wire.Digest(id), 1)
		if len(facts) == 0 {
			return nil, err
		}
		team, err := r.earliest(facts)
		return &team, err
	})
}

// Membership returns an operator's teams. Only its home can ask or leave for it, and only a team's
// own node can admit or refuse.
func (r *Record) Membership(o *rules.Operator) (rules.Membership, error) {
	return whole(r, func() (rules.Membership, error) {
		facts, err := r.facts(ofMembership, o.ID)
		homes, teams := r.Homes(o), map[string]*rules.Fact{}
		facts = slices.DeleteFunc(facts, func(f rules.Fact) bool {
			if f.Type == "x_team_call" {
				return !slices.Contains(homes, f.Log)
			}
			if _, known := teams[f.ID]; !known && err == nil {
				teams[f.ID], err = r.Team(f.ID)
			}
			return teams[f.ID] == nil || teams[f.ID].Log != f.Log
		})
		return rules.MembershipOf(facts), err
	})
}

// Admissions returns the operator of each that a team's node has made, oldest first.
func (r *Record) Admissions(team *rules.Fact) ([]string, error) {
	return r.roster(ofAdmissions, team, func(f rules.Fact) bool { return f.Log == team.Log })
}

// Applicants returns the operator of each request to join a team, oldest first.
func (r *Record) Applicants(team *rules.Fact) ([]string, error) {
	return r.roster(ofAsking, team, func(rules.Fact) bool { return true })
}

func (r *Record) roster(t topic, team *rules.Fact, counts func(rules.Fact) bool) ([]string, error) {
	return whole(r, func() (operators []string, err error) {
		facts, err := r.facts(t, wire.Digest(team.Proof))
		for _, f := range facts {
			if counts(f) {
				operators = append(operators, f.Operator)
			}
		}
		return operators, err
	})
}
