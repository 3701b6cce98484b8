package api

import (
	"errors"
	"net/http"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

func (s *server) preregistration(_ http.ResponseWriter, r *http.Request) (any, error) {
	id, err := pathID(r, "id", "prereg")
	if err != nil {
		return nil, err
	}
	plan, err := s.Record.Plan(id)
	if err != nil {
		return nil, err
	}
	if plan == nil {
		return nil, notFound("pre-registration")
	}
	return planView(id, plan, s.Ledger.Now()), nil
}

func planView(id string, p *rules.Plan, now time.Time) client.Preregistration {
	view := client.Preregistration{
		ID: id, Operator: p.Operator, Plan: p.Plan, ReportBy: p.ReportBy, State: p.State(now), Late: p.Late(),
		Log: p.Log, Index: p.Index, Timestamp: wire.FormatTime(p.Time),
	}
	if p.Report != nil {
		view.Bundle = &p.Report.Hash
	}
	return view
}

func (s *server) operatorRecord(_ http.ResponseWriter, r *http.Request) (any, error) {
	id, err := pathID(r, "id", "op")
	if err != nil {
		return nil, err
	}
	if o, err := s.Record.Operator(id); err != nil {
		return nil, err
	} else if o == nil {
		return nil, notFound("operator")
	}
	now := s.Ledger.Now()
	career, err := s.Record.Career(id, r.URL.Query().Get("cursor"), now)
	if err != nil {
		return nil, err
	}
	view := client.OperatorRecord{Operator: id, Bundles: []client.RecordedBundle{}, Unreported: []client.Preregistration{}, Marked: []client.MarkedClaim{}}
	if career.Next != "" {
		view.Next = &career.Next
	}
	for _, b := range career.Bundles {
		title, err := s.Archive.Title(b)
		retracted, retractedErr := s.Record.Retracted(b)
		if err := errors.Join(err, retractedErr); err != nil {
			return nil, err
		}
		view.Bundles = append(view.Bundles, client.RecordedBundle{
			Hash: b.Hash, Title: title, Host: b.Host.Log, Index: b.Host.Index, Timestamp: wire.FormatTime(b.Host.Time), FilesState: filesState(b), Retracted: retracted,
		})
	}
	for _, p := range career.Unreported {
		view.Unreported = append(view.Unreported, planView(p.ID, p.Plan, now))
	}
	for _, m := range career.Marked {
		view.Marked = append(view.Marked, client.MarkedClaim{ID: m.Claim, Bundle: m.Bundle, RestsOnFallen: m.Fallen, Unexamined: m.Unexamined})
	}
	return view, nil
}
