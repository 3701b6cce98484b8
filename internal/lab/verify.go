package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/transcript"
	"github.com/sjnode/sjnode/internal/wire"
)

const maxRunBytes = wire.MaxParts * wire.MaxTranscriptPart

// A Study is a bundle's digests by path, and a way to read each file.
type Study struct {
	files bundle.Files
	read  func(path string) ([]byte, error)
}

var errTooLarge = fmt.Errorf("it is over %d bytes, which no file of a lab is", maxRunBytes)

// Folder returns the study in a folder, such as one that was downloaded.
func Folder(dir string) (*Study, error) {
	folder, _, err := bundle.LoadFolder(dir)
	if err != nil {
		return nil, err
	}
	return &Study{folder.Files, func(path string) ([]byte, error) {
		if folder.Sizes[path] > maxRunBytes {
			return nil, errTooLarge
		}
		return folder.Read(path, maxRunBytes)
	}}, nil
}

// Published returns an opened study. It believes the node in nothing: the paths must give the hash,
// and each file its digest.
func Published(ctx context.Context, api *client.Client, hash string) (*Study, error) {
	b, err := api.Bundle(ctx, hash)
	switch {
	case err != nil:
		return nil, err
	case b.FilesState != client.FilesComplete:
		return nil, fmt.Errorf("the study's files are %s at this node", wire.Printable(b.FilesState))
	case bundle.Files(b.Files).Hash() != hash:
		return nil, errors.New("the node lists files that are not this study's; ask another member")
	}
	return &Study{b.Files, func(path string) ([]byte, error) {
		var data bounded
		err := api.DownloadFile(ctx, b.Files[path], &data)
		return data, err
	}}, nil
}

type bounded []byte

func (b *bounded) Write(p []byte) (int, error) {
	if len(*b)+len(p) > maxRunBytes {
		return 0, errTooLarge
	}
	*b = append(*b, p...)
	return len(p), nil
}

// A Verification is what [Verify] found. It stops at the first problem.
type Verification struct {
	OK      bool   `json:"ok"`
	Problem string `json:"problem,omitempty"`
	Project string `json:"project,omitempty"`
	// Runs are those that were found to be as they were logged.
	Runs []VerifiedRun `json:"runs"`
	// Note is set if all is well.
	Note *client.Audit `json:"note,omitempty"`
}

// A VerifiedRun is a run whose final hash is on the logs.
type VerifiedRun struct {
	Number    int    `json:"number"`
	ID        string `json:"id"`
	FinalHash string `json:"final_hash"`
	Lines     int    `json:"lines"`
	// Ended is the lab's word. Logged is the earliest receipt's time, and Receipts how many logs hold the hash.
	Ended    string `json:"ended"`
	Logged   string `json:"logged"`
	Receipts int    `json:"receipts"`
}

// Verify checks that a study's transcript is the one whose hashes the members logged, under their
// keys, and that its note, its letter and its other files are those which that transcript records.
// The error is for a check that could not be made.
func Verify(ctx context.Context, study *Study, api *client.Client, logKeys []string) (*Verification, error) {
	v := &Verification{Runs: []VerifiedRun{}}
	err := v.check(ctx, study, api, logKeys)
	if errors.As(err, new(unusable)) || errors.Is(err, errTooLarge) {
		v.Problem, err = err.Error(), nil
	}
	v.OK = v.Note != nil
	return v, err
}

func (s *Study) need(path string) ([]byte, error) {
	if s.files[path] == "" {
		return nil, unusablef("the study has no %s", path)
	}
	return s.read(path)
}

