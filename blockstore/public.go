package blockstore

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/packs"
	"github.com/sjnode/sjnode/internal/wake"
)

// Public holds the files that any peer may fetch:
//
//	_packs/             small files
//	files/HASH          any other file, whole
//	dags/HASH           for a file over 1 MiB, its DAG's root
//	blocks/BLOCK/HASH.N an empty file saying that BLOCK is leaf N of that DAG
//	tmp/                being written
//	remote/, unsettled/ what a [Remote] holds
//
// A file is public exactly while it is in a pack, in files or in remote. Those
// directories are flat, so that one sync covers a batch; on ext4, more than about
// ten million files in one need the large_dir feature.
//
// Its methods are safe for concurrent use.
type Public struct {
	files, dags, blocks, tmp string
	packs                    *packs.Store
	onDamage                 atomic.Pointer[func(digest string)]

	// indexMu serialises adding and deleting large files, which may share
	// directories in blocks. Readers do not need it.
	indexMu sync.Mutex
	// A file's stripe is held, after indexMu, to add, move or remove it.
	stripes [256]sync.Mutex
	tally   tally

	notes, marks string
	remote       Remote // may be nil
	tiered       bool   // there may be notes
	moves        wake.Locks
	readers      atomic.Int64 // of the Remote, that hold a block
	changed      wake.Signal
}

// OpenPublic opens the public store in dir, creating it if need be, and clears
// whatever a crash left half written or half deleted.
func OpenPublic(dir string) (*Public, error) {
	p := &Public{
		files:  filepath.Join(dir, "files"),
		dags:   filepath.Join(dir, "dags"),
		blocks: filepath.Join(dir, "blocks"),
		tmp:    filepath.Join(dir, "tmp"),
		notes:  filepath.Join(dir, notesDir),
		marks:  filepath.Join(dir, marksDir),
	}
	var err error
	if p.packs, err = openPacks(dir); err != nil { // which locks the directory
		return nil, fmt.Errorf("opening the public store: %w", err)
	}
	if err := p.recover(); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the public store: %w", err), p.Close())
	}
	return p, nil
}

// Close closes the store. No other call may be under way.
func (p *Public) Close() error { return p.packs.Close() }

