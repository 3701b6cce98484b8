// Package clip shortens a text to a limit, and never splits a character.
package clip

import (
	"strings"
	"unicode/utf8"
)

const mark = "…"

// Prefix returns up to most bytes of a text, with no mark.
func Prefix(text string, most int) string {
	if len(text) <= most {
		return text
	}
	end := most
	for end > most-utf8.UTFMax && end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

// Bytes cuts a text to most bytes, of which the last three mark the cut.
func Bytes(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return Prefix(text, most-len(mark)) + mark
}

// Runes cuts a text to most characters, of which the last marks the cut.
func Runes(text string, most int) string {
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	return string([]rune(text)[:most-1]) + mark
}

// After cuts a text after most characters, trims what is left, and then adds the mark.
func After(text string, most int) string {
	for i := range text {
		if most--; most < 0 {
			return strings.TrimSpace(text[:i]) + mark
		}
	}
	return text
}
