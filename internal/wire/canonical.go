package wire

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"
)

// Canonical returns v in RFC 8785 form. It panics on what is not a JSON value:
// values come from [Parse] or from literals in our code.
func Canonical(v any) []byte {
	return appendValue(make([]byte, 0, sizeHint(v)), v)
}

// sizeHint spares the copies that signatures of 5 KB would otherwise cause.
func sizeHint(v any) int {
	n := 24 // enough for any number
	switch v := v.(type) {
	case string:
		n = len(v) + 2
	case []any:
		for _, item := range v {
			n += sizeHint(item) + 1
		}
	case Object:
		for name, member := range v {
			n += len(name) + sizeHint(member) + 4
		}
	}
	return n
}

func appendValue(b []byte, v any) []byte {
	switch v := v.(type) {
	case nil:
		return append(b, "null"...)
	case bool:
		return strconv.AppendBool(b, v)
	case float64:
		return appendNumber(b, v)
	case string:
		return appendString(b, v)
	case []any:
		b = append(b, '[')
		for i, item := range v {
			if i > 0 {
				b = append(b, ',')
			}
			b = appendValue(b, item)
		}
		return append(b, ']')
	case Object:
		b = append(b, '{')
		for i, name := range v.Names() {
			if i > 0 {
				b = append(b, ',')
			}
			b = appendValue(append(appendString(b, name), ':'), v[name])
		}
		return append(b, '}')
	}
	panic(fmt.Sprintf("wire: %T is not a JSON value", v))
}

// Names returns the object's member names in canonical order.
func (o Object) Names() []string {
	names := make([]string, 0, len(o))
	for name := range o {
		names = append(names, name)
	}
	slices.SortFunc(names, CompareUTF16)
	return names
}

func appendNumber(b []byte, f float64) []byte {
	abs := math.Abs(f)
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		panic("wire: JSON has no NaN or infinity")
	case f == 0:
		return append(b, '0')
	case 1e-6 <= abs && abs < 1e21:
		return strconv.AppendFloat(b, f, 'f', -1, 64)
	}
	b = strconv.AppendFloat(b, f, 'e', -1, 64)
	if n := len(b); b[n-4] == 'e' && b[n-2] == '0' { // Go pads the exponent to two digits
		return append(b[:n-2], b[n-1])
	}
	return b
}

var escapes = func() (table [256]string) {
	for c := range 0x20 {
		table[c] = fmt.Sprintf(`\u%04x`, c)
	}
	table['"'], table['\\'] = `\"`, `\\`
	table['\b'], table['\t'], table['\n'], table['\f'], table['\r'] = `\b`, `\t`, `\n`, `\f`, `\r`
	return table
}()

func appendString(b []byte, s string) []byte {
	b = append(b, '"')
	start := 0
	for i := plainRun(s); i < len(s); i += 1 + plainRun(s[i+1:]) {
		if escape := escapes[s[i]]; escape != "" {
			b = append(append(b, s[start:i]...), escape...)
			start = i + 1
		}
	}
	return append(append(b, s[start:]...), '"')
}

// plainRun returns how many bytes s starts with that JSON writes as they are, and that are ASCII.
// It takes eight at a time, since most of the bytes that a node handles are hex or base64.
func plainRun[T string | []byte](s T) (n int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; n+8 <= len(s); n += 8 {
		t := s[n : n+8]
		w := uint64(t[0]) | uint64(t[1])<<8 | uint64(t[2])<<16 | uint64(t[3])<<24 | uint64(t[4])<<32 | uint64(t[5])<<40 | uint64(t[6])<<48 | uint64(t[7])<<56
		// A byte below what is taken from it borrows, which sets its high bit.
		if (w|(w-ones*' ')|((w^ones*'"')-ones)|((w^ones*'\\')-ones))&highs != 0 {
			break
		}
	}
	for n < len(s) && s[n] < utf8.RuneSelf && escapes[s[n]] == "" {
		n++
	}
	return n
}

// CompareUTF16 orders strings by their UTF-16 code units, which puts U+1F600
// before U+E000.
func CompareUTF16(a, b string) int {
	for a != "" && b != "" {
		if x, y := a[0], b[0]; x|y < utf8.RuneSelf {
			if x != y {
				return cmp.Compare(x, y)
			}
			a, b = a[1:], b[1:]
			continue
		}
		x, n := utf8.DecodeRuneInString(a)
		y, m := utf8.DecodeRuneInString(b)
		if x != y {
			return cmp.Compare(utf16Rank(x), utf16Rank(y))
		}
		a, b = a[n:], b[m:]
	}
	return cmp.Compare(len(a), len(b))
}

func utf16Rank(r rune) rune {
	if 0xE000 <= r && r <= 0xFFFF {
		return r + utf8.MaxRune
	}
	return r
}
