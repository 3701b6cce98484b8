package backup

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

// A Header says what an archive is of.
type Header struct {
	// Format is that of the data directory.
	Format    int       `json:"format"`
	Version   string    `json:"version"`
	Time      time.Time `json:"time"`
	PublicKey string    `json:"public_key"`
	// Size is at most that of the own log in the archive.
	Size       uint64 `json:"size"`
	Settings   []byte `json:"settings"`
	Federation []byte `json:"federation"`
	// Secret is the log's key, if that was asked for.
	Secret []byte `json:"secret,omitempty"`
	// Public says whether it has the public files.
	Public bool `json:"public"`
}

// Counts are what an archive holds.
type Counts struct {
	Rows   int `json:"rows"`
	Sealed int `json:"sealed"`
	Public int `json:"public"`
	// Gone is the holders that were erased while it was written.
	Gone int `json:"gone"`
	// Damaged is the files that no longer had their digests, or could not be read.
	Damaged int `json:"damaged"`
}

// A file is a sealed one if it has a holder.
type file struct {
	Holder string `json:"holder,omitempty"`
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
}

// A Source is a node's open stores.
type Source struct {
	Key    *wire.Key
	State  kv.Store
	Sealed *blockstore.Sealed
	Public files.Public

	removing sync.RWMutex // keeps every holder from the moment of the state until they are listed
}

type watched struct {
	files.Sealed
	source *Source
}

// Watch returns the sealed store that a running node must use.
func (s *Source) Watch(sealed files.Sealed) files.Sealed { return watched{sealed, s} }

func (w watched) Remove(holder string) error {
	w.source.removing.RLock()
	defer w.source.removing.RUnlock()
	return w.Sealed.Remove(holder)
}

type holding struct {
	holder  string
	digests []string
}

type writer struct {
	*frameWriter
	*Source
	counts Counts
	buffer []byte
}

// Write writes an archive, filling in the header's key and size. Erasure waits only while the
// holders are listed, and never for out.
//
// The rows are one moment of the state. A holder's files are durable before any row names them, so
// the list has all that the rows need. One that has left the sealed store when its turn comes is
// taken from the public store, or else has been withdrawn, and is noted as gone.
func (s *Source) Write(out io.Writer, h Header) error {
	log, err := tlog.Open(s.State, s.Key.Public())
	if err != nil {
		return err
	}
	h.PublicKey, h.Size = s.Key.Public(), log.Size()
	w := &writer{frameWriter: newFrameWriter(out), Source: s, buffer: make([]byte, chunk)}
	w.json(kindHeader, h)
	sealed, public, err := w.rows(h.Public)
	if err != nil {
		return err
	}
	for _, h := range sealed {
		w.holder(h)
	}
	for _, hash := range public {
		digest := wire.DigestPrefix + hex.EncodeToString(hash[:])
		if w.err == nil {
			f, err := s.Public.Open(digest)
			w.file(file{Digest: digest}, f, err, &w.counts.Public) // one that is absent has been erased, or not yet fetched
		}
	}
	if w.json(kindSummary, w.counts); w.err != nil {
		return w.err
	}
	return w.out.Flush()
}

// rows writes the state, and returns the files that go with it.
func (w *writer) rows(withPublic bool) (sealed []holding, public [][sha256.Size]byte, err error) {
	w.removing.Lock()
	listed := sync.OnceFunc(func() {
		defer w.removing.Unlock()
		sealed, err = w.list()
	})
	var rows []byte
	var last string
	scanErr := w.State.Scan("", "", func(key string, value []byte) bool {
		listed() // the scan has its moment by now
		if digest := files.Needed(key); withPublic && digest != "" && digest != last {
			last, public = digest, append(public, [sha256.Size]byte([]byte(wire.Scope(digest))))
		}
		rows = append(binary.AppendUvarint(rows, uint64(len(key))), key...)
		rows = append(binary.AppendUvarint(rows, uint64(len(value))), value...)
		if w.counts.Rows++; len(rows) >= chunk {
			w.frame(kindRows, rows)
			rows = rows[:0]
		}
		return err == nil && w.err == nil
	})
	listed()
	if w.frame(kindRows, rows); scanErr != nil {
		scanErr = fmt.Errorf("reading the state: %w", scanErr)
	}
	return sealed, public, errors.Join(err, scanErr, w.err)
}

func (w *writer) list() (all []holding, err error) {
	holders, err := w.Sealed.Holders()
	for _, holder := range holders {
		if h := (holding{holder: holder}); err == nil && rounds.BackedUp(holder) {
			err = w.Sealed.Digests(holder, func(digest string) error { h.digests = append(h.digests, digest); return nil })
			all = append(all, h)
		}
	}
	return all, err
}

// holder writes all of a holder's files, or takes back those that it has written.
func (w *writer) holder(h holding) {
	for _, digest := range h.digests {
		if w.err != nil {
			return
		}
		f, err := w.Sealed.Open(h.holder, digest)
		if errors.Is(err, blockstore.ErrNotFound) {
			f, err = w.Public.Open(digest)
		}
		if !w.file(file{Holder: h.holder, Digest: digest}, f, err, &w.counts.Sealed) {
			if w.frame(kindGone, []byte(h.holder)); errors.Is(err, blockstore.ErrNotFound) {
				w.counts.Gone++
			}
			return
		}
	}
}

// file writes one that has just been opened, if it is sound. It is read twice, so that a damaged
// file costs the backup nothing else.
func (w *writer) file(name file, f blockstore.File, err error, count *int) (written bool) {
	if err == nil {
		defer f.Close()
		sum := sha256.New()
		if _, err = io.CopyBuffer(sum, struct{ io.Reader }{f}, w.buffer); err == nil && hex.EncodeToString(sum.Sum(nil)) != wire.Hex(name.Digest) {
			err = blockstore.ErrMismatch
		}
	}
	if err != nil {
		if errors.As(err, new(*wire.Refusal)) && !errors.Is(err, blockstore.ErrMismatch) { // the bucket is down
			w.err = errors.Join(w.err, err)
		} else if !errors.Is(err, blockstore.ErrNotFound) {
			w.counts.Damaged++
		}
		return false
	}
	name.Size = f.Size()
	w.json(kindFile, name)
	_, err = f.Seek(0, io.SeekStart)
	for left := name.Size; left > 0 && err == nil && w.err == nil; left -= chunk {
		data := w.buffer[:min(left, chunk)]
		if _, err = io.ReadFull(f, data); err == nil {
			w.frame(kindData, data)
		}
	}
	*count++
	w.err = errors.Join(w.err, err)
	return true
}
