package web

import (
	"errors"
	"strings"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/bundle/paper"
	"github.com/sjnode/sjnode/internal/view"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxJSONBytes  = 8 << 20 // of one study's files, for one page
	maxJSONFiles  = 100
	maxResultText = 200
	// A title is filled in before it is cut, since a value can be shorter than its name.
	maxTitleSource = 2 * maxTitle
)

// A shelf reads one study's JSON files for one page, within a budget.
type shelf struct {
	reader *view.Reader
	files  map[string]string
	parsed map[string]any
	values map[string]string
	spent  int64
	err    error
}

func (v *visit) shelf(files map[string]string) *shelf {
	return &shelf{reader: v.reader, files: files, parsed: map[string]any{}, values: map[string]string{}}
}

// json returns nil for a file that is absent, malformed or over the budget.
func (s *shelf) json(path string) any {
	value, known := s.parsed[path]
	if known || s.files[path] == "" || len(s.parsed) == maxJSONFiles {
		return value
	}
	_, size, err := s.reader.Head(s.files[path], 0)
	if size >= 0 && s.spent+size <= maxJSONBytes {
		var data []byte
		s.spent += size
		data, _, err = s.reader.Head(s.files[path], size)
		value, _ = wire.Parse(data)
	}
	s.parsed[path], s.err = value, errors.Join(s.err, err)
	return value
}

// fill puts declared values in place of a title's placeholders.
func (s *shelf) fill(title string) string {
	return paper.Placeholder.ReplaceAllStringFunc(clip(maxTitleSource, title), func(placeholder string) string {
		if value, ok := s.result(paper.Placeholder.FindStringSubmatch(placeholder)[1]); ok {
			return value
		}
		return placeholder
	})
}

// result returns a declared value as readers are shown it.
func (s *shelf) result(name string) (string, bool) {
	if text, known := s.values[name]; known || !strings.Contains(name, ".") { // without a dot, it is no result's name
		return text, known
	}
	value, why := bundle.Resolve(s.json(bundle.ResultsFile(name)), name)
	if why != "" {
		return "", false
	}
	text, ok := value.(string)
	if !ok && s.spent > 2*maxJSONBytes { // many names can reach the same large value
		return "", false
	} else if !ok {
		text = string(wire.Canonical(value))
		s.spent += int64(max(0, len(text)-maxResultText))
	}
	s.values[name] = clip(maxResultText, text)
	return s.values[name], true
}
