// Package tiles serves any copy of a log in the static layout of C2SP
// tlog-tiles. Tiles are read from the log when asked for, and never stored.
package tiles

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

const (
	// maxLeaf is the most that a bundle's 16-bit lengths can say.
	maxLeaf = math.MaxUint16
	// minRate is the slowest that a client may download, in bytes a second.
	minRate = 100_000

	cacheBriefly = "public, max-age=2"
	cacheForEver = "public, max-age=31536000, immutable"
	binaryType   = "application/octet-stream"
)

// Serve answers a GET or HEAD of path, which is "checkpoint" or starts "tile/".
// If it returns an error it has written nothing, and the error is a
// [*wire.Refusal] unless the log could not be read.
func Serve(w http.ResponseWriter, r *http.Request, log *tlog.Log, path string) error {
	size := log.Size()
	if path == "checkpoint" {
		return serveCheckpoint(w, r, log, size)
	}
	t, ok := parsePath(path)
	switch {
	case !ok:
		return wire.Refuse(wire.CodeNotFound, "%s is not a tile's path; ask for checkpoint, tile/<level>/<index> or tile/entries/<index>, "+
			"with an index such as 000 or x001/234, and .p/<width> after it for a partial tile", wire.Quote(path))
	case !t.within(size):
		return wire.Refuse(wire.CodeNotFound, "the log has %d entries, too few for %s; ask for a tile that its checkpoint implies", size, path)
	case t.entries:
		return serveBundle(w, r, log, t)
	}
	hashes, err := log.Hashes(t.level*height, t.start(), t.end())
	if err != nil {
		return err
	}
	var body []byte
	for _, hash := range hashes {
		body = append(body, hash[:]...)
	}
	send(w, r, binaryType, cacheForEver, body)
	return nil
}

func serveCheckpoint(w http.ResponseWriter, r *http.Request, log *tlog.Log, size uint64) error {
	text, err := log.Checkpoint(size)
	if err != nil {
		return err
	}
	if text == "" {
		return wire.Refuse(wire.CodeNotFound, "this log has no checkpoint: it is still empty, or it signs none")
	}
	send(w, r, "text/plain; charset=utf-8", cacheBriefly, []byte(text))
	return nil
}

func send(w http.ResponseWriter, r *http.Request, contentType, caching string, body []byte) {
	begin(w, contentType, caching, len(body))
	if r.Method != http.MethodHead {
		_, _ = w.Write(body)
	}
}

func begin(w http.ResponseWriter, contentType, caching string, length int) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", caching)
	w.Header().Set("Content-Length", strconv.Itoa(length))
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(httpjson.Patience + time.Duration(length/minRate)*time.Second))
}

// serveBundle reads the leaves twice, so that it can refuse before it writes
// without holding up to 16 MiB for each slow client.
func serveBundle(w http.ResponseWriter, r *http.Request, log *tlog.Log, t tile) error {
	length := 0
	for index := t.start(); index < t.end(); index++ {
		leaf, err := log.Leaf(index)
		if err != nil {
			return err
		}
		if len(leaf) > maxLeaf {
			return wire.Refuse(wire.CodeNotFound, "there is no such bundle: entry %d has %d bytes, and a bundle's entries have at most %d; "+
				"read entries %d to %d from api/v1/log/entries, and check them against the hash tile", index, len(leaf), maxLeaf, t.start(), t.end()-1)
		}
		length += 2 + len(leaf)
	}
	begin(w, binaryType, cacheForEver, length)
	w.Header().Add("Vary", "Accept-Encoding")
	compress := acceptsGzip(r.Header)
	if compress {
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Del("Content-Length")
	}
	if r.Method == http.MethodHead {
		return nil
	}
	if !compress {
		writeBundle(w, log, t)
		return nil
	}
	compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
	writeBundle(compressor, log, t)
	_ = compressor.Close()
	return nil
}

func writeBundle(w io.Writer, log *tlog.Log, t tile) {
	buffer := bufio.NewWriter(w)
	for index := t.start(); index < t.end(); index++ {
		leaf, err := log.Leaf(index)
		if err != nil {
			// To end the answer cleanly would have caches keep a short bundle for ever.
			panic(http.ErrAbortHandler)
		}
		_, _ = buffer.Write(binary.BigEndian.AppendUint16(nil, uint16(len(leaf))))
		if _, err := buffer.Write(leaf); err != nil {
			return // the client has gone
		}
	}
	_ = buffer.Flush()
}

func acceptsGzip(header http.Header) (accepted bool) {
	for item := range strings.SplitSeq(strings.ToLower(strings.Join(header.Values("Accept-Encoding"), ",")), ",") {
		coding, weight, weighted := strings.Cut(item, ";")
		q, _ := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(weight), "q="), 64)
		switch strings.TrimSpace(coding) {
		case "gzip":
			return !weighted || q > 0
		case "*":
			accepted = !weighted || q > 0
		}
	}
	return accepted
}
