// Package packs keeps many small files in a few large ones, so that storing a bundle takes
// one shared sync, and no inodes. Erasing a file overwrites it with zeros.
//
//	NUMBER.pack  records end to end, with zeros where they have been erased
//	index/       where each is: a database with no file's bytes, made again if it is lost
//
// A pack starts with its mark, eight random bytes. A record is that mark, its name's length in
// one byte, its size in four, its name, its SHA-256 and its bytes. Nobody outside knows the mark,
// so no file can pass its own bytes off as a record. A pack grows only at its end, and goes when
// it has no record left.
package packs

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wake"
)

const (
	// MaxSize is the size of the largest file. A reader holds all of it in memory.
	MaxSize = 128 << 10
	// packSize is where a pack ends, but for the files that are being added.
	packSize = 32 << 20
	// maxKeys is how many files are added or erased in one commit.
	maxKeys = 2048

	markSize   = 8
	headerSize = markSize + 5
)

// The rows of the index.
const (
	rowFile   = "f/" // key: its extent
	rowPack   = "p/" // number: its tally
	rowDoomed = "d/" // an extent that has no file, and may not be zeros yet
)

// ErrDamaged means that a file's bytes on disk do not give its hash.
var ErrDamaged = errors.New("a stored file is damaged")

// A Key is a name of up to 255 bytes, which may be empty, and then a file's SHA-256.
type Key string

// KeyOf joins the two.
func KeyOf(name string, hash [sha256.Size]byte) Key { return Key(name + string(hash[:])) }

// Split undoes [KeyOf].
func (k Key) Split() (name string, hash [sha256.Size]byte) {
	cut := len(k) - sha256.Size
	return string(k[:cut]), [sha256.Size]byte([]byte(k[cut:]))
}

// A File is what is stored. The caller has checked that Data has the hash in Key.
type File struct {
	Key  Key
	Data []byte
}

// An extent is a whole record.
type extent struct{ pack, offset, length uint32 }

func (e extent) encode() []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, e.pack), e.offset), e.length)
}

func parseExtent(b []byte) (extent, error) {
	if len(b) != 12 {
		return extent{}, fmt.Errorf("%w: the index has a malformed row; stop the node, and delete the index to have it made again", ErrDamaged)
	}
	return extent{binary.BigEndian.Uint32(b), binary.BigEndian.Uint32(b[4:]), binary.BigEndian.Uint32(b[8:])}, nil
}

// A tally is how much of a pack the index covers, and how many records that holds.
type tally struct{ end, live uint32 }

// A Store is safe for concurrent use.
type Store struct {
	dir     string
	index   kv.Store
	puts    wake.Batch[[]File]
	deletes wake.Batch[[]Key]

	// The putter's own.
	tail *os.File // of the newest pack, or nil
	mark [markSize]byte
	// The deleter's own.
	doomed, cleared []extent // to be zeros; zeros, with rows that are left

	mu      sync.Mutex // held from reading a tally to committing its successor
	tallies map[uint32]tally
	newest  uint32
	failed  error // a commit has, so the tallies may not be the index's
}

