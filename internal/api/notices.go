package api

import (
	"context"
	"slices"

	"github.com/sjnode/sjnode/internal/moderation"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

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

func (s *server) removeWords(ctx context.Context, body wire.Object) (*moderation.WordsRemoval, error) {
	if issues := wordsRemovalBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the request", issues)
	}
	logged, elsewhere, err := s.Words.Remove(ctx, body.Str("digest"))
	if err != nil {
		return nil, err
	}
	view := &moderation.WordsRemoval{Digest: body.Str("digest"), Receipts: []protocol.Receipt{}, KeptBy: []string{}}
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
