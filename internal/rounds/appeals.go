package rounds

import (
	"context"
	"slices"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Appeal has the author of a bundle that this node hosts prepay more reproductions of the
// claims that failed, and their reviews. A bundle has one appeal; asking again changes nothing.
func (r *Rounds) Appeal(ctx context.Context, b *rules.Bundle) (view *client.Appeal, err error) {
	err = r.locked(ctx, wire.Hex(b.Hash), func() error {
		round, err := r.hosted(b)
		if err == nil && round.Appeal == nil {
			err = r.appeal(ctx, round)
		}
		if err == nil {
			view = &client.Appeal{Bundle: b.Hash, Claims: round.Appeal.Claims, Reproductions: rules.AppealReproductions, Price: round.Appeal.Price}
		}
		return err
	})
	return view, err
}

func (r *Rounds) appeal(ctx context.Context, round *Round) error {
	if _, err := r.refresh(round); err != nil {
		return err
	}
	if err := r.recount(round); err != nil {
		return err
	}
	appeal, now := &rules.Appeal{From: len(round.Answers)}, r.Ledger.Now()
	var late time.Time
	for _, c := range round.Claims {
		claim, err := r.dossier(c.ID)
		if err != nil {
			return err
		}
		if claim == nil {
			continue
		}
		appeal.Earlier = append(appeal.Earlier, judges(claim)...)
		switch due := claim.StandingAt(now).RefutedAt; {
		case due.After(now):
			appeal.Claims = append(appeal.Claims, c.ID)
			if due.After(appeal.Until) {
				appeal.Until = due
			}
		case !due.IsZero():
			late = due
		}
	}
	switch {
	case len(appeal.Claims) == 0 && !late.IsZero():
		return wire.Refuse(wire.CodeConflict, "the time to appeal ended at %s, and the claim is refuted", wire.FormatTime(late))
	case len(appeal.Claims) == 0:
		return wire.Refuse(wire.CodeConflict, "no claim of the bundle has a failed reproduction, so there is nothing to appeal")
	case round.Closed:
		return wire.Refuse(wire.CodeConflict, "the bundle has been retracted, and is checked no further")
	case round.Left("reproduction") > 0:
		return wire.Refuse(wire.CodeConflict, "the bundle still has a reproduction to come; appeal once that is in")
	}
	slices.Sort(appeal.Earlier)
	appeal.Earlier, round.Appeal = slices.Compact(appeal.Earlier), appeal
	return r.prepay(ctx, round, credit.Bill{Name: "appeal " + round.ID, Payer: round.Author, For: saying("an appeal for " + round.Bundle)}, nil)
}
