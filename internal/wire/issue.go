package wire

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// MaxIssues bounds how many problems one refusal lists.
const MaxIssues = 200

// Issue is one reason to refuse some input.
type Issue struct {
	File    string  `json:"file,omitempty"`
	Path    Pointer `json:"path"`
	Message string  `json:"message"`
	Remedy  string  `json:"remedy"`
}

func (i Issue) String() string {
	where := Printable(i.File)
	if i.Path != "" {
		where = strings.TrimSpace(where + " at " + Printable(string(i.Path)))
	}
	if where != "" {
		where += ": "
	}
	return where + i.Message + "; " + i.Remedy
}

// Issues is a list of problems, and an error when it is not empty.
type Issues []Issue

// Add appends a problem. Past [MaxIssues] it says once that there are more.
func (is *Issues) Add(at Pointer, message, remedy string) {
	is.Append(Issue{Path: at, Message: message, Remedy: remedy})
}

// Append is like Add for problems already made.
func (is *Issues) Append(more ...Issue) {
	for _, issue := range more {
		switch {
		case len(*is) < MaxIssues:
			*is = append(*is, issue)
		case len(*is) == MaxIssues:
			*is = append(*is, Issue{File: issue.File, Message: "there are more problems", Remedy: "fix those above and check again"})
		}
	}
}

// In names the file of every problem that has none, and returns the list.
func (is Issues) In(file string) Issues {
	for i := range is {
		if is[i].File == "" {
			is[i].File = file
		}
	}
	return is
}

// Err returns the list as an error, or nil if it is empty.
func (is Issues) Err() error {
	if len(is) == 0 {
		return nil
	}
	return is
}

func (is Issues) Error() string {
	lines := make([]string, len(is))
	for i, issue := range is {
		lines[i] = issue.String()
	}
	return strings.Join(lines, "\n")
}

// Pointer is a JSON Pointer; the root is "".
type Pointer string

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// Member points at a member of the object at p.
func (p Pointer) Member(name string) Pointer {
	return p + "/" + Pointer(pointerEscaper.Replace(name))
}

// Index points at an item of the array at p.
func (p Pointer) Index(i int) Pointer { return p + "/" + Pointer(strconv.Itoa(i)) }

// Quote shows somebody's text inside a message: quoted, escaped and cut short.
func Quote(s string) string {
	const most = 80
	if utf8.RuneCountInString(s) > most {
		return fmt.Sprintf("%.*q…", most, s)
	}
	return strconv.Quote(s)
}

// Printable returns s with every character that a terminal would act on, or
// would not show, written as an escape.
func Printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		if strconv.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
