package lab

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/clip"
	"github.com/sjnode/sjnode/internal/transcript"
)

// The largest files that the reviewer is given.
const (
	maxCodeFile  = 1 << 20
	maxOtherFile = 32 << 10
)

// A piece is something for the reviewer to read: a heading of the lab's, over another's text.
type piece struct{ place, about, text string }

func (p piece) String() string {
	if p.text == "" {
		return "[" + p.place + p.about + "]\n"
	}
	return "[" + p.place + p.about + "]\n" + quoted("| ", p.text)
}

// transcriptPieces are all that the author saw and did. What reviewers were asked and answered is left out,
// since each starts afresh, and is given the open letter.
func transcriptPieces(h history) (pieces []piece) {
	for line := range h.each {
		if line.Kind == transcript.Question || line.Kind == transcript.Review || line.Kind == transcript.Findings ||
			line.Round > 0 && (line.Kind == transcript.Thought || line.Kind == transcript.Instructions) {
			continue
		}
		about := ": " + line.Kind
		if line.Tool != "" {
			about += fmt.Sprintf(" %q", line.Tool)
		}
		if line.Exit != nil {
			about += fmt.Sprint(", exit code ", *line.Exit)
		}
		if line.Stop != "" && line.Stop != "done" && line.Stop != "called" {
			about += ", stopped: " + line.Stop
		}
		if line.Cut > 0 {
			about += fmt.Sprintf(", %d bytes not recorded", line.Cut)
		}
		pieces = append(pieces, piece{fmt.Sprintf("run %d, line %d", line.Run, line.N), about, line.Text})
	}
	return pieces
}

// filePieces are a paper's other files. Data may be any size, so only code that is left out is a gap in the audit.
func filePieces(f *frozen) (pieces []piece, gaps []client.AuditItem) {
	for _, path := range f.paths() {
		if slices.Contains(headFiles, path) {
			continue
		}
		isCode := strings.HasPrefix(path, "code/") || strings.HasPrefix(path, "proofs/")
		next := piece{place: fmt.Sprintf("the file %q", path)}
		if f.Sizes[path] <= maxOtherFile || isCode && f.Sizes[path] <= maxCodeFile {
			next.text = f.text(path)
		}
		if f.Sizes[path] > 0 && (next.text == "" || !utf8.ValidString(next.text) || strings.ContainsRune(next.text, 0)) {
			if next.text, next.about = "", fmt.Sprintf(": %d bytes, not shown", f.Sizes[path]); isCode {
				gaps = append(gaps, byLab(0, "moderate", "The reviewer was not shown %q, which is too large or is not text.", path))
			}
		}
		pieces = append(pieces, next)
	}
	return pieces, gaps
}

// headFiles go with every question.
var headFiles = []string{"paper.md", "claims.json", "references.json"}

// A part is as much as the reviewer can read at once.
type part struct{ from, to, text string }

// pack fills parts of at most room bytes, and loses nothing. The first part has the last pieces, so
// that if the money runs out, it is the oldest work that goes unread.
func pack(pieces []piece, room int) (parts []part) {
	var small []piece
	for _, p := range pieces {
		small = append(small, p.split(room)...)
	}
	for end := len(small); end > 0; {
		start, size := end-1, len(small[end-1].String())
		for ; start > 0 && size+len(small[start-1].String()) <= room; start-- {
			size += len(small[start-1].String())
		}
		var text strings.Builder
		for _, p := range small[start:end] {
			text.WriteString(p.String())
		}
		parts, end = append(parts, part{small[start].place, small[end-1].place, text.String()}), start
	}
	return parts
}

// split halves a piece until each half fits, at a line break where there is one near the middle.
func (p piece) split(room int) []piece {
	if len(p.String()) <= room || len(p.text) < 2*utf8.UTFMax {
		return []piece{p}
	}
	first, second := p, p
	first.text = clip.Prefix(p.text, len(p.text)/2)
	if end := strings.LastIndexByte(first.text, '\n'); end > len(first.text)/2 {
		first.text = first.text[:end+1]
	}
	second.text, second.about = p.text[len(first.text):], strings.TrimSuffix(p.about, ", continued")+", continued"
	return append(first.split(room), second.split(room)...)
}
