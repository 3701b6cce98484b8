package bundle

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sjnode/sjnode/internal/wire"
)

// Folder is a bundle on disk.
type Folder struct {
	Dir     string
	Files   Files // without the files that were left out or refused
	Sizes   map[string]int64
	Notices []string // what was left out as no part of the work

	issues  wire.Issues
	refused map[string]bool // see checker.refused
	partial bool            // the listing was abandoned, so nothing can be said to be missing
}

// LoadFolder lists and hashes the files under dir, as they are stored. The
// issues are those of the folder and its paths; [Folder.Check] adds the rest.
// The error says that dir itself cannot be used.
func LoadFolder(dir string) (*Folder, wire.Issues, error) {
	top, err := openFolder(dir)
	if err != nil {
		return nil, nil, err
	}
	defer top.Close()
	f := &Folder{Dir: dir, Files: Files{}, Sizes: map[string]int64{}, refused: map[string]bool{}}
	w := walker{folder: f, top: top}
	if err := w.walk(); err != nil {
		return nil, nil, fmt.Errorf("cannot list %s: %w; check its permissions", wire.Printable(dir), cause(err))
	}
	if !f.partial {
		for _, path := range w.paths {
			if issue := f.hash(top, path); issue != noIssue {
				f.refuse(path, issue)
			}
		}
	}
	return f, merge([]wire.Issues{f.issues, CheckPaths(f.Files.paths())}), nil
}

// Include adds a file that was left out as clutter, if it can be read.
func (f *Folder) Include(path string) {
	if top, err := os.OpenRoot(f.Dir); err == nil {
		defer top.Close()
		f.hash(top, path)
	}
}

var archiveSuffixes = []string{".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".rar"}

func openFolder(dir string) (*os.Root, error) {
	if dir == "" {
		return nil, errors.New(`no folder was given; give the one that holds manifest.json, or "." for this one`)
	}
	const remedy = "give the folder that holds manifest.json, paper.md and claims.json"
	shown := wire.Printable(dir)
	name := filepath.Clean(dir) // a file with a slash after it is still a file
	info, err := os.Stat(dir)
	if errors.Is(err, syscall.ENOTDIR) {
		info, err = os.Stat(name)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %w; %s", shown, fs.ErrNotExist, remedy)
	case err != nil:
		return nil, fmt.Errorf("cannot open %s: %w; %s", shown, cause(err), remedy)
	case !info.IsDir() && slices.Contains(archiveSuffixes, strings.ToLower(filepath.Ext(name))):
		return nil, fmt.Errorf("%s is an archive; unpack it, and %s", shown, remedy)
	case !info.IsDir():
		return nil, fmt.Errorf("%s is a file; %s", shown, remedy)
	}
	top, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w; check its permissions", shown, cause(err))
	}
	return top, nil
}

// cause strips the path from an error, since a message shows it made printable.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// refuse leaves path out of the bundle for a reason.
func (f *Folder) refuse(path string, issue wire.Issue) {
	f.issues.Append(issue)
	f.refused[nfc(path)] = true // as claims.json would spell it
}

// hashRegular returns a file's digest and size. Past a limit, only the size is right.
func hashRegular(top *os.Root, path string, limit int64) (digest string, size int64, err error) {
	file, size, err := openRegular(top, path)
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	sum := sha256.New()
	if size <= limit {
		size, err = io.Copy(sum, io.LimitReader(file, limit+1))
	}
	return wire.DigestPrefix + hex.EncodeToString(sum.Sum(nil)), size, err
}

func (f *Folder) hash(top *os.Root, path string) wire.Issue {
	digest, size, err := hashRegular(top, path, MaxFileBytes)
	if err != nil {
		return unreadable(path, err)
	}
	if size > MaxFileBytes {
		return fileIssue(path, fmt.Sprintf("the file has %d bytes, and the limit is %d", size, int64(MaxFileBytes)),
			"split it, or publish it elsewhere and point at it from "+externalFile)
	}
	f.Files[path], f.Sizes[path] = digest, size
	return noIssue
}

func unreadable(path string, err error) wire.Issue {
	return fileIssue(path, "it cannot be read: "+cause(err).Error(), "give yourself permission to read it (chmod u+rX), or remove it")
}

// openRegular neither leaves top nor waits on a pipe, even if the file was
// swapped since it was listed.
func openRegular(top *os.Root, path string) (*os.File, int64, error) {
	file, err := top.OpenFile(filepath.FromSlash(path), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = &fs.PathError{Op: "open", Path: path, Err: errors.New("it is no longer an ordinary file")}
	}
	if err != nil {
		file.Close()
		return nil, 0, err
	}
	return file, info.Size(), nil
}

// Open opens one of the bundle's files.
func (f *Folder) Open(path string) (*os.File, error) {
	if !f.Files.has(path) {
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	top, err := os.OpenRoot(f.Dir)
	if err != nil {
		return nil, err
	}
	defer top.Close()
	file, _, err := openRegular(top, path)
	return file, err
}

// Read returns one of the bundle's files, or the first limit+1 bytes of a
// longer one. It fails if the whole file no longer has its digest in Files.
func (f *Folder) Read(path string, limit int64) ([]byte, error) {
	file, err := f.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, min(limit, MaxFileBytes)+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) <= limit && wire.DigestBytes(data) != f.Files[path] {
		return nil, fmt.Errorf("%s changed after it was hashed; wait until nothing writes to the folder, and try again", wire.Quote(path))
	}
	return data, nil
}

// Check returns the folder's own issues, those of [Check], and whether a node
// would refuse the submission for its size.
func (f *Folder) Check(opts Options) (*Bundle, wire.Issues, error) {
	if f.partial {
		return &Bundle{Files: f.Files, MissingSections: []string{}, MissingFiles: []string{}}, slices.Clone(f.issues), nil
	}
	c := checker{files: f.Files, read: f.Read, refused: f.refused}
	c.report("", slices.Clone(f.issues))
	var total int64
	for _, size := range f.Sizes {
		total += size
	}
	if total > MaxUploadBytes {
		c.refuse("", fmt.Sprintf("the files come to %d bytes, over the %d that an author may send at once", total, int64(MaxUploadBytes)),
			"publish the largest elsewhere, and point at them from "+externalFile)
	}
	return c.run(opts)
}

// LoadOutline reads what a folder's manifest, claims and references say, for a caller that
// has had the folder checked. It hashes nothing, so the result has no IDs.
func LoadOutline(dir string) (*Bundle, error) {
	top, err := openFolder(dir)
	if err != nil {
		return nil, err
	}
	defer top.Close()
	files := Files{}
	for _, path := range []string{manifestFile, claimsFile, referencesFile} {
		if _, err := top.Lstat(path); err == nil {
			files[path] = wire.DigestBytes(nil)
		}
	}
	b, _, err := Check(files, func(path string, limit int64) ([]byte, error) { return readRegular(top, path, limit) }, Options{})
	return b, err
}
