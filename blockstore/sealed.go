package blockstore

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/packs"
)

// Sealed holds files that are never shared with peers. They are grouped by
// holder, a name of 1 to 80 characters from 0-9, a-z and "-". Each holder has its
// own copies, so there are no reference counts, and one holder cannot probe what
// another has:
//
//	_packs/           the small files that were Put, under their holders' names
//	HOLDER/HASH       any other complete file
//	HOLDER/HASH.part  an upload so far
//	HOLDER/tmp-*      being written, or left by a crash until Remove
//
// Its methods are safe for concurrent use.
type Sealed struct {
	dir       string
	packs     *packs.Store
	uploading sync.Map // the paths that an Append is writing
}

const partSuffix = ".part"

var holderName = regexp.MustCompile(`^[0-9a-z-]{1,80}$`)

// OpenSealed opens the sealed store in dir, creating it if need be.
func OpenSealed(dir string) (*Sealed, error) {
	dir = filepath.Clean(dir)
	small, err := openPacks(dir)
	if err != nil {
		return nil, fmt.Errorf("opening the sealed store: %w", err)
	}
	return &Sealed{dir: dir, packs: small}, nil
}

// Close closes the store. No other call may be under way.
func (s *Sealed) Close() error { return s.packs.Close() }

// packed returns the keys of a holder's packed files.
func (s *Sealed) packed(holder string) (keys []packs.Key, err error) {
	err = s.packs.Keys(holder+"/", "", func(key packs.Key) bool {
		keys = append(keys, key)
		return true
	})
	return keys, err
}

func (s *Sealed) holderDir(holder string) (string, error) {
	// IsLocal refuses the names that Windows keeps for devices.
	if !holderName.MatchString(holder) || !filepath.IsLocal(holder) {
		return "", fmt.Errorf("%w: holder %.90q is not 1 to 80 characters from 0-9, a-z and -", ErrInvalid, holder)
	}
	return filepath.Join(s.dir, holder), nil
}

func (s *Sealed) locate(holder, digest string) (dir string, h hash, err error) {
	if dir, err = s.holderDir(holder); err == nil {
		h, err = parseDigest(digest)
	}
	return dir, h, err
}

