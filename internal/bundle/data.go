package bundle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	whatwg "github.com/nlnwa/whatwg-url/url"

	"github.com/sjnode/sjnode/internal/wire"
)

// The protocol's limits on data that a bundle points at or withholds.
const (
	maxPointers      = 1000
	maxPointedBytes  = 10_000_000_000_000
	maxURL           = 2048
	maxDataPath      = 1024
	maxWithheldSets  = 20
	maxWithheldFiles = 1_000_000
)

var externalSchema = keyed("path", wire.Closed(wire.Members{
	"path":    wire.Text(maxDataPath).Then(under("data/")),
	"url":     wire.Value(fmt.Sprintf(`a valid "https://" URL of at most %d characters, with %%20 for a space`, maxURL), isPublicURL),
	"sha256":  wire.DigestText,
	"bytes":   wire.Int(1, maxPointedBytes),
	"license": wire.Text(200),
	"doi?":    wire.Pattern(`a DOI such as "10.1000/182", without "doi:"`, doiPattern),
}), 1, maxPointers)

func isPublicURL(s string) bool {
	if !strings.HasPrefix(s, "https://") || utf8.RuneCountInString(s) > maxURL || strings.ContainsFunc(s, wire.IsSpace) {
		return false
	}
	_, err := whatwg.Parse(s)
	return err == nil
}

// checkExternal checks data/external.json, whose files must fit in among the bundle's own.
func checkExternal(v any, files Files) wire.Issues {
	issues := externalSchema.Check(v)
	pointed := map[string]wire.Pointer{}
	paths := slices.DeleteFunc(files.paths(), func(path string) bool { return !isUnder("data/", path) })
	var total uint64
	for i, pointer := range each[wire.Object](examined(v, maxPointers)) {
		if n := pointer.Uint("bytes"); n <= maxPointedBytes {
			total += n
		}
		path, at := pointer.Str("path"), root.Index(i).Member("path")
		if !isUnder("data/", path) || utf8.RuneCountInString(path) > maxDataPath || pointed[path] != "" {
			continue // the schema has said so
		}
		if fault := placeFault(path); fault != noIssue {
			issues.Add(at, fault.Message, fault.Remedy)
		} else if files.has(path) {
			issues.Add(at, "the bundle already holds "+wire.Quote(path), "remove the file or this pointer")
		} else {
			pointed[path], paths = at, append(paths, path)
		}
	}
	for _, c := range clashes(paths) {
		if at := cmp.Or(pointed[c.path], pointed[c.other]); at != "" {
			issues.Add(at, c.message(), "choose another path")
		}
	}
	if total > maxPointedBytes {
		issues.Add(root, fmt.Sprintf("the files come to %d bytes", total), fmt.Sprintf("point at no more than %d", uint64(maxPointedBytes)))
	}
	return issues
}

var (
	withheldSchema = keyed("name", wire.Closed(wire.Members{
		"name":        wire.Pattern("1 to 63 lowercase letters, digits and hyphens, with no hyphen first", `[a-z0-9][a-z0-9-]{0,62}`),
		"description": wire.Text(1000),
		"why":         wire.Text(1000),
		"access":      wire.Text(1000),
		"reason":      wire.Enum("consent", "agreement", "law", "safety", "other"),
		"files":       wire.Int(1, maxWithheldFiles),
		"bytes":       wire.Int(1, wire.MaxInt),
		"commitment":  wire.DigestText,
	}), 1, maxWithheldSets)

	openingSchema = wire.Closed(wire.Members{
		"nonce": wire.Value("32 lowercase hex digits", func(s string) bool { return wire.IsHex(s, 32) }),
		"files": list(wire.Closed(wire.Members{
			"path":   wire.Text(maxDataPath),
			"sha256": wire.DigestText,
			"bytes":  wire.Uint,
		}), 1, maxWithheldFiles),
	})
)

// CheckOpening returns the reasons why a private opening does not open a set
// of data/withheld.json.
func CheckOpening(set, opening wire.Object) wire.Issues {
	issues := openingSchema.Check(opening)
	if len(issues) > 0 {
		return issues
	}
	var paths []string
	var total uint64
	for i, file := range each[wire.Object](opening.List("files")) {
		paths = append(paths, file.Str("path"))
		if i > 0 && wire.CompareUTF16(paths[i-1], paths[i]) >= 0 {
			issues.Add(root.Member("files").Index(i).Member("path"), "this path does not come after the one before it", "sort the files by path, in UTF-16 order")
		}
		total = min(total+file.Uint("bytes"), wire.MaxInt+1) // past any set's total, and short of overflow
	}
	issues.Append(CheckPortable(paths)...)
	const remedy = "use the opening that was made with this set"
	if uint64(len(paths)) != set.Uint("files") || total != set.Uint("bytes") {
		issues.Add("/files", fmt.Sprintf("the opening has %d files of %d bytes, and the set has %d of %d",
			len(paths), total, set.Uint("files"), set.Uint("bytes")), remedy)
	}
	if wire.Digest(opening) != set.Str("commitment") {
		issues.Add(root, "the opening's digest is not the set's commitment", remedy)
	}
	return issues
}

// Pointers returns the items of a folder's data/external.json, or why the list is invalid.
func (f *Folder) Pointers() (pointers []wire.Object, err error) {
	if !f.Files.has(externalFile) {
		return nil, nil
	}
	c := checker{files: f.Files, read: f.Read}
	list, ok := c.loadJSON(externalFile)
	if ok {
		c.report(externalFile, checkExternal(list, f.Files))
	}
	if issues := merge(c.reports); len(issues) > 0 {
		return nil, issues
	}
	for _, pointer := range each[wire.Object](examined(list, maxPointers)) {
		pointers = append(pointers, pointer)
	}
	return pointers, c.err
}
