package credit

import (
	"context"
	"errors"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	week = 7 * 24 * time.Hour
	// MaxWeekly is the dearest bundle that is free each week, and the most that is minted
	// for a correction. An author declares its own hours, and could otherwise mint any
	// bounty for a friend.
	MaxWeekly = 200
)

// A Bill is what an operator must prepay.
type Bill struct {
	// Name is that of the escrow.
	Name, Payer string
	Price       int64
	// For says what it is for, on the payer's statement, given the log's next index. Any
	// member may relay a statement, so it must not name sealed work.
	For func(next uint64) string
	// Author is set if it is for a bundle, which a source may pay for.
	Author *Author
}

// An Author is what the sources ask about a bundle's payer.
type Author struct {
	Organization string
	// Invited is set if a member invited it.
	Invited bool
	// Minter returns the home of the organization's first operator, which counts its weeks.
	Minter func() (string, error)
	// Corrects is the bundle that this one replaces, if others' checks prompted that.
	Corrects string
}

// Prepay opens a bill's escrow, and runs fn in the same change. It draws on the other
// books only if this one cannot pay, since asking tells them who is paying here.
func (b *Bank) Prepay(ctx context.Context, bill Bill, fn func(*ledger.Tx, Escrow) error) error {
	if bill.Price < 1 || bill.Price > MaxAmount {
		return wire.Refuse(wire.CodeNoCredit, "this would cost %d credits, and the most that can be prepaid is %d; declare less", bill.Price, MaxAmount)
	}
	if err := b.checkSolvent(ctx, bill.Payer); err != nil {
		return err
	}
	var due int64
	try := func(weekly bool) error {
		return b.Ledger.Do(ctx, func(tx *ledger.Tx) error {
			book := b.In(tx)
			e, err := book.share(bill, weekly, b.Peers.SeedBundles())
			if due = e.Paid; err == nil {
				// What is wholly free needs nothing of this book, which may be the one in debt.
				err = book.open(bill.Name, e, e.Paid == 0)
			}
			if err != nil {
				return err
			}
			return fn(tx, e)
		})
	}
	if err := try(false); !wire.RefusedAs(err, wire.CodeNoCredit) {
		return err
	}
	unlock, err := b.payers.Lock(ctx, bill.Payer) // or two bills would count on one draw
	if err != nil {
		return err
	}
	defer unlock()
	poor, err := b.draw(ctx, bill.Payer, due)
	if poor && bill.Author != nil {
		err = b.claimWeek(ctx, bill, err)
	}
	if err != nil {
		return err
	}
	return try(poor)
}

// share works out who pays what of a bill. It counts a source as used, so the change
// must fail if the escrow is not opened.
func (b Book) share(bill Bill, weekly bool, seeds int) (Escrow, error) {
	e := Escrow{Payer: bill.Payer, For: bill.For(b.tx.Size()), Paid: bill.Price}
	if bill.Author == nil {
		return e, nil
	}
	halved := onceRow(string(SourceCorrection), bill.Author.Corrects)
	seeded, err := kv.GetUint(b.tx, rowSeeded)
	done, doneErr := b.tx.Get(halved)
	switch {
	case bill.Author.Invited && seeded < uint64(seeds):
		e.Source, e.Minted = SourceSeed, bill.Price
		kv.SetUint(b.tx, rowSeeded, seeded+1)
	case weekly:
		e.Source, e.Minted = SourceWeekly, bill.Price
	case bill.Author.Corrects != "" && done == nil:
		e.Source, e.Minted = SourceCorrection, min(bill.Price/2, MaxWeekly)
		b.tx.Set(halved, []byte{1})
	}
	e.Paid -= e.Minted
	return e, errors.Join(err, doneErr)
}

// SeedsLeft returns how many more bundles this node pays for.
func (b *Bank) SeedsLeft() (int, error) {
	seeded, err := kv.GetUint(b.State, rowSeeded)
	return max(0, b.Peers.SeedBundles()-int(seeded)), err
}

// A freeWeek is an organization's last free bundle. Token lets its host ask again,
// and says nothing of the bundle.
type freeWeek struct {
	Taken time.Time
	Token string
}

var weekBody = wire.Closed(wire.Members{"organization": wire.Text(maxOrganization), "token": wire.HashText})

// claimWeek takes an organization's free bundle for an author that cannot pay from the
// books in reach, so that one member's absence stops no others. If it has none, the result is short, with the reason.
func (b *Bank) claimWeek(ctx context.Context, bill Bill, short error) error {
	author := bill.Author
	because := func(format string, args ...any) error {
		if wire.RefusedAs(short, wire.CodeUnavailable) { // a book out of reach may hold enough
			return short
		}
		return wire.Refuse(wire.CodeNoCredit, "%v. It is not free either: "+format, append([]any{short}, args...)...)
	}
	if bill.Price > MaxWeekly {
		return because("the weekly free bundle costs at most %d", MaxWeekly)
	}
	needed := b.Peers.WeeklyJobs()
	if jobs, err := b.jobs(ctx, author.Organization, b.Ledger.Now().Add(-recent), needed); err != nil {
		return err
	} else if jobs < needed {
		return because("the weekly free bundle needs %d jobs in 30 days, and the organization did %d", needed, jobs)
	}
	body := wire.Object{"organization": author.Organization, "token": b.Ledger.Secret("week " + bill.Name)}
	minter, err := author.Minter()
	if err != nil {
		return err
	}
	if minter == b.own {
		_, err = b.serveWeek(ctx, b.own, body)
	} else if _, err = ask[bool](ctx, b, minter, serviceWeeks, body); err != nil && !wire.RefusedAs(err, wire.CodeNoCredit) {
		return wire.Refuse(wire.CodeUnavailable, "the weekly free bundle is counted by %s, which cannot be reached; try again later", b.member(minter).Name).After(30)
	}
	if wire.RefusedAs(err, wire.CodeNoCredit) {
		return because("%v", err)
	}
	return err
}

// serveWeek counts by organization, since one can sponsor any number of authors.
func (b *Bank) serveWeek(ctx context.Context, _ string, body wire.Object) (*bool, error) {
	if issues := weekBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the request", issues)
	}
	row := rowWeekly + wire.Hash([]byte(body.Str("organization")))
	return new(true), b.do(ctx, func(book Book) error {
		last, err := get[freeWeek](book.tx, row)
		switch next := last.Taken.Add(week); {
		case err != nil:
		case !book.now.Before(next):
			kv.SetJSON(book.tx, row, freeWeek{book.now, body.Str("token")})
		case last.Token != body.Str("token"):
			err = wire.Refuse(wire.CodeNoCredit, "the organization's next free bundle is at %s", wire.FormatTime(next))
		}
		return err
	})
}
