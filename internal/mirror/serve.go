package mirror

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"sync"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/readapi"
	"github.com/sjnode/sjnode/internal/wire"
)

// retryAfter is when to ask again, in seconds, before the first sync has ended.
const retryAfter = 30

type server struct {
	folder

	mu     sync.Mutex
	loaded os.FileInfo // of the state file behind view
	view   *view
}

// Handler serves the mirror in dir through the read API. Each request sees the
// latest sync, by whichever process.
func Handler(dir string, logger *slog.Logger) http.Handler {
	s := &server{folder: folder(dir)}
	source := readapi.Source{Log: s.log, Listing: listing, File: s.open}
	byPath := source.Routes()
	byPath["/api/health"] = func(http.ResponseWriter, *http.Request) (any, error) { return map[string]string{"status": "ok"}, nil }
	byPath["/api/v1/log"] = source.With(describe)
	bySize := byPath["/api/v1/log/checkpoint"]
	byPath["/api/v1/log/checkpoint"] = source.With(func(c readapi.Call) (any, error) {
		witnessed := c.Log.(*view).served.Witnessed
		if witnessed == nil || c.R.URL.Query().Has("size") {
			return bySize(c.W, c.R)
		}
		c.W.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(c.W, *witnessed)
		return nil, nil
	})
	routes := httpjson.Routes{}
	for path, handler := range byPath {
		routes["GET "+path] = handler
	}
	return httpjson.Mux(routes, logger)
}

// log returns the view of the latest sync. Telling that there is a new one costs
// a stat, since the state file is only ever replaced whole.
func (s *server) log(*http.Request) (readapi.Log, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	info, err := os.Stat(s.state())
	switch {
	case errors.Is(err, os.ErrNotExist):
		s.loaded, s.view = nil, nil
	case err != nil:
		return nil, err
	case s.loaded == nil || !os.SameFile(info, s.loaded) || !info.ModTime().Equal(s.loaded.ModTime()) || info.Size() != s.loaded.Size():
		view, err := s.load(s.view)
		if err != nil {
			return nil, err
		}
		s.loaded, s.view = info, view
	}
	if s.view == nil {
		return nil, wire.Refuse(wire.CodeUnavailable, "this mirror has not finished its first sync; ask again later").After(retryAfter)
	}
	return s.view, nil
}

func describe(c readapi.Call) (any, error) {
	v := c.Log.(*view)
	return struct {
		readapi.Description
		Mirror map[string]string `json:"mirror"`
	}{c.Describe(), map[string]string{"of": v.node, "synced_at": v.syncedAt}}, nil
}

func listing(_ *http.Request, log readapi.Log, index uint64) (*readapi.Listing, error) {
	v := log.(*view)
	l, err := v.line(index)
	if err != nil || l.Files == nil || v.withdrawn[l.Files.Bundle] {
		return nil, err
	}
	return (*readapi.Listing)(l.Files), nil
}

type file struct {
	*os.File
	size int64
}

func (f file) Size() int64 { return f.size }

// open goes by the disk alone, since a sync erases a file before it records the withdrawal.
func (s *server) open(digest string) (blockstore.File, error) {
	f, err := os.Open(s.file(digest))
	if errors.Is(err, os.ErrNotExist) {
		return nil, blockstore.ErrNotFound
	} else if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return file{f, info.Size()}, nil
}
