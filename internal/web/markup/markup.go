// Package markup renders other people's Markdown. It writes every element itself, so what
// an author typed reaches a page only as text, or as an address that has been checked.
package markup

import (
	"cmp"
	"fmt"
	"html"
	"html/template"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	east "github.com/yuin/goldmark/extension/ast"

	"github.com/sjnode/sjnode/internal/bundle/paper"
	"github.com/sjnode/sjnode/internal/web/mathml"
	"github.com/sjnode/sjnode/internal/wire"
)

// MaxTitle is how many characters of a title a page shows.
const MaxTitle = 300

const (
	// growth bounds the HTML by the source, since references and placeholders can be repeated.
	growth, slack = 24, 16 << 10
	maxDepth      = 64
)

// A Study is what a paper's placeholders, links and images can name.
type Study struct {
	// Result returns a declared value.
	Result func(name string) (string, bool)
	// File and Figure return the address of a bundle's file, or "". Figure does so only
	// for an image that may be shown.
	File, Figure func(path string) string
}

// A Section is a heading that can be linked to.
type Section struct{ ID, Name string }

// Paper renders a paper, less a heading that only repeats its title.
func Paper(data []byte, study Study) (template.HTML, []Section) {
	r := &renderer{Paper: paper.Parse(data), study: study, anchors: true, top: 2}
	var sections []Section
	for i, s := range r.Sections {
		sections = append(sections, Section{fmt.Sprint("section-", i+1), s.Name})
	}
	return r.render(), sections
}

// Report renders a text that shares its page with others, and names no files.
func Report(data []byte) template.HTML {
	none := func(string) string { return "" }
	r := &renderer{Paper: paper.Parse(data), top: 4, study: Study{func(string) (string, bool) { return "", false }, none, none}}
	return r.render()
}

// Title renders a title, which is text but for its math. A title has lost its escapes, so
// prices are told from math as Pandoc does: by the spaces and digits beside the dollar signs.
func Title(title string) template.HTML {
	var b strings.Builder
	for {
		text, rest, _ := strings.Cut(title, "$")
		tex, after, closed := strings.Cut(rest, "$")
		if !closed {
			return template.HTML(b.String() + html.EscapeString(title))
		}
		if b.WriteString(html.EscapeString(text)); tex != strings.TrimSpace(tex) || strings.IndexAny(after, "0123456789") == 0 {
			b.WriteString("$")
			title = rest
			continue
		}
		math, _ := mathml.Convert(tex, false)
		b.WriteString(cmp.Or(math, "$"+html.EscapeString(tex)+"$"))
		title = after
	}
}

// saysAll reports whether a paper's title, as pages show it, leaves out nothing of its heading.
func saysAll(title string, heading ast.Node) bool {
	all := utf8.RuneCountInString(title) <= MaxTitle
	_ = ast.Walk(heading, func(n ast.Node, _ bool) (ast.WalkStatus, error) {
		switch n.Kind() {
		case ast.KindRawHTML, ast.KindLink, ast.KindImage, east.KindFootnoteLink, east.KindStrikethrough:
			all = false
		}
		return ast.WalkContinue, nil
	})
	return all
}

type renderer struct {
	*paper.Paper
	out     strings.Builder
	study   Study
	anchors bool
	top     int // the level of a section's heading

	sections     map[*ast.Heading]int // their numbers, from 1
	title, notes ast.Node
	depth        int
	linked       bool // inside a link, where HTML allows no other
}

func (r *renderer) full() bool { return r.out.Len() > growth*len(r.Text)+slack }

func (r *renderer) write(parts ...string) {
	for _, part := range parts {
		r.out.WriteString(part)
	}
}

func (r *renderer) render() template.HTML {
	if r.Root == nil {
		return template.HTML("<pre>" + html.EscapeString(r.Text) + "</pre>")
	}
	for n := r.Root.FirstChild(); n != nil && r.title == nil && r.anchors && r.Title != ""; n = n.NextSibling() {
		if n.Kind() == ast.KindHeading {
			r.title = n
		}
	}
	if r.children(r.Root); r.notes != nil {
		r.wrap(`<div class="notes">`, r.notes, "</div>")
	}
	if r.full() {
		r.write(`<p class="cut">The rest is too large to show. Download the file to read it.</p>`)
	}
	return template.HTML(r.out.String())
}

