package integrity

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// madeUp is a table whose last column has uniform first digits, and whose last row repeats.
func madeUp(random *rand.Rand, columns int) (rows [][]string) {
	rows = append(rows, []string{"site", "count", "durée"}[3-columns:])
	for i := range 600 {
		value := fmt.Sprintf("%d%s.%d", 1+random.IntN(9), []string{"", "3", "47", "123"}[random.IntN(4)], 1+random.IntN(9999))
		if i%7 == 0 {
			value, _, _ = strings.Cut(value, ".")
		}
		rows = append(rows, []string{fmt.Sprint("s", i), fmt.Sprint(10 + i%50), value}[3-columns:])
	}
	return append(rows, rows[3])
}

func write(rows [][]string, separator, point string) string {
	var b strings.Builder
	for _, row := range rows {
		for i, cell := range row {
			if cell = strings.Replace(cell, ".", point, 1); strings.Contains(cell, separator) {
				cell = `"` + cell + `"`
			}
			b.WriteString([]string{"", separator}[min(i, 1)] + cell)
		}
		b.WriteString("\n")
	}
	return b.String()
}

func TestTablesAsPeopleSaveThemGiveTheSameFindings(t *testing.T) {
	utf16 := func(s string) string {
		s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
		return s
	}
	latin := func(s string) string {
		s, _ = charmap.Windows1252.NewEncoder().String(s)
		return s
	}
	encodings := []func(string) string{
		strings.Clone, utf16, latin, func(s string) string { return bom + s },
		func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }, func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		columns, name := 1+random.IntN(3), []string{"data/t.csv", "data/t.tsv"}[random.IntN(2)]
		rows, separator, point := madeUp(random, columns), []string{",", ";", "\t"}[random.IntN(3)], []string{".", ","}[random.IntN(2)]
		title := []string{
			"", "Table 1: durations\n", "Durations" + strings.Repeat(separator, columns-1) + "\n" + strings.Repeat(separator, columns-1) + "\n",
			"# exported 2030-01-01\n# by hand\n\n", "sep=" + separator + "\n", "Durations, by site, in 2030, all of them\n",
		}[random.IntN(6)]
		want := check(t, filesOf(name, write(rows, map[string]string{"data/t.csv": ",", "data/t.tsv": "\t"}[name], "."))).Flags
		saved := encodings[random.IntN(len(encodings))](title + write(rows, separator, point))
		if len(want.Data) != 2 || len(want.Skipped) > 0 {
			t.Fatalf("the clean table has %+v", want)
		}
		if same(t, object(t, check(t, filesOf(name, saved)).Flags), object(t, want)); t.Failed() {
			t.Fatalf("seed %d: %s is %.200q", seed, name, saved)
		}
	}
}

func TestTableThatCannotBeReadIsListedWithTheCause(t *testing.T) {
	rows := madeUp(rand.New(rand.NewPCG(1, 0)), 3)
	for text, want := range map[string]fault{
		"PK\x03\x04\x14\x00\x00\x00":                   notText,
		"a,b\n1,\"2\n3,4\n":                            openQuote,
		"Title\n" + write(rows[1:], ",", "."):          tooWide,
		write(rows, " ", "."):                          spaced,
		"a\n" + strings.Repeat("1\n", maxTableBytes/2): tooLarge,
	} {
		if got := check(t, filesOf("data/t.csv", text)); len(got.Flags.Skipped) != 1 || got.Flags.Skipped[0].Cause != want.cause || len(got.Warnings) == 0 {
			t.Errorf("%.40q: got %+v, want %q", text, got.Flags.Skipped, want.cause)
		}
	}
}

func TestCleanTablesAreReadAsTheProtocolReadsThem(t *testing.T) {
	for text, want := range map[string]string{
		"a,b\n1,x;y\n2,x;y\n":              "[a b] 2",
		",v\n0,1\n1,2\n":                   "[ v] 2",
		"id,\n1,2\n3,4\n":                  "[id ] 2",
		"v\nNA\n1\n2\n":                    "[v] 3",
		"name\nann\nbob\n":                 "[name] 2",
		"a,b\nm,s\n1,2\n":                  "[a b] 2",
		"#id,v\n1,2\n":                     "[#id v] 1",
		"1,5\n2,5\n3,5\n":                  "[1 5] 2",
		"a,b\n\"x\"\"\r\ny\"z,q\"\n\n\"\"": "[a b] 1",
	} {
		if got, fault := readTable([]byte(text), ','); fault != nil || fmt.Sprint(got.header.cells, len(got.rows)) != want {
			t.Errorf("%q: got %+v, %v", text, got, fault)
		}
	}
	if rows, _ := split("\"x\"\"\r\ny\"z,q\"\r,\n", ',', 9); fmt.Sprintf("%q", rows[0].cells) != `["x\"\r\nyz" "q\""]` || rows[1].line != 3 {
		t.Errorf("got %+v", rows)
	}
	for cell, want := range map[string]bool{"1.": true, ".5": true, "-1e3": true, "0x1F": true, "0B11": true, "-0x1": false, "1e999": false, "1_0": false, "Inf": false, "e": false, ".": false} {
		if _, got := valueOf(cell); got != want {
			t.Errorf("%q is numeric: %v", cell, got)
		}
	}
}
