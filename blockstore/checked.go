package blockstore

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	stdhash "hash"
	"io"
	"os"
)

// checked is a plain file whose reads fail with [ErrMismatch] rather than give damaged bytes
// as good. Each block is hashed before any of it is given, and then read again from the system's
// cache, so a reader holds no block in memory.
//
// A large file whose blocks' hashes are not known, such as a sealed one, can only be checked as
// a whole. Its last bytes are withheld unless it passes.
type checked struct {
	file
	hash    hash
	dagPath string // or ""
	damaged func()

	offset int64
	leaves []hash
	good   int // 1 + the block that was last checked

	whole  stdhash.Hash // set instead of leaves
	hashed int64
}

func (c *checked) Seek(offset int64, whence int) (int64, error) {
	if whence == io.SeekCurrent {
		offset, whence = c.offset+offset, io.SeekStart
	}
	at, err := c.File.Seek(offset, whence)
	if err == nil {
		c.offset = at
	}
	return at, err
}

func (c *checked) Read(p []byte) (n int, err error) {
	if c.leaves == nil && c.whole == nil {
		c.begin()
	}
	if c.offset >= c.size && c.size > 0 {
		return 0, io.EOF
	}
	if c.whole != nil {
		n, err = c.readWhole(p[:min(int64(len(p)), c.size-c.offset)])
	} else {
		n, err = c.readBlock(p)
	}
	if errors.Is(err, ErrMismatch) && c.damaged != nil {
		c.damaged()
	}
	c.offset += int64(n)
	return n, err
}

func (c *checked) begin() {
	if c.size <= blockSize {
		c.leaves = []hash{c.hash}
	} else if d, ok := readDAG(c.dagPath, c.size); ok {
		c.leaves = d.leaves
	} else {
		c.whole = sha256.New()
	}
}

func (c *checked) readBlock(p []byte) (int, error) {
	i := int(c.offset / blockSize)
	start := int64(i) * blockSize
	block := io.NewSectionReader(c.File, start, int64(leafSize(c.size, i)))
	if c.good != i+1 {
		sum := sha256.New()
		if _, err := io.Copy(sum, block); err != nil || i >= len(c.leaves) || hash(sum.Sum(nil)) != c.leaves[i] {
			return 0, errors.Join(c.mismatch(), err)
		}
		c.good = i + 1
	}
	_, _ = block.Seek(c.offset-start, io.SeekStart)
	return block.Read(p)
}

func (c *checked) readWhole(p []byte) (int, error) {
	n, err := c.ReadAt(p, c.offset)
	if c.offset == c.hashed {
		c.whole.Write(p[:n])
		c.hashed += int64(n)
	}
	if err != nil || c.offset+int64(n) < c.size {
		return n, err
	}
	skipped, err := io.Copy(c.whole, io.NewSectionReader(c.File, c.hashed, c.size-c.hashed))
	if c.hashed += skipped; err != nil || hash(c.whole.Sum(nil)) != c.hash {
		return 0, errors.Join(c.mismatch(), err)
	}
	return n, nil
}

func (c *checked) mismatch() error {
	return fmt.Errorf(`%w: %s is damaged; run "sjnode fsck --repair"`, ErrMismatch, c.Name())
}

// readDAG returns a stored DAG, if it is sound and is of a file of this size.
func readDAG(path string, size int64) (dag, bool) {
	stored, err := os.ReadFile(path)
	if err != nil || len(stored) < dagHeaderSize || hash(stored) != sha256.Sum256(stored[dagHeaderSize:]) ||
		binary.BigEndian.Uint64(stored[sha256.Size:]) != uint64(size) {
		return dag{}, false
	}
	d, err := decodeDAG(stored[dagHeaderSize:], size)
	return d, err == nil
}

// check has a plain file checked as it is read. A packed one already has been. The result has
// no method but those of a File, since [io.Copy] would find the unchecked ones of an [os.File].
func check(f File, err error, c checked) (File, error) {
	if plain, ok := f.(file); ok {
		c.file = plain
		return struct{ File }{&c}, nil
	}
	if errors.Is(err, ErrMismatch) && c.damaged != nil {
		c.damaged()
	}
	return f, err
}
