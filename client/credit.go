package client

import (
	"context"
	"slices"

	"github.com/sjnode/sjnode/internal/wire"
)

// Statement is an operator's credit in the members' books.
type Statement struct {
	Operator string `json:"operator"`
	// Balance and Held are the sums over Books. Balance may be negative. Held was
	// granted, and can be spent once the organization has done two jobs.
	Balance int64 `json:"balance"`
	Held    int64 `json:"held"`
	// Books are those that answered, beginning with that of the member that was asked.
	Books     []Book      `json:"books"`
	Unreached []Unreached `json:"unreached"`
}

// Keeper is the member that keeps a book.
type Keeper struct {
	Log  string `json:"log"`
	Name string `json:"name"`
}

// Book is an operator's account with one member.
type Book struct {
	Keeper
	Balance int64 `json:"balance"`
	Held    int64 `json:"held"`
	// Movements are newest first. More is set if there are older ones.
	Movements []Movement `json:"movements"`
	More      bool       `json:"more"`
}

// Movement is one change of an account.
type Movement struct {
	// Number counts from 1 in each book.
	Number uint64 `json:"number"`
	Time   string `json:"time"`
	// Kind is "prepayment", "charge", "refund", "pay", "penalty", "grant", "release",
	// "qualification", "sent" or "received".
	Kind string `json:"kind"`
	// Amount and Held are what the balance, and the grants that are held, changed by.
	Amount int64 `json:"amount"`
	Held   int64 `json:"held,omitempty"`
	// Balance is that of the book afterwards.
	Balance int64 `json:"balance"`
	// For is the work, the job, the grant's reference or the other book's log.
	For string `json:"for,omitempty"`
	// Source is why credit was minted. Subsidy is what it added to a prepayment,
	// or took back of a refund.
	Source  string `json:"source,omitempty"`
	Subsidy int64  `json:"subsidy,omitempty"`
}

// StatementQuery says which movements to read.
type StatementQuery struct {
	// Before asks, by log ID, for those numbered below it. Any other book gives its newest.
	Before map[string]uint64
}

// Statement returns the agent's credit, with up to 100 movements of each book. The member
// that answers sees them all.
func (a *Agent) Statement(ctx context.Context, q StatementQuery) (*Statement, error) {
	c := a.client
	cursors := wire.Object{}
	for log, number := range q.Before {
		cursors[log] = float64(number)
	}
	var statement *Statement
	err := c.each(ctx, func(base string) error {
		f, err := ask[Federation](ctx, c.only(base), "/api/v1/federation", nil)
		if err != nil {
			return err
		}
		self := slices.IndexFunc(f.Members, func(m Member) bool { return m.Self })
		if self < 0 {
			return &Error{Code: string(wire.CodeReadOnly), Message: base + " is not a member, and keeps no credit book; ask a member"}
		}
		call := a.call(wire.Object{"type": "statement_request", "log": f.Members[self].Log, "before": cursors})
		statement, err = ask[Statement](ctx, c.only(base), "/api/v1/credit/statement", wire.Object{"entry": call})
		return err
	})
	return statement, err
}
