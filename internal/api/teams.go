package api

import (
	"net/http"

	"github.com/sjnode/sjnode/client"
)

type teamCall struct {
	Call
	Type string `json:"type" enum:"team_join,team_leave"`
	Team string `json:"team"`
}

func (s *server) teamRoutes() []route {
	return append(s.withBasis([]route{
		reads("GET /api/v1/teams", "listTeams", "A page of the teams, ranked by nectar", func(_ http.ResponseWriter, r *http.Request) (*client.Teams, error) {
			return s.Reader.Teams(r.Context(), client.TeamQuery{Cursor: r.URL.Query().Get("cursor")})
		}).with(nextPage),
		byID("GET /api/v1/teams/{id}", "getTeam", "A team, with its members", s.Reader.Team),
	}),
		takes[enveloped[teamCall]](s, smallBody, "/api/v1/team-calls", "postTeamCall", "Ask to join a team, or leave one", s.Door.TeamCall),
	)
}
