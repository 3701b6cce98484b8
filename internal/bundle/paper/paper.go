// Package paper reads a bundle's paper.md: its Markdown tree, title, sections,
// placeholders and token counts.
package paper

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/yuin/goldmark/ast"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// MaxTokens bounds the whole paper.
	MaxTokens = 20_000
	// MaxSummaryTokens bounds the body of each section named Summary.
	MaxSummaryTokens = 300
	// MaxBytes is the size of the largest file that can be within MaxTokens.
	MaxBytes = bytesPerToken*MaxTokens + 3 // a byte order mark is free

	// A paper that is only somewhat too long is still parsed, so that its
	// author hears of a long Summary at the same time.
	maxParsedTokens = MaxTokens * 5 / 4

	bytesPerToken = 4
	bom           = "\xef\xbb\xbf"
)

var fixedNames = []string{"Summary", "Claims", "Methods", "Results", "Discussion", "Limitations", "Provenance"}

// Paper is a parsed paper.
type Paper struct {
	Text     string // as written, less one byte order mark
	Title    string // "" if it has none
	Sections []Section

	// Root's positions refer to Source, which is Text with every line ending
	// made LF. Lines and columns are the same in both.
	Root   ast.Node
	Source []byte

	crlfs []int // the offsets in Source of each LF that was CRLF
}

// Section is a root heading at the section depth, and what follows it.
type Section struct {
	Name    string // as written
	Body    string // a part of Paper.Text
	Heading *ast.Heading
}

// Is reports whether the section has this name, in any case.
func (s Section) Is(name string) bool { return sameName(s.Name, name) }

func sameName(a, b string) bool {
	lower := cases.Lower(language.Und)
	return lower.String(a) == lower.String(b)
}

// Parse reads a paper; Markdown has no syntax errors. Its cost can grow with
// the square of its length, so a paper that is far over the limits gets only
// its Text, and a nil Root.
func Parse(data []byte) *Paper {
	p := &Paper{Text: strings.TrimPrefix(string(data), bom)}
	if len(data) > MaxBytes || Tokens(p.Text) > maxParsedTokens {
		return p
	}
	p.Source, p.crlfs = unifyLineEndings(p.Text)
	p.Root = parseMarkdown(p.Source)

	var headings []Section
	depth := 0
	for n := p.Root.FirstChild(); n != nil; n = n.NextSibling() {
		h, ok := n.(*ast.Heading)
		if !ok {
			continue
		}
		s := Section{Name: wire.Trim(textOf(h, p.Source, plain)), Heading: h}
		headings = append(headings, s)
		if (depth == 0 || h.Level < depth) && slices.ContainsFunc(fixedNames, s.Is) {
			depth = h.Level
		}
	}
	if len(headings) > 0 {
		if first := headings[0].Heading; first.Level < depth || depth == 0 && first.Level == 1 {
			p.Title = wire.Collapse(textOf(first, p.Source, display))
		}
	}
	bounds := slices.DeleteFunc(headings, func(s Section) bool { return s.Heading.Level > depth })
	for i, s := range bounds {
		if s.Heading.Level != depth {
			continue
		}
		end := len(p.Source)
		if i+1 < len(bounds) {
			end = p.headingStart(bounds[i+1].Heading)
		}
		s.Body = p.Text[p.textOffset(p.headingEnd(s.Heading)):p.textOffset(end)]
		p.Sections = append(p.Sections, s)
	}
	return p
}

// unifyLineEndings exists because goldmark does not end a line at a lone CR.
func unifyLineEndings(text string) (source []byte, crlfs []int) {
	source = make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\r' {
			c = '\n'
			if strings.HasPrefix(text[i+1:], "\n") {
				crlfs = append(crlfs, len(source))
				i++
			}
		}
		source = append(source, c)
	}
	return source, crlfs
}

// textOffset turns an offset in Source into one in Text.
func (p *Paper) textOffset(offset int) int {
	dropped, _ := slices.BinarySearch(p.crlfs, offset)
	return offset + dropped
}

// headingStart is the offset of a root heading's first character.
func (p *Paper) headingStart(h *ast.Heading) int {
	line := p.Source[bytes.LastIndexByte(p.Source[:h.Pos()], '\n')+1:]
	return len(p.Source) - len(bytes.TrimLeft(line, " \t"))
}

// headingEnd is the offset of the line ending that closes a root heading.
func (p *Paper) headingEnd(h *ast.Heading) int {
	lines := h.Lines()
	// A setext heading starts with its text, and an ATX one before it.
	if lines.Len() > 0 && lines.At(0).Start <= p.headingStart(h) {
		underline := p.lineEnd(lines.At(lines.Len()-1).Start) + 1
		return p.lineEnd(min(underline, len(p.Source)))
	}
	return p.lineEnd(h.Pos())
}

func (p *Paper) lineEnd(offset int) int {
	if n := bytes.IndexByte(p.Source[offset:], '\n'); n >= 0 {
		return offset + n
	}
	return len(p.Source)
}

// MissingSections returns the fixed names that have no section, in order.
func (p *Paper) MissingSections() []string {
	return slices.DeleteFunc(slices.Clone(fixedNames), func(name string) bool {
		return slices.ContainsFunc(p.Sections, func(s Section) bool { return s.Is(name) })
	})
}

// Excess is a part of a paper that is over its limit.
type Excess struct {
	Part          string // "Summary" or "paper.md"
	Tokens, Limit int
}

// OverLimits returns each Summary that is too long, then the paper if it is.
func (p *Paper) OverLimits() []Excess {
	var over []Excess
	for _, s := range p.Sections {
		if !s.Is("Summary") {
			continue
		}
		if n := Tokens(s.Body); n > MaxSummaryTokens {
			over = append(over, Excess{"Summary", n, MaxSummaryTokens})
		}
	}
	if len(p.Text) <= MaxTokens { // no token is under a byte
		return over
	}
	if n := Tokens(p.Text); n > MaxTokens {
		over = append(over, Excess{"paper.md", n, MaxTokens})
	}
	return over
}

// Placeholder matches where a paper shows a declared result, whose name is its group.
var Placeholder = regexp.MustCompile(strings.ReplaceAll(`\{\{[WS]*([^{}WS]+)[WS]*\}\}`, "WS", wire.SpaceClass))

// Placeholders returns the result names that the paper shows, once each.
func (p *Paper) Placeholders() []string {
	var names []string
	seen := map[string]bool{}
	for _, match := range Placeholder.FindAllStringSubmatch(p.Text, -1) {
		if name := match[1]; !seen[name] {
			seen[name] = true
			names = append(names, name)
		}
	}
	return names
}

// Tokens counts words and other visible characters, but never fewer than one
// for every four bytes.
func Tokens(s string) int {
	count, inWord := 0, false
	for _, r := range s {
		word := 'a' <= r|0x20 && r|0x20 <= 'z' || '0' <= r && r <= '9' || r > unicode.MaxASCII && unicode.In(r, unicode.L, unicode.M, unicode.N)
		if word && !inWord || !word && !wire.IsSpace(r) {
			count++
		}
		inWord = word
	}
	return max(count, (len(s)+bytesPerToken-1)/bytesPerToken)
}
