package wire

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// A Schema checks a JSON value, and adds every problem that it finds.
type Schema func(v any, at Pointer, issues *Issues)

// Check returns the problems of a whole document.
func (s Schema) Check(v any) Issues {
	var issues Issues
	s(v, "", &issues)
	return issues
}

// Then adds a check that runs only on a value that passed s.
func (s Schema) Then(next Schema) Schema {
	return func(v any, at Pointer, issues *Issues) {
		var found Issues
		if s(v, at, &found); len(found) == 0 {
			next(v, at, issues)
		}
		issues.Append(found...)
	}
}

// Members maps an object's member names to their schemas. A name that ends in
// "?" may be absent.
type Members map[string]Schema

// Closed is an object with these members and no other.
func Closed(members Members) Schema {
	var names []string
	schemas, required := map[string]Schema{}, map[string]bool{}
	for name, schema := range members {
		bare, optional := strings.CutSuffix(name, "?")
		names = append(names, bare)
		schemas[bare], required[bare] = schema, !optional
	}
	slices.Sort(names)
	return func(v any, at Pointer, issues *Issues) {
		o, ok := v.(Object)
		if !ok {
			issues.Add(at, "this is "+kindOf(v), "write an object with the members "+strings.Join(names, ", "))
			return
		}
		known := 0
		for _, name := range names {
			if member, ok := o[name]; ok {
				known++
				schemas[name](member, at.Member(name), issues)
			} else if required[name] {
				issues.Add(at.Member(name), fmt.Sprintf("the member %q is missing", name), remedyFor(schemas[name]))
			}
		}
		if known == len(o) {
			return
		}
		for _, name := range o.Names() {
			if schemas[name] == nil {
				issues.Add(at.Member(name), "the member "+Quote(name)+" is unknown", "remove it, or use one of "+strings.Join(names, ", "))
			}
		}
	}
}

// remedyFor learns what a schema wants by showing it null.
func remedyFor(s Schema) string {
	if found := s.Check(nil); len(found) > 0 {
		return "add it: " + found[0].Remedy
	}
	return "add it"
}

// Unbounded stands for the absence of a maximum.
const Unbounded = math.MaxInt

// Array is an array of least to most items.
func Array(item Schema, least, most int) Schema {
	want := "write an array of " + span(least, most) + " items"
	return func(v any, at Pointer, issues *Issues) {
		items, ok := v.([]any)
		if !ok {
			issues.Add(at, "this is "+kindOf(v), want)
			return
		}
		if len(items) < least || len(items) > most {
			issues.Add(at, fmt.Sprintf("the array has %d items", len(items)), want)
		}
		for i, v := range items {
			item(v, at.Index(i), issues)
		}
	}
}

// Set is an [Array] without repeats.
func Set(item Schema, least, most int) Schema {
	return Array(item, least, most).Then(Distinct(""))
}

// Distinct refuses an array in which two items have one value for a member, or
// are equal if member is "".
func Distinct(member string) Schema {
	return func(v any, at Pointer, issues *Issues) {
		items, _ := v.([]any)
		first := map[string]int{}
		for i, item := range items {
			where := at.Index(i)
			if member != "" {
				o, _ := item.(Object)
				if !o.Has(member) {
					continue
				}
				item, where = o[member], where.Member(member)
			}
			text := string(Canonical(item))
			if j, seen := first[text]; seen {
				issues.Add(where, fmt.Sprintf("%s repeats item %d", show(item), j), "remove or change one of the two")
			} else {
				first[text] = i
			}
		}
	}
}

// Map is an object of least to most members with free names.
func Map(name, value Schema, least, most int) Schema {
	want := "write an object of " + span(least, most) + " members"
	return func(v any, at Pointer, issues *Issues) {
		o, ok := v.(Object)
		if !ok {
			issues.Add(at, "this is "+kindOf(v), want)
			return
		}
		if len(o) < least || len(o) > most {
			issues.Add(at, fmt.Sprintf("the object has %d members", len(o)), want)
		}
		for _, key := range o.Names() {
			name(key, at.Member(key), issues)
			value(o[key], at.Member(key), issues)
		}
	}
}