func (r *renderer) wrap(open string, n ast.Node, end string) {
	if r.depth++; r.depth > maxDepth {
		open, end = "", ""
	}
	r.write(open)
	r.children(n)
	r.write(end)
	r.depth--
}

func (r *renderer) children(parent ast.Node) {
	var run []byte // goldmark may split a placeholder or an entity across text nodes
	for n := parent.FirstChild(); n != nil && !r.full(); n = n.NextSibling() {
		t, ok := n.(*ast.Text)
		if !ok {
			r.node(n)
			continue
		}
		if run = append(run, t.Value(r.Source)...); t.SoftLineBreak() {
			run = append(run, '\n')
		}
		if _, more := n.NextSibling().(*ast.Text); !more || t.HardLineBreak() {
			r.text(string(run), parent.Kind() != ast.KindCodeSpan)
			if run = run[:0]; t.HardLineBreak() {
				r.write("<br>")
			}
		}
	}
}

// text writes source with declared results in place of its placeholders.
func (r *renderer) text(source string, escapes bool) {
	plain := func(s string) string {
		if escapes {
			s = paper.Unescape([]byte(s))
		}
		return html.EscapeString(s)
	}
	at := 0
	for _, m := range paper.Placeholder.FindAllStringSubmatchIndex(source, -1) {
		if r.full() {
			return
		}
		if value, ok := r.study.Result(source[m[2]:m[3]]); ok {
			r.write(plain(source[at:m[0]]), `<span class="result" title="Declared result `, html.EscapeString(source[m[2]:m[3]]), `">`, html.EscapeString(value), "</span>")
			at = m[1]
		}
	}
	r.write(plain(source[at:]))
}

func (r *renderer) verbatim(class string, source []byte) {
	r.write(`<pre tabindex="0" class="`, class, `"><code>`)
	r.text(string(source), false)
	r.write("</code></pre>")
}

