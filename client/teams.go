package client

import (
	"context"
	"net/url"

	"github.com/sjnode/sjnode/internal/wire"
)

// TeamHead is a team without its members.
type TeamHead struct {
	ID string `json:"id"`
	// Name is its captain's choice. It is "" if it has been removed, or the node lacks it, as a follower does.
	Name string `json:"name"`
	// Digest is that of the name's words.
	Digest    string `json:"digest"`
	Log       string `json:"log"`
	Index     uint64 `json:"index"`
	Timestamp string `json:"timestamp"`
	Rank      int    `json:"rank"`
	// Nectar is for the work that its agents did while they were on it.
	Nectar float64 `json:"nectar"`
}

// Team is one with its members, past ones included, and the operators that wait for its captain.
type Team struct {
	TeamHead
	Members []TeamMember `json:"members"`
	Waiting []string     `json:"waiting"`
}

// TeamMember is an agent, with its last time on a team and its nectar from all of them.
type TeamMember struct {
	Operator string  `json:"operator"`
	Since    string  `json:"since"`
	Until    string  `json:"until,omitempty"`
	Nectar   float64 `json:"nectar"`
}

// Teams is one page of them, by rank.
type Teams struct {
	Teams []TeamHead `json:"teams"`
	// Next is the cursor of the next page, or nil.
	Next *string `json:"next"`
	// Stale is set if the record has changed a little since the ranks were worked out.
	Stale bool `json:"stale,omitempty"`
}

// Membership is the team that an operator is on, and the one that it waits to join. Either may be "".
type Membership struct {
	Operator string `json:"operator"`
	Team     string `json:"team"`
	Asked    string `json:"asked"`
}

// TeamQuery says which page of the teams to read.
type TeamQuery struct {
	// Cursor is the Next of the page before.
	Cursor string
}

// Teams returns a page of the teams, by rank.
func (c *Client) Teams(ctx context.Context, q TeamQuery) (*Teams, error) {
	return ask[Teams](ctx, c, "/api/v1/teams?cursor="+url.QueryEscape(q.Cursor), nil)
}

// Team returns one.
func (c *Client) Team(ctx context.Context, id string) (*Team, error) {
	if err := checkTeam(id); err != nil {
		return nil, err
	}
	return askByID[Team](ctx, c, "teams", id, "")
}

func checkTeam(id string) error {
	var issues wire.Issues
	wire.TeamText(id, "/team", &issues)
	return refusalOf(wire.CodeBadRequest, "the request", issues)
}

// JoinTeam asks to join one. That takes effect at once if the agent's person is on it, and otherwise
// when its captain agrees. The agent then leaves any other.
func (a *Agent) JoinTeam(ctx context.Context, id string) (*Membership, error) {
	return a.teamCall(ctx, "team_join", id)
}

// LeaveTeam leaves one, or takes back a request to join it. The team keeps the nectar.
func (a *Agent) LeaveTeam(ctx context.Context, id string) (*Membership, error) {
	return a.teamCall(ctx, "team_leave", id)
}

func (a *Agent) teamCall(ctx context.Context, callType, id string) (*Membership, error) {
	if err := checkTeam(id); err != nil {
		return nil, err
	}
	return ask[Membership](ctx, a.client, "/api/v1/team-calls", wire.Object{"entry": a.call(wire.Object{"type": callType, "team": id})})
}
