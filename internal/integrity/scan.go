package integrity

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sjnode/sjnode/internal/bundle/paper"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol/flags"
)

const (
	// MaxScanned is the size of the largest file that is scanned.
	MaxScanned      = 64 << 20
	maxFileFindings = 100
	// maxCodePoints bounds the distinct members that one finding names, and maxDecoded its decoded text.
	maxCodePoints = 256
	maxDecoded    = 10_000
)

// A Scan is the content of some files that a model would read, and a person would not see.
type Scan struct {
	Scanned  []string  `json:"scanned"`
	Binary   []string  `json:"binary"`
	Findings []Finding `json:"findings"`
	// Omitted counts each file's findings past its first hundred.
	Omitted map[string]int  `json:"omitted"`
	Skipped []flags.Skipped `json:"skipped"`
}

// A Finding is a run of invisible characters, raw HTML or a link definition.
type Finding struct {
	Path       string   `json:"path"`
	Kind       string   `json:"kind"`
	Line       int      `json:"line"`
	Column     int      `json:"column"`
	Count      int      `json:"count"`
	CodePoints []string `json:"code_points,omitempty"`
	Decoded    string   `json:"decoded,omitempty"`
	Excerpt    string   `json:"excerpt"`

	at int
}

// ScanFiles scans files in their order.
func ScanFiles(files Files) (*Scan, error) {
	s := &Scan{Scanned: []string{}, Binary: []string{}, Findings: []Finding{}, Omitted: map[string]int{}, Skipped: []flags.Skipped{}}
	for _, name := range files.Paths {
		if size := files.Sizes[name]; size > MaxScanned {
			s.Skipped = append(s.Skipped, flags.Skipped{Path: name, Bytes: size, Cause: fmt.Sprintf("it is over %d bytes", MaxScanned)})
			continue
		}
		data, err := files.Read(name, MaxScanned)
		if err != nil {
			return nil, err
		}
		if !utf8.Valid(data) {
			s.Binary = append(s.Binary, name)
			continue
		}
		s.Scanned = append(s.Scanned, name)
		s.scan(name, string(data))
	}
	return s, nil
}

func (s *Scan) scan(name, text string) {
	found, total := invisibles(text)
	if extension := strings.ToLower(path.Ext(name)); extension == ".md" || extension == ".markdown" {
		markup := paper.Hidden(text)
		for _, m := range markup[:min(len(markup), maxFileFindings)] {
			source, cut := prefix(wire.Collapse(text[m.Start:m.End]), 120, "")
			f := Finding{Kind: "html", Count: 1, Excerpt: Reveal(source) + ellipsis(cut), at: m.Start}
			if m.Definition {
				f.Kind = "link_definition"
			}
			found = append(found, f)
		}
		total += len(markup)
	}
	slices.SortStableFunc(found, func(a, b Finding) int { return a.at - b.at })
	position := cursor{text: text}
	for _, f := range found[:min(len(found), maxFileFindings)] {
		f.Path = name
		f.Line, f.Column = position.to(f.at)
		s.Findings = append(s.Findings, f)
	}
	if total > maxFileFindings {
		s.Omitted[name] = total - maxFileFindings
	}
}

// invisibles returns a text's first runs of invisible characters, and how many it has.
func invisibles(text string) (found []Finding, total int) {
	start, current, previous := 0, "", rune(-1)
	end := func(at int) {
		if current == "" {
			return
		}
		if total++; total <= maxFileFindings {
			found = append(found, describe(text, start, at, current))
		}
	}
	for i, r := range text {
		kind := kindOf(r)
		if r == '\n' || r == '\r' || r == 0xFEFF && i == 0 || (r == 0xFE0E || r == 0xFE0F) && isEmoji(previous) {
			kind = ""
		}
		if previous = r; kind != current {
			end(i)
			start, current = i, kind
		}
	}
	end(len(text))
	return found, total
}

