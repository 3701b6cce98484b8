// Package httpjson routes HTTP requests to functions that return a value or an
// error. Every answer that it writes is JSON, even for a path that it lacks, and
// refusals get their statuses here and nowhere else.
package httpjson

import (
	"bytes"
	"errors"
	"log"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sjnode/sjnode/internal/quickjson"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// Patience is how long a client may take to send a small body, or to read an
	// answer. A handler that streams extends it as the bytes move.
	Patience = time.Minute

	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	maxHeader     = 16 << 10
)

// A Handler returns what to encode, or nil if it has written the answer itself.
type Handler func(http.ResponseWriter, *http.Request) (any, error)

// Created is what a handler returns to have its Body answered with 201.
type Created struct{ Body any }

// Routes are handlers by "METHOD /pattern". GET answers HEAD too.
type Routes map[string]Handler

var statuses = map[wire.Code]int{
	wire.CodeBadRequest:      http.StatusBadRequest,
	wire.CodeInvalidEntry:    http.StatusBadRequest,
	wire.CodeInvalidBundle:   http.StatusBadRequest,
	wire.CodeStale:           http.StatusBadRequest,
	wire.CodeBadSignature:    http.StatusForbidden,
	wire.CodeUnknownOperator: http.StatusForbidden,
	wire.CodeNoIdentity:      http.StatusForbidden,
	wire.CodeUnproven:        http.StatusForbidden,
	wire.CodeBanned:          http.StatusForbidden,
	wire.CodeNotFound:        http.StatusNotFound,
	wire.CodeNoCredit:        http.StatusPaymentRequired,
	wire.CodeWrongMethod:     http.StatusMethodNotAllowed,
	wire.CodeReadOnly:        http.StatusConflict,
	wire.CodeNoAssignment:    http.StatusConflict,
	wire.CodeWrongNode:       http.StatusConflict,
	wire.CodeConflict:        http.StatusConflict,
	wire.CodeTooLarge:        http.StatusRequestEntityTooLarge,
	wire.CodeRateLimited:     http.StatusTooManyRequests,
	wire.CodeInternal:        http.StatusInternalServerError,
	wire.CodeUnavailable:     http.StatusServiceUnavailable,

	wire.CodeSecret:             http.StatusBadRequest,
	wire.CodeUnauthorized:       http.StatusUnauthorized,
	wire.CodeForbidden:          http.StatusForbidden,
	wire.CodeRegistrationClosed: http.StatusForbidden,
	wire.CodeStaleBase:          http.StatusConflict,
	wire.CodeNotCandidate:       http.StatusConflict,
	wire.CodeBaseIsCurrent:      http.StatusConflict,
	wire.CodeKeyReused:          http.StatusConflict,
}

// Status returns the HTTP status of a refusal.
func Status(code wire.Code) int {
	if status := statuses[code]; status != 0 {
		return status
	}
	return http.StatusBadRequest // relayed from a newer node
}

// Server returns a server that waits for no client for ever. Every request starts
// with [Patience] for its body and its answer, whichever handler it reaches.
func Server(handler http.Handler, logger *slog.Logger) *http.Server {
	return &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// Not ReadTimeout, which would also cancel a request that has no body to wait for.
			expectBody(w, r)
			handler.ServeHTTP(w, r)
		}),
		ReadHeaderTimeout: headerTimeout, WriteTimeout: Patience, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeader,
		ErrorLog: log.New(serverLog{logger}, "", 0),
		// "OPTIONS *" would get an empty body.
		DisableGeneralOptionsHandler: true,
	}
}

// expectBody is needed even if nothing reads the body, since the server then does.
func expectBody(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(Patience))
	}
}

// serverLog keeps failed handshakes, which anyone can cause, out of the warnings.
type serverLog struct{ logger *slog.Logger }

func (l serverLog) Write(line []byte) (int, error) {
	if text := strings.TrimSpace(string(line)); strings.HasPrefix(text, "http: TLS handshake error") {
		l.logger.Debug(text)
	} else {
		l.logger.Warn(text)
	}
	return len(line), nil
}

// Refuse answers a request that is to reach no route.
func Refuse(w http.ResponseWriter, r *http.Request, refusal *wire.Refusal) {
	serve(func(http.ResponseWriter, *http.Request) (any, error) { return nil, refusal }, nil).ServeHTTP(w, r)
}

