package integrity

import (
	"encoding/json"
	"testing"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/vectors"
	"github.com/sjnode/sjnode/internal/wire"
)

// filesOf takes paths and their texts in turn.
func filesOf(pairs ...string) Files {
	files, content := Files{Sizes: map[string]int64{}}, map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		files.Paths, files.Sizes[pairs[i]], content[pairs[i]] = append(files.Paths, pairs[i]), int64(len(pairs[i+1])), pairs[i+1]
	}
	files.Read = func(path string, _ int64) ([]byte, error) { return []byte(content[path]), nil }
	return files
}

func check(t testing.TB, files Files) *Report {
	t.Helper()
	digests := bundle.Files{}
	for _, path := range files.Paths {
		data, _ := files.Read(path, maxTableBytes)
		digests[path] = wire.DigestBytes(data)
	}
	b, _, _ := bundle.Check(digests, files.Read, bundle.Options{})
	r, err := Check(b, files)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// object fails unless a value is I-JSON.
func object(t testing.TB, v any) wire.Object {
	t.Helper()
	text, _ := json.Marshal(v)
	o, err := wire.ParseObject(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return o
}

func same(t testing.TB, got, want any) {
	t.Helper()
	if got, want := wire.Canonical(got), wire.Canonical(want); string(got) != string(want) {
		t.Errorf("got  %.3000s\nwant %.3000s", got, want)
	}
}

func (c vector) check(t *testing.T, files Files) {
	if c.Flags != nil {
		same(t, object(t, check(t, files).Flags).Without("figures"), object(t, c.Flags))
	}
	if c.Scan != nil {
		scan, _ := ScanFiles(files)
		same(t, object(t, scan).Without("skipped"), object(t, c.Scan))
	}
}

type vector struct {
	Name  string
	Files []struct {
		Path string
		vectors.Content
	}
	Flags, Scan json.RawMessage
}

func TestVectors(t *testing.T) {
	for _, c := range append(vectors.Cases[vector](t, "integrity"), vectors.Cases[vector](t, "scan")...) {
		t.Run(c.Name, func(t *testing.T) {
			var pairs []string
			for _, f := range c.Files {
				pairs = append(pairs, f.Path, string(f.Bytes(t)))
			}
			if c.check(t, filesOf(pairs...)); c.Flags == nil && c.Scan == nil {
				t.Error("it expects nothing")
			}
		})
	}
	for _, name := range []string{"prime-counts", "pendulum-fit", "quadrature-chain"} {
		var expected struct{ Integrity, Scan json.RawMessage }
		vectors.Load(t, "bundles/"+name+".expected.json", &expected)
		folder, _, err := bundle.LoadFolder(vectors.Path(t, "bundles/"+name))
		if err != nil {
			t.Fatal(err)
		}
		t.Run(name, func(t *testing.T) {
			vector{Flags: expected.Integrity, Scan: expected.Scan}.check(t, Sorted(folder.Sizes, folder.Read))
		})
	}
}
