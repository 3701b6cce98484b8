package integrity

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sjnode/sjnode/internal/bundle/paper"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol/flags"
)

const maxOrphans = 100

func pattern(text string) *regexp.Regexp {
	return regexp.MustCompile(strings.ReplaceAll(text, "WS", wire.SpaceClass))
}

var (
	numeral     = pattern(`[-+−]?([0-9]{1,3}(,[0-9]{3})+(\.[0-9]+)?|[0-9]+(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?`)
	year        = pattern(`\A(19|20)[0-9]{2}\z`)
	digits      = pattern(`\A[0-9]+\z`)
	labelPrefix = pattern(`\A([\pL\pM]+\.? ){1,3}\z`)
	mathTag     = pattern(`\\tag\{[WS]*([0-9]+)[WS]*\}`)
)

// A label numbers a figure, a table or an equation.
type label struct{ prefix, suffix string }

// labelsOf returns a paper's labels, by their digits.
func labelsOf(p *paper.Paper) map[string][]label {
	labels := map[string][]label{}
	add := func(number string, l label) {
		if !slices.Contains(labels[number], l) {
			labels[number] = append(labels[number], l)
		}
	}
	for _, caption := range p.Captions() {
		at := numeral.FindStringIndex(caption)
		if at == nil {
			continue
		}
		if head, number, rest := caption[:at[0]], caption[at[0]:at[1]], caption[at[1]:]; digits.MatchString(number) && labelPrefix.MatchString(head) && (rest == "" || rest[0] == '.' || rest[0] == ':') {
			add(number, label{prefix: head})
		}
	}
	for _, formula := range p.Math() {
		for _, tag := range mathTag.FindAllStringSubmatch(formula, -1) {
			add(tag[1], label{"(", ")"})
		}
	}
	return labels
}

// frames reports whether the label surrounds a number, given the text on each side.
func (l label) frames(head, tail string) bool {
	for i, part := range slices.Backward(strings.Split(l.prefix, " ")) {
		rest, ok := strings.CutSuffix(head, part)
		if head = rest; i > 0 {
			head = strings.TrimRightFunc(rest, wire.IsSpace)
		}
		if !ok || i > 0 && head == rest {
			return false
		}
	}
	return strings.HasPrefix(tail, l.suffix) && !endsInWord(head)
}

// endsInWord looks at one UTF-16 unit, as the protocol does.
func endsInWord(text string) bool {
	r, _ := utf8.DecodeLastRuneInString(text)
	return r == '_' || r <= 0xFFFF && unicode.In(r, unicode.L, unicode.N)
}

// isName reports whether a numeral is part of a name, a year or a label.
func isName(text string, s paper.Span, labels map[string][]label) bool {
	head, number := text[:s.Start], text[s.Start:s.End]
	stem, hyphenated := strings.CutSuffix(head, "-")
	signed := strings.ContainsRune("-+−", []rune(number)[0])
	return endsInWord(head) || strings.HasSuffix(head, ".") || !signed && hyphenated && endsInWord(stem) || year.MatchString(number) ||
		slices.ContainsFunc(labels[number], func(l label) bool { return l.frames(head, text[s.End:]) })
}

// orphans returns the first numbers that a paper states without showing a declared result.
func orphans(p *paper.Paper) []flags.Number {
	found, labels, position := []flags.Number{}, labelsOf(p), cursor{text: p.Text}
	p.Prose(func(in paper.Section, run paper.Span) {
		if !in.Is("Summary") && !in.Is("Claims") && !in.Is("Results") || len(found) == maxOrphans {
			return
		}
		text := p.Text[run.Start:run.End]
		numbers, placeholders := spelled(text), paper.Placeholder.FindAllStringIndex(text, -1)
		for _, at := range numeral.FindAllStringIndex(text, -1) {
			if !isName(p.Text, paper.Span{Start: run.Start + at[0], End: run.Start + at[1]}, labels) {
				numbers = append(numbers, paper.Span{Start: at[0], End: at[1]})
			}
		}
		slices.SortFunc(numbers, func(a, b paper.Span) int { return a.Start - b.Start })
		for _, s := range numbers {
			for len(placeholders) > 0 && placeholders[0][1] <= s.Start {
				placeholders = placeholders[1:]
			}
			if len(found) == maxOrphans || len(placeholders) > 0 && placeholders[0][0] <= s.Start {
				continue
			}
			n := flags.Number{Section: in.Name, Number: text[s.Start:s.End], Excerpt: excerpt(p.Text, run.Start+s.Start)}
			n.Line, n.Column = position.to(run.Start + s.Start)
			found = append(found, n)
		}
	})
	return found
}

func excerpt(text string, at int) string {
	head, headCut := before(text, at, 50)
	line := text[at:]
	if end := strings.IndexAny(line, "\r\n"); end >= 0 && strings.HasPrefix(line[end:], "\r\n") {
		line = line[:end+1] // the protocol counts that CR
	} else if end >= 0 {
		line = line[:end]
	}
	tail, tailCut := prefix(line, 50, "")
	return Reveal(wire.Trim(ellipsis(headCut) + head + tail + ellipsis(tailCut)))
}
