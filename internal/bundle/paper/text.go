package paper

import (
	"bufio"
	"html"
	"strings"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	goldhtml "github.com/yuin/goldmark/renderer/html"

	"github.com/sjnode/sjnode/internal/wire"
)

// A style says what math, images, HTML and hard breaks add to a node's text.
type style int

const (
	plain   style = iota // nothing
	display              // math in dollar signs, an image's alt text, a space for a break
	alt                  // inside an image: math and HTML as written
)

// textOf returns the text of a node's descendants.
func textOf(n ast.Node, source []byte, s style) string {
	var b strings.Builder
	writeText(&b, n, source, s)
	return strings.Map(func(r rune) rune {
		if r == 0 || wire.IsNoncharacter(r) { // a title travels in I-JSON
			return utf8.RuneError
		}
		return r
	}, b.String())
}

func writeText(b *strings.Builder, parent ast.Node, source []byte, s style) {
	// goldmark may split an escape or an entity across neighbouring text nodes.
	var pending []byte
	flush := func() {
		b.WriteString(unescape(pending))
		pending = pending[:0]
	}
	for child := parent.FirstChild(); child != nil; child = child.NextSibling() {
		if t, ok := child.(*ast.Text); ok {
			pending = append(pending, t.Value(source)...)
			if t.SoftLineBreak() {
				pending = append(pending, '\n')
			} else if t.HardLineBreak() && s == display {
				pending = append(pending, ' ')
			}
			continue
		}
		flush()
		switch n := child.(type) {
		case *ast.CodeSpan:
			for t := n.FirstChild(); t != nil; t = t.NextSibling() {
				b.Write(t.(*ast.Text).Value(source))
			}
		case *ast.AutoLink:
			b.Write(n.Label(source))
		case *inlineMath:
			switch s {
			case display:
				b.WriteString("$" + n.value + "$")
			case alt:
				b.WriteString(n.value)
			}
		case *ast.RawHTML:
			if s == alt {
				b.Write(n.Segments.Value(source))
			}
		case *ast.Image:
			if s != plain {
				writeText(b, n, source, alt)
			}
		default:
			writeText(b, n, source, s)
		}
	}
	flush()
}

// unescape resolves backslash escapes and entities. goldmark does both in one
// pass, as CommonMark needs, only on the way to HTML.
func unescape(raw []byte) string {
	var b strings.Builder
	w := bufio.NewWriterSize(&b, len(raw)+1)
	goldhtml.DefaultWriter.Write(w, raw)
	_ = w.Flush() // a strings.Builder cannot fail
	return html.UnescapeString(b.String())
}

// Unescape resolves the backslash escapes and entities of text or of a destination.
func Unescape(raw []byte) string { return unescape(raw) }

// Alt returns an image's text.
func Alt(image *ast.Image, source []byte) string { return wire.Collapse(textOf(image, source, alt)) }
