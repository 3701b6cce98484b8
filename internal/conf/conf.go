// Package conf reads the TOML files that people edit: leniently as to how they
// were saved, and strictly as to what they say.
package conf

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"sort"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
)

// MaxFile is the size of the largest file: room for a thousand members.
const MaxFile = 8 << 20

// Load decodes a file into the struct that v points to, which holds the
// defaults. Every unknown key is named, with its line.
func Load(path string, v any) error {
	data, err := ReadText(path, MaxFile)
	if err != nil {
		return err
	}
	return Decode(path, data, v)
}

// Decode is like [Load] for text in hand, which its errors call path.
func Decode(path string, data []byte, v any) error {
	err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(v)
	var unknown *toml.StrictMissingError
	var malformed *toml.DecodeError
	switch {
	case errors.As(err, &unknown):
		var all []error
		for _, e := range unknown.Errors {
			line, _ := e.Position()
			all = append(all, fmt.Errorf("%s:%d: unknown key %q; remove it, or use one of: %s%s",
				path, line, strings.Join(e.Key(), "."), strings.Join(siblings(reflect.TypeOf(v), e.Key()), ", "), misplaced(v, path, e.Key())))
		}
		return errors.Join(all...)
	case errors.As(err, &malformed):
		line, column := malformed.Position()
		if stray := strayAt(data, line, column); stray != "" {
			return fmt.Errorf("%s:%d:%d: %s", path, line, column, stray)
		}
		return fmt.Errorf("%s:%d:%d: %s", path, line, column, explain(malformed, reflect.TypeOf(v), lineAt(data, line)))
	case err != nil:
		return fmt.Errorf("%s:%d: %w", path, lineOf(err, data, reflect.TypeOf(v).Elem()), err)
	}
	var tables map[string]any
	if err = toml.Unmarshal(data, &tables); err == nil {
		err = spelledTwice(tables)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// lineOf places an error that the decoder passed on from a value of ours, by finding the least of
// the file that gives it.
func lineOf(err error, data []byte, t reflect.Type) int {
	lines := bytes.SplitAfter(data, []byte("\n"))
	return sort.Search(len(lines), func(n int) bool {
		again := toml.Unmarshal(bytes.Join(lines[:n], nil), reflect.New(t).Interface())
		return again != nil && again.Error() == err.Error()
	})
}

// spelledTwice finds keys of one table that differ only in case. The decoder takes
// both for one field, and keeps the last: [[Member]] would drop every [[member]].
func spelledTwice(value any) error {
	items, _ := value.([]any)
	table, _ := value.(map[string]any)
	spellings := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		if other, taken := spellings[strings.ToLower(key)]; taken {
			return fmt.Errorf("%q is also written %q, and one would hide the other; write it in lower case", key, other)
		}
		spellings[strings.ToLower(key)], items = key, append(items, table[key])
	}
	for _, item := range items {
		if err := spelledTwice(item); err != nil {
			return err
		}
	}
	return nil
}

// ReadText reads a UTF-8 file of at most limit bytes, less its byte order mark.
func ReadText(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadTextFrom(f, path, limit)
}

// ReadTextFrom is like [ReadText] for a stream, which its errors call path.
func ReadTextFrom(f io.Reader, path string, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	switch {
	case err != nil:
		return nil, err
	case int64(len(data)) > limit:
		return nil, fmt.Errorf("%s is larger than %d bytes; check that it is the right file", path, limit)
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return nil, fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", path)
	}
	return bytes.TrimPrefix(data, []byte("\xef\xbb\xbf")), nil
}

func lineAt(data []byte, line int) string {
	if lines := bytes.SplitN(data, []byte("\n"), line+1); line >= 1 && line <= len(lines) {
		return string(lines[line-1])
	}
	return ""
}

// strayAt names a character that a word processor or a web page put in, which
// the decoder would report by its first byte.
func strayAt(data []byte, line, column int) string {
	text := lineAt(data, line)
	if column < 1 || column > len(text) {
		return ""
	}
	switch r, _ := utf8.DecodeRuneInString(text[column-1:]); {
	case r < utf8.RuneSelf:
	case unicode.IsSpace(r) || unicode.Is(unicode.Cf, r):
		return fmt.Sprintf("there is an invisible character, %U; type a plain space in its place", r)
	case unicode.Is(unicode.Quotation_Mark, r):
		return fmt.Sprintf(`%c is a curly quote; type " in its place`, r)
	}
	return ""
}

var (
	tableTwice = regexp.MustCompile(`^table (.+) already exists$`)
	keyTwice   = regexp.MustCompile(`^key (.+) is already defined$`)
)

// explain words a wrong type without the Go names that the decoder uses.
func explain(e *toml.DecodeError, root reflect.Type, line string) string {
	message := strings.TrimPrefix(e.Error(), "toml: ")
	// Both come of pasting an example into a file that has every table already.
	if m := tableTwice.FindStringSubmatch(message); m != nil {
		if t, _ := descend(root, strings.Split(m[1], ".")); t.Kind() == reflect.Slice {
			return "[" + m[1] + "] is in the file twice; write each as [[" + m[1] + "]], in double brackets"
		}
		return "[" + m[1] + "] is in the file twice; move these lines to the first, in place of any with the same keys"
	}
	if m := keyTwice.FindStringSubmatch(message); m != nil {
		return m[1] + " is set twice in this table; keep one of the lines"
	}
	t, depth := descend(root, e.Key())
	if depth == 0 || depth < len(e.Key()) || !strings.HasPrefix(message, "cannot ") {
		return message + "; " + remedy(line)
	}
	want := "a whole number, without quotes"
	switch {
	case t.Kind() == reflect.String || t == reflect.TypeFor[Duration]():
		want = "text in double quotes"
	case t.Kind() == reflect.Bool:
		want = "true or false, without quotes"
	case t.Kind() == reflect.Float64 || t == reflect.TypeFor[*float64]():
		want = "a number such as 0.5, without quotes"
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		want = "a [table]"
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Slice:
		want = `a list of lists such as [["one"], ["two", "three"]]`
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct:
		want = "a [[table]], in double brackets"
	case t.Kind() == reflect.Slice:
		want = `a list such as ["one", "two"]`
	}
	return fmt.Sprintf("%s has the wrong type; write %s", strings.Join(e.Key(), "."), want)
}

// descend follows a key into a struct type, as far as it leads.
func descend(t reflect.Type, key []string) (_ reflect.Type, depth int) {
next:
	for _, part := range key {
		for name, field := range keysOf(t) {
			if strings.EqualFold(name, part) {
				t, depth = field, depth+1
				continue next
			}
		}
		break
	}
	return t, depth
}

func siblings(root reflect.Type, key []string) []string {
	t, _ := descend(root, key)
	var names []string
	for name := range keysOf(t) {
		names = append(names, name)
	}
	return names
}

func keysOf(t reflect.Type) func(yield func(string, reflect.Type) bool) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return func(yield func(string, reflect.Type) bool) {
		if t.Kind() != reflect.Struct {
			return
		}
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
			if name != "" && name != "-" && !yield(name, field.Type) {
				return
			}
		}
	}
}

// Duration is a time.Duration written as "2s". It is a struct so that a bare
// number, which has no unit, is refused.
type Duration struct{ time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = ParseSpan(string(text))
	return err
}

// String returns a value as TOML writes it, for files with comments.
func String(s string) string {
	var b strings.Builder
	for _, r := range s {
		if r < 0x20 || r == 0x7f || r == '"' || r == '\\' {
			fmt.Fprintf(&b, `\u%04X`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return `"` + b.String() + `"`
}

// Strings is like [String] for a list.
func Strings(items []string) string {
	quoted := make([]string, len(items))
	for i, s := range items {
		quoted[i] = String(s)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