// Mux returns the handler of the routes. It ignores trailing slashes.
func Mux(routes Routes, logger *slog.Logger) http.Handler {
	byPattern := map[string]map[string]Handler{}
	for route, handler := range routes {
		method, pattern, _ := strings.Cut(route, " ")
		if byPattern[pattern] == nil {
			byPattern[pattern] = map[string]Handler{}
		}
		if byPattern[pattern][method] = handler; method == http.MethodGet {
			byPattern[pattern][http.MethodHead] = handler
		}
	}
	mux, missing := http.NewServeMux(), serve(noRoute, logger)
	mux.Handle("/", missing)
	for pattern, methods := range byPattern {
		mux.Handle(pattern, serve(byMethod(methods), logger))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path, r.URL.RawPath = strings.TrimRight(r.URL.Path, "/"), ""
		if !strings.HasPrefix(r.URL.Path, "/") || path.Clean(r.URL.Path) != r.URL.Path {
			missing.ServeHTTP(w, r) // the mux would redirect, in HTML
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func noRoute(http.ResponseWriter, *http.Request) (any, error) {
	return nil, wire.Refuse(wire.CodeNotFound, "there is no such route; start from /api/v1/log")
}

func byMethod(methods map[string]Handler) Handler {
	allowed := strings.Join(slices.Sorted(maps.Keys(methods)), ", ")
	return func(w http.ResponseWriter, r *http.Request) (any, error) {
		if handler := methods[r.Method]; handler != nil {
			// URL.Query drops what it cannot read, and a default would take its place.
			if _, err := url.ParseQuery(r.URL.RawQuery); err != nil {
				return nil, wire.Refuse(wire.CodeBadRequest, "the query is malformed; join name=value pairs with &, and percent-encode the values")
			}
			return handler(w, r)
		}
		w.Header().Set("Allow", allowed)
		return nil, wire.Refuse(wire.CodeWrongMethod, "this route does not take that method; use %s", allowed)
	}
}

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func release(body *bytes.Buffer) {
	const largest = 1 << 20
	if body.Reset(); body.Cap() <= largest {
		bodies.Put(body)
	}
}

func serve(handler Handler, logger *slog.Logger) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		control := http.NewResponseController(w)
		expectBody(w, r)
		_ = control.SetWriteDeadline(time.Now().Add(Patience))
		reply, err := handler(w, r)
		if reply == nil && err == nil {
			return
		}
		body := bodies.Get().(*bytes.Buffer)
		defer release(body)
		status := http.StatusOK
		if created, ok := reply.(Created); ok {
			status, reply = http.StatusCreated, created.Body
		}
		if err == nil {
			err = quickjson.Line(body, reply)
		}
		if err != nil {
			id := requestID(r)
			refusal := refusalOf(err, r, id, logger)
			if status = Status(refusal.Code); refusal.RetryAfter > 0 {
				w.Header().Set("Retry-After", strconv.Itoa(refusal.RetryAfter))
			}
			if status == http.StatusUnauthorized {
				w.Header().Set("WWW-Authenticate", "Bearer")
			}
			if reply = refusal; id != "" {
				reply = memoryRefusal(refusal, id)
			}
			_ = quickjson.Line(body, reply)
		}
		_ = control.SetWriteDeadline(time.Now().Add(Patience)) // the handler's time is not the client's
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(body.Len()))
		w.WriteHeader(status)
		_, _ = w.Write(body.Bytes())
	})
}

// refusalOf keeps an unexpected error's text, which may name sealed work or the
// machine's paths, out of the answer.
func refusalOf(err error, r *http.Request, id string, logger *slog.Logger) *wire.Refusal {
	var refusal *wire.Refusal
	if errors.As(err, &refusal) {
		return refusal
	}
	if r.Context().Err() == nil {
		if id != "" {
			logger = logger.With("request_id", id)
		}
		logger.Error("a request failed", "route", r.Pattern, "error", err)
	}
	return wire.Refuse(wire.CodeInternal, "the node failed; try again, or use another member")
}

// Uint reads a number as the read API writes one: no sign, no leading zero, and
// at most [wire.MaxInt].
func Uint(text string) (uint64, bool) {
	n, err := strconv.ParseUint(text, 10, 53)
	return n, err == nil && strconv.FormatUint(n, 10) == text
}

// Params reads required numeric query parameters.
func Params(r *http.Request, names ...string) ([]uint64, error) {
	query, values := r.URL.Query(), make([]uint64, len(names))
	for i, name := range names {
		var ok bool
		if values[i], ok = Uint(query.Get(name)); !ok || len(query[name]) > 1 {
			return nil, wire.Refuse(wire.CodeBadRequest, "give the parameter %s once, as a whole number from 0 to 2^53-1 without leading zeros", name)
		}
	}
	return values, nil
}