func describe(text string, start, end int, kind string) Finding {
	f := Finding{Kind: kind, at: start}
	var shown, decoded strings.Builder
	var seen []rune
	for _, r := range text[start:end] {
		if f.Count++; f.Count <= 4 {
			shown.WriteString(Reveal(string(r)))
		}
		if len(seen) < maxCodePoints && !slices.Contains(seen, r) {
			seen, f.CodePoints = append(seen, r), append(f.CodePoints, fmt.Sprintf("U+%04X", r))
		}
		if ascii := r - 0xE0000; kind == "tag" && 0x20 <= ascii && ascii <= 0x7E && decoded.Len() < maxDecoded {
			decoded.WriteRune(ascii)
		}
	}
	if f.Count > 4 {
		fmt.Fprintf(&shown, "<+%d more>", f.Count-4)
	}
	head, _ := before(text, start, 24)
	tail, _ := prefix(text[end:], 24, "\r\n")
	f.Decoded, f.Excerpt = decoded.String(), Reveal(head)+shown.String()+Reveal(tail)
	return f
}

var ignorable = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 0x034F, Hi: 0x034F, Stride: 1}, {Lo: 0x115F, Hi: 0x1160, Stride: 1}, {Lo: 0x17B4, Hi: 0x17B5, Stride: 1}, {Lo: 0x180B, Hi: 0x180F, Stride: 1},
		{Lo: 0x2065, Hi: 0x2065, Stride: 1}, {Lo: 0x3164, Hi: 0x3164, Stride: 1}, {Lo: 0xFE00, Hi: 0xFE0F, Stride: 1}, {Lo: 0xFFA0, Hi: 0xFFA0, Stride: 1},
		{Lo: 0xFFF0, Hi: 0xFFF8, Stride: 1},
	},
	R32: []unicode.Range32{{Lo: 0xE0080, Hi: 0xE0FFF, Stride: 1}},
}

// kindOf returns how a code point can hide, or "". A tab cannot.
func kindOf(r rune) string {
	switch {
	case r == '\t' || ' ' <= r && r <= '~':
		return ""
	case unicode.Is(unicode.Cc, r):
		return "control"
	case wire.IsNoncharacter(r):
		return "noncharacter"
	case unicode.Is(unicode.Co, r):
		return "private_use"
	case 0xE0000 <= r && r <= 0xE007F:
		return "tag"
	case unicode.Is(unicode.Bidi_Control, r):
		return "bidi"
	case unicode.Is(unicode.Cf, r):
		return "format"
	case unicode.Is(ignorable, r):
		return "ignorable"
	}
	return ""
}

// Reveal writes each code point that could hide as <U+XXXX>.
func Reveal(text string) string {
	var b strings.Builder
	for _, r := range text {
		if kindOf(r) != "" {
			fmt.Fprintf(&b, "<U+%04X>", r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Warnings returns the findings for an author.
func (s *Scan) Warnings() (warnings []flags.Warning) {
	for i, f := range s.Findings {
		w := flags.Warning{File: f.Path, Line: f.Line, Column: f.Column, Kind: "hidden_content"}
		switch f.Kind {
		case "html":
			w.Message, w.Remedy = "raw HTML, which readers may not see: "+f.Excerpt, "write it in Markdown, or put it in backticks"
		case "link_definition":
			w.Message, w.Remedy = "a link definition, which readers do not see: "+f.Excerpt, "write the link in place, as [text](destination)"
		default:
			w.Message, w.Remedy = fmt.Sprintf("invisible characters (%s): %s", f.Kind, f.Excerpt), "remove them, unless the text needs them"
		}
		if last := i == len(s.Findings)-1 || s.Findings[i+1].Path != f.Path; last && s.Omitted[f.Path] > 0 {
			w.Message += fmt.Sprintf(" (and %d more in this file)", s.Omitted[f.Path])
		}
		warnings = append(warnings, w)
	}
	for _, skipped := range s.Skipped {
		warnings = append(warnings, flags.Warning{
			File: skipped.Path, Line: 1, Column: 1, Kind: "skipped", Message: "it was not scanned for hidden content: " + skipped.Cause, Remedy: "split it, if it is text",
		})
	}
	return warnings
}
