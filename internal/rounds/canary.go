package rounds

import (
	"context"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/chance"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// quickWork is the most declared minutes of a bundle that may get a canary.
	quickWork      = 60
	maxCanaryEntry = 16 << 10
)

// newCanary gives some rounds a canary, and returns its signed commitment. The twin
// shares the bundle's files but one, which has a holder of its own and is never published.
func (r *Rounds) newCanary(round *Round, s Submission) (wire.Object, error) {
	random, oneIn, rerun := r.Chance.For("canary", round.ID), r.Rules().CanaryOneIn, round.ClaimsFor("reproduction")
	if oneIn == 0 || round.Screens == 0 || round.Needs.Minutes > quickWork || len(rerun) == 0 || random.IntN(oneIn) != 0 {
		return nil, nil
	}
	read := func(path string, _ int64) ([]byte, error) { return s.Inline[path], nil }
	twin, err := bundle.MakeTwin(s.Bundle, read, func(claim string) bool {
		return !slices.ContainsFunc(round.Claims, func(c rules.WorkClaim) bool { return c.ID == claim && c.Kept })
	}, random)
	if twin == nil {
		return nil, err
	}
	entry := r.Ledger.Sign(wire.Object{
		"type": "canary", "bundle": twin.Bundle.Hash, "source": round.Bundle,
		"mutation": wire.Object{"path": twin.Path, "pointer": twin.Pointer, "from": twin.From, "to": twin.To},
	})
	text := wire.Canonical(entry)
	if len(text) > maxCanaryEntry { // a result's name can be of any length
		return nil, nil
	}
	round.Canary = &rules.Canary{Bundle: twin.Bundle.Hash, Entry: wire.DigestBytes(text), File: wire.DigestBytes(twin.Data), Salt: chance.Hex(random, 32)}
	for i, claim := range twin.Bundle.Claims {
		if round.Canary.Claims = append(round.Canary.Claims, claim.ID); slices.Contains(twin.Moved, i) {
			round.Canary.Moved = append(round.Canary.Moved, claim.ID)
		}
	}
	return r.commitTo(entry, round.Canary.Salt), r.Sealed.Put(files.HolderCanary+round.ID, text, twin.Data)
}

func (r *Rounds) canaryEntry(round *Round) (wire.Object, error) {
	f, err := r.Sealed.Open(files.HolderCanary+round.ID, round.Canary.Entry)
	text, err := files.Read(f, err, maxCanaryEntry)
	if err != nil {
		return nil, err
	}
	return wire.ParseObject(text)
}

// settleCanary reveals the canary of a round that has opened, unless a verifier still
// holds it. Only then is a miss charged, since the charge would give it away. The canary
// of a round that ends sealed stays a commitment.
func (r *Rounds) settleCanary(ctx context.Context, round *Round) error {
	c := round.Canary
	if c == nil || len(round.Held("canary")) > 0 {
		return nil
	}
	if !c.Revealed && round.Ended == "" {
		entry, err := r.canaryEntry(round)
		if err != nil {
			return err
		}
		err = r.change(ctx, round, func(tx *ledger.Tx) error {
			_, err := tx.Append(entry, wire.Object{"claims": wire.Strings(c.Claims), "sealed": opening(c.Index, c.Salt)})
			if err == nil && len(c.Claims) > 1 { // so that every node can tell a miss
				_, err = tx.Append(wire.Object{"type": "x_moved", "bundle": c.Bundle, "claims": wire.Strings(c.Moved)}, nil)
			}
			for _, a := range round.Done("canary") {
				if slices.ContainsFunc(c.Moved, func(claim string) bool { return a.Verdicts[claim] == "reproduced" }) {
					err = errors.Join(err, r.Credit.In(tx).Burn(a.Operator, a.Job, credit.MissedCanary))
				}
			}
			c.Revealed = true
			return err
		})
		if err != nil {
			return err
		}
	}
	return r.Sealed.Remove(files.HolderCanary + round.ID)
}
