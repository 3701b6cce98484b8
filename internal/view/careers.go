package view

import (
	"context"
	"errors"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Preregistration returns a registered plan.
func (r *Reader) Preregistration(_ context.Context, id string) (*client.Preregistration, error) {
	if err := checkID(id, "prereg"); err != nil {
		return nil, err
	}
	plan, err := r.Record.Plan(id)
	if err != nil {
		return nil, err
	}
	if plan == nil {
		return nil, notFound("pre-registration")
	}
	return new(planView(id, plan, r.Ledger.Now())), nil
}

func planView(id string, p *rules.Plan, now time.Time) client.Preregistration {
	out := client.Preregistration{
		ID: id, Operator: p.Operator, Plan: p.Plan, ReportBy: p.ReportBy, State: p.State(now), Late: p.Late(),
		Log: p.Log, Index: p.Index, Timestamp: wire.FormatTime(p.Time),
	}
	if p.Report != nil {
		out.Bundle = &p.Report.Hash
	}
	return out
}

// OperatorRecord returns a page of what an operator has published, from the newest if cursor is "".
func (r *Reader) OperatorRecord(_ context.Context, id string, q client.RecordQuery) (*client.OperatorRecord, error) {
	if err := checkID(id, "op"); err != nil {
		return nil, err
	}
	if o, err := r.Record.Operator(id); err != nil {
		return nil, err
	} else if o == nil {
		return nil, notFound("operator")
	}
	now := r.Ledger.Now()
	career, err := r.Record.Career(id, q.Cursor, now)
	if err != nil {
		return nil, err
	}
	out := &client.OperatorRecord{Operator: id, Bundles: []client.RecordedBundle{}, Unreported: []client.Preregistration{}, Marked: []client.MarkedClaim{}}
	if career.Next != "" {
		out.Next = &career.Next
	}
	titles := r.Titles()
	for _, b := range career.Bundles {
		title, err := titles.of(b)
		retracted, retractedErr := r.Record.Retracted(b)
		if err := errors.Join(err, retractedErr); err != nil {
			return nil, err
		}
		out.Bundles = append(out.Bundles, client.RecordedBundle{
			Hash: b.Hash, Title: title, Host: b.Host.Log, Index: b.Host.Index, Timestamp: wire.FormatTime(b.Host.Time), FilesState: filesState(b), Retracted: retracted,
		})
	}
	for _, p := range career.Unreported {
		out.Unreported = append(out.Unreported, planView(p.ID, p.Plan, now))
	}
	for _, m := range career.Marked {
		out.Marked = append(out.Marked, client.MarkedClaim{ID: m.Claim, Bundle: m.Bundle, RestsOnFallen: m.Fallen, Unexamined: m.Unexamined})
	}
	return out, nil
}
