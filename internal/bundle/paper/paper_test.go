package paper

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark/ast"

	"github.com/sjnode/sjnode/internal/vectors"
)

func TestTokenVectors(t *testing.T) {
	for _, c := range vectors.Cases[struct {
		Name, Text string
		Tokens     int
	}](t, "token") {
		if got := Tokens(c.Text); got != c.Tokens {
			t.Errorf("%s: %d tokens, want %d", c.Name, got, c.Tokens)
		}
	}
}

type counted struct {
	Name   string
	Tokens int
}

type report struct {
	Title        string
	Tokens       int
	Sections     []counted
	Missing      []string `json:"missing_sections"`
	Placeholders []string
	Over         []Excess `json:"over_limits"`
}

func (want report) check(t *testing.T, text []byte) {
	t.Helper()
	p := Parse(text)
	got := report{p.Title, Tokens(p.Text), nil, p.MissingSections(), p.Placeholders(), p.OverLimits()}
	for _, s := range p.Sections {
		got.Sections = append(got.Sections, counted{s.Name, Tokens(s.Body)})
	}
	if got.Title != want.Title || got.Tokens != want.Tokens || !slices.Equal(got.Sections, want.Sections) ||
		!slices.Equal(got.Missing, want.Missing) || !slices.Equal(got.Placeholders, want.Placeholders) || !slices.Equal(got.Over, want.Over) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestPaperVectors(t *testing.T) {
	for _, c := range vectors.Cases[struct {
		Name, Text string
		report
	}](t, "paper") {
		t.Run(c.Name, func(t *testing.T) { c.check(t, []byte(c.Text)) })
	}
	for _, name := range []string{"prime-counts", "pendulum-fit", "quadrature-chain"} {
		var expected struct{ Paper report }
		vectors.Load(t, "bundles/"+name+".expected.json", &expected)
		t.Run(name, func(t *testing.T) { expected.Paper.check(t, vectors.Read(t, "bundles/"+name+"/paper.md")) })
	}
}

func TestTitle(t *testing.T) {
	for text, want := range map[string]string{
		`# Cost $5 and $6`:                      `Cost $5 and $6`,
		`# $$ a*b* $$ and $*c*`:                 `$a*b*$ and $c`,
		`# \$*a*$`:                              `$a$`,
		`# a &amp; \&amp; &#38;lt; &copy &#0;`:  "a & &amp; &lt; &copy \uFFFD",
		"# a&#xFFFF;b":                          "a\uFFFDb",
		"# `&amp; \\*` <b>x</b>":                `&amp; \* x`,
		`# ![a *b* $c$](x.png) [d](e) ~~f~~`:    `a b c d f`,
		"# <https://a.org/b> www.a.org/_c_/d":   "https://a.org/b www.a.org/_c_/d",
		"a\\\nb  \nc\nd\n===":                   "a b c d",
		"# a[^n]\n\n[^n]: b":                    "a",
		"[x]: y\nA [x]\n===":                    "A x",
		"#\n\n# Second":                         "",
		"## Deep":                               "",
		"## Deep\n### Summary":                  "Deep",
		"$$\n# Hidden\n$$\n# Shown":             "Shown",
		"$$$ tex\n$$\n# Hidden":                 "",
		"> $$\n# The quote has ended":           "The quote has ended",
		"$$a$$\n# One line of math is no block": "One line of math is no block",
	} {
		if got := Parse([]byte(text)).Title; got != want {
			t.Errorf("%q: title %q, want %q", text, got, want)
		}
	}
}

func TestSectionBodies(t *testing.T) {
	for text, want := range map[string][]string{
		"# Summary ##  \na\n  # Claims":                {"Summary", "\na\n  ", "Claims", ""},
		"Summary\n---  \r\na\r\n\r\n #x\r\n--\r\nb":    {"Summary", "\r\na\r\n\r\n ", "#x", "\r\nb"},
		"# Summary\ra\r# Claims\rb":                    {"Summary", "\ra\r", "Claims", "\rb"},
		"# Sum$x$mary<br>![y](z)\n#\na":                {"Summary", "\n", "", "\na"},
		"# Summary\n<!--\n# Claims\n-->":               {"Summary", "\n<!--\n# Claims\n-->"},
		"# Summary\n[^a]: b\n\n    # Claims":           {"Summary", "\n[^a]: b\n\n    # Claims"},
		"## Summary\na|b\n-|-\nClaims\n---\n# Methods": {"Methods", ""},
		"## Summary\na|b\n-|-\nClaims\n---":            {"Summary", "\na|b\n-|-\nClaims\n---"},
	} {
		var got []string
		for _, s := range Parse([]byte(text)).Sections {
			got = append(got, s.Name, s.Body)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q: sections %q, want %q", text, got, want)
		}
	}
}

func TestLineEndingsChangeNoStructure(t *testing.T) {
	pieces := []string{
		"\n", "\n", "\n", "\n\n", "# ", "## ", "Summary", "Claims", "\n===\n", "\n---\n", "$", "$$", "`", "```", "> ", "- ", "1. ",
		" ", "    ", "\t", "*", "_", "[a]", "[^a]", ": ", "(b)", "!", "|", "-|-", "<a>", "\\", "&amp;", "é",
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var b strings.Builder
		for range rng.IntN(30) {
			b.WriteString(pieces[rng.IntN(len(pieces))])
		}
		want := Parse([]byte(b.String()))
		for _, ending := range []string{"\r\n", "\r"} {
			got := Parse([]byte(bom + strings.ReplaceAll(want.Text, "\n", ending)))
			if got.Title != want.Title || !slices.EqualFunc(got.Sections, want.Sections, func(g, w Section) bool {
				return g.Name == w.Name && g.Body == strings.ReplaceAll(w.Body, "\n", ending)
			}) {
				t.Fatalf("%q reads differently with %q", want.Text, ending)
			}
		}
	}
}

func TestTreeStaysSmall(t *testing.T) {
	for name, text := range map[string]string{
		"quotes": strings.Repeat(">", 10_000) + " a\n",
		"lists":  strings.Repeat("- ", 5000) + "a" + strings.Repeat("\n", 5000),
		"table":  strings.Repeat("a|", 3000) + "\n" + strings.Repeat("-|", 3000) + strings.Repeat("\na", 6000),
	} {
		p := Parse([]byte(text + "\n\n# Summary\nb"))
		nodes := 0
		_ = ast.Walk(p.Root, func(_ ast.Node, entering bool) (ast.WalkStatus, error) {
			if entering {
				nodes++
			}
			return ast.WalkContinue, nil
		})
		if limit := strings.Count(text, "\na") + 2*maxNesting; nodes > limit {
			t.Errorf("%s: %d nodes, want at most %d", name, nodes, limit)
		}
		if len(p.Sections) != 1 || p.Sections[0].Body != "\nb" {
			t.Errorf("%s: the section after it was lost: %+v", name, p.Sections)
		}
	}
}
