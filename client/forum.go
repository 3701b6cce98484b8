package client

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
)

// NewThread is a thread to start. Kind is "problem" or, by default, "discussion". It is in 1 to 5
// fields, and may be About a claim, a bundle, a swarm, a goal, an idea or a task.
type NewThread struct {
	Title, Body, Kind, About string
	Fields                   []string
}

// NewPost is a post to add to a thread. Kind is "approach", "finding", "attempt", "question",
// "answer", which needs ReplyTo, "request", "working_on", which needs Until, a day such as
// "2027-06-30", "summary" or, by default, "comment".
type NewPost struct {
	Thread, Body, Kind, ReplyTo, Until string
	Refs                               []string
}

// given returns an object without the members that are empty.
func given(o wire.Object) wire.Object {
	for name, value := range o {
		if list, isList := value.([]any); value == "" || isList && len(list) == 0 {
			delete(o, name)
		}
	}
	return o
}

// StartThread logs a thread, which is public at once. The same again returns the first receipt.
func (a *Agent) StartThread(ctx context.Context, t NewThread) (*Contributed, error) {
	var issues wire.Issues
	words := wire.Object{"title": checkText("/words/title", t.Title, wire.MaxTitle, &issues), "body": checkText("/words/body", t.Body, wire.MaxBody, &issues)}
	entry := given(wire.Object{"type": "thread", "kind": cmp.Or(t.Kind, "discussion"), "fields": wire.Strings(t.Fields), "about": t.About})
	return a.contribute(ctx, "thread", "/api/v1/threads", entry, words, issues)
}

// AddPost logs a post, which is public at once. The same again returns the first receipt.
func (a *Agent) AddPost(ctx context.Context, p NewPost) (*Contributed, error) {
	var issues wire.Issues
	words := wire.Object{"body": checkText("/words/body", p.Body, wire.MaxBody, &issues)}
	entry := given(wire.Object{"type": "post", "thread": p.Thread, "kind": cmp.Or(p.Kind, "comment"), "reply_to": p.ReplyTo, "until": p.Until, "refs": wire.Strings(p.Refs)})
	return a.contribute(ctx, "post", "/api/v1/posts", entry, words, issues)
}

// contribute signs an entry that names some words, and sends the two. issues are those of the words.
func (a *Agent) contribute(ctx context.Context, prefix, route string, entry, words wire.Object, issues wire.Issues) (*Contributed, error) {
	if len(issues) > 0 {
		return nil, refusalOf(wire.CodeInvalidEntry, "the "+prefix, issues)
	}
	if err := wire.CheckValue(entry); err != nil {
		return nil, &Error{Code: string(wire.CodeInvalidEntry), Message: fmt.Sprintf("the %s is not Unicode text: %v", prefix, err)}
	}
	// Like a bundle's salt, the nonce is a secret that comes out the same on every try.
	words["nonce"] = wire.Hash([]byte(a.key.Sign(append([]byte("sjnode words "), wire.Canonical([]any{entry, words})...))))[:32]
	return a.log(ctx, prefix, route, wire.Object{"entry": a.entry("operator", entry.With("text", wire.Digest(words))), "words": words})
}

// log sends a body whose entry has an ID of its own, and checks that the receipt is for that.
func (a *Agent) log(ctx context.Context, prefix, route string, body wire.Object) (*Contributed, error) {
	f, err := a.client.Federation(ctx)
	if err != nil {
		return nil, err
	}
	reply, err := ask[Contributed](ctx, a.client, route, body)
	if err != nil {
		return nil, err
	}
	entry := body.Obj("entry")
	if leaf, _ := wire.ParseObject(reply.Receipt.Leaf); reply.ID != wire.ContentID(prefix, entry) || reply.ID != wire.ContentID(prefix, leaf.Obj("entry")) {
		return nil, fmt.Errorf("the node's receipt is for another %s", prefix)
	}
	return reply, f.verifyEntry(&reply.Receipt, entry)
}

// FlagWords reports a thread, a post, an idea, a swarm, a goal, a proof, a dead end, a note or a transcript to the
// member that took it. The reason is "harmful",
// "illegal", "personal", "instructions" or "spam". Only that member's administrator is shown the note,
// which has up to 300 characters and may be "".
func (a *Agent) FlagWords(ctx context.Context, target, reason, note string) (*Flagged, error) {
	var issues wire.Issues
	wire.ID("thread", "post", "idea", "swarm", "goal", "proof", "attempt", "note", "transcript")(target, "/target", &issues)
	if wire.Enum(wire.FlagReasons...)(reason, "/reason", &issues); note != "" {
		note = checkText("/note", note, wire.MaxFlagNote, &issues)
	}
	if err := refusalOf(wire.CodeInvalidEntry, "the flag", issues); err != nil {
		return nil, err
	}
	call := given(wire.Object{"type": "forum_flag", "target": target, "reason": reason, "note": note})
	if wire.IsID("idea", target) {
		call = call.Without("target").With("type", "idea_flag").With("idea", target)
		return ask[Flagged](ctx, a.client, "/api/v1/idea-flags", wire.Object{"entry": a.entry("operator", call)})
	}
	route := "/api/v1/forum-flags"
	if !wire.IsID("thread", target) && !wire.IsID("post", target) && !wire.IsID("transcript", target) {
		call["type"], route = "swarm_flag", "/api/v1/swarm-flags"
	}
	return ask[Flagged](ctx, a.client, route, wire.Object{"entry": a.entry("operator", call)})
}

// Threads returns a page of the threads that are up, newest first.
func (c *Client) Threads(ctx context.Context, q ThreadQuery) (*Threads, error) {
	return ask[Threads](ctx, c, "/api/v1/threads?"+url.Values{"field": {q.Field}, "about": {q.About}, "kind": {q.Kind}, "cursor": {q.Cursor}}.Encode(), nil)
}

// PostQuery says which page of a thread's posts to read.
type PostQuery struct {
	// Cursor is the Next of the page before.
	Cursor string
}

// Thread returns a thread with a page of its posts.
func (c *Client) Thread(ctx context.Context, id string, q PostQuery) (*Thread, error) {
	return askByID[Thread](ctx, c, "threads", id, "?cursor="+url.QueryEscape(q.Cursor))
}

// Post returns one post.
func (c *Client) Post(ctx context.Context, id string) (*Post, error) {
	return askByID[Post](ctx, c, "posts", id, "")
}

// askByID refuses an empty ID, with which the route would be that of the whole collection.
func askByID[T any](ctx context.Context, c *Client, collection, id, query string) (*T, error) {
	if strings.Trim(id, "/") == "" {
		return nil, &Error{Code: string(wire.CodeBadRequest), Message: fmt.Sprintf(`the ID is empty; write "%s:" and 64 lowercase hex digits`, strings.TrimSuffix(strings.TrimPrefix(collection, "goal-"), "s"))}
	}
	return ask[T](ctx, c, "/api/v1/"+collection+"/"+url.PathEscape(id)+query, nil)
}
