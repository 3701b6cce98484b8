package view

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const pageTasks = 20

func (r *Reader) taskHead(work *record.Fieldwork) (client.TaskHead, rules.Outcome, error) {
	outcome := work.Outcome(r.Ledger.Now())
	head := client.TaskHead{
		ID: work.ID, Operator: work.Operator, Log: work.Log, Index: work.Index, Timestamp: wire.FormatTime(work.Time), Status: rules.Removed,
	}
	if work.State != rules.Up {
		return head, outcome, nil
	}
	head.Status, head.ClosedAt, head.Observed, head.Values = outcome.Status, outcome.ClosedAt, len(work.Facts), outcome.Values
	return head, outcome, json.Unmarshal(wire.Canonical(work.Entry), &head.Asks)
}

// Task returns a field task, with its observations.
func (r *Reader) Task(_ context.Context, id string) (*client.Task, error) {
	if err := checkID(id, "task"); err != nil {
		return nil, err
	}
	work, err := r.Record.Fieldwork(id)
	if work == nil {
		return nil, cmp.Or(err, notFound("task"))
	}
	head, outcome, err := r.taskHead(work)
	out := &client.Task{TaskHead: head, Corroborating: []uint64{}, Observations: []client.Observation{}}
	if head.Asks == nil || err != nil {
		return out, err
	}
	out.Corroborating = append(out.Corroborating, outcome.Corroborating...)
	for i, f := range work.Facts {
		o := client.Observation{Index: f.Index, Observer: f.Proof, Timestamp: wire.FormatTime(f.Time), Digest: f.Digest, Counted: slices.Contains(outcome.Counted, f.Index)}
		if o.Counted {
			o.Values = work.Observations[i].Values
			if o.Record, err = r.recordOf(work, f); err != nil {
				return nil, err
			}
		}
		out.Observations = append(out.Observations, o)
	}
	return out, nil
}

// recordOf returns an observation's whole record, or nil unless that may be read here.
func (r *Reader) recordOf(work *record.Fieldwork, f rules.Fact) (wire.Object, error) {
	c, err := r.Record.Contribution(f.ID)
	if c == nil {
		return nil, err
	}
	return r.wordsOf(c, work.Task().Record(work.ID))
}

// Tasks returns a page of those that are up, newest first.
func (r *Reader) Tasks(_ context.Context, q client.TaskQuery) (*client.Tasks, error) {
	err := cmp.Or(checkFilter("field", q.Field, wire.Tag), checkFilter("status", q.Status, wire.Enum(rules.TaskOpen, rules.TaskCorroborated, rules.TaskUnresolved)))
	if err != nil {
		return nil, err
	}
	out, failed := &client.Tasks{Tasks: []client.TaskHead{}}, error(nil)
	_, next, err := r.Record.Page(record.Tasks(q.Field), q.Cursor, pageTasks, func(c *rules.Contribution) bool {
		work, err := r.Record.FieldworkOf(c)
		if failed = cmp.Or(failed, err); failed != nil || c.State != rules.Up {
			return false
		}
		var head client.TaskHead
		if head, _, failed = r.taskHead(work); q.Status != "" && head.Status != q.Status {
			return false
		}
		out.Tasks = append(out.Tasks, head)
		return true
	})
	if next != "" {
		out.Next = &next
	}
	return out, cmp.Or(err, failed)
}
