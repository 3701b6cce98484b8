package lab

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sjnode/sjnode/internal/transcript"
	"github.com/sjnode/sjnode/internal/wire"
)

// A record is one run's transcript.
type record struct {
	number         int
	previous, last string            // the hashes before its first line, and of its last
	lines          []transcript.Line // with long texts joined
	count          int               // of lines as they are written
	size, torn     int64             // the bytes of whole lines, and those that a crash left after them
	hashes         []string          // of its parts, once it has ended
}

// A history is a project's runs, from the first.
type history []*record

func readRecord(data []byte, number int, previous string) (*record, error) {
	whole := data[:bytes.LastIndexByte(data, '\n')+1]
	lines, last, err := transcript.Read(whole, number, previous)
	r := &record{
		number: number, previous: previous, last: last, lines: transcript.Join(lines), count: len(lines), size: int64(len(whole)), torn: int64(len(data) - len(whole)),
	}
	_, r.hashes = transcript.Split(whole)
	return r, err
}

func readHistory(dir, project string) (h history, _ error) {
	names, err := fs.Glob(os.DirFS(dir), "run-*.jsonl")
	previous := project
	for number := 1; number <= len(names) && err == nil; number++ {
		path := filepath.Join(dir, transcript.RunFile(number))
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("a transcript is missing; restore it: %w", err)
		}
		r, err := readRecord(data, number, previous)
		if err == nil && (r.ended() && r.torn > 0 || !r.ended() && number < len(names)) {
			err = fmt.Errorf("line %d should be the run's end", r.count)
		}
		if err != nil {
			return nil, fmt.Errorf("%s is not as the lab wrote it; restore it: %w", path, err)
		}
		h, previous = append(h, r), r.last
	}
	return h, err
}

func (r *record) ended() bool { return len(r.lines) > 0 && r.end().Kind == transcript.End }

func (r *record) end() transcript.Line { return r.lines[len(r.lines)-1] }

// note returns the text of the one that the run wrote, or "".
func (r *record) note() string {
	if i := slices.IndexFunc(r.lines, func(l transcript.Line) bool { return l.Kind == transcript.Note && !l.More }); i >= 0 {
		return r.lines[i].Text
	}
	return ""
}

func (r *record) tally(kind string) (lines int, dollars float64) {
	for _, line := range r.lines {
		if dollars += line.USD; line.Kind == kind {
			lines++
		}
	}
	return lines, dollars
}

func (h history) each(yield func(transcript.Line) bool) {
	for _, r := range h {
		for _, line := range r.lines {
			if !yield(line) {
				return
			}
		}
	}
}

// A standing is where the review of a paper is. A letter stays open until a note closes it, so the
// author cannot get a second first round by waiting for another run.
type standing struct {
	submitted *transcript.Line // and not yet reviewed
	letter    string
	found     string // by the code, in the first round
	// answered is the letter that the last note closed, or "".
	answered string
}

func (s standing) round() int {
	if s.letter != "" {
		return 2
	}
	return 1
}

func (h history) standing() (s standing) {
	for line := range h.each {
		switch {
		case line.More: // a crash cut it short, so nothing followed from it
		case line.Kind == transcript.Submission:
			s.submitted = &line
		case line.Kind == transcript.Findings && line.Round == 1:
			s.found = line.Text
		case line.Kind == transcript.Unreviewed:
			s.submitted = nil
		case line.Kind == transcript.Letter:
			s.submitted, s.letter = nil, line.Text
		case line.Kind == transcript.Note:
			s = standing{answered: s.letter}
		}
	}
	return s
}

// runID returns the ID that a run has on the logs.
func (p *Project) runID(r *record) string {
	return wire.ContentID("run", wire.Object{
		"type": "x_lab_run", "key": p.key.Public(), "run": float64(r.number), "previous": r.previous,
		"part_hashes": wire.Strings(r.hashes[:max(0, len(r.hashes)-1)]), "final_hash": r.last,
	})
}
