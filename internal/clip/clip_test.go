package clip

import "testing"

func TestCutsFallBetweenCharacters(t *testing.T) {
	const text = "añ 世界" // 5 characters in 10 bytes
	for _, c := range []struct{ name, got, want string }{
		{"a prefix that fits", Prefix(text, 10), text},
		{"a prefix inside a character", Prefix(text, 9), "añ 世"},
		{"no prefix", Prefix(text, 0), ""},
		{"bytes that fit", Bytes(text, 10), text},
		{"a byte too many", Bytes(text, 9), "añ …"},
		{"characters that fit", Runes(text, 5), text},
		{"a character too many", Runes(text, 4), "añ …"},
		{"nothing after", After(text, 5), text},
		{"one after", After(text, 4), "añ 世…"},
		{"after a space", After(text, 3), "añ…"},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, c.got, c.want)
		}
	}
}
