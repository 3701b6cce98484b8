package bundle

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
)

// Files maps each path to the digest of the file's bytes.
type Files map[string]string

// Hash returns the bundle hash, which leaves out the signature.
func (f Files) Hash() string { return wire.DigestBytes(f.Map()) }

// Map returns the canonical JSON whose digest is the bundle hash.
func (f Files) Map() []byte {
	return wire.Canonical(f.object(func(path string) (string, bool) { return path, path != signatureFile }))
}

// VerificationInputs returns the digest of the files that evidence rests on.
func (f Files) VerificationInputs() string {
	return wire.Digest(f.object(func(path string) (string, bool) {
		top, _, nested := strings.Cut(path, "/")
		return path, nested && slices.Contains(inputFolders, top)
	}))
}

// Plan returns the digest of the files under plan/, or "" if there are none.
func (f Files) Plan() string {
	plan := f.object(func(path string) (string, bool) { return strings.CutPrefix(path, "plan/") })
	if len(plan) == 0 {
		return ""
	}
	return wire.Digest(plan)
}

// Evidence returns the digest of a verifier's files, in which every one counts.
func (f Files) Evidence() string {
	return wire.Digest(f.object(func(path string) (string, bool) { return path, true }))
}

func (f Files) object(pick func(path string) (name string, keep bool)) wire.Object {
	o := make(wire.Object, len(f))
	for path, digest := range f {
		if name, keep := pick(path); keep {
			o[name] = digest
		}
	}
	return o
}

func (f Files) paths() []string { return slices.Sorted(maps.Keys(f)) }

func (f Files) has(path string) bool {
	_, ok := f[path]
	return ok
}

// check applies the path rules, and refuses what is not a digest.
func (f Files) check() wire.Issues {
	paths := f.paths()
	issues := CheckPaths(paths)
	for _, path := range paths {
		if !wire.IsDigest(f[path]) {
			issues.Append(fileIssue(path, "its digest is malformed", `write "sha256:" and 64 lowercase hex digits`))
		}
	}
	return issues
}

// ParseMap reads what [Files.Map] wrote, from a peer that is not trusted. The
// Hash of its result is the digest of data. Its error is a [wire.Issues].
func ParseMap(data []byte) (Files, error) {
	if len(data) > MaxMapBytes {
		return nil, wire.Issues{{Message: fmt.Sprintf("the file map is over %d bytes", MaxMapBytes), Remedy: "send a bundle of fewer files"}}
	}
	o, err := wire.ReadObject(bytes.NewReader(data), wire.Bounds{Values: MaxFiles + 2, Members: MaxFiles})
	if err != nil {
		return nil, err
	}
	files := make(Files, len(o))
	for path := range o {
		files[path] = o.Str(path)
	}
	if issues := files.check(); len(issues) > 0 {
		return nil, issues
	}
	if !bytes.Equal(files.Map(), data) {
		return nil, wire.Issues{{Message: "the file map is not in canonical form", Remedy: "send it as canonical JSON, without the signature file"}}
	}
	return files, nil
}
