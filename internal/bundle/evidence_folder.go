package bundle

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/sjnode/sjnode/internal/wire"
)

// LoadEvidence reads a folder of evidence. It leaves out what [LoadFolder] does, with a
// notice for each, and follows no link, since all that it reads is published. The paths
// are for [CheckPortable] to judge. The error says that dir itself cannot be used.
func LoadEvidence(dir string) (files map[string][]byte, notices []string, issues wire.Issues, err error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, nil, nil, fmt.Errorf("%s is a file; give the folder that holds the evidence", wire.Printable(dir))
	}
	top, err := os.OpenRoot(dir)
	if err != nil {
		return nil, nil, nil, fmt.Errorf("cannot open %s: %w; give the folder that holds the evidence", wire.Printable(dir), cause(err))
	}
	defer top.Close()
	files = map[string][]byte{}
	room, entries := int64(MaxEvidenceBytes), 0
	err = fs.WalkDir(top.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		switch entries++; {
		case err != nil:
			issues.Append(unreadable(path, err))
		case path == ".":
		case clutterKind(entry.Name()) != "":
			if len(notices) < maxNotices {
				notices = append(notices, "left out "+wire.Printable(path)+" ("+clutterKind(entry.Name())+")")
			}
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.Type()&fs.ModeSymlink != 0:
			issues.Append(fileIssue(path, "this is a symbolic link, which evidence cannot hold", "replace it with a copy of what it points to, or remove it"))
		case entry.Type().IsRegular():
			if files[path], err = readRegular(top, path, room); err != nil {
				issues.Append(unreadable(path, err))
			}
			room -= int64(len(files[path]))
		case !entry.IsDir():
			issues.Append(fileIssue(path, "this is a pipe, a socket or a device", "remove it, or save its content as an ordinary file"))
		}
		if room < 0 || len(files) > MaxEvidenceFiles || entries > maxEntries {
			issues.Append(fileIssue(path, fmt.Sprintf("with this, the evidence is over %d files or %d bytes", MaxEvidenceFiles, MaxEvidenceBytes),
				"keep only what shows your finding"))
			return fs.SkipAll
		}
		return nil
	})
	return files, notices, issues, err
}

// readRegular returns a file, or the first limit+1 bytes of a longer one.
func readRegular(top *os.Root, path string, limit int64) ([]byte, error) {
	file, _, err := openRegular(top, path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	return data, errors.Join(err, file.Close())
}
