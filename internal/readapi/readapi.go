// Package readapi serves the protocol's read API over any copy of a log: a
// node's own, a replica, or a mirror's.
package readapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
	"github.com/sjnode/sjnode/tlog"
)

const (
	// MaxPage is the most entries in one answer.
	MaxPage = 100
	// minFileRate is the slowest that a client may download, in bytes a second.
	minFileRate = 100_000
)

// A Log is a copy of a log. A *tlog.Log is one. Indexes and sizes that it is
// asked for lie within a head that it has returned.
type Log interface {
	ID() string
	PublicKey() string
	Head() tlog.Head
	CheckpointKeys() []byte
	Checkpoint(size uint64) (string, error)
	Leaf(index uint64) ([]byte, error)
	Signed(index uint64) ([]byte, error)
	ProveInclusion(index, size uint64) ([]string, error)
	ProveConsistency(first, second uint64) ([]string, error)
}

// Listing is the files of one entry.
type Listing struct {
	Index   uint64            `json:"index"`
	Bundle  string            `json:"bundle,omitempty"`
	Files   map[string]string `json:"files,omitzero"`
	Digests []string          `json:"digests,omitzero"`
}

// A Source is what the routes serve.
type Source struct {
	// Log picks the log that a request is about.
	Log func(*http.Request) (Log, error)
	// Listing returns the files served for an entry, or nil.
	Listing func(r *http.Request, log Log, index uint64) (*Listing, error)
	// File opens a file, or fails with blockstore.ErrNotFound.
	File func(digest string) (blockstore.File, error)
}

// Routes returns the handlers by path. All are GET.
func (s Source) Routes() map[string]httpjson.Handler {
	return map[string]httpjson.Handler{
		"/api/v1/log":                        s.With(describe),
		"/api/v1/log/entries":                s.With(entries),
		"/api/v1/log/entries/{index}":        s.With(receipt),
		"/api/v1/log/entries/{index}/signed": s.With(signed),
		"/api/v1/log/proofs/inclusion":       s.With(inclusion),
		"/api/v1/log/proofs/consistency":     s.With(consistency),
		"/api/v1/log/checkpoint":             s.With(checkpoint),
		"/api/v1/files":                      s.With(s.listings),
		"/api/v1/files/{digest}":             s.With(s.file),
	}
}

// A Call is a request about a log, answered against one head.
type Call struct {
	W    http.ResponseWriter
	R    *http.Request
	Log  Log
	Head tlog.Head
}

// With makes a handler of a function of a [Call].
func (s Source) With(fn func(Call) (any, error)) httpjson.Handler {
	return func(w http.ResponseWriter, r *http.Request) (any, error) {
		log, err := s.Log(r)
		if err != nil {
			return nil, err
		}
		return fn(Call{w, r, log, log.Head()})
	}
}

// Index reads the index in the path.
func (c Call) Index() (uint64, error) {
	index, ok := httpjson.Uint(c.R.PathValue("index"))
	if !ok || index >= c.Head.Size {
		return 0, wire.Refuse(wire.CodeNotFound, "there is no such entry; ask for an index below %d", c.Head.Size)
	}
	return index, nil
}

// page reads start and end, and cuts the range at the head.
func (c Call) page(endOptional bool) (start, end uint64, err error) {
	names := []string{"start", "end"}
	if endOptional && !c.R.URL.Query().Has("end") {
		names = names[:1]
	}
	values, err := httpjson.Params(c.R, names...)
	if err != nil {
		return 0, 0, err
	}
	start, end = values[0], append(values, values[0]+MaxPage)[1]
	if end < start || end-start > MaxPage {
		return 0, 0, wire.Refuse(wire.CodeBadRequest, "give an end from start to start + %d", MaxPage)
	}
	return start, min(end, c.Head.Size), nil
}

