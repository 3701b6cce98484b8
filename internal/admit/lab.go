package admit

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/transcript"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxDailyRuns is how many runs a member logs for one organization in a day.
const maxDailyRuns = 100

var labCall = callSchema("lab_request", wire.Members{"log": wire.ID("log"), "entry": wire.DigestText})

// labSender checks {entry, call}. The entry is signed by a project's key, and names no operator,
// since a sealed bundle will carry the same transcript. The call is an operator's, and is never logged.
func (d *Door) labSender(ctx context.Context, body wire.Object, entryType string, more wire.Members) (*rules.Operator, error) {
	members := wire.Members{"entry": entryOf(entryType), "call": wire.AnyObject}
	maps.Copy(members, more)
	if issues := wire.Closed(members).Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeInvalidEntry, "the request", issues)
	}
	entry := body.Obj("entry")
	call, o, err := d.callerHere(ctx, labCall, wire.Object{"entry": body["call"]})
	switch {
	case err != nil:
		return nil, err
	case call.Str("entry") != wire.Digest(entry):
		return nil, invalid("/call/entry", "this is not the digest of the entry", "write "+wire.Digest(entry)+", and sign the call again")
	case !d.Ledger.Verifier().VerifyObject(entry.Str("key"), entry):
		return nil, wire.Refuse(wire.CodeBadSignature, "the entry's signature does not verify under its key; sign it with the project's key")
	}
	d.Identity.Refresh(ctx) // another member may have taken the project's earlier entries, or this one
	return o, nil
}

// Run logs the final hash of a lab's run here, unless some log has it.
func (d *Door) Run(ctx context.Context, body wire.Object) (*client.Contributed, error) {
	o, err := d.labSender(ctx, body, "x_lab_run", nil)
	if err != nil {
		return nil, err
	}
	entry := body.Obj("entry")
	id, project := wire.ContentID("run", entry), wire.ProjectID(entry.Str("key"))
	unlock, err := d.projects.Lock(ctx, project)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := d.Record.CatchUp(ctx, d.Ledger.Own()); err != nil {
		return nil, err
	}
	if first, err := d.logged(id); first != nil || err != nil {
		return first, err
	}
	if err := d.checkHistory(project, entry); err != nil {
		return nil, err
	}
	err = d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		if err := errors.Join(d.Rounds.Limit("runs of a lab", o.Organization, maxDailyRuns).Take(tx), tx.CrossLog()); err != nil {
			return err
		}
		_, err := tx.Append(entry, nil)
		return err
	})
	return d.filed(ctx, id, err)
}

// filed returns the receipt of a contribution that has just been logged, unless that failed.
func (d *Door) filed(ctx context.Context, id string, err error) (*client.Contributed, error) {
	if err == nil {
		err = d.Record.CatchUp(ctx, d.Ledger.Own())
	}
	if err != nil {
		return nil, err
	}
	first, err := d.logged(id)
	if first == nil && err == nil {
		err = wire.Refuse(wire.CodeUnavailable, "this node has not filed the entry yet; send it again shortly").After(5)
	}
	return first, err
}

// checkHistory holds a project to one story, with no run left out.
func (d *Door) checkHistory(project string, entry wire.Object) error {
	number := entry.Uint("run")
	rivals, err := d.Record.NumberedRun(project, number)
	earlier, earlierErr := d.Record.NumberedRun(project, number-1)
	follows := func(c *rules.Contribution) bool { return c.Entry.Str("final_hash") == entry.Str("previous") }
	switch err := errors.Join(err, earlierErr); {
	case err != nil:
		return err
	case len(rivals) > 0:
		return wire.Refuse(wire.CodeConflict, "run %d of this project is already logged with other hashes, as %s; restore its transcript, or start a new project", number, rivals[0].ID)
	case number == 1 && entry.Str("previous") != project:
		return invalid("/entry/previous", "a first run follows its project's ID", "write "+project)
	case number > 1 && len(earlier) == 0:
		return wire.Refuse(wire.CodeNotFound, "this node knows no run %d of this project; log that first", number-1)
	case number > 1 && !slices.ContainsFunc(earlier, follows):
		return wire.Refuse(wire.CodeConflict, "this does not follow the final hash that was logged for run %d; restore that run's transcript, or start a new project", number-1)
	}
	return nil
}

// Transcript takes one part of a logged run's transcript, which stays hidden until its screens pass.
func (d *Door) Transcript(ctx context.Context, body wire.Object) (*client.Contributed, error) {
	o, err := d.labSender(ctx, body, "x_lab_transcript", wire.Members{"text": wire.AnyString})
	if err != nil {
		return nil, err
	}
	part, err := readOffering(body.Obj("entry"), nil, []byte(body.Str("text")))
	if err != nil {
		return nil, err
	}
	if first, err := d.logged(part.id); first != nil || err != nil {
		return first, err
	}
	run, err := d.contribution(ctx, part.entry.Str("run"))
	if err != nil {
		return nil, err
	}
	if run.Entry.Str("key") != part.entry.Str("key") {
		return nil, invalid("/entry/key", "that run is another project's", "sign with the key that signed the run")
	}
	if _, err := transcript.ReadPart(run.Entry, int(part.entry.Uint("part")), part.data); err != nil {
		return nil, invalid("/text", "this is not that part of the run: "+err.Error(), "send the transcript as the lab wrote it")
	}
	return d.filed(ctx, part.id, d.Rounds.Transcript(ctx, o, part.entry, part.data))
}
