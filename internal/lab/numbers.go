package lab

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/bundle/paper"
	"github.com/sjnode/sjnode/internal/clip"
	"github.com/sjnode/sjnode/internal/transcript"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxFigures = 2000
	// Commands are full of numbers up to this, so having been typed says nothing of one.
	smallCount = 10
)

// Signs are left out on both sides, since a hyphen is also a dash.
var (
	numeral = regexp.MustCompile(`(?:[0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]+)?\b|[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?`)
	// notFigures are the parts of a paper whose digits state nothing: placeholders, addresses, IDs, labels, list markers, dates and versions.
	notFigures = regexp.MustCompile(`(?im)\{\{[^{}]*\}\}|\]\([^)\s]*\)|\b(?:https?|doi|arxiv|pmid|claim|prereg|post|thread):\S+|\[\^[^\]]*\]|\\tag\{[0-9]+\}|` +
		`\b(?:figure|fig\.|table|section|equation|eq\.|appendix)s? [0-9]{1,2}(?:\.[0-9]+)*\b|^[ \t#>]*[0-9]+[.)] |\b[0-9]{4}-[0-9]{2}-[0-9]{2}\b|\b[0-9]+(?:\.[0-9]+){2,}|(?:^|[^0-9.])\pL-[0-9][0-9.]*`)
	// escape is what stands before the number in printf's "\t0.3", and in LaTeX's "\pm0.3".
	escape = regexp.MustCompile(`\\[A-Za-z]+$`)

	year, ordinal = regexp.MustCompile(`^(19|20)[0-9]{2}$`), regexp.MustCompile(`^[0-9]{1,2}$`)
	beforeYear    = regexp.MustCompile(`(?:\b(?i:in|since|until|before|after|from|to|by|of|and|year|the|a|al\.)|\p{Lu}\pL+|[(,–-])\s*$`)
	beforeOrdinal = regexp.MustCompile(`(?i)\b(?:step|run) $`)
	// counted is a unit or a plural, which makes an amount of what could be a year or a label.
	counted = regexp.MustCompile(`^\s?(?:[%×]|x\b|per ?cent|m?s\b|(?:[a-z]{2,}[b-hj-rt-z]|[a-z]{3,}[aiu])s\b)`)
)

// A number is a value as it was written. Anything within slack of it rounds to it.
type number struct {
	text         string
	value, slack float64
	percent      bool
}

func parseNumber(text string) (n number, ok bool) {
	digits := strings.ReplaceAll(text, ",", "")
	value, err := strconv.ParseFloat(digits, 64)
	mantissa, power, _ := strings.Cut(strings.ToLower(digits), "e")
	_, decimals, _ := strings.Cut(mantissa, ".")
	exponent, _ := strconv.Atoi(power)
	return number{text: text, value: value, slack: 0.5 * math.Pow10(exponent-len(decimals))}, err == nil
}

// numbersIn yields those that are not the end of a name, with their offsets.
func numbersIn(text string) iter.Seq2[int, number] {
	return func(yield func(int, number) bool) {
		for _, at := range numeral.FindAllStringIndex(text, -1) {
			n, ok := parseNumber(text[at[0]:at[1]])
			rest := strings.TrimLeft(clip.Prefix(text[at[1]:], 12), " \\")
			n.percent = strings.HasPrefix(rest, "%") || strings.HasPrefix(rest, "percent") || strings.HasPrefix(rest, "per cent")
			inName := alphanumericAt(text, at[0]-1) && !escape.MatchString(before(text, at[0]))
			if ok && !inName && !yield(at[0], n) {
				return
			}
		}
	}
}

// before returns enough of what precedes an offset to hold a word.
func before(text string, offset int) string { return text[max(0, offset-24):offset] }

// isLabel reports whether a number is a year, or that of a step or a run. When in doubt it is not,
// since the reviewer can clear a finding, and never hears of a number that was passed over.
func isLabel(text string, offset int, n number) bool {
	after := clip.Prefix(text[offset+len(n.text):], 40)
	return (year.MatchString(n.text) && beforeYear.MatchString(before(text, offset)) || ordinal.MatchString(n.text) && beforeOrdinal.MatchString(before(text, offset))) &&
		!n.percent && !counted.MatchString(after)
}

// A sighting is the first place in a transcript that has a value.
type sighting struct {
	value  float64
	order  int // of its line, over all runs
	line   *transcript.Line
	offset int
}

// An index is sightings by value.
type index []sighting

func indexOf(lines []transcript.Line, kinds ...string) index {
	first := map[float64]sighting{}
	for order := range lines {
		if !slices.Contains(kinds, lines[order].Kind) {
			continue
		}
		for offset, n := range numbersIn(lines[order].Text) {
			values := []float64{n.value}
			if strings.Contains(n.text, ",") { // it may be several cells of a table
				for cell := range strings.SplitSeq(n.text, ",") {
					part, _ := parseNumber(cell)
					values = append(values, part.value)
				}
			}
			for _, value := range values {
				if _, seen := first[value]; !seen {
					first[value] = sighting{value, order, &lines[order], offset}
				}
			}
		}
	}
	return slices.SortedFunc(maps.Values(first), func(a, b sighting) int { return cmp.Compare(a.value, b.value) })
}

