package admit

import (
	"cmp"
	"context"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/fieldwork"
	"github.com/sjnode/sjnode/internal/people"
	"github.com/sjnode/sjnode/internal/ratelimit"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxDailyTasks is how many a member holds for one organization in a day. A person reads each.
const maxDailyTasks = 5

var (
	taskBody        = wire.Closed(wire.Members{"entry": entryOf("task")})
	observationBody = wire.Closed(wire.Members{"entry": entryOf("observation"), "record": wire.AnyObject, "observer": wire.ID("obs"), "passkey": wire.Text(100)})

	observations = service[bool]{"observations", (*Door).observation}
)

// Task takes {entry} with a "task", for this node's administrator to approve. This node then hosts it.
func (d *Door) Task(ctx context.Context, body wire.Object) (*client.ProposedTask, error) {
	if issues := taskBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeInvalidEntry, "the task", issues)
	}
	entry := body.Obj("entry")
	digest := entry.Str("operator_key_digest")
	o, err := d.Identity.Find(ctx, func() (*rules.Operator, error) { return d.Record.OperatorByKey(digest) }, hasIdentity)
	if o == nil {
		return nil, cmp.Or[error](err, wire.Refuse(wire.CodeUnknownOperator, `no operator has the key that operator_key_digest names; register it first, with "sjnode key register"`))
	}
	if o, err = d.worker(ctx, o.ID, entry); err != nil {
		return nil, err
	} else if o.Key().Key != digest {
		return nil, invalid("/entry/operator_key_digest", "this is not the digest of the key that signed", "write "+o.Key().Key)
	}
	if known, err := d.Record.Contribution(wire.ContentID("task", entry)); known == nil { // anyone can send again what is logged
		if err := cmp.Or(err, ratelimit.Operator(ctx, o.ID)); err != nil {
			return nil, err
		}
	}
	return d.Fieldwork.Propose(ctx, entry, d.Rounds.Limit("field tasks", o.Organization, maxDailyTasks).Take)
}

// Observable returns a task that a person may observe now, or refuses.
func (d *Door) Observable(s *people.Session, id string) (work *record.Fieldwork, err error) {
	if wire.IsID("task", id) {
		work, err = d.Record.Fieldwork(id)
	}
	if err = cmp.Or(err, fieldwork.Open(work, d.Ledger.Now())); err != nil {
		return nil, err
	}
	return work, d.People.Disinterested(s.Person, work.Writer)
}

// ObservationEntry returns what a person signs to give a record.
func ObservationEntry(record wire.Object) wire.Object {
	return wire.Object{"type": "observation", "task": record.Str("task"), "record": wire.Digest(record)}
}

// Observe takes a browser's signature of a record, and sends both to the task's host alone.
func (d *Door) Observe(ctx context.Context, s *people.Session, work *record.Fieldwork, record wire.Object, answer []byte) error {
	signed, key, err := d.People.Signed(s, ObservationEntry(record), answer)
	if err != nil {
		return err
	}
	observer, err := d.People.Observer(ctx, s, key)
	if err == nil {
		_, err = observations.at(ctx, d, work.Log, wire.Object{"entry": signed, "record": record, "observer": observer, "passkey": key})
	}
	if err == nil && d.here(work.Log) != nil {
		d.Identity.Refresh(ctx) // so that the person sees it here
	}
	return err
}

// observation answers only the observer's own node, which has checked the assertion's origin.
func (d *Door) observation(ctx context.Context, body wire.Object) (*bool, error) {
	if issues := observationBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the request", issues)
	}
	o := fieldwork.Offering{Entry: body.Obj("entry"), Record: body.Obj("record"), Home: d.sender(ctx), Observer: body.Str("observer"), Passkey: body.Str("passkey")}
	if d.here(o.Home) != nil {
		d.Identity.Refresh(ctx) // with the passkey, or its removal
	}
	home, err := d.Record.ObserverHome(o.Observer)
	holder, held, heldErr := audit.Passkey(d.Ledger.Audit(o.Home), o.Passkey)
	switch err := cmp.Or(err, heldErr); {
	case err != nil:
		return nil, err
	case home != o.Home || holder != o.Observer || !held:
		return nil, wire.Refuse(wire.CodeConflict, "the task's host does not have this passkey as that of a person at your node; try again shortly")
	case !wire.VerifyPasskey(o.Passkey, wire.Payload(o.Entry), o.Entry.Obj("sig")):
		return nil, wire.Refuse(wire.CodeBadSignature, "the signature does not verify under that passkey; sign it again")
	}
	return new(true), d.Fieldwork.Observe(ctx, o)
}
