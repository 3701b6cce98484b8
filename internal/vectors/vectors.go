// Package vectors gives tests the reference implementation's outputs, which
// live outside the repository.
package vectors

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Path returns the place of a vector file or folder, given with forward
// slashes. Without the vectors the test is skipped, or fails under CI=true.
func Path(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("SJ_VECTORS")
	if dir == "" {
		_, self, _, _ := runtime.Caller(0)
		dir = filepath.Join(filepath.Dir(self), "..", "..", "..", "shared", "vectors")
	}
	if _, err := os.Stat(dir); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("the reference vectors are required in CI; set SJ_VECTORS: %v", err)
		}
		t.Skip("no reference vectors; set SJ_VECTORS to their folder")
	}
	return filepath.Join(dir, filepath.FromSlash(name))
}

// Read returns the bytes of a vector file.
func Read(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(Path(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Load decodes a vector file into v.
func Load(t testing.TB, name string, v any) {
	t.Helper()
	if err := json.Unmarshal(Read(t, name), v); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
}

// Cases returns the cases of a conformance file, and fails if it has none.
func Cases[T any](t testing.TB, name string) []T {
	t.Helper()
	var file struct{ Cases []T }
	Load(t, "conformance/"+name+"-vectors.json", &file)
	if len(file.Cases) == 0 {
		t.Fatalf("%s has no cases", name)
	}
	return file.Cases
}

// Content is a case's input, given as text or as base64.
type Content struct {
	Text   *string `json:"text"`
	Base64 string  `json:"base64"`
}

// Bytes returns the input.
func (c Content) Bytes(t testing.TB) []byte {
	t.Helper()
	if c.Text != nil {
		return []byte(*c.Text)
	}
	data, err := base64.StdEncoding.DecodeString(c.Base64)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
