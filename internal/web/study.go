package web

import (
	"errors"
	"html/template"
	"maps"
	"slices"
	"strconv"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle/paper"
	"github.com/sjnode/sjnode/internal/clip"
	"github.com/sjnode/sjnode/internal/view"
	"github.com/sjnode/sjnode/internal/web/markup"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol/flags"
)

const (
	maxFiles   = 200
	maxFigures = 50
	maxAddenda = 20
	maxListed  = 50 // of anything else
)

type studyPage struct {
	*client.Bundle
	Manifest   wire.Object
	Claims     []view.Brief
	Paper      template.HTML
	Sections   []markup.Section
	References []wire.Object
	Checks     []verdict
	Flags      []string
	Flagged    bool   // whether the checks have run
	NoFlags    string // why they cannot, here
	Files      []file
	MoreFiles  int
	// Origin is this node's address, for the prompt.
	Origin string
}

type file struct {
	Path, Address string
	Size          int64 // -1 while the node lacks it
}

func (v *visit) study() (any, error) {
	b, err := v.reader.Bundle(v.request.Context(), v.request.PathValue("bundle"))
	if err != nil {
		return nil, err
	}
	p := &studyPage{Bundle: b, Origin: v.origin(), MoreFiles: max(0, len(b.Files)-maxFiles)}
	p.Manifest, _ = wire.ParseObject(b.Manifest)
	older := max(0, len(b.Addenda)-maxAddenda)
	b.Addenda, b.OlderAddenda = b.Addenda[older:], b.OlderAddenda+older
	var ids []string
	for _, c := range b.Claims {
		ids = append(ids, c.ClaimID)
	}
	if p.Claims, err = v.reader.Briefs(ids...); err != nil {
		return nil, err
	}
	reports := &reports{reader: v.reader}
	for _, check := range first(maxListed, b.CitationChecks) {
		p.Checks = append(p.Checks, reports.verdict(check.Verdict, ""))
	}
	found, unavailable, err := v.reader.Flags(b.Hash)
	p.NoFlags = unavailable
	if p.Flagged = found != nil; p.Flagged {
		p.Flags = describeFlags(found)
	}
	filesErr := v.listFiles(p)
	return p, errors.Join(err, reports.err, filesErr, v.renderPaper(p))
}

// origin prefers the address in the federation file to one that the request made up.
func (v *visit) origin() string {
	for _, m := range v.Federation.Members {
		if m.Self && m.URL != "" {
			return m.URL
		}
	}
	if v.request.TLS != nil || v.request.Header.Get("X-Forwarded-Proto") == "https" {
		return "https://" + v.request.Host
	}
	return "http://" + v.request.Host
}

func (v *visit) listFiles(p *studyPage) error {
	for _, path := range first(maxFiles, slices.Sorted(maps.Keys(p.Bundle.Files))) {
		_, size, err := v.reader.Head(p.Bundle.Files[path], 0)
		if err != nil {
			return err
		}
		p.Files = append(p.Files, file{path, fileAddress(p.Hash, "files", path), size})
	}
	return nil
}

func (v *visit) renderPaper(p *studyPage) error {
	files, figures := p.Bundle.Files, 0
	data, size, err := v.reader.Head(files["paper.md"], paper.MaxBytes)
	if size < 0 || err != nil {
		return err
	}
	shelf := v.reader.Shelf(files)
	p.Paper, p.Sections = markup.Paper(data, markup.Study{
		Result: shelf.Result,
		File: func(path string) string {
			if files[path] == "" {
				return ""
			}
			return fileAddress(p.Hash, "files", path)
		},
		Figure: func(path string) string {
			if figures++; figures > maxFigures {
				return ""
			}
			kind, kindErr := figureKind(v.reader, path, files[path])
			if wire.RefusedAs(kindErr, wire.CodeUnavailable) {
				return fileAddress(p.Hash, "figures", path) // which checks it when it is at hand
			}
			if err = errors.Join(err, kindErr); kind == "" {
				return ""
			}
			return fileAddress(p.Hash, "figures", path)
		},
	})
	p.Title = shelf.Fill(p.Title)
	p.Sections = first(maxListed, p.Sections)
	references, _ := shelf.JSON("references.json").([]any)
	for _, item := range first(1000, references) {
		if reference, ok := item.(wire.Object); ok {
			p.References = append(p.References, reference)
		}
	}
	return errors.Join(err, shelf.Err)
}

var figureProblems = map[string]string{
	"external": "is outside the bundle", "missing": "is not in the bundle", "outside_results": "is not under results/",
	"format": "is not PNG, JPEG or WebP", "too_large": "is too large to show", "no_caption": "has no caption",
}

// describeFlags says in sentences what the mechanical checks found.
func describeFlags(f *flags.Integrity) (all []string) {
	add := func(text string) { all = append(all, clip.After(text, 400)) }
	for _, t := range f.Data {
		if t.Column != nil {
			add("In " + t.Path + ", the first digits of the column " + *t.Column + " stray from Benford’s law.")
		} else {
			add("In " + t.Path + ", " + count(t.Duplicates, "row repeats", "rows repeat") + " an earlier one.")
		}
	}
	for _, figure := range f.Figures {
		if figure.Problem != nil {
			add("The figure " + figure.Src + " " + figureProblems[*figure.Problem] + ".")
		}
	}
	each := func(items []string, before, after string) {
		for _, item := range items {
			add(before + item + after)
		}
	}
	each(f.MissingSections, "The paper has no ", " section.")
	each(f.MissingFiles, "The bundle has no ", ".")
	each(f.UncitedReferences, "The reference ", " is never cited.")
	each(f.UnlistedCitations, "The citation ", " is not among the references.")
	for _, n := range f.OrphanNumbers {
		add("In " + n.Section + ", “" + n.Number + "” is typed in, and is not a declared result (line " + strconv.Itoa(n.Line) + " of paper.md).")
	}
	for _, s := range f.Skipped {
		add(s.Path + " was not examined in full: " + s.Cause + ".")
	}
	if len(all) > maxListed {
		return append(all[:maxListed], "And "+count(len(all)-maxListed, "more flag.", "more flags."))
	}
	return all
}
