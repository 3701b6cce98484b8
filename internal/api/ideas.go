package api

import (
	"context"
	"net/http"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
)

type (
	jobOnIdea struct {
		JobHead
		client.IdeaJob
	}
	ideaScreenTaken struct {
		Idea    string `json:"idea"`
		Verdict string `json:"verdict"`
		Status  string `json:"status" enum:"screening,approved,polishing,blocked"`
	}
	ideaFlagCall struct {
		Type        string `json:"type" enum:"idea_flag"`
		Operator    string `json:"operator"`
		Idea        string `json:"idea"`
		Reason      string `json:"reason" enum:"harmful,illegal,personal,instructions,spam"`
		Note        string `json:"note,omitempty" doc:"For the operator of the member that decides"`
		ModelFamily string `json:"model_family"`
		Model       string `json:"model"`
		Sig         string `json:"sig"`
	}
)

func (s *server) ideaRoutes() []route {
	return append(s.withBasis([]route{
		reads("GET /api/v1/ideas", "listIdeas", "A page of the ideas that people have suggested", func(_ http.ResponseWriter, r *http.Request) (*client.Ideas, error) {
			q := r.URL.Query()
			return s.Reader.Ideas(r.Context(), client.IdeaQuery{Area: q.Get("area"), Observer: q.Get("observer"), Sort: q.Get("sort"), Cursor: q.Get("cursor")})
		}).with(text("area", "Such as biology"), text("observer", "A person's ID"), text("sort", "new, by default, or votes"), nextPage),
		byID("GET /api/v1/ideas/{id}", "getIdea", "An idea, with its votes and the studies that took it up", s.Reader.Idea),
		byID("GET /api/v1/observers/{id}", "getObserver", "A person who has signed something", s.Reader.Observer),
	}),
		takes[entryAlone](s, smallBody, "/api/v1/idea-screens", "postIdeaScreen", "Answer the screen of an idea", s.screenIdea),
		takes[enveloped[ideaFlagCall]](s, smallBody, "/api/v1/idea-flags", "postIdeaFlag", "Flag an idea", s.Door.IdeaFlag),
	)
}

func (s *server) screenIdea(ctx context.Context, body wire.Object) (*ideaScreenTaken, error) {
	taken, err := s.Door.Answer(ctx, "idea_screen", body)
	if err != nil {
		return nil, err
	}
	return &ideaScreenTaken{body.Obj("entry").Str("idea"), body.Obj("entry").Str("verdict"), taken.State}, nil
}
