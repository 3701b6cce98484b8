package bundle

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/sjnode/sjnode/internal/wire"
)

// ListWithheld hashes a folder of private data, and returns the "files" of its opening. It
// leaves out what [LoadFolder] does.
func ListWithheld(dir string) ([]any, error) {
	top, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w; give the folder that holds the data", wire.Printable(dir), cause(err))
	}
	defer top.Close()
	var files []any
	err = fs.WalkDir(top.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return wire.Issues{unreadable(path, err)}
		case path != "." && clutterKind(entry.Name()) != "" && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir() || clutterKind(entry.Name()) != "":
			return nil
		case !entry.Type().IsRegular():
			return wire.Issues{fileIssue(path, "this is a link, a pipe or a device", "replace it with an ordinary file, or remove it")}
		case len(files) == maxWithheldFiles:
			return wire.Issues{fileIssue(path, fmt.Sprintf("a set has at most %d files", maxWithheldFiles), "split it, or pack its files")}
		}
		digest, size, err := hashRegular(top, path, wire.MaxInt)
		if err != nil {
			return wire.Issues{unreadable(path, err)}
		}
		files = append(files, wire.Object{"path": path, "sha256": digest, "bytes": float64(size)})
		return nil
	})
	slices.SortFunc(files, func(a, b any) int { return wire.CompareUTF16(a.(wire.Object).Str("path"), b.(wire.Object).Str("path")) })
	if err == nil && len(files) == 0 {
		err = wire.Issues{{Message: wire.Printable(dir) + " holds no files", Remedy: "give the folder that holds the data"}}
	}
	return files, err
}

// Withhold commits to some files. It returns their private opening, and a bundle's sets with
// one more, which about describes.
func Withhold(sets []any, about wire.Object, files []any) (opening wire.Object, all []any, issues wire.Issues) {
	nonce, total := make([]byte, 16), 0.0
	rand.Read(nonce)
	for _, file := range each[wire.Object](files) {
		total += float64(file.Uint("bytes"))
	}
	opening = wire.Object{"nonce": hex.EncodeToString(nonce), "files": files}
	set := about.With("files", float64(len(files))).With("bytes", total).With("commitment", wire.Digest(opening))
	all = append(slices.Clone(sets), set)
	if issues = withheldSchema.Check(all); len(issues) == 0 {
		issues = CheckOpening(set, opening)
	}
	return opening, all, issues
}

// LoadWithheld returns the sets of the bundle in a folder: none if it has no list.
func LoadWithheld(dir string) ([]any, error) {
	top, err := openFolder(dir)
	if err != nil {
		return nil, err
	}
	defer top.Close()
	if _, err := top.Lstat(manifestFile); err != nil {
		return nil, fmt.Errorf("%s has no %s; give a bundle's folder", wire.Printable(dir), manifestFile)
	}
	text, err := readRegular(top, withheldFile, MaxListBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, wire.Issues{unreadable(withheldFile, err)}
	}
	list, err := wire.Parse(text)
	if err != nil {
		return nil, issuesOf(err).In(withheldFile)
	}
	if issues := withheldSchema.Check(list); len(issues) > 0 {
		return nil, issues.In(withheldFile)
	}
	return list.([]any), nil
}
