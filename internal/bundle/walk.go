package bundle

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxEntries = 10 * MaxFiles // names looked at, counting folders and what is left out
	maxNotices = 100
)

// clutter is what tools leave in a folder, by lowercase name.
var clutter = map[string]string{
	".git":               "Git's own data",
	".ds_store":          "macOS folder settings",
	"__macosx":           "macOS archive metadata",
	"thumbs.db":          "Windows thumbnails",
	"desktop.ini":        "Windows folder settings",
	"__pycache__":        "Python's cache",
	".ipynb_checkpoints": "Jupyter's autosaves",
}

func clutterKind(name string) string {
	if strings.HasPrefix(name, "._") {
		return "macOS file metadata"
	}
	return clutter[strings.ToLower(name)]
}

// walker lists a folder's files, and opens none of them.
type walker struct {
	folder *Folder
	top    *os.Root

	paths                   []string
	entries, files, leftOut int
}

func (w *walker) walk() error {
	entries, err := w.list(".")
	if err != nil {
		return err
	}
	if inner := w.nested(entries); inner != "" {
		w.abandon(fileIssue(inner+"/", "the bundle is in this folder, one level down",
			"give the path "+wire.Printable(filepath.Join(w.folder.Dir, inner))+" instead"))
	}
	w.visitAll("", entries)
	if w.leftOut > maxNotices {
		w.folder.Notices = append(w.folder.Notices, fmt.Sprintf("left out %d more of the same kinds", w.leftOut-maxNotices))
	}
	return nil
}

func (w *walker) abandon(issue wire.Issue) {
	w.folder.issues = append(wire.Issues{issue}, w.folder.issues[:min(len(w.folder.issues), wire.MaxIssues)]...)
	w.folder.partial = true
}

// list returns a folder's entries by name, or none once there are too many.
func (w *walker) list(path string) ([]fs.DirEntry, error) {
	dir, err := w.top.Open(filepath.FromSlash(path))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	var entries []fs.DirEntry
	for {
		batch, err := dir.ReadDir(1000)
		if errors.Is(err, io.EOF) {
			slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
			return entries, nil
		} else if err != nil {
			return nil, err
		}
		if w.entries += len(batch); w.entries > maxEntries {
			w.abandon(wire.Issue{Message: fmt.Sprintf("the folder holds more than %d files and folders", maxEntries), Remedy: tooManyFiles.Remedy})
			return nil, nil
		}
		entries = append(entries, batch...)
	}
}

// nested returns the subfolder that holds the bundle, as unpacking an archive
// often leaves it, if the folder itself shows no sign of being one.
func (w *walker) nested(entries []fs.DirEntry) string {
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return meantFile(e.Name()) != "" }) {
		return ""
	}
	for _, entry := range entries {
		if entry.IsDir() && clutterKind(entry.Name()) == "" {
			if _, err := w.top.Lstat(filepath.Join(entry.Name(), manifestFile)); err == nil {
				return entry.Name()
			}
		}
	}
	return ""
}

func (w *walker) visitAll(prefix string, entries []fs.DirEntry) {
	for _, entry := range entries {
		if w.folder.partial {
			return
		}
		path := prefix + entry.Name()
		if kind := clutterKind(entry.Name()); kind != "" {
			if w.leftOut++; w.leftOut <= maxNotices {
				w.folder.Notices = append(w.folder.Notices, "left out "+wire.Printable(path)+" ("+kind+")")
			}
		} else if entry.IsDir() {
			w.visitFolder(path)
		} else {
			w.visitFile(path, entry.Type())
		}
	}
}

// visitFolder does not enter a folder in which no file could have a legal path.
func (w *walker) visitFolder(path string) {
	issue := bundleFault(path + "/x")
	if len(path+"/x") > MaxPathBytes {
		issue = fileIssue(path+"/", "the folder's path leaves no room for a file's name", fmt.Sprintf("shorten it; a path has at most %d bytes", MaxPathBytes))
	}
	if issue == noIssue {
		entries, err := w.list(path)
		if err == nil {
			w.visitAll(path+"/", entries)
			return
		}
		issue = unreadable(path+"/", err)
	}
	w.folder.refuse(path+"/", issue)
	if meant := strings.ToLower(wire.Trim(path)); slices.Contains(topFolders, meant) {
		w.folder.refused[meant+"/"] = true
	}
}

func (w *walker) visitFile(path string, mode fs.FileMode) {
	if path != signatureFile {
		if w.files++; w.files > MaxFiles {
			w.abandon(tooManyFiles)
			return
		}
	}
	switch issue := bundleFault(path); {
	case mode&fs.ModeSymlink != 0:
		w.folder.refuse(path, fileIssue(path, "this is a symbolic link, which a bundle cannot hold", "replace it with a copy of what it points to, or remove it"))
		w.folder.refused[path+"/"] = true
	case mode&(fs.ModeNamedPipe|fs.ModeSocket|fs.ModeDevice) != 0:
		w.folder.refuse(path, fileIssue(path, "this is a pipe, a socket or a device", "remove it, or save its content as an ordinary file"))
	case issue != noIssue:
		w.folder.refuse(path, issue)
		if meant := meantFile(path); meant != "" {
			w.folder.refused[meant] = true
		}
	default:
		w.paths = append(w.paths, path)
	}
}

// IsClutter reports whether a path is, or is inside, something that a folder leaves out.
func IsClutter(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool { return clutterKind(name) != "" })
}
