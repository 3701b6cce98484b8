package replay

import (
	"cmp"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/wire"
)

const maxPage = 100

var (
	errMissing = wire.Refuse(wire.CodeNotFound, "the recording has no such thing at this size")
	errRange   = wire.Refuse(wire.CodeBadRequest, "the parameters are out of range")
)

// A Server serves a recording until its test ends.
type Server struct {
	URL string

	t     testing.TB
	outer *Recording

	mu                     sync.Mutex
	view                   view
	intercept              func(http.ResponseWriter, *http.Request) bool
	requests, flying, peak int
}

// A view is a recording at one of its heads.
type view struct {
	*Recording
	tree tree
	head *wire.Head // nil at size 0
	size uint64
}

// Serve serves the recording at its last head.
func (r *Recording) Serve(t testing.TB) *Server {
	s := &Server{t: t, outer: r}
	s.After()
	routes := httpjson.Routes{}
	for path, route := range map[string]func(view, http.ResponseWriter, *http.Request) (any, error){
		"log": view.describe, "log/checkpoint": view.checkpoint,
		"log/entries": view.entries, "log/entries/{index}": view.receipt, "log/entries/{index}/signed": view.signed,
		"log/proofs/inclusion": view.inclusion, "log/proofs/consistency": view.consistency,
		"files": view.listings, "files/{digest}": view.file,
	} {
		routes["GET /api/v1/"+path] = func(w http.ResponseWriter, r *http.Request) (any, error) {
			s.mu.Lock()
			v := s.view
			s.mu.Unlock()
			return route(v, w, r)
		}
	}
	mux := httpjson.Mux(routes, slog.New(slog.DiscardHandler))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests, s.flying = s.requests+1, s.flying+1
		s.peak = max(s.peak, s.flying)
		intercept := s.intercept
		s.mu.Unlock()
		// A request has landed once its answer starts: the client may then send
		// the next before this handler returns.
		landed := sync.OnceFunc(func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.flying--
		})
		defer landed()
		if w := (landing{w, landed}); intercept == nil || !intercept(w, r) {
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

type landing struct {
	http.ResponseWriter
	landed func()
}

func (l landing) Write(p []byte) (int, error) {
	l.landed()
	return l.ResponseWriter.Write(p)
}

// Show serves another recording, or one that was changed, at its last head.
func (s *Server) Show(r *Recording) {
	v := view{Recording: r, tree: r.tree()}
	if len(r.Heads) > 0 {
		head := r.Heads[len(r.Heads)-1]
		v.head, v.size = &head, head.Size
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.view = v
}

// Before serves the earlier visit of a recording that has one.
func (s *Server) Before() {
	s.t.Helper()
	if s.outer.Before == nil {
		s.t.Fatalf("%s has no earlier visit", s.outer.Name)
	}
	s.Show(s.outer.Before)
}

// After serves the recording itself, at its last head.
func (s *Server) After() { s.Show(s.outer) }

// SetSize serves the log as it was at one of its heads, or empty for size 0.
func (s *Server) SetSize(size uint64) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.view.head, s.view.size = nil, size
	if i := slices.IndexFunc(s.view.Heads, func(h wire.Head) bool { return h.Size == size }); i >= 0 {
		head := s.view.Heads[i]
		s.view.head = &head
	} else if size > 0 {
		s.t.Fatalf("%s has no head of size %d", s.outer.Name, size)
	}
}

// Intercept offers each request to fn first, which reports whether it has
// answered. Nil removes it.
func (s *Server) Intercept(fn func(http.ResponseWriter, *http.Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = fn
}

// Requests returns how many requests have arrived.
func (s *Server) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// Peak returns the most requests that have waited for an answer at once.
func (s *Server) Peak() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.peak
}

func (v view) describe(http.ResponseWriter, *http.Request) (any, error) {
	body := map[string]any{"log": v.Log, "public_key": v.PublicKey, "tree_head": v.head}
	if v.CheckpointKeys != nil {
		body["checkpoint_keys"] = v.CheckpointKeys
	}
	return body, nil
}

func (v view) page(r *http.Request) (start, end uint64, err error) {
	p, err := httpjson.Params(r, "start", "end")
	if err != nil {
		return 0, 0, err
	}
	if p[1] < p[0] || p[1]-p[0] > maxPage {
		return 0, 0, errRange
	}
	return min(p[0], v.size), min(p[1], v.size), nil
}

func item(e Entry) map[string]any {
	return map[string]any{"index": e.Index, "leaf": json.RawMessage(wire.Canonical(e.Leaf)), "leaf_hash": e.LeafHash}
}

func (v view) entries(_ http.ResponseWriter, r *http.Request) (any, error) {
	if start, ok := httpjson.Uint(r.URL.Query().Get("start")); ok && !r.URL.Query().Has("end") {
		r.URL.RawQuery += "&end=" + strconv.FormatUint(start+maxPage, 10)
	}
	start, end, err := v.page(r)
	items := []any{}
	for _, e := range v.Entries[start:end] {
		items = append(items, item(e))
	}
	return map[string]any{"entries": items}, err
}

func (v view) entry(r *http.Request) (Entry, error) {
	index, ok := httpjson.Uint(r.PathValue("index"))
	if !ok || index >= v.size {
		return Entry{}, errMissing
	}
	return v.Entries[index], nil
}

func (v view) signed(_ http.ResponseWriter, r *http.Request) (any, error) {
	e, err := v.entry(r)
	return map[string]any{"index": e.Index, "entry": e.Signed}, err
}

func (v view) receipt(_ http.ResponseWriter, r *http.Request) (any, error) {
	e, err := v.entry(r)
	if err != nil {
		return nil, err
	}
	body := item(e)
	body["log"], body["tree_head"], body["inclusion_proof"] = v.Log, v.head, v.tree.inclusion(e.Index, v.size)
	if copies := v.Copies[e.Index]; copies != nil {
		body["copies"] = copies
	}
	return body, nil
}

func (v view) inclusion(_ http.ResponseWriter, r *http.Request) (any, error) {
	p, err := httpjson.Params(r, "index", "size")
	if err != nil || p[0] >= p[1] || p[1] > v.size {
		return nil, errRange
	}
	return map[string]any{"index": p[0], "size": p[1], "proof": v.tree.inclusion(p[0], p[1])}, nil
}

func (v view) consistency(_ http.ResponseWriter, r *http.Request) (any, error) {
	p, err := httpjson.Params(r, "first", "second")
	if err != nil || p[0] > p[1] || p[1] > v.size {
		return nil, errRange
	}
	proof := v.tree.consistency(p[0], p[1])
	if i := slices.IndexFunc(v.Proofs, func(c Proof) bool { return c.First == p[0] && c.Second == p[1] }); i >= 0 {
		proof = v.Proofs[i].Proof
	}
	return map[string]any{"first": p[0], "second": p[1], "proof": proof}, nil
}

func (v view) checkpoint(w http.ResponseWriter, r *http.Request) (any, error) {
	size, text := v.size, ""
	if r.URL.Query().Has("size") {
		p, err := httpjson.Params(r, "size")
		if err != nil {
			return nil, err
		}
		size = p[0]
	} else if size == uint64(len(v.Entries)) {
		text = v.Checkpoint
	}
	if i := slices.IndexFunc(v.Checkpoints, func(c Checkpoint) bool { return c.Size == size }); i >= 0 && size <= v.size {
		text = cmp.Or(text, v.Checkpoints[i].Text)
	}
	if text == "" {
		return nil, errMissing
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, text)
	return nil, nil
}

// listed returns the items served for the entries with start ≤ index < end.
func (v view) listed(start, end uint64) []Listing {
	all := append([]Listing{}, v.Files...)
	for _, w := range v.Withdrawn {
		if v.size <= w.At {
			all = append(all, w.Listing)
		}
	}
	slices.SortFunc(all, func(a, b Listing) int { return cmp.Compare(a.Index, b.Index) })
	return slices.DeleteFunc(all, func(l Listing) bool { return l.Index < start || l.Index >= end })
}

func (v view) listings(_ http.ResponseWriter, r *http.Request) (any, error) {
	start, end, err := v.page(r)
	return map[string]any{"entries": v.listed(start, end)}, err
}

func (v view) file(w http.ResponseWriter, r *http.Request) (any, error) {
	digest := wire.DigestPrefix + strings.TrimPrefix(r.PathValue("digest"), wire.DigestPrefix)
	if !wire.IsDigest(digest) {
		return nil, errRange
	}
	data, held := v.Blobs[digest]
	if !held || !slices.ContainsFunc(v.listed(0, v.size), func(l Listing) bool {
		return slices.Contains(l.Digests, digest) || slices.Contains(slices.Collect(maps.Values(l.Files)), digest)
	}) {
		return nil, errMissing
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	_, _ = w.Write(data)
	return nil, nil
}
