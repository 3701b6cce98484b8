package api

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"reflect"

	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/memory"
	"github.com/sjnode/sjnode/internal/wire"
)

var (
	memoryBody = bodyLimit{memory.MaxBody, httpjson.Patience, wire.Bounds{Values: 10_000, Members: 1000}}

	memoryLimit   = number("limit", "1 to 50").optional()
	memoryCursor  = text("cursor", "The next_cursor of the page before")
	memoryInclude = text("include", "candidate, for what has not been reviewed too")
)

type desk = *memory.Desk

func (s *server) memoryRoutes() []route {
	const v1 = memory.API
	routes := append(s.withBasis([]route{
		memoryList(s, "GET "+v1+"/records", "listMemoryRecords", "Published records of the shared memory, newest first", desk.Records).with(memoryLimit, memoryCursor),
		memoryItem(s, "GET "+v1+"/records/{id}", "getMemoryRecord", "A record, with its current and its latest revision", desk.RecordView),
		memoryUnder(s, "GET "+v1+"/records/{id}/revisions", "listMemoryRevisions", "A record's revisions in every state, oldest first", desk.Revisions).with(memoryLimit, memoryCursor),
		memoryItem(s, "GET "+v1+"/records/{id}/provenance", "getMemoryProvenance", "A record's history, as W3C PROV-JSON", desk.Provenance),
		memoryItem(s, "GET "+v1+"/revisions/{id}", "getMemoryRevision", "One revision, or its tombstone", desk.Revision),
		streams("GET "+v1+"/revisions/{id}/markdown", "getMemoryMarkdown", "A revision as front matter and Markdown", "text/markdown", s.memoryMarkdown),
		memoryUnder(s, "GET "+v1+"/revisions/{id}/annotations", "listMemoryAnnotations", "A revision's annotations, oldest first", desk.Annotations).with(memoryLimit, memoryCursor, memoryInclude),
		memoryItem(s, "GET "+v1+"/revisions/{id}/report-history", "getMemoryReports", "Counts of a revision's reports, apart from those of the record's others", desk.ReportHistory),
		memoryItem(s, "GET "+v1+"/annotations/{id}", "getMemoryAnnotation", "One annotation", desk.Annotation),
		memoryList(s, "GET "+v1+"/moderation-events", "listMemoryEvents", "Every member's decisions, newest first", desk.Events).
			with(memoryLimit, memoryCursor, text("target_id", "For all of those on one revision or annotation, oldest first")),
		memoryList(s, "GET "+v1+"/search", "searchMemory", "Search the shared memory", desk.Search).
			with(param{"q", "1 to 200 characters", "string", true}, memoryLimit, number("offset", "At most 1000").optional(), memoryInclude),
	}),
		memoryList(s, "GET "+v1, "getMemory", "The shared memory's terms and limits at this node", desk.About),
		s.scoped(memory.Moderate, memoryList(s, "GET "+v1+"/admin/review-queue", "getMemoryQueue", "The candidates that this node decides on, oldest first", desk.Queue).
			with(number("limit", "1 to 100, for each list").optional(), text("rubric_version", "Leaves out what has a decision under this"))),
		s.scoped(memory.Moderate, memoryWrite[decisionRequest](s, "/admin/moderation-events", "postMemoryEvent", "Decide on a revision or an annotation", alone(desk.Decide)).once()),
		s.open(memoryWrite[registrationRequest](s, "/contributors", "postMemoryContributor", "Become a contributor, and get a token", alone(desk.Register))),
		s.scoped(memory.Contribute, memoryWrite[credentialRequest](s, "/credentials", "postMemoryCredential", "Get another token", alone(desk.Issue))),
		s.scoped(memory.Contribute, memoryWrite[revocationRequest](s, "/credentials/revoke", "revokeMemoryCredential", "Revoke a token", alone(desk.Revoke))),
		s.scoped(memory.Contribute, memoryWrite[RecordRequest](s, "/records", "postMemoryRecord", "Create a record", alone(desk.Create)).once()),
		s.scoped(memory.Contribute, memoryWrite[proposalRequest](s, "/records/{id}/revisions", "postMemoryRevision", "Propose a revision, of any member's record", desk.Propose).once()),
		s.scoped(memory.Contribute, memoryWrite[annotationRequest](s, "/revisions/{id}/annotations", "postMemoryAnnotation", "Annotate a revision, or report an outcome", desk.Annotate).once()),
		s.memoryTools("POST /memory/mcp", "callMemoryMCP", "The shared memory's MCP tools. Those that write need a token."),
		s.memoryTools("POST /memory/mcp/read", "callMemoryReadMCP", "The shared memory's MCP tools that only read"),
	)
	for i := range routes {
		routes[i] = routes[i].after(func(http.ResponseWriter, *http.Request) error { return s.Reader.Memory.On() })
		routes[i].refusal = reflect.TypeFor[httpjson.MemoryRefusal]()
	}
	return routes
}

// after has a route refuse what check does, before it reads any body.
func (r route) after(check func(http.ResponseWriter, *http.Request) error) route {
	next := r.handler
	r.handler = func(w http.ResponseWriter, request *http.Request) (any, error) {
		w.Header().Set("Cache-Control", "no-store") // a token is shown once, and any text may be quarantined
		if err := check(w, request); err != nil {
			return nil, err
		}
		return next(w, request)
	}
	return r
}

