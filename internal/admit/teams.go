package admit

import (
	"cmp"
	"context"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

var (
	teamJoinBody  = callSchema("team_join", wire.Members{"team": wire.TeamText})
	teamLeaveBody = callSchema("team_leave", wire.Members{"team": wire.TeamText})
	siblingBody   = wire.Closed(wire.Members{"team": wire.TeamText, "operator": wire.ID("op"), "beside": wire.ID("op")})

	teamCalls = service[client.Membership]{"team-calls", (*Door).teamCall}
	siblings  = service[bool]{"team-siblings", (*Door).admitSibling}
)

// TeamCall takes a "team_join" or a "team_leave", which its signer's home logs.
func (d *Door) TeamCall(ctx context.Context, body wire.Object) (*client.Membership, error) {
	m, relayed, err := teamCalls.call(ctx, d, body)
	if relayed && err == nil {
		d.Identity.Refresh(ctx) // so that the sender can read its write here
	}
	return m, err
}

// team returns one that a call names, after hearing from the other members if need be.
func (d *Door) team(ctx context.Context, id string) (*rules.Fact, error) {
	team, err := lookUp(ctx, d, d.Record.Team, id)
	if team == nil && err == nil {
		err = wire.Refuse(wire.CodeNotFound, `this node knows no such team; "sjnode team list" has their IDs`)
	}
	return team, err
}

func (d *Door) teamCall(ctx context.Context, body wire.Object) (*client.Membership, error) {
	schema := teamJoinBody
	if body.Obj("entry").Type() == "team_leave" {
		schema = teamLeaveBody
	}
	call, o, err := d.caller(ctx, schema, body)
	if err == nil {
		err = d.here(o.Home)
	}
	if err != nil {
		return nil, err
	}
	d.Identity.Refresh(ctx) // with a captain's answer, which decides what the call changes
	team, err := d.team(ctx, call.Str("team"))
	if err == nil {
		err = d.People.TeamCall(ctx, o, call)
	}
	if err == nil && call.Type() == "team_join" {
		err = d.admitAtOnce(ctx, team, o)
	}
	if err != nil {
		return nil, err
	}
	m, err := d.Record.Membership(o)
	return &client.Membership{Operator: o.ID, Team: m.Team(), Asked: m.Asked()}, err
}

// admitAtOnce does so if the operator's person is on the team: as its captain, or by another agent.
// If the team's node is out of reach, the request waits like any other.
func (d *Door) admitAtOnce(ctx context.Context, team *rules.Fact, o *rules.Operator) error {
	person, err := d.People.Lister(o.ID)
	if person == nil {
		return err
	} else if slices.Contains(person.Teams, team.Proof) {
		return d.People.AnswerTeam(ctx, team, o, true)
	}
	for _, agent := range person.Agents {
		if _, on, err := d.onTeam(team, agent); err != nil || on && agent == o.ID {
			return err
		} else if on {
			if _, err := siblings.at(ctx, d, team.Log, wire.Object{"team": team.Proof, "operator": o.ID, "beside": agent}); err == nil {
				d.Identity.Refresh(ctx)
			}
			return nil
		}
	}
	return nil
}

func (d *Door) onTeam(team *rules.Fact, operator string) (*rules.Operator, bool, error) {
	o, err := d.Record.Operator(operator)
	if o == nil {
		return nil, false, err
	}
	m, err := d.Record.Membership(o)
	return o, m.Team() == team.Proof, err
}

// admitSibling takes a home's word that two of its operators are one person's.
func (d *Door) admitSibling(ctx context.Context, body wire.Object) (*bool, error) {
	if issues := siblingBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the request", issues)
	}
	d.Identity.Refresh(ctx) // with the request
	team, err := d.team(ctx, body.Str("team"))
	if err != nil {
		return nil, err
	}
	o, _, err := d.onTeam(team, body.Str("operator"))
	beside, on, besideErr := d.onTeam(team, body.Str("beside"))
	if err := cmp.Or(err, besideErr, d.here(team.Log)); err != nil {
		return nil, err
	} else if o == nil || !on || o.Home != d.sender(ctx) || beside.Home != o.Home {
		return nil, wire.Refuse(wire.CodeConflict, "only the home of both may ask this, for one that is on the team; wait for the captain")
	}
	return new(true), d.People.AnswerTeam(ctx, team, o, true)
}
