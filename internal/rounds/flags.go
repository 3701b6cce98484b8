package rounds

import (
	"context"
	"errors"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Flag takes a verified "hazard_flag" on a bundle that this node hosts, and calls a panel.
// It returns the place of the flag's commitment. An organization flags a bundle once, and
// gets that place again if it repeats itself.
func (r *Rounds) Flag(ctx context.Context, o *rules.Operator, b *rules.Bundle, entry wire.Object) (ref rules.Ref, err error) {
	err = r.locked(ctx, wire.Hex(b.Hash), func() error {
		round, err := r.hosted(b)
		if err != nil {
			return err
		}
		group, err := r.Record.Group(o.Organization)
		if err != nil {
			return err
		}
		flags := round.Done("hazard_flag")
		for _, flag := range flags {
			if flag.Operator != o.ID && !group.Joins(o.Organization, flag.Organization) {
				continue
			}
			v, err := kv.GetJSON[verdict](r.Ledger.State(), rowVerdict+wire.Hex(flag.Entry))
			if v == nil || flag.Operator != o.ID || flag.Hazard != entry.Str("concern") {
				return errors.Join(err, wire.Refuse(wire.CodeConflict, "this organization has flagged the bundle before; tell the operator of its host of anything new"))
			}
			ref = r.own(v.Sealed)
			return nil
		}
		if len(flags) >= rules.MaxFlags {
			return wire.Refuse(wire.CodeConflict, "the bundle has had %d flags, which is the most; tell the operator of its host", len(flags))
		}
		v := r.newVerdict(round, o.ID, entry, nil, true)
		return r.change(ctx, round, func(tx *ledger.Tx) error {
			now := r.Ledger.Now()
			if err := (daily{"flags", o.Organization, maxNotices}).take(tx, now); err != nil {
				return err
			}
			index, err := v.enter(tx)
			ref, round.Answers = r.own(index), append(round.Answers, rules.Answer{
				Seat: rules.Seat{Kind: "hazard_flag", Operator: o.ID, Organization: o.Organization}, Entry: wire.Digest(entry), Time: now, Hazard: entry.Str("concern"),
			})
			return err
		})
	})
	return ref, err
}
