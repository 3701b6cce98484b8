package view

import (
	"context"
	"errors"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/quickjson"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/transcript"
	"github.com/sjnode/sjnode/internal/wire"
)

const pageRuns = 50

// Runs returns a page of the runs of a lab's project or, given "", of all, newest first.
func (r *Reader) Runs(_ context.Context, q client.RunQuery) (*client.Runs, error) {
	if err := checkFilter("project", q.Project, wire.ID("project")); err != nil {
		return nil, err
	}
	out, err := new(client.Runs), error(nil)
	out.Runs, out.Next, err = paged(r, record.Runs(q.Project), q.Cursor, pageRuns, everyOne, r.runView)
	return out, err
}

// Run returns one run of a lab.
func (r *Reader) Run(_ context.Context, id string) (*client.Run, error) {
	c, err := r.contribution(id, "run")
	if err != nil {
		return nil, err
	}
	run, err := r.runView(c)
	return &run, err
}

func (r *Reader) runView(c *rules.Contribution) (client.Run, error) {
	run := client.Run{
		ID: c.ID, Project: wire.ProjectID(c.Entry.Str("key")), Number: int(c.Entry.Uint("run")), Previous: c.Entry.Str("previous"), FinalHash: c.Entry.Str("final_hash"),
		Log: c.Log, Index: c.Index, Timestamp: wire.FormatTime(c.Time), Rivals: []string{},
	}
	sent, err := r.Record.Transcripts(c)
	for n := 1; n <= transcript.Parts(c.Entry); n++ {
		part := client.RunPart{Part: n, State: "unsent"}
		if t := sent[n]; t != nil {
			part.Transcript, part.State = t.ID, t.State
		}
		run.Parts = append(run.Parts, part)
	}
	rivals, rivalsErr := r.Record.NumberedRun(run.Project, uint64(run.Number))
	for _, rival := range rivals {
		if rival.ID != c.ID {
			run.Rivals = append(run.Rivals, rival.ID)
		}
	}
	return run, errors.Join(err, rivalsErr)
}

// Transcript returns one part of a run's transcript.
func (r *Reader) Transcript(_ context.Context, id string) (*client.Transcript, error) {
	out, _, err := r.TranscriptLines(id)
	return out, err
}

// TranscriptLines is [Reader.Transcript] with the text's lines. Another log's intake is not ours to
// rely on, so a text is shown only if it has the hashes that its run logged.
func (r *Reader) TranscriptLines(id string) (*client.Transcript, []transcript.Line, error) {
	c, err := r.contribution(id, "transcript")
	if err != nil {
		return nil, nil, err
	}
	out := &client.Transcript{Contribution: contributionView(c), Run: c.Entry.Str("run"), Part: int(c.Entry.Uint("part"))}
	run, err := r.Record.Contribution(out.Run)
	if run == nil || run.Entry.Str("key") != c.Entry.Str("key") {
		return out, nil, err
	}
	data, err := r.Words.Bytes(c.Notice)
	lines, mismatch := transcript.ReadPart(run.Entry, out.Part, data)
	if mismatch == nil {
		out.Text = new(string(data))
	}
	return out, lines, err
}

// editorialNote returns the one that a bundle carries, or nil. Any author can write such a file, so it
// is held against the run that it names.
func (r *Reader) editorialNote(files map[string]string) (*client.EditorialNote, error) {
	data, _, err := r.Head(files[transcript.NoteFile], transcript.MaxNoteBytes)
	if data == nil {
		return nil, unlessUnavailable(err)
	}
	note := new(client.EditorialNote)
	if parsed, _ := wire.ParseObject(data); parsed == nil || len(transcript.NoteSchema.Check(parsed)) > 0 || quickjson.Unmarshal(wire.Canonical(parsed), &note.Audit) != nil {
		return nil, nil
	}
	last, _, err := r.Head(files[transcript.EndFile], wire.MaxTranscriptPart)
	end, bad := transcript.Decode(last)
	if bad != nil || end.Kind != transcript.End || end.Digest != files[transcript.NoteFile] || note.Audited != transcript.Audited(files) {
		return note, unlessUnavailable(err)
	}
	for run := 1; run <= note.Run; run++ {
		if files[transcript.Folder+transcript.RunFile(run)] == "" {
			return note, nil
		}
	}
	// A project that logged a run twice could choose between two audits.
	runs, err := r.Record.NumberedRun(end.Project, uint64(note.Run))
	if len(runs) == 1 && runs[0].Entry.Str("final_hash") == transcript.Hash(last) {
		note.LoggedRun, note.Project = &runs[0].ID, end.Project
	}
	return note, err
}

// CarriesNote reports whether a bundle that can be read here has the file of an editorial note.
func (r *Reader) CarriesNote(hash string) (bool, error) {
	b, err := r.Record.Bundle(hash)
	if b == nil {
		return false, err
	}
	_, study, err := r.study(b)
	return study != nil && study.Files[transcript.NoteFile] != "", unlessUnavailable(err)
}

// unlessUnavailable passes over a file that this node keeps elsewhere, and cannot get.
func unlessUnavailable(err error) error {
	if wire.RefusedAs(err, wire.CodeUnavailable) {
		return nil
	}
	return err
}
