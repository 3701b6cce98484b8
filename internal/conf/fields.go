package conf

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
)

const envPrefix = "SJNODE_"

// IsOverride reports whether an environment's NAME=VALUE is meant for a setting.
// The data directory is none, and tests have a prefix of their own.
func IsOverride(pair string) bool {
	return strings.HasPrefix(pair, envPrefix) && !strings.HasPrefix(pair, envPrefix+"DIR=") && !strings.HasPrefix(pair, envPrefix+"TEST_")
}

// A Field is one setting of a struct: anything with a toml tag but a plain table.
type Field struct {
	// Key is dotted, as in "http.listen".
	Key   string
	value reflect.Value
}

// Fields returns the settings of the struct that v points to, in its order.
func Fields(v any) []Field { return fieldsOf(reflect.ValueOf(v).Elem(), "") }

func fieldsOf(table reflect.Value, prefix string) (all []Field) {
	for field, value := range table.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("toml"), ","); {
		case name == "" && field.Anonymous && value.Kind() == reflect.Struct:
			all = append(all, fieldsOf(value, prefix)...)
		case name == "" || name == "-":
		case value.Kind() == reflect.Struct && !isText(value.Type()):
			all = append(all, fieldsOf(value, prefix+name+".")...)
		default:
			all = append(all, Field{prefix + name, value})
		}
	}
	return all
}

// isText reports whether TOML has a type's values in quotes.
func isText(t reflect.Type) bool {
	return t.Kind() == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// Variable returns the name of the setting in the environment.
func (f Field) Variable() string {
	return envPrefix + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(f.Key))
}

// Set replaces the setting with text from a shell. Text needs no quotes there, and
// a list of it may have only commas. All else is as in TOML.
func (f Field) Set(text string) error {
	t := f.value.Type()
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	literal, want := text, "a whole number in its range"
	switch kind := t.Kind(); {
	case !utf8.ValidString(text):
		return errors.New("the value is not UTF-8 text")
	case isText(t) && len(text) > 1 && strings.ContainsAny(text[:1], `"'`) && text[0] == text[len(text)-1]:
		// Some tools keep the quotes of an environment file, and others drop them.
		return fmt.Errorf("%s is in quotes; leave them out", text)
	case isText(t):
		literal = String(text)
	case kind == reflect.Slice && isText(t.Elem()):
		want = `a list such as one,two or ["one", "two"], or [] for none`
		items := strings.Split(text, ",")
		for i := range items {
			items[i] = strings.TrimSpace(items[i])
		}
		if !strings.HasPrefix(items[0], "[") && !slices.Contains(items, "") {
			literal = Strings(items)
		}
	case kind == reflect.Bool:
		want = "true or false"
	case kind == reflect.Float32 || kind == reflect.Float64:
		want = "a number"
	case kind == reflect.Slice || kind == reflect.Map || kind == reflect.Struct:
		want = "a TOML value such as " + Literal(example(t))
	}
	holder := reflect.New(reflect.StructOf([]reflect.StructField{{Name: "V", Type: f.value.Type(), Tag: `toml:"v"`}}))
	switch err := toml.NewDecoder(strings.NewReader("v = " + literal)).DisallowUnknownFields().Decode(holder.Interface()); {
	case err != nil && isText(t):
		return errors.New(strings.TrimPrefix(err.Error(), "toml: "))
	case err != nil:
		return fmt.Errorf("%q is not %s", text, want)
	}
	f.value.Set(holder.Elem().Field(0))
	return nil
}

func example(t reflect.Type) any {
	switch t.Kind() {
	case reflect.Slice:
		return []any{example(t.Elem())}
	case reflect.Map:
		return map[string]any{"name": example(t.Elem())}
	}
	return plain(reflect.New(t).Elem())
}

// Value returns the setting as strings, numbers, booleans, []any and map[string]any.
// It is nil for an optional one that is not set.
func (f Field) Value() any { return plain(f.value) }

func plain(v reflect.Value) any {
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			return nil
		}
		return plain(v.Elem())
	}
	if isText(v.Type()) {
		copied := reflect.New(v.Type()) // for methods on the pointer
		copied.Elem().Set(v)
		if marshaler, ok := copied.Interface().(encoding.TextMarshaler); ok {
			text, _ := marshaler.MarshalText()
			return string(text)
		}
		return fmt.Sprint(v.Interface())
	}
	switch table := map[string]any{}; v.Kind() {
	case reflect.Slice:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = plain(v.Index(i))
		}
		return list
	case reflect.Map:
		for key, value := range v.Seq2() {
			table[fmt.Sprint(key)] = plain(value)
		}
		return table
	case reflect.Struct:
		for name, value := range v.Fields() {
			if key, _, _ := strings.Cut(name.Tag.Get("toml"), ","); key != "" && key != "-" && plain(value) != nil {
				table[key] = plain(value)
			}
		}
		return table
	}
	return v.Interface()
}

var bareKey = regexp.MustCompile(`\A[\w-]+\z`)

// Literal returns a [Field.Value] as TOML, on one line.
func Literal(value any) string {
	var parts []string
	switch value := value.(type) {
	case string:
		return String(value)
	case []any:
		for _, item := range value {
			parts = append(parts, Literal(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			name := key
			if !bareKey.MatchString(key) {
				name = String(key)
			}
			parts = append(parts, name+" = "+Literal(value[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return fmt.Sprint(value)
}

// In reports whether a file, decoded as a map, has the setting. Like the decoder,
// it ignores case.
func (f Field) In(file map[string]any) bool {
	first, rest, dotted := strings.Cut(f.Key, ".")
	for key, value := range file {
		if table, _ := value.(map[string]any); strings.EqualFold(key, first) && (!dotted || Field{Key: rest}.In(table)) {
			return true
		}
	}
	return false
}
