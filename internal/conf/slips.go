package conf

import (
	"reflect"
	"regexp"
	"strings"
)

// slips are the lines that people write for TOML, with what to write instead.
var slips = []struct {
	line   *regexp.Regexp
	remedy string
}{
	{regexp.MustCompile(`^[^="']+=\s*[\d.]+\s*%`), "write a share as a number, such as 0.5 for 50%"},
	{regexp.MustCompile(`^[^="']+=\s*-?\d+,\d`), "write a number with a decimal point and no commas, or a list in [brackets]"},
	{regexp.MustCompile(`^[^="']+=\s*-?\.\d`), "write a 0 before the point"},
	{regexp.MustCompile(`^[^="']+=\s*(True|False|TRUE|FALSE)\s*(#|$)`), "write true or false in lower case"},
	{regexp.MustCompile(`^[^="']+=[\s\[]*[\d.]*[A-Za-z/]`), "put text in double quotes"},
	{regexp.MustCompile(`^\s*[\w.-]+\s*:`), "write = between a key and its value"},
	{regexp.MustCompile(`^\s*\[[\w.]+\]\s*(#|$)`), "write a [table] once, and each of a list of tables in [[double brackets]]"},
}

var sound = regexp.MustCompile(`=\s*(true|false)\s*(#|$)`)

// remedy is given a line that is not TOML, or repeats another.
func remedy(line string) string {
	for _, slip := range slips {
		if slip.line.MatchString(line) && !sound.MatchString(line) {
			return slip.remedy
		}
	}
	return "fix the TOML there"
}

// TablesWith returns the headers of the top-level tables that have a key, in the struct that v points to.
func TablesWith(v any, key string) (headers []string) {
	for name, t := range keysOf(reflect.TypeOf(v)) {
		if _, depth := descend(t, []string{key}); depth > 0 && t.Kind() == reflect.Slice {
			headers = append(headers, "[["+name+"]]")
		} else if depth > 0 {
			headers = append(headers, "["+name+"]")
		}
	}
	return headers
}

// misplaced says where an unknown key is known. A key belongs to the last header above it, which is easy to miss.
// Text with no path is no file, and has no places.
func misplaced(v any, path string, key []string) string {
	if path == "" || len(key) == 0 {
		return ""
	}
	last := key[len(key)-1]
	places := TablesWith(v, last)
	for i := range places {
		places[i] = "under " + places[i]
	}
	if _, depth := descend(reflect.TypeOf(v), []string{last}); depth > 0 {
		places = append(places, "above the first [table]")
	}
	if len(places) == 0 {
		return ""
	}
	return "; or move it " + strings.Join(places, " or ")
}
