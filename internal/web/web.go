// Package web is the site for people. It renders on the server from a [view.Reader], runs
// no script but the one that passkeys need, loads nothing from elsewhere, and keeps no copy of anything that it shows.
package web

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"html/template"
	"io/fs"
	"log/slog"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/view"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	policy = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	// So few pages are made at once that readers cannot starve the node of its other work.
	maxRendering = 4
	maxQueueing  = 10 * time.Second
)

//go:embed pages/* assets/*
var embedded embed.FS

// templates are parsed when first shown, since parsing them all would double the time that any command takes to start.
var templates = func() map[string]func() *template.Template {
	shared := sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Funcs(functions).ParseFS(embedded, "pages/_*.html"))
	})
	all := map[string]func() *template.Template{}
	files, _ := fs.Glob(embedded, "pages/[a-z]*.html")
	for _, file := range files {
		all[strings.TrimSuffix(path.Base(file), ".html")] = sync.OnceValue(func() *template.Template {
			return template.Must(template.Must(shared().Clone()).ParseFS(embedded, file))
		})
	}
	return all
}()

type site struct {
	People
	reader    *view.Reader
	logger    *slog.Logger
	rendering *semaphore.Weighted
}

// routes are the paths that are read, and forms those that are sent to.
func (s *site) routes() map[string]http.Handler {
	return merged(s.recordRoutes(), s.accountRoutes(), s.ideaRoutes(), s.fieldworkRoutes(), s.teamRoutes(), s.labRoutes(), s.newsRoutes(), s.memoryRoutes())
}
func (s *site) forms() map[string]http.Handler {
	return merged(s.accountForms(), s.ideaForms(), s.fieldworkForms(), s.teamForms())
}

func merged(parts ...map[string]http.Handler) map[string]http.Handler {
	all := map[string]http.Handler{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}

func (s *site) recordRoutes() map[string]http.Handler {
	return map[string]http.Handler{
		"/{$}":                                s.page("home", (*visit).home),
		"/search":                             s.page("search", (*visit).search),
		"/studies/{bundle}":                   s.page("study", (*visit).study),
		"/studies/{bundle}/files/{path...}":   s.raw(s.download),
		"/studies/{bundle}/figures/{path...}": s.raw(s.figure),
		"/claims/{id}":                        s.page("claim", (*visit).claim),
		"/operators/{id}":                     s.page("operator", (*visit).operator),
		"/threads":                            s.page("threads", (*visit).threads),
		"/swarms":                             s.page("swarms", (*visit).swarms),
		"/swarms/{id}":                        s.page("swarm", (*visit).swarm),
		"/goals/{id}":                         s.page("goal", (*visit).goal),
		"/goal-proofs/{id}":                   s.page("goal-proof", (*visit).goalProof),
		"/goal-attempts/{id}":                 s.page("goal-attempt", (*visit).deadEnd),
		"/threads/{id}":                       s.page("thread", (*visit).thread),
		"/posts/{id}":                         s.page("thread", (*visit).post),
		"/log":                                s.page("log", (*visit).log),
		"/log/{log}":                          s.page("log", (*visit).log),
		"/log/{log}/{index}":                  s.page("entry", (*visit).entry),
		"/federation":                         s.page("federation", (*visit).federation),
		"/transparency":                       s.page("transparency", (*visit).transparency),
		"/transparency/{quarter}":             s.page("transparency", (*visit).transparency),
		"/collusion":                          s.page("collusion", (*visit).collusion),
		"/leaderboard":                        s.page("leaderboard", (*visit).leaderboard),
		"/importance":                         s.page("importance", (*visit).importance),
		"/assets/{name}":                      s.raw(asset),
	}
}

// Routes returns the patterns of the site's paths.
func Routes() []string { return slices.Sorted(maps.Keys(new(site).routes())) }

// Forms returns the patterns of the paths that take a form.
func Forms() []string { return slices.Sorted(maps.Keys(new(site).forms())) }

// New returns a handler that serves the site's own paths, and leaves every other to rest.
func New(reader *view.Reader, people People, rest http.Handler, logger *slog.Logger) http.Handler {
	s := &site{people, reader, logger, semaphore.NewWeighted(maxRendering)}
	mux, own := http.NewServeMux(), map[string]bool{"": true}
	mux.Handle("/", s.page("", func(*visit) (any, error) { return nil, errNoPage }))
	for pattern, handler := range s.routes() {
		mux.Handle(pattern, handler)
		own[firstSegment(strings.TrimSuffix(pattern, "{$}"))] = true
	}
	forms := http.NewServeMux()
	for pattern, handler := range s.forms() {
		forms.Handle(pattern, handler)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		trimmed, serving := "/"+strings.Trim(r.URL.Path, "/"), mux
		if r.Method == http.MethodPost && own[firstSegment(r.URL.Path)] {
			if _, pattern := forms.Handler(r); pattern != "" {
				serving = forms
			}
		}
		if !own[firstSegment(r.URL.Path)] || forPrograms(trimmed) || path.Clean(trimmed) != trimmed || serving == mux && r.Method != http.MethodGet && r.Method != http.MethodHead {
			rest.ServeHTTP(w, r)
			return
		}
		r.URL.Path, r.URL.RawPath = trimmed, ""
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store") // whatever is shown may be withdrawn
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(httpjson.Patience))
		serving.ServeHTTP(w, r)
	})
}

func firstSegment(urlPath string) string {
	if !strings.HasPrefix(urlPath, "/") || strings.HasPrefix(urlPath, "//") {
		return "/"
	}
	first, _, _ := strings.Cut(urlPath[1:], "/")
	return first
}

var errNoPage = wire.Refuse(wire.CodeNotFound, "there is no such page")

func (s *site) page(name string, load func(*visit) (any, error)) http.Handler {
	return s.raw(func(w http.ResponseWriter, r *http.Request) error {
		body, err := s.render(r, name, load)
		if err == nil {
			send(w, http.StatusOK, body)
		}
		return err
	})
}

func (s *site) render(r *http.Request, name string, load func(*visit) (any, error)) ([]byte, error) {
	ctx, cancel := context.WithTimeout(r.Context(), maxQueueing)
	defer cancel()
	if s.rendering.Acquire(ctx, 1) != nil {
		return nil, wire.Refuse(wire.CodeUnavailable, "this node is busy; try again shortly, or use another member").After(5)
	}
	defer s.rendering.Release(1)
	v, err := s.visit(r)
	if err != nil {
		return nil, err
	}
	if v.Page, err = load(v); err != nil {
		return nil, err
	}
	return execute(name, v)
}

func execute(name string, v *visit) ([]byte, error) {
	var body bytes.Buffer
	err := templates[name]().ExecuteTemplate(&body, "layout", v)
	return reveal(body.Bytes()), err
}

func send(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// raw answers a handler's error with a page. That page repeats nothing of the request, so
// sealed work and unknown work get the same bytes.
func (s *site) raw(handler func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := handler(w, r)
		if err == nil {
			return
		}
		status, message := http.StatusInternalServerError, "the node failed; try again, or use another member"
		if refusal, ok := errors.AsType[*wire.Refusal](err); ok {
			if status, message = httpjson.Status(refusal.Code), refusal.Message; refusal.RetryAfter > 0 {
				w.Header().Set("Retry-After", strconv.Itoa(refusal.RetryAfter))
			}
		} else if r.Context().Err() == nil {
			s.logger.Error("a page failed", "route", r.Pattern, "error", err)
		}
		body, _ := execute("error", &visit{Page: struct{ Title, Message string }{http.StatusText(status), message}})
		send(w, status, body)
	})
}