// Description is the answer of /api/v1/log.
type Description struct {
	Log            string          `json:"log"`
	PublicKey      string          `json:"public_key"`
	TreeHead       *tlog.Head      `json:"tree_head"`
	CheckpointKeys json.RawMessage `json:"checkpoint_keys,omitempty"`
}

// Describe returns the answer of /api/v1/log.
func (c Call) Describe() Description {
	d := Description{Log: c.Log.ID(), PublicKey: c.Log.PublicKey(), CheckpointKeys: c.Log.CheckpointKeys()}
	if c.Head.Size > 0 {
		d.TreeHead = &c.Head
	}
	return d
}

func describe(c Call) (any, error) { return c.Describe(), nil }

// The answers of the other routes.
type (
	Entries struct {
		Entries []Leaf `json:"entries"`
	}
	Leaf struct {
		Index    uint64          `json:"index"`
		Leaf     json.RawMessage `json:"leaf"`
		LeafHash string          `json:"leaf_hash"`
	}
	Signed struct {
		Entry json.RawMessage `json:"entry"`
		Index uint64          `json:"index"`
	}
	Inclusion struct {
		Index uint64   `json:"index"`
		Proof []string `json:"proof"`
		Size  uint64   `json:"size"`
	}
	Consistency struct {
		First  uint64   `json:"first"`
		Proof  []string `json:"proof"`
		Second uint64   `json:"second"`
	}
	Listings struct {
		Entries []*Listing `json:"entries"`
	}
)

func entries(c Call) (any, error) {
	start, end, err := c.page(true)
	items := []Leaf{}
	for index := start; index < end && err == nil; index++ {
		var leaf []byte
		leaf, err = c.Log.Leaf(index)
		items = append(items, Leaf{index, leaf, wire.LeafHash(leaf)})
	}
	return Entries{items}, err
}

func signed(c Call) (any, error) {
	index, err := c.Index()
	if err != nil {
		return nil, err
	}
	entry, err := c.Log.Signed(index)
	leaf, leafErr := c.Log.Leaf(index)
	if err = errors.Join(err, leafErr); err == nil && !wire.HoldsText(leaf, entry) {
		err = fmt.Errorf("entry %d of %s as signed is not the one in its leaf: %w", index, c.Log.ID(), tlog.ErrDamaged)
	}
	return Signed{entry, index}, err
}

func receipt(c Call) (any, error) {
	index, err := c.Index()
	if err != nil {
		return nil, err
	}
	leaf, err := c.Log.Leaf(index)
	proof, proofErr := c.Log.ProveInclusion(index, c.Head.Size)
	return protocol.Receipt{
		Log: c.Log.ID(), Index: index, Leaf: leaf, LeafHash: wire.LeafHash(leaf), TreeHead: protocol.TreeHead(c.Head), InclusionProof: proof,
	}, errors.Join(err, proofErr)
}

func inclusion(c Call) (any, error) {
	v, err := httpjson.Params(c.R, "index", "size")
	if err != nil {
		return nil, err
	}
	if v[0] >= v[1] || v[1] > c.Head.Size {
		return nil, wire.Refuse(wire.CodeBadRequest, "give an index below size, and a size of at most %d", c.Head.Size)
	}
	proof, err := c.Log.ProveInclusion(v[0], v[1])
	return Inclusion{v[0], proof, v[1]}, err
}

func consistency(c Call) (any, error) {
	v, err := httpjson.Params(c.R, "first", "second")
	if err != nil {
		return nil, err
	}
	if v[0] > v[1] || v[1] > c.Head.Size {
		return nil, wire.Refuse(wire.CodeBadRequest, "give a first of at most second, and a second of at most %d", c.Head.Size)
	}
	proof, err := c.Log.ProveConsistency(v[0], v[1])
	return Consistency{v[0], proof, v[1]}, err
}

