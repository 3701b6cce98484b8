package scenario

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
)

const (
	reportFile   = "report.html"
	scenarioFile = "scenario.toml"
	// reportMark is in the head of a report, and tells an experiment's directory from any other.
	reportMark = `<meta name="generator" content="sjnode testnet run">`
)

// An output is an experiment's files. They are staged, so that a failure leaves the last ones whole.
type output struct {
	dir, stage string
	mu         sync.Mutex
}

func openOutput(dir string) (*output, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(dir, 0o777)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write to %s; choose another directory: %w", dir, err)
	}
	if report, _ := os.ReadFile(filepath.Join(dir, reportFile)); !bytes.Contains(report, []byte(reportMark)) {
		ours := []string{reportFile, scenarioFile, "runs.csv", "measures.csv", "summary.csv"}
		for _, t := range new(world).tables() {
			ours = append(ours, t.name+".csv")
		}
		for _, e := range entries {
			if slices.Contains(ours, strings.ToLower(e.Name())) {
				return nil, fmt.Errorf("%s has a %s that is no earlier experiment's, and would lose it; choose another directory", dir, e.Name())
			}
		}
	}
	stage, err := os.MkdirTemp(dir, ".unfinished-")
	return &output{dir: dir, stage: stage}, err
}

func (o *output) discard() { _ = os.RemoveAll(o.stage) }

// add appends one run's rows to each file.
func (o *output) add(run int, tables []*table) error {
	o.mu.Lock() // turns are taken out of order once a run has failed
	defer o.mu.Unlock()
	for _, t := range tables {
		t.columns = slices.Insert(t.columns, 0, "run")
		for i := range t.rows {
			t.rows[i] = slices.Insert(t.rows[i], 0, any(run))
		}
		if err := o.write(t, run == 1); err != nil {
			return err
		}
	}
	return nil
}

func (o *output) write(t *table, header bool) error {
	f, err := os.OpenFile(filepath.Join(o.stage, t.name+".csv"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	w := csv.NewWriter(f) // which keeps its first error
	if header {
		_ = w.Write(t.columns)
	}
	for _, row := range t.rows {
		cells := make([]string, len(row))
		for i, value := range row {
			cells[i] = cell(value)
		}
		_ = w.Write(cells)
	}
	w.Flush()
	return errors.Join(w.Error(), f.Close())
}

// cell writes a value. Text that a spreadsheet would take for a formula gets an apostrophe, and so does
// any after a separator that some spreadsheets split at.
func cell(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case time.Duration:
		return cell(hours(v))
	case float64:
		return number(rounded(v))
	case *float64:
		if v == nil {
			return ""
		}
		return cell(*v)
	case int, int64, uint64, bool:
		return fmt.Sprint(v)
	}
	var text strings.Builder
	start := true
	for _, r := range fmt.Sprint(value) {
		if unicode.IsControl(r) {
			r = ' '
		}
		if start && strings.ContainsRune("=+-@＝＋－＠", r) {
			text.WriteByte('\'')
		}
		text.WriteRune(r)
		start = r == ';' || start && (unicode.IsSpace(r) || r == '"')
	}
	return text.String()
}

// finish writes what is about all the runs, puts every file in its place, and returns their names.
func (o *output) finish(p *plan, s *Summary, results []*result) (names []string, _ error) {
	runs := &table{name: "runs", columns: append([]string{"run", "variant", "seed"}, p.axes()...)}
	measures := newTable("measures", "run measure group value")
	for i, r := range results {
		v, seed := p.run(i)
		runs.add(append([]any{i + 1, i/p.seeds + 1, seed}, v.values()...)...)
		for _, m := range r.measures {
			measures.add(i+1, m.name, m.group, m.value)
		}
	}
	summary := &table{name: "summary", columns: slices.Concat([]string{"variant"}, p.axes(), strings.Fields("measure group runs mean low high"))}
	for i, v := range s.Variants {
		for _, e := range v.Estimates {
			summary.add(slices.Concat([]any{i + 1}, p.variants[i].values(), []any{e.Measure, e.Group, e.Runs, e.Mean, e.Low, e.High})...)
		}
	}
	report, err := renderReport(p, s, results)
	if err = errors.Join(err, o.write(runs, true), o.write(measures, true), o.write(summary, true),
		os.WriteFile(filepath.Join(o.stage, scenarioFile), p.text, 0o666), os.WriteFile(filepath.Join(o.stage, reportFile), report, 0o666)); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(o.stage)
	for _, e := range entries {
		names, err = append(names, e.Name()), errors.Join(err, os.Rename(filepath.Join(o.stage, e.Name()), filepath.Join(o.dir, e.Name())))
	}
	return names, err
}

// values returns a variant's cells, one for each axis.
func (v variant) values() (cells []any) {
	for _, s := range v.settings {
		if n, err := strconv.ParseFloat(s.text(), 64); err == nil && number(rounded(n)) == s.text() {
			cells = append(cells, n)
		} else {
			cells = append(cells, s.text())
		}
	}
	return cells
}
