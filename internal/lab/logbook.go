package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/transcript"
)

// Why a run ends.
const (
	Finished      = "finished" // the model said so
	OutOfCommands = "commands"
	OutOfTime     = "time"
	OutOfMoney    = "spending"
	OutOfContext  = "context"
	OutOfRecord   = "transcript"
	Stalled       = "stalled"
	Refused       = "refused"
	ProviderError = "provider_error"
	LabError      = "lab_error"
	Interrupted   = "interrupted"
	Crashed       = "crashed"
)

// Endings says each in words.
var Endings = map[string]string{
	Finished: "the author finished it", OutOfCommands: "its commands were used up", OutOfTime: "its time ran out", OutOfMoney: "its spending reached a cap",
	OutOfContext: "the author's context was full", OutOfRecord: "its transcript was full", Stalled: "the author made no call that could be carried out",
	Refused: "the author, or its provider's filter, refused to go on", ProviderError: "the author's provider failed", LabError: "the lab's own machine failed",
	Interrupted: "it was interrupted", Crashed: "the lab crashed, so the last command may not have finished",
}

// logbook returns an entry for each run that has ended. An entry never changes, so LOG.md only grows.
func (h history) logbook() (entries []string) {
	for _, r := range h {
		if !r.ended() {
			continue
		}
		start, end := r.lines[0], r.end()
		commands, _ := r.tally(transcript.Command)
		day, _, _ := strings.Cut(start.Time, "T")
		entry := fmt.Sprintf("## Run %d, %s\n\nAuthor: %s. Commands: %d. It ended because %s.\n", r.number, day, start.Model, commands, Endings[end.Stop])
		for _, line := range r.lines {
			switch line.Kind {
			case transcript.Letter:
				entry += "A paper was submitted, and the reviewer returned a letter.\n"
			case transcript.Note:
				entry += "A paper completed its review, and goes to be published with the reviewer's note.\n"
			}
		}
		if end.Text != "" {
			entry += "\nThe author's summary:\n\n" + quoted("> ", end.Text)
		}
		entries = append(entries, entry+"\n")
	}
	return entries
}

// writeLog brings LOG.md level with the transcript. The one in the home is a copy for the model to search.
func (p *Project) writeLog() error {
	text := "# Log\n\nThe lab writes this file, and undoes any change to it.\n\n" + strings.Join(p.history.logbook(), "")
	if err := durable.Replace(p.path(logFile), []byte(text), 0o600); err != nil {
		return err
	}
	return p.putInHome(logFile, text)
}

// putInHome replaces whatever the model has left under a name, and writes through no link. A crash
// leaves the old file or the new.
func (p *Project) putInHome(name, text string) error {
	if err := sandbox.Reopen(p.home()); err != nil {
		return err
	}
	root, err := os.OpenRoot(p.home())
	if err != nil {
		return err
	}
	defer root.Close()
	draft := "." + name + ".new"
	if err := root.RemoveAll(draft); err != nil {
		return err
	}
	if info, err := root.Lstat(name); err == nil && info.IsDir() {
		if err := root.RemoveAll(name); err != nil {
			return err
		}
	}
	f, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return root.Rename(draft, name)
}

// notebook returns up to most bytes of the model's, and what the lab has to say of it.
func (p *Project) notebook(most int) (text, remark string) {
	f, size, err := sandbox.Open(p.home(), notebookFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "", "(There is none yet.)"
	} else if err != nil {
		return "", "(It cannot be read: it must be a regular file.)"
	}
	defer f.Close()
	data := make([]byte, min(size, int64(most)))
	n, _ := f.ReadAt(data, 0)
	if int64(n) < size {
		remark = fmt.Sprintf(" Its last %d bytes are left out here. Read them with a command, and shorten it.", size-int64(n))
	}
	return string(data[:n]), "(The rest of this message is that file." + remark + ")"
}

// recentLog returns the newest entries that fit in most bytes.
func (h history) recentLog(most int) string {
	entries := h.logbook()
	from := len(entries)
	for ; from > 0 && len(entries[from-1]) <= most; from-- {
		most -= len(entries[from-1])
	}
	switch text := strings.Join(entries[from:], ""); {
	case len(entries) == 0:
		return "(This is the first run.)"
	case from > 0:
		return fmt.Sprintf("(The first %d runs are left out here. They are in the file.)\n\n%s", from, text)
	default:
		return text
	}
}

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u2028", "\n", "\u2029", "\n", "\u0085", "\n")

// quoted marks every line of another's text, so that none can pass for the lab's.
func quoted(mark, text string) string {
	return mark + strings.ReplaceAll(strings.TrimSuffix(lineBreaks.Replace(text), "\n"), "\n", "\n"+mark) + "\n"
}
