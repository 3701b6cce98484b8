package integrity

import (
	"errors"
	"io"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/sjnode/sjnode/internal/bundle"
)

const maxRemembered = 1024

// A Memo gives a node's jobs and claims their flags. It keeps them in memory alone, since
// they quote files that may have to be erased.
type Memo struct {
	reports *lru.Cache[string, *Report]
	flights singleflight.Group
	turns   chan struct{} // bounds the memory that tables can take
}

// NewMemo returns an empty one.
func NewMemo() *Memo {
	reports, _ := lru.New[string, *Report](maxRemembered)
	return &Memo{reports: reports, turns: make(chan struct{}, 2)}
}

// A File is a stored one.
type File interface {
	io.ReadCloser
	Size() int64
}

// Report returns the flags of a bundle whose files are all at hand. It has no warnings,
// and is shared: change nothing in it.
func (m *Memo) Report(hash string, open func(digest string) (File, error)) (*Report, error) {
	if r, ok := m.reports.Get(hash); ok {
		return r, nil
	}
	r, err, _ := m.flights.Do(hash, func() (any, error) {
		m.turns <- struct{}{}
		defer func() { <-m.turns }()
		r, err := checkStored(hash, open)
		if err == nil {
			r.Warnings = nil
			m.reports.Add(hash, r)
		}
		return r, err
	})
	return r.(*Report), err
}

func checkStored(hash string, open func(digest string) (File, error)) (*Report, error) {
	read := func(digest string, limit int64) ([]byte, error) {
		f, err := open(digest)
		if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(io.LimitReader(f, limit+1))
		return data, errors.Join(err, f.Close())
	}
	text, err := read(hash, bundle.MaxMapBytes)
	if err != nil {
		return nil, err
	}
	paths, err := bundle.ParseMap(text)
	if err != nil {
		return nil, err
	}
	sizes := map[string]int64{}
	for path, digest := range paths {
		f, err := open(digest)
		if err != nil {
			return nil, err
		}
		sizes[path] = f.Size()
		_ = f.Close()
	}
	files := Sorted(sizes, func(path string, limit int64) ([]byte, error) { return read(paths[path], limit) })
	b, _, err := bundle.Check(paths, files.Read, bundle.Options{})
	if err != nil {
		return nil, err
	}
	return Check(b, files)
}
