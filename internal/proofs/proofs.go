// Package proofs checks Lean 4 and Rocq proofs in two steps.
//
// A proof file runs code while it is compiled, and can print or write anything.
// So the first step, which compiles it, can fail a theorem but never pass one.
// Only the judge can: it runs in a fresh sandbox that holds nothing of the bundle
// but the compiled files, and has the prover's kernel check them again.
package proofs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/sjnode/sjnode/internal/sandbox"
)

// The checkers, as claims name them.
const (
	Lean = "lean4"
	Rocq = "rocq"
)

// A theorem's outcomes.
const (
	Passed  = "passed"
	Failed  = "failed"
	Unknown = "unknown" // for a reason that says nothing against the proof
)

// A Theorem is a claim's proof evidence.
type Theorem struct {
	File    string `json:"proof"`
	Name    string `json:"theorem"`
	Checker string `json:"checker"`
}

// A Result is what became of a theorem. Reason and Axioms can quote the proof's
// author, and are bounded in size.
type Result struct {
	Theorem
	Outcome string   `json:"outcome"`
	Reason  string   `json:"reason"`
	Axioms  []string `json:"axioms,omitempty"` // that it rests on, allowed or not
}

// A Request is a bundle's theorems to check. Any log may be nil.
type Request struct {
	Engine     *sandbox.Engine
	Image      *sandbox.Image // the work's
	Workspace  string         // a fresh copy of code/, env/, data/ and proofs/
	Scratch    string         // an empty folder outside it, for the judge
	Theorems   []Theorem
	Limits     sandbox.Limits // for compiling; the judge gets at least 10 minutes
	JudgeImage string         // replaces the judge's own image, and is trusted as that is

	RunLog, JudgeLog, BuildLog io.Writer
}

// A Report is the result of a check.
type Report struct {
	Compile  *sandbox.Outcome  `json:"compile"`
	Results  []Result          `json:"results"`          // one for each theorem, in order
	Versions map[string]string `json:"versions"`         // by checker, as the first step reported them
	Judges   map[string]Judge  `json:"judges,omitempty"` // by checker
}

// A Judge is the record of a second step.
type Judge struct {
	Image   *sandbox.Image   `json:"image"`
	Outcome *sandbox.Outcome `json:"outcome"`
}

// A prover is what differs between checkers.
type prover interface {
	validName(name string) bool
	// source returns a module's file, and compiled the files made from it. The
	// first of those is always made.
	source(module string) string
	compiled(module string) []string
	// compileCommand and versionCommand are for sh.
	compileCommand(module string) string
	versionCommand() string
	// lacksLibrary reports whether a compiler's output blames a missing import.
	lacksLibrary(output string) bool
	// unlike returns why the host's prover cannot stand in for the bundle's, if so.
	unlike(version string) error
	image(ctx context.Context, engine *sandbox.Engine, version string, log io.Writer) (*sandbox.Image, error)
	// ask writes the judge's questions into its folder and returns its script.
	// Afterwards, hear settles the theorems from what it left there.
	ask(dir string, modules []*module) (script string, err error)
	hear(dir string, modules []*module)
}

// A module is a proof file, under a name of our choosing so that it cannot stand
// in for a library.
type module struct {
	name, file, checker string
	results             []*Result
}

// settle decides a theorem, unless an earlier finding has.
func (r *Result) settle(outcome, format string, args ...any) {
	if r.Outcome == "" {
		r.Outcome, r.Reason = outcome, fmt.Sprintf(format, args...)
	}
}

func (m *module) settle(outcome, format string, args ...any) {
	for _, r := range m.results {
		r.settle(outcome, format, args...)
	}
}

func settleAll(modules []*module, outcome, format string, args ...any) {
	for _, m := range modules {
		m.settle(outcome, format, args...)
	}
}

// open returns the theorems that are not decided yet.
func (m *module) open() []*Result {
	return slices.DeleteFunc(slices.Clone(m.results), func(r *Result) bool { return r.Outcome != "" })
}

// Check compiles and judges the theorems. It fails only if the first step could
// not start, or ctx ended. If that step hit a limit, every theorem is unknown.
func Check(ctx context.Context, req Request) (*Report, error) {
	if req.Engine == nil || req.Workspace == "" || req.Scratch == "" {
		return nil, errors.New("a proof check needs an engine, a workspace and a scratch folder")
	}
	if rel, err := filepath.Rel(req.Workspace, req.Scratch); err == nil && filepath.IsLocal(rel) {
		return nil, errors.New("the judge's folder is inside the workspace, where a proof can write: put it elsewhere")
	}
	// The pins are read now, before a proof can change them.
	provers := map[string]prover{Lean: leanFor(req.Workspace), Rocq: rocq{}}
	report := &Report{Results: make([]Result, len(req.Theorems)), Versions: map[string]string{}, Judges: map[string]Judge{}}
	var modules []*module
	for i, theorem := range req.Theorems {
		r := &report.Results[i]
		if r.Theorem = theorem; provers[r.Checker] == nil {
			r.settle(Unknown, "there is no checker %q: use lean4 or rocq", r.Checker)
			continue
		}
		n := slices.IndexFunc(modules, func(m *module) bool { return m.file == r.File && m.checker == r.Checker })
		if n < 0 {
			n = len(modules)
			modules = append(modules, &module{name: fmt.Sprintf("SJProof%d", n), file: r.File, checker: r.Checker})
		}
		modules[n].results = append(modules[n].results, r)
	}
	if err := compile(ctx, req, provers, modules, report); err != nil {
		return nil, err
	}
	for _, checker := range []string{Lean, Rocq} {
		waiting := slices.DeleteFunc(slices.Clone(modules), func(m *module) bool { return m.checker != checker || len(m.open()) == 0 })
		if len(waiting) == 0 {
			continue
		}
		record, err := judge(ctx, req, provers[checker], report.Versions[checker], filepath.Join(req.Scratch, checker), waiting)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			settleAll(waiting, Unknown, "the judge could not run: %v", err)
			continue
		}
		report.Judges[checker] = record
	}
	return report, nil
}

// Bounds on what a result quotes.
const (
	maxQuote  = 400 // characters
	maxAxioms = 50
)

// quote returns a prover's words on one printable line.
func quote(text string) string {
	line := []rune(strings.Join(strings.Fields(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)), " "))
	if len(line) > maxQuote {
		return string(line[:maxQuote]) + "…"
	}
	return string(line)
}

// restsOn records a theorem's axioms, and settles it by them.
func (r *Result) restsOn(axioms []string, allowed ...string) {
	slices.Sort(axioms)
	for _, axiom := range axioms[:min(len(axioms), maxAxioms)] {
		r.Axioms = append(r.Axioms, quote(axiom))
	}
	if others := slices.DeleteFunc(axioms, func(a string) bool { return slices.Contains(allowed, a) }); len(others) > 0 {
		r.settle(Failed, "it rests on what is assumed and not proved: %s", quote(strings.Join(others, ", ")))
	}
	r.settle(Passed, "the kernel accepts it, and it rests on no axiom that is not allowed")
}
