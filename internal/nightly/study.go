package nightly

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/bundle/paper"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/wire"
)

// The desk reads so much of one study, and gives the models so much of each declared result.
const (
	maxStudyBytes = 16 << 20
	maxResult     = 200 // characters
)

// A study is what the writer and the checker are given. The claims' statuses are not in it: they
// change, so the article's page shows them as they are.
type study struct {
	Paper  string   `json:"paper"`
	Claims []string `json:"claims"`
}

var errTooLarge = unfit{fmt.Errorf("its paper, claims and results are over %d bytes", maxStudyBytes)}

// A tray takes a study's files, up to its room.
type tray struct {
	data []byte
	room int
}

func (t *tray) Write(p []byte) (int, error) {
	if t.room -= len(p); t.room < 0 {
		return 0, io.ErrShortWrite
	}
	t.data = append(t.data, p...)
	return len(p), nil
}

func readStudy(ctx context.Context, dir, hash string) (*study, error) {
	api, _ := client.New(local.URL) // a constant, and valid
	api.HTTP = local.Client(dir)
	if err := (node{client: api.HTTP, base: local.URL}).call(ctx, "/api/v1/articles/"+hash, nil, new(any)); err == nil {
		return nil, unfit{fmt.Errorf(`the study has an article; to replace it, first run "sjnode admin remove-article %s"`, hash)}
	} else if !refusedAs(err, wire.CodeNotFound) {
		return nil, err
	}
	b, err := api.Bundle(ctx, hash)
	switch refusal, _ := errors.AsType[*client.Error](err); {
	case refusal != nil && refusal.Status == http.StatusNotFound:
		return nil, notYet{err}
	case err != nil:
		return nil, err
	case b.Retracted || b.FilesState == client.FilesWithdrawn:
		return nil, unfit{errors.New("the study has been withdrawn or retracted")}
	case b.Files["paper.md"] == "":
		return nil, notYet{errors.New("the node cannot show the study's files yet")}
	}
	files, parsed, filled := &tray{room: maxStudyBytes}, map[string]any{}, map[string]string{}
	read := func(path string) []byte {
		if files.data = nil; b.Files[path] != "" && err == nil {
			err = api.DownloadFile(ctx, b.Files[path], files)
		}
		return files.data
	}
	value := func(path string) any {
		if _, known := parsed[path]; !known {
			parsed[path], _ = wire.Parse(read(path))
		}
		return parsed[path]
	}
	result := func(placeholder string) string {
		name := paper.Placeholder.FindStringSubmatch(placeholder)[1]
		if _, known := filled[name]; !known && files.room >= 0 {
			found, why := bundle.Resolve(value(bundle.ResultsFile(name)), name)
			text, isText := found.(string)
			if why != "" {
				text = placeholder
			} else if !isText {
				text = string(wire.Canonical(found))
			}
			filled[name], files.room = clip(text, maxResult), files.room-len(text) // many names can reach one large value
		}
		return filled[name]
	}
	s := &study{Paper: paper.Placeholder.ReplaceAllStringFunc(string(read("paper.md")), result)}
	claims, _ := value("claims.json").([]any)
	for _, claim := range claims {
		if claim, ok := claim.(wire.Object); ok {
			s.Claims = append(s.Claims, paper.Placeholder.ReplaceAllStringFunc(claim.Str("statement"), result))
		}
	}
	if files.room < 0 {
		return nil, errTooLarge
	} else if err != nil { // one study's missing file must not stop the desk for good
		return nil, notYet{fmt.Errorf("reading the study's files: %w", err)}
	}
	return s, nil
}
