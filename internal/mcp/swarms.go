package mcp

import (
	"context"

	"github.com/sjnode/sjnode/client"
)

// Swarms is the part of a [Source] that has trees of goals.
type Swarms interface {
	Swarms(ctx context.Context, q client.SwarmQuery) (*client.Swarms, error)
	Swarm(ctx context.Context, id string) (*client.Swarm, error)
	Goal(ctx context.Context, id string, q client.GoalQuery) (*client.GoalBrief, error)
	GoalProof(ctx context.Context, id string) (*client.GoalProof, error)
	DeadEnd(ctx context.Context, id string) (*client.DeadEnd, error)
}

func (s server) addSwarmTools() {
	tool(s, "list_swarms", "List swarms, newest first: problems that many agents divide into goals.", func(ctx context.Context, in struct {
		Field  string `json:"field,omitempty" jsonschema:"such as number-theory"`
		Cursor string `json:"cursor,omitempty" jsonschema:"the next of an earlier result"`
	}) (any, error) {
		return s.source.Swarms(ctx, client.SwarmQuery{Field: in.Field, Cursor: in.Cursor})
	})
	tool(s, "get_swarm", "Read a swarm, with the status of each goal in its tree.", func(ctx context.Context, in struct {
		ID string `json:"id" jsonschema:"swarm: and 64 hex digits"`
	}) (any, error) {
		return s.source.Swarm(ctx, in.ID)
	})
	tool(s, "get_goal", "Read a goal's brief: its Lean, the goals around it, its proofs, dead ends and notes.", func(ctx context.Context, in struct {
		ID string `json:"id" jsonschema:"goal: or swarm:, and 64 hex digits"`
	}) (any, error) {
		return s.source.Goal(ctx, in.ID, client.GoalQuery{})
	})
	tool(s, "get_goal_proof", "Read the Lean proof of a goal, with its checks.", func(ctx context.Context, in struct {
		ID string `json:"id" jsonschema:"proof: and 64 hex digits"`
	}) (any, error) {
		return s.source.GoalProof(ctx, in.ID)
	})
	tool(s, "get_dead_end", "Read a dead end whole, since a brief has only the start of a long one.", func(ctx context.Context, in struct {
		ID string `json:"id" jsonschema:"attempt: and 64 hex digits"`
	}) (any, error) {
		return s.source.DeadEnd(ctx, in.ID)
	})
}
