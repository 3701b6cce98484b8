package wire

import (
	"maps"
	"math"
)

// MaxInt is the largest whole number that JSON carries exactly.
const MaxInt = 1<<53 - 1

// Object is a JSON object. Its getters return the zero value for a member that
// is absent or of another type, so check a schema first.
type Object map[string]any

// Has reports whether the member is present.
func (o Object) Has(name string) bool {
	_, ok := o[name]
	return ok
}

// Str returns a string member.
func (o Object) Str(name string) string {
	s, _ := o[name].(string)
	return s
}

// Uint returns a member that is a whole number from 0 to [MaxInt].
func (o Object) Uint(name string) uint64 {
	n, _ := AsUint(o[name])
	return n
}

// Obj returns an object member.
func (o Object) Obj(name string) Object {
	v, _ := o[name].(Object)
	return v
}

// List returns an array member.
func (o Object) List(name string) []any {
	v, _ := o[name].([]any)
	return v
}

// Strs returns the strings of an array member.
func (o Object) Strs(name string) []string {
	var out []string
	for _, v := range o.List(name) {
		if s, ok := v.(string); ok {
			out = append(out, s)
		}
	}
	return out
}

// Type returns the member "type".
func (o Object) Type() string { return o.Str("type") }

// With returns a shallow copy with one member set.
func (o Object) With(name string, v any) Object {
	out := make(Object, len(o)+1)
	maps.Copy(out, o)
	out[name] = v
	return out
}

// Without returns a shallow copy that lacks one member.
func (o Object) Without(name string) Object {
	out := maps.Clone(o)
	delete(out, name)
	return out
}

// AsUint converts a JSON value that is a whole number from 0 to [MaxInt].
func AsUint(v any) (uint64, bool) {
	f, ok := v.(float64)
	if !ok || f < 0 || f > MaxInt || f != math.Trunc(f) {
		return 0, false
	}
	return uint64(f), true
}

// Strings converts strings to a JSON array.
func Strings(items []string) []any {
	out := make([]any, len(items))
	for i, s := range items {
		out[i] = s
	}
	return out
}
