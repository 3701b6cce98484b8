package integrity

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/examples"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/wire"
)

// Whatever the standard library takes for CSV has the same cells here, and any bytes give a report.
func FuzzTable(f *testing.F) {
	for _, seed := range []string{
		"a,b\n1,2\n1,2\n", "sep=;\r\nx;y\r\n1,5;\"2\"\"\n\"\r\n", "Title\n\nid\tmass\n1\t2e3\n", "\xff\xfea\x00,\x00b\x00", "a b\n1 2\n3 4", "\"open,1", "sep=\"\n", "sep=,",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		standard := csv.NewReader(strings.NewReader(text))
		standard.FieldsPerRecord = -1
		if want, err := standard.ReadAll(); err == nil && !strings.Contains(text, "\r") { // which it drops inside quotes
			want = slices.DeleteFunc(want, func(cells []string) bool { return len(cells) == 1 && cells[0] == "" })
			if rows, closed := split(text, ',', len(text)+1); !closed || !slices.EqualFunc(rows, want, func(r row, cells []string) bool { return slices.Equal(r.cells, cells) }) {
				t.Fatalf("it is read as %#v, and not %q", rows, want)
			}
		}
		r := new(Report)
		if err := r.checkTables(Sorted(map[string]int64{"data/t.csv": int64(len(text))}, func(string, int64) ([]byte, error) { return []byte(text), nil })); err != nil {
			t.Fatal(err)
		}
		interchangeable(t, r)
	})
}

// interchangeable checks that a strict reader could take an answer that held v.
func interchangeable(t *testing.T, v any) {
	text, err := json.Marshal(v)
	if _, parseErr := wire.Parse(text); err != nil || parseErr != nil {
		t.Fatalf("%s: %v", text, errors.Join(err, parseErr))
	}
}

// A study with any one file replaced is refused with reasons, or flagged.
func FuzzStudy(f *testing.F) {
	study := map[string][]byte{}
	_ = fs.WalkDir(examples.Study(), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			study[path], err = fs.ReadFile(examples.Study(), path)
		}
		return err
	})
	var manifest map[string]any
	_ = json.Unmarshal(study["manifest.json"], &manifest)
	manifest["operator_key_digest"] = wire.DigestBytes(nil)
	study["manifest.json"], _ = json.Marshal(manifest)
	seeds := map[string]string{
		"references.json": `[{"id":"doi:10.1000/x"}]`, "materials.json": `[{"name":"x"}]`, "deviations.json": "[]", "data/external.json": `[{"url":"https://example.org/x"}]`,
	}
	names := []string{"paper.md", "claims.json", "manifest.json", "results/R1.json", "references.json", "materials.json", "deviations.json", "data/external.json"}
	for i, name := range names {
		f.Add(uint8(i), append([]byte(seeds[name]), study[name]...))
	}
	check := func(t *testing.T, name string, data []byte) bool {
		files, sizes := bundle.Files{}, map[string]int64{}
		read := func(path string, _ int64) ([]byte, error) {
			if path == name {
				return data, nil
			}
			return study[path], nil
		}
		for path := range study {
			files[path], sizes[path] = wire.DigestBytes(study[path]), int64(len(study[path]))
		}
		files[name], sizes[name] = wire.DigestBytes(data), int64(len(data))
		b, issues, err := bundle.Check(files, read, bundle.Options{})
		if interchangeable(t, issues); err != nil {
			t.Fatal(err)
		}
		report, err := Check(b, Sorted(sizes, read)) // even with issues, since another host may have opened it
		if interchangeable(t, report); err != nil {
			t.Fatal(err)
		}
		return len(issues) == 0
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		name := names[int(which)%len(names)]
		if ok := check(t, name, data); !ok && study[name] != nil && slices.Equal(data, study[name]) {
			t.Fatal("the study itself is refused")
		}
	})
}
