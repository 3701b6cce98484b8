// Package credit keeps a member's credit book: balances, escrows, the sources that
// mint, prices, and draws between members. Nothing here goes on a log, since a
// payment would name the author of sealed work.
//
// Over all books, at every moment,
//
//	balances + escrow + transfers in flight = minted − burned.
package credit

import (
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// MaxAmount bounds one movement, which keeps sums exact in JSON.
const MaxAmount = 1_000_000

// The book's rows in the state database.
const (
	prefix      = "credit/"
	rowAccount  = prefix + "account/"  // an operator
	rowMovement = prefix + "movement/" // an operator, and a number from 1
	rowEscrow   = prefix + "escrow/"   // its name
	rowSupply   = prefix + "supply/"   // a source, or burned
	rowOnce     = prefix + "once/"     // the digest of what must not happen twice
	rowSeeded   = prefix + "seeded"    // how many bundles the node has seeded
	rowWeekly   = prefix + "weekly/"   // an organization
	rowFlow     = prefix + "flow/"     // a peer and an operator
	rowLine     = prefix + "line/"     // a peer: the sum of its flows
	rowOutbox   = prefix + "outbox/"   // a peer and an operator, until the peer has the total
	rowCalls    = prefix + "calls/"    // an operator
	rowJobs     = prefix + "jobs/"     // an organization: when it did its last ones
	rowDebtor   = prefix + "debtor/"   // an operator whose balance here is negative
	rowDebts    = prefix + "debts"     // how often that list has changed
	rowTold     = prefix + "told/"     // a peer: the version of it that the peer has
	rowOwedTo   = prefix + "owedto/"   // a peer: its own list
	rowOwes     = prefix + "owes/"     // a peer, and an operator on that list
	rowStale    = prefix + "stale/"    // a peer whose flows have not been compared since a restore

	burned = "burned"
)

// The kinds of movement.
const (
	kindPrepayment    = "prepayment"
	kindCharge        = "charge"
	kindRefund        = "refund"
	kindPay           = "pay"
	kindPenalty       = "penalty"
	kindGrant         = "grant"
	kindRelease       = "release"
	kindQualification = "qualification"
	kindSent          = "sent"
	kindReceived      = "received"
)

// An Account is what one book holds for an operator.
type Account struct {
	// Balance may be negative.
	Balance int64 `json:"balance"`
	// Held is granted, and cannot be spent yet.
	Held int64 `json:"held"`
	// Movements counts its statement's rows.
	Movements uint64 `json:"movements"`
}

// AccountOf reads an operator's account, in a transaction or outside one.
func AccountOf(rows kv.Getter, operator string) (Account, error) {
	return get[Account](rows, rowAccount+operator)
}

// MovementsOf reads all of an operator's movements in one book, oldest first.
func MovementsOf(rows kv.Getter, operator string) (all []client.Movement, _ error) {
	a, err := AccountOf(rows, operator)
	for n := uint64(1); n <= a.Movements && err == nil; n++ {
		var m client.Movement
		m, err = get[client.Movement](rows, movementRow(operator, n))
		all = append(all, m)
	}
	return all, err
}

// get reads a row, which is zero if absent.
func get[T any](rows kv.Getter, key string) (zero T, err error) {
	row, err := kv.GetJSON[T](rows, key)
	if row == nil {
		return zero, err
	}
	return *row, nil
}

// A Book is the node's book within one change. Any error must fail the change.
type Book struct {
	tx   *ledger.Tx
	now  time.Time
	bank *Bank
}

// In returns the book as a change sees it.
func (b *Bank) In(tx *ledger.Tx) Book { return Book{tx, b.Ledger.Now(), b} }

func checkAmount(amount int64) error {
	if amount < 1 || amount > MaxAmount {
		return wire.Refuse(wire.CodeBadRequest, "%d is not an amount of credit; write a whole number from 1 to %d", amount, MaxAmount)
	}
	return nil
}

// move is the only writer of accounts, so every change has its statement row.
func (b Book) move(operator string, m client.Movement) error {
	a, err := AccountOf(b.tx, operator)
	if err != nil {
		return err
	}
	if owes := a.Balance+m.Amount < 0; owes != (a.Balance < 0) {
		if err := b.noteDebt(operator, owes); err != nil {
			return err
		}
	}
	a = Account{a.Balance + m.Amount, a.Held + m.Held, a.Movements + 1}
	m.Number, m.Time, m.Balance = a.Movements, wire.FormatTime(b.now), a.Balance
	kv.SetJSON(b.tx, rowAccount+operator, a)
	kv.SetJSON(b.tx, movementRow(operator, m.Number), m)
	return nil
}

func movementRow(operator string, number uint64) string {
	return rowMovement + operator + "/" + kv.Uint(number)
}

// count adds to what a source has minted, or to what has been burned.
func (b Book) count(source Source, amount int64) error {
	total, err := get[int64](b.tx, rowSupply+string(source))
	if err == nil && amount != 0 {
		kv.SetJSON(b.tx, rowSupply+string(source), total+amount)
	}
	return err
}

func onceRow(what ...string) string { return rowOnce + wire.Hex(wire.Digest(wire.Strings(what))) }

// once runs fn unless it has already succeeded under this row.
func (b Book) once(row string, fn func() error) error {
	if done, err := b.tx.Get(row); err != nil || done != nil {
		return err
	}
	if err := fn(); err != nil {
		return err
	}
	b.tx.Set(row, []byte{1})
	return nil
}

// Burn takes a penalty for a job, even below zero. A repeat changes nothing.
func (b Book) Burn(operator, job string, amount int64) error {
	if err := checkAmount(amount); err != nil {
		return err
	}
	return b.once(onceRow(kindPenalty, operator, job), func() error {
		if err := b.count(burned, amount); err != nil {
			return err
		}
		return b.move(operator, client.Movement{Kind: kindPenalty, Amount: -amount, For: job})
	})
}
