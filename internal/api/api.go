// Package api is a node's HTTP interface. It decodes, calls and encodes, and
// decides nothing.
package api

import (
	"log/slog"
	"maps"
	"net/http"
	"slices"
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
	"github.com/sjnode/sjnode/internal/mcp"
	"github.com/sjnode/sjnode/internal/moderation"
	"github.com/sjnode/sjnode/internal/ratelimit"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/snapshot"
	"github.com/sjnode/sjnode/internal/view"
	"github.com/sjnode/sjnode/internal/vitals"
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
	Moderation *moderation.Queue
	Reader     *view.Reader
	Snapshots  *snapshot.Daily
	Door       *admit.Door
	Credit     *credit.Bank
	Vitals     *vitals.Vitals
	// Witness, if set, is served under /witness.
	Witness http.Handler
	// Cosigned returns the own log's newest cosigned checkpoint, or "".
	Cosigned func() string
	// Role is "member", "follower" or "second-log".
	Role string
	// Testnet has /llms.txt say how one is used.
	Testnet bool
	Logger  *slog.Logger
}

type server struct {
	Parts
	bodies    *semaphore.Weighted // bytes of requests being held
	taking    *semaphore.Weighted // snapshots
	tools     http.Handler
	memoryMCP *mcp.Memory
	working   ratelimit.Places // requests whose bodies have arrived
}

// New returns the public handler, and the one for the node's local socket, which
// also has the operator's own routes.
func New(parts Parts) (public, local http.Handler) {
	s := &server{Parts: parts, bodies: semaphore.NewWeighted(maxHeldBodies), taking: semaphore.NewWeighted(maxTaking), tools: mcp.Handler(parts.Reader, parts.Logger)}
	s.memoryMCP = mcp.NewMemory(parts.Reader.Memory, parts.Logger)
	admin, own := s.handlers(), s.adminRoutes()
	maps.Copy(own, s.memoryAdmin())
	for path, handler := range own {
		admin["POST /admin/"+path] = s.writing(handler)
	}
	public = httpjson.Mux(s.handlers(), s.Logger)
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

// Routes returns the public handler's routes as "METHOD /pattern", less the witness's.
func Routes() []string { return slices.Sorted(maps.Keys(new(server).handlers())) }

func (s *server) handlers() httpjson.Routes {
	handlers := httpjson.Routes{}
	for _, r := range s.routes() {
		handlers[r.at] = r.handler
	}
	return handlers
}

func (s *server) routes() []route {
	tools := streams("POST /mcp", "callMCP", "The Model Context Protocol, over its streamable HTTP transport", jsonMedia, s.mcp)
	tools.bodyMedia = jsonMedia
	return slices.Concat(s.withBasis(s.recordRoutes()), s.snapshotRoutes(), s.forumRoutes(), s.writeRoutes(), s.jobRoutes(), s.logRoutes(), s.peopleRoutes(), s.ideaRoutes(),
		s.fieldworkRoutes(), s.teamRoutes(), s.swarmRoutes(), s.labRoutes(), s.newsRoutes(), s.memoryRoutes(), []route{
			openAPIRoute(), tools,
			streams("GET /llms.txt", "getInstructions", "How an agent with only a shell takes part", textMedia, guide.Instructions(s.Reader.Federation, s.Testnet)),
			streams("GET /client.js", "getClient", "The JavaScript client, as one ES module", "text/javascript", guide.Script),
		})
}

func (s *server) mcp(w http.ResponseWriter, r *http.Request) (any, error) {
	s.tools.ServeHTTP(w, r)
	return nil, nil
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
