package mirror

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/monitor"
	"github.com/sjnode/sjnode/internal/remote"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	filesAtOnce = 4
	// partial starts the name of a file that is still arriving.
	partial = ".partial-"
)

var errWrongBytes = errors.New("the bytes served do not have that digest")

// checkListing holds an item of the file list to the entry that it is for.
func checkListing(l remote.Listing, entry wire.Object) error {
	isBundle, named := entry.Type() == "bundle", entry.Str("evidence")
	if isBundle {
		named = entry.Str("bundle")
	}
	if !wire.IsDigest(named) {
		return errors.New("the node lists files for an entry that names none")
	}
	if own := entry.Str("bundle"); wire.IsDigest(own) && l.Bundle != own {
		return fmt.Errorf("the entry is about bundle %s, and its listing does not say so", own)
	}
	if l.Files == nil {
		return nil
	}
	checkPaths, digest := bundle.CheckPortable, bundle.Files.Evidence
	if isBundle {
		checkPaths, digest = bundle.CheckPaths, bundle.Files.Hash
	}
	if issues := checkPaths(slices.Sorted(maps.Keys(l.Files))); len(issues) > 0 {
		return fmt.Errorf("a listed path, %s, breaks the rules: %.300s", wire.Quote(issues[0].File), wire.Printable(issues[0].Message))
	}
	if got := digest(l.Files); got != named {
		return fmt.Errorf("the listed files hash to %s, but the entry names %s", got, named)
	}
	return nil
}

func digests(l remote.Listing) []string {
	return append(slices.Collect(maps.Values(l.Files)), l.Digests...)
}

func (s *syncer) maxFileBytes() int64 {
	if s.opts.MaxFileBytes == nil {
		return bundle.MaxFileBytes
	}
	return int64(min(*s.opts.MaxFileBytes, wire.MaxInt))
}

// fetchAll gets the files that are not there yet. wanted gives the index of the
// entry to blame for each, if it is known.
func (s *syncer) fetchAll(ctx context.Context, wanted map[string]*uint64) (problems []monitor.Problem, err error) {
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(filesAtOnce)
	for digest, index := range wanted {
		g.Go(func() error {
			size, got, err := s.fetch(ctx, digest)
			s.mu.Lock()
			defer s.mu.Unlock()
			switch {
			case errors.Is(err, remote.ErrNotFound):
				s.saved.Skipped[digest] = nil
			case errors.Is(err, errWrongBytes):
				problems = append(problems, monitor.Problem{Check: "files", Index: index, Reason: fmt.Sprintf("file %s: %v", digest, errWrongBytes)})
			case err != nil:
				return err
			case size > s.maxFileBytes():
				s.saved.Skipped[digest] = &size
			default:
				if delete(s.saved.Skipped, digest); got {
					s.report.Files.Fetched, s.report.Files.Bytes = s.report.Files.Fetched+1, s.report.Files.Bytes+size
				}
			}
			return nil
		})
	}
	err = g.Wait()
	slices.SortFunc(problems, func(a, b monitor.Problem) int { return cmp.Compare(a.Reason, b.Reason) })
	return problems, err
}

// fetch streams a file to disk, unless it is there already. Of one that is too
// large it returns the size, or as much of it as it saw.
func (s *syncer) fetch(ctx context.Context, digest string) (size int64, got bool, err error) {
	if _, err := os.Stat(s.file(digest)); !errors.Is(err, os.ErrNotExist) {
		return 0, false, err
	}
	err = s.node.Download(ctx, digest, func(r io.Reader, declared int64) error {
		if size = declared; size > s.maxFileBytes() {
			return nil
		}
		temp, err := os.CreateTemp(s.path("files"), partial)
		if err != nil {
			return err
		}
		defer os.Remove(temp.Name())
		defer temp.Close()
		hash := sha256.New()
		if size, err = io.Copy(io.MultiWriter(temp, hash), io.LimitReader(r, s.maxFileBytes()+1)); err != nil || size > s.maxFileBytes() {
			return err
		}
		if hex.EncodeToString(hash.Sum(nil)) != wire.Hex(digest) {
			return errWrongBytes
		}
		if err := errors.Join(temp.Chmod(0o644), temp.Sync(), temp.Close()); err != nil {
			return err
		}
		got = true
		return os.Rename(temp.Name(), s.file(digest))
	})
	return size, got, err
}

// sweep erases the files that no live listing names, and forgets such skipped
// ones. It reads the whole log, so it runs only after a withdrawal or a crash.
func (s *syncer) sweep() error {
	live := map[string]bool{}
	for start, size := uint64(0), s.audit.Size(); start < size; start += segmentSize {
		err := s.scan(start/segmentSize, 0, min(segmentSize, size-start), func(text []byte, _ int64) error {
			if !bytes.Contains(text, []byte(`"files"`)) {
				return nil
			}
			var l line
			if err := json.Unmarshal(text, &l); err != nil {
				return s.damaged(err)
			}
			if l.Files != nil && !s.withdrawn[l.Files.Bundle] {
				for _, digest := range digests(*l.Files) {
					live[digest] = true
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	maps.DeleteFunc(s.saved.Skipped, func(digest string, _ *int64) bool { return !live[digest] })
	files, err := os.ReadDir(s.path("files"))
	if err != nil {
		return err
	}
	for _, file := range files {
		digest := wire.DigestPrefix + file.Name()
		if dead := wire.IsDigest(digest) && !live[digest]; dead || strings.HasPrefix(file.Name(), partial) {
			if err := os.Remove(s.path("files", file.Name())); err != nil {
				return err
			}
			if dead {
				s.report.Files.Erased++
			}
		}
	}
	return nil
}
