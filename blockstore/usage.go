package blockstore

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/sjnode/sjnode/internal/packs"
)

// Usage is what a [Public] store holds, in bytes.
type Usage struct {
	// Disk is the packs, with the gaps that erasure left in them, and the plain files.
	Disk int64
	// Movable is the part of Disk that could go to a [Remote].
	Movable int64
	// Remote is what has gone there.
	Remote int64
	// Unsettled counts the files that the Remote has yet to erase, or is being sent.
	Unsettled int64
}

// A tally is counted when the store opens, and kept by whoever holds a file's stripe.
type tally struct{ small, movable, remote, unsettled atomic.Int64 }

func movable(size int64) bool { return size > packs.MaxSize }

// plain counts a plain file in, or with a sign of -1, out.
func (t *tally) plain(size, sign int64) {
	if movable(size) {
		t.movable.Add(sign * size)
	} else {
		t.small.Add(sign * size)
	}
}

// Usage looks at each pack, and at no other file.
func (p *Public) Usage() Usage {
	u := Usage{Movable: p.tally.movable.Load(), Remote: p.tally.remote.Load(), Unsettled: p.tally.unsettled.Load()}
	u.Disk = u.Movable + p.tally.small.Load()
	entries, _ := os.ReadDir(filepath.Join(filepath.Dir(p.files), packsDir))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(entry.Name(), ".pack") {
			u.Disk += info.Size()
		}
	}
	return u
}

// count also finishes any move that a crash cut short.
func (p *Public) count() error {
	err := eachHash(p.notes, func(h hash) error {
		p.tiered = true
		size, err := p.noted(h)
		if err != nil {
			return nil // Open reports it, and the disk may have the only copy
		}
		p.tally.remote.Add(size)
		return remove(p.path(h))
	})
	return errors.Join(err,
		eachHash(p.marks, func(hash) error { p.tally.unsettled.Add(1); return nil }),
		eachHash(p.files, func(h hash) error {
			info, err := os.Stat(p.path(h))
			if err == nil {
				p.tally.plain(info.Size(), 1)
			}
			return err
		}))
}

// place has put make a plain file, unless the file is public already.
func (p *Public) place(h hash, size int64, put func() error) error {
	defer p.lock(h)()
	if _, held := p.plainSize(h); held {
		return nil
	}
	if err := put(); err != nil {
		return err
	}
	if p.tally.plain(size, 1); movable(size) {
		p.changed.Fire()
	}
	return nil
}

// removePlain is for the holder of the file's stripe.
func (p *Public) removePlain(h hash) error {
	info, err := os.Stat(p.path(h))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err = remove(p.path(h)); err == nil {
		p.tally.plain(info.Size(), -1)
	}
	return err
}

func (p *Public) lock(h hash) (unlock func()) {
	stripe := &p.stripes[h[0]]
	stripe.Lock()
	return stripe.Unlock
}

// eachHash visits the names in dir that are hashes, in constant memory, until visit fails.
func eachHash(dir string, visit func(hash) error) error {
	d, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer d.Close()
	for {
		names, err := d.Readdirnames(1024)
		for _, name := range names {
			if h, ok := parseHex(name); ok {
				if err := visit(h); err != nil {
					return err
				}
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
