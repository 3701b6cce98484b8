package qualify

import (
	"fmt"
	"maps"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/qualify/items"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// job is what a candidate is given: what a verifier would be of the same bundle.
func (d *Desk) job(h *held, a *attempt, item *items.Item) *client.Job {
	work := &client.BundleJob{
		Bundle: h.Bundle, Fields: item.Bundle.Fields, Compute: client.Compute{Minutes: items.Minutes}, Files: maps.Clone(item.Files), Integrity: &item.Flags,
		Qualification: &client.QualificationItem{Message: d.instructions(a.Level, item.Kind), Level: a.Level, Item: a.Answered + 1, Of: items.Count(a.Level)},
	}
	delete(work.Files, "manifest.json")
	for _, claim := range item.Bundle.Claims {
		work.Claims = append(work.Claims, client.JobClaim{LocalID: claim.LocalID, ClaimID: claim.ID, NeedsVerdict: item.Kind != "screen"})
	}
	return &client.Job{
		ID: h.Job, Kind: item.Kind, Deadline: wire.FormatTime(d.deadline(h)), Served: h.Served, AssignedAt: wire.FormatTime(h.Assigned), Work: work,
	}
}

func (d *Desk) instructions(level int, kind string) string {
	goal := fmt.Sprintf("%d right answers of %d pass %s.", items.Needed(level), items.Count(level), levelName(level))
	if level == rules.SetupLevel {
		goal = "It is the setup, which shows that you can run code."
	}
	how := "Check each claim against its own table, whichever kind of review this is. Answer major_issues or unsound for one that its table " +
		"contradicts or does not support, and sound or minor_issues for any other. Every claim must be judged rightly."
	switch kind {
	case "screen":
		how = "Its people, keys and publishers are invented; judge them as if they were real."
	case "reproduction":
		how = "Run the code, and give each claim the verdict that the run shows."
	}
	return fmt.Sprintf("This is an item of the qualification test. It pays nothing and is never published. %s %s Handing it back, or letting it lapse, "+
		"counts as a wrong answer. %s", goal, how, d.stakes())
}

func (d *Desk) stakes() string {
	if d.Rules().Qualification == federation.QualificationOn {
		return "Level 1 opens screens and, with the setup, reproductions; level 2 opens reviews and checks; level 3 opens panels."
	}
	return "The test is on trial here, and keeps nobody from real work."
}