// Value is any value that passes ok. want completes the sentence "write …".
func Value[T any](want string, ok func(T) bool) Schema {
	return func(v any, at Pointer, issues *Issues) {
		if typed, is := v.(T); !is || !ok(typed) {
			issues.Add(at, show(v)+" is not allowed here", "write "+want)
		}
	}
}

// Pattern is a string that the regular expression matches whole.
func Pattern(want, expr string) Schema {
	return Value(want, regexp.MustCompile(`\A(?:`+expr+`)\z`).MatchString)
}

// Enum is one of the given strings.
func Enum(values ...string) Schema {
	want := `"` + strings.Join(values, `", "`) + `"`
	if len(values) > 1 {
		want = "one of " + want
	}
	return Value(want, func(s string) bool { return slices.Contains(values, s) })
}

// ID is one of the prefixes, a colon and 64 hex digits.
func ID(prefixes ...string) Schema {
	return Value(`"`+strings.Join(prefixes, `:" or "`)+`:" and 64 lowercase hex digits`, func(s string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return IsID(prefix, s) })
	})
}

// Text is a string of 1 to most code points.
func Text(most int) Schema {
	return Value("a string of "+span(1, most)+" characters", func(s string) bool { return fits(s, most) })
}

// Nonblank is a [Text] that is not all white space.
func Nonblank(most int) Schema {
	return Value("a string of "+span(1, most)+" characters that is not blank", func(s string) bool {
		return fits(s, most) && Trim(s) != ""
	})
}

// Trimmed is a [Text] with no white space at either end.
func Trimmed(most int) Schema {
	return Value("a string of "+span(1, most)+" characters with no white space at either end", func(s string) bool {
		return fits(s, most) && Trim(s) == s
	})
}

func fits(s string, most int) bool { return s != "" && utf8.RuneCountInString(s) <= most }

// Int is a whole number from least to most.
func Int(least, most int64) Schema {
	return Value(fmt.Sprintf("a whole number from %d to %d", least, most), func(f float64) bool {
		return f == math.Trunc(f) && float64(least) <= f && f <= float64(most)
	})
}

var tagShape = regexp.MustCompile(`\A[a-z0-9]+(-[a-z0-9]+)*\z`)

// Schemas of the protocol's simple values.
var (
	Any        Schema = func(any, Pointer, *Issues) {}
	AnyString         = Value("a string", func(string) bool { return true })
	AnyNumber         = Value("a number", func(float64) bool { return true })
	AnyObject         = Value("an object", func(Object) bool { return true })
	Bool              = Value("true or false", func(bool) bool { return true })
	Uint              = Int(0, MaxInt)
	DigestText        = ID("sha256")
	HashText          = Value("64 lowercase hex digits", func(s string) bool { return IsHex(s, 64) })
	KeyText           = Value(`a public key: "`+Scheme+`" and 2688 lowercase hex digits`, IsKey)
	SigText           = Value(`a signature: "`+Scheme+`" and 4968 lowercase hex digits`, IsSig)
	Tag               = Value(`a tag such as "number-theory": at most 40 lowercase letters, digits and single hyphens`, func(s string) bool {
		return len(s) <= 40 && tagShape.MatchString(s)
	})
	Time = Value(`a UTC time such as "2026-10-03T12:00:00.000Z"`, func(s string) bool {
		_, ok := ParseTime(s)
		return ok
	})
	Date = Value(`a calendar day such as "2026-10-03"`, func(s string) bool {
		_, ok := ParseTime(s + "T00:00:00Z")
		return ok && len(s) == len(time.DateOnly)
	})
)

func span(least, most int) string {
	if most == Unbounded {
		return fmt.Sprintf("%d or more", least)
	}
	return fmt.Sprintf("%d to %d", least, most)
}

func show(v any) string {
	switch v := v.(type) {
	case string:
		if n := utf8.RuneCountInString(v); n > 80 {
			return fmt.Sprintf("%s (%d characters)", Quote(v), n)
		}
		return Quote(v)
	case []any, Object:
		return kindOf(v)
	}
	return string(Canonical(v))
}

func kindOf(v any) string {
	switch v.(type) {
	case nil:
		return "null"
	case bool:
		return "a boolean"
	case float64:
		return "a number"
	case string:
		return "a string"
	case []any:
		return "an array"
	}
	return "an object"
}
