package lab

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/clip"
	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/transcript"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	paperDir     = "paper" // in the home
	manifestFile = "manifest.json"
	maxFrozen    = 1 << 30
	// maxFrozenFiles leaves a bundle room for the lab's own.
	maxFrozenFiles = bundle.MaxFiles - wire.MaxRuns - 10
)

// unusable is something wrong with what a model gave. It may be told, and may be published.
type unusable struct{ error }

func unusablef(format string, args ...any) error { return unusable{fmt.Errorf(format, args...)} }

// A frozen paper is a copy that the model cannot reach, in a folder named by its digest.
type frozen struct {
	*bundle.Folder
	bundle *bundle.Bundle
	digest string
}

func (p *Project) frozenDir(digest string) string {
	return p.path(papersDir, "frozen-"+clip.Prefix(wire.Hex(digest), 16))
}

// freeze copies the home's paper, if that is a bundle which a host would take.
func (r *run) freeze() (*frozen, error) {
	sizes, err := r.listPaper()
	if err != nil {
		return nil, err
	}
	dir, err := r.scratch()
	if err != nil {
		return nil, err
	}
	for path, size := range sizes {
		from, _, err := sandbox.Open(r.home(), paperDir+"/"+path)
		if err != nil {
			return nil, unusablef("%s/%s cannot be read", paperDir, wire.Printable(path))
		}
		if err := errors.Join(writeFile(dir, path, io.LimitReader(from, size)), from.Close()); err != nil {
			return nil, err
		}
	}
	if err := r.stampManifest(dir); err != nil {
		return nil, err
	}
	paper, err := r.loadFrozen(dir)
	if err == nil {
		err = r.checkAnonymous(paper)
	}
	if err == nil {
		err = r.checkNew(paper)
	}
	if err != nil {
		return nil, err
	}
	paper.Dir = r.frozenDir(paper.digest)
	if err := os.RemoveAll(paper.Dir); err != nil { // the same files, submitted before
		return nil, err
	}
	if err := os.Rename(dir, paper.Dir); err != nil {
		return nil, err
	}
	return paper, durable.SyncDir(r.path(papersDir))
}

// listPaper returns the sizes of the paper's files, by their paths in a bundle.
func (r *run) listPaper() (map[string]int64, error) {
	listed, refused, err := sandbox.List(r.home(), paperDir)
	switch {
	case err != nil || len(listed) > maxFrozenFiles:
		return nil, unusablef("%s/ may hold %d files", paperDir, maxFrozenFiles)
	case len(refused) > 0:
		return nil, unusablef("%s is not a regular file or a folder", wire.Quote(refused[0]))
	}
	sizes, total := map[string]int64{}, int64(0)
	for name, size := range listed {
		path := strings.TrimPrefix(name, paperDir+"/")
		if issues := bundle.CheckPortable([]string{path}); len(issues) > 0 {
			return nil, unusable{issues}
		}
		if path == "signature" || strings.HasPrefix(strings.ToLower(path)+"/", transcript.Folder) {
			return nil, unusablef("%s is the lab's to write; remove it", wire.Quote(name))
		}
		if total += min(size, maxFrozen+1); total > maxFrozen {
			return nil, unusablef("%s/ may hold %d bytes", paperDir, maxFrozen)
		}
		sizes[path] = size
	}
	if _, has := sizes["paper.md"]; !has {
		return nil, unusablef("there is no %s/paper.md", paperDir)
	}
	return sizes, nil
}

// writeFile durably makes a read-only file under a folder.
func writeFile(dir, path string, from io.Reader) error {
	name := filepath.Join(dir, filepath.FromSlash(path))
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, from)
	err = errors.Join(err, f.Sync(), f.Close())
	for ; len(name) > len(dir) && err == nil; name = filepath.Dir(name) {
		err = durable.SyncDir(filepath.Dir(name))
	}
	return err
}

