package credit

import (
	"context"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

// Each book tells the others who is in debt to it. A host then has to ask only about
// those, and any other author whose credit is in the host's own book stays unnamed.

// maxDebtors is how many of them a book names.
const maxDebtors = 10_000

var debtorsBody = wire.Closed(wire.Members{"version": wire.Uint, "debtors": wire.Array(wire.ID("op"), 0, maxDebtors)})

// debtors is what a peer last said.
type debtors struct {
	Version   uint64
	Operators []string
}

// noteDebt records that an operator's balance has crossed zero.
func (b Book) noteDebt(operator string, owes bool) error {
	if b.tx.Set(rowDebtor+operator, nil); owes {
		b.tx.Set(rowDebtor+operator, []byte{1})
	}
	version, err := kv.GetUint(b.tx, rowDebts)
	kv.SetUint(b.tx, rowDebts, version+1)
	b.bank.debts.Store(true)
	b.bank.owed.Fire()
	return err
}

// debtsVersion returns how often the debtors have changed. noteDebt wakes the sender
// before its change commits, so that then reads through the sequencer, behind it.
func (b *Bank) debtsVersion(ctx context.Context) (version uint64, err error) {
	if !b.debts.Swap(false) {
		return kv.GetUint(b.State, rowDebts)
	}
	err = b.do(ctx, func(book Book) (err error) {
		version, err = kv.GetUint(book.tx, rowDebts)
		return err
	})
	return version, err
}

// tellDebts sends this book's debtors to a peer that has an older list.
func (b *Bank) tellDebts(ctx context.Context, peer string, version uint64) error {
	if told, err := kv.GetUint(b.State, rowTold+peer); err != nil || told >= version {
		return err
	}
	operators := []any{}
	err := b.State.Scan(rowDebtor, "", func(operator string, _ []byte) bool {
		operators = append(operators, operator)
		return len(operators) < maxDebtors
	})
	if err == nil {
		_, err = ask[bool](ctx, b, peer, serviceDebtors, wire.Object{"version": float64(version), "debtors": operators})
	}
	if err != nil {
		return err
	}
	return b.do(ctx, func(book Book) error {
		kv.SetUint(book.tx, rowTold+peer, version)
		return nil
	})
}

func (b *Bank) serveDebtors(ctx context.Context, from string, body wire.Object) (*bool, error) {
	if issues := debtorsBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the list", issues)
	}
	return new(true), b.do(ctx, func(book Book) error {
		last, err := get[debtors](book.tx, rowOwedTo+from)
		if err != nil || last.Version >= body.Uint("version") {
			return err
		}
		for _, operator := range last.Operators {
			book.tx.Set(rowOwes+pair(from, operator), nil)
		}
		next := debtors{body.Uint("version"), body.Strs("debtors")}
		for _, operator := range next.Operators {
			book.tx.Set(rowOwes+pair(from, operator), []byte{1})
		}
		kv.SetJSON(book.tx, rowOwedTo+from, next)
		return nil
	})
}

// checkSolvent refuses an operator whose sum over the books is below zero.
func (b *Bank) checkSolvent(ctx context.Context, operator string) error {
	a, err := AccountOf(b.State, operator)
	var creditors []string
	for _, m := range b.Peers.Books() {
		mark, markErr := b.State.Get(rowOwes + pair(m.Log, operator))
		if err = errors.Join(err, markErr); mark != nil {
			creditors = append(creditors, m.Log)
		}
	}
	if err != nil || a.Balance >= 0 && len(creditors) == 0 {
		return err
	}
	s, err := b.balance(ctx, operator)
	if err != nil {
		return err
	}
	for _, book := range s.Unreached {
		if s.Balance < 0 || slices.Contains(creditors, book.Log) {
			return unreached(s.Unreached)
		}
	}
	if s.Balance < 0 {
		return wire.Refuse(wire.CodeNoCredit, `the balance is %d, and nothing is taken below zero; earn more by verifying others' work, and see "sjnode credit"`, s.Balance)
	}
	return nil
}
