package credit

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// pageSize is how many movements of each book a statement has.
	pageSize = 100
	// maxStatements bounds an operator's calls that are still fresh.
	maxStatements = 300
	// maxBalance bounds what another book may claim, so that the sum is exact in JSON.
	maxBalance = wire.MaxInt / (maxBooks + 1)
)

var statementMembers = wire.Members{
	"log":     wire.ID("log"),
	"before?": wire.Map(wire.ID("log"), wire.Int(1, wire.MaxInt), 0, maxBooks),
}

// A page is one book's answer.
type page struct {
	Account
	Rows []client.Movement `json:"rows"`
	// Total is the newest transfer to the asker, if the asker may lack it.
	Total wire.Object `json:"total,omitempty"`
}

// Statement takes a "statement_request", and answers for every book.
func (b *Bank) Statement(ctx context.Context, body wire.Object) (*client.Statement, error) {
	call, err := b.caller(ctx, b.own, "statement_request", statementMembers, body)
	if err != nil {
		return nil, err
	}
	if err := b.do(ctx, func(book Book) error { return book.useCall(call, b.Freshness) }); err != nil {
		return nil, err
	}
	return b.gather(ctx, serviceStatements, call.Str("operator"), body, b.before(call))
}

// useCall lets a call be answered once. Every member is shown it, and could
// otherwise send it here again to read the other books.
func (b Book) useCall(call wire.Object, freshness time.Duration) error {
	row, id := rowCalls+call.Str("operator"), wire.Hash(wire.Payload(call))[:32]
	used, err := get[map[string]time.Time](b.tx, row)
	if err != nil {
		return err
	}
	if _, repeat := used[id]; repeat {
		return wire.Refuse(wire.CodeStale, "this call has been answered, and works only once; sign it again with a new time")
	}
	// Twice as long, since a call may have been checked a while before its turn.
	wall := b.bank.Ledger.Wall()
	maps.DeleteFunc(used, func(_ string, at time.Time) bool { return wall.Sub(at) > 2*freshness })
	if len(used) >= maxStatements {
		return wire.Refuse(wire.CodeRateLimited, "this operator has asked for %d statements in %v; wait, or ask another member", maxStatements, 2*freshness).After(60)
	}
	at, _ := wire.ParseTime(call.Str("time"))
	kept := map[string]time.Time{id: at}
	maps.Copy(kept, used)
	kv.SetJSON(b.tx, row, kept)
	return nil
}

// before returns the number below which a call wants this book's movements.
func (b *Bank) before(call wire.Object) uint64 {
	if before := call.Obj("before"); before.Has(b.own) {
		return before.Uint(b.own)
	}
	return wire.MaxInt
}

func (b *Bank) serveStatement(ctx context.Context, from string, body wire.Object) (*page, error) {
	call, err := b.caller(ctx, from, "statement_request", statementMembers, body)
	if err != nil {
		return nil, err
	}
	return b.page(ctx, from, call.Str("operator"), b.before(call))
}

func (b *Bank) page(ctx context.Context, asker, operator string, before uint64) (*page, error) {
	a, err := b.account(ctx, operator)
	if err != nil {
		return nil, err
	}
	p := &page{Account: a}
	for n := min(before-1, a.Movements); n > 0 && len(p.Rows) < pageSize; n-- {
		m, err := get[client.Movement](b.State, movementRow(operator, n))
		if err != nil {
			return nil, err
		}
		p.Rows = append(p.Rows, m)
	}
	owed, err := b.State.Get(rowOutbox + pair(asker, operator))
	if owed != nil {
		p.Total, err = b.total(ctx, asker, operator)
	}
	return p, err
}

// silentBook does not give the cause, whose text would be the other member's.
const silentBook = "its book did not answer"

// gather asks every book about an operator. Its own is read last, so that it has
// whatever the others had on the way to it.
func (b *Bank) gather(ctx context.Context, service, operator string, body wire.Object, before uint64) (*client.Statement, error) {
	others, pages := askAll(ctx, b, service, body, func(m Member, p *page) (err error) {
		if len(p.Rows) > pageSize || p.Balance < -maxBalance || p.Balance > maxBalance || p.Held < 0 || p.Held > maxBalance {
			return errors.New("the answer is out of bounds")
		}
		if p.Total != nil {
			_, err = b.receive(ctx, m.Log, p.Total)
		}
		return err
	})
	own, err := b.page(ctx, b.own, operator, before)
	if err != nil {
		return nil, err
	}
	s := &client.Statement{Operator: operator, Unreached: []client.Unreached{}}
	pages = slices.Insert(pages, 0, own)
	for i, m := range slices.Insert(others, 0, b.member(b.own)) {
		p, keeper := pages[i], client.Keeper{Log: m.Log, Name: m.Name}
		if p == nil {
			s.Unreached = append(s.Unreached, client.Unreached{Name: m.Name, Log: m.Log, Problem: silentBook})
			continue
		}
		s.Balance, s.Held = s.Balance+p.Balance, s.Held+p.Held
		s.Books = append(s.Books, client.Book{
			Keeper: keeper, Balance: p.Balance, Held: p.Held, Movements: append([]client.Movement{}, p.Rows...),
			More: len(p.Rows) > 0 && p.Rows[len(p.Rows)-1].Number > 1,
		})
	}
	return s, nil
}
