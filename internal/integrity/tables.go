package integrity

import (
	"fmt"
	"math"
	"math/big"
	"path"
	"strconv"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol/flags"
)

const (
	maxTableBytes = 8 << 20
	// These bound a node's work on one bundle, and the size of its flags.
	maxAllTables  = 32 << 20
	maxTableFlags = 1000

	maxExamples = 5
	minValues   = 500
	minSpread   = 100
	maxMAD      = 0.015
)

func (r *Report) checkTables(files Files) error {
	room := int64(maxAllTables)
	for _, name := range files.Paths {
		separator, ok := map[string]byte{".csv": ',', ".tsv": '\t'}[strings.ToLower(path.Ext(name))]
		if !ok || !strings.HasPrefix(name, "data/") {
			continue
		}
		var fault *fault
		switch size := files.Sizes[name]; {
		case size > maxTableBytes:
			fault = &tooLarge
		case size > room || len(r.Flags.Data) >= maxTableFlags:
			fault = &tooMany
		default:
			data, err := files.Read(name, maxTableBytes)
			if room -= size; err != nil {
				return err
			}
			var t *table
			if t, fault = readTable(data, separator); t != nil {
				r.checkDuplicates(name, t)
				if !r.checkDigits(name, t) {
					fault = &tooMany
				}
			}
		}
		if fault != nil {
			r.Flags.Skipped = append(r.Flags.Skipped, flags.Skipped{Path: name, Bytes: files.Sizes[name], Cause: fault.cause})
			r.warn(name, 1, 1, "skipped", "this table was not examined whole: "+fault.cause, fault.fix)
		}
	}
	return nil
}

func (r *Report) checkDuplicates(name string, t *table) {
	flag, first, line := flags.Table{Kind: "duplicate_rows", Path: name, Rows: len(t.rows)}, map[string]int{}, 0
	for i, row := range t.rows {
		key := strings.Join(row.cells, "\xff") // which UTF-8 never has
		if first[key] == 0 {
			first[key] = i + 2
			continue
		}
		if flag.Duplicates++; flag.Duplicates == 1 {
			line = row.line
		}
		if flag.Duplicates <= maxExamples {
			flag.Examples = append(flag.Examples, flags.Repeat{Row: i + 2, Repeats: first[key]})
		}
	}
	if flag.Duplicates > 0 {
		r.Flags.Data = append(r.Flags.Data, flag)
		r.warn(name, line, 1, "duplicate_rows", fmt.Sprintf("%d of its %d rows repeat an earlier one; this repeats line %d", flag.Duplicates, flag.Rows, t.rows[flag.Examples[0].Repeats-2].line),
			"remove rows that were copied by mistake, or add a column that tells true repeats apart")
	}
}

// checkDigits applies Benford's law to each column, and reports whether it had room for all.
func (r *Report) checkDigits(name string, t *table) bool {
	columns := make([][]string, len(t.header.cells))
	for _, row := range t.rows {
		for i, cell := range row.cells[:min(len(row.cells), len(columns))] {
			if cell = wire.Trim(cell); cell != "" {
				columns[i] = append(columns[i], cell)
			}
		}
	}
	for i, cells := range columns {
		if len(cells) < minValues {
			continue
		}
		flag := benford(plainNumbers(cells, t.separator), len(cells))
		if flag == nil {
			continue
		}
		if len(r.Flags.Data) >= maxTableFlags {
			return false
		}
		flag.Path, flag.Column = name, new(quoted(t.header.cells[i]))
		r.Flags.Data = append(r.Flags.Data, *flag)
		r.warn(name, t.header.line, 1, "benford", fmt.Sprintf("the first digits of the %d values in column %s depart from Benford's law (mean absolute deviation %v)", flag.Values, wire.Quote(*flag.Column), flag.MAD),
			"if they are assigned, bounded or rounded, say so in the paper")
	}
	return true
}

// benford flags the numbers of a column of some cells, or returns nil.
func benford(numbers []string, cells int) *flags.Table {
	var counts [10]float64
	values, least, most := 0, math.Inf(1), 0.0
	for _, number := range numbers {
		if v, _ := valueOf(number); v != 0 {
			values, least, most = values+1, min(least, math.Abs(v)), max(most, math.Abs(v))
			if i := strings.IndexAny(number, "123456789eE"); i >= 0 && number[i] <= '9' {
				counts[number[i]-'0']++
			}
		}
	}
	if float64(len(numbers)) < 0.9*float64(cells) || values < minValues || most < minSpread*least {
		return nil
	}
	round := func(x float64) float64 { return math.Round(x*1e4) / 1e4 }
	flag, sum := &flags.Table{Kind: "benford", Values: values}, 0.0
	for d := 1.0; d <= 9; d++ {
		share := counts[int(d)] / float64(values)
		sum, flag.Observed = sum+math.Abs(share-math.Log10(1+1/d)), append(flag.Observed, round(share))
	}
	if flag.MAD = round(sum / 9); sum/9 <= maxMAD {
		return nil
	}
	return flag
}

// maxRadix is longer than any finite number, in any base, that has no padding.
const maxRadix = 1100

var radix = pattern(`\A0([xX][0-9a-fA-F]+|[oO][0-7]+|[bB][01]+)\z`)

// valueOf reads a cell that the protocol calls numeric.
func valueOf(cell string) (v float64, ok bool) {
	if strings.Trim(cell, "0123456789+-.eE") == "" { // which leaves ParseFloat the protocol's own syntax
		v, err := strconv.ParseFloat(cell, 64)
		return v, err == nil
	}
	if cell[0] != '0' || len(cell) > maxRadix || !radix.MatchString(cell) {
		return 0, false
	}
	whole, _ := new(big.Int).SetString(cell, 0)
	v, _ = whole.Float64()
	return v, !math.IsInf(v, 0)
}
