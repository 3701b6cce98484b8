// Package backup writes and reads the archive of a node: one moment of its state database, with
// its sealed files and its settings.
//
// An archive is the line "sjnode backup 1", and then frames:
//
//	kind     1 byte
//	length   4 bytes, big-endian
//	check    4 bytes: the CRC-32 of those five, which tells a damaged length from a short file
//	payload
//	sum      32 bytes: the SHA-256 of the sum before it, or of the first line, and of all the above
//
// So no byte is used before it is checked, and no frame can be dropped or moved. The sums catch
// damage, not forgery. An archive holds no paths: files are named by holder and digest.
package backup

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
)

const (
	magicPrefix = "sjnode backup "
	magic       = magicPrefix + "1\n"
	// A frame of rows ends after chunk bytes, and a file is cut into frames of that size.
	chunk    = 1 << 20
	maxFrame = 16 << 20
	headSize = 9
)

// The kinds of frame, in the order in which they come.
const (
	kindHeader  = 'H' // JSON
	kindRows    = 'R' // keys and values in turn, each after its length as a uvarint
	kindFile    = 'F' // JSON
	kindData    = 'D' // of the file before it
	kindGone    = 'G' // a holder, of which whatever came before does not count
	kindSummary = 'S' // JSON
)

// A Fault is why some bytes are not a whole archive.
type Fault string

func (f Fault) Error() string { return string(f) }

func faultf(format string, args ...any) error { return Fault(fmt.Sprintf(format, args...)) }

func chain(sum *[sha256.Size]byte, head, payload []byte) {
	h := sha256.New()
	for _, part := range [][]byte{sum[:], head, payload} {
		h.Write(part)
	}
	h.Sum(sum[:0])
}

// A frameWriter keeps its first error, and writes nothing after it.
type frameWriter struct {
	out *bufio.Writer
	sum [sha256.Size]byte
	err error
}

func newFrameWriter(out io.Writer) *frameWriter {
	w := &frameWriter{out: bufio.NewWriterSize(out, 256<<10), sum: sha256.Sum256([]byte(magic))}
	_, w.err = w.out.WriteString(magic)
	return w
}

func (w *frameWriter) frame(kind byte, payload []byte) {
	if w.err == nil && len(payload) > maxFrame {
		w.err = fmt.Errorf("a part of the backup has %d bytes, and the most is %d", len(payload), maxFrame)
	}
	head := binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(payload)))
	head = binary.BigEndian.AppendUint32(head, crc32.ChecksumIEEE(head))
	chain(&w.sum, head, payload)
	for _, part := range [][]byte{head, payload, w.sum[:]} {
		if w.err == nil {
			_, w.err = w.out.Write(part)
		}
	}
}

func (w *frameWriter) json(kind byte, value any) {
	payload, _ := json.Marshal(value) // our own plain structs
	w.frame(kind, payload)
}

type frameReader struct {
	in      *bufio.Reader
	sum     [sha256.Size]byte
	offset  int64
	payload []byte
}

func newFrameReader(in io.Reader) (*frameReader, error) {
	r := &frameReader{in: bufio.NewReaderSize(in, 256<<10), sum: sha256.Sum256([]byte(magic))}
	start, err := r.in.Peek(len(magic))
	switch text := string(start); {
	case text == magic:
		return r, r.read(make([]byte, len(magic)))
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case strings.HasPrefix(magic, text):
		return nil, faultf("the archive is cut short after %d bytes", len(text))
	case strings.HasPrefix(text, magicPrefix):
		return nil, faultf("the archive begins %q, so it is damaged, was copied as text, or needs a newer sjnode", text)
	}
	return nil, Fault(`this is not an archive of "sjnode backup", or its start is damaged; if it is compressed or encrypted, undo that and pipe it in as "-"`)
}

func (r *frameReader) read(into []byte) error {
	n, err := io.ReadFull(r.in, into)
	if r.offset += int64(n); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return faultf("the archive is cut short after %d bytes", r.offset)
	}
	return err
}

// next returns a payload that is valid until the next call.
func (r *frameReader) next() (kind byte, payload []byte, err error) {
	start, head := r.offset, make([]byte, headSize)
	damaged := func() error {
		return faultf("the archive is damaged: bytes %d to %d do not match their checksum", start, r.offset-1)
	}
	if err := r.read(head); err != nil {
		return 0, nil, err
	}
	length := binary.BigEndian.Uint32(head[1:])
	if crc32.ChecksumIEEE(head[:5]) != binary.BigEndian.Uint32(head[5:]) || length > maxFrame {
		return 0, nil, damaged()
	}
	r.payload = slices.Grow(r.payload[:0], int(length)+sha256.Size)[:length+sha256.Size]
	if err := r.read(r.payload); err != nil {
		return 0, nil, err
	}
	if chain(&r.sum, head, r.payload[:length]); r.sum != [sha256.Size]byte(r.payload[length:]) {
		return 0, nil, damaged()
	}
	return head[0], r.payload[:length], nil
}

// malformed is for a frame that has the right sum, and so was written that way.
func (r *frameReader) malformed(what string) error {
	return faultf("the archive is malformed before byte %d: %s", r.offset, what)
}
