package bundle

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"

	"github.com/sjnode/sjnode/internal/wire"
)

func TestPlanDigests(t *testing.T) {
	files := Files{"plan/a.md": diceKey, "code/run": diceHash}
	if got, want := files.Plan(), wire.DigestBytes([]byte(`{"a.md":"`+diceKey+`"}`)); got != want {
		t.Errorf("plan %s, want %s", got, want)
	}
	none := Files{paperFile: diceKey}
	if none.Plan() != "" {
		t.Error("a bundle without a plan has a plan digest")
	}
}

func TestParseMap(t *testing.T) {
	entry := func(path string) string { return `"` + path + `":"` + diceKey + `"` }
	for text, want := range map[string]string{
		"[]":                                                "array",
		`{"code/a":1}`:                                      "digest",
		`{"code/a":"sha256:0"}`:                             "digest",
		"{" + entry("code/../a") + "}":                      `".."`,
		"{" + entry("signature") + "}":                      "canonical",
		"{ " + entry("code/a") + "}":                        "canonical",
		"\ufeff{" + entry("code/a") + "}":                   "canonical",
		strings.Repeat(" ", MaxMapBytes+1):                  "bytes",
		"{" + entry("code/b") + "," + entry("code/a") + "}": "canonical",
	} {
		if files, err := ParseMap([]byte(text)); files != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want an error about %s", text, err, want)
		}
	}

	largest := Files{}
	for i := range MaxFiles {
		largest[fmt.Sprintf("env/%04d", i)+strings.Repeat(`"`, MaxPathBytes-8)] = diceKey
	}
	if files, err := ParseMap(largest.Map()); err != nil || len(files) != MaxFiles {
		t.Errorf("a map at every limit was refused: %v", err)
	}
	wantIssues(t, CheckPaths(append(largest.paths(), signatureFile)))
	wantIssues(t, CheckPaths(append(largest.paths(), paperFile)), "# more than 5000 files")
}

func TestPathMessages(t *testing.T) {
	long := "data/" + strings.Repeat("a", MaxPathBytes-5)
	wantIssues(t, CheckPaths([]string{
		"figures/a.png", "figures/b.png", "data/e\u0301/a", "data/e\u0301/b", "data/caf\xe9", "data/\uFFFF", "data/\x1b[2J",
		"data/WITHHELD/a", withheldFile, long, long + "a", "code/a", "code/a", "code/a-b", "code/A/b",
	}),
		"figures/# move it", "data/e\u0301# \"\u00e9\"", "data/caf\uFFFD# not UTF-8", `data/\uffff# noncharacter`, "data/\x1b[2J# \\x1b",
		"data/withheld/# describe it", long+"…# 513 bytes", "code/a# needs a folder", "code/a# twice")
}

func TestParsed(t *testing.T) {
	for path, want := range map[string]bool{
		paperFile: true, withheldFile: true, "results/R1.json": true, "results/a b.json": true,
		"results/a.b.json": false, "results/sub/R1.json": false, "results/.json": false, "results/R1.csv": false,
		"R1.json": false, "data/a.json": false, "provenance.json": false, signatureFile: false,
	} {
		if Parsed(path) != want {
			t.Errorf("Parsed(%q) should be %v", path, want)
		}
	}
}

func TestNFC(t *testing.T) {
	marks := strings.Repeat("\u0316", 40)
	for s, want := range map[string]string{
		"x" + marks:            "x" + marks,
		"e" + marks + "\u0301": "\u00e9" + marks,
		"x\u0301" + marks:      "x" + marks + "\u0301",
	} {
		if got := nfc(s); got != want {
			t.Errorf("nfc(%+q) = %+q, want %+q", s, got, want)
		}
	}
	// A joiner sends any text down the long way, and short runs must come out as package norm has them.
	alphabet := []rune("aeAso\u00e9\u1e69\u212b\u0301\u0307\u0316\u0323\u0327\u0344\u0958\u09c7\u09be\u1100\u1161\u11a8\uac00\u0f73")
	rng := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		s := norm.GraphemeJoiner
		for range rng.IntN(10) {
			s += string(alphabet[rng.IntN(len(alphabet))])
		}
		if got, want := nfc(s), norm.NFC.String(s); got != want {
			t.Fatalf("nfc(%+q) = %+q, want %+q", s, got, want)
		}
	}
}

func TestSetAuthor(t *testing.T) {
	for from, want := range map[string]string{
		"\ufeff{\r\n\t\"operator_key_digest\" :\t\"old\" ,\r\n\"n\": 1.0}\r\n": "\ufeff{\r\n\t\"operator_key_digest\" :\t\"KEY\" ,\r\n\"n\": 1.0}\r\n",
		`{"a":{"operator_key_digest":1},"operator\u005fkey_digest":[1, 2]}`:    `{"a":{"operator_key_digest":1},"operator\u005fkey_digest":"KEY"}`,
		"\ufeff{\r\n  \"a\": \"operator_key_digest\"\r\n}":                     "\ufeff{\r\n  \"operator_key_digest\": \"KEY\",\r\n  \"a\": \"operator_key_digest\"\r\n}",
		"{}": `{"operator_key_digest": "KEY"}`,
	} {
		got, err := SetAuthor([]byte(from), diceKey)
		if want = strings.Replace(want, "KEY", diceKey, 1); err != nil || string(got) != want {
			t.Errorf("%q became %q (%v), want %q", from, got, err, want)
		}
	}
	for _, bad := range [][2]string{{"[]", diceKey}, {`{"a":1,}`, diceKey}, {"{}", "op:1"}} {
		if got, err := SetAuthor([]byte(bad[0]), bad[1]); err == nil {
			t.Errorf("%q became %q", bad, got)
		}
	}
}