// earliest returns the first sighting of anything that rounds to a number, or nil.
func (x index) earliest(n number) (found *sighting) {
	scales := []float64{1}
	if n.percent {
		scales = append(scales, 0.01)
	}
	for _, scale := range scales {
		slack := n.slack * (1 + 1e-9) // so that a half rounds either way
		low, high := (n.value-slack)*scale, (n.value+slack)*scale
		i, _ := slices.BinarySearchFunc(x, low, func(s sighting, low float64) int { return cmp.Compare(s.value, low) })
		for ; i < len(x) && x[i].value <= high; i++ {
			if found == nil || x[i].order < found.order {
				found = &x[i]
			}
		}
	}
	return found
}

func (s *sighting) place() string { return fmt.Sprintf("run %d, line %d", s.line.Run, s.line.N) }

// around returns the words on both sides of an offset, as far as its line has them.
func around(text string, offset int) string {
	const reach = 40
	head, tail := text[strings.LastIndexByte(text[:offset], '\n')+1:offset], text[offset:]
	if tail, _, _ = strings.Cut(tail, "\n"); len(tail) > reach {
		tail = clip.Prefix(tail, reach)
		tail = tail[:cmp.Or(strings.LastIndexByte(tail, ' ')+1, len(tail))] + "…"
	}
	if len(head) > reach {
		head = strings.ToValidUTF8(head[len(head)-reach:], "")
		head = "…" + head[max(0, strings.IndexByte(head, ' ')):]
	}
	return wire.Collapse(head + tail)
}

// A figure is a number that a paper states.
type figure struct {
	number
	where string
	// given is set in Methods and Provenance, whose numbers are chosen and not found.
	given bool
}

// figuresOf returns the different ones in a paper's text, its claims, and the results that either shows. It stops at one more than are traced.
func figuresOf(f *frozen) (figures []figure) {
	p, seen := paper.Parse([]byte(f.text("paper.md"))), map[figure]bool{}
	add := func(n number, given bool, where func() string) {
		if key := (figure{number: n, given: given}); !seen[key] && len(figures) <= maxFigures {
			seen[key], figures = true, append(figures, figure{n, where(), given})
		}
	}
	scan := func(text string, chosen [][2]int, place func(offset int) string) {
		masked := notFigures.ReplaceAllStringFunc(text, func(s string) string { return strings.Repeat(" ", len(s)) })
		for offset, n := range numbersIn(masked) {
			if !isLabel(text, offset, n) {
				add(n, slices.ContainsFunc(chosen, func(span [2]int) bool { return span[0] <= offset && offset < span[1] }),
					func() string { return fmt.Sprintf("%s (“%s”)", place(offset), around(text, offset)) })
			}
		}
	}
	var chosen [][2]int
	for _, s := range p.Sections {
		if start := strings.Index(p.Text, s.Body); s.Is("Methods") || s.Is("Provenance") {
			chosen = append(chosen, [2]int{start, start + len(s.Body)})
		}
	}
	scan(p.Text, chosen, func(offset int) string {
		return fmt.Sprint("line ", 1+strings.Count(p.Text[:offset], "\n"), " of paper.md")
	})
	results, documents := wire.Object{}, map[string]any{}
	for _, claim := range f.bundle.Claims {
		scan(claim.Value.Str("statement"), nil, func(int) string { return "claim " + claim.LocalID })
		maps.Copy(results, claim.Results)
	}
	for _, name := range p.Placeholders() {
		path := bundle.ResultsFile(name)
		if _, read := documents[path]; !read {
			documents[path], _ = wire.Parse([]byte(f.text(path)))
		}
		if value, why := bundle.Resolve(documents[path], name); why == "" && strings.Contains(name, ".") {
			results[name] = value
		}
	}
	for _, name := range results.Names() {
		for _, n := range numbersIn(string(wire.Canonical(results[name]))) {
			add(n, false, func() string { return "the declared result " + name })
		}
	}
	return figures
}

// traceNumbers holds each of a paper's numbers against what its commands printed. A number that the
// author wrote before anything printed it may only have been echoed, so it does not count as traced.
// traces say where the others come from, since a match can be chance.
func traceNumbers(f *frozen, h history) (findings []client.AuditItem, traces []string) {
	lines := slices.Collect(h.each)
	printed, written := indexOf(lines, transcript.Output), indexOf(lines, transcript.Command, transcript.Call)
	var code []transcript.Line
	for _, path := range f.paths() {
		if strings.HasPrefix(path, "code/") || strings.HasPrefix(path, "env/") {
			code = append(code, transcript.Line{Kind: transcript.Command, Text: f.text(path)})
		}
	}
	coded := indexOf(code, transcript.Command)
	for i, n := range figuresOf(f) {
		if i == maxFigures {
			return append(findings, byLab(0, "moderate", "Only the first %d different numbers were traced in code.", maxFigures)), traces
		}
		out, in := printed.earliest(n.number), written.earliest(n.number)
		small := n.value <= smallCount && n.slack == 0.5 && !n.percent
		switch {
		case n.given && (small || out != nil || coded.earliest(n.number) != nil):
		case n.given:
			findings = append(findings, byLab(1, "moderate", "%s, in %s, is in neither the code nor any command's output.", n.text, n.where))
		case out == nil:
			findings = append(findings, byLab(1, "major", "%s, in %s, is in no command's output.", n.text, n.where))
		case in != nil && in.order < out.order && !small:
			findings = append(findings, byLab(1, "moderate", "%s, in %s, was written by the author (%s) before any command printed it (%s).", n.text, n.where, in.place(), out.place()))
		default:
			traces = append(traces, fmt.Sprintf("%s, in %s, was first printed at %s: “%s”", n.text, n.where, out.place(), around(out.line.Text, out.offset)))
		}
	}
	return findings, traces
}