func (v *Verification) check(ctx context.Context, study *Study, api *client.Client, logKeys []string) error {
	data, err := study.need(transcript.NoteFile)
	if err != nil {
		return err
	}
	var note client.Audit
	if parsed, _ := wire.ParseObject(data); parsed == nil || len(transcript.NoteSchema.Check(parsed)) > 0 || json.Unmarshal(wire.Canonical(parsed), &note) != nil {
		return unusablef("%s is not a lab's note", transcript.NoteFile)
	}
	if data, err = study.need(transcript.EndFile); err != nil {
		return err
	}
	end, err := transcript.Decode(data)
	if err != nil || !wire.IsID("project", end.Project) {
		return unusablef("%s is not the end of a lab's run", transcript.EndFile)
	}
	v.Project = end.Project
	logged, err := loggedRuns(ctx, api, v.Project)
	if err != nil {
		return err
	}
	var h history
	expected := map[string]string{}
	for number, previous := 1, v.Project; number <= note.Run; number++ {
		path := transcript.Folder + transcript.RunFile(number)
		if data, err = study.need(path); err != nil {
			return err
		}
		r, err := readRecord(data, number, previous)
		if err != nil {
			return unusablef("%s, %w", path, err)
		}
		if !r.ended() || r.torn > 0 {
			return unusablef("%s does not stop at the run's last line", path)
		}
		if err := v.checkLogged(ctx, r, logged[number], api, logKeys); err != nil {
			return err
		}
		h, previous, expected[path] = append(h, r), r.last, study.files[path]
	}
	for path, content := range h.labFiles(data) {
		expected[path] = wire.DigestBytes(content)
	}
	for _, path := range slices.Concat(slices.Sorted(maps.Keys(expected)), slices.Sorted(maps.Keys(study.files))) {
		if strings.HasPrefix(path, transcript.Folder) && expected[path] != study.files[path] {
			return unusablef("%s is not as the transcript records it", wire.Printable(path))
		}
	}
	if transcript.Audited(study.files) != note.Audited {
		return unusablef("the study's files are not those that were frozen for the reviewer")
	}
	if err := study.checkAuthor(h[0].lines[0].Model); err != nil {
		return err
	}
	v.Note = &note
	return nil
}

// checkAuthor holds the manifest, which no frozen digest covers, to the model that the lab stamped.
func (s *Study) checkAuthor(model string) error {
	data, err := s.need(manifestFile)
	if err != nil {
		return err
	}
	manifest, _ := wire.ParseObject(data)
	named := manifest.Strs("models")
	if manifest.Str("written_by") != "agent" || len(named) != 1 || named[0] != model && !strings.Contains(model, withheld) {
		return unusablef("the manifest names another author than the transcript's, which is %s", wire.Quote(model))
	}
	return nil
}

// loggedRuns returns a project's by their numbers.
func loggedRuns(ctx context.Context, api *client.Client, project string) (map[int][]client.Run, error) {
	runs := map[int][]client.Run{}
	for cursor, pages := "", 0; pages < wire.MaxRuns; pages++ {
		page, err := api.Runs(ctx, client.RunQuery{Project: project, Cursor: cursor})
		if err != nil {
			return nil, err
		}
		for _, run := range page.Runs {
			runs[run.Number] = append(runs[run.Number], run)
		}
		if page.Next == nil {
			return runs, nil
		}
		cursor = *page.Next
	}
	return nil, errors.New("the node lists runs without end; ask another member")
}

// checkLogged goes by the signed receipts, and not by what the node says that they hold.
func (v *Verification) checkLogged(ctx context.Context, r *record, logged []client.Run, api *client.Client, logKeys []string) error {
	if len(logged) != 1 {
		return unusablef("run %d of the project is logged %d times, as far as this node knows, and should be once", r.number, len(logged))
	}
	proof, err := api.Proof(ctx, logged[0].Log, logged[0].Index)
	if err != nil {
		return err
	}
	if err := proof.Verify(logKeys); err != nil {
		return unusablef("the receipts of run %d do not verify: %w", r.number, err)
	}
	leaf, _ := wire.ParseObject(proof.Entry.Leaf)
	switch entry := leaf.Obj("entry"); {
	case entry.Type() != "x_lab_run" || wire.ProjectID(entry.Str("key")) != v.Project || entry.Uint("run") != uint64(r.number):
		return unusablef("the receipts that the node gave for run %d are for something else", r.number)
	case entry.Str("final_hash") != r.last:
		return unusablef("the transcript of run %d ends in the hash %s, but %s was logged, so it has been changed", r.number, r.last, wire.Printable(entry.Str("final_hash")))
	default:
		v.Runs = append(v.Runs, VerifiedRun{r.number, wire.ContentID("run", entry), r.last, r.count, r.end().Time, proof.Claimed, len(proof.Receipts)})
	}
	return nil
}
