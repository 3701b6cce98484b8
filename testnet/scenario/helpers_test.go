package scenario

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

func written(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "s.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// An experiment is the output of one that has run.
type experiment struct {
	*Summary
	t   *testing.T
	dir string
}

func run(t *testing.T, path string, opts Options) experiment {
	t.Helper()
	opts.Out = filepath.Join(t.TempDir(), "out")
	s, err := Run(t.Context(), path, opts)
	if err != nil {
		t.Fatal(err)
	}
	return experiment{s, t, opts.Out}
}

func (e experiment) file(name string) string {
	e.t.Helper()
	data, err := os.ReadFile(filepath.Join(e.dir, name))
	if err != nil {
		e.t.Fatal(err)
	}
	return string(data)
}

type row map[string]string

func (r row) number(column string) float64 {
	v, err := strconv.ParseFloat(r[column], 64)
	if err != nil {
		panic(column + ": " + err.Error())
	}
	return v
}

// rows returns those of a table that have some values, given as column, value, column, value.
func (e experiment) rows(name string, where ...string) (rows []row) {
	e.t.Helper()
	f, err := os.Open(filepath.Join(e.dir, name+".csv"))
	if err != nil {
		e.t.Fatal(err)
	}
	defer f.Close()
	records, err := csv.NewReader(f).ReadAll()
	if err != nil {
		e.t.Fatal(err)
	}
	for _, record := range records[1:] {
		r, matches := row{}, true
		for i, column := range records[0] {
			r[column] = record[i]
		}
		for i := 0; i < len(where); i += 2 {
			value, ok := r[where[i]]
			if matches = matches && value == where[i+1]; !ok {
				e.t.Fatalf("%s.csv has no column %s", name, where[i])
			}
		}
		if matches {
			rows = append(rows, r)
		}
	}
	return rows
}

// some is rows, of which there must be one at least.
func (e experiment) some(name string, where ...string) []row {
	e.t.Helper()
	rows := e.rows(name, where...)
	if len(rows) == 0 {
		e.t.Fatalf("%s.csv has no row with %q", name, where)
	}
	return rows
}

func (e experiment) none(name string, where ...string) {
	e.t.Helper()
	if rows := e.rows(name, where...); len(rows) > 0 {
		e.t.Errorf("%s.csv has %d rows with %q, such as %v", name, len(rows), where, rows[0])
	}
}

// measures checks one of a variant's estimates.
func (e experiment) measures(variant int, name, group string, want float64) {
	e.t.Helper()
	if got := e.Variants[variant].find(name, group); got.Runs == 0 || got.Mean != want {
		e.t.Errorf("with %q, %s of %q is %+v, not %v", e.Variants[variant].Settings, name, group, got, want)
	}
}
