package blockstore

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/sjnode/sjnode/internal/durable"
)

// A file gets its final name only once its bytes are verified and synced, so a
// name that exists can be trusted. The name is durable once its directory is
// synced, which callers do once for a batch.

const (
	dirMode  = 0o700
	fileMode = 0o600

	// parallelIO is how many files one call works on at once. A file system
	// can serve concurrent syncs with a single flush.
	parallelIO = 16
)

// each runs fn for every item, parallelIO at a time, and returns the first error.
func each[T any](items []T, fn func(T) error) error {
	if len(items) == 1 {
		return fn(items[0])
	}
	var g errgroup.Group
	g.SetLimit(parallelIO)
	for _, item := range items {
		g.Go(func() error { return fn(item) })
	}
	return g.Wait()
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// remove deletes a file that may not exist.
func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// makeDir durably creates dir and any missing parents.
func makeDir(dir string) error {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := makeDir(parent); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return err
	}
	return durable.SyncDir(parent)
}

// stage returns the path of a new, synced file in dir that fill has written.
func stage(dir string, fill func(*os.File) error) (string, error) {
	f, err := os.CreateTemp(dir, "tmp-")
	if err != nil {
		return "", err
	}
	if err = fill(f); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		os.Remove(f.Name())
		return "", err
	}
	return f.Name(), nil
}

// install gives a staged file its final name, or else removes it.
func install(staged, path string) error {
	err := os.Rename(staged, path)
	if err != nil {
		os.Remove(staged)
		if exists(path) {
			return nil // the same bytes, which Windows will not replace while open
		}
	}
	return err
}

func writeFile(tmpDir, path string, data []byte) error {
	staged, err := stage(tmpDir, func(f *os.File) error {
		_, err := f.Write(data)
		return err
	})
	if err != nil {
		return err
	}
	return install(staged, path)
}

// linkFile makes the file at from appear at to, by a copy if it must.
func linkFile(tmpDir, from, to string) error {
	if err := os.Link(from, to); err == nil || errors.Is(err, fs.ErrExist) {
		return nil
	}
	return copyFile(tmpDir, from, to)
}

func copyFile(tmpDir, from, to string) error {
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	staged, err := stage(tmpDir, func(f *os.File) error {
		_, err := io.Copy(f, src)
		return err
	})
	if err != nil {
		return err
	}
	return install(staged, to)
}

type file struct {
	*os.File
	size int64
}

func (f file) Size() int64 { return f.size }

// openFile opens the file named for h in dir.
func openFile(dir string, h hash) (File, error) {
	f, err := os.Open(filepath.Join(dir, h.hex()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s", ErrNotFound, h)
	} else if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil {
		f.Close()
		return nil, err
	}
	return file{f, info.Size()}, nil
}

// listHashes returns the names in dir that are hashes.
func listHashes(dir string) ([]hash, error) {
	entries, err := os.ReadDir(dir)
	var hashes []hash
	for _, entry := range entries {
		if h, ok := parseHex(entry.Name()); ok {
			hashes = append(hashes, h)
		}
	}
	return hashes, err
}
