package simnet

import (
	"bytes"
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/wire"
)

// A Disk outlives the nodes that run on it. It names a public file by its digest, and a sealed
// one "holder/digest". The zero Disk is empty.
type Disk struct {
	mu      sync.Mutex
	folders map[string]map[string][]byte // by holder; the public files are under ""
}

// NewDisk returns a disk with some files, by name.
func NewDisk(files map[string][]byte) *Disk {
	d := new(Disk)
	for name, data := range files {
		d.Set(name, data)
	}
	return d
}

func split(name string) (holder, digest string) {
	if holder, digest, ok := strings.Cut(name, "/"); ok {
		return holder, digest
	}
	return "", name
}

// Snapshot returns every file, by name.
func (d *Disk) Snapshot() map[string][]byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	all := map[string][]byte{}
	for holder, folder := range d.folders {
		for digest, data := range folder {
			all[strings.TrimPrefix(holder+"/"+digest, "/")] = data
		}
	}
	return all
}

// Get returns a file.
func (d *Disk) Get(name string) ([]byte, bool) {
	holder, digest := split(name)
	d.mu.Lock()
	defer d.mu.Unlock()
	data, ok := d.folders[holder][digest]
	return data, ok
}

// Set stores any bytes under a name.
func (d *Disk) Set(name string, data []byte) {
	holder, digest := split(name)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.folders == nil {
		d.folders = map[string]map[string][]byte{}
	}
	if d.folders[holder] == nil {
		d.folders[holder] = map[string][]byte{}
	}
	d.folders[holder][digest] = data
}

// Delete removes a file.
func (d *Disk) Delete(name string) {
	holder, digest := split(name)
	d.mu.Lock()
	defer d.mu.Unlock()
	if delete(d.folders[holder], digest); len(d.folders[holder]) == 0 {
		delete(d.folders, holder)
	}
}

func (d *Disk) list(holder string, visit func(digest string) error) error {
	d.mu.Lock()
	digests := slices.Sorted(maps.Keys(d.folders[holder]))
	d.mu.Unlock()
	for _, digest := range digests {
		if err := visit(digest); err != nil {
			return err
		}
	}
	return nil
}

// Stores returns the two stores of one run of a node. Each write goes through gate, if that is not
// nil, which may fail it before or after it is made.
func (d *Disk) Stores(gate func(write func() error) error) (Public, Sealed) {
	if gate == nil {
		gate = func(write func() error) error { return write() }
	}
	return Public{store{d, gate}}, Sealed{store{d, gate}}
}

type store struct {
	disk *Disk
	gate func(func() error) error
}

type file struct{ *bytes.Reader }

func (file) Close() error { return nil }

func (s store) change(fn func()) error {
	return s.gate(func() error {
		fn()
		return nil
	})
}

func (s store) open(name string) (blockstore.File, error) {
	if data, ok := s.disk.Get(name); ok {
		return file{bytes.NewReader(data)}, nil
	}
	return nil, blockstore.ErrNotFound
}

func (s store) put(prefix string, contents ...[]byte) error {
	for _, data := range contents {
		if err := s.change(func() { s.disk.Set(prefix+wire.DigestBytes(data), data) }); err != nil {
			return err
		}
	}
	return nil
}

// Public implements files.Public.
type Public struct{ store }

// Has implements files.Public.
func (p Public) Has(digest string) bool { _, ok := p.disk.Get(digest); return ok }

// Open implements files.Public.
func (p Public) Open(digest string) (blockstore.File, error) { return p.open(digest) }

// Put implements files.Public.
func (p Public) Put(contents ...[]byte) error { return p.put("", contents...) }

// Digests visits every public file.
func (p Public) Digests(visit func(string) error) error { return p.disk.list("", visit) }

// Delete implements files.Public.
func (p Public) Delete(digests ...string) error {
	for _, digest := range digests {
		if err := p.change(func() { p.disk.Delete(digest) }); err != nil {
			return err
		}
	}
	return nil
}

// Write implements files.Public.
func (p Public) Write(digest string, _ int64, r io.Reader) error {
	data, err := io.ReadAll(r)
	if err != nil || wire.DigestBytes(data) != digest {
		return blockstore.ErrMismatch
	}
	return p.Put(data)
}

// Fetch returns an archive.Fetch that asks each of a port's peers in turn, as the exchange does.
func (p Public) Fetch(port *Port) func(context.Context, string, int64, ...string) error {
	return func(ctx context.Context, _ string, _ int64, digests ...string) error {
		for _, peer := range port.Peers() {
			target, err := port.travel(ctx, peer, false)
			if err != nil {
				continue
			}
			port.net.show(peer, "files", []byte(strings.Join(digests, " ")))
			digests = slices.DeleteFunc(slices.Clone(digests), func(digest string) bool {
				data, ok := target.disk.Get(digest)
				return ok && wire.DigestBytes(data) == digest && p.Put(data) == nil
			})
			if target.inFlight.Done(); len(digests) == 0 {
				return nil
			}
		}
		return blockstore.ErrNotFound
	}
}

// Sealed implements files.Sealed. It takes a file only whole.
type Sealed struct{ store }

// Put implements files.Sealed.
func (s Sealed) Put(holder string, contents ...[]byte) error { return s.put(holder+"/", contents...) }

// Open implements files.Sealed.
func (s Sealed) Open(holder, digest string) (blockstore.File, error) {
	return s.open(holder + "/" + digest)
}

// Digests implements files.Sealed.
func (s Sealed) Digests(holder string, visit func(string) error) error {
	return s.disk.list(holder, visit)
}

// Link implements files.Sealed.
func (s Sealed) Link(from, to, digest string) error {
	data, ok := s.disk.Get(from + "/" + digest)
	if !ok {
		return blockstore.ErrNotFound
	}
	return s.Put(to, data)
}

// Progress implements files.Sealed.
func (s Sealed) Progress(holder, digest string) (int64, bool, error) {
	data, ok := s.disk.Get(holder + "/" + digest)
	return int64(len(data)), ok, nil
}

// Append implements files.Sealed.
func (s Sealed) Append(holder, _ string, _, _ int64, r io.Reader) (int64, error) {
	data, _ := io.ReadAll(r)
	return int64(len(data)), s.Put(holder, data)
}

// Remove implements files.Sealed.
func (s Sealed) Remove(holder string) error {
	return s.change(func() {
		s.disk.mu.Lock()
		defer s.disk.mu.Unlock()
		delete(s.disk.folders, holder)
	})
}

// Publish implements files.Sealed.
func (s Sealed) Publish(holder string) error {
	return s.disk.list(holder, func(digest string) error {
		if data, ok := s.disk.Get(holder + "/" + digest); ok {
			return s.put("", data)
		}
		return nil
	})
}

// Holders implements files.Sealed.
func (s Sealed) Holders() ([]string, error) {
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.disk.folders)), func(holder string) bool { return holder == "" }), nil
}
