package blockstore

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/sjnode/sjnode/internal/durable"
)

// A file is always written to the disk first, and may then be moved to a Remote:
//
//	remote/HASH     a note, with the file's size, that the Remote has it
//	unsettled/HASH  a mark that the Remote may have bytes of it that nothing needs
//
// Whatever the Remote holds has a note or a mark, which is durable before the Remote is
// touched. A note outranks a mark and a copy on the disk. Only reading a file's bytes asks
// the Remote anything, so its failure can never make a file seem absent.

const notesDir, marksDir = "remote", "unsettled"

// A Remote keeps whole files somewhere else. Its methods bound their own waits, and
// never return [ErrNotFound].
type Remote interface {
	// Read returns length bytes of a file, from an offset.
	Read(digest string, offset, length int64) (io.ReadCloser, error)
	// Put durably stores size bytes. If r fails, no file appears.
	Put(ctx context.Context, digest string, r io.Reader, size int64) error
	// Erase removes a file if it is there, and all that any Put of it left.
	Erase(ctx context.Context, digest string) error
}

// A Place is where a file of over 128 KiB is. Smaller ones are always on the disk.
type Place int

// The places.
const (
	OnDisk    Place = iota
	InRemote        // and public
	Unsettled       // to be given to [Public.Settle]
)

// SetRemote gives the store a Remote, before any other call. The channel that changed
// returns is closed when there is next something to move out or to settle.
func (p *Public) SetRemote(r Remote) (changed func() <-chan struct{}, err error) {
	p.remote, p.tiered = r, true
	return p.changed.Next, errors.Join(makeDir(p.notes), makeDir(p.marks))
}

// Each visits the files in a place, in no order, until visit fails. An unsettled or
// damaged one has no size.
func (p *Public) Each(in Place, visit func(digest string, size int64) error) error {
	return eachHash([]string{p.files, p.notes, p.marks}[in], func(h hash) error {
		size, _ := p.plainSize(h)
		if in == OnDisk && !movable(size) {
			return nil
		}
		return visit(h.String(), size)
	})
}

func (p *Public) notePath(h hash) string { return filepath.Join(p.notes, h.hex()) }
func (p *Public) markPath(h hash) string { return filepath.Join(p.marks, h.hex()) }

// noted returns the size of a file that is in the Remote, or [ErrNotFound].
func (p *Public) noted(h hash) (int64, error) {
	text, err := os.ReadFile(p.notePath(h))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("%w: %s", ErrNotFound, h)
	} else if err != nil {
		return 0, err
	}
	size, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil || !movable(size) || size > MaxFileSize {
		return 0, fmt.Errorf("%w: %s does not hold a size", ErrMismatch, p.notePath(h))
	}
	return size, nil
}

// plainSize returns the size of a file that is not packed, wherever it is.
func (p *Public) plainSize(h hash) (size int64, ok bool) {
	info, err := os.Stat(p.path(h))
	if err != nil && p.tiered {
		if size, err := p.noted(h); err == nil {
			return size, true
		}
		info, err = os.Stat(p.path(h)) // it may just have come back
	}
	if err != nil {
		return 0, false
	}
	return info.Size(), true
}

func (p *Public) hasPlain(h hash) bool {
	_, held := p.plainSize(h)
	return held
}

// openMoved opens a file that was not on the disk a moment ago.
func (p *Public) openMoved(h hash) (File, error) {
	size, err := p.noted(h)
	switch {
	case errors.Is(err, ErrNotFound):
		return openFile(p.files, h)
	case err != nil:
		return nil, err
	case p.remote == nil:
		return nil, fmt.Errorf("%s is in remote storage, and none is set up", h)
	}
	return &remoteFile{from: p.remote, hash: h, size: size, end: size}, nil
}

// mark is for the holder of the file's stripe, like unmark and disown.
func (p *Public) mark(h hash) error {
	if !exists(p.markPath(h)) {
		if err := os.WriteFile(p.markPath(h), nil, fileMode); err != nil {
			return err
		}
		p.tally.unsettled.Add(1)
	}
	return durable.SyncDir(p.marks)
}

