package admit

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/wire"
)

// A host with no URL cannot be linked to, so the member that a verifier asked reads a
// job's large files from it piece by piece, and stores none. The host checks the
// link's token for every piece.
const (
	downloadsService = "job-files"
	maxPieceRequest  = 512
	pieceSize        = 1 << 20
)

// A pieceRequest is answered with the file's size, as 8 bytes, and then a piece. The
// answer is empty if the link leads to no file, and one byte if the host failed.
type pieceRequest struct {
	Token  string `json:"token"`
	Digest string `json:"digest"`
	Offset int64  `json:"offset"`
}

func (d *Door) serveDownloads() {
	d.Federation.Serve(downloadsService, maxPieceRequest, func(_ context.Context, _ string, data []byte) []byte {
		var request pieceRequest
		if json.Unmarshal(data, &request) != nil || request.Offset < 0 {
			return nil
		}
		reply, err := d.piece(request)
		if err != nil && !errors.Is(err, blockstore.ErrNotFound) {
			d.Logger.Error("cannot read a job's file for another member", "error", err)
			return []byte{0}
		}
		return reply
	})
}

func (d *Door) piece(request pieceRequest) ([]byte, error) {
	f, err := d.Rounds.Download(request.Token, request.Digest)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	offset := min(request.Offset, f.Size())
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return nil, err
	}
	reply := make([]byte, 8+min(pieceSize, f.Size()-offset))
	binary.BigEndian.PutUint64(reply, uint64(f.Size()))
	_, err = io.ReadFull(f, reply[8:])
	return reply, err
}

// Download opens a large file of a job that is held at another member. The file
// can be read until ctx ends.
func (d *Door) Download(ctx context.Context, host, token, digest string) (blockstore.File, error) {
	if m, _ := d.Federation.Config().MemberByLog(host); len(m.Addresses) == 0 || d.here(host) == nil || !wire.IsHex(token, 64) {
		return nil, blockstore.ErrNotFound
	}
	f := &relayedFile{fetch: func(offset int64) ([]byte, error) {
		request, _ := json.Marshal(pieceRequest{token, digest, offset})
		return d.Federation.Relay(ctx, host, downloadsService, request)
	}}
	size, err := f.load(0)
	if errors.Is(err, blockstore.ErrNotFound) {
		return nil, err
	} else if err != nil {
		d.Logger.Debug("cannot relay a job's file", "log", host, "error", err)
		return nil, wire.Refuse(wire.CodeUnavailable, "%s has this job's files, and this node cannot get them from it; try again later", d.Identity.Describe(host)).After(5)
	}
	f.SectionReader = io.NewSectionReader(f, 0, size)
	return f, nil
}

// A relayedFile holds one piece at a time.
type relayedFile struct {
	*io.SectionReader
	fetch func(offset int64) ([]byte, error)
	start int64
	piece []byte
}

func (f *relayedFile) load(offset int64) (size int64, err error) {
	reply, err := f.fetch(offset)
	switch {
	case err != nil:
		return 0, err
	case len(reply) == 0:
		return 0, blockstore.ErrNotFound
	case len(reply) >= 8:
		size = int64(binary.BigEndian.Uint64(reply))
	}
	if size < offset || size > bundle.MaxFileBytes || int64(len(reply)) != 8+min(pieceSize, size-offset) {
		return 0, errors.New("the host failed, or its answer is malformed")
	}
	f.start, f.piece = offset, reply[8:]
	return size, nil
}

// ReadAt is only for the SectionReader, which asks for nothing beyond the size.
func (f *relayedFile) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := offset + int64(n)
		if at < f.start || at >= f.start+int64(len(f.piece)) {
			if _, err := f.load(at); err != nil {
				return n, err
			} else if len(f.piece) == 0 {
				return n, io.ErrUnexpectedEOF
			}
		}
		n += copy(p[n:], f.piece[at-f.start:])
	}
	return n, nil
}

func (*relayedFile) Close() error { return nil }
