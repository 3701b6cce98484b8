package harness

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/outside"
	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/wire"
)

// A study is a bundle's files, and those of its claims that need a verdict.
type study struct {
	*bundle.Folder
	claims  []bundle.Claim
	minutes float64
}

// study reads the job's bundle again, since its user has had the folder in between.
func (f *Folder) study() (*study, error) {
	folder, _, err := bundle.LoadFolder(f.path("bundle"))
	if err != nil {
		return nil, err
	}
	given := map[string]string{}
	for name, digest := range f.Files {
		if inner, ok := strings.CutPrefix(name, "bundle/"); ok {
			given[inner] = digest
		}
	}
	// A job may hold what would be left out of an author's own folder.
	for name := range given {
		if bundle.IsClutter(name) {
			folder.Include(name)
		}
	}
	if !maps.Equal(given, folder.Files) {
		return nil, refuse(`the files in %s are no longer those of the job; delete its folder, and "sjnode harness job" writes it again`, f.path("bundle"))
	}
	b, _, err := folder.Check(bundle.Options{}) // which misses the manifest, as it should
	if err != nil {
		return nil, err
	}
	s := &study{Folder: folder, minutes: f.Job.Work.Compute.Minutes}
	for _, claim := range b.Claims {
		if i := slices.IndexFunc(f.Job.Work.Claims, func(c client.JobClaim) bool { return c.LocalID == claim.LocalID }); i >= 0 && f.Job.Work.Claims[i].NeedsVerdict {
			claim.ID = f.Job.Work.Claims[i].ClaimID
			s.claims = append(s.claims, claim)
		}
	}
	return s, nil
}

// evidenceOf returns those of a claim's items of evidence that have a member.
func evidenceOf(claim bundle.Claim, member string) (items []wire.Object) {
	for _, item := range claim.Value.List("evidence") {
		if o, _ := item.(wire.Object); o.Has(member) {
			items = append(items, o)
		}
	}
	return items
}

// with returns the study with only the claims that have some kind of evidence.
func (s study) with(member string) *study {
	s.claims = slices.DeleteFunc(slices.Clone(s.claims), func(c bundle.Claim) bool { return len(evidenceOf(c, member)) == 0 })
	return &s
}

func (s *study) rrids() (ids []string) {
	text, _ := s.Read("materials.json", bundle.MaxListBytes)
	list, _ := wire.Parse(text)
	items, _ := list.([]any)
	for _, item := range items[:min(len(items), bundle.MaxMaterials)] {
		material, _ := item.(wire.Object)
		if id := material.Str("rrid"); strings.HasPrefix(id, "RRID:") && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (s *study) pointers() (pointers []outside.Pointer, err error) {
	items, err := s.Pointers()
	for _, item := range items {
		pointers = append(pointers, outside.Pointer{Path: item.Str("path"), URL: item.Str("url"), Digest: item.Str("sha256"), Bytes: int64(item.Uint("bytes"))})
	}
	return pointers, err
}

// lay makes a fresh workspace: copies of what a run may read, and nothing that it must produce.
func (s *study) lay(workspace string) error {
	if err := errors.Join(sandbox.Remove(workspace), os.MkdirAll(filepath.Join(workspace, "results"), 0o755)); err != nil {
		return err
	}
	for name := range s.Files {
		if top, _, nested := strings.Cut(name, "/"); nested && slices.Contains([]string{"code", "env", "data", "proofs"}, top) {
			source, err := s.Open(name)
			if err != nil {
				return err
			}
			if err := copyInto(workspace, name, source); err != nil {
				return err
			}
		}
	}
	return nil
}

// copyInto makes a new file that is not executable, and closes source.
func copyInto(workspace, name string, source *os.File) error {
	defer source.Close()
	target := filepath.Join(workspace, filepath.FromSlash(name))
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	f, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, source)
	return errors.Join(err, f.Chmod(0o644), f.Close())
}

var interpreters = map[string]string{
	".py": "python3", ".r": "Rscript", ".jl": "julia", ".sh": "sh", ".bash": "bash", ".js": "node", ".mjs": "node", ".cjs": "node",
}

// command returns the shell command that produces the claims' results.
func (s *study) command() (string, error) {
	if s.Files["code/run"] != "" {
		return "sh code/run", nil
	}
	var steps []string
	for _, claim := range s.claims {
		for _, item := range evidenceOf(claim, "produced_by") {
			script := item.Str("produced_by")
			interpreter := interpreters[strings.ToLower(path.Ext(script))]
			if interpreter == "" {
				head, err := s.Read(script, 512)
				line, _, _ := strings.Cut(string(head), "\n")
				if err != nil || !strings.HasPrefix(line, "#!") || len(strings.Fields(line[2:])) == 0 {
					return "", fmt.Errorf("nothing says how to run %s: it has no known extension and no #! line, and there is no code/run; give --command", wire.Quote(script))
				}
				interpreter = sandbox.Quote(strings.Fields(line[2:])...)
			}
			if step := interpreter + " " + sandbox.Quote(script); !slices.Contains(steps, step) {
				steps = append(steps, step)
			}
		}
	}
	return strings.Join(steps, " && "), nil
}
