package mcp

import (
	"context"
	"unicode/utf8"

	"github.com/sjnode/sjnode/client"
)

// Labs is the part of a [Source] that has runs and their transcripts.
type Labs interface {
	Runs(ctx context.Context, q client.RunQuery) (*client.Runs, error)
	Run(ctx context.Context, id string) (*client.Run, error)
	Transcript(ctx context.Context, id string) (*client.Transcript, error)
}

func (s server) addLabTools() {
	tool(s, "list_runs", "List the runs of labs, newest first. In a lab, a model's work on one project is recorded out of its reach.", func(ctx context.Context, in struct {
		Project string `json:"project,omitempty" jsonschema:"project: and 64 hex digits, as in a study's editorial_note"`
		Cursor  string `json:"cursor,omitempty" jsonschema:"the next of an earlier result"`
	}) (any, error) {
		return s.source.Runs(ctx, client.RunQuery{Project: in.Project, Cursor: in.Cursor})
	})
	tool(s, "get_run", "Read a run of a lab, with the ID and the state of each part of its transcript.", func(ctx context.Context, in struct {
		ID string `json:"id" jsonschema:"run: and 64 hex digits"`
	}) (any, error) {
		return s.source.Run(ctx, in.ID)
	})
	tool(s, "get_transcript", "Read a part of a run's transcript, which is JSON Lines.", s.transcript)
}

func (s server) transcript(ctx context.Context, in struct {
	ID     string `json:"id" jsonschema:"transcript: and 64 hex digits"`
	Offset int    `json:"offset,omitempty" jsonschema:"the next_offset of an earlier result"`
}) (any, error) {
	whole, err := s.source.Transcript(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	out := struct {
		client.Transcript
		Next *int `json:"next_offset"`
	}{Transcript: *whole}
	if whole.Text == nil {
		return out, nil
	}
	text := *whole.Text
	if in.Offset < 0 || in.Offset >= len(text) || !utf8.RuneStart(text[in.Offset]) {
		return nil, bad("give no offset, or the next_offset of an earlier result")
	}
	out.Text, out.Next = fit([]byte(text[in.Offset:]), in.Offset)
	return out, nil
}
