package transcript

import (
	"fmt"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
)

// A study carries the lab's own files under results/, which no claim's ID covers and no
// reproduction is given.
const (
	Folder   = "results/lab/"
	NoteFile = Folder + "note.json"
	// EndFile repeats the transcript's last line. That holds the note's digest, and its own is on
	// the log, so a node can check a note without reading the transcript.
	EndFile = Folder + "end.json"
)

// RunFile returns the name of a run's transcript.
func RunFile(run int) string { return fmt.Sprintf("run-%04d.jsonl", run) }

// LetterFile is the path of the reviewer's letter, if there was one.
const LetterFile = Folder + "letter.md"

// NamesProject reports whether a study's file has its project's ID. Once a project has one open study,
// that ID names its author.
func NamesProject(path string) bool {
	return path == EndFile || strings.HasPrefix(path, Folder+"run-") && strings.HasSuffix(path, ".jsonl")
}

// Audited returns the digest of the files of a bundle that the reviewer was given: all but the
// lab's own, and those that name the author.
func Audited(files map[string]string) string {
	audited := wire.Object{}
	for path, digest := range files {
		if path != "manifest.json" && path != "signature" && !strings.HasPrefix(path, Folder) {
			audited[path] = digest
		}
	}
	return wire.Digest(audited)
}

// The limits of a note.
const (
	MaxItems     = 200
	MaxItemText  = 1000
	MaxNoteBytes = 3 << 20
)

// Severities are those of a note's items, gravest first.
var Severities = []string{"major", "moderate", "minor"}

// Checks names the steps of the audit, in order. An item's check is an index here, and 0 is for
// what the audit could not do.
var Checks = []string{"Not audited", "Numbers", "Cited works", "Methods", "Conclusions", "File paths as references", "Uncertainty and selection"}

var items = wire.Array(wire.Closed(wire.Members{
	"severity": wire.Enum(Severities...), "check": wire.Int(0, int64(len(Checks)-1)), "by": wire.Enum("reviewer", "lab"),
	"text": wire.Nonblank(MaxItemText), "cleared_because?": wire.Nonblank(MaxItemText),
}), 0, MaxItems)

// NoteSchema is that of [NoteFile]. It does not name the project.
var NoteSchema = wire.Closed(wire.Members{
	"run": wire.Int(1, wire.MaxRuns), "reviewer": wire.Nonblank(100), "rounds": wire.Int(1, 2),
	"audited": wire.DigestText, "items": items, "cleared": items,
})
