package sim

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

var errCrashed = errors.New("the machine has crashed")

// fuse crashes a machine at a chosen write, which may or may not take effect.
// Nothing is written after it.
type fuse struct {
	mu          sync.Mutex
	left        int // writes until it blows; 0 if it is not lit
	lands, dead bool
	// once has only the chosen write fail, and the machine go on.
	once bool
}

func (f *fuse) write(do func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.dead {
		return errCrashed
	}
	if f.left--; f.left != 0 {
		return do()
	}
	if f.dead = !f.once; f.lands {
		_ = do()
	}
	return errCrashed
}

func (f *fuse) set(left int, lands bool) (wasDead bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	wasDead, f.left, f.lands = f.dead, left, lands
	return wasDead
}

func (f *fuse) blown() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.dead
}

type fusedStore struct {
	kv.Store
	fuse *fuse
}

func (s fusedStore) Commit(writes map[string][]byte) error {
	return s.fuse.write(func() error { return s.Store.Commit(writes) })
}

// memFiles holds public files by digest, and sealed ones by "holder/digest".
type memFiles struct {
	mu    sync.Mutex
	files map[string][]byte
}

func (m *memFiles) snapshot() map[string][]byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.files)
}

func (m *memFiles) get(name string) ([]byte, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data, ok := m.files[name]
	return data, ok
}

type memFile struct{ *bytes.Reader }

func (memFile) Close() error { return nil }

// disk is one run's view of a machine's files.
type disk struct {
	*memFiles
	fuse *fuse
}

func (d disk) change(fn func()) error {
	return d.fuse.write(func() error {
		d.mu.Lock()
		defer d.mu.Unlock()
		fn()
		return nil
	})
}

func (d disk) open(name string) (blockstore.File, error) {
	if data, ok := d.get(name); ok {
		return memFile{bytes.NewReader(data)}, nil
	}
	return nil, blockstore.ErrNotFound
}

func (d disk) put(prefix string, contents [][]byte) error {
	for _, data := range contents {
		if err := d.change(func() { d.files[prefix+wire.DigestBytes(data)] = data }); err != nil {
			return err
		}
	}
	return nil
}

type public struct{ disk }

func (p public) Has(digest string) bool                      { _, ok := p.get(digest); return ok }
func (p public) Open(digest string) (blockstore.File, error) { return p.open(digest) }
func (p public) Put(contents ...[]byte) error                { return p.put("", contents) }

func (p public) Delete(digests ...string) error {
	for _, digest := range digests {
		if err := p.change(func() { delete(p.files, digest) }); err != nil {
			return err
		}
	}
	return nil
}

func (p public) Write(digest string, _ int64, r io.Reader) error {
	data, err := io.ReadAll(r)
	if err != nil || wire.DigestBytes(data) != digest {
		return blockstore.ErrMismatch
	}
	return p.Put(data)
}

// fetch asks each peer in turn, as the exchange does.
func (p public) fetch(port *port) func(context.Context, string, int64, ...string) error {
	return func(ctx context.Context, _ string, maxSize int64, digests ...string) error {
		for _, peer := range port.Peers() {
			target, err := port.net.travel(ctx, port, peer)
			if err != nil {
				continue
			}
			port.net.show(peer, "files", []byte(strings.Join(digests, " ")))
			var theirs *memFiles
			target.set(func() { theirs = target.files })
			digests = slices.DeleteFunc(slices.Clone(digests), func(digest string) bool {
				if theirs == nil {
					return false
				}
				data, ok := theirs.get(digest)
				return ok && p.Write(digest, maxSize, bytes.NewReader(data)) == nil
			})
			if target.inFlight.Done(); len(digests) == 0 {
				return nil
			}
		}
		return blockstore.ErrNotFound
	}
}

func (p public) Digests(visit func(string) error) error { return p.list("", visit) }

func (s sealed) Digests(holder string, visit func(string) error) error {
	return s.list(holder+"/", visit)
}

func (d disk) list(prefix string, visit func(string) error) error {
	for _, name := range slices.Sorted(maps.Keys(d.snapshot())) {
		if digest, ok := strings.CutPrefix(name, prefix); ok && !strings.Contains(digest, "/") {
			if err := visit(digest); err != nil {
				return err
			}
		}
	}
	return nil
}

// sealed takes a file only whole.
type sealed struct{ disk }

func (s sealed) Put(holder string, contents ...[]byte) error { return s.put(holder+"/", contents) }

func (s sealed) Open(holder, digest string) (blockstore.File, error) {
	return s.open(holder + "/" + digest)
}

func (s sealed) Link(from, to, digest string) error {
	data, ok := s.get(from + "/" + digest)
	if !ok {
		return blockstore.ErrNotFound
	}
	return s.Put(to, data)
}

func (s sealed) Progress(holder, digest string) (int64, bool, error) {
	data, ok := s.get(holder + "/" + digest)
	return int64(len(data)), ok, nil
}

func (s sealed) Append(holder, _ string, _, _ int64, r io.Reader) (int64, error) {
	data, _ := io.ReadAll(r)
	return int64(len(data)), s.Put(holder, data)
}

func (s sealed) Remove(holder string) error {
	return s.change(func() {
		maps.DeleteFunc(s.files, func(name string, _ []byte) bool { return strings.HasPrefix(name, holder+"/") })
	})
}

func (s sealed) Publish(holder string) error {
	for name, data := range s.snapshot() {
		if strings.HasPrefix(name, holder+"/") {
			if err := s.put("", [][]byte{data}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s sealed) Holders() (holders []string, _ error) {
	for name := range s.snapshot() {
		if holder, _, ok := strings.Cut(name, "/"); ok && !slices.Contains(holders, holder) {
			holders = append(holders, holder)
		}
	}
	return holders, nil
}
