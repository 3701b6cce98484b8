package testnet

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// The scripted verifiers run nothing, so this is what keeps their verdicts true.
func TestSimulatedStudiesGiveTheirResults(t *testing.T) {
	if _, err := exec.LookPath("awk"); err != nil {
		t.Skip("awk is missing")
	}
	for name := range scripts {
		dir := t.TempDir()
		study, _ := fs.Sub(studies, "studies/"+name)
		if err := os.CopyFS(dir, study); err != nil {
			t.Fatal(err)
		}
		run := exec.Command("sh", "-c", "rm results/R1.json && sh code/run")
		run.Dir = dir
		output, err := run.CombinedOutput()
		declared, _ := fs.ReadFile(study, "results/R1.json")
		if got, _ := os.ReadFile(filepath.Join(dir, "results", "R1.json")); err != nil || !bytes.Equal(got, declared) {
			t.Errorf("%s gives %s, not %s: %v %s", name, got, declared, err, output)
		}
	}
}
