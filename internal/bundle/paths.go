package bundle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sjnode/sjnode/internal/wire"
)

const (
	manifestFile   = "manifest.json"
	paperFile      = "paper.md"
	claimsFile     = "claims.json"
	referencesFile = "references.json"
	materialsFile  = "materials.json"
	deviationsFile = "deviations.json"
	signatureFile  = "signature"
	externalFile   = "data/external.json"
	withheldFile   = "data/withheld.json"
)

var (
	topFiles = []string{
		manifestFile, paperFile, claimsFile, referencesFile, materialsFile, deviationsFile,
		"embeddings.json", "provenance.json", signatureFile,
	}
	topFolders   = []string{"code", "env", "data", "results", "proofs", "plan"}
	inputFolders = []string{"code", "env", "data", "proofs"}
)

// CheckPaths applies to a bundle's paths the portable rules, the layout rules,
// [MaxFiles] and [MaxPathBytes].
func CheckPaths(paths []string) wire.Issues {
	count := len(paths)
	if slices.Contains(paths, signatureFile) {
		count--
	}
	if count > MaxFiles {
		return wire.Issues{tooManyFiles}
	}
	return checkEach(paths, bundleFault)
}

// CheckPortable applies the rules that let any set of paths be written to any
// disk. The caller limits their number and length.
func CheckPortable(paths []string) wire.Issues { return checkEach(paths, portableFault) }

var tooManyFiles = wire.Issue{
	Message: fmt.Sprintf("the bundle has more than %d files", MaxFiles),
	Remedy:  "leave out installed packages and build output, and pack many small files into one archive",
}

// checkEach reports each fault once, so that a badly named folder is one
// problem however many files it holds, and then the clashes among the rest.
func checkEach(paths []string, fault func(path string) wire.Issue) wire.Issues {
	var issues wire.Issues
	var sound []string
	seen := map[wire.Issue]bool{}
	for _, path := range paths {
		switch issue := fault(path); {
		case issue == noIssue:
			sound = append(sound, path)
		case !seen[issue]:
			seen[issue] = true
			issues.Append(issue)
		}
	}
	for _, c := range clashes(sound) {
		issues.Append(fileIssue(c.path, c.message(), "rename or remove one of the two"))
	}
	return issues
}

var noIssue wire.Issue

// fileIssue is a problem with a whole file, whose name may be anything.
func fileIssue(path, message, remedy string) wire.Issue {
	if len(path) > MaxPathBytes {
		path = strings.ToValidUTF8(path[:MaxPathBytes], "") + "…"
	}
	if !wire.IsClean(path) {
		path = wire.Printable(path)
	}
	return wire.Issue{File: path, Message: message, Remedy: remedy}
}

func bundleFault(path string) wire.Issue {
	if len(path) <= MaxPathBytes {
		return placeFault(path)
	}
	return fileIssue(path, fmt.Sprintf("the path is %d bytes long", len(path)), fmt.Sprintf("shorten it to %d bytes of UTF-8", MaxPathBytes))
}

// placeFault is the first of the portable and layout rules that path breaks.
func placeFault(path string) wire.Issue {
	if issue := portableFault(path); issue != noIssue {
		return issue
	}
	return layoutFault(path)
}

