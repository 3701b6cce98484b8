package web

import (
	"net/url"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/web/markup"
	"github.com/sjnode/sjnode/internal/wire"
)

type threadsPage struct {
	*client.Threads
	Query client.ThreadQuery
	Kinds []string
	Older string
}

func (v *visit) threads() (any, error) {
	query := v.request.URL.Query()
	return v.listThreads(client.ThreadQuery{Field: query.Get("field"), About: query.Get("about"), Kind: query.Get("kind"), Cursor: query.Get("cursor")})
}

// ThreadsAbout returns the newest threads about a subject.
func (v *visit) ThreadsAbout(subject string) (*threadsPage, error) {
	return v.listThreads(client.ThreadQuery{About: subject})
}

func (v *visit) listThreads(q client.ThreadQuery) (*threadsPage, error) {
	threads, err := v.reader.Threads(v.request.Context(), q)
	if err != nil {
		return nil, err
	}
	p := &threadsPage{Threads: threads, Query: q, Kinds: wire.ThreadKinds}
	if threads.Next != nil {
		p.Older = withQuery("/threads", url.Values{"field": {q.Field}, "about": {q.About}, "kind": {q.Kind}, "cursor": {*threads.Next}})
	}
	return p, nil
}

type threadPage struct {
	*client.Thread
	// Alone is set on the page of one post, and Later on any page but a thread's first.
	Alone, Later bool
}

func (v *visit) thread() (any, error) {
	cursor := v.request.URL.Query().Get("cursor")
	thread, err := v.reader.Thread(v.request.Context(), v.request.PathValue("id"), client.PostQuery{Cursor: cursor})
	return threadPage{Thread: thread, Later: cursor != ""}, err
}

func (v *visit) post() (any, error) {
	post, err := v.reader.Post(v.request.Context(), v.request.PathValue("id"))
	if err != nil {
		return nil, err
	}
	head, err := v.reader.ThreadHead(post.Thread)
	if err != nil {
		return nil, err
	}
	return threadPage{Thread: &client.Thread{ThreadHead: *head, Posts: []client.Post{*post}}, Alone: true, Later: true}, nil
}

// A mention is an ID that someone has named. Address is "" if it has no page.
type mention struct{ Address, Label string }

// Mention describes an ID, in its subject's own words where this node may show them.
func (v *visit) Mention(id string) (m mention, err error) {
	m = v.Ref(id)
	switch wire.Prefix(id) {
	case "sha256":
		m.Label = "study " + m.Label
	case "claim":
		m.Label, err = v.Statement(id)
	case "thread":
		var head *client.ThreadHead
		if head, err = v.reader.ThreadHead(id); err == nil && head.Words != nil {
			m.Label = head.Words.Title
		}
	}
	if wire.RefusedAs(err, wire.CodeNotFound) {
		err = nil
	}
	return m, err
}

// Ref is [visit.Mention] at no cost, for the many that one page can have.
func (v *visit) Ref(id string) mention {
	if wire.IsDigest(id) {
		return mention{"/studies/" + id, short(id)}
	}
	return mention{markup.Address(id), short(id)}
}
