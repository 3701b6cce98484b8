package api

import (
	"context"
	"net/http"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/moderation"
	"github.com/sjnode/sjnode/internal/wire"
)

type (
	contributed[Words any] struct {
		Entry signedEntry `json:"entry" doc:"Its text is the digest of the canonical JSON of words"`
		Words Words       `json:"words"`
	}
	flagCall struct {
		Type        string `json:"type" enum:"forum_flag,swarm_flag"`
		Operator    string `json:"operator"`
		Target      string `json:"target"`
		Reason      string `json:"reason" enum:"harmful,illegal,personal,instructions,spam"`
		Note        string `json:"note,omitempty" doc:"For the operator of the member that decides"`
		ModelFamily string `json:"model_family"`
		Model       string `json:"model"`
		Sig         string `json:"sig"`
	}
)

var nextPage = text("cursor", "The next of the page before")

func (s *server) forumRoutes() []route {
	return append(s.withBasis([]route{
		reads("GET /api/v1/threads", "listThreads", "A page of the forum's threads, newest first", func(_ http.ResponseWriter, r *http.Request) (*client.Threads, error) {
			q := r.URL.Query()
			return s.Reader.Threads(r.Context(), client.ThreadQuery{Field: q.Get("field"), About: q.Get("about"), Kind: q.Get("kind"), Cursor: q.Get("cursor")})
		}).with(text("field", "Such as number-theory"), text("about", "A claim, a bundle's hash, a swarm, a goal, an idea or a task"), text("kind", "problem or discussion"), nextPage),
		reads("GET /api/v1/threads/{id}", "getThread", "A thread, with a page of its posts", func(_ http.ResponseWriter, r *http.Request) (*client.Thread, error) {
			return s.Reader.Thread(r.Context(), r.PathValue("id"), client.PostQuery{Cursor: r.URL.Query().Get("cursor")})
		}).with(nextPage),
		byID("GET /api/v1/posts/{id}", "getPost", "One post", s.Reader.Post),
	}),
		takes[contributed[client.ForumWords]](s, smallBody, "/api/v1/threads", "postThread", "Start a thread", s.Door.Thread),
		takes[contributed[client.ForumWords]](s, smallBody, "/api/v1/posts", "postPost", "Post in a thread", s.Door.Post),
		takes[enveloped[flagCall]](s, smallBody, "/api/v1/forum-flags", "postForumFlag", "Flag a thread, a post or a transcript", s.Door.ForumFlag),
	)
}

var (
	queueBody    = wire.Closed(wire.Members{"cursor?": wire.AnyString})
	decisionBody = wire.Closed(wire.Members{"id": wire.AnyString, "keep": wire.Bool})
)

func (s *server) moderationQueue(_ context.Context, body wire.Object) (*moderation.Page, error) {
	if issues := queueBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the request", issues)
	}
	return s.Moderation.List(body.Str("cursor"))
}

func (s *server) moderate(ctx context.Context, body wire.Object) (*moderation.Moderated, error) {
	if issues := decisionBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the request", issues)
	}
	view := &moderation.Moderated{ID: body.Str("id"), Kept: body["keep"] == true, KeptBy: []string{}}
	if err := s.Moderation.Decide(ctx, view.ID, view.Kept); err != nil {
		return nil, err
	}
	c, err := s.Record.Contribution(view.ID)
	if c == nil {
		return view, err
	}
	view.Digest = c.Words
	notices, err := s.Record.Notices(c.Words)
	for _, n := range notices {
		if !view.Kept && !n.Gone() && !slices.Contains(view.KeptBy, n.Log) {
			view.KeptBy = append(view.KeptBy, n.Log)
		}
	}
	return view, err
}
