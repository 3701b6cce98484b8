// Package api is a node's HTTP interface. It decodes, calls and encodes, and
// decides nothing.
package api

import (
	"log/slog"
	"maps"
	"net/http"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/admit"
	"github.com/sjnode/sjnode/internal/archive"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/guide"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/identity"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/view"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/internal/words"
)

// Parts are what the routes call.
type Parts struct {
	Ledger     *ledger.Ledger
	Record     *record.Record
	Federation *federation.Federation
	Archive    *archive.Archive
	Identity   *identity.Service
	Rounds     *rounds.Rounds
	Words      *words.Store
	Reader     *view.Reader
	Door       *admit.Door
	Credit     *credit.Bank
	// Witness, if set, is served under /witness.
	Witness http.Handler
	// Cosigned returns the own log's newest cosigned checkpoint, or "".
	Cosigned func() string
	// Role is "member", "follower" or "second-log".
	Role   string
	Logger *slog.Logger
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
	for path, handler := range s.adminRoutes() {
		admin["POST /admin/"+path] = s.writing(handler)
	}
	public = httpjson.Mux(s.routes(), s.Logger)
	if s.Witness != nil {
		public = mount("/witness", s.Witness, public)
	}
	return public, httpjson.Mux(admin, s.Logger)
}

// mount serves one prefix with a handler that does not answer in JSON.
func mount(prefix string, inner, rest http.Handler) http.Handler {
	inner = http.StripPrefix(prefix, inner)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, prefix+"/") {
			inner.ServeHTTP(w, r)
		} else {
			rest.ServeHTTP(w, r)
		}
	})
}

func (s *server) routes() httpjson.Routes {
	routes := httpjson.Routes{
		"POST /api/v1/entries":          s.writing(post(s, s.Door.Entry)),
		"POST /api/v1/invites":          s.writing(post(s, s.Door.Offer)),
		"POST /api/v1/invites/lookup":   s.writing(post(s, s.Door.LookUpCode)),
		"POST /api/v1/commitments":      s.writing(post(s, s.Door.Lodge)),
		"POST /api/v1/retractions":      s.writing(post(s, s.Door.Retraction)),
		"POST /api/v1/bundles":          s.writing(s.postBundle),
		"POST /api/v1/uploads":          s.writing(s.postUploads),
		"PUT /api/v1/transfers/{token}": s.writing(s.putTransfer),
		"POST /api/v1/credit/statement": s.writing(post(s, s.Credit.Statement)),
		"GET /llms.txt":                 guide.Instructions(s.Reader.Federation),
		"GET /client.js":                guide.Script,
	}
	maps.Copy(routes, s.jobRoutes())
	maps.Copy(routes, s.recordRoutes())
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
		return nil, wire.Refuse(wire.CodeUnavailable, `this node has stopped signing or is retired; "sjnode status" says why`)
	}
	return map[string]string{"status": "ok"}, nil
}

// writing points a writer to the members, unless this node is one.
func (s *server) writing(handler httpjson.Handler) httpjson.Handler {
	if s.Role == "member" {
		return handler
	}
	return func(http.ResponseWriter, *http.Request) (any, error) {
		var urls []string
		for _, m := range s.Federation.Config().Members {
			if m.URL != "" && m.Until == nil && len(urls) < 5 {
				urls = append(urls, m.URL)
			}
		}
		return nil, wire.Refuse(wire.CodeReadOnly, "this node is a %s, and takes nothing; send it to a member: %s", s.Role, strings.Join(urls, ", "))
	}
}
