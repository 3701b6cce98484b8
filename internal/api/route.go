package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/wire"
)

// A route is a handler with what the OpenAPI description says of it. Nothing is served
// but routes, and the constructors take each reply's type from its handler.
type route struct {
	// at is "METHOD /pattern".
	at, id, summary string
	handler         httpjson.Handler
	query           []param
	// body and reply are JSON of these types, or bytes of these media types.
	body, reply           reflect.Type
	bodyMedia, replyMedia string

	// Only the shared memory's routes have these.
	headers []param
	scope   string       // that a bearer token needs
	creates bool         // it answers with 201
	refusal reflect.Type // nil for a client.Error
}

// A param is a parameter of the query.
type param struct {
	name, about string
	kind        string // of JSON Schema; "array" may be repeated
	required    bool
}

func number(name, about string) param { return param{name, about, "integer", true} }
func text(name, about string) param   { return param{name, about, "string", false} }
func (p param) optional() param       { p.required = false; return p }
func (p param) repeated() param       { p.kind = "array"; return p }

func (r route) with(query ...param) route {
	r.query = query
	return r
}

// reads is a route that answers with a T.
func reads[T any](at, id, summary string, read func(http.ResponseWriter, *http.Request) (*T, error)) route {
	return claims[T](at, id, summary, func(w http.ResponseWriter, r *http.Request) (any, error) { return read(w, r) })
}

// byID is a read by the path's {id}.
func byID[T any](at, id, summary string, read func(context.Context, string) (*T, error)) route {
	return reads(at, id, summary, func(_ http.ResponseWriter, r *http.Request) (*T, error) { return read(r.Context(), r.PathValue("id")) })
}

// claims is a route whose handler is not typed. The simulation holds its answers to T.
func claims[T any](at, id, summary string, handler httpjson.Handler) route {
	return route{at: at, id: id, summary: summary, handler: handler, reply: reflect.TypeFor[T]()}
}

// streams is a route whose handler writes the answer itself.
func streams(at, id, summary, media string, handler httpjson.Handler) route {
	return route{at: at, id: id, summary: summary, handler: handler, replyMedia: media}
}

// takes is a member's route for a body like Body. The body is read as strict I-JSON and
// checked by call, since a signature covers members that a Go struct would lose.
func takes[Body, T any](s *server, limit bodyLimit, path, id, summary string, call func(context.Context, wire.Object) (*T, error)) route {
	r := claims[T]("POST "+path, id, summary, s.writing(func(w http.ResponseWriter, r *http.Request) (any, error) {
		return s.withBody(w, r, limit, func(ctx context.Context, body wire.Object) (any, error) { return call(ctx, body) })
	}))
	r.body = reflect.TypeFor[Body]()
	return r
}
