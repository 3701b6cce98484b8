package blockstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sjnode/sjnode/internal/packs"
)

// OnDamage has fn told of each public file that a reader finds damaged. fn must not block.
func (p *Public) OnDamage(fn func(digest string)) { p.onDamage.Store(&fn) }

func (p *Public) damaged(h hash) {
	if fn := p.onDamage.Load(); fn != nil {
		(*fn)(h.String())
	}
}

// Digests visits every file, in no order, until visit fails.
func (p *Public) Digests(visit func(digest string) error) error {
	if err := visitAll(p.packs, "", p.files, visit); err != nil {
		return err
	}
	return eachHash(p.notes, func(h hash) error { return visit(h.String()) })
}

// Digests visits every complete file of a holder, in no order, until visit fails.
func (s *Sealed) Digests(holder string, visit func(digest string) error) error {
	dir, err := s.holderDir(holder)
	if err != nil {
		return err
	}
	return visitAll(s.packs, holder+"/", dir, visit)
}

// visitAll takes a bounded number of names at a time, and holds no scan open while visit runs.
func visitAll(packed *packs.Store, name, dir string, visit func(digest string) error) error {
	const batch = 1024
	for from, more := "", true; more; {
		var some []hash
		err := packed.Keys(name, from, func(key packs.Key) bool {
			_, h := key.Split()
			some, from = append(some, h), string(h[:])+"\x00"
			return len(some) < batch
		})
		for i := 0; i < len(some) && err == nil; i++ {
			err = visit(some[i].String())
		}
		if more = len(some) == batch; err != nil {
			return err
		}
	}
	d, err := os.Open(dir)
	if err == nil {
		defer d.Close()
	}
	for err == nil {
		var names []string
		names, err = d.Readdirnames(batch)
		for _, name := range names {
			if h, ok := parseHex(name); ok {
				if err := visit(h.String()); err != nil {
					return err
				}
			}
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Indexed reports whether peers can find every block of a file. It does not read the file.
func (p *Public) Indexed(digest string) bool {
	h, err := parseDigest(digest)
	size, held := p.plainSize(h)
	if err != nil || !held || size <= blockSize {
		return true // it needs no index
	}
	d, ok := readDAG(p.dagPath(h), size)
	root, err := p.root(h)
	return ok && err == nil && !slices.ContainsFunc(p.entries(h, root, d), func(e entry) bool { return !exists(filepath.Join(e.dir, e.name)) })
}

// Replace repairs a damaged file or its index, from peers if the file's own bytes are wrong. The
// damaged copy goes only once a good one is here. Its errors are those of [Exchange.Fetch]. Like a
// Put, it may bring back a file that is deleted meanwhile.
func (e *Exchange) Replace(ctx context.Context, peers []string, digest string) error {
	h, err := parseDigest(digest)
	if err != nil {
		return err
	}
	p := e.public
	if p.remote != nil {
		_ = p.MoveBack(ctx, digest) // in case only its index is damaged
	}
	if p.adopt(h, p.path(h)) == nil {
		return nil
	}
	dir, err := os.MkdirTemp(p.tmp, "repair-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	scratch, err := OpenPublic(dir)
	if err != nil {
		return err
	}
	defer scratch.Close()
	if err := e.fetchInto(ctx, scratch, "", peers, MaxFileSize, digest); err != nil {
		return err
	}
	key := packs.KeyOf("", h)
	data, err := scratch.packs.Get(key)
	switch {
	case err != nil:
		return err
	case data == nil:
		return p.adopt(h, scratch.path(h))
	}
	if err := p.Delete(digest); err != nil {
		return err
	}
	return p.packs.Put([]packs.File{{Key: key, Data: data}})
}

// adopt makes the plain file at path the store's copy of h, if it is that file.
func (p *Public) adopt(h hash, path string) error {
	if _, packed, err := p.packs.Size(packs.KeyOf("", h)); packed || err != nil {
		return errors.Join(fmt.Errorf("%w: %s is packed", ErrMismatch, h), err)
	}
	f, err := openFile(filepath.Dir(path), h)
	if err != nil {
		return err
	}
	d, err := chunk(h, f, f.Size())
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	p.indexMu.Lock()
	defer p.indexMu.Unlock()
	if d.size > blockSize {
		err = p.index(h, d)
	}
	if err == nil && path != p.path(h) {
		return p.overwrite(h, path, d.size)
	}
	return errors.Join(err, p.sync())
}