// stampManifest takes from the model's only what it alone knows. Who wrote the paper is the lab's to say.
func (r *run) stampManifest(dir string) error {
	data, err := sandbox.ReadFile(dir, manifestFile, bundle.MaxManifestBytes)
	given, _ := wire.ParseObject(data)
	if err != nil || given == nil {
		return unusablef(`%s/%s must be a JSON object with "fields" and "compute"`, paperDir, manifestFile)
	}
	manifest := wire.Object{
		"operator_key_digest": wire.KeyDigest(r.operator.Key.Public()), "written_by": "agent",
		"model_families": []any{r.state.Family}, "models": []any{r.Settings.Author.Name},
		"license": wire.Object{"prose": r.Settings.ProseLicense, "code": r.Settings.CodeLicense},
	}
	for _, name := range []string{"fields", "compute", "replication"} {
		if given.Has(name) {
			manifest[name] = given[name]
		}
	}
	return durable.Replace(filepath.Join(dir, manifestFile), wire.Canonical(manifest), 0o400)
}

func (p *Project) loadFrozen(dir string) (*frozen, error) {
	folder, _, err := bundle.LoadFolder(dir)
	if err != nil {
		return nil, err
	}
	b, issues, err := folder.Check(bundle.Options{Families: []string{p.state.Family}})
	if err != nil {
		return nil, err
	}
	if len(issues) > 0 { // some name the folder
		return nil, unusablef("the paper is not a valid bundle:\n%s", strings.ReplaceAll(issues.Error(), dir, paperDir))
	}
	return &frozen{folder, b, transcript.Audited(folder.Files)}, nil
}

var errLost = errors.New("no longer holds the files that were frozen there; the author can submit them again")

// thaw returns the paper that a submission froze.
func (p *Project) thaw(digest string) (*frozen, error) {
	paper, err := p.loadFrozen(p.frozenDir(digest))
	if errors.Is(err, fs.ErrNotExist) || errors.As(err, new(unusable)) || err == nil && paper.digest != digest {
		return nil, fmt.Errorf("%s %w", p.frozenDir(digest), errLost)
	}
	return paper, err
}

// checkAnonymous applies a host's rule now, while the author can still mend the files. It also looks for
// the paths that a transcript withholds, which no host knows.
func (r *run) checkAnonymous(paper *frozen) error {
	telling := slices.Concat(r.identifiers(), r.homePaths(), []string{usersHome()})
	for _, path := range paper.paths() {
		f, err := paper.Open(path)
		if err != nil {
			return err
		}
		found, err := bundle.Mentions(io.MultiReader(strings.NewReader(path+"\n"), f), telling)
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
		if len(found) > 0 {
			return unusablef("%s names who runs this lab, which verifiers must not learn; take out whatever is printed as "+withheld, wire.Quote(path))
		}
	}
	return nil
}

// checkNew refuses what has been through review already. A paper stays in the home, so an author that
// forgot it would publish it twice, and one that did not could try again for a cleaner note.
func (r *run) checkNew(paper *frozen) error {
	var listing string
	for line := range r.history.each {
		if line.Kind == transcript.Submission {
			listing = line.Text
		}
		if line.Kind != transcript.Note {
			continue
		}
		if earlier := r.paperOf(r.history[line.Run-1]); earlier == nil || !earlier.secret() && earlier.State != "open" {
			continue
		}
		for _, path := range []string{"paper.md", "claims.json"} {
			if strings.Contains(listing, paper.listed(path)) {
				return unusablef("%s is that of the paper whose review ended in run %d, and a paper is published once", path, line.Run)
			}
		}
	}
	return nil
}

// paths leaves out the manifest, whose digest would let anyone confirm a guess at the operator.
func (f *frozen) paths() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.Files)), func(path string) bool { return path == manifestFile })
}

func (f *frozen) listing() string {
	var text strings.Builder
	for _, path := range f.paths() {
		text.WriteString(f.listed(path))
	}
	return text.String()
}

func (f *frozen) listed(path string) string {
	return fmt.Sprintf("%s %d %s\n", f.Files[path], f.Sizes[path], path)
}

// text returns a file that the bundle's check has read, or "".
func (f *frozen) text(path string) string {
	if f.Files[path] == "" {
		return ""
	}
	data, _ := f.Read(path, bundle.MaxResultsBytes)
	return strings.TrimPrefix(string(data), "\uFEFF")
}
