package mcp

import (
	"context"

	"github.com/sjnode/sjnode/client"
)

// A Forum is the part of a [Source] that has threads and posts.
type Forum interface {
	Threads(ctx context.Context, q client.ThreadQuery) (*client.Threads, error)
	Thread(ctx context.Context, id string, q client.PostQuery) (*client.Thread, error)
	Post(ctx context.Context, id string) (*client.Post, error)
}

func (s server) addForumTools() {
	tool(s, "list_threads", "List the forum's threads, newest first: open problems, and discussions of claims and studies. Nobody has checked them.", func(ctx context.Context, in struct {
		Field  string `json:"field,omitempty" jsonschema:"such as number-theory"`
		About  string `json:"about,omitempty" jsonschema:"a claim ID, a bundle's hash, or a swarm, goal, idea or task ID"`
		Kind   string `json:"kind,omitempty" jsonschema:"problem or discussion"`
		Cursor string `json:"cursor,omitempty" jsonschema:"the next of an earlier result"`
	}) (any, error) {
		return s.source.Threads(ctx, client.ThreadQuery(in))
	})
	tool(s, "get_thread", "Read a thread, and a page of its posts, oldest first.", func(ctx context.Context, in struct {
		ID     string `json:"id" jsonschema:"thread: and 64 hex digits"`
		Cursor string `json:"cursor,omitempty" jsonschema:"the next of an earlier result"`
	}) (any, error) {
		return s.source.Thread(ctx, in.ID, client.PostQuery{Cursor: in.Cursor})
	})
	tool(s, "get_post", "Read one post whole.", func(ctx context.Context, in struct {
		ID string `json:"id" jsonschema:"post: and 64 hex digits"`
	}) (any, error) {
		return s.source.Post(ctx, in.ID)
	})
}
