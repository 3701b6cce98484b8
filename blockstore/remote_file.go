package blockstore

import (
	"crypto/sha256"
	"errors"
	"fmt"
	stdhash "hash"
	"io"

	"github.com/sjnode/sjnode/internal/wire"
)

// A remoteFile asks for nothing until it is read, and then for one range from there on.
type remoteFile struct {
	from         Remote
	hash         hash
	size         int64
	offset, end  int64
	body         io.ReadCloser // nil, or at offset
	whole        *summed       // set while it is being read from its start
	bodyProgress bool
}

func (f *remoteFile) Size() int64 { return f.size }

func (f *remoteFile) Read(b []byte) (int, error) {
	if f.offset >= f.end {
		return 0, io.EOF
	}
	if f.offset == 0 && f.end == f.size {
		f.whole = &summed{r: readerFunc(f.read), hash: f.hash, left: f.size, sum: sha256.New()}
	}
	if f.whole != nil {
		return f.whole.Read(b)
	}
	return f.read(b)
}

// read asks again when a range breaks off, as that of a slow reader will.
func (f *remoteFile) read(b []byte) (n int, err error) {
	for n == 0 && len(b) > 0 {
		if f.body == nil {
			if f.body, err = f.from.Read(f.hash.String(), f.offset, f.end-f.offset); err != nil {
				f.body = nil
				return 0, err
			}
			f.bodyProgress = false
		}
		n, err = f.body.Read(b[:min(int64(len(b)), f.end-f.offset)])
		f.offset, f.bodyProgress = f.offset+int64(n), f.bodyProgress || n > 0
		if err == nil {
			continue
		}
		if _ = f.Close(); errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if !f.bodyProgress {
			return 0, err
		}
	}
	return n, nil
}

func (f *remoteFile) Seek(offset int64, whence int) (int64, error) {
	offset, err := seek(f.offset, f.size, offset, whence)
	if offset != f.offset {
		f.offset, f.whole = offset, nil
		_ = f.Close()
	}
	return offset, err
}

func seek(from, size, offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += from
	case io.SeekEnd:
		offset += size
	}
	if offset < 0 {
		return from, fmt.Errorf("%w: a negative offset", ErrInvalid)
	}
	return offset, nil
}

func (f *remoteFile) Close() error {
	if f.body != nil {
		_ = f.body.Close()
		f.body = nil
	}
	return nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(b []byte) (int, error) { return f(b) }

// summed reads a whole file, and withholds its last bytes unless it has the hash.
type summed struct {
	r    io.Reader
	hash hash
	left int64
	sum  stdhash.Hash
}

func (c *summed) Read(b []byte) (int, error) {
	if c.left == 0 {
		return 0, io.EOF
	}
	n, err := c.r.Read(b[:min(int64(len(b)), c.left)])
	c.sum.Write(b[:n])
	if c.left -= int64(n); c.left == 0 && hash(c.sum.Sum(nil)) != c.hash {
		return 0, fmt.Errorf("%w: the stored copy of %s is damaged", ErrMismatch, c.hash)
	}
	return n, err
}

// maxRemoteReaders bounds the memory that readers of a Remote take: a block each.
const maxRemoteReaders = 512

// checkedRemote is to a remoteFile what checked is to a plain one.
type checkedRemote struct {
	store  *Public
	file   *remoteFile
	offset int64

	block  []byte // nil until it is read
	leaves []hash // nil if the index is damaged
	good   int    // 1 + the block that it holds
}

func (c *checkedRemote) Size() int64 { return c.file.size }

func (c *checkedRemote) Seek(offset int64, whence int) (_ int64, err error) {
	c.offset, err = seek(c.offset, c.file.size, offset, whence)
	return c.offset, err
}

func (c *checkedRemote) Read(b []byte) (n int, err error) {
	f := c.file
	if c.offset >= f.size {
		return 0, io.EOF
	}
	if c.block == nil {
		if c.store.readers.Add(1) > maxRemoteReaders {
			c.store.readers.Add(-1)
			return 0, wire.Refuse(wire.CodeUnavailable, "this node is sending as many large files as it can; try again, or use another member").After(5)
		}
		c.block, c.leaves = make([]byte, min(f.size, blockSize)), []hash{f.hash}
		if f.size > blockSize {
			d, _ := readDAG(c.store.dagPath(f.hash), f.size)
			c.leaves = d.leaves
		}
	}
	i := int(c.offset / blockSize)
	block := c.block[:leafSize(f.size, i)]
	if c.good != i+1 {
		c.good = 0
		_, _ = f.Seek(int64(i)*blockSize, io.SeekStart)
		if _, err = io.ReadFull(f, block); err == nil && c.leaves != nil && sha256.Sum256(block) != c.leaves[i] {
			err = fmt.Errorf(`%w: the remote copy of %s is damaged; run "sjnode fsck --repair"`, ErrMismatch, f.hash)
		}
		switch {
		case err == nil:
		case !c.store.hasPlain(f.hash):
			return 0, fmt.Errorf("%w: %s has just been deleted", ErrNotFound, f.hash)
		case errors.Is(err, ErrMismatch) && !exists(c.store.notePath(f.hash)):
			return 0, wire.Refuse(wire.CodeUnavailable, "that file has just been moved; try again").After(1)
		case errors.Is(err, ErrMismatch):
			c.store.damaged(f.hash)
			fallthrough
		default:
			return 0, err
		}
		c.good = i + 1
	}
	n = copy(b, block[c.offset%blockSize:])
	c.offset += int64(n)
	return n, nil
}

func (c *checkedRemote) Close() error {
	if c.block != nil {
		c.store.readers.Add(-1)
	}
	c.block, c.good = nil, 0
	return c.file.Close()
}
