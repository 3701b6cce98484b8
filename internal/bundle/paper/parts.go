package paper

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
	east "github.com/yuin/goldmark/extension/ast"
	gtext "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/sjnode/sjnode/internal/wire"
)

// A Span is a part of a text, in bytes.
type Span struct{ Start, End int }

// walk visits the nodes in order, each with its section or nil. If visit returns false,
// that node's children are passed over.
func (p *Paper) walk(visit func(n ast.Node, in *Section) bool) {
	if p.Root == nil {
		return
	}
	var in *Section
	for top := p.Root.FirstChild(); top != nil; top = top.NextSibling() {
		if h, ok := top.(*ast.Heading); ok {
			if i := slices.IndexFunc(p.Sections, func(s Section) bool { return s.Heading == h }); i >= 0 {
				in = &p.Sections[i]
			} else if in != nil && h.Level < in.Heading.Level {
				in = nil
			}
		}
		descend(top, func(n ast.Node) bool { return visit(n, in) })
	}
}

func descend(n ast.Node, visit func(ast.Node) bool) {
	if visit(n) {
		for child := n.FirstChild(); child != nil; child = child.NextSibling() {
			descend(child, visit)
		}
	}
}

var scheme = regexp.MustCompile(`\A(?i:mailto:|https?://)`)

// Prose visits each run of a section's running text: not its headings, code, math, HTML,
// images, footnotes or bare addresses.
func (p *Paper) Prose(visit func(in Section, text Span)) {
	p.walk(func(n ast.Node, in *Section) bool {
		return in != nil && prose(n, p.Source, func(s Span) { visit(*in, Span{p.textOffset(s.Start), p.textOffset(s.End)}) })
	})
}

// prose reports the run of text that starts at a node, and whether its children have any.
func prose(n ast.Node, source []byte, visit func(Span)) bool {
	switch n := n.(type) {
	case *ast.Heading, *ast.CodeSpan, *ast.Image, *east.Footnote, *east.FootnoteList:
		return false
	case *ast.Link:
		return n.Reference != nil || scheme.ReplaceAllString(unescape(n.Destination), "") != scheme.ReplaceAllString(textOf(n, source, plain), "")
	case *ast.Text: // of which goldmark makes several for one run
		if before, ok := n.PreviousSibling().(*ast.Text); !ok || before.HardLineBreak() {
			last := n
			for next, ok := last.NextSibling().(*ast.Text); ok && !last.HardLineBreak(); next, ok = last.NextSibling().(*ast.Text) {
				last = next
			}
			visit(Span{n.Segment.Start, max(n.Segment.Start, last.Segment.Stop)})
		}
	case *east.TableRow: // goldmark drops the cells past the header's width
		for cell := n.FirstChild(); cell != nil; cell = cell.NextSibling() {
			descend(cell, func(n ast.Node) bool { return prose(n, source, visit) })
		}
		if cell := n.LastChild(); cell != nil && cell.Lines().Len() > 0 {
			start := cell.Lines().At(0).Stop
			rest, _, _ := bytes.Cut(source[start:], []byte("\n"))
			start, rest = start+len(rest)-len(util.TrimLeftSpace(rest)), util.TrimLeftSpace(rest)
			if len(bytes.Trim(rest, "| \t")) > 0 {
				descend(parseMarkdown(rest), func(n ast.Node) bool {
					return prose(n, rest, func(s Span) { visit(Span{start + s.Start, start + s.End}) })
				})
			}
		}
		return false
	}
	return true
}

// Captions returns the images' alt texts, and the bold text that opens a paragraph just
// before a table.
func (p *Paper) Captions() (captions []string) {
	p.walk(func(n ast.Node, _ *Section) bool {
		if _, ok := n.(*ast.Image); ok {
			captions = append(captions, wire.Collapse(textOf(n, p.Source, alt)))
			return false
		}
		_, beforeTable := n.NextSibling().(*east.Table)
		if bold, ok := n.FirstChild().(*ast.Emphasis); ok && bold.Level == 2 && beforeTable && n.Kind() != ast.KindHeading {
			captions = append(captions, wire.Collapse(textOf(bold, p.Source, plain)))
		}
		return true
	})
	return captions
}

// Math returns the TeX of every formula.
func (p *Paper) Math() (formulas []string) {
	p.walk(func(n ast.Node, _ *Section) bool {
		switch n := n.(type) {
		case *inlineMath:
			formulas = append(formulas, n.value)
		case *mathBlock:
			formulas = append(formulas, string(n.Lines().Value(p.Source)))
		}
		return true
	})
	return formulas
}