// portableFault blames the first segment that breaks a rule.
func portableFault(path string) wire.Issue {
	end := -1
	for name := range strings.SplitSeq(path, "/") {
		end += 1 + len(name)
		switch at := path[:end]; {
		case name == "" || name == "." || name == "..":
			return fileIssue(path, "the path "+wire.Quote(path)+` has an empty, "." or ".." part`,
				`write it from the bundle's root with single slashes, as in "code/run"`)
		case !utf8.ValidString(name):
			return fileIssue(at, "the name "+wire.Quote(name)+" is not UTF-8", "rename it, typing the name afresh")
		case strings.ContainsFunc(name, wire.IsNoncharacter):
			return fileIssue(at, "the name "+wire.Quote(name)+" holds a Unicode noncharacter", "rename it without that character")
		case strings.Contains(name, `\`):
			return fileIssue(at, "the name "+wire.Quote(name)+" holds a backslash", `separate folders with "/", and rename a file that has one in its name`)
		case strings.ContainsFunc(name, func(r rune) bool { return r < 0x20 || r == 0x7F }):
			return fileIssue(at, "the name "+wire.Quote(name)+" holds a control character", "rename it without that character")
		case nfc(name) != name:
			return fileIssue(at, "the name is not in Unicode form NFC; macOS often stores accents apart from their letters",
				"rename it to the composed form "+wire.Quote(nfc(name))+", which looks the same, or to plain ASCII")
		}
	}
	return noIssue
}

func layoutFault(path string) wire.Issue {
	top, _, nested := strings.Cut(path, "/")
	switch {
	case !nested:
		return topFileFault(top)
	case !slices.Contains(topFolders, top):
		return strayFolder(top)
	case strings.HasPrefix(lower(path), "data/withheld/"):
		return fileIssue("data/withheld/", "a bundle may not hold withheld data, since all of it is published",
			"move the folder out of the bundle, and describe it in "+withheldFile)
	}
	return noIssue
}

func topFileFault(name string) wire.Issue {
	switch meant := meantFile(name); {
	case meant == name:
		return noIssue
	case meant != "":
		return fileIssue(name, "the name must be exactly "+meant+", in lowercase and with nothing added",
			"rename it to "+meant+", or remove it if it is a spare copy")
	case slices.Contains(topFolders, name):
		return fileIssue(name, "this is a file, and the name is kept for a folder", "rename it, and move it into the folder "+name+"/")
	}
	return fileIssue(name, "a bundle has no such top-level file",
		"remove it, or move it into code/, env/ or data/; the top level holds only "+strings.Join(topFiles, ", "))
}

// meantFile returns the top-level file that name is, or is a slip for, such as
// Manifest.json or paper.md.txt.
func meantFile(name string) string {
	name = strings.ToLower(wire.Trim(name))
	for _, file := range topFiles {
		if name == file || strings.HasPrefix(name, file+".") {
			return file
		}
	}
	return ""
}

func strayFolder(name string) wire.Issue {
	switch meant := strings.ToLower(wire.Trim(name)); {
	case slices.Contains(topFolders, meant):
		return fileIssue(name+"/", "the name must be exactly "+meant+", in lowercase", "rename the folder to "+meant)
	case slices.Contains(topFiles, name):
		return fileIssue(name+"/", "this is a folder, and the name is kept for a file", "replace it with the file")
	}
	return fileIssue(name+"/", "a bundle has no such top-level folder",
		"remove it, or move it into one of "+strings.Join(topFolders, "/, ")+"/; if it is the bundle, start paths from inside it")
}

// A clash is two paths that some disk cannot hold together.
type clash struct {
	path, other string
	inside      bool // other needs path to be a folder
}

func (c clash) message() string {
	switch {
	case c.inside:
		return wire.Quote(c.path) + " is a file, and " + wire.Quote(c.other) + " needs a folder of that name"
	case c.path == c.other:
		return wire.Quote(c.path) + " is given twice"
	}
	return wire.Quote(c.path) + " and " + wire.Quote(c.other) + " differ only in case"
}

func clashes(paths []string) []clash {
	type folded struct{ key, path string }
	sorted := make([]folded, len(paths))
	for i, path := range paths {
		sorted[i] = folded{lower(path), path}
	}
	slices.SortFunc(sorted, func(a, b folded) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.path, b.path)) })
	var found []clash
	for i, f := range sorted {
		if i > 0 && sorted[i-1].key == f.key {
			found = append(found, clash{path: f.path, other: sorted[i-1].path})
			continue
		}
		folder := f.key + "/"
		j, _ := slices.BinarySearchFunc(sorted, folder, func(f folded, key string) int { return cmp.Compare(f.key, key) })
		if j < len(sorted) && strings.HasPrefix(sorted[j].key, folder) {
			found = append(found, clash{path: f.path, other: sorted[j].path, inside: true})
		}
	}
	return found
}
