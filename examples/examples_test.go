package examples_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sjnode/sjnode/examples"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/bundle/paper"
)

func copyStudy(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, examples.Study()); err != nil {
		t.Fatal(err)
	}
	return dir
}

func accepted(t *testing.T, dir string) *bundle.Bundle {
	t.Helper()
	folder, _, err := bundle.LoadFolder(dir)
	if err != nil {
		t.Fatal(err)
	}
	b, issues, err := folder.Check(bundle.Options{})
	if err != nil || len(issues) > 0 {
		t.Fatalf("refused: %v %v", err, issues)
	}
	return b
}

func TestStudyIsAccepted(t *testing.T) {
	b := accepted(t, copyStudy(t))
	if b.Title == "" || len(b.Claims) != 3 || len(b.MissingSections)+len(b.MissingFiles) > 0 {
		t.Errorf("the study is incomplete: %+v", b)
	}
	text, err := fs.ReadFile(examples.Study(), "paper.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range paper.Parse(text).Placeholders() {
		if !slices.ContainsFunc(b.Claims, func(c bundle.Claim) bool { return c.Results.Has(name) }) {
			t.Errorf("the paper shows %s, which no claim names", name)
		}
	}
}

func TestStudyReproduces(t *testing.T) {
	for _, program := range []string{"sh", "python3"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("the study needs %s", program)
		}
	}
	dir := copyStudy(t)
	declared := accepted(t, dir).Hash
	if err := os.RemoveAll(filepath.Join(dir, "results")); err != nil {
		t.Fatal(err)
	}
	run := exec.CommandContext(t.Context(), "sh", "code/run")
	run.Dir = dir
	if out, err := run.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if accepted(t, dir).Hash != declared {
		t.Error("a fresh run does not write the declared results")
	}
}
