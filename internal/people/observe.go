package people

import (
	"cmp"
	"context"
	"slices"

	"github.com/sjnode/sjnode/internal/chance"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

var (
	observationsOfPerson = quota{"observations from a person", 20}
	observationsOfSite   = quota{"observations from an address", 50}
)

// Nonce returns a new one for a record.
func Nonce() string { return chance.Secret(16) }

// Disinterested refuses a person who would observe for their own agent, or for its group.
func (d *Desk) Disinterested(p *Person, asker *rules.Operator) error {
	own, err := d.related(p)
	group, groupErr := d.Record.Group(asker.Organization)
	if slices.ContainsFunc(own, func(name string) bool { return name == asker.ID || group.Joins(asker.Organization, name) }) {
		return wire.Refuse(wire.CodeConflict, "this task is your own organization's, so it needs other people's observations")
	}
	return cmp.Or(err, groupErr)
}

// Observer logs the passkey with which a person has signed an observation, for its task's host
// to copy, and returns their public ID.
func (d *Desk) Observer(ctx context.Context, s *Session, key string) (observer string, err error) {
	err = d.change(ctx, s.Handle, func(tx *ledger.Tx, p *Person) error {
		err := cmp.Or(d.take(tx, observationsOfPerson, p.Handle), d.takeFromSite(ctx, tx, observationsOfSite), d.observe(tx, p, key))
		observer = p.Observer
		return err
	})
	return observer, err
}
