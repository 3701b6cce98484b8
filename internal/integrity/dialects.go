package integrity

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/sjnode/sjnode/internal/wire"
)

// The protocol reads a table only one way, so one that a spreadsheet saved in another
// would pass every check unseen. These read it as it was meant, or say that they cannot.

const (
	sampleRows   = 200 // from which the separator is told
	maxTitleRows = 20
)

// A fault is why a table was not examined whole.
type fault struct{ cause, fix string }

var (
	tooLarge  = fault{fmt.Sprintf("it is over %d bytes", maxTableBytes), "split it, if you want it checked"}
	tooMany   = fault{fmt.Sprintf("the bundle's tables are over %d bytes, or have %d flags", maxAllTables, maxTableFlags), "no change is needed"}
	notText   = fault{"it is not text; it may be a workbook or an archive", "save it as CSV, in UTF-8"}
	openQuote = fault{"a quotation mark is never closed, so the rest of the file is one cell", "close it, or double it"}
	tooWide   = fault{"its rows have more cells than its header", "give each column a name, in the first row"}
	spaced    = fault{"its columns seem to be separated by spaces", "separate them with commas or tabs"}
)

type row struct {
	line  int
	cells []string
}

type table struct {
	separator byte
	header    row
	rows      []row
}

// readTable returns a table, a fault, or both if only some of it could be read.
func readTable(data []byte, usual byte) (*table, *fault) {
	text, ok := decode(data)
	if !ok {
		return nil, &notText
	}
	separator, skipped := byte(0), 0
	if hint, _, _ := strings.Cut(strings.Replace(text[:min(len(text), 8)], "\r", "\n", 1), "\n"); len(hint) == 5 && strings.HasPrefix(hint, "sep=") { // as Excel takes it
		separator, skipped = hint[4], 1
	} else {
		separator = sniff(text, usual)
	}
	rows, closed := split(text, separator, len(text)+1)
	rows = rows[skipped:]
	if rows = rows[titleRows(rows):]; len(rows) == 0 {
		return nil, nil
	}
	t := &table{separator, rows[0], rows[1:]}
	switch width, _ := usualWidth(t.rows); {
	case !closed:
		return t, &openQuote
	case width > len(t.header.cells) && slices.ContainsFunc(t.rows, func(r row) bool { return filled(r.cells[min(len(r.cells), len(t.header.cells)):]) > 0 }):
		return t, &tooWide
	case width == 1 && mostly(t.rows, func(r row) bool {
		return !isNumber(r.cells[0]) && numbersIn(strings.Fields(r.cells[0])) > 0 && len(strings.Fields(r.cells[0])) == len(strings.Fields(t.header.cells[0]))
	}):
		return t, &spaced
	}
	return t, nil
}

func decode(data []byte) (text string, ok bool) {
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")):
		data, _ = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(data)
	case !utf8.Valid(data):
		data, _ = charmap.Windows1252.NewDecoder().Bytes(data)
	}
	return strings.TrimPrefix(strings.TrimPrefix(string(data), bom), bom), bytes.IndexByte(data, 0) < 0
}

// split parses up to some rows as the protocol does, which never fails, and reports
// whether the last quotation was closed.
func split(text string, separator byte, most int) (rows []row, closed bool) {
	var cells []string
	var cell []byte
	inQuotes, line, rowLine, start := false, 1, 1, 0
	for i := 0; i <= len(text) && len(rows) < most; i++ {
		c := byte('\n')
		if i < len(text) {
			c = text[i]
		}
		crlf := c == '\r' && strings.HasPrefix(text[i+1:], "\n")
		if c == '\n' || c == '\r' && !crlf {
			line++
		}
		switch {
		case inQuotes && c == '"' && strings.HasPrefix(text[i+1:], `"`):
			cell, i = append(cell, c), i+1
		case c == '"' && (inQuotes || len(cell) == 0):
			inQuotes = !inQuotes
		case inQuotes && i < len(text) || c != separator && c != '\n' && c != '\r':
			cell = append(cell, c)
		case crlf:
		default:
			value := text[start : start+len(cell)]
			if value != string(cell) { // it had quotes
				value = string(cell)
			}
			if cells, cell, start = append(cells, value), cell[:0], i+1; c == separator {
				continue
			}
			if len(cells) > 1 || cells[0] != "" {
				rows = append(rows, row{rowLine, cells})
			}
			cells, rowLine = make([]string, 0, min(len(cells), 16)), line
		}
	}
	return rows, !inQuotes
}

// usualWidth returns the commonest number of cells, and how many rows have it.
func usualWidth(rows []row) (width, count int) {
	counts := map[int]int{}
	for _, r := range rows {
		if counts[len(r.cells)]++; counts[len(r.cells)] > count {
			width, count = len(r.cells), counts[len(r.cells)]
		}
	}
	return width, count
}

