package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Why ReadFile refuses a file that exists.
var (
	ErrNotRegular = errors.New("not a regular file, or reached through a symbolic link")
	ErrTooLarge   = errors.New("too large")
)

const (
	maxListed = 100_000 // entries of any kind
	maxDepth  = 128     // folders in folders, each of which is held open
)

// ReadFile returns a regular file of at most limit bytes, by its slash path in
// the workspace. A run can leave a link to its verifier's key, or a pipe, so
// it follows no link and opens nothing else.
func ReadFile(workspace, path string, limit int64) ([]byte, error) {
	f, size, err := Open(workspace, path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if size > limit {
		return nil, fmt.Errorf("%s is %w: it has %d bytes, and the limit is %d", path, ErrTooLarge, size, limit)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(f, data); err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return data, nil
}

// Open is ReadFile for a file to be streamed. It also returns the size.
func Open(workspace, name string) (*os.File, int64, error) {
	if !fs.ValidPath(name) {
		return nil, 0, fmt.Errorf("%q is not a path inside the workspace", name)
	}
	dir, err := openFolder(workspace, path.Dir(name))
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", name, err)
	}
	defer dir.Close()
	seen, err := dir.Lstat(path.Base(name))
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", name, errors.Unwrap(err))
	}
	if !seen.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s: %w", name, ErrNotRegular)
	}
	f, err := dir.OpenFile(path.Base(name), os.O_RDONLY|nonblock, 0)
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", name, errors.Unwrap(err))
	}
	opened, err := f.Stat()
	if err != nil || !os.SameFile(seen, opened) {
		f.Close()
		return nil, 0, fmt.Errorf("%s: %w", name, ErrNotRegular)
	}
	return f, opened.Size(), nil
}

// openFolder opens a folder of the workspace one component at a time.
func openFolder(workspace, name string) (*os.Root, error) {
	if !fs.ValidPath(name) || (filepath.Separator != '/' && strings.ContainsRune(name, filepath.Separator)) {
		return nil, fmt.Errorf("%q is not a path inside the workspace", name)
	}
	dir, err := os.OpenRoot(workspace)
	if err != nil {
		return nil, err
	}
	for part := range strings.SplitSeq(name, "/") {
		next, err := enter(dir, part)
		dir.Close()
		if err != nil {
			return nil, err
		}
		dir = next
	}
	return dir, nil
}

// enter opens a folder that is directly in dir, and is not a link.
func enter(dir *os.Root, name string) (*os.Root, error) {
	seen, err := dir.Lstat(name)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if !seen.IsDir() {
		return nil, ErrNotRegular
	}
	// With the dot, a pipe that a live run has just put there fails and does not block.
	next, err := dir.OpenRoot(name + "/.")
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if opened, err := next.Stat("."); err != nil || !os.SameFile(seen, opened) {
		next.Close()
		return nil, ErrNotRegular
	}
	return next, nil
}

// List returns the sizes of the regular files under dir, by their slash paths
// from the workspace, as ReadFile takes them. It names in refused what is neither
// such a file nor a folder that it can read. A dir that is absent is empty.
func List(workspace, dir string) (sizes map[string]int64, refused []string, err error) {
	dir = path.Clean(dir)
	sizes = map[string]int64{}
	root, err := openFolder(workspace, dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		_, err = os.Stat(workspace)
		return sizes, nil, err
	case errors.Is(err, ErrNotRegular), errors.Is(err, fs.ErrPermission):
		return sizes, []string{dir}, nil
	case err != nil:
		return nil, nil, err
	}
	defer root.Close()
	seen := 0
	err = walk(root, dir, 0, func(_ *os.Root, name string, info fs.FileInfo, err error) error {
		switch seen++; {
		case seen > maxListed:
			return fmt.Errorf("%s holds more than %d entries, which is more than is listed", dir, maxListed)
		case err == nil && info.Mode().IsRegular():
			sizes[name] = info.Size()
		case err != nil || !info.IsDir():
			refused = append(refused, name)
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	slices.Sort(refused)
	return sizes, refused, nil
}

var errTooDeep = fmt.Errorf("folders are nested more than %d deep", maxDepth)

// A visitor is given each entry with the folder that it is in, before any entry
// inside it. It is given an error and no info for what could not be read.
type visitor func(in *os.Root, name string, info fs.FileInfo, err error) error

// walk visits all that is under dir, in no order. It follows no link, and holds
// little in memory, even while a run changes the tree. What vanishes is skipped.
func walk(dir *os.Root, at string, depth int, visit visitor) error {
	f, err := dir.Open(".")
	if err != nil {
		return unreadable(dir, at, err, visit)
	}
	defer f.Close()
	for {
		names, err := f.Readdirnames(256)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return unreadable(dir, at, err, visit)
		}
		for _, name := range names {
			if err := walkEntry(dir, name, path.Join(at, name), depth, visit); err != nil {
				return err
			}
		}
	}
}

func walkEntry(dir *os.Root, name, at string, depth int, visit visitor) error {
	info, err := dir.Lstat(name)
	if err != nil {
		return unreadable(dir, at, err, visit)
	}
	if err := visit(dir, at, info, nil); err != nil || !info.IsDir() {
		return err
	}
	if depth == maxDepth {
		return visit(dir, at, nil, errTooDeep)
	}
	next, err := enter(dir, name)
	if err != nil {
		return unreadable(dir, at, err, visit)
	}
	defer next.Close()
	return walk(next, at, depth+1, visit)
}

func unreadable(dir *os.Root, at string, err error, visit visitor) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return visit(dir, at, nil, err)
}

// Remove deletes a workspace, whatever modes a run left in it. Owners are no
// obstacle: a run writes as its user, unless that user is root.
func Remove(workspace string) error {
	if os.RemoveAll(workspace) == nil {
		return nil
	}
	parent, err := os.OpenRoot(filepath.Dir(filepath.Clean(workspace)))
	if err != nil {
		return err
	}
	defer parent.Close()
	unlock(parent, filepath.Base(workspace))
	return os.RemoveAll(workspace)
}

// unlock opens up a folder and those in it, to any depth. What it cannot do,
// the removal that follows reports.
func unlock(parent *os.Root, name string) {
	if info, err := parent.Lstat(name); err != nil || !info.IsDir() || parent.Chmod(name, 0o700) != nil {
		return
	}
	dir, err := enter(parent, name)
	if err != nil {
		return
	}
	defer dir.Close()
	entries, _ := fs.ReadDir(dir.FS(), ".")
	for _, entry := range entries {
		if entry.IsDir() {
			unlock(dir, entry.Name())
		}
	}
}

// own gives a workspace to a user. That also clears set-user-ID bits, which
// matters for what a run that root started leaves behind.
func own(workspace string, uid, gid int) error {
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	failed := os.Lchown(workspace, uid, gid)
	_ = walk(root, ".", 0, func(in *os.Root, name string, _ fs.FileInfo, err error) error {
		if err == nil {
			err = in.Lchown(path.Base(name), uid, gid)
		}
		if failed == nil {
			failed = err
		}
		return nil
	})
	return failed
}