// An Image is one that has a destination. At is its offset in Text.
type Image struct {
	Destination, Alt string
	At               int
}

// Images returns them in order.
func (p *Paper) Images() (images []Image) {
	p.walk(func(n ast.Node, _ *Section) bool {
		image, ok := n.(*ast.Image)
		if ok && len(image.Destination) > 0 {
			images = append(images, Image{unescape(image.Destination), wire.Trim(textOf(n, p.Source, alt)), p.textOffset(max(n.Pos(), 0))})
		}
		return !ok
	})
	return images
}

// A Link is a link, an autolink or a link definition.
type Link struct {
	Destination string
	// At is its offset in Text, and Block that of its paragraph, table row or heading.
	At, Block int
	In        *Section
	// A definition is in no block. A reference has the destination of its label's last definition.
	Definition, Reference bool
}

// Links returns them in order.
func (p *Paper) Links() (links []Link) {
	defined := map[string]string{}
	p.walk(func(n ast.Node, _ *Section) bool {
		if definition, ok := n.(*ast.LinkReferenceDefinition); ok {
			defined[util.ToLinkReference(definition.Label)] = unescape(definition.Destination)
		}
		return true
	})
	p.walk(func(n ast.Node, in *Section) bool {
		link := Link{In: in}
		switch n := n.(type) {
		case *ast.Image:
			return false
		case *ast.LinkReferenceDefinition:
			link.Destination, link.Definition = unescape(n.Destination), true
		case *ast.AutoLink:
			link.Destination = string(n.URL(p.Source))
		case *ast.Link:
			if link.Destination, link.Reference = unescape(n.Destination), n.Reference != nil; link.Reference {
				link.Destination = defined[util.ToLinkReference(n.Reference.Value)]
			}
		default:
			return true
		}
		block := n
		for block.Type() == ast.TypeInline || block.Kind() == east.KindTableCell {
			block = block.Parent()
		}
		link.At, link.Block = p.textOffset(max(n.Pos(), start(block))), p.textOffset(start(block))
		links = append(links, link)
		return true
	})
	slices.SortStableFunc(links, func(a, b Link) int { return a.At - b.At }) // footnotes are gathered in one place
	return links
}

// start returns the offset of a block.
func start(block ast.Node) int {
	if block.Lines().Len() > 0 {
		return block.Lines().At(0).Start
	}
	return max(block.Pos(), 0)
}

// Markup is something in Markdown that readers of the rendered text do not see.
type Markup struct {
	Span
	// Definition is set for a link definition; anything else is raw HTML.
	Definition bool
}

// maxPiece is the most that [Hidden] parses at once.
const maxPiece = MaxBytes

// Hidden returns the raw HTML and link definitions of any Markdown text. The cost of
// parsing can grow with the square of the length, so a text that is longer than a paper
// is read in pieces, cut at blank lines where it has them.
func Hidden(text string) (found []Markup) {
	for at := len(text) - len(strings.TrimPrefix(text, bom)); at < len(text); {
		piece := text[at:min(at+maxPiece, len(text))]
		if cut := max(strings.LastIndex(piece, "\n\n"), strings.LastIndex(piece, "\n\r\n")); cut > 0 && at+len(piece) < len(text) {
			piece = piece[:cut+1]
		}
		p := new(Paper)
		p.Source, p.crlfs = unifyLineEndings(piece)
		descend(parseMarkdown(p.Source), func(n ast.Node) bool {
			lines, end := n.Lines, 0
			switch n := n.(type) {
			case *ast.RawHTML:
				lines = func() *gtext.Segments { return n.Segments }
			case *ast.HTMLBlock:
				end = n.ClosureLine.Stop
			case *ast.LinkReferenceDefinition:
			default:
				return n.Kind() != ast.KindImage
			}
			if all := lines(); all.Len() > 0 {
				span := Span{at + p.textOffset(all.At(0).Start), at + p.textOffset(max(end, all.At(all.Len()-1).Stop))}
				found = append(found, Markup{span, n.Kind() == ast.KindLinkReferenceDefinition})
			}
			return false
		})
		at += len(piece)
	}
	slices.SortStableFunc(found, func(a, b Markup) int { return a.Start - b.Start })
	return found
}
