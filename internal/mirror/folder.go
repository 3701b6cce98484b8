// Package mirror keeps an audited copy of a log and its files in a folder, and
// serves it through the read API. It owns the folder's format, which is the
// protocol's, and the rules that a list of files must keep.
//
// The state file is written last. Whatever lies past the size that it gives is
// debris, which nothing serves as part of the log and the next sync overwrites.
package mirror

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sjnode/sjnode/internal/monitor"
	"github.com/sjnode/sjnode/internal/remote"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	segmentSize = 1000 // entries in one file of the log
	// maxLine bounds a line of the log: a leaf, its entry and its listing, each
	// as large as a client accepts.
	maxLine = 128 << 20
)

// A folder is the path of a mirror's directory.
type folder string

func (f folder) path(parts ...string) string {
	return filepath.Join(append([]string{string(f)}, parts...)...)
}

func (f folder) state() string             { return f.path("mirror.json") }
func (f folder) hashes() string            { return f.path("log", "leaf-hashes") }
func (f folder) segment(n uint64) string   { return f.path("log", fmt.Sprintf("%06d.jsonl", n)) }
func (f folder) file(digest string) string { return f.path("files", wire.Hex(digest)) }

// checkpoint is our addition to the format. A monitor asks for the checkpoint of
// the head that it read, which a sync may have replaced since.
func (f folder) checkpoint(size uint64) string {
	return f.path("checkpoints", strconv.FormatUint(size, 10))
}

func (f folder) damaged(err error) error {
	return fmt.Errorf("the mirror in %s is damaged: %w; restore it, or sync into an empty folder", f, err)
}

// state is mirror.json.
type state struct {
	Node      string        `json:"node"`
	Monitor   monitor.Saved `json:"monitor"`
	Served    *served       `json:"served"`
	Withdrawn []string      `json:"withdrawn"`
	// Skipped is the size of each file that was too large, or nil if it was not served.
	Skipped  map[string]*int64 `json:"skipped"`
	SyncedAt string            `json:"synced_at"`
}

// served is the newest head for which the folder holds every entry.
type served struct {
	Head           wire.Head       `json:"head"`
	CheckpointKeys json.RawMessage `json:"checkpoint_keys,omitempty"`
	Checkpoint     *string         `json:"checkpoint"`
	Witnessed      *string         `json:"witnessed"`
}

// read returns the state, or nil before the first sync.
func (f folder) read() (*state, error) {
	s := new(state)
	if err := monitor.ReadJSON(f.state(), s); errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, f.damaged(fmt.Errorf("reading mirror.json: %w", err))
	}
	if s.Served != nil && (s.Served.Head.Size > s.Monitor.Audit.Size || s.Served.Head.Verify(nil, s.Monitor.PublicKey) != nil) {
		return nil, f.damaged(errors.New("the head that it serves is not one of the log that it holds"))
	}
	for digest := range s.Skipped {
		if !wire.IsDigest(digest) {
			return nil, f.damaged(fmt.Errorf("the skipped file %s is not a digest", wire.Quote(digest)))
		}
	}
	return s, nil
}

// A line is one entry of the log.
type line struct {
	Index    uint64          `json:"index"`
	Leaf     json.RawMessage `json:"leaf"`
	LeafHash string          `json:"leaf_hash"`
	Signed   json.RawMessage `json:"signed"`
	Files    *remote.Listing `json:"files,omitempty"`
}

// scan calls fn with each of the next count lines of a segment from an offset,
// and with the offset at which that line ends.
func (f folder) scan(segment uint64, offset int64, count uint64, fn func(text []byte, end int64) error) error {
	if count == 0 {
		return nil
	}
	file, err := os.Open(f.segment(segment))
	if err != nil {
		return f.damaged(err)
	}
	defer file.Close()
	lines := bufio.NewScanner(io.NewSectionReader(file, offset, wire.MaxInt))
	lines.Buffer(make([]byte, 64<<10), maxLine)
	lines.Split(wholeLines)
	for ; count > 0 && lines.Scan(); count-- {
		offset += int64(len(lines.Bytes()))
		if err := fn(lines.Bytes(), offset); err != nil {
			return err
		}
	}
	if count > 0 {
		return f.damaged(errors.Join(fmt.Errorf("%s lacks entries", file.Name()), lines.Err()))
	}
	return nil
}

// wholeLines splits after each newline, and drops a last line that has none.
func wholeLines(data []byte, _ bool) (int, []byte, error) {
	n, _, _ := bufio.ScanLines(data, false)
	if n == 0 {
		return 0, nil, nil
	}
	return n, data[:n], nil
}

// length returns how many bytes of its last segment a log of this size fills.
func (f folder) length(size uint64) (length int64, err error) {
	err = f.scan(size/segmentSize, 0, size%segmentSize, func(_ []byte, end int64) error {
		length = end
		return nil
	})
	return length, err
}

// hasDebris reports whether a sync has written past a size. It fails if less
// than that is there.
func (f folder) hasDebris(size uint64) (bool, error) {
	length, err := f.length(size)
	if err != nil {
		return false, err
	}
	hashes, want := sizeOf(f.hashes()), int64(size)*tlog.HashSize
	if hashes < want {
		return false, f.damaged(fmt.Errorf("%s lacks hashes", f.hashes()))
	}
	return hashes > want || sizeOf(f.segment(size/segmentSize)) > length || sizeOf(f.segment(size/segmentSize+1)) > 0, nil
}

// sizeOf returns the size of a file, or 0 if there is none.
func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// write makes the log its first size entries and then these, which must fit in
// one segment. With none, it only drops the debris.
func (f folder) write(size uint64, text, hashes []byte) error {
	length, err := f.length(size)
	if err != nil {
		return err
	}
	segment := size / segmentSize
	if err := errors.Join(writeAt(f.segment(segment), length, text), writeAt(f.hashes(), int64(size)*tlog.HashSize, hashes)); err != nil {
		return err
	}
	if length == 0 && len(text) == 0 {
		err = os.Remove(f.segment(segment))
	}
	for err == nil {
		segment++
		err = os.Remove(f.segment(segment))
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}

// writeAt replaces all of a file from an offset on. The bytes before it stay in
// place, since a server may be reading them.
func writeAt(path string, offset int64, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, offset)
	return errors.Join(err, file.Truncate(offset+int64(len(data))), file.Sync(), file.Close())
}
