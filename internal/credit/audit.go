package credit

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/kv"
)

// Totals are the sums of some books.
type Totals struct {
	// Balances includes grants that are held.
	Balances, Escrow int64
	// InFlight is what these books have sent, less what they have received.
	InFlight       int64
	Minted, Burned int64
	BySource       map[Source]int64
}

// Audit adds up the books in some state databases from their rows. It fails unless
// each book's balances, escrow and net transfers equal what it minted less what it
// burned, each account is the sum of its statement, and no book has received more
// than another of them sent it. books is by log ID. It reads every row, so it is
// for tests and checks.
func Audit(books map[string]kv.Store) (Totals, error) {
	t, flows := Totals{BySource: map[Source]int64{}}, map[[3]string]flow{}
	for log, store := range books {
		if err := t.add(log, store, flows); err != nil {
			return t, fmt.Errorf("the book of %s: %w", log, err)
		}
	}
	for at, f := range flows {
		log, peer, operator := at[0], at[1], at[2]
		if sent := flows[[3]string{peer, log, operator}].Sent; books[peer] != nil && f.Received > sent {
			return t, fmt.Errorf("%s received %d for %s from %s, which sent %d", log, f.Received, operator, peer, sent)
		}
	}
	return t, nil
}

func (t *Totals) add(log string, store kv.Store, flows map[[3]string]flow) error {
	unexplained, lines := map[string]Account{}, map[string]flow{}
	var damaged error
	// One scan, so that it sees one moment.
	err := store.Scan(prefix, "", func(key string, value []byte) bool {
		table, rest, _ := strings.Cut(key, "/")
		first, second, _ := strings.Cut(rest, "/")
		switch a, line := unexplained[first], lines[first]; prefix + table + "/" {
		case rowAccount:
			row := decode[Account](value, &damaged)
			t.Balances += row.Balance + row.Held
			unexplained[first] = Account{a.Balance + row.Balance, a.Held + row.Held, a.Movements + row.Movements}
		case rowMovement:
			m := decode[client.Movement](value, &damaged)
			unexplained[first] = Account{a.Balance - m.Amount, a.Held - m.Held, a.Movements - 1}
		case rowEscrow:
			t.Escrow += decode[Escrow](value, &damaged).Left
		case rowFlow:
			f := decode[flow](value, &damaged)
			t.InFlight += f.Sent - f.Received
			flows[[3]string{log, first, second}], lines[first] = f, flow{line.Sent + f.Sent, line.Received + f.Received}
		case rowLine:
			f := decode[flow](value, &damaged)
			lines[first] = flow{line.Sent - f.Sent, line.Received - f.Received}
		case rowSupply:
			if amount := decode[int64](value, &damaged); first == burned {
				t.Burned += amount
			} else {
				t.Minted += amount
				t.BySource[Source(first)] += amount
			}
		}
		return damaged == nil
	})
	if err := errors.Join(err, damaged); err != nil {
		return err
	}
	for operator, a := range unexplained {
		if a != (Account{}) {
			return fmt.Errorf("the account of %s differs from its statement by %+v", operator, a)
		}
	}
	for peer, f := range lines {
		if f != (flow{}) {
			return fmt.Errorf("the line with %s differs from its transfers by %+v", peer, f)
		}
	}
	// The books before this one balanced, so any difference is its own.
	if excess := t.Balances + t.Escrow + t.InFlight - (t.Minted - t.Burned); excess != 0 {
		return fmt.Errorf("it holds %d more than was minted and not burned", excess)
	}
	return nil
}

func decode[T any](value []byte, failed *error) (row T) {
	*failed = json.Unmarshal(value, &row)
	return row
}