func (p *Public) unmark(h hash) error {
	err := os.Remove(p.markPath(h))
	if err == nil {
		p.tally.unsettled.Add(-1)
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// disown durably leaves the Remote's copy of a file, if it has one, to be erased.
func (p *Public) disown(h hash) error {
	if err := p.mark(h); err != nil {
		return err
	}
	defer p.changed.Fire()
	size, _ := p.noted(h)
	if err := remove(p.notePath(h)); err != nil {
		return err
	}
	p.tally.remote.Add(-size)
	return durable.SyncDir(p.notes)
}

// moving runs fn as the only move or settling of a file.
func (p *Public) moving(ctx context.Context, digest string, fn func(hash) error) error {
	h, err := parseDigest(digest)
	if err != nil {
		return err
	} else if p.remote == nil {
		return fmt.Errorf("%w: the store has no remote", ErrInvalid)
	}
	unlock, err := p.moves.Lock(ctx, digest)
	if err != nil {
		return err
	}
	defer unlock()
	return fn(h)
}

func (p *Public) locked(h hash, fn func(hash) error) error {
	defer p.lock(h)()
	return fn(h)
}

// MoveOut sends a file to the Remote, checking it on the way, and then removes it from the
// disk. It stays public throughout. One that is small, or not on the disk, is left alone.
func (p *Public) MoveOut(ctx context.Context, digest string) error {
	return p.moving(ctx, digest, func(h hash) error {
		f, err := openFile(p.files, h)
		if errors.Is(err, ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		size := f.Size()
		if !movable(size) {
			return f.Close()
		}
		if err = p.locked(h, p.mark); err == nil {
			err = p.remote.Put(ctx, digest, &summed{r: whilePublic{f, p.path(h)}, hash: h, left: size, sum: sha256.New()}, size)
		}
		_ = f.Close() // Windows removes no open file
		defer p.lock(h)()
		if !exists(p.path(h)) {
			return nil // it was deleted meanwhile, and is marked
		} else if err != nil {
			return err
		}
		before, _ := p.noted(h)
		if err := writeFile(p.tmp, p.notePath(h), strconv.AppendInt(nil, size, 10)); err != nil {
			return err
		}
		p.tally.remote.Add(size - before)
		if err := durable.SyncDir(p.notes); err != nil {
			return err
		}
		return errors.Join(p.unmark(h), p.removePlain(h))
	})
}

// whilePublic stops an upload soon after its file is deleted.
type whilePublic struct {
	io.Reader
	path string
}

func (r whilePublic) Read(b []byte) (int, error) {
	if !exists(r.path) {
		return 0, ErrNotFound
	}
	return r.Reader.Read(b)
}

// MoveBack copies a file from the Remote to the disk, checks it, and leaves the Remote's
// copy unsettled. It stays public throughout.
func (p *Public) MoveBack(ctx context.Context, digest string) error {
	return p.moving(ctx, digest, func(h hash) error {
		size, err := p.noted(h)
		if errors.Is(err, ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		from := &remoteFile{from: p.remote, hash: h, size: size, end: size}
		defer from.Close()
		staged, err := stage(p.tmp, func(f *os.File) (err error) {
			for left := size; left > 0 && err == nil; left -= blockSize {
				if err = ctx.Err(); err == nil {
					_, err = io.CopyN(f, from, min(left, blockSize))
				}
			}
			return err
		})
		if err != nil {
			return err
		}
		defer os.Remove(staged)
		defer p.lock(h)()
		if !exists(p.notePath(h)) {
			return nil // it was deleted meanwhile
		}
		return p.supersede(h, staged, size)
	})
}

// overwrite durably makes the file at path the only copy of h.
func (p *Public) overwrite(h hash, path string, size int64) error {
	defer p.lock(h)()
	return p.supersede(h, path, size)
}

// supersede is overwrite for the holder of the stripe.
func (p *Public) supersede(h hash, path string, size int64) error {
	old, statErr := os.Stat(p.path(h))
	if err := os.Rename(path, p.path(h)); err != nil {
		return err
	}
	if p.tally.plain(size, 1); statErr == nil {
		p.tally.plain(old.Size(), -1)
	}
	defer p.changed.Fire()
	if err := p.sync(); err != nil || !exists(p.notePath(h)) {
		return err
	}
	return p.disown(h)
}

// Settle has the Remote erase an unsettled file, unless that is its public copy.
func (p *Public) Settle(ctx context.Context, digest string) error {
	return p.moving(ctx, digest, func(h hash) error {
		unlock := p.lock(h)
		if _, err := os.Stat(p.notePath(h)); !errors.Is(err, fs.ErrNotExist) {
			defer unlock()
			if err == nil {
				err = p.unmark(h)
			}
			return err
		}
		unlock()
		if err := p.remote.Erase(ctx, digest); err != nil {
			return err
		}
		return p.locked(h, p.unmark)
	})
}

// IsUnsettled reports whether a file is waiting for [Public.Settle].
func (p *Public) IsUnsettled(digest string) bool {
	h, err := parseDigest(digest)
	return err == nil && exists(p.markPath(h))
}

// UsesRemote reports whether the public store in dir, which need not be open, has files
// in a Remote or has yet to erase some there.
func UsesRemote(dir string) bool {
	found := func(hash) error { return io.EOF }
	return eachHash(filepath.Join(dir, notesDir), found) != nil || eachHash(filepath.Join(dir, marksDir), found) != nil
}
