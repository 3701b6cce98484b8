package view

import (
	"errors"
	"strings"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/bundle/paper"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxJSONBytes  = 8 << 20 // for one shelf
	maxJSONFiles  = 100
	maxResultText = 200
	// A title is filled in before it is cut, since a value can be shorter than its name.
	maxTitleSource = 600
)

// A Shelf reads one study's JSON files for one answer, within a budget.
type Shelf struct {
	// Err is what went wrong in reading them.
	Err error

	reader *Reader
	files  map[string]string
	parsed map[string]any
	values map[string]string
	atHand bool // it waits for no file that a quota has left out
	spent  *int64
}

// Shelf returns one for a study's digests by path.
func (r *Reader) Shelf(files map[string]string) *Shelf {
	return &Shelf{reader: r, files: files, parsed: map[string]any{}, values: map[string]string{}, spent: new(int64)}
}

// JSON returns nil for a file that is absent, malformed or over the budget.
func (s *Shelf) JSON(path string) any {
	value, known := s.parsed[path]
	if known || s.files[path] == "" || len(s.parsed) == maxJSONFiles || s.atHand && !s.reader.Archive.Public.Has(s.files[path]) {
		return value
	}
	_, size, err := s.reader.Head(s.files[path], 0)
	if size >= 0 && *s.spent+size <= maxJSONBytes {
		var data []byte
		*s.spent += size
		data, _, err = s.reader.Head(s.files[path], size)
		value, _ = wire.Parse(data)
	}
	s.parsed[path], s.Err = value, errors.Join(s.Err, err)
	return value
}

// Fill puts declared values in place of a title's placeholders.
func (s *Shelf) Fill(title string) string {
	title, _ = cut(title, maxTitleSource)
	return paper.Placeholder.ReplaceAllStringFunc(title, func(placeholder string) string {
		if value, ok := s.Result(paper.Placeholder.FindStringSubmatch(placeholder)[1]); ok {
			return value
		}
		return placeholder
	})
}

// Result returns a declared value as readers are shown it.
func (s *Shelf) Result(name string) (string, bool) {
	if text, known := s.values[name]; known || !strings.Contains(name, ".") { // without a dot, it is no result's name
		return text, known
	}
	value, why := bundle.Resolve(s.JSON(bundle.ResultsFile(name)), name)
	if why != "" {
		return "", false
	}
	text, ok := value.(string)
	if !ok && *s.spent > 2*maxJSONBytes { // many names can reach the same large value
		return "", false
	} else if !ok {
		text = string(wire.Canonical(value))
		*s.spent += int64(max(0, len(text)-maxResultText))
	}
	s.values[name], _ = cut(text, maxResultText)
	return s.values[name], true
}

// Titles are those of one answer. They share one budget for reading declared results.
type Titles struct {
	reader *Reader
	spent  int64
}

// Titles returns a fresh budget, which is not safe for concurrent use.
func (r *Reader) Titles() *Titles { return &Titles{reader: r} }

// Of returns a bundle's title with its declared results, or "" unless it is open and this node may show it.
func (t *Titles) Of(hash string) (string, error) {
	b, err := t.reader.Record.Bundle(hash)
	if b == nil || err != nil {
		return "", err
	}
	return t.of(b)
}

func (t *Titles) of(b *rules.Bundle) (string, error) {
	title, err := t.reader.Archive.Title(b)
	if err != nil || !strings.Contains(title, "{{") {
		return title, err
	}
	files, err := t.reader.Files(b.Hash)
	if err != nil {
		return "", err
	}
	return t.fill(title, files)
}

func (t *Titles) fill(title string, files map[string]string) (string, error) {
	if !strings.Contains(title, "{{") {
		return title, nil
	}
	shelf := t.reader.Shelf(files)
	shelf.atHand, shelf.spent = true, &t.spent
	title = shelf.Fill(title)
	return title, unlessUnavailable(shelf.Err)
}
