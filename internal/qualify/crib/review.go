package crib

import (
	"bytes"
	"encoding/csv"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
)

// A table has no header.
type table [][]string

func number(text string) float64 {
	n, _ := strconv.ParseFloat(text, 64)
	return n
}

func (t table) numbers(column int) (values []float64) {
	for _, row := range t {
		values = append(values, number(row[column]))
	}
	return values
}

func (t table) where(column int, value string) table {
	return slices.DeleteFunc(slices.Clone(t), func(row []string) bool { return row[column] != value })
}

func (t table) mean(column int) (mean float64) {
	for _, value := range t.numbers(column) {
		mean += value / float64(len(t))
	}
	return mean
}

func (t table) gap(column int) float64 {
	return t.where(1, "treated").mean(column) - t.where(1, "control").mean(column)
}

func (t table) distinct(column int) int {
	seen := map[string]bool{}
	for _, row := range t {
		seen[row[column]] = true
	}
	return len(seen)
}

// rounds reports whether a value, to one decimal, is what a claim says.
func rounds(value float64, said string) bool { return math.Abs(value-number(said)) < 0.051 }

// A check tests the claims of one wording against a table of so many columns. said is what
// the wording captured, from 1.
type check struct {
	wording *regexp.Regexp
	columns int
	holds   func(said []string, t table) bool
}

// formula checks a figure that is calculated from a table's only row.
func formula(wording string, columns int, f func(v []float64) float64) check {
	return check{regexp.MustCompile(wording), columns, func(said []string, t table) bool {
		var values []float64
		for _, cell := range t[0] {
			values = append(values, number(cell))
		}
		return rounds(f(values), said[1])
	}}
}

var checks = []check{
	{regexp.MustCompile(`was ([\d.]+) \S+ (above|below) that of the controls`), 3, func(said []string, t table) bool {
		return rounds(math.Abs(t.gap(2)), said[1]) && t.gap(2) > 0 == (said[2] == "above")
	}},
	{regexp.MustCompile(`an estimated ([\d.]+)%, and the 95% confidence interval`), 3, func(said []string, t table) bool {
		return rounds(t.mean(1), said[1]) && t.mean(1) > 2*t.mean(2)
	}},
	{regexp.MustCompile(` ([\d.]+) \S+ higher than the controls, and which`), 4, func(said []string, t table) bool {
		balanced := func(t table) bool { return 2*len(t.where(1, "treated")) == len(t) }
		return rounds(t.gap(3), said[1]) && balanced(t.where(2, "A")) && balanced(t.where(2, "B"))
	}},
	{regexp.MustCompile(`linearly .* from (\d+) to (\d+)`), 2, func(said []string, t table) bool {
		x, y, last := t.numbers(0), t.numbers(1), len(t)-1
		for i := range t {
			if onLine := y[0] + (y[last]-y[0])*(x[i]-x[0])/(x[last]-x[0]); math.Abs(y[i]-onLine) > 0.5 {
				return false
			}
		}
		return y[last] > y[0] && x[0] <= number(said[1]) && x[last] >= number(said[2])
	}},
	{regexp.MustCompile(`variant (V\d+) .* Bonferroni`), 2, func(said []string, t table) bool {
		return t.where(0, said[1]).mean(1)*float64(len(t)) < 0.05
	}},
	{regexp.MustCompile(`error of ([\d.]+) \S+ on (\d+) .* no part in fitting`), 4, func(said []string, t table) bool {
		tested, total := t.where(1, "testing"), 0.0
		for _, row := range tested {
			total += math.Abs(number(row[2]) - number(row[3]))
		}
		return t.distinct(0) == len(t) && rounds(float64(len(tested)), said[2]) && rounds(total/float64(len(tested)), said[1])
	}},
	{regexp.MustCompile(`Over all (\d+) .* none left out.* was ([\d.]+) `), 2, func(said []string, t table) bool {
		return rounds(float64(len(t)), said[1]) && rounds(t.mean(1), said[2])
	}},
	{regexp.MustCompile(`averaged ([\d.]+) \S+ over (\d+) different`), 3, func(said []string, t table) bool {
		return rounds(t.mean(2), said[1]) && rounds(float64(t.distinct(1)), said[2])
	}},
	{regexp.MustCompile(`every one of the (\d+) .* was below (\d+)`), 2, func(said []string, t table) bool {
		return rounds(float64(len(t)), said[1]) && slices.Max(t.numbers(1)) < number(said[2])
	}},
	formula(`mean power of ([\d.]+) W`, 2, func(v []float64) float64 { return v[0] * v[0] / 2 / v[1] }),
	formula(`concentration of ([\d.]+) mmol/L`, 3, func(v []float64) float64 { return v[0] * v[1] / (v[1] + v[2]) }),
	formula(`allele A made up ([\d.]+)%`, 3, func(v []float64) float64 { return 100 * (2*v[0] + v[1]) / (2 * (v[0] + v[1] + v[2])) }),
	formula(`carried ([\d.]+) cubic metres`, 3, func(v []float64) float64 { return v[0] * v[1] / 2 * v[2] }),
	formula(`marked positive, ([\d.]+)% had`, 4, func(v []float64) float64 { return 100 * v[0] / (v[0] + v[1]) }),
	formula(`Amdahl's law.* at most ([\d.]+) times`, 2, func(v []float64) float64 { return 1 / (1 - v[0]/100 + v[0]/100/v[1]) }),
}

// review reports whether a table bears a claim out.
func review(statement string, data []byte) (bool, error) {
	rows, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	if err != nil {
		return false, err
	}
	for _, c := range checks {
		if said := c.wording.FindStringSubmatch(statement); said != nil && len(rows) > 1 && len(rows[0]) == c.columns {
			return c.holds(said, rows[1:]), nil
		}
	}
	return false, errors.New("no check fits its wording and its table")
}
