package qualify

import (
	"context"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Run mints the grants for first passes that fall to this member, until ctx ends. It works from
// the logs, so a pass that is made while the minter is out of reach is granted later.
func (d *Desk) Run(ctx context.Context) {
	d.Record.Grants.Work(ctx, 1, func(ctx context.Context, operator string) record.Outcome {
		settled, err := d.grant(ctx, operator)
		switch {
		case err != nil:
			if ctx.Err() == nil {
				d.Logger.Warn("cannot grant credit for a pass yet", "operator", operator, "error", err)
			}
			return record.Soon
		case !settled:
			return record.Later
		}
		return record.Done
	})
}

// grant is not settled while the operator has a pass that does not count, since its log may
// yet turn out to be the home.
func (d *Desk) grant(ctx context.Context, operator string) (settled bool, err error) {
	o, err := d.Record.Operator(operator)
	if o == nil {
		return false, err
	}
	passes, strays, err := d.Record.Passes(o)
	if err != nil {
		return false, err
	}
	var organizations []string
	for _, p := range passes {
		if name := o.OrganizationAt(p.Time); name != "" && !slices.Contains(organizations, name) {
			organizations = append(organizations, name)
			if err := d.grantTo(ctx, name, o); err != nil {
				return false, err
			}
		}
	}
	return !strays, nil
}

// grantTo mints for an organization, if this is the home of its first operator.
func (d *Desk) grantTo(ctx context.Context, organization string, passer *rules.Operator) error {
	colleagues, err := d.Record.Holders(organization)
	colleagues = append(colleagues, passer) // no identity names the organization of invitees beyond a cap
	if err != nil || colleagues[0].Home != d.Ledger.Own().ID() {
		return err
	}
	var firsts [rules.TopLevel + 1]*rules.Pass
	for _, o := range colleagues {
		passes, _, err := d.Record.Passes(o)
		if err != nil {
			return err
		}
		for _, p := range passes {
			if first := firsts[p.Level]; o.OrganizationAt(p.Time) == organization && (first == nil || rules.Compare(p.Fact, first.Fact) < 0) {
				firsts[p.Level] = &p
			}
		}
	}
	inherited, err := d.inherited(colleagues[0])
	if err != nil {
		return err
	}
	return d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		for _, first := range firsts[1:] {
			if first == nil || !first.Time.After(inherited) {
				continue
			}
			if err := d.Credit.In(tx).Qualify(first.Operator, organization, first.Level); err != nil {
				return err
			}
		}
		return nil
	})
}

// inherited returns when the last of an operator's retired homes ended, or zero. Passes until then
// were that member's to grant, and its book, which says whether it did, is lost.
func (d *Desk) inherited(o *rules.Operator) (ended time.Time, err error) {
	for _, log := range d.Record.Homes(o) {
		size := d.Ledger.Counted(log)
		if log == o.Home || size == 0 {
			continue
		}
		leaf, err := d.Ledger.Leaf(log, size-1)
		if err != nil {
			return ended, err
		}
		if at, _ := wire.ParseTime(leaf.Str("timestamp")); at.After(ended) {
			ended = at
		}
	}
	return ended, nil
}
