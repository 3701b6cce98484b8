package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestCreateNeverOverwritesAndNothingIsLeftBehind(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	holds := func(want string) {
		t.Helper()
		got, _ := os.ReadFile(path)
		if names, _ := os.ReadDir(dir); string(got) != want || len(names) != 1 {
			t.Errorf("holds %q among %d files, want %q alone", got, len(names), want)
		}
	}
	if err := Create(path, []byte("first"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Create(path, []byte("second"), 0o600); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
	holds("first")
	if err := Replace(path, []byte("third"), 0o600); err != nil {
		t.Fatal(err)
	}
	holds("third")
}
