package rules

import (
	"hash/maphash"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// maxTextBytes is how much of a statement, a title or a query is read.
const maxTextBytes = 4096

// unspaced are the scripts that do not part their words. Each two neighbouring
// characters of theirs stand for a word.
var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar}

func isUnspaced(r rune) bool {
	return r > unicode.MaxLatin1 && (r == 'ー' || unicode.IsOneOf(unspaced, r))
}

// strokes are the accented letters that Unicode does not decompose.
var strokes = strings.NewReplacer("ø", "o", "ł", "l", "đ", "d", "ħ", "h", "ı", "i", "æ", "ae", "œ", "oe")

// fold drops case, accents and what is invisible. Other marks spell words, and stay.
func fold(text string) []rune {
	if !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return []rune(strings.ToLower(text))
	}
	return []rune(norm.NFC.String(strings.Map(func(r rune) rune {
		if 0x300 <= r && r <= 0x36F || unicode.In(r, unicode.Cf, unicode.Variation_Selector) {
			return -1
		}
		return r
	}, strokes.Replace(cases.Fold().String(norm.NFKD.String(text))))))
}

// A weight says how much a word tells.
type weight int

const (
	telling weight = iota
	// A stop word, or one character of a longer run of an unspaced script.
	slight
)

// stems yields the stem of each word. Words of other languages than English mostly stay whole.
func stems(text string) iter.Seq2[string, weight] {
	return func(yield func(string, weight) bool) {
		runes := slices.Concat([]rune{' '}, fold(text[:min(len(text), maxTextBytes)]), []rune{' '})
		for i, start, more := 1, 1, true; i < len(runes) && more; i++ {
			r := runes[i]
			decimal := r == '.' && unicode.IsDigit(runes[i-1]) && unicode.IsDigit(runes[i+1])
			if !isUnspaced(r) && (unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r) || decimal) {
				continue
			}
			if start < i {
				more = yield(stemOf(runes[start:i]))
			}
			switch start = i + 1; {
			case !more || !isUnspaced(r):
			case isUnspaced(runes[i+1]):
				more = yield(string(runes[i:i+2]), telling) && yield(string(r), slight)
			case isUnspaced(runes[i-1]):
				more = yield(string(r), slight)
			default:
				more = yield(string(r), telling)
			}
		}
	}
}

func stemOf(word []rune) (string, weight) {
	switch text := string(word); {
	case english.IsStopWord(text):
		return text, slight
	case len(text) == len(word): // ASCII, which is all that the stemmer is written for
		return stemmed(text), telling
	default:
		return text, telling
	}
}

// recentStems spares the stemmer, which takes microseconds, the words that it has just seen.
var recentStems [1 << 13]atomic.Pointer[[2]string]

var stemSeed = maphash.MakeSeed()

func stemmed(word string) string {
	slot := &recentStems[maphash.String(stemSeed, word)%uint64(len(recentStems))]
	known := slot.Load()
	if known == nil || known[0] != word {
		known = &[2]string{word, english.Stem(word, true)}
		slot.Store(known)
	}
	return known[1]
}

// IndexedWords returns the distinct stems that a text can be found by, in the text's order.
func IndexedWords(text string) (words []string) {
	seen := map[string]bool{}
	for word := range stems(text) {
		if !seen[word] {
			words, seen[word] = append(words, word), true
		}
	}
	return words
}

// SoughtWords returns the distinct stems that a text must have to match a query. Stop
// words count only in a query that has no others.
func SoughtWords(query string) (words []string) {
	for word, w := range stems(query) {
		if w == telling {
			words = append(words, word)
		}
	}
	if len(words) == 0 {
		return IndexedWords(query)
	}
	slices.Sort(words)
	return slices.Compact(words)
}
