package lab

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/sjnode/sjnode/internal/clip"
	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/transcript"
	"github.com/sjnode/sjnode/internal/wire"
)

// A recorder appends to one run's transcript. It is a file of this process alone, with no socket and
// no name that a sandbox can see.
type recorder struct {
	*record
	file   *os.File
	censor *censor
	// err is the first failure to write. Nothing is written after it, and no command is run.
	err error
}

func (p *Project) recorder(r *record, flag int) (*recorder, error) {
	file, err := os.OpenFile(p.path(transcriptDir, transcript.RunFile(r.number)), os.O_WRONLY|os.O_APPEND|flag, 0o600)
	if err != nil {
		return nil, err
	}
	rec := &recorder{record: r, file: file, censor: p.censor()}
	// A line that a crash tore was never acted on, and no line holds its hash.
	if err := errors.Join(file.Truncate(r.size), durable.SyncDir(p.path(transcriptDir))); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return rec, nil
}

// begin starts the next run's transcript.
func (p *Project) begin(settings string) (*recorder, error) {
	r := &record{number: len(p.history) + 1, previous: p.ID}
	if r.number > 1 {
		r.previous = p.history[r.number-2].last
	}
	r.last = r.previous
	rec, err := p.recorder(r, os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	p.history = append(p.history, r)
	rec.write(transcript.Line{Kind: transcript.Start, Project: p.ID, Nonce: rand.Text(), Model: p.Settings.Author.Name, Text: settings})
	return rec, nil
}

// recover ends the last run if a crash left it open.
func (p *Project) recover() error {
	n := len(p.history)
	if n == 0 || p.history[n-1].ended() {
		return nil
	}
	if p.history[n-1].count == 0 { // it never began
		p.history = p.history[:n-1]
		return os.Remove(p.path(transcriptDir, transcript.RunFile(n)))
	}
	rec, err := p.recorder(p.history[n-1], 0)
	if err != nil {
		return err
	}
	return rec.close(transcript.Line{Stop: Crashed, Cut: rec.torn})
}

// write stamps a line, and returns once it is on the disk. It returns the text as it was recorded,
// which is all that a model may be shown.
func (r *recorder) write(line transcript.Line) string {
	// The texts in these have been censored, and their own words, such as "major", could be names.
	if line.Kind != transcript.Note && line.Kind != transcript.Letter {
		line.Text, line.Withheld = r.censor.apply(line.Text)
	}
	line.Model, _ = r.censor.apply(line.Model)
	line.Tool, _ = r.censor.apply(clip.Bytes(line.Tool, 100))
	line.Run, line.N, line.Prev, line.Time = r.number, r.count+1, r.last, wire.FormatTime(time.Now())
	var data []byte
	piece, rest := line, line.Text
	for {
		piece.Text = clip.Prefix(rest, transcript.MaxText)
		rest = rest[len(piece.Text):]
		piece.More = rest != ""
		encoded, err := piece.Encode()
		r.err, data = errors.Join(r.err, err), append(data, encoded...)
		if piece = (transcript.Line{Run: line.Run, N: piece.N + 1, Prev: transcript.Hash(encoded), Time: line.Time, Kind: line.Kind}); rest == "" {
			break
		}
	}
	if r.err == nil {
		if _, r.err = r.file.Write(data); r.err == nil {
			r.err = r.file.Sync()
		}
	}
	if r.err == nil {
		r.lines, r.count, r.last, r.size = append(r.lines, line), piece.N-1, piece.Prev, r.size+int64(len(data))
	}
	return line.Text
}

// close writes the last line, which holds the digest of the run's note if it has one.
func (r *recorder) close(end transcript.Line) error {
	if note := r.note(); note != "" {
		end.Digest = wire.DigestBytes([]byte(note))
	}
	end.Kind, end.Project = transcript.End, r.lines[0].Project
	if r.write(end); r.err != nil {
		return errors.Join(fmt.Errorf("cannot write the transcript; the next run will end this one: %w", r.err), r.file.Close())
	}
	err := errors.Join(r.file.Chmod(0o400), r.file.Close())
	data, readErr := os.ReadFile(r.file.Name())
	_, r.hashes = transcript.Split(data)
	r.torn = 0
	return errors.Join(err, readErr)
}
