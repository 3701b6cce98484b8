package credit

import (
	"context"
	"errors"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

var (
	balanceBody = wire.Closed(wire.Members{"operator": wire.ID("op")})
	// A draw names the total that it wants sent, so that a repeat changes nothing.
	drawBody = wire.Closed(wire.Members{"operator": wire.ID("op"), "total": wire.Uint})
)

// balance returns what the books hold for an operator, without movements.
func (b *Bank) balance(ctx context.Context, operator string) (*client.Statement, error) {
	return b.gather(ctx, serviceBalances, operator, wire.Object{"operator": operator}, 1)
}

func (b *Bank) serveBalance(ctx context.Context, from string, body wire.Object) (*page, error) {
	if issues := balanceBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the request", issues)
	}
	p, err := b.page(ctx, from, body.Str("operator"), 1)
	if p != nil {
		p.Movements = 0 // any member may ask, and the count rises when the operator seals a free bundle
	}
	return p, err
}

// draw brings an operator's balance in this book up to a price. It moves nothing if
// the books that it reaches, debts included, cannot cover that; poor is then set,
// unless it is in debt. Should it fail later, what has moved is still the operator's.
func (b *Bank) draw(ctx context.Context, operator string, price int64) (poor bool, err error) {
	s, err := b.balance(ctx, operator)
	switch {
	case err != nil:
		return false, err
	case s.Balance >= price:
	case len(s.Unreached) > 0:
		return s.Balance >= 0, unreached(s.Unreached)
	default:
		return s.Balance >= 0, tooLittle(price, s.Balance, s.Held)
	}
	here := s.Books[0].Balance
	var lost []client.Unreached
	for _, book := range s.Books[1:] {
		amount := min(price-here, book.Balance)
		if amount <= 0 {
			continue
		}
		err := b.drawFrom(ctx, book.Log, operator, amount)
		if err != nil {
			b.Logger.Debug("cannot draw on another credit book", "member", book.Name, "error", err)
			lost = append(lost, client.Unreached{Name: book.Name})
		}
		// Through the sequencer, which refuses if the receipt's commit failed.
		err = b.do(ctx, func(own Book) error {
			a, err := AccountOf(own.tx, s.Operator)
			here = a.Balance
			return err
		})
		if err != nil {
			return false, err
		}
	}
	switch {
	case here >= price:
		return false, nil
	case len(lost) > 0:
		return false, unreached(lost)
	}
	return false, wire.Refuse(wire.CodeNoCredit, "this costs %d credits, and only %d could be brought here, because a credit line is full; use the member that holds the credit", price, here)
}

func (b *Bank) drawFrom(ctx context.Context, peer, operator string, amount int64) error {
	f, err := get[flow](b.State, rowFlow+pair(peer, operator))
	if err != nil {
		return err
	}
	total, err := ask[wire.Object](ctx, b, peer, serviceDraws, wire.Object{"operator": operator, "total": float64(f.Received + amount)})
	if err == nil {
		_, err = b.receive(ctx, peer, *total)
	}
	return err
}

func unreached(books []client.Unreached) error {
	var names []string
	for _, book := range books {
		names = append(names, book.Name)
	}
	return wire.Refuse(wire.CodeUnavailable, "too little credit is within reach without the book of %s; try again later", strings.Join(names, ", ")).After(5)
}

// serveDraw gives what it can, and answers with the total so far.
func (b *Bank) serveDraw(ctx context.Context, from string, body wire.Object) (*wire.Object, error) {
	if issues := drawBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the draw", issues)
	}
	operator, line := body.Str("operator"), b.Peers.CreditLine()
	defer b.owed.Fire()
	err := b.do(ctx, func(book Book) error { return book.send(from, operator, int64(body.Uint("total")), line) })
	if err != nil {
		return nil, err
	}
	total, err := b.total(ctx, from, operator)
	return &total, err
}

// send moves as much towards a total as the balance and the line allow, and leaves the
// outbox to see that it arrives.
func (b Book) send(peer, operator string, total, line int64) error {
	if err := b.checkCompared(peer); err != nil {
		return err
	}
	a, err := AccountOf(b.tx, operator)
	f, flowErr := get[flow](b.tx, rowFlow+pair(peer, operator))
	all, lineErr := get[flow](b.tx, rowLine+peer)
	amount := min(total-f.Sent, a.Balance, line-(all.Sent-all.Received))
	if err := errors.Join(err, flowErr, lineErr); err != nil || amount <= 0 {
		return err
	}
	if err := b.addFlow(peer, operator, flow{Sent: amount}); err != nil {
		return err
	}
	kv.SetJSON(b.tx, rowOutbox+pair(peer, operator), true)
	return b.move(operator, client.Movement{Kind: kindSent, Amount: -amount, For: peer})
}
