package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"unicode/utf8"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxPart = 24 << 10 // bytes of a file, once hidden characters are written out
	// A source streams from the start, so a deep offset would be costly.
	maxOffset = bundle.MaxInlineFile
)

type fileInput struct {
	Bundle string `json:"bundle,omitempty" jsonschema:"the study's hash, with path"`
	Path   string `json:"path,omitempty" jsonschema:"such as paper.md or results/R1.json"`
	Digest string `json:"digest,omitempty" jsonschema:"the file's digest, in place of bundle and path"`
	Offset int    `json:"offset,omitempty" jsonschema:"the next_offset of an earlier result"`
}

type part struct {
	Digest string `json:"digest"`
	// Text is nil for a file that is not UTF-8 text.
	Text *string `json:"text"`
	// Next is nil at the end.
	Next  *int              `json:"next_offset"`
	Route string            `json:"download_route"`
	Files map[string]string `json:"files,omitempty"`
}

func (s server) file(ctx context.Context, in fileInput) (any, error) {
	if in.Digest != "" && in.Bundle == "" && in.Path == "" {
		return s.part(ctx, in.Digest, in.Offset)
	} else if in.Digest != "" || in.Bundle == "" || in.Path == "" {
		return nil, bad("give either bundle and path, or digest")
	}
	b, err := s.source.Bundle(ctx, in.Bundle)
	switch {
	case err != nil:
		return nil, err
	case len(b.Files) == 0:
		return nil, wire.Refuse(wire.CodeNotFound, "that study's files are %s", b.FilesState)
	case b.Files[in.Path] == "":
		return nil, wire.Refuse(wire.CodeNotFound, "that study has no file at that path; get_study lists them")
	}
	return s.part(ctx, b.Files[in.Path], in.Offset)
}

func (s server) report(ctx context.Context, in struct {
	Evidence string `json:"evidence" jsonschema:"the evidence digest of a verdict or a challenge, from get_claim"`
	Path     string `json:"path,omitempty" jsonschema:"report.md by default"`
	Offset   int    `json:"offset,omitempty" jsonschema:"the next_offset of an earlier result"`
}) (any, error) {
	data, err := s.read(ctx, in.Evidence, 0, bundle.MaxMapBytes)
	if err != nil {
		return nil, err
	}
	files, err := bundle.ParseEvidenceMap(data)
	if err != nil {
		return nil, bad("that digest is not of a verdict's evidence; use get_file for a plain file")
	}
	digest := files[cmp.Or(in.Path, "report.md")]
	if digest == "" {
		return map[string]any{"text": nil, "missing": "the evidence has no file at that path", "files": files}, nil
	}
	p, err := s.part(ctx, digest, in.Offset)
	if err == nil && in.Offset == 0 && len(data) <= 4<<10 { // a longer list could get the text cut
		p.Files = files
	}
	return p, err
}

func (s server) part(ctx context.Context, digest string, offset int) (*part, error) {
	if offset < 0 || offset > maxOffset {
		return nil, bad("give an offset from 0 to %d; download a larger file from /api/v1/files/{digest}", maxOffset)
	}
	data, err := s.read(ctx, digest, offset, maxPart+utf8.UTFMax)
	if err != nil {
		return nil, err
	}
	p := &part{Digest: digest, Route: "/api/v1/files/" + digest}
	p.Text, p.Next = fit(data, offset)
	return p, nil
}

// fit returns as much as one result holds of the bytes from an offset, if they are text, and where the rest starts.
func fit(data []byte, offset int) (text *string, next *int) {
	end := len(data)
	for end > maxPart || len(reveal(string(data[:end]))) > maxPart {
		end = min(maxPart, end*3/4)
		for i := 1; i < utf8.UTFMax && !utf8.RuneStart(data[end]); i++ {
			end--
		}
	}
	if utf8.Valid(data[:end]) && !bytes.Contains(data[:end], []byte{0}) {
		if text = new(string(data[:end])); end < len(data) {
			next = new(offset + end)
		}
	}
	return text, next
}

var errEnough = errors.New("enough has been read")

// A window keeps one range of what is written to it.
type window struct {
	skip, room int
	data       []byte
}

func (w *window) Write(p []byte) (int, error) {
	skipped := min(w.skip, len(p))
	kept := min(w.room, len(p)-skipped)
	w.skip, w.room, w.data = w.skip-skipped, w.room-kept, append(w.data, p[skipped:skipped+kept]...)
	if skipped+kept < len(p) {
		return skipped + kept, errEnough
	}
	return len(p), nil
}

func (s server) read(ctx context.Context, digest string, offset, most int) ([]byte, error) {
	w := &window{skip: offset, room: most}
	if err := s.source.DownloadFile(ctx, digest, w); err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	return w.data, nil
}
