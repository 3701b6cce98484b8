// Package blockstore keeps files by digest, and moves public ones between
// peers. A digest is "sha256:" and 64 lowercase hex digits.
//
// [Sealed] holds files that no peer may see or probe, and [Public] those that
// any peer may fetch. An [Exchange] is built on a Public alone, so it has no
// way to reach a sealed file. Neither store keeps a file's bytes in a database,
// so deleting one really erases it. Files of up to 128 KiB share packs, in which
// they are overwritten; larger ones are plain files, and stream in constant
// memory. Each store needs a directory of its own, which only one process may use.
//
// On the network, a file of at most 1 MiB is one raw block, so its digest is
// its CID. A larger one is a UnixFS DAG, whose root a peer suggests and the
// digest confirms.
//
// Begin with [OpenPublic] or [OpenSealed]. [NewExchange] puts a public store on the network.
package blockstore

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
)

// MaxFileSize is the size of the largest file: 5 GiB, which admits 5 GB too.
const MaxFileSize = 5 << 30

// Errors from this package wrap these where they apply.
var (
	// ErrNotFound means that a file is not held, or that no peer supplied it.
	ErrNotFound = errors.New("file not found")
	// ErrMismatch means that bytes do not hash to their digest.
	ErrMismatch = errors.New("bytes do not match the digest")
	// ErrOffset means that an upload must resume from the bytes held.
	ErrOffset = errors.New("wrong upload offset")
	// ErrBusy means that another upload of the file is running. Retry later.
	ErrBusy = errors.New("upload in progress")
	// ErrTooLarge means that a file is over a limit or its declared size.
	ErrTooLarge = errors.New("file too large")
	// ErrInvalid means that an argument, such as a digest, is malformed.
	ErrInvalid = errors.New("invalid argument")
)

// A File is a stored file, open for reading.
type File interface {
	io.ReadSeekCloser
	Size() int64
}

// A hash is the SHA-256 of a file or a block.
type hash [sha256.Size]byte

const digestPrefix = "sha256:"

func (h hash) hex() string    { return hex.EncodeToString(h[:]) }
func (h hash) String() string { return digestPrefix + h.hex() }

func parseHex(s string) (h hash, ok bool) {
	if len(s) != 2*len(h) || strings.ContainsAny(s, "ABCDEF") {
		return hash{}, false
	}
	_, err := hex.Decode(h[:], []byte(s))
	return h, err == nil
}

func parseDigest(digest string) (hash, error) {
	s, prefixed := strings.CutPrefix(digest, digestPrefix)
	h, ok := parseHex(s)
	if !prefixed || !ok {
		return hash{}, fmt.Errorf("%w: digest %.80q is not %q and 64 lowercase hex digits", ErrInvalid, digest, digestPrefix)
	}
	return h, nil
}

func checkSize(size int64) error {
	if size > MaxFileSize {
		return fmt.Errorf("%w: %d bytes is over the limit of %d", ErrTooLarge, size, int64(MaxFileSize))
	}
	return nil
}
