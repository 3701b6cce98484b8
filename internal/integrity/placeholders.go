package integrity

import (
	"strings"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/bundle/paper"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol/flags"
)

const maxUnknownResults = 100

// UnknownResults warns of the first placeholders that name no declared result. The
// protocol has no flag for them, so only their author is told.
func UnknownResults(files Files) ([]flags.Warning, error) {
	text, err := files.text(paperFile, bundle.MaxPaperBytes)
	if err != nil {
		return nil, err
	}
	text = strings.TrimPrefix(text, bom)
	r, position, seen := new(Report), cursor{text: text}, map[string]bool{}
	documents, room := map[string]any{}, int64(bundle.MaxParsedBytes)
	for _, at := range paper.Placeholder.FindAllStringSubmatchIndex(text, -1) {
		name, why := text[at[2]:at[3]], ""
		if seen[name] || len(r.Warnings) == maxUnknownResults {
			continue
		}
		seen[name] = true
		path := bundle.ResultsFile(name)
		size, held := files.Sizes[path]
		if _, read := documents[path]; held && !read && size <= room {
			data, err := files.Read(path, size)
			if room -= size; err != nil {
				return nil, err
			}
			documents[path], _ = wire.Parse(data)
		}
		switch document, read := documents[path]; {
		case !strings.Contains(name, "."):
			why = "it names no member of a results file"
		case !held:
			why = "the bundle has no file " + wire.Quote(path)
		case read && document == nil:
			why = wire.Quote(path) + " is not a JSON object"
		case read:
			_, why = bundle.Resolve(document, name)
		}
		if why != "" {
			line, column := position.to(at[0])
			r.warn(paperFile, line, column, "unknown_result", "readers will see no value for "+wire.Quote(name)+": "+why, "correct the name, or declare that result")
		}
	}
	return r.Warnings, nil
}