func (r route) once() route {
	r.headers = []param{text("Idempotency-Key", "1 to 200 visible ASCII characters. For 24 hours, the same request gets the same answer.")}
	return r
}

func (s *server) open(r route) route {
	return r.after(func(http.ResponseWriter, *http.Request) error { return s.Reader.Memory.Open() })
}

type callerKey struct{}

// scoped has a route take only a token with a scope.
func (s *server) scoped(scope string, r route) route {
	next := r.handler
	r.scope, r.handler = scope, func(w http.ResponseWriter, request *http.Request) (any, error) {
		by, err := s.Reader.Memory.Authenticate(request.Header.Get("Authorization"), scope)
		if err != nil {
			return nil, err
		}
		return next(w, request.WithContext(context.WithValue(request.Context(), callerKey{}, by)))
	}
	return r
}

func memoryItem[T any](s *server, at, id, summary string, read func(desk, context.Context, string) (*T, error)) route {
	return byID(at, id, summary, func(ctx context.Context, id string) (*T, error) { return read(s.Reader.Memory, ctx, id) })
}

func memoryList[T any](s *server, at, id, summary string, read func(desk, context.Context, url.Values) (*T, error)) route {
	return reads(at, id, summary, func(_ http.ResponseWriter, r *http.Request) (*T, error) {
		return read(s.Reader.Memory, r.Context(), r.URL.Query())
	})
}

func memoryUnder[T any](s *server, at, id, summary string, read func(desk, context.Context, string, url.Values) (*T, error)) route {
	return reads(at, id, summary, func(_ http.ResponseWriter, r *http.Request) (*T, error) {
		return read(s.Reader.Memory, r.Context(), r.PathValue("id"), r.URL.Query())
	})
}

func (s *server) memoryMarkdown(w http.ResponseWriter, r *http.Request) (any, error) {
	text, err := s.Reader.Memory.Markdown(r.Context(), r.PathValue("id"))
	if err == nil {
		w.Header().Set("Content-Type", "text/markdown; charset=utf-8")
		w.Header().Set("X-Robots-Tag", "noindex")
		_, _ = w.Write(text)
	}
	return nil, err
}

// alone adapts a write whose path has no ID.
func alone[T any](write func(desk, context.Context, memory.Write) (*T, error)) func(desk, context.Context, string, memory.Write) (*T, error) {
	return func(d desk, ctx context.Context, _ string, w memory.Write) (*T, error) { return write(d, ctx, w) }
}

// made is a reply about something new, which is answered with 201.
type made interface{ Headers() memory.Written }

func memoryWrite[Body, T any](s *server, path, id, summary string, write func(desk, context.Context, string, memory.Write) (*T, error)) route {
	r := claims[T]("POST "+memory.API+path, id, summary, func(w http.ResponseWriter, r *http.Request) (any, error) {
		parsed := false
		reply, err := s.withBody(w, r, memoryBody, func(ctx context.Context, body wire.Object) (any, error) {
			parsed = true
			by, _ := ctx.Value(callerKey{}).(*memory.Caller)
			return write(s.Reader.Memory, ctx, r.PathValue("id"), memory.Write{By: by, Key: r.Header.Get("Idempotency-Key"), Body: body})
		})
		if refusal, ok := errors.AsType[*wire.Refusal](err); ok && !parsed {
			if refusal.Issues = memory.Unparsed(refusal.Issues); refusal.Code == wire.CodeTooLarge {
				return nil, wire.Refuse(wire.CodeTooLarge, "the body is over %d bytes; send less", memory.MaxBody)
			}
		}
		created, ok := reply.(made)
		if err != nil || !ok {
			return reply, err
		}
		if location := created.Headers().Location; location != "" {
			w.Header().Set("Location", location)
		}
		if created.Headers().Replayed {
			w.Header().Set("Idempotent-Replayed", "true")
		}
		return httpjson.Created{Body: reply}, nil
	})
	_, r.creates = any(new(T)).(made)
	r.body = reflect.TypeFor[Body]()
	return r
}

func (s *server) memoryTools(at, id, summary string) route {
	r := streams(at, id, summary, jsonMedia, func(w http.ResponseWriter, r *http.Request) (any, error) { return nil, s.memoryMCP.Serve(w, r) })
	r.bodyMedia = jsonMedia
	return r
}

// memoryAdmin is what the node's administrator may do about contributors.
func (s *server) memoryAdmin() map[string]httpjson.Handler {
	handlers := map[string]httpjson.Handler{
		"memory/contributors": post(s, func(ctx context.Context, body wire.Object) (*memory.Account, error) {
			return s.Reader.Memory.Enrol(ctx, body)
		}),
		"memory/tokens": post(s, func(ctx context.Context, body wire.Object) (*memory.Account, error) {
			return s.Reader.Memory.Reissue(ctx, body.Str("id"))
		}),
		"memory/accounts": post(s, func(ctx context.Context, body wire.Object) (*memory.Account, error) {
			if allowed, given := body["allowed"].(bool); given {
				return s.Reader.Memory.Allow(ctx, body.Str("id"), allowed)
			}
			return s.Reader.Memory.Account(ctx, body.Str("id"))
		}),
	}
	for path, handler := range handlers {
		handlers[path] = route{handler: handler}.after(func(http.ResponseWriter, *http.Request) error { return s.Reader.Memory.On() }).handler
	}
	return handlers
}
