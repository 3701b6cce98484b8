package credit

import (
	"errors"
	"fmt"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

// An Escrow is credit set aside for jobs. For appears on its payer's statement, and on
// nobody else's.
type Escrow struct {
	Payer string `json:"payer"`
	For   string `json:"for"`
	// Paid came from the payer, and Minted from Source.
	Paid   int64  `json:"paid"`
	Minted int64  `json:"minted"`
	Source Source `json:"source,omitempty"`
	Left   int64  `json:"left"`
	// Unused is what has been given back, to the payer or to the source.
	Unused int64 `json:"unused"`
}

// EscrowOf reads an open escrow, or nil.
func EscrowOf(rows kv.Getter, name string) (*Escrow, error) {
	return kv.GetJSON[Escrow](rows, rowEscrow+name)
}

// Charge has an operator pay another for a job that nobody prepaid, even below zero.
// Only the payer sees what, and only the payee sees job.
func (b Book) Charge(payer, what, payee, job string, amount int64) error {
	name := "charge " + job
	if err := b.open(name, Escrow{Payer: payer, For: what, Paid: amount}, true); err != nil {
		return err
	}
	return errors.Join(b.Pay(name, payee, job, amount), b.Close(name))
}

func (b Book) open(name string, e Escrow, owed bool) error {
	e.Left = e.Paid + e.Minted
	if err := checkAmount(e.Left); err != nil {
		return err
	}
	switch other, err := EscrowOf(b.tx, name); {
	case err != nil:
		return err
	case other != nil:
		return wire.Refuse(wire.CodeConflict, "this work is already paid for; wait for its jobs")
	}
	switch a, err := AccountOf(b.tx, e.Payer); {
	case err != nil:
		return err
	case !owed && a.Balance < e.Paid:
		return tooLittle(e.Paid, a.Balance, a.Held)
	}
	if err := b.count(e.Source, e.Minted); err != nil {
		return err
	}
	kv.SetJSON(b.tx, rowEscrow+name, e)
	kind := kindPrepayment
	if owed {
		kind = kindCharge
	}
	return b.move(e.Payer, client.Movement{Kind: kind, Amount: -e.Paid, For: e.For, Source: string(e.Source), Subsidy: e.Minted})
}

// Endow opens an escrow that is all granted, in the name of an account that pays nothing. What it
// does not pay out is burned.
func (b Book) Endow(name, account, reference string, amount int64) error {
	return b.open(name, Escrow{Payer: account, For: reference, Minted: amount, Source: SourceGrant}, false)
}

func tooLittle(price, balance, held int64) error {
	besides := ""
	if held > 0 {
		besides = fmt.Sprintf(", with %d more held until the organization has done %d jobs", held, minJobs)
	}
	return wire.Refuse(wire.CodeNoCredit, `this costs %d credits, and the balance is %d%s; earn more by verifying others' work, with "sjnode harness job"`, price, balance, besides)
}

// take reads an escrow, less an amount that it must hold.
func (b Book) take(name string, amount int64) (*Escrow, error) {
	e, err := EscrowOf(b.tx, name)
	switch {
	case err != nil:
		return nil, err
	case e == nil:
		return nil, fmt.Errorf("no escrow %q is open", name)
	case amount < 1 || amount > e.Left:
		return nil, fmt.Errorf("the escrow %q holds %d credits, so it cannot give %d", name, e.Left, amount)
	}
	e.Left -= amount
	return e, nil
}

// Pay pays for a job out of an escrow. The payee sees only job, which must say
// nothing of sealed work. A repeat for the same job and payee changes nothing.
func (b Book) Pay(name, payee, job string, amount int64) error {
	return b.once(onceRow(kindPay, payee, job), func() error {
		e, err := b.take(name, amount)
		if err != nil {
			return err
		}
		kv.SetJSON(b.tx, rowEscrow+name, e)
		return b.move(payee, client.Movement{Kind: kindPay, Amount: amount, For: job})
	})
}

// Refund gives back part of an escrow. The payer gets its share, rounded down over
// all refunds. A source's share is burned, or voiding a free bundle would earn credit.
func (b Book) Refund(name string, amount int64) error {
	e, err := b.take(name, amount)
	if err != nil {
		return err
	}
	share := func(unused int64) int64 { return unused * e.Paid / (e.Paid + e.Minted) }
	back := share(e.Unused+amount) - share(e.Unused)
	e.Unused += amount
	if err := b.count(burned, amount-back); err != nil {
		return err
	}
	kv.SetJSON(b.tx, rowEscrow+name, e)
	return b.move(e.Payer, client.Movement{Kind: kindRefund, Amount: back, For: e.For, Source: string(e.Source), Subsidy: back - amount})
}

// Close refunds what is left of an escrow, if it is open, and frees its name.
func (b Book) Close(name string) error {
	e, err := EscrowOf(b.tx, name)
	if err != nil || e == nil {
		return err
	}
	if e.Left > 0 {
		if err := b.Refund(name, e.Left); err != nil {
			return err
		}
	}
	b.tx.Set(rowEscrow+name, nil)
	return nil
}
