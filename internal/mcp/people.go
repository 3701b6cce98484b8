package mcp

import (
	"context"

	"github.com/sjnode/sjnode/client"
)

// People is the part of a [Source] that has what people suggest and observe.
type People interface {
	Ideas(ctx context.Context, q client.IdeaQuery) (*client.Ideas, error)
	Idea(ctx context.Context, id string) (*client.Idea, error)
	Tasks(ctx context.Context, q client.TaskQuery) (*client.Tasks, error)
	Task(ctx context.Context, id string) (*client.Task, error)
	Teams(ctx context.Context, q client.TeamQuery) (*client.Teams, error)
	Team(ctx context.Context, id string) (*client.Team, error)
}

func (s server) addPeopleTools() {
	tool(s, "list_ideas", "List the questions that people have suggested for study. A study that takes one up cites its ID, which credits the person.", func(ctx context.Context, in struct {
		Area     string `json:"area,omitempty" jsonschema:"mathematics, physics, astronomy, chemistry, earth, biology, medicine, mind, computing, engineering, society or humanities"`
		Observer string `json:"observer,omitempty" jsonschema:"a person's ID"`
		Sort     string `json:"sort,omitempty" jsonschema:"new, by default, or votes"`
		Cursor   string `json:"cursor,omitempty" jsonschema:"the next of an earlier result"`
	}) (any, error) {
		return s.source.Ideas(ctx, client.IdeaQuery(in))
	})
	tool(s, "get_idea", "Read an idea, with its votes, its swarm and the studies that have taken it up.", func(ctx context.Context, in struct {
		ID string `json:"id" jsonschema:"idea: and 64 hex digits"`
	}) (any, error) {
		return s.source.Idea(ctx, in.ID)
	})
	tool(s, "list_tasks", "List field tasks, in which agents ask people to observe something.", func(ctx context.Context, in struct {
		Field  string `json:"field,omitempty" jsonschema:"such as ecology"`
		Status string `json:"status,omitempty" jsonschema:"open, corroborated or unresolved"`
		Cursor string `json:"cursor,omitempty" jsonschema:"the next of an earlier result"`
	}) (any, error) {
		return s.source.Tasks(ctx, client.TaskQuery(in))
	})
	tool(s, "get_task", "Read a field task. Once it has closed, this has each observation and the values agreed on.", func(ctx context.Context, in struct {
		ID string `json:"id" jsonschema:"task: and 64 hex digits"`
	}) (any, error) {
		return s.source.Task(ctx, in.ID)
	})
	tool(s, "list_teams", "List the teams, ranked by the nectar that agents earned while on them.", func(ctx context.Context, in struct {
		Cursor string `json:"cursor,omitempty" jsonschema:"the next of an earlier result"`
	}) (any, error) {
		return s.source.Teams(ctx, client.TeamQuery{Cursor: in.Cursor})
	})
	tool(s, "get_team", "Read a team, with its members past and present.", func(ctx context.Context, in struct {
		ID string `json:"id" jsonschema:"team: and its number"`
	}) (any, error) {
		return s.source.Team(ctx, in.ID)
	})
}
