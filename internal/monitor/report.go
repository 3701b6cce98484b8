// Package monitor audits logs from outside, through the read API. It owns the
// rules for heads, trees and checkpoints (1 to 9 and 46 to 52), the comparison
// of heads and of logs, the checks across a federation's logs, and the state
// that is kept between runs. The rules for leaves are package audit's.
package monitor

import (
	"fmt"

	"github.com/sjnode/sjnode/internal/wire"
)

// How a run ends.
const (
	OK         = "ok"         // every check passed
	Misbehaved = "misbehaved" // a rule was broken, whether or not the run finished
	Failed     = "failed"     // the run could not finish
)

const (
	// maxProblems ends a run early, and bounds what a report lists.
	maxProblems = 10_000
	maxNotes    = 1000
)

// A Problem is one broken rule.
type Problem struct {
	Check string `json:"check"`
	// Log is the log at fault, in a run that reads several.
	Log      string  `json:"log,omitempty"`
	Index    *uint64 `json:"index,omitempty"`
	Reason   string  `json:"reason"`
	Evidence any     `json:"evidence,omitempty"`
}

// Problemf returns a problem that blames no entry.
func Problemf(check, format string, args ...any) Problem {
	return Problem{Check: check, Reason: fmt.Sprintf(format, args...)}
}

// At returns the problem as one of an entry.
func (p Problem) At(index uint64) Problem {
	p.Index = &index
	return p
}

func (p Problem) of(log string) Problem {
	p.Log = log
	return p
}

func (p Problem) with(evidence any) Problem {
	p.Evidence = evidence
	return p
}

// An Outcome is what every report has.
type Outcome struct {
	Result    string    `json:"result"`
	Error     *string   `json:"error"`
	Problems  []Problem `json:"problems"`
	Unchecked []string  `json:"unchecked,omitzero"`
}

// End settles the result, given why the run stopped, if it did. It may be
// called again when a later step fails.
func (o *Outcome) End(err error) {
	if err != nil && o.Error == nil {
		o.Error = new(err.Error())
	}
	o.Problems, o.Unchecked = append([]Problem{}, o.Problems...), append([]string{}, o.Unchecked...)
	switch {
	case len(o.Problems) > 0:
		o.Result = Misbehaved
	case o.Error != nil:
		o.Result = Failed
	default:
		o.Result = OK
	}
}

// Note records something that went unchecked, which is no failure.
func (o *Outcome) Note(format string, args ...any) {
	switch n := len(o.Unchecked); {
	case n < maxNotes:
		o.Unchecked = append(o.Unchecked, fmt.Sprintf(format, args...))
	case n == maxNotes:
		o.Unchecked = append(o.Unchecked, fmt.Sprintf("there is more than the %d notes above", maxNotes))
	}
}

func (o *Outcome) add(problems ...Problem) { o.Problems = append(o.Problems, problems...) }

func (o *Outcome) clean() bool { return len(o.Problems) == 0 }

// A Report is the audit of one log.
type Report struct {
	Outcome
	Node string     `json:"node,omitempty"`
	Log  string     `json:"log,omitempty"`
	Head *wire.Head `json:"tree_head"` // as served, once verified
	// This run read the entries with From ≤ index < Size, and Types counts those.
	From     uint64         `json:"from"`
	Size     uint64         `json:"size"`
	Types    map[string]int `json:"types,omitzero"`
	Cosigned []Cosignature  `json:"cosigned,omitzero"`
	// Trailing says that another address has shown a larger head.
	Trailing bool `json:"trailing,omitempty"`

	PublicKey string `json:"-"`
	// Checkpoints are those that passed, for a mirror to serve again.
	Checkpoints Checkpoints `json:"-"`
}
