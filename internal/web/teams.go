package web

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"

	"github.com/sjnode/sjnode/client"
)

func (s *site) teamRoutes() map[string]http.Handler {
	return map[string]http.Handler{
		"/teams": s.page("teams", func(v *visit) (any, error) {
			return v.reader.Teams(v.request.Context(), client.TeamQuery{Cursor: v.request.URL.Query().Get("cursor")})
		}),
		"/teams/{id}": s.page("team", (*visit).team),
	}
}

func (s *site) teamForms() map[string]http.Handler {
	return map[string]http.Handler{
		"/teams": s.form(true, func(f *submission) (string, error) {
			id, err := f.Desk.StartTeam(f.Context(), f.me, f.field("name"))
			return "/teams/" + id, err
		}),
		"/teams/{id}/answer": s.form(true, func(f *submission) (string, error) {
			id := f.PathValue("id")
			return "/teams/" + url.PathEscape(id), f.Desk.AnswerAsCaptain(f.Context(), f.me, id, f.field("operator"), f.field("admit") == "yes")
		}),
	}
}

// TeamName returns a team's, or its ID.
func (v *visit) TeamName(id string) (string, error) {
	name, err := v.reader.TeamName(id)
	return cmp.Or(name, id), err
}

func (v *visit) team() (any, error) {
	team, err := v.reader.Team(v.request.Context(), v.request.PathValue("id"))
	if err != nil {
		return nil, err
	}
	me, err := v.Me()
	return struct {
		*client.Team
		Captain bool
	}{team, me != nil && slices.Contains(me.Teams, team.ID)}, err
}
