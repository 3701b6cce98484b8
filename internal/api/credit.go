package api

import (
	"context"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const maxReference = 100

var grantBody = wire.Closed(wire.Members{
	"operator": wire.ID("op"), "amount": wire.Int(1, credit.MaxAmount), "reference": wire.Trimmed(maxReference),
})

// grant answers with the operator's account in this node's book, without movements.
func (s *server) grant(ctx context.Context, body wire.Object) (*client.Book, error) {
	if issues := grantBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the request", issues)
	}
	o, err := s.Identity.Operator(ctx, body.Str("operator"), func(*rules.Operator) bool { return true })
	if err != nil {
		return nil, err
	}
	if o.Banned {
		return nil, s.Identity.Active(o)
	}
	a, err := s.Credit.Grant(ctx, o.ID, body.Str("reference"), int64(body.Uint("amount")))
	if err != nil {
		return nil, err
	}
	own := s.Ledger.Own().ID()
	m, _ := s.Federation.Config().MemberByLog(own)
	return &client.Book{Keeper: client.Keeper{Log: own, Name: m.Name}, Balance: a.Balance, Held: a.Held, Movements: []client.Movement{}, More: true}, nil
}
