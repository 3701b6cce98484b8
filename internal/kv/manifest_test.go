package kv

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestAStoreOpensAfterItsManifestCouldNotBeSynced(t *testing.T) {
	const variable = "SJNODE_TEST_FAILING_STORE"
	if dir := os.Getenv(variable); dir != "" {
		store, err := Open(dir, Options{Sync: true, Size: Small})
		if err == nil {
			syncFile = func(*os.File) error { return errors.New("the disk failed") }
			err = errors.Join(store.Commit(map[string][]byte{"row": []byte("kept")}), store.Close())
		}
		t.Fatalf("it went on: %v", err)
	}
	dir := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	child.Env = append(os.Environ(), variable+"="+dir)
	if out, _ := child.CombinedOutput(); child.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), "the disk failed; it stops at once") {
		t.Fatalf("%v: %s", child.ProcessState, out)
	}
	store, err := Open(dir, Options{Size: Small})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	if row, err := store.Get("row"); string(row) != "kept" {
		t.Errorf("got %q, %v", row, err)
	}
}