func makeHolder(dir string) error {
	if err := os.Mkdir(dir, dirMode); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// syncHolder syncs the parent too, even if the holder existed: whoever made it
// may not have got that far.
func (s *Sealed) syncHolder(dir string) error { return each([]string{dir, s.dir}, durable.SyncDir) }

// Put durably gives holder the files. Repeating it is harmless.
func (s *Sealed) Put(holder string, files ...[]byte) error {
	dir, err := s.holderDir(holder)
	if err != nil {
		return err
	}
	small, large := split(holder+"/", files)
	if err := s.packs.Put(small); err != nil || len(small) > 0 && len(large) == 0 {
		return err
	}
	if err := makeHolder(dir); err != nil {
		return err
	}
	err = each(large, func(data []byte) error {
		if err := checkSize(int64(len(data))); err != nil {
			return err
		}
		path := filepath.Join(dir, hash(sha256.Sum256(data)).hex())
		if exists(path) {
			return nil
		}
		return writeFile(dir, path, data)
	})
	if err != nil {
		return err
	}
	return s.syncHolder(dir)
}

// Append continues the upload of a file of size bytes with what r supplies, and
// returns how many bytes are held afterwards, even on an error.
//
// The offset must equal the bytes held, or the error is [ErrOffset]. If r ends
// or fails early, what arrived is kept, though a power loss may take some back.
// If r runs past size, the error is [ErrTooLarge] and none of it is kept. At
// size, the file is checked against digest, and either becomes durable and
// complete, or is discarded with [ErrMismatch]. A second Append to the file
// while one is running gets [ErrBusy].
func (s *Sealed) Append(holder, digest string, size, offset int64, r io.Reader) (held int64, err error) {
	dir, h, err := s.locate(holder, digest)
	if err != nil {
		return 0, err
	}
	path := filepath.Join(dir, h.hex())
	_, busy := s.uploading.LoadOrStore(path, nil)
	if !busy {
		defer s.uploading.Delete(path)
	}
	held, complete, err := s.progress(holder, dir, h)
	switch {
	case err != nil:
		return 0, err
	case busy:
		return held, fmt.Errorf("%w: %s", ErrBusy, h)
	case size < 0:
		return held, fmt.Errorf("%w: size %d is negative", ErrInvalid, size)
	case size > MaxFileSize:
		return held, checkSize(size)
	case offset != held:
		return held, fmt.Errorf("%w: %d bytes of %s are held, so resume from there and not from %d", ErrOffset, held, h, offset)
	case held > size, complete && hasMore(r):
		return held, pastSize(size)
	case complete && held != size:
		return held, fmt.Errorf("%w: %s has %d bytes, not %d", ErrMismatch, h, held, size)
	}
	if !complete {
		if err := makeHolder(dir); err != nil {
			return held, err
		}
		part := path + partSuffix
		held, err = extend(part, h, size, offset, r)
		if errors.Is(err, ErrMismatch) {
			return 0, errors.Join(err, remove(part))
		} else if err != nil || held < size {
			return held, err
		}
		if err := install(part, path); err != nil {
			return 0, err
		}
	}
	if !exists(dir) { // it is packed
		return held, nil
	}
	return held, s.syncHolder(dir)
}

// extend appends r to a partial file. If that fills it, it is checked and synced.
func extend(part string, h hash, size, offset int64, r io.Reader) (held int64, err error) {
	f, err := os.OpenFile(part, os.O_RDWR|os.O_CREATE, fileMode)
	if err != nil {
		return offset, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()

	n, err := io.Copy(io.NewOffsetWriter(f, offset), io.LimitReader(r, size-offset))
	if offset+n < size {
		return offset + n, err
	}
	if hasMore(r) {
		return offset, errors.Join(pastSize(size), f.Truncate(offset))
	}
	// Hashing what is on disk also catches a part that a crash has damaged.
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil {
		return size, err
	}
	if got := hash(sum.Sum(nil)); got != h {
		return 0, fmt.Errorf("%w: the upload hashes to %s, not %s, and must start again", ErrMismatch, got, h)
	}
	if err := f.Sync(); err != nil {
		// A second sync could succeed without having written the lost pages.
		return 0, errors.Join(err, f.Truncate(0))
	}
	return size, nil
}

func hasMore(r io.Reader) bool {
	n, _ := io.ReadFull(r, make([]byte, 1))
	return n > 0
}

func pastSize(size int64) error {
	return fmt.Errorf("%w: the upload runs past its declared %d bytes", ErrTooLarge, size)
}

// Progress returns how many bytes of a file holder has, which is zero for one
// never started, and whether the file is complete.
func (s *Sealed) Progress(holder, digest string) (held int64, complete bool, err error) {
	dir, h, err := s.locate(holder, digest)
	if err != nil {
		return 0, false, err
	}
	return s.progress(holder, dir, h)
}

func (s *Sealed) progress(holder, dir string, h hash) (held int64, complete bool, err error) {
	if size, packed, err := s.packs.Size(packs.KeyOf(holder+"/", h)); packed || err != nil {
		return max(size, 0), packed, err
	}
	path := filepath.Join(dir, h.hex())
	// The part comes first, so that a rename between the two is not missed.
	for _, name := range []string{path + partSuffix, path} {
		if info, err := os.Stat(name); err == nil {
			held, complete = info.Size(), name == path
		} else if !errors.Is(err, fs.ErrNotExist) {
			return 0, false, err
		}
	}
	return held, complete, nil
}

// Link durably gives holder to a complete file of holder from, as a plain file. One
// that is plain already is not copied, where the file system has hard links.
func (s *Sealed) Link(from, to, digest string) error {
	fromDir, h, err := s.locate(from, digest)
	if err != nil {
		return err
	}
	toDir, err := s.holderDir(to)
	if err != nil {
		return err
	}
	src, dst := filepath.Join(fromDir, h.hex()), filepath.Join(toDir, h.hex())
	data, err := unpack(s.packs, packs.KeyOf(from+"/", h))
	if err != nil {
		return err
	}
	if _, err := os.Stat(src); data == nil && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s", ErrNotFound, h)
	}
	if err = makeHolder(toDir); err == nil && data != nil {
		err = writeFile(toDir, dst, data)
	} else if err == nil {
		err = linkFile(toDir, src, dst)
	}
	if err != nil {
		return err
	}
	return s.syncHolder(toDir)
}

// Open opens a complete file of holder, or returns [ErrNotFound].
func (s *Sealed) Open(holder, digest string) (File, error) {
	dir, h, err := s.locate(holder, digest)
	if err != nil {
		return nil, err
	}
	f, err := open(s.packs, holder+"/", dir, h)
	return check(f, err, checked{hash: h})
}

// Remove durably erases holder, if it exists, with its files and uploads. Files
// that it linked to another holder or published live on there.
func (s *Sealed) Remove(holder string) error {
	dir, err := s.holderDir(holder)
	if err != nil {
		return err
	}
	// The packed files go first, and together: a bundle's map is one of them.
	keys, err := s.packed(holder)
	if err == nil {
		err = s.packs.Delete(keys)
	}
	if _, statErr := os.Lstat(dir); err != nil || errors.Is(statErr, fs.ErrNotExist) && len(keys) > 0 {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return durable.SyncDir(s.dir)
}

// Holders returns the names of all holders, sorted.
func (s *Sealed) Holders() ([]string, error) {
	entries, err := os.ReadDir(s.dir)
	var holders []string
	for _, entry := range entries {
		if entry.IsDir() && holderName.MatchString(entry.Name()) {
			holders = append(holders, entry.Name())
		}
	}
	err = errors.Join(err, s.packs.Keys("", "", func(key packs.Key) bool {
		name, _ := key.Split()
		if holder := strings.TrimSuffix(name, "/"); len(holders) == 0 || holders[len(holders)-1] != holder {
			holders = append(holders, holder)
		}
		return true
	}))
	slices.Sort(holders)
	return slices.Compact(holders), err
}