func (p *Public) recover() error {
	if err := os.RemoveAll(p.tmp); err != nil {
		return err
	}
	for _, dir := range []string{p.files, p.dags, p.blocks, p.tmp} {
		if err := makeDir(dir); err != nil {
			return err
		}
	}
	if err := p.count(); err != nil {
		return err
	}
	indexed, err := listHashes(p.dags)
	if err != nil {
		return err
	}
	for _, h := range indexed {
		if _, err = os.Stat(p.path(h)); errors.Is(err, fs.ErrNotExist) {
			_, err = os.Stat(p.notePath(h))
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = p.unindex(h)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Public) path(h hash) string { return filepath.Join(p.files, h.hex()) }

func (p *Public) size(h hash) (size int64, ok bool) {
	if size, ok, _ = p.packs.Size(packs.KeyOf("", h)); ok {
		return size, true
	}
	return p.plainSize(h)
}

// sync makes the files added or removed so far durable. A caller that finds its
// file already there syncs too, since whoever added it may not have yet.
func (p *Public) sync() error { return durable.SyncDir(p.files) }

// Put durably makes the files public. Repeating it is harmless.
func (p *Public) Put(files ...[]byte) error {
	small, large := split("", files)
	if err := p.packs.Put(small); err != nil || len(large) == 0 {
		return err
	}
	err := each(large, func(data []byte) error {
		if err := checkSize(int64(len(data))); err != nil {
			return err
		}
		h := hash(sha256.Sum256(data))
		if p.hasPlain(h) {
			return nil
		}
		return p.add(h, bytes.NewReader(data), int64(len(data)), func() error {
			return writeFile(p.tmp, p.path(h), data)
		})
	})
	if err != nil {
		return err
	}
	return p.sync()
}

// Write durably makes a file of at most maxSize bytes public, from a stream. It
// stores nothing if the error is [ErrTooLarge] or [ErrMismatch].
func (p *Public) Write(digest string, maxSize int64, r io.Reader) error {
	h, err := parseDigest(digest)
	if err != nil {
		return err
	}
	var size int64
	maxSize = min(maxSize, MaxFileSize)
	staged, err := stage(p.tmp, func(f *os.File) (err error) {
		sum := sha256.New()
		switch size, err = io.Copy(io.MultiWriter(f, sum), io.LimitReader(r, maxSize+1)); {
		case err != nil:
			return err
		case size > maxSize:
			return fmt.Errorf("%w: %s has over %d bytes", ErrTooLarge, digest, maxSize)
		case hash(sum.Sum(nil)) != h:
			return fmt.Errorf("%w: %s", ErrMismatch, digest)
		}
		return nil
	})
	if err != nil {
		return err
	}
	defer os.Remove(staged)
	content, err := os.Open(staged)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := p.add(h, content, size, func() error { return linkFile(p.tmp, staged, p.path(h)) }); err != nil {
		return err
	}
	return p.sync()
}

// Publish durably makes every complete file of a holder public. Large ones are not
// copied if both stores are on one file system. Repeating it is harmless. It leaves
// the holder in place, and returns [ErrNotFound] if there is none.
func (p *Public) Publish(s *Sealed, holder string) error {
	dir, err := s.holderDir(holder)
	if err != nil {
		return err
	}
	keys, err := s.packed(holder)
	if err == nil {
		err = p.repack(s, keys)
	}
	if err != nil {
		return err
	}
	hashes, err := listHashes(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist) && len(keys) > 0:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w: there is no holder %s", ErrNotFound, holder)
	case err != nil:
		return err
	}
	err = each(hashes, func(h hash) error {
		src := filepath.Join(dir, h.hex())
		link := func() error { return linkFile(p.tmp, src, p.path(h)) }
		if info, err := os.Stat(src); err != nil {
			return err
		} else if info.Size() <= blockSize {
			return p.place(h, info.Size(), link)
		} else if p.hasPlain(h) {
			return nil
		}
		f, err := openFile(dir, h)
		if err != nil {
			return err
		}
		defer f.Close()
		return p.add(h, f, f.Size(), link)
	})
	if err != nil {
		return err
	}
	return p.sync()
}

// repack copies packed files from the sealed store, a bounded number at a time.
func (p *Public) repack(s *Sealed, keys []packs.Key) error {
	from := s.packs.Reader()
	defer from.Close()
	for some := range slices.Chunk(keys, windowBlocks) {
		var files []packs.File
		for _, key := range some {
			data, err := unpack(from, key)
			if _, h := key.Split(); data != nil {
				files = append(files, packs.File{Key: packs.KeyOf("", h), Data: data})
			} else {
				return cmp.Or(err, fmt.Errorf("%w: its holder has just been removed", ErrNotFound))
			}
		}
		if err := p.packs.Put(files); err != nil {
			return err
		}
	}
	return nil
}

// add has place put a file in files, having indexed content first if it is large.
func (p *Public) add(h hash, content io.Reader, size int64, place func() error) error {
	if size <= blockSize {
		return p.place(h, size, place)
	}
	d, err := chunk(h, content, size)
	if err != nil {
		return err
	}
	return p.addIndexed(h, d, place)
}

// Has reports whether a file is public.
func (p *Public) Has(digest string) bool {
	h, err := parseDigest(digest)
	if err != nil {
		return false
	}
	_, held := p.size(h)
	return held
}

// Open opens a public file, or returns [ErrNotFound].
func (p *Public) Open(digest string) (File, error) {
	h, err := parseDigest(digest)
	if err != nil {
		return nil, err
	}
	f, err := open(p.packs, "", p.files, h)
	if p.tiered && errors.Is(err, ErrNotFound) {
		f, err = p.openMoved(h)
	}
	if moved, ok := f.(*remoteFile); ok {
		return &checkedRemote{store: p, file: moved}, nil
	}
	return check(f, err, checked{hash: h, dagPath: p.dagPath(h), damaged: func() { p.damaged(h) }})
}

// Delete durably erases those of the files that are there, and all that was derived
// from them. It keeps no tombstone: a Put, Publish or Fetch of a file that has not
// yet returned may bring it back. A sealed holder keeps its own copy, and a
// [Remote] keeps its own until [Public.Settle].
func (p *Public) Delete(digests ...string) error {
	var keys []packs.Key
	for _, digest := range digests {
		h, err := parseDigest(digest)
		if err == nil {
			err = p.deletePlain(h)
		}
		if err != nil {
			return err
		}
		keys = append(keys, packs.KeyOf("", h))
	}
	return errors.Join(p.sync(), p.packs.Delete(keys))
}

// drop makes a file that is not packed cease to be public. The Remote is to erase even
// one that has no note, since the notes may have been lost with a disk.
func (p *Public) drop(h hash) error {
	if size, held := p.size(h); p.tiered && (!held || movable(size)) {
		if err := p.disown(h); err != nil {
			return err
		}
	}
	return p.removePlain(h)
}

// deletePlain leaves the caller to sync.
func (p *Public) deletePlain(h hash) error {
	if err := p.locked(h, p.drop); err != nil {
		return err
	}
	if !exists(p.dagPath(h)) {
		return nil
	}
	p.indexMu.Lock()
	defer p.indexMu.Unlock()
	// It may have been added again, and must not outlive its index.
	if err := p.locked(h, p.drop); err != nil {
		return err
	}
	if err := p.sync(); err != nil {
		return err
	}
	return p.unindex(h)
}
