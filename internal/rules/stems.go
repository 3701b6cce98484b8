package rules

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

const (
	maxStatementBytes = 4096 // that are read
	maxStems          = 64
	// MinShared is the fewest stems that two statements must share, so that a stock
	// phrase is not enough.
	MinShared = 4
)

// Stems are short hashes of a statement's word stems, sorted and distinct. The lowest
// are a sample that similar statements tend to have in common.
type Stems []uint32

// unspaced are the scripts that do not part their words. Each two neighbouring
// characters of theirs stand for a word.
var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar}

// StemsOf ignores case, accents, punctuation, order and English stop words. Words of
// other languages mostly stay whole.
func StemsOf(statement string) Stems {
	var stems Stems
	add := func(stem string) {
		sum := sha256.Sum256([]byte(stem))
		stems = append(stems, binary.BigEndian.Uint32(sum[:]))
	}
	var word []rune
	endWord := func() {
		if text := string(word); text != "" && !english.IsStopWord(text) {
			if len(text) == len(word) { // ASCII, which is all that the stemmer is written for
				text = english.Stem(text, true)
			}
			add(text)
		}
		word = word[:0]
	}
	text := fold(statement[:min(len(statement), maxStatementBytes)])
	for i, r := range text {
		before, after := ' ', ' '
		if i > 0 && i+1 < len(text) {
			before, after = text[i-1], text[i+1]
		}
		switch {
		case isUnspaced(r):
			if endWord(); i+1 < len(text) && isUnspaced(text[i+1]) {
				add(string(text[i : i+2]))
			}
		case unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r), r == '.' && unicode.IsDigit(before) && unicode.IsDigit(after):
			word = append(word, r)
		default:
			endWord()
		}
	}
	endWord()
	slices.Sort(stems)
	stems = slices.Compact(stems)
	return stems[:min(len(stems), maxStems)]
}

func isUnspaced(r rune) bool { return r > unicode.MaxLatin1 && unicode.IsOneOf(unspaced, r) }

// fold also drops what is invisible. Marks other than accents spell words, and stay.
func fold(text string) []rune {
	return []rune(strings.Map(func(r rune) rune {
		if 0x300 <= r && r <= 0x36F || unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, cases.Fold().String(norm.NFKD.String(text))))
}

// Likeness is the share of two statements' stems that both have, in thousandths, or 0 if
// that is too little to be worth a duplicate check: under half, or under [MinShared].
func Likeness(a, b Stems) int {
	shared := len(filter(a, func(stem uint32) bool { return slices.Contains(b, stem) }))
	if shared < MinShared || 4*shared < len(a)+len(b) {
		return 0
	}
	return 2000 * shared / (len(a) + len(b))
}
