package record

import (
	"fmt"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxRivalRuns is how many entries for one run of a project are read. Only its own key can sign them.
const maxRivalRuns = 8

// Runs is the roll of a lab's project, or given "" of all.
func Runs(project string) Roll { return Roll{"runs " + project, true} }

func numbered(project string, run uint64) Roll {
	return Roll{fmt.Sprint("run ", project, " ", run), false}
}

// parts has the project in its name, so that no other key can add to a run.
func parts(project, run string) Roll { return Roll{"transcripts " + project + " " + run, false} }

// lab files a run, as a contribution that has no words, or a part of its transcript. Neither has an operator.
func (f *filer) lab(fact rules.Fact, entry wire.Object) {
	project := wire.ProjectID(entry.Str("key"))
	if fact.Type == "x_lab_transcript" {
		f.enrol(parts(project, entry.Str("run")), f.contribution(fact, entry))
		return
	}
	fact.ID = wire.ContentID("run", entry)
	f.file(ofContribution, fact.ID, fact)
	for _, roll := range []Roll{Runs(""), Runs(project), numbered(project, entry.Uint("run"))} {
		f.enrol(roll, fact)
	}
}

// NumberedRun returns what is logged as one run of a project, oldest first. There are several only
// if the project has told several stories.
func (r *Record) NumberedRun(project string, run uint64) ([]*rules.Contribution, error) {
	page, _, err := r.Page(numbered(project, run), "", maxRivalRuns, func(*rules.Contribution) bool { return true })
	return page, err
}

// Transcripts returns the first entry for each part of a run's transcript, by its number.
func (r *Record) Transcripts(run *rules.Contribution) (map[int]*rules.Contribution, error) {
	found := map[int]*rules.Contribution{}
	_, _, err := r.Page(parts(wire.ProjectID(run.Entry.Str("key")), run.ID), "", wire.MaxParts, func(c *rules.Contribution) bool {
		part := int(c.Entry.Uint("part"))
		if found[part] != nil {
			return false
		}
		found[part] = c
		return true
	})
	return found, err
}
