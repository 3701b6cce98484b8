package bundle

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"
)

// lower is full lowercasing; strings.ToLower gets İ and a final Σ wrong.
func lower(s string) string { return cases.Lower(language.Und).String(s) }

// nfc returns s in normalization form C. Package norm breaks up a run of over
// 30 combining marks with a joiner, which the protocol does not.
func nfc(s string) string {
	if out := norm.NFC.String(s); !strings.Contains(out, norm.GraphemeJoiner) {
		return out
	}
	var out []rune
	starter, lastClass := -1, uint8(0)
	for _, c := range decompose(s) {
		if starter >= 0 && (starter == len(out)-1 || lastClass < c.class) {
			pair := norm.NFC.String(string([]rune{out[starter], c.r}))
			if r, size := utf8.DecodeRuneInString(pair); size == len(pair) {
				out[starter] = r
				continue
			}
		}
		if c.class == 0 {
			starter = len(out)
		}
		out, lastClass = append(out, c.r), c.class
	}
	return string(out)
}

// classed is a code point and its canonical combining class.
type classed struct {
	r     rune
	class uint8
}

// decompose returns s in normalization form D.
func decompose(s string) []classed {
	var all []classed
	for _, composed := range s {
		for _, r := range norm.NFD.String(string(composed)) {
			all = append(all, classed{r, norm.NFD.PropertiesString(string(r)).CCC()})
		}
	}
	start := 0
	for end := range len(all) + 1 {
		if end == len(all) || all[end].class == 0 {
			slices.SortStableFunc(all[start:end], func(a, b classed) int { return cmp.Compare(a.class, b.class) })
			start = end + 1
		}
	}
	return all
}
