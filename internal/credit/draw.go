package credit

import (
	"context"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

// An authority is a "draw_request": the host at log may draw so much from each book.
// One amount for all would let it take that amount from every one of them, since
// they cannot see what the others gave.
var authorityMembers = wire.Members{
	"log":     wire.ID("log"),
	"amounts": wire.Map(wire.ID("log"), wire.Int(1, MaxAmount), 0, maxBooks),
}

var drawBody = wire.Closed(wire.Members{"entry": wire.AnyObject, "amount": wire.Int(1, MaxAmount)})

func allowed(authority wire.Object, book string) int64 {
	return int64(authority.Obj("amounts").Uint(book))
}

// Balance returns, without movements, what the books hold for the operator that
// signed an authority for this node.
func (b *Bank) Balance(ctx context.Context, authority wire.Object) (*client.Statement, error) {
	if _, err := b.caller(ctx, b.own, "draw_request", authorityMembers, authority); err != nil {
		return nil, err
	}
	return b.gather(ctx, serviceBalances, authority, 1)
}

func (b *Bank) serveBalance(ctx context.Context, from string, body wire.Object) (*page, error) {
	call, err := b.caller(ctx, from, "draw_request", authorityMembers, body)
	if err != nil {
		return nil, err
	}
	return b.page(ctx, from, call.Str("operator"), 1)
}

// Draw brings an operator's balance in this book up to a price, under its authority.
// It moves nothing if the books that it reaches, debts included, cannot cover that.
// Should it fail later, what has moved is still the operator's.
func (b *Bank) Draw(ctx context.Context, authority wire.Object, price int64) error {
	if err := checkAmount(price); err != nil {
		return err
	}
	s, err := b.Balance(ctx, authority)
	if err != nil {
		return err
	}
	call, here := authority.Obj("entry"), s.Books[0].Balance
	offered := func(book client.Book) int64 { return max(min(book.Balance, allowed(call, book.Log)), 0) }
	within := here
	for _, book := range s.Books[1:] {
		within += offered(book)
	}
	switch {
	case min(s.Balance, within) >= price:
	case len(s.Unreached) > 0:
		return unreached(s.Unreached)
	case s.Balance < price:
		return tooLittle(price, s.Balance)
	default:
		return wire.Refuse(wire.CodeNoCredit, "this costs %d credits, and the call lets this node gather %d; sign it again with larger amounts", price, within)
	}
	var lost []client.Keeper
	for _, book := range s.Books[1:] {
		amount := min(price-here, offered(book))
		if amount <= 0 {
			continue
		}
		total, err := ask[wire.Object](ctx, b, book.Log, serviceDraws, authority.With("amount", float64(amount)))
		if err == nil {
			_, err = b.receive(ctx, book.Log, *total)
		}
		if err != nil {
			b.Logger.Debug("cannot draw on another credit book", "member", book.Name, "error", err)
			lost = append(lost, book.Keeper)
		}
		// Through the sequencer, which refuses if the receipt's commit failed.
		err = b.do(ctx, func(own Book) error {
			a, err := AccountOf(own.tx, s.Operator)
			here = a.Balance
			return err
		})
		if err != nil {
			return err
		}
	}
	switch {
	case here >= price:
		return nil
	case len(lost) > 0:
		return unreached(lost)
	}
	return wire.Refuse(wire.CodeNoCredit, "this costs %d credits, and only %d could be brought here, because the call was used before or a credit line is full; "+
		"sign it again, or use the member that holds the credit", price, here)
}

func unreached(books []client.Keeper) error {
	var names []string
	for _, book := range books {
		names = append(names, book.Name)
	}
	return wire.Refuse(wire.CodeUnavailable, "too little credit is within reach without the book of %s; try again later", strings.Join(names, ", ")).After(5)
}

// serveDraw gives what it can of an amount, and answers with the total so far.
func (b *Bank) serveDraw(ctx context.Context, from string, body wire.Object) (*wire.Object, error) {
	if issues := drawBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the draw", issues)
	}
	call, err := b.caller(ctx, from, "draw_request", authorityMembers, body.Without("amount"))
	if err != nil {
		return nil, err
	}
	operator, amount, line := call.Str("operator"), int64(body.Uint("amount")), b.Peers.CreditLine()
	if most := allowed(call, b.own); amount > most {
		return nil, wire.Refuse(wire.CodeNoCredit, "the operator allowed %d credits from this book; draw no more", most)
	}
	defer b.owed.Fire()
	err = b.do(ctx, func(book Book) error {
		return book.once(onceRow(kindSent, wire.Hash(wire.Payload(call))), func() error { return book.send(from, operator, amount, line) })
	})
	if err != nil {
		return nil, err
	}
	total, err := b.total(ctx, from, operator)
	return &total, err
}

// send moves as much of an amount as the balance and the line allow, and leaves the
// outbox to see that it arrives.
func (b Book) send(peer, operator string, amount, line int64) error {
	a, err := AccountOf(b.tx, operator)
	if err != nil {
		return err
	}
	all, err := get[flow](b.tx, rowLine+peer)
	if amount = min(amount, a.Balance, line-(all.Sent-all.Received)); err != nil || amount <= 0 {
		return err
	}
	if err := b.addFlow(peer, operator, flow{Sent: amount}); err != nil {
		return err
	}
	kv.SetJSON(b.tx, rowOutbox+pair(peer, operator), true)
	return b.move(operator, client.Movement{Kind: kindSent, Amount: -amount, For: peer})
}
