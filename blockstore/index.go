package blockstore

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/packs"
)

// The index finds the blocks of large files. It is written in this order, each
// step synced before the next, and removed in the reverse:
//
//  1. dags/HASH: the root's hash, the file's size as a uint64, the root block.
//  2. blocks/BLOCK/HASH.N for each distinct leaf, and HASH.root for the root.
//  3. files/HASH.
//
// So a public file is always fully indexed, and any stray entry can be found
// from a DAG whose file is missing. An entry counts only while its file exists.

const (
	dagHeaderSize = sha256.Size + 8
	rootEntry     = "root"
)

func (p *Public) dagPath(h hash) string { return filepath.Join(p.dags, h.hex()) }

// An entry is the file name in the directory dir, under blocks.
type entry struct{ dir, name string }

func (p *Public) entries(h, root hash, d dag) []entry {
	var entries []entry
	add := func(block hash, position string) {
		entries = append(entries, entry{filepath.Join(p.blocks, block.hex()), h.hex() + "." + position})
	}
	add(root, rootEntry)
	seen := make(map[hash]bool)
	for i, leaf := range d.leaves {
		if !seen[leaf] {
			seen[leaf] = true
			add(leaf, strconv.Itoa(i))
		}
	}
	return entries
}

// addIndexed indexes a large file, and then has place put it in files.
func (p *Public) addIndexed(h hash, d dag, place func() error) error {
	p.indexMu.Lock()
	defer p.indexMu.Unlock()
	if p.hasPlain(h) {
		return nil
	}
	err := p.index(h, d)
	if err == nil {
		err = p.place(h, d.size, place)
	}
	if err != nil {
		return errors.Join(err, p.unindex(h))
	}
	return nil
}

func (p *Public) index(h hash, d dag) error {
	block, err := d.encode()
	if err != nil {
		return err
	}
	root := hash(sha256.Sum256(block))
	header := binary.BigEndian.AppendUint64(root[:], uint64(d.size))
	if err := writeFile(p.tmp, p.dagPath(h), append(header, block...)); err != nil {
		return err
	}
	if err := durable.SyncDir(p.dags); err != nil {
		return err
	}
	entries := p.entries(h, root, d)
	for _, e := range entries {
		if err := os.MkdirAll(e.dir, dirMode); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(e.dir, e.name), nil, fileMode); err != nil {
			return err
		}
	}
	// Syncing afterwards lets a journal commit them all at once.
	if err := each(entries, func(e entry) error { return durable.SyncDir(e.dir) }); err != nil {
		return err
	}
	return durable.SyncDir(p.blocks)
}

func (p *Public) unindex(h hash) error {
	stored, err := os.ReadFile(p.dagPath(h))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// A damaged DAG must not prevent erasure. The entries that it strands hold
	// no content, and count for nothing without their file.
	if len(stored) >= dagHeaderSize {
		size := int64(binary.BigEndian.Uint64(stored[sha256.Size:]))
		d, _ := decodeDAG(stored[dagHeaderSize:], size)
		if err := each(p.entries(h, hash(stored), d), removeEntry); err != nil {
			return err
		}
	}
	if err := durable.SyncDir(p.blocks); err != nil {
		return err
	}
	if err := remove(p.dagPath(h)); err != nil {
		return err
	}
	return durable.SyncDir(p.dags)
}

func removeEntry(e entry) error {
	if err := remove(filepath.Join(e.dir, e.name)); err != nil {
		return err
	}
	if remove(e.dir) != nil {
		return durable.SyncDir(e.dir) // another file shares the block
	}
	return nil
}

// root returns the hash of a large file's root block.
func (p *Public) root(h hash) (root hash, err error) {
	f, err := os.Open(p.dagPath(h))
	if err != nil {
		return hash{}, err
	}
	defer f.Close()
	_, err = io.ReadFull(f, root[:])
	return root, err
}

// An extent is where a block's bytes are, unless they are packed.
type extent struct {
	path   string
	offset int64
	size   int
	file   hash // that path is of, unless the block is a root
}

// locate finds a block, but only as part of a file that is public now.
func (p *Public) locate(b blockID) (extent, bool) {
	if size, ok := p.size(b.hash); ok && !b.root && size <= blockSize {
		return extent{p.path(b.hash), 0, int(size), b.hash}, true
	}
	dir, err := os.Open(filepath.Join(p.blocks, b.hash.hex()))
	if err != nil {
		return extent{}, false
	}
	defer dir.Close()
	for {
		// Very many files may share a block, and the first nearly always does.
		names, err := dir.Readdirnames(1)
		if err != nil {
			return extent{}, false
		}
		if at, ok := p.resolve(names[0], b.root); ok {
			return at, true
		}
	}
}

func (p *Public) resolve(entryName string, root bool) (extent, bool) {
	name, position, _ := strings.Cut(entryName, ".")
	h, ok := parseHex(name)
	if !ok || root != (position == rootEntry) {
		return extent{}, false
	}
	size, ok := p.size(h)
	if !ok {
		return extent{}, false
	}
	if root {
		info, err := os.Stat(p.dagPath(h))
		if err != nil || info.Size() < dagHeaderSize {
			return extent{}, false
		}
		return extent{p.dagPath(h), dagHeaderSize, int(info.Size() - dagHeaderSize), hash{}}, true
	}
	i, err := strconv.Atoi(position)
	if err != nil || i < 0 || i >= leafCount(size) {
		return extent{}, false
	}
	return extent{p.path(h), int64(i) * blockSize, leafSize(size, i), h}, true
}

func (p *Public) readExtent(at extent) ([]byte, error) {
	var f io.ReadSeekCloser
	f, err := os.Open(at.path)
	if errors.Is(err, fs.ErrNotExist) {
		f, err = p.openMoved(at.file)
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if moved, ok := f.(*remoteFile); ok {
		moved.end = at.offset + int64(at.size)
	}
	data := make([]byte, at.size)
	if _, err = f.Seek(at.offset, io.SeekStart); err == nil {
		_, err = io.ReadFull(f, data)
	}
	return data, err
}

// block reads a block and checks it, so that a bad disk is noticed here and not
// mistaken for a lie by a peer.
func (p *Public) block(b blockID) ([]byte, error) {
	if data, err := unpack(p.packs, packs.KeyOf("", b.hash)); !b.root && (data != nil || err != nil) {
		return data, err
	}
	at, ok := p.locate(b)
	if !ok {
		return nil, ErrNotFound
	}
	data, err := p.readExtent(at)
	if err != nil {
		return nil, err
	}
	if sha256.Sum256(data) != b.hash {
		return nil, fmt.Errorf("%w: %s is damaged at byte %d; run \"sjnode fsck --repair\"", ErrMismatch, at.path, at.offset)
	}
	return data, nil
}
