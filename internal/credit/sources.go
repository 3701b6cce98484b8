package credit

import (
	"fmt"
	"strconv"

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
	SourceRerating      Source = "rerating"
	SourceGrant         Source = "grant"
	SourceRestore       Source = "restore"
)

// qualificationGrants are for the first passes of levels 1 to 3.
var qualificationGrants = [...]int64{2, 3, 5}

func (b Book) mint(source Source, operator string, m client.Movement) error {
	if err := b.count(source, m.Amount+m.Held); err != nil {
		return err
	}
	return b.move(operator, m)
}

// Qualify grants an organization's first pass of a level, from 1 to 3, to the
// operator that passed. Later passes change nothing. Only the home of the
// organization's first operator may call it, or every member would.
func (b Book) Qualify(operator, organization string, level int) error {
	if level < 1 || level > len(qualificationGrants) {
		return fmt.Errorf("there is no qualification level %d", level)
	}
	name := "level " + strconv.Itoa(level)
	return b.once(onceRow(kindQualification, organization, name), func() error {
		return b.mint(SourceQualification, operator, client.Movement{
			Kind: kindQualification, Amount: qualificationGrants[level-1], For: name, Source: string(SourceQualification),
		})
	})
}

// Reward mints the pay of a job that nobody prepaid. It leaves the same row as
// [Book.Pay], so that a statement gives no canary away. A repeat changes nothing.
func (b Book) Reward(source Source, payee, job string, amount int64) error {
	if err := checkAmount(amount); err != nil {
		return err
	}
	return b.once(onceRow(kindPay, payee, job), func() error {
		return b.mint(source, payee, client.Movement{Kind: kindPay, Amount: amount, For: job})
	})
}

// Grant mints what the node's administrator gives, and holds it until the organization has
// done two jobs. A repeat with the same reference changes nothing.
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

// Release makes an operator's grants spendable.
func (b Book) Release(operator string) error {
	a, err := AccountOf(b.tx, operator)
	if err != nil || a.Held == 0 {
		return err
	}
	return b.move(operator, client.Movement{Kind: kindRelease, Amount: a.Held, Held: -a.Held})
}