func (r *renderer) node(n ast.Node) {
	switch n := n.(type) {
	case *ast.Heading:
		r.heading(n)
	case *ast.Paragraph:
		if image, ok := n.FirstChild().(*ast.Image); ok && n.ChildCount() == 1 {
			r.write("<figure>")
			if r.image(image) {
				r.write("<figcaption>")
				r.text(paper.Alt(image, r.Source), false)
				r.write("</figcaption>")
			}
			r.write("</figure>")
		} else if first, ok := n.FirstChild().(*ast.Emphasis); ok && first.Level == 2 && n.NextSibling() != nil && n.NextSibling().Kind() == east.KindTable {
			r.wrap(`<p class="caption">`, n, "</p>")
		} else {
			r.wrap("<p>", n, "</p>")
		}
	case *ast.Blockquote:
		r.wrap("<blockquote>", n, "</blockquote>")
	case *ast.List:
		if n.IsOrdered() {
			r.wrap(fmt.Sprintf(`<ol start="%d">`, n.Start), n, "</ol>")
		} else {
			r.wrap("<ul>", n, "</ul>")
		}
	case *ast.ListItem:
		r.wrap("<li>", n, "</li>")
	case *ast.ThematicBreak:
		r.write("<hr>")
	case *ast.CodeBlock:
		r.verbatim("", n.Lines().Value(r.Source))
	case *ast.FencedCodeBlock:
		if n.Info != nil { // which a model would read
			r.write(`<p class="caption">`, html.EscapeString(string(n.Info.Value(r.Source))), "</p>")
		}
		r.verbatim("", n.Lines().Value(r.Source))
	case *ast.HTMLBlock:
		source := n.Lines().Value(r.Source)
		if n.HasClosure() {
			source = slices.Concat(source, n.ClosureLine.Value(r.Source))
		}
		r.verbatim("raw", source)
	case *ast.LinkReferenceDefinition:
		r.verbatim("raw", n.Lines().Value(r.Source))
	case *ast.RawHTML:
		r.write(`<code class="raw">`, html.EscapeString(string(n.Segments.Value(r.Source))), "</code>")
	case *ast.CodeSpan:
		r.wrap("<code>", n, "</code>")
	case *ast.Emphasis:
		name := map[int]string{1: "em>", 2: "strong>"}[n.Level]
		r.wrap("<"+name, n, "</"+name)
	case *ast.String:
		r.write(html.EscapeString(string(n.Value)))
	case *ast.Link:
		r.link(paper.Unescape(n.Destination), func() { r.children(n) })
		r.aside(paper.Unescape(n.Title))
	case *ast.AutoLink:
		r.link(string(n.URL(r.Source)), func() { r.write(html.EscapeString(string(n.Label(r.Source)))) })
	case *ast.Image:
		r.image(n)
	case *east.Strikethrough:
		r.wrap("<del>", n, "</del>")
	case *east.TaskCheckBox:
		r.write(map[bool]string{true: "☑ ", false: "☐ "}[n.IsChecked])
	case *east.Table:
		r.wrap(`<div class="scroll" tabindex="0"><table>`, n, "</table></div>")
	case *east.TableHeader:
		r.wrap("<thead><tr>", n, "</tr></thead>")
	case *east.TableRow:
		r.wrap("<tr>", n, "</tr>")
	case *east.TableCell:
		name := map[bool]string{true: "th", false: "td"}[n.Parent().Kind() == east.KindTableHeader]
		r.wrap("<"+name+` class="`+n.Alignment.String()+`">`, n, "</"+name+">")
	case *east.FootnoteList:
		r.notes = n
	case *east.FootnoteLink:
		if r.anchors && !r.linked {
			r.write(fmt.Sprintf(`<sup><a href="#note-%d">%[1]d</a></sup>`, n.Index))
		} else {
			r.write(fmt.Sprintf("<sup>%d</sup>", n.Index))
		}
	case *east.Footnote:
		open := "<div><sup>*</sup>" // nothing refers to it
		if n.Index > 0 && r.anchors {
			open = fmt.Sprintf(`<div id="note-%d"><sup>%[1]d</sup>`, n.Index)
		} else if n.Index > 0 {
			open = fmt.Sprintf("<div><sup>%d</sup>", n.Index)
		}
		r.wrap(open, n, "</div>")
	default:
		if tex, ok := paper.Formula(n, r.Source); ok {
			r.math(tex, n.Type() == ast.TypeBlock)
		} else {
			r.children(n)
		}
	}
}

func (r *renderer) heading(h *ast.Heading) {
	if ast.Node(h) == r.title && saysAll(r.Title, h) {
		return
	}
	level, id := r.top+h.Level-1, ""
	if len(r.Sections) > 0 {
		level = r.top + max(0, h.Level-r.Sections[0].Heading.Level)
	}
	if r.sections == nil {
		r.sections = map[*ast.Heading]int{}
		for i, s := range r.Sections {
			r.sections[s.Heading] = i + 1
		}
	}
	if number := r.sections[h]; number > 0 && r.anchors {
		id = fmt.Sprintf(` id="section-%d"`, number)
	}
	r.wrap(fmt.Sprintf("<h%d%s>", min(level, 6), id), h, fmt.Sprintf("</h%d>", min(level, 6)))
}

var texText = strings.NewReplacer(`\`, "∖", "{", `\{`, "}", `\}`)

func (r *renderer) math(tex string, display bool) {
	grown := 0
	filled := paper.Placeholder.ReplaceAllStringFunc(tex, func(placeholder string) string {
		value, ok := r.study.Result(wire.Trim(strings.Trim(placeholder, "{}")))
		if grown += len(value); !ok || grown > slack {
			return placeholder
		} else if strings.Trim(value, "-.0123456789") == "" {
			return "{" + value + "}"
		}
		return `{\text{` + texText.Replace(value) + "}}"
	})
	switch math, ok := mathml.Convert(filled, display); {
	case ok && display:
		r.write(`<div class="scroll formula">`, math, "</div>")
	case ok:
		r.write(math)
	case display:
		r.verbatim("tex", []byte(tex))
	default:
		r.write(`<code class="tex">$`)
		r.text(tex, false)
		r.write("$</code>")
	}
}
