package backup

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash"
	"io"
	"regexp"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/packs"
	"github.com/sjnode/sjnode/internal/wire"
)

// Small files are stored together, and rows committed, up to these limits.
const (
	maxBatchFiles = 512
	maxBatchBytes = 4 << 20
	maxKey        = 4096
)

var holderName = regexp.MustCompile(`\A[a-z]-[0-9a-z-]{1,78}\z`)

// Stores are where an archive is restored to.
type Stores struct {
	State  kv.Store
	Sealed *blockstore.Sealed
	Public files.Public
}

// A Reader reads one archive. What is wrong with that is a [Fault].
type Reader struct {
	Header Header

	*frameReader
	to     *Stores // nil if it only checks
	counts Counts
	// The small files that are waiting, all of one holder.
	batch     [][]byte
	batchOf   string
	batchSize int
}

// NewReader reads the header.
func NewReader(in io.Reader) (*Reader, error) {
	frames, err := newFrameReader(in)
	if err != nil {
		return nil, err
	}
	r := &Reader{frameReader: frames}
	kind, payload, err := r.next()
	if err != nil {
		return nil, err
	}
	if h := &r.Header; kind != kindHeader || json.Unmarshal(payload, h) != nil || h.Format < 1 || !wire.IsKey(h.PublicKey) {
		return nil, r.malformed("it does not start with a header")
	}
	return r, nil
}

// Bytes returns how many have been read.
func (r *Reader) Bytes() int64 { return r.offset }

// ReadInto checks the rest of the archive, and stores it unless to is nil. After an error, to has
// part of it.
func (r *Reader) ReadInto(to *Stores) (Counts, error) {
	for r.to = to; ; {
		kind, payload, err := r.next()
		switch {
		case err != nil:
		case kind == kindRows:
			err = r.rows(payload)
		case kind == kindFile:
			err = r.file(payload)
		case kind == kindGone && holderName.Match(payload):
			if err = r.flush(); err == nil && to != nil {
				err = to.Sealed.Remove(string(payload))
			}
		case kind == kindSummary:
			return r.end(payload)
		default:
			err = r.malformed("a frame is out of place")
		}
		if err != nil {
			return Counts{}, err
		}
	}
}

func (r *Reader) end(payload []byte) (c Counts, err error) {
	if json.Unmarshal(payload, &c) != nil || c.Rows != r.counts.Rows || c.Sealed != r.counts.Sealed || c.Public != r.counts.Public {
		return c, r.malformed("it does not hold what its summary counts")
	}
	if _, err := r.in.Peek(1); err == nil {
		return c, faultf("the archive ends after %d bytes, and other bytes follow it", r.offset)
	} else if !errors.Is(err, io.EOF) {
		return c, err
	}
	return c, r.flush()
}

func (r *Reader) rows(payload []byte) error {
	field := func(most uint64) []byte {
		length, n := binary.Uvarint(payload)
		if n <= 0 || length > most || length > uint64(len(payload)-n) {
			return nil
		}
		data := payload[n:][:length]
		payload = payload[n+len(data):]
		return data
	}
	writes := kv.NewOverlay(nil)
	for len(payload) > 0 {
		key := field(maxKey)
		value := field(kv.MaxValue)
		if len(key) == 0 || value == nil {
			return r.malformed("a row does not fit")
		}
		if r.counts.Rows++; r.to == nil {
			continue
		}
		if writes.Set(string(key), bytes.Clone(value)); writes.Size() >= maxBatchBytes || len(payload) == 0 {
			if err := r.to.State.Commit(writes.Writes()); err != nil {
				return err
			}
			writes = kv.NewOverlay(nil)
		}
	}
	return nil
}

func (r *Reader) file(payload []byte) (err error) {
	var f file
	if json.Unmarshal(payload, &f) != nil || !wire.IsDigest(f.Digest) || f.Size < 0 || f.Size > blockstore.MaxFileSize || f.Holder != "" && !holderName.MatchString(f.Holder) {
		return r.malformed("a file has a name or a size that no store takes")
	}
	if f.Holder == "" {
		r.counts.Public++
	} else {
		r.counts.Sealed++
	}
	data := &content{from: r.frameReader, digest: f.Digest, left: f.Size, sum: sha256.New()}
	switch {
	case r.to == nil:
		_, err = io.Copy(io.Discard, data)
	case f.Size <= packs.MaxSize:
		err = r.gather(f.Holder, data)
	case f.Holder == "":
		err = r.to.Public.Write(f.Digest, f.Size, data)
	default:
		var held int64
		if held, _, err = r.to.Sealed.Progress(f.Holder, f.Digest); err == nil { // the store may have outlived the state
			if _, err = io.CopyN(io.Discard, data, held); err == nil {
				_, err = r.to.Sealed.Append(f.Holder, f.Digest, f.Size, held, data)
			}
		}
	}
	return cmp.Or(data.err, err) // the archive's fault comes first
}

func (r *Reader) gather(holder string, content io.Reader) error {
	data, err := io.ReadAll(content)
	if err == nil && (holder != r.batchOf || len(r.batch) == maxBatchFiles || r.batchSize > maxBatchBytes) {
		err = r.flush()
	}
	r.batch, r.batchOf, r.batchSize = append(r.batch, data), holder, r.batchSize+len(data)
	return err
}

func (r *Reader) flush() error {
	batch := r.batch
	switch r.batch, r.batchSize = nil, 0; {
	case len(batch) == 0:
		return nil
	case r.batchOf == "":
		return r.to.Public.Put(batch...)
	}
	return r.to.Sealed.Put(r.batchOf, batch...)
}

// content reads one file's frames. It gives their last bytes only if all have the digest.
type content struct {
	from    *frameReader
	digest  string
	left    int64
	sum     hash.Hash
	checked bool
	data    []byte
	err     error
}

func (c *content) Read(p []byte) (int, error) {
	for len(c.data) == 0 && c.err == nil {
		if c.checked {
			return 0, io.EOF
		}
		c.err = c.fill()
	}
	if c.err != nil {
		return 0, c.err
	}
	n := copy(p, c.data)
	c.data = c.data[n:]
	return n, nil
}

func (c *content) fill() (err error) {
	if c.left > 0 {
		var kind byte
		if kind, c.data, err = c.from.next(); err != nil {
			return err
		} else if c.left -= int64(len(c.data)); kind != kindData || c.left < 0 {
			return c.from.malformed("a file does not have its size")
		}
		c.sum.Write(c.data)
	}
	if c.checked = c.left == 0; c.checked && hex.EncodeToString(c.sum.Sum(nil)) != wire.Hex(c.digest) {
		return c.from.malformed("a file does not have its digest")
	}
	return nil
}
