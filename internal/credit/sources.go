package credit

import (
	"fmt"
	"strconv"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

// A Source is a reason to mint.
type Source string

// The only sources.
const (
	SourceSeed          Source = "seed"
	SourceWeekly        Source = "weekly"
	SourceCorrection    Source = "correction"
	SourceQualification Source = "qualification"
	SourceCanary        Source = "canary"
	SourcePanel         Source = "hazard_panel"
	SourceIdeaScreen    Source = "idea_screen"
	SourceGrant         Source = "grant"
)

const (
	seededBundles = 10
	week          = 7 * 24 * time.Hour
	// minJobs is how many jobs earn an organization its weekly bundle, and the use
	// of its grants.
	minJobs = 2
)

// qualificationGrants are for the first passes of levels 1 to 3.
var qualificationGrants = [...]int64{2, 3, 5}

// Standing is what the sources need to know of an operator from outside this book.
type Standing struct {
	Operator, Organization string
	// Invited is set if its identity is a node's invitation.
	Invited bool
	// Minter is set if this node is the home of the organization's first operator.
	// Only that one mints what is counted by organization, or every member would.
	Minter bool
	// Balance is its sum over the books.
	Balance int64
	// RecentJobs is how many jobs the organization did in the last 30 days.
	RecentJobs int
}

func notFree(format string, args ...any) error {
	return wire.Refuse(wire.CodeNoCredit, format+"; earn credit by verifying others' work", args...)
}

func (s Standing) solvent() error {
	if s.Balance < 0 {
		return notFree("the balance is %d, and nothing is published below zero", s.Balance)
	}
	return nil
}

func (s Standing) mintsHere() error {
	if !s.Minter {
		return wire.Refuse(wire.CodeWrongNode, "only the home of the first operator of %s grants this; ask there", s.Organization)
	}
	return nil
}

// OpenSeeded mints the escrow of one of the first ten bundles that invited
// operators bring to this node.
func (b Book) OpenSeeded(name string, author Standing, price int64) error {
	switch seeded, err := kv.GetUint(b.tx, rowSeeded); {
	case err != nil:
		return err
	case !author.Invited:
		return notFree("a node's first bundles are free only for invited operators")
	case seeded >= seededBundles:
		return notFree("this node's %d free bundles are taken", seededBundles)
	default:
		if err := b.subsidize(name, author, SourceSeed, price, price); err != nil {
			return err
		}
		kv.SetUint(b.tx, rowSeeded, seeded+1)
		return nil
	}
}

// OpenWeekly mints the escrow of an author that cannot pay. The week is counted by
// organization, since an organization can sponsor any number of authors.
func (b Book) OpenWeekly(name string, author Standing, price int64) error {
	last, err := get[time.Time](b.tx, rowWeekly+author.Organization)
	switch next := last.Add(week); {
	case err != nil:
		return err
	case author.Balance >= price:
		return wire.Refuse(wire.CodeConflict, "the weekly free bundle is for an author that cannot pay; pay from the balance of %d", author.Balance)
	case author.RecentJobs < minJobs:
		return notFree("the weekly free bundle needs %d jobs in 30 days, and %s did %d", minJobs, author.Organization, author.RecentJobs)
	case !author.Minter:
		return author.mintsHere()
	case b.now.Before(next):
		return notFree("the next free bundle of %s is at %s", author.Organization, wire.FormatTime(next))
	}
	if err := b.subsidize(name, author, SourceWeekly, price, price); err != nil {
		return err
	}
	kv.SetJSON(b.tx, rowWeekly+author.Organization, b.now)
	return nil
}

// OpenCorrection opens the escrow of a correction. If others' checks prompted it,
// half of the price, rounded down, is minted: once for each bundle that is replaced.
func (b Book) OpenCorrection(name string, author Standing, price int64, replaces string, prompted bool) error {
	row := onceRow(string(SourceCorrection), replaces)
	done, err := b.tx.Get(row)
	if err != nil {
		return err
	}
	if !prompted || done != nil {
		return b.subsidize(name, author, "", price, 0)
	}
	return b.once(row, func() error { return b.subsidize(name, author, SourceCorrection, price, price/2) })
}

func (b Book) subsidize(name string, author Standing, source Source, price, minted int64) error {
	if err := author.solvent(); err != nil {
		return err
	}
	// What is wholly free needs nothing of this book, which may be the one in debt.
	return b.open(name, Escrow{Payer: author.Operator, Paid: price - minted, Minted: minted, Source: source}, minted == price)
}

func (b Book) mint(source Source, operator string, m client.Movement) error {
	if err := b.count(source, m.Amount+m.Held); err != nil {
		return err
	}
	return b.move(operator, m)
}

// Qualify grants an organization's first pass of a level, from 1 to 3, to the
// operator that passed. Later passes change nothing.
func (b Book) Qualify(s Standing, level int) error {
	if level < 1 || level > len(qualificationGrants) {
		return fmt.Errorf("there is no qualification level %d", level)
	}
	if err := s.mintsHere(); err != nil {
		return err
	}
	name := "level " + strconv.Itoa(level)
	return b.once(onceRow(kindQualification, s.Organization, name), func() error {
		return b.mint(SourceQualification, s.Operator, client.Movement{
			Kind: kindQualification, Amount: qualificationGrants[level-1], For: name, Source: string(SourceQualification),
		})
	})
}

// PayCanary mints the pay that a canary's job offered.
func (b Book) PayCanary(payee, job string, amount int64) error {
	return b.reward(SourceCanary, payee, job, amount)
}

// PayPanel mints the pay of a seat on a hazard panel.
func (b Book) PayPanel(payee, job string) error {
	return b.reward(SourcePanel, payee, job, flatPay[HazardReview])
}

// PayIdeaScreen mints the pay of an idea's screen.
func (b Book) PayIdeaScreen(payee, job string) error {
	return b.reward(SourceIdeaScreen, payee, job, flatPay[IdeaScreen])
}

// reward leaves the same row as [Book.Pay], so that a statement gives no canary
// away. A repeat changes nothing.
func (b Book) reward(source Source, payee, job string, amount int64) error {
	if err := checkAmount(amount); err != nil {
		return err
	}
	return b.once(onceRow(kindPay, payee, job), func() error {
		return b.mint(source, payee, client.Movement{Kind: kindPay, Amount: amount, For: job})
	})
}

// Grant mints what the node's operator gives, and holds it until [Book.Release]. A
// repeat with the same reference changes nothing.
func (b Book) Grant(operator, reference string, amount int64) error {
	if err := checkAmount(amount); err != nil {
		return err
	}
	row := onceRow(kindGrant, operator, reference)
	switch earlier, err := get[int64](b.tx, row); {
	case err != nil || earlier == amount:
		return err
	case earlier != 0:
		return wire.Refuse(wire.CodeConflict, "the reference %s is that of a grant of %d; give this one another", wire.Quote(reference), earlier)
	}
	kv.SetJSON(b.tx, row, amount)
	return b.mint(SourceGrant, operator, client.Movement{Kind: kindGrant, Held: amount, For: reference, Source: string(SourceGrant)})
}

// Release makes an operator's grants spendable, if its organization has done enough
// jobs in all.
func (b Book) Release(operator string, jobs int) error {
	a, err := AccountOf(b.tx, operator)
	if err != nil || a.Held == 0 || jobs < minJobs {
		return err
	}
	return b.move(operator, client.Movement{Kind: kindRelease, Amount: a.Held, Held: -a.Held})
}
