// Package integrity holds the mechanical checks that point verifiers at a bundle's weak
// places: its flags, the scan for hidden content, and unfinished proofs. They run none of
// its code, and give the same findings on every node.
package integrity

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/bundle/paper"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol/flags"
)

const (
	paperFile      = "paper.md"
	referencesFile = "references.json"
	maxFigureBytes = 2 << 20
	maxPlaces      = 10
)

// Files are what is examined.
type Files struct {
	Paths []string // in the order to report them
	Sizes map[string]int64
	// Read need not return more than limit bytes.
	Read func(path string, limit int64) ([]byte, error)
}

// Sorted returns files in the order of their paths.
func Sorted(sizes map[string]int64, read func(path string, limit int64) ([]byte, error)) Files {
	return Files{slices.Sorted(maps.Keys(sizes)), sizes, read}
}

// text returns a file that is UTF-8, or "".
func (f Files) text(path string, limit int64) (string, error) {
	if _, ok := f.Sizes[path]; !ok {
		return "", nil
	}
	data, err := f.Read(path, limit)
	if !utf8.Valid(data) {
		return "", err
	}
	return string(data), err
}

// A Report is a bundle's flags, for a program and for its author.
type Report struct {
	Flags    flags.Integrity
	Warnings []flags.Warning
	// Places is where the paper cites each ID: its first ten blocks.
	Places map[string][]flags.Place
}

func (r *Report) warn(file string, line, column int, kind, message, fix string) {
	r.Warnings = append(r.Warnings, flags.Warning{File: file, Line: line, Column: column, Kind: kind, Message: message, Remedy: fix})
}

// Check flags a bundle. b is what [bundle.Check] made of the same files.
func Check(b *bundle.Bundle, files Files) (*Report, error) {
	text, err := files.text(paperFile, bundle.MaxPaperBytes)
	if err != nil {
		return nil, err
	}
	p := paper.Parse([]byte(text))
	r := &Report{Places: map[string][]flags.Place{}, Flags: flags.Integrity{
		OrphanNumbers: orphans(p), MissingSections: b.MissingSections, MissingFiles: b.MissingFiles, UncitedReferences: []string{}, UnlistedCitations: []string{},
		Figures: []flags.Figure{}, Data: []flags.Table{}, Skipped: []flags.Skipped{},
	}}
	for _, n := range r.Flags.OrphanNumbers {
		r.warn(paperFile, n.Line, n.Column, "orphan_number", fmt.Sprintf("%s in %s is not a declared result", wire.Quote(n.Number), n.Section),
			"put it in a results file and show it as {{R1.name}}, or move it to Methods")
	}
	lastLine, _ := (&cursor{text: p.Text}).to(len(strings.TrimRight(p.Text, "\r\n")))
	for _, name := range b.MissingSections {
		r.warn(paperFile, lastLine, 1, "missing_section", "there is no section named "+name, "add that heading, at the depth of the other sections")
	}
	for _, file := range b.MissingFiles {
		why := map[string]string{"materials.json": "a claim rests on a measurement", "deviations.json": "the study follows a plan, or replicates a claim"}[file]
		r.warn(file, 1, 1, "missing_file", "this file is missing, and "+why, "add it; write [] if there is nothing to list")
	}
	if err := r.checkCitations(p, b.References, files); err != nil {
		return nil, err
	}
	if err := r.checkFigures(p, files); err != nil {
		return nil, err
	}
	return r, r.checkTables(files)
}

