package harness

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
)

// maxReported is how many of a claim's results the report lists; verdicts.json has more.
const maxReported = 20

// code shows a text that may be another's so that it stays text, in a table too.
func code(text string) string {
	runes := []rune(wire.Printable(text))
	if len(runes) > maxShownValue {
		runes = append(runes[:maxShownValue], '…')
	}
	return "`" + strings.NewReplacer("`", "'", "|", `\|`).Replace(string(runes)) + " `"[min(len(runes), 1):]
}

// report says how a study was run, if it was, and what was found.
func report(v *Verdicts, r *Record) []byte {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	line("# Report by %s", Name)
	if r != nil {
		line("\n## How it ran\n")
		for _, fact := range r.facts() {
			line("- %s", fact)
		}
	}
	if v.ChangedAfterRun {
		line("\n**The results were changed after the run, and then compared.**")
	}
	line("\n## Verdicts\n\n| Claim | Verdict | By | Reason |\n|---|---|---|---|")
	for _, c := range v.Claims {
		line("| %s | %s | %s | %s |", code(c.LocalID), c.Verdict, c.By, code(c.Reason))
	}
	for _, c := range v.Claims {
		if len(c.Results) > 0 {
			line("\n## Results of %s\n\n| Result | Expected | Found | Tolerance | Agrees |\n|---|---|---|---|---|", code(c.LocalID))
		}
		for _, result := range c.Results[:min(len(c.Results), maxReported)] {
			line("| %s | %s | %s | %v | %v |", code(result.Result), code(string(result.Expected)), code(string(result.Found)+result.Problem), result.Tolerance, result.Agrees)
		}
		if len(c.Theorems) > 0 {
			line("\n## Theorems of %s\n\nNothing here checks that a theorem says what its claim says.\n", code(c.LocalID))
		}
		for _, t := range c.Theorems[:min(len(c.Theorems), maxReported)] {
			line("- %s in %s: %s. %s Axioms: %s", code(t.Name), code(t.File), t.Outcome, code(t.Reason), code(strings.Join(t.Axioms, ", ")))
		}
		for _, file := range slices.Sorted(maps.Keys(c.Unfinished)) {
			gap := c.Unfinished[file][0]
			line("- %s has `%s` at line %d, column %d.", code(file), gap.Keyword, gap.Line, gap.Column)
		}
	}
	if len(v.Omitted) > 0 {
		line("\n## Left out of this evidence\n")
	}
	for _, omitted := range v.Omitted {
		line("- %s", code(omitted))
	}
	line("\n## Hidden content\n\nFindings of the scan: %d.", v.Hidden)
	return []byte(b.String())
}

func (r *Record) facts() (facts []string) {
	add := func(format string, args ...any) { facts = append(facts, fmt.Sprintf(format, args...)) }
	add("Engine: %s, on %s", code(strings.TrimSpace(r.Engine+" "+r.EngineVersion)), r.Host)
	if r.Image != nil {
		add("Image: %s, from %s", code(r.Image.Name), code(r.Image.Source))
		for _, note := range r.Image.Notes {
			add("Note: %s", code(note))
		}
	}
	if r.Command != "" {
		add("Command: %s", code(r.Command))
	}
	if len(r.Overridden) > 0 {
		add("Chosen by the verifier, and not by the bundle: %s", strings.Join(slices.Sorted(slices.Values(r.Overridden)), ", "))
	}
	for _, checker := range slices.Sorted(maps.Keys(r.Checkers)) {
		add("Checker: %s", code(checker+" "+r.Checkers[checker]))
	}
	if r.Outcome != nil {
		add("Took %.1f seconds, with %v minutes declared, and ended with status %d", r.Outcome.Seconds, r.DeclaredMinutes, r.Outcome.Exit)
		for _, holds := range []bool{true, false} {
			if names := r.Limits(holds); len(names) > 0 {
				add("Limits that %s, as probed: %s", map[bool]string{true: "held", false: "did not hold"}[holds], strings.Join(names, ", "))
			}
		}
	}
	if r.Failure != "" {
		add("Failure: %s", code(r.Failure))
	}
	return facts
}

// Limits names those that held in the sandbox, or those that did not.
func (r *Record) Limits(holding bool) []string {
	if r.Outcome == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Outcome.Holds)), func(name string) bool { return r.Outcome.Holds[name] != holding })
}
