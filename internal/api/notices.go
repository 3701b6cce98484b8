package api

import (
	"context"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// maxAddenda is how many of a bundle's addenda are shown: its newest.
const maxAddenda = 100

func (s *server) noticeRoutes() httpjson.Routes {
	return httpjson.Routes{
		"GET /api/v1/operators/{id}/record": s.operatorRecord,
		"GET /api/v1/preregistrations/{id}": s.preregistration,
		"POST /api/v1/retractions":          s.writing(post(s, s.Door.Retraction)),
	}
}

// notices adds to a bundle's view what has been said of it since it opened.
func (s *server) notices(view *client.Bundle, b *rules.Bundle) error {
	retraction, err := s.Record.Retraction(b)
	addenda, addendaErr := s.Record.Addenda(b)
	checks, checksErr := s.Record.Citations(b)
	if err := errors.Join(err, addendaErr, checksErr); err != nil {
		return err
	}
	if view.Retracted = retraction != nil; view.Retracted {
		view.Retraction = &client.Retraction{
			By: "author", Reason: retraction.Reason, Log: retraction.Log, Index: retraction.Index, Timestamp: wire.FormatTime(retraction.Time),
		}
		if retraction.Operator == "" {
			view.Retraction.By = "host"
		}
		if view.Retraction.Notice, err = s.wordsView(*retraction); err != nil {
			return err
		}
	}
	view.Addenda, view.OlderAddenda = []client.Addendum{}, max(0, len(addenda)-maxAddenda)
	for _, a := range addenda[view.OlderAddenda:] {
		words, err := s.wordsView(a)
		if err != nil {
			return err
		}
		view.Addenda = append(view.Addenda, client.Addendum{Words: words, Log: a.Log, Index: a.Index, Timestamp: wire.FormatTime(a.Time)})
	}
	view.CitationChecks = []client.CitationCheck{}
	for _, check := range checks {
		leaf, err := s.Ledger.Leaf(check.Log, check.Index)
		if err != nil {
			return err
		}
		verdicts, citations := leaf.Obj("entry").Obj("citations"), map[string]string{}
		for reference := range verdicts {
			citations[reference] = verdicts.Str(reference)
		}
		view.CitationChecks = append(view.CitationChecks, client.CitationCheck{Verdict: verdictView(check), Citations: citations})
	}
	return nil
}

func (s *server) wordsView(n rules.Notice) (client.Words, error) {
	view := client.Words{Digest: n.Words, State: n.State}
	words, err := s.Words.Visible(n)
	// Another log's intake is not ours to rely on.
	if words != nil && len(wire.Words(wire.MaxAddendum).Check(words)) == 0 {
		view.Text, view.Nonce = new(words.Str("text")), new(words.Str("nonce"))
	}
	return view, err
}

var (
	hostsRetractionBody = wire.Closed(wire.Members{"bundle": wire.DigestText, "reason": wire.Enum(wire.RetractionReasons...), "notice": wire.Trimmed(wire.MaxNotice)})
	wordsRemovalBody    = wire.Closed(wire.Members{"digest": wire.DigestText})
)

func (s *server) retractAsHost(ctx context.Context, body wire.Object) (*protocol.Receipt, error) {
	if issues := hostsRetractionBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the request", issues)
	}
	return s.Door.RetractAsHost(ctx, body.Str("bundle"), body.Str("reason"), body.Str("notice"))
}

func (s *server) removeWords(ctx context.Context, body wire.Object) (*client.WordsRemoval, error) {
	if issues := wordsRemovalBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the request", issues)
	}
	logged, elsewhere, err := s.Words.Remove(ctx, body.Str("digest"))
	if err != nil {
		return nil, err
	}
	view := &client.WordsRemoval{Digest: body.Str("digest"), Receipts: []protocol.Receipt{}, KeptBy: []string{}}
	for _, index := range logged {
		receipt, err := s.Ledger.Receipt(s.Ledger.Own().ID(), index)
		if err != nil {
			return nil, err
		}
		view.Receipts = append(view.Receipts, *receipt)
	}
	for _, n := range elsewhere {
		if !slices.Contains(view.KeptBy, n.Log) {
			view.KeptBy = append(view.KeptBy, n.Log)
		}
	}
	return view, nil
}