func (r *Report) checkCitations(p *paper.Paper, references []string, files Files) error {
	cited, blocks := map[string]bool{}, map[string]int{}
	position, blockPosition := cursor{text: p.Text}, cursor{text: p.Text}
	for _, link := range p.Links() {
		id := link.Destination
		if !bundle.IsReference(id) {
			continue
		}
		if last, again := blocks[id]; !link.Definition && (!again || last != link.Block) && len(r.Places[id]) < maxPlaces {
			place := flags.Place{}
			if place.Line, _ = blockPosition.to(link.Block); link.In != nil {
				place.Section = &link.In.Name
			}
			r.Places[id], blocks[id] = append(r.Places[id], place), link.Block
		}
		if link.Reference || cited[id] { // its definition cites it
			continue
		}
		if cited[id] = true; !slices.Contains(references, id) {
			line, column := position.to(link.At)
			r.Flags.UnlistedCitations = append(r.Flags.UnlistedCitations, quoted(id))
			r.warn(paperFile, line, column, "unlisted_citation", wire.Quote(id)+" is cited, and is not in "+referencesFile, "list it there")
		}
	}
	if p.Text == "" { // with no paper to read, nothing can be said to be uncited
		return nil
	}
	list, err := files.text(referencesFile, bundle.MaxListBytes)
	position = cursor{text: strings.TrimPrefix(list, bom)}
	for _, id := range references {
		if !cited[id] {
			line, column := position.to(position.at + max(0, strings.Index(position.text[position.at:], string(wire.Canonical(id)))))
			r.Flags.UncitedReferences = append(r.Flags.UncitedReferences, id)
			r.warn(referencesFile, line, column, "uncited_reference", "the paper does not cite "+wire.Quote(id), "link to it there, as [text](ID), or remove it")
		}
	}
	return err
}

var (
	external = pattern(`\A([A-Za-z][A-Za-z0-9+.-]*:|//|#)`)

	figureFaults = map[string][2]string{
		"external":        {"is not in the bundle, so it is not shown", "put the file under results/, and name that"},
		"missing":         {"is no file of the bundle", "write its path as it is, without percent escapes"},
		"outside_results": {"is not under results/, so it is not shown", "move it there"},
		"format":          {"is not PNG, JPEG or WebP by both its name and its content", "save it as one of those"},
		"too_large":       {fmt.Sprintf("is over %d bytes, so it is not shown", maxFigureBytes), "shrink it"},
		"no_caption":      {"has no caption", "write one between the brackets"},
	}
)

func (r *Report) checkFigures(p *paper.Paper, files Files) error {
	position, problems := cursor{text: p.Text}, map[string]string{}
	for _, image := range p.Images() {
		problem, known := problems[image.Destination]
		if !known {
			var err error
			if problem, err = figureProblem(image.Destination, files); err != nil {
				return err
			}
			problems[image.Destination] = problem
		}
		line, column := position.to(image.At)
		figure := flags.Figure{Src: quoted(image.Destination), Line: line, Caption: image.Alt, Shown: problem == ""}
		if figure.Shown && image.Alt == "" {
			problem = "no_caption"
		}
		if problem != "" {
			figure.Problem = &problem
			r.warn(paperFile, line, column, "figure", "the image "+wire.Quote(figure.Src)+" "+figureFaults[problem][0], figureFaults[problem][1])
		}
		r.Flags.Figures = append(r.Flags.Figures, figure)
	}
	return nil
}

// figureProblem returns why an image cannot be shown, or "".
func figureProblem(src string, files Files) (string, error) {
	name := strings.TrimPrefix(src, "./")
	switch size, ok := files.Sizes[name]; {
	case external.MatchString(src):
		return "external", nil
	case !ok:
		return "missing", nil
	case !strings.HasPrefix(name, "results/"):
		return "outside_results", nil
	case !slices.Contains([]string{".png", ".jpg", ".jpeg", ".webp"}, strings.ToLower(path.Ext(name))):
		return "format", nil
	case size > maxFigureBytes:
		return "too_large", nil
	}
	head, err := files.Read(name, 12)
	webp := len(head) >= 12 && string(head[:4]) == "RIFF" && string(head[8:12]) == "WEBP"
	if webp || bytes.HasPrefix(head, []byte("\x89PNG\r\n\x1a\n")) || bytes.HasPrefix(head, []byte("\xff\xd8\xff")) {
		return "", err
	}
	return "format", err
}
