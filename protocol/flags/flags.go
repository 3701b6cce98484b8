// Package flags holds what the mechanical checks of a bundle find. A flag points a reader
// at something to look into. It never refuses a bundle, and proves nothing.
//
// Begin with [Integrity], which is in the report of protocol.CheckBundle, and in claims and jobs.
package flags

import (
	"fmt"

	"github.com/sjnode/sjnode/internal/wire"
)

// Integrity is a bundle's flags, as the protocol has them. No list is nil.
type Integrity struct {
	// OrphanNumbers are the first 100 numbers that the paper's Summary, Claims and Results
	// spell out, in place of showing a declared result.
	OrphanNumbers     []Number `json:"orphan_numbers"`
	MissingSections   []string `json:"missing_sections"`
	MissingFiles      []string `json:"missing_files"`
	UncitedReferences []string `json:"uncited_references"`
	UnlistedCitations []string `json:"unlisted_citations"`
	// Figures is every image of the paper, with or without a problem.
	Figures []Figure `json:"figures"`
	Data    []Table  `json:"data"`
	// Skipped are the tables that were not examined, or not whole.
	Skipped []Skipped `json:"skipped"`
}

// Number is a number in the paper's prose.
type Number struct {
	Section string `json:"section"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Number  string `json:"number"`
	Excerpt string `json:"excerpt"`
}

// Figure is an image. Problem is nil, "external", "missing", "outside_results", "format",
// "too_large" or "no_caption".
type Figure struct {
	Src     string  `json:"src"`
	Line    int     `json:"line"`
	Caption string  `json:"caption"`
	Shown   bool    `json:"shown"`
	Problem *string `json:"problem"`
}

// Table is something unusual in a table. Kind is "duplicate_rows" or "benford".
type Table struct {
	Kind string `json:"kind"`
	Path string `json:"path"`

	// Of Rows, Duplicates repeat an earlier one. The header is row 1.
	Rows       int      `json:"rows,omitempty"`
	Duplicates int      `json:"duplicates,omitempty"`
	Examples   []Repeat `json:"examples,omitempty"`

	// The first digits of a Column's Values have the Observed shares, whose mean absolute
	// deviation from Benford's law is MAD.
	Column   *string   `json:"column,omitempty"`
	Values   int       `json:"values,omitempty"`
	MAD      float64   `json:"mad,omitempty"`
	Observed []float64 `json:"observed,omitempty"`
}

// Repeat is a row, and the first that is equal to it.
type Repeat struct {
	Row     int `json:"row"`
	Repeats int `json:"repeats"`
}

// Skipped is a file that a check passed over.
type Skipped struct {
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
	Cause string `json:"cause"`
}

// Place is where a paper cites something. Section is nil outside any.
type Place struct {
	Section *string `json:"section"`
	Line    int     `json:"line"`
}

// A Warning is one flag, or one piece of hidden content, for the author to act on. Lines
// and columns count from 1, and columns in code points.
type Warning struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Kind    string `json:"kind"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// String writes it as a compiler would, safe for a terminal.
func (w Warning) String() string {
	return wire.Printable(fmt.Sprintf("%s:%d:%d: %s: %s; %s", w.File, w.Line, w.Column, w.Kind, w.Message, w.Remedy))
}
