// Package api is a node's HTTP interface. It decodes, calls and encodes, and
// decides nothing.
package api

import (
	"log/slog"
	"net/http"

	"golang.org/x/sync/semaphore"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/admit"
	"github.com/sjnode/sjnode/internal/archive"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/identity"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/wire"
)

// Parts are what the routes call.
type Parts struct {
	Ledger     *ledger.Ledger
	Record     *record.Record
	Federation *federation.Federation
	Archive    *archive.Archive
	Identity   *identity.Service
	Rounds     *rounds.Rounds
	Door       *admit.Door
	Logger     *slog.Logger
}

type server struct {
	Parts
	bodies *semaphore.Weighted // bytes of requests being held
}

// New returns the public handler, and the one for the node's local socket, which
// also has the operator's own routes.
func New(parts Parts) (public, local http.Handler) {
	s := &server{parts, semaphore.NewWeighted(maxHeldBodies)}
	admin := s.routes()
	admin["POST /admin/invitations"] = s.invite
	return httpjson.Mux(s.routes(), s.Logger), httpjson.Mux(admin, s.Logger)
}

func (s *server) routes() httpjson.Routes {
	routes := httpjson.Routes{
		"GET /api/v1/federation":        s.federation,
		"GET /api/v1/vocabulary":        s.vocabulary,
		"GET /api/v1/operators/{id}":    s.operator,
		"GET /api/v1/bundles/{hash}":    s.bundle,
		"GET /api/v1/claims/{id}":       s.claim,
		"POST /api/v1/entries":          s.postEntry,
		"POST /api/v1/bundles":          s.postBundle,
		"POST /api/v1/commitments":      s.postCommitment,
		"POST /api/v1/uploads":          s.postUploads,
		"PUT /api/v1/transfers/{token}": s.putTransfer,
	}
	// The read API is served for the node's own log, and under a prefix for each
	// member's, so that a monitor can check any log at any node.
	for _, prefix := range []string{"", "/logs/{log}"} {
		for path, handler := range s.readRoutes() {
			routes["GET "+prefix+path] = handler
		}
	}
	return routes
}

func (s *server) health(http.ResponseWriter, *http.Request) (any, error) {
	if s.Ledger.Err() != nil {
		return nil, wire.Refuse(wire.CodeUnavailable, "this node has stopped signing; its operator should read its log")
	}
	return map[string]string{"status": "ok"}, nil
}