func checkpoint(c Call) (any, error) {
	size := c.Head.Size
	if c.R.URL.Query().Has("size") {
		v, err := httpjson.Params(c.R, "size")
		if err != nil {
			return nil, err
		}
		size = v[0]
	}
	var text string
	if size <= c.Head.Size {
		var err error
		if text, err = c.Log.Checkpoint(size); err != nil {
			return nil, err
		}
	}
	if text == "" {
		return nil, wire.Refuse(wire.CodeNotFound, "there is no checkpoint of size %d here; ask for the size of a head that this address has served", size)
	}
	c.W.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(c.W, text)
	return nil, nil
}

func (s Source) listings(c Call) (any, error) {
	start, end, err := c.page(false)
	items := []*Listing{}
	for index := start; index < end && err == nil; index++ {
		var item *Listing
		if item, err = s.Listing(c.R, c.Log, index); item != nil {
			items = append(items, item)
		}
	}
	return Listings{items}, err
}

func (s Source) file(c Call) (any, error) {
	return ServeFile(c.W, c.R, c.R.PathValue("digest"), "public, max-age=31536000, immutable", s.File)
}

// ServeFile answers with the file that has a digest, given with or without its prefix.
func ServeFile(w http.ResponseWriter, r *http.Request, digest, caching string, open func(digest string) (blockstore.File, error)) (any, error) {
	digest = wire.DigestPrefix + strings.TrimPrefix(digest, wire.DigestPrefix)
	if !wire.IsDigest(digest) {
		return nil, wire.Refuse(wire.CodeBadRequest, `that is not a digest; write "sha256:" and 64 lowercase hex digits`)
	}
	f, err := open(digest)
	if err == nil {
		defer f.Close()
		// Trouble further on can only cut the answer short, since its status has gone by then.
		// A file may be fetched when it is read, so it is not unless its bytes are wanted.
		if r.Method != http.MethodHead && r.Header.Get("If-None-Match") != `"`+digest+`"` {
			if _, err = f.Read(make([]byte, 1)); err == io.EOF { //nolint:errorlint // io.Reader's contract
				err = nil
			}
		}
	}
	if errors.Is(err, blockstore.ErrNotFound) {
		return nil, wire.Refuse(wire.CodeNotFound, "this node serves no such file; if its bundle opened a moment ago, ask again shortly")
	} else if err != nil {
		return nil, err
	}
	Download(w, r, f, f.Size(), digest, caching)
	return nil, nil
}

// Download answers with some bytes, or a range of them. Whatever an author put in them, a
// browser only saves them.
func Download(w http.ResponseWriter, r *http.Request, f io.ReadSeeker, size int64, tag, caching string) {
	header := w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Disposition", "attachment")
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox") // people's sessions share this origin
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", caching)
	header.Set("ETag", `"`+tag+`"`)
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(httpjson.Patience + time.Duration(size/minFileRate)*time.Second))
	http.ServeContent(&jsonErrors{ResponseWriter: w}, r, "", time.Time{}, f)
}

// jsonErrors replaces the plain-text errors of http.ServeContent.
type jsonErrors struct {
	http.ResponseWriter
	failed bool
}

func (w *jsonErrors) WriteHeader(status int) {
	if w.failed = status >= http.StatusBadRequest; !w.failed {
		w.ResponseWriter.WriteHeader(status)
		return
	}
	refusal := wire.Refuse(wire.CodeBadRequest, "the file does not fit the request's Range or If- headers; ask without them")
	if status >= http.StatusInternalServerError {
		refusal = wire.Refuse(wire.CodeInternal, "the file cannot be read; try again, or use another member")
	}
	w.Header().Del("Cache-Control")
	w.Header().Del("Content-Disposition")
	w.Header().Set("Content-Type", "application/json")
	w.ResponseWriter.WriteHeader(status)
	_ = json.NewEncoder(w.ResponseWriter).Encode(refusal)
}

func (w *jsonErrors) Write(p []byte) (int, error) {
	if w.failed {
		return len(p), nil
	}
	return w.ResponseWriter.Write(p)
}
