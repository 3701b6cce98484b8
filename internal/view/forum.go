package view

import (
	"cmp"
	"context"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxPostCount is as far as a thread's posts are counted.
const maxPostCount = 1000

const (
	pageThreads = 20
	pagePosts   = 50
)

// contribution returns the one with an ID of some prefix.
func (r *Reader) contribution(id, prefix string) (*rules.Contribution, error) {
	if err := checkID(id, prefix); err != nil {
		return nil, err
	}
	c, err := r.Record.Contribution(id)
	if c == nil && err == nil {
		err = notFound(prefix)
	}
	return c, err
}

func contributionView(c *rules.Contribution) client.Contribution {
	return client.Contribution{
		ID: c.ID, Operator: c.Operator, ModelFamily: c.Entry.Str("model_family"), Model: c.Entry.Str("model"),
		Log: c.Log, Index: c.Index, Timestamp: wire.FormatTime(c.Time), Digest: c.Words, State: c.State, Reason: c.Reason,
	}
}

// wordsOf returns nil unless a contribution's words may be read here. Another log's intake is
// not ours to rely on, so they must also fit a schema.
func (r *Reader) wordsOf(c *rules.Contribution, schema wire.Schema) (wire.Object, error) {
	words, err := r.Words.Visible(c.Notice)
	if words == nil || len(schema.Check(words)) > 0 {
		return nil, err
	}
	return words, err
}

func (r *Reader) forumWords(c *rules.Contribution, schema wire.Schema) (*client.ForumWords, error) {
	words, err := r.wordsOf(c, schema)
	if words == nil {
		return nil, err
	}
	return &client.ForumWords{Title: words.Str("title"), Body: words.Str("body"), Nonce: words.Str("nonce")}, nil
}

func (r *Reader) threadView(c *rules.Contribution) (t client.ThreadHead, err error) {
	t = client.ThreadHead{Contribution: contributionView(c), Kind: c.Entry.Str("kind"), Fields: c.Entry.Strs("fields"), About: c.Entry.Str("about")}
	if t.Words, err = r.forumWords(c, wire.ThreadWords); err == nil {
		t.PostCount, err = r.Record.Count(record.Posts(c.ID), maxPostCount)
	}
	return t, err
}

func (r *Reader) postView(c *rules.Contribution) (p client.Post, err error) {
	p = client.Post{
		Contribution: contributionView(c), Thread: c.Entry.Str("thread"), Kind: c.Entry.Str("kind"),
		ReplyTo: c.Entry.Str("reply_to"), Refs: append([]string{}, c.Entry.Strs("refs")...), Until: c.Entry.Str("until"),
	}
	p.Words, err = r.forumWords(c, wire.PostWords)
	return p, err
}

// paged shows a page of a roll.
func paged[T any](r *Reader, roll record.Roll, cursor string, most int, keep func(*rules.Contribution) bool, show func(*rules.Contribution) (T, error)) (items []T, next *string, err error) {
	page, after, err := r.Record.Page(roll, cursor, most, keep)
	items = make([]T, len(page))
	for i := 0; i < len(page) && err == nil; i++ {
		items[i], err = show(page[i])
	}
	if after != "" {
		next = &after
	}
	return items, next, err
}

func everyOne(*rules.Contribution) bool { return true }

// checkFilter refuses a parameter that is given and malformed.
func checkFilter(name, value string, schema wire.Schema) error {
	if issues := schema.Check(value); value != "" && len(issues) > 0 {
		return wire.Refuse(wire.CodeBadRequest, "the parameter %s is malformed; %s", name, issues[0].Remedy)
	}
	return nil
}

// Threads returns a page of those that are up, newest first.
func (r *Reader) Threads(_ context.Context, q client.ThreadQuery) (*client.Threads, error) {
	err := cmp.Or(checkFilter("field", q.Field, wire.Tag), checkFilter("about", q.About, wire.Subject), checkFilter("kind", q.Kind, wire.Enum(wire.ThreadKinds...)))
	if err != nil {
		return nil, err
	}
	out := new(client.Threads)
	out.Threads, out.Next, err = paged(r, record.Threads(cmp.Or(q.About, q.Field)), q.Cursor, pageThreads, func(c *rules.Contribution) bool {
		return c.State == rules.Up && (q.Field == "" || slices.Contains(c.Entry.Strs("fields"), q.Field)) && (q.Kind == "" || q.Kind == c.Entry.Str("kind"))
	}, r.threadView)
	return out, err
}

// ThreadHead returns a thread without its posts.
func (r *Reader) ThreadHead(id string) (*client.ThreadHead, error) {
	c, err := r.contribution(id, "thread")
	if err != nil {
		return nil, err
	}
	head, err := r.threadView(c)
	return &head, err
}

// Thread returns a thread with a page of its posts, from the oldest if cursor is "".
func (r *Reader) Thread(_ context.Context, id string, q client.PostQuery) (*client.Thread, error) {
	head, err := r.ThreadHead(id)
	if err != nil {
		return nil, err
	}
	out := &client.Thread{ThreadHead: *head}
	out.Posts, out.Next, err = paged(r, record.Posts(id), q.Cursor, pagePosts, everyOne, r.postView)
	return out, err
}

// Post returns one post.
func (r *Reader) Post(_ context.Context, id string) (*client.Post, error) {
	c, err := r.contribution(id, "post")
	if err != nil {
		return nil, err
	}
	post, err := r.postView(c)
	return &post, err
}
