package rounds

import (
	"context"
	"errors"

	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Addendum charges for two screens, and logs the author's verified "addendum" to a bundle
// that this node hosts. Its words stay hidden until those pass. The same words again get
// the first entry's place.
func (r *Rounds) Addendum(ctx context.Context, b *rules.Bundle, entry, words wire.Object) (ref rules.Ref, err error) {
	id := caseID("addendum", b.Hash, entry.Str("words"))
	err = r.locked(ctx, id, func() error {
		round, err := r.Find(id)
		if round != nil {
			ref = r.own(round.Addendum.Index)
		}
		if round != nil || err != nil {
			return err
		}
		if round, err = r.load(b); err != nil {
			return err
		}
		round.ID, round.Addendum = id, &rules.AddendumCase{Words: entry.Str("words")}
		limit := daily{"addenda", round.Organization, maxNotices}
		if err := limit.check(r.Ledger.State(), round.Sealed); err != nil {
			return err
		}
		defer r.tidy(ctx, id)
		return r.Words.Keep(ctx, wire.Canonical(words), func() error {
			return r.prepay(ctx, round, credit.Bill{Name: "addendum " + id, Payer: round.Author, For: saying("an addendum to " + b.Hash)}, func(tx *ledger.Tx) error {
				err := errors.Join(limit.take(tx, round.Sealed), tx.CrossLog())
				if err == nil {
					round.Addendum.Index, err = tx.Append(entry, wire.Object{"operator": round.Author})
				}
				ref = r.own(round.Addendum.Index)
				return err
			})
		})
	})
	return ref, err
}

// decideAddendum tells every member what the screens found.
func (r *Rounds) decideAddendum(tx *ledger.Tx, round *Round, outcome string) error {
	state := "blocked"
	if outcome == "up" {
		state = "shown"
	}
	_, err := tx.Append(wire.Object{"type": "x_words", "entry": float64(round.Addendum.Index), "state": state}, nil)
	return err
}
