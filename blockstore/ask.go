package blockstore

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
)

// askProtocol asks a peer which files it holds. On a stream of its own, the
// request is a uint16 count and that many SHA-256 hashes, and the reply has one
// answer for each, in network byte order:
//
//	int64 -1                   absent
//	int64 size                 a file of at most 1 MiB
//	int64 size | 32-byte hash  a larger file, and its DAG's root
const askProtocol = "/sjnode/files/1"

const (
	// maxDigests is how many files one request, and so one Fetch, may name.
	maxDigests = 5000

	answerTimeout = 30 * time.Second // to read a request and answer it
	absent        = -1
)

// An offer is a peer's unproven word that it holds a file.
type offer struct {
	file hash
	size int64
	root hash // if size is over blockSize
}

func (e *Exchange) handleAsk(s network.Stream) {
	if !e.serving() || !e.enter() {
		_ = s.Reset()
		return
	}
	defer e.running.Done()
	defer context.AfterFunc(e.ctx, func() { _ = s.Reset() })()
	err := s.SetDeadline(time.Now().Add(answerTimeout))
	if err == nil {
		err = e.answer(s, s)
	}
	if err != nil {
		e.log.Debug("cannot answer which files are held", "peer", s.Conn().RemotePeer(), "err", err)
		_ = s.Reset()
		return
	}
	s.Close()
}

func (e *Exchange) answer(w io.Writer, r io.Reader) error {
	files, err := readAsk(r)
	if err != nil {
		return err
	}
	var reply []byte
	for _, h := range files {
		o := offer{file: h, size: absent}
		if size, ok := e.public.size(h); ok && size <= blockSize {
			o.size = size
		} else if ok {
			if o.root, err = e.public.root(h); err == nil {
				o.size = size
			}
		}
		reply = o.append(reply)
	}
	_, err = w.Write(reply)
	return err
}

func (o offer) append(reply []byte) []byte {
	reply = binary.BigEndian.AppendUint64(reply, uint64(o.size))
	if o.size > blockSize {
		reply = append(reply, o.root[:]...)
	}
	return reply
}

func readAsk(r io.Reader) ([]hash, error) {
	r = bufio.NewReader(r)
	var count uint16
	if err := binary.Read(r, binary.BigEndian, &count); err != nil {
		return nil, err
	}
	if count > maxDigests {
		return nil, fmt.Errorf("asked about %d files, over the limit of %d", count, maxDigests)
	}
	files := make([]hash, count)
	for i := range files {
		if _, err := io.ReadFull(r, files[i][:]); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// Sizes returns the size that a peer states for each of up to 5,000 files that it says it
// holds. Nothing is fetched, so nothing is proven. A peer that is not connected holds none.
func (e *Exchange) Sizes(from string, digests ...string) (map[string]int64, error) {
	if len(digests) > maxDigests {
		return nil, fmt.Errorf("%w: %d digests is over the limit of %d", ErrInvalid, len(digests), maxDigests)
	}
	ids, err := e.connected([]string{from})
	if len(ids) == 0 {
		return nil, err
	}
	files := make([]hash, len(digests))
	for i, digest := range digests {
		if files[i], err = parseDigest(digest); err != nil {
			return nil, err
		}
	}
	offers, err := e.askNow(ids[0], files)
	sizes := make(map[string]int64, len(offers))
	for _, o := range offers {
		sizes[o.file.String()] = o.size
	}
	return sizes, err
}

func (e *Exchange) askNow(id peer.ID, files []hash) ([]offer, error) {
	ctx, cancel := context.WithTimeout(e.ctx, e.askTimeout(len(files)))
	defer cancel()
	s, err := e.host.NewStream(ctx, id, askProtocol)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = s.Reset() })()

	request := binary.BigEndian.AppendUint16(nil, uint16(len(files)))
	for _, h := range files {
		request = append(request, h[:]...)
	}
	var offers []offer
	if _, err = s.Write(request); err == nil {
		offers, err = readOffers(bufio.NewReader(s), files)
	}
	if err != nil {
		_ = s.Reset()
		if ctx.Err() != nil {
			return nil, errSilent
		}
		return nil, err
	}
	s.Close()
	return offers, nil
}

func readOffers(r io.Reader, files []hash) ([]offer, error) {
	var offers []offer
	for _, h := range files {
		o := offer{file: h}
		if err := binary.Read(r, binary.BigEndian, &o.size); err != nil {
			return nil, err
		}
		if o.size == absent {
			continue
		}
		if o.size < 0 || o.size > MaxFileSize {
			return nil, fmt.Errorf("no file has %d bytes", o.size)
		}
		if o.size > blockSize {
			if _, err := io.ReadFull(r, o.root[:]); err != nil {
				return nil, err
			}
		}
		offers = append(offers, o)
	}
	return offers, nil
}
