package integrity

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestOrphanNumbers(t *testing.T) {
	for text, want := range map[string]string{
		"&#52; and 1\\.5":                                   "52 1 .5",
		"| a |\n|-|\n| b | 7 | `8` twenty |\n":              "7 twenty",
		"[^1]\n\n[^1]: 12\n\n13":                            "13",
		"{{R1.a_1}} and {{R1.twenty}} and {{*R1* 4}}":       "4",
		"[www.a.org/1](http://www.a.org/1) [2](http://a.b)": "2",
		"one third, two thirds, a half of it, a half, twenty-first, a hundred and first, nine point five percent, ten and two, one\nhundred": "one third two thirds a half twenty-first hundred and first nine point five percent ten one\nhundred",
		"![Suppl. Fig. 3](results/a.png) Suppl.\n Fig.  3, Fig. 3, xSuppl. Fig. 3":                                                           "3 3",
		"### Deeper\n\n5\n\n# Shallower\n\n6": "5",
	} {
		var got []string
		for _, n := range check(t, filesOf("paper.md", "## Results\n\n"+text)).Flags.OrphanNumbers {
			got = append(got, n.Number)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestFigures(t *testing.T) {
	const png = "\x89PNG\r\n\x1a\n"
	r := check(t, filesOf("paper.md", "![a](./results/a.PNG) ![](results/a.PNG) ![b]()\n![c](https://a.b/c.png) ![d](results/no.png) ![e](data/e.png)\n\n![f][] ![g](results/g.png) ![h](results/h.webp) ![ *i* ](results/i.jpg)\n\n[f]: results/f.svg\n[f]: results/a.PNG\n",
		"results/a.PNG", png, "data/e.png", png, "results/f.svg", png, "results/g.png", png+strings.Repeat(" ", maxFigureBytes), "results/h.webp", "GIF89a", "results/i.jpg", "RIFF1234WEBP"))
	var got []string
	for _, f := range r.Flags.Figures {
		got = append(got, fmt.Sprint(f.Line, " ", f.Caption, " ", f.Shown, " ", object(t, f)["problem"]))
	}
	if want := "1 a true <nil>|1  true no_caption|2 c false external|2 d false missing|2 e false outside_results|4 f false format|4 g false too_large|4 h false format|4 i true <nil>"; strings.Join(got, "|") != want {
		t.Errorf("got %q", got)
	}
}

func TestPlacesAndWarnings(t *testing.T) {
	r := check(t, filesOf(
		"paper.md", bom+"[a](pmid:1)\r\n\r\n# Methods\r\n\r\nSee\r\n[a](pmid:1), [a](pmid:1) and [b][r].\r\n\r\n| x |\r\n|-|\r\n| <pmid:1> |\r\n\r\n[r]: pmid:2\r\n[r]: pmid:3\r\n",
		"references.json", "[\n  {\"id\": \"pmid:1\"},\n  {\"id\": \"pmid:4\"}]"))
	if got := fmt.Sprint(object(t, r.Places)); got != "map[pmid:1:[map[line:1 section:<nil>] map[line:5 section:Methods] map[line:10 section:Methods]] pmid:3:[map[line:5 section:Methods]]]" {
		t.Errorf("got %s", got)
	}
	got := fmt.Sprint(r.Warnings)
	for _, want := range []string{"paper.md:12:1: unlisted_citation", "paper.md:13:1: unlisted_citation", "references.json:3:10: uncited_reference", "paper.md:13:1: missing_section"} {
		if !strings.Contains(got, want) {
			t.Errorf("%s is not in %s", want, got)
		}
	}
}

func TestLongMarkdownIsScannedWhole(t *testing.T) {
	scan, _ := ScanFiles(filesOf("data/notes.md", bom+"é <i>\r\n\r\n"+strings.Repeat("Some words.\r\n\r\n", 20_000)+"  <!-- a\r\nb -->\r\n"))
	if got := fmt.Sprint(scan.Warnings()); len(scan.Findings) != 2 || !strings.Contains(got, "notes.md:1:4:") || !strings.Contains(got, "notes.md:40003:1:") || scan.Findings[1].Excerpt != "<!-- a b -->" {
		t.Errorf("got %s", got)
	}
}

func TestUnfinished(t *testing.T) {
	for c, want := range map[[2]string]string{
		{"lean4", "é := sorry\r\n  admit"}: "[{sorry 1 6} {admit 2 3}]",
		{"lean4", "-- sorry\n/- /- -/ sorry -/ \"\\\" sorry\" r#\"\" sorry\"# «sorry» A.sorry sorry.a A.«b».sorry sorry! sorry₁ sorry' Admitted"}: "[]",
		{"lean4", "'\"' sorry '\\'' (x).1 sorry. /- sorry"}:                                        "[{sorry 1 5} {sorry 1 22}]",
		{"rocq", "(* \"*)\" admit (* *) *) \"a\"\"admit\" A.admit admit' sorry\nadmit. Admitted."}: "[{admit 2 1} {Admitted 2 8}]",
	} {
		if got := fmt.Sprint(Unfinished(c[0], c[1])); got != want {
			t.Errorf("%q: got %s, want %s", c[1], got, want)
		}
	}
}

func TestAnyTextGivesFindingsInIJSON(t *testing.T) {
	parts := []string{"# Results\n", "\n", "\r\n", "\r", "|", "|-|\n", "![", "](", ")", "[", "]: ", "doi:10.1234/", "<", ">", "<!--", "`", "$", "**", "12", "twenty", " ", "\t", "> ", "- ",
		"\ufffe", bom, "\U000e0041", "\"", ",", ";", "«", "/-", "(*", "'", "\\", "{{", "}}", "[^1]", "&#xfffe;", "sep=", "www.a.b"}
	for seed := range uint64(3000) {
		random, text := rand.New(rand.NewPCG(seed, 0)), "# Results\n"[:10*(seed%2)]
		for range 30 {
			text += parts[random.IntN(len(parts))]
		}
		files := filesOf("paper.md", text, "data/t.csv", text)
		scan, _ := ScanFiles(files)
		object(t, []any{check(t, files).Flags, scan, Unfinished("lean4", text), Unfinished("rocq", text)}[seed%2])
	}
}
