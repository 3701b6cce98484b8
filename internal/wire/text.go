package wire

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"
)

// IsSpace reports whether r is white space as the protocol has it. Unlike
// unicode.IsSpace it has U+FEFF and lacks U+0085.
func IsSpace(r rune) bool {
	switch r {
	case '\t', '\n', '\v', '\f', '\r', ' ', 0xA0, 0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000, 0xFEFF:
		return true
	}
	return 0x2000 <= r && r <= 0x200A
}

// SpaceClass lists the same characters for use inside a regexp's brackets.
const SpaceClass = `\t\n\v\f\r \x{A0}\x{1680}\x{2000}-\x{200A}\x{2028}\x{2029}\x{202F}\x{205F}\x{3000}\x{FEFF}`

// Trim removes white space from both ends.
func Trim(s string) string { return strings.TrimFunc(s, IsSpace) }

// Collapse trims s and replaces each run of white space with one space.
func Collapse(s string) string { return strings.Join(strings.FieldsFunc(s, IsSpace), " ") }

// IsClean reports whether s can travel in I-JSON: it is UTF-8, and has no noncharacter.
func IsClean(s string) bool { return utf8.ValidString(s) && !strings.ContainsFunc(s, IsNoncharacter) }

// Clean replaces all that cannot travel in I-JSON with U+FFFD.
func Clean(s string) string {
	return strings.Map(func(r rune) rune {
		if IsNoncharacter(r) {
			return utf8.RuneError
		}
		return r
	}, s)
}

// time.Parse alone also takes offsets, a comma and one-digit hours.
var timeShape = regexp.MustCompile(`\A\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z\z`)

// ParseTime reads a protocol time, truncated to milliseconds.
func ParseTime(s string) (time.Time, bool) {
	if !timeShape.MatchString(s) {
		return time.Time{}, false
	}
	t, err := time.Parse(time.RFC3339, s)
	return t.Truncate(time.Millisecond), err == nil
}

// FormatTime writes a protocol time.
func FormatTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// NodeURL checks a node's address, and returns it ready to have routes appended.
func NodeURL(text string) (string, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(text, "?# ") {
		return "", fmt.Errorf(`%s is not a node's URL; write it like "https://node.example.org", with http or https and no query`, Quote(text))
	}
	return strings.TrimRight(text, "/"), nil
}
