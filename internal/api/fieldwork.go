package api

import (
	"net/http"

	"github.com/sjnode/sjnode/client"
)

func (s *server) fieldworkRoutes() []route {
	return append(s.withBasis([]route{
		reads("GET /api/v1/tasks", "listTasks", "A page of the field tasks, newest first", func(_ http.ResponseWriter, r *http.Request) (*client.Tasks, error) {
			q := r.URL.Query()
			return s.Reader.Tasks(r.Context(), client.TaskQuery{Field: q.Get("field"), Status: q.Get("status"), Cursor: q.Get("cursor")})
		}).with(text("field", "Such as ecology"), text("status", "open, corroborated or unresolved"), nextPage),
		byID("GET /api/v1/tasks/{id}", "getTask", "A field task, with its observations and its outcome", s.Reader.Task),
	}),
		takes[entryAlone](s, smallBody, "/api/v1/tasks", "proposeTask", "Propose a field task, for this node's administrator to approve", s.Door.Task),
	)
}