func mostly(rows []row, is func(row) bool) bool {
	sample := slices.Clone(rows[:min(len(rows), sampleRows)])
	return len(sample) > 0 && 10*len(slices.DeleteFunc(sample, is)) <= len(sample)
}

// sniff returns the separator that gives the most rows one width. Decimal commas can give
// as many as the true one, so a comma loses a tie unless it also gives more numbers. The
// result is 0 for a single column of numbers with commas in them.
func sniff(text string, usual byte) byte {
	lines, _ := split(text, 0, sampleRows)
	if top := slices.IndexFunc(lines, func(r row) bool { return isNumber(r.cells[0]) }); top > 0 && !strings.Contains(lines[top-1].cells[0], ",") &&
		mostly(lines[top:], func(r row) bool { return isNumber(r.cells[0]) }) {
		return 0
	}
	best, most, share := usual, 0, 0.0
	for _, separator := range []byte{'\t', ';', ',', '|'} {
		if strings.IndexByte(text, separator) < 0 {
			continue
		}
		rows, _ := split(text, separator, sampleRows)
		width, count := usualWidth(rows)
		numbers := 0
		for _, r := range rows {
			numbers += numbersIn(r.cells)
		}
		if numeric := float64(numbers) / float64(width*len(rows)); width > 1 && 2*count >= len(rows) && (count > most || count == most && numeric > share+0.1) {
			best, most, share = separator, count, numeric
		}
	}
	return best
}

// titleRows returns how many rows come before the header: those that are too short to be
// it, if what follows them is only names.
func titleRows(rows []row) int {
	width, _ := usualWidth(rows)
	for i, r := range rows[:min(len(rows), maxTitleRows+1)] {
		if width == 1 {
			if isNumber(r.cells[0]) && mostly(rows[i:], func(r row) bool { return isNumber(r.cells[0]) }) {
				return max(i-1, 0)
			}
			continue
		}
		if title := len(r.cells) != width || filled(r.cells[1:]) == 0 || strings.HasPrefix(r.cells[0], "#") && i+1 < len(rows) && numbersIn(rows[i+1].cells) == 0; title {
			continue
		}
		if numbersIn(r.cells) == 0 && (i == 0 || filled(rows[0].cells) < width-1 || width == 2 || len(rows[0].cells) != width-1) {
			return i
		}
		break
	}
	return 0
}

func filled(cells []string) int {
	return len(slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return wire.Trim(cell) == "" }))
}

func numbersIn(cells []string) int {
	return len(slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return !isNumber(cell) }))
}

// isNumber reports whether a cell is a number in any style, or stands for a missing one.
func isNumber(cell string) bool {
	cell = wire.Trim(cell)
	return slices.Contains([]string{"na", "n/a", "nan", "null"}, strings.ToLower(cell)) ||
		strings.ContainsAny(cell, "0123456789") && slices.ContainsFunc(styles, func(s style) bool { return s.plain(cell) != "" })
}

// A style is a way to write numbers. The zero one is the protocol's.
type style struct {
	shape   func(string) bool
	rewrite *strings.Replacer
}

func newStyle(point, group string) style {
	const spaces = " \u00a0\u202f'’"
	pairs := []string{point, ".", "−", "-"}
	for _, dropped := range group + spaces {
		pairs = append(pairs, string(dropped), "")
	}
	return style{
		pattern(`\A[-+−]?([0-9]{1,3}([` + group + spaces + `][0-9]{3})+|[0-9]*)([` + point + `][0-9]*)?([eE][-+]?[0-9]+)?\z`).MatchString, strings.NewReplacer(pairs...),
	}
}

var styles = []style{{}, newStyle(".", ","), newStyle(",", ".")}

// isOtherLetter rules out most cells of words far sooner than a style's pattern does.
func isOtherLetter(r rune) bool { return 'a' <= r|0x20 && r|0x20 <= 'z' && r|0x20 != 'e' }

// plain returns a cell as the protocol writes numbers, or "" if it is none in this style.
func (s style) plain(cell string) string {
	if s.shape != nil {
		if strings.ContainsFunc(cell, isOtherLetter) || !s.shape(cell) {
			return ""
		}
		cell = s.rewrite.Replace(cell)
	}
	if _, ok := valueOf(cell); !ok {
		return ""
	}
	return cell
}

// plainNumbers returns the numbers of a column, read in the style that fits most of its
// cells. "1,234" fits two; after semicolons, its comma is a decimal one.
func plainNumbers(cells []string, separator byte) (best []string) {
	order := styles
	if separator == ';' {
		order = []style{styles[0], styles[2], styles[1]}
	}
	for _, s := range order {
		var numbers []string
		for _, cell := range cells {
			if number := s.plain(cell); number != "" {
				numbers = append(numbers, number)
			}
		}
		if len(numbers) > len(best) {
			best = numbers
		}
		if len(best) == len(cells) {
			break
		}
	}
	return best
}