// Open opens or creates the store in dir, which must exist.
func Open(dir string) (*Store, error) {
	index, err := kv.Open(filepath.Join(dir, "index"), kv.Options{Sync: true, Size: kv.Small})
	if errors.Is(err, kv.ErrFull) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w; if it is damaged, delete it to have it made again", err)
	}
	// A crash may take the index's last rows, which a start learns again from the packs.
	s := &Store{dir: dir, index: kv.Buffered(kv.Cached(index, 4<<20), kv.Small), tallies: map[uint32]tally{}}
	s.puts.Run, s.puts.Most, s.deletes.Run, s.deletes.Most = s.put, maxKeys, s.delete, maxKeys
	if err := s.recover(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close closes the store. No call may be under way.
func (s *Store) Close() error {
	if s.tail != nil {
		_ = s.tail.Close() // it is synced
	}
	return s.index.Close()
}

func (s *Store) path(pack uint32) string { return filepath.Join(s.dir, fmt.Sprintf("%08d.pack", pack)) }

func (s *Store) find(key Key) (at extent, found bool, err error) {
	row, err := s.index.Get(rowFile + string(key))
	if row == nil {
		return at, false, err
	}
	at, err = parseExtent(row)
	return at, err == nil, err
}

// Size returns a file's size, if it is there.
func (s *Store) Size(key Key) (size int64, found bool, err error) {
	at, found, err := s.find(key)
	return int64(at.length) - int64(headerSize+len(key)), found, err
}

// Get returns a file's bytes, having checked them, or nil if it is not there.
func (s *Store) Get(key Key) ([]byte, error) {
	r := s.Reader()
	defer r.Close()
	return r.Get(key)
}

// A Reader keeps the last pack open, for files that were stored together. It is for one goroutine.
type Reader struct {
	store *Store
	pack  uint32
	file  *os.File
}

// Reader returns one, which must be closed.
func (s *Store) Reader() *Reader { return &Reader{store: s} }

// Close closes the pack that is open.
func (r *Reader) Close() {
	if r.file != nil {
		_ = r.file.Close()
		r.file = nil
	}
}

// Get is [Store.Get].
func (r *Reader) Get(key Key) ([]byte, error) {
	for s := r.store; ; {
		at, found, err := s.find(key)
		if !found {
			return nil, err
		}
		data, err := r.read(key, at)
		if err == nil {
			return data, nil
		}
		// A file leaves the index before it is erased.
		if now, _, findErr := s.find(key); now == at || findErr != nil {
			return nil, errors.Join(err, findErr)
		}
	}
}

func (r *Reader) read(key Key, at extent) (_ []byte, err error) {
	s := r.store
	damaged := func(cause string) error {
		return fmt.Errorf("%w: %s, at byte %d, %s", ErrDamaged, s.path(at.pack), at.offset, cause)
	}
	if r.file == nil || r.pack != at.pack {
		r.Close()
		r.pack = at.pack
		r.file, err = os.Open(s.path(at.pack))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged("is missing")
	} else if err != nil {
		return nil, err
	}
	before := headerSize + len(key)
	data := make([]byte, min(max(int(at.length)-before, 0), MaxSize))
	if _, err := r.file.ReadAt(data, int64(at.offset)+int64(before)); err != nil {
		return nil, damaged("cannot be read: " + err.Error())
	}
	if _, hash := key.Split(); sha256.Sum256(data) != hash {
		return nil, damaged("does not give its hash")
	}
	return data, nil
}

// Keys visits, in order, the keys that start with prefix and are not below prefix+from, until
// visit returns false.
func (s *Store) Keys(prefix, from string, visit func(Key) bool) error {
	return s.index.Scan(rowFile+prefix, from, func(rest string, _ []byte) bool { return visit(Key(prefix + rest)) })
}

// commit writes rows together with the tallies that change makes of the packs'.
func (s *Store) commit(rows map[string][]byte, change func(tallies map[uint32]tally) (changed []uint32)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failed != nil {
		return s.failed
	}
	for _, pack := range change(s.tallies) {
		t, kept := s.tallies[pack]
		if rows[packRow(pack)] = nil; kept {
			rows[packRow(pack)] = extent{pack, t.end, t.live}.encode()
		}
	}
	return s.fail(s.index.Commit(rows))
}

// sync returns once the index is on the disk.
func (s *Store) sync() error {
	err := kv.Sync(s.index)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fail(err)
}

// fail needs the lock.
func (s *Store) fail(err error) error {
	if err != nil && s.failed == nil {
		s.failed = fmt.Errorf("the index of %s takes nothing more until a restart: %w", s.dir, err)
	}
	return s.failed
}

func packRow(pack uint32) string { return rowPack + kv.Uint(uint64(pack)) }
