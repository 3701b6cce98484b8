package integrity

import (
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/sjnode/sjnode/internal/bundle/paper"
	"github.com/sjnode/sjnode/internal/wire"
)

// A class is a set of English number words.
type class uint8

const (
	unit class = 1 << iota
	teen
	tens
	scale
	smallOrdinal
	fraction // the small ordinals that can also be a part: "one third"
	bigOrdinal
	denominator

	cardinal = unit | teen | tens | scale
	ordinal  = smallOrdinal | bigOrdinal
)

var classes = func() map[string]class {
	const parts = "third fourth fifth sixth seventh eighth ninth"
	const big = "tenth eleventh twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth thirtieth fortieth fiftieth " +
		"sixtieth seventieth eightieth ninetieth hundredth thousandth millionth billionth trillionth"
	all := map[string]class{}
	for c, words := range map[class]string{
		unit:                    "zero one two three four five six seven eight nine",
		teen:                    "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen",
		tens:                    "twenty thirty forty fifty sixty seventy eighty ninety",
		scale:                   "hundred thousand million billion trillion quadrillion quintillion dozen",
		smallOrdinal:            "zeroth first second",
		smallOrdinal | fraction: parts,
		bigOrdinal:              big,
		denominator:             "half halves quarter quarters " + strings.ReplaceAll(parts+" "+big+" ", " ", "s "),
	} {
		for word := range strings.FieldsSeq(words) {
			all[word] = c
		}
	}
	return all
}()

var letters = pattern(`[\pL\pM]+`)

// spelled returns the numbers that a text writes in words, but for a lone small one.
func spelled(text string) (numbers []paper.Span) {
	lower := cases.Lower(language.Und)
	var chain []string // words with only white space or one hyphen between them
	var places [][]int
	flush := func() {
		for i := 0; i < len(chain); {
			n := numberAt(chain[i:])
			if n > 1 || n == 1 && classes[chain[i]]&(unit|smallOrdinal) == 0 {
				numbers = append(numbers, paper.Span{Start: places[i][0], End: places[i+n-1][1]})
			}
			i += max(n, 1)
		}
		chain, places = chain[:0], places[:0]
	}
	for _, at := range letters.FindAllStringIndex(text, -1) {
		if len(places) > 0 {
			if gap := text[places[len(places)-1][1]:at[0]]; wire.Trim(gap) != "" && !slices.Contains([]string{"-", "\u2010", "\u2011"}, gap) {
				flush()
			}
		}
		chain, places = append(chain, lower.String(text[at[0]:at[1]])), append(places, at)
	}
	flush()
	return numbers
}

// numberAt returns how many of some linked words, from the first, are one number.
func numberAt(words []string) (n int) {
	word := func(i int) string {
		if i < len(words) {
			return words[i]
		}
		return ""
	}
	is := func(i int, c class) bool { return classes[word(i)]&c != 0 }
	if word(0) == "a" && (is(1, fraction) || word(1) == "half" || word(1) == "quarter") && word(2) == "of" {
		return 2
	}
	if !is(0, cardinal|ordinal) {
		return 0
	}
	for n = 1; is(n-1, cardinal); n++ {
		if word(n) == "point" && is(n+1, unit) {
			for n++; is(n, unit); n++ {
			}
			break
		}
		if is(n-1, scale) && word(n) == "and" && is(n+1, unit|teen|tens|ordinal) {
			n++
		} else if !is(n, follows(word(n-1))) {
			break
		}
	}
	switch {
	case is(n-1, cardinal) && word(n) == "percent":
		n++
	case is(n-1, cardinal) && word(n) == "per" && word(n+1) == "cent":
		n += 2
	}
	return n
}

// follows returns what can continue a number after a cardinal.
func follows(word string) class {
	switch c := classes[word]; {
	case word == "one":
		return scale | bigOrdinal | denominator | fraction
	case c == tens:
		return unit | scale | ordinal
	case c == scale:
		return cardinal | ordinal | denominator
	}
	return scale | bigOrdinal | denominator
}
