// Package transcript is the format in which a lab records its runs, and in which a study carries
// them. A transcript is JSON Lines. Each line holds the digest of the one before it, across runs
// too, so the digest of a run's last line stands for everything that its project has done.
package transcript

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/sjnode/sjnode/internal/wire"
)

// The kinds of line.
const (
	Start        = "start"        // the lab's stamp, and the run's settings
	Instructions = "instructions" // a system prompt
	Prompt       = "prompt"       // the lab, to the author
	Notebook     = "notebook"     // the author's own file, as it was handed over
	Message      = "message"      // the author's text, with what the reply cost
	Thought      = "thought"
	Command      = "command"
	Output       = "output" // of the command before it
	Call         = "call"   // of any other tool, or one that was not understood
	Result       = "result" // the lab's answer to that
	Installed    = "installed"
	Submission   = "submission" // the frozen files' digests, by path
	Findings     = "findings"   // of the checks that are done in code
	Question     = "question"   // the lab, to the reviewer
	Review       = "review"     // the reviewer's answer
	Letter       = "letter"
	Note         = "note"
	Unreviewed   = "unreviewed" // a first round that could not be held, and does not count
	End          = "end"
)

// MaxText is the most text in one line, so that a line fits in a part however it is escaped.
const MaxText = 128 << 10

// A Line is one thing that happened.
type Line struct {
	Run  int    `json:"run"`
	N    int    `json:"n"`    // from 1 in each run
	Prev string `json:"prev"` // the digest of the line before, or for the very first the project's ID
	Time string `json:"time"`
	Kind string `json:"kind"`

	Project string `json:"project,omitzero"` // in a run's first line and its last
	Nonce   string `json:"nonce,omitzero"`   // so that a transcript that was removed cannot be guessed from its digest
	Model   string `json:"model,omitzero"`
	Tool    string `json:"tool,omitzero"`
	Round   int    `json:"round,omitzero"`
	Digest  string `json:"digest,omitzero"` // of a note, or of what the reviewer was sent

	Exit *int `json:"exit,omitzero"`
	// Stop is why a reply or a run ended, or the limit that ended a command.
	Stop         string  `json:"stop,omitzero"`
	Seconds      float64 `json:"seconds,omitzero"`
	InputTokens  int     `json:"input_tokens,omitzero"`
	OutputTokens int     `json:"output_tokens,omitzero"`
	USD          float64 `json:"usd,omitzero"`
	// Bytes is how much a command printed, and Cut how much of that, or of a line that a crash tore, is not here.
	Bytes int64 `json:"bytes,omitzero"`
	Cut   int64 `json:"cut,omitzero"`
	// Withheld counts the identifiers that the lab took out of the text.
	Withheld int `json:"withheld,omitzero"`

	// More says that the text goes on in the next line.
	More bool   `json:"more,omitzero"`
	Text string `json:"text,omitzero"`
}

// Encode returns the line with its line break.
func (l Line) Encode() ([]byte, error) {
	data, err := json.Marshal(l)
	return append(data, '\n'), err
}

// Hash returns the digest of an encoded line, which leaves out its line break.
func Hash(line []byte) string { return wire.DigestBytes(bytes.TrimSuffix(line, []byte("\n"))) }

// Decode reads one line, without checking its place in a chain.
func Decode(line []byte) (l Line, err error) {
	if json.Unmarshal(line, &l) != nil || l.Kind == "" || bytes.ContainsFunc(line, wire.IsNoncharacter) {
		return l, errors.New("it is not a line of a transcript")
	}
	return l, nil
}

// Read reads whole lines of a run, the first of which follows prev, and returns the digest of the last.
func Read(data []byte, run int, prev string) (lines []Line, last string, err error) {
	for text := range bytes.Lines(data) {
		line, err := Decode(text)
		switch {
		case err != nil:
		case !bytes.HasSuffix(text, []byte("\n")):
			err = errors.New("it is cut short")
		case bytes.HasSuffix(text, []byte("\r\n")):
			err = errors.New("its line ending has been changed to CRLF, as Git and editors can do")
		case line.Prev != prev:
			err = errors.New("it does not hold the hash of what comes before it, so one of the two has been changed")
		case line.Run != run || len(lines) > 0 && line.N != lines[len(lines)-1].N+1:
			err = errors.New("it is numbered wrongly")
		}
		if err != nil {
			return nil, "", fmt.Errorf("line %d: %w", len(lines)+1, err)
		}
		lines, prev = append(lines, line), Hash(text)
	}
	return lines, prev, nil
}

// Join puts together each text that went on over several lines. One that a crash cut short keeps More.
func Join(lines []Line) (whole []Line) {
	for _, line := range lines {
		if n := len(whole) - 1; n >= 0 && whole[n].More && whole[n].Kind == line.Kind {
			whole[n].Text, whole[n].More = whole[n].Text+line.Text, line.More
		} else {
			whole = append(whole, line)
		}
	}
	return whole
}

// Split cuts a run between lines into the parts that members screen and keep. It also returns the
// digest of each one's last line.
func Split(data []byte) (parts [][]byte, hashes []string) {
	for len(data) > 0 {
		end := len(data)
		if end > wire.MaxTranscriptPart {
			if end = bytes.LastIndexByte(data[:wire.MaxTranscriptPart], '\n') + 1; end == 0 { // no lab writes such a line
				end = len(data)
			}
		}
		parts, hashes = append(parts, data[:end]), append(hashes, Hash(LastLine(data[:end])))
		data = data[end:]
	}
	return parts, hashes
}

// LastLine returns that of some whole lines.
func LastLine(data []byte) []byte {
	return data[bytes.LastIndexByte(bytes.TrimSuffix(data, []byte("\n")), '\n')+1:]
}

// Parts returns how many parts the run that an "x_lab_run" logs has.
func Parts(run wire.Object) int { return len(run.List("part_hashes")) + 1 }

// ReadPart reads a part, numbered from 1, if it is exactly what an "x_lab_run" logged the hashes of.
func ReadPart(run wire.Object, part int, data []byte) ([]Line, error) {
	if part < 1 || part > Parts(run) {
		return nil, fmt.Errorf("the run has no part %d", part)
	}
	hashes := append(append([]string{run.Str("previous")}, run.Strs("part_hashes")...), run.Str("final_hash"))
	lines, last, err := Read(data, int(run.Uint("run")), hashes[part-1])
	if err == nil && (len(lines) == 0 || last != hashes[part]) {
		return nil, errors.New("its last line does not have the hash that was logged")
	}
	return lines, err
}
