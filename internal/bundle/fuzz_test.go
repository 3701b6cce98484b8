package bundle

import (
	"encoding/json"
	"io/fs"
	"maps"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/wire"
)

// Paths that pass stay inside a folder, are different files on any disk, and survive the file map.
func FuzzPaths(f *testing.F) {
	f.Add("code/run\ndata/é.csv\npaper.md")
	f.Add("data/A\ndata/a/b\n../x\ndata/e\u0301\ndata/Withheld/x\ncode\\x")
	f.Add(`{"code/run":"sha256:` + strings.Repeat("0", 64) + `"}`)
	f.Fuzz(func(t *testing.T, text string) {
		if files, err := ParseMap([]byte(text)); err == nil && (files.Hash() != wire.DigestBytes([]byte(text)) || len(CheckPaths(files.paths())) > 0) {
			t.Fatalf("the map is read as %v", files)
		}
		paths := strings.Split(text, "\n")
		if issues := CheckPaths(paths); len(issues) > 0 {
			refusal, _ := json.Marshal(issues)
			if _, err := wire.Parse(refusal); err != nil {
				t.Fatalf("the refusal %s: %v", refusal, err)
			}
			return
		}
		files := Files{}
		for i, path := range paths {
			if !fs.ValidPath(path) || strings.ContainsAny(path, "\\\x00") || len(path) > MaxPathBytes {
				t.Fatalf("%q passes", path)
			}
			for j, other := range paths {
				if a, b := asciiLower(path), asciiLower(other); i != j && (a == b || strings.HasPrefix(a, b+"/")) {
					t.Fatalf("%q and %q pass", path, other)
				}
			}
			if path != signatureFile {
				files[path] = wire.DigestBytes(nil)
			}
		}
		if again, err := ParseMap(files.Map()); len(files) > 0 && (err != nil || !maps.Equal(again, files)) {
			t.Fatalf("the map is read back as %v, %v", again, err)
		}
	})
}

func asciiLower(s string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, s)
}
