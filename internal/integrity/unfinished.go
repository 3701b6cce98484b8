package integrity

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Keyword marks a gap in a proof. It is only for information: the judge decides.
type Keyword struct {
	Keyword string `json:"keyword"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
}

const maxKeywords = 100

var (
	rawString = pattern(`\Ar#*"`)
	character = pattern(`\A'(\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|.)|[^\\'])'`)
)

// Unfinished returns the first gaps of a proof for the checker "lean4" or "rocq".
func Unfinished(checker, text string) []Keyword {
	lean, gaps := checker == "lean4", []string{"Admitted", "admit"}
	if lean {
		gaps = []string{"sorry", "admit"}
	}
	return keywords(text, lean, func(name, _ string) string {
		if slices.Contains(gaps, name) {
			return name
		}
		return ""
	})
}

// keywords returns the first that match finds outside comments and literals. It is given the rest of
// the text at each token, and the name that starts it, if one does.
func keywords(text string, lean bool, match func(name, rest string) string) (found []Keyword) {
	for at := 0; at < len(text) && len(found) < maxKeywords; {
		n := skipRocq(text[at:])
		if lean {
			n = skipLean(text[at:])
		}
		if n == 0 {
			n = nameLength(text[at:], lean)
			if keyword := match(text[at:at+n], text[at:]); keyword != "" {
				line := text[strings.LastIndexByte(text[:at], '\n')+1 : at]
				found = append(found, Keyword{keyword, 1 + strings.Count(text[:at], "\n"), 1 + utf8.RuneCountInString(line)})
			}
		}
		_, size := utf8.DecodeRuneInString(text[at:])
		at += max(n, size)
	}
	return found
}

func startsName(text string) bool {
	r, _ := utf8.DecodeRuneInString(text)
	return r == '_' || unicode.IsLetter(r)
}

// nameLength returns the length of the name, with all its parts, that starts a text.
func nameLength(text string, lean bool) (n int) {
	for {
		switch rest := text[n:]; {
		case lean && strings.HasPrefix(rest, "«"):
			n += through(rest, 0, "»")
		case startsName(rest):
			n += len(rest) - len(strings.TrimLeftFunc(rest, func(r rune) bool {
				return r == '_' || r == '\'' || unicode.In(r, unicode.L, unicode.N) || lean && (r == '!' || r == '?' || 0x2080 <= r && r <= 0x209C || 0x1D62 <= r && r <= 0x1D6A)
			}))
		default:
			return n
		}
		if rest, dotted := strings.CutPrefix(text[n:], "."); !dotted || !startsName(rest) && !strings.HasPrefix(rest, "«") {
			return n
		}
		n++
	}
}

// through returns the length of a text up to and with the first end after from, or of all of it.
func through(text string, from int, end string) int {
	if i := strings.Index(text[from:], end); i >= 0 {
		return from + i + len(end)
	}
	return len(text)
}

// skipLean returns the length of the comment or literal that starts a text, or 0.
func skipLean(text string) int {
	switch {
	case strings.HasPrefix(text, "--"):
		return through(text, 0, "\n")
	case strings.HasPrefix(text, "/-"):
		return nested(text, "/-", "-/", false)
	case text[0] == '\'':
		return len(character.FindString(text))
	case text[0] == 'r' && rawString.MatchString(text):
		opening := len(rawString.FindString(text))
		return through(text, opening, `"`+strings.Repeat("#", opening-2))
	case text[0] != '"':
		return 0
	}
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '"':
			return i + 1
		case '\\':
			i++
		}
	}
	return len(text)
}

// skipRocq is like skipLean. A doubled quote reads as two strings, which comes to the same.
func skipRocq(text string) int {
	switch {
	case strings.HasPrefix(text, "(*"):
		return nested(text, "(*", "*)", true)
	case text[0] == '"':
		return through(text, 1, `"`)
	}
	return 0
}

func nested(text, opening, closing string, hasStrings bool) int {
	depth := 0
	for i := 0; i < len(text); {
		switch rest := text[i:]; {
		case strings.HasPrefix(rest, opening):
			depth, i = depth+1, i+2
		case strings.HasPrefix(rest, closing):
			if depth, i = depth-1, i+2; depth == 0 {
				return i
			}
		case hasStrings && rest[0] == '"':
			i += through(rest, 1, `"`)
		default:
			i++
		}
	}
	return len(text)
}
