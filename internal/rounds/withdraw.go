package rounds

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Withdraw logs this node's withdrawal of a bundle, sealed or opened. From its
// host, that erases the files on every node; from any other member, only there.
func (r *Rounds) Withdraw(ctx context.Context, hash, reason string) (rules.Ref, error) {
	unlock, err := r.locks.Lock(ctx, wire.Hex(hash))
	if err != nil {
		return rules.Ref{}, err
	}
	defer unlock()
	index, err := r.withdraw(ctx, hash, reason)
	if err == nil {
		err = errors.Join(r.settle(ctx, wire.Hex(hash)), r.Record.CatchUp(ctx, r.Ledger.Own()))
	}
	return rules.Ref{Log: r.Ledger.Own().ID(), Index: index}, err
}

// withdraw appends the entry. The caller holds the bundle's lock.
func (r *Rounds) withdraw(ctx context.Context, hash, reason string) (index uint64, err error) {
	round, err := r.Find(hash)
	if err != nil {
		return 0, err
	}
	entry := wire.Object{"type": "withdrawal", "bundle": hash, "reason": reason}
	sealed := round != nil && !round.Open && !round.Withdrawn
	if sealed {
		entry["sealed"], round.Withdrawn = float64(round.Index), true
	}
	entry = r.Ledger.Sign(entry)
	err = r.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		if err := tx.CrossLog(); err != nil { // it may rest on another log's ban or opening
			return err
		}
		if sealed {
			save(tx, round, r.Ledger.Now())
		}
		index, err = tx.Append(entry, nil)
		return err
	})
	return index, err
}

// quarantine moves abuse material where nothing serves it, for the node's operator to
// deal with as the law requires.
func (r *Rounds) quarantine(round *Round) error {
	digits := wire.Hex(round.Bundle)
	paths, err := r.paths(round)
	for _, digest := range append(slices.Collect(maps.Values(paths)), round.Bundle) {
		err = errors.Join(err, r.Sealed.Link(holderBundle+digits, holderQuarantine+digits, digest))
	}
	r.Logger.Error("a panel found abuse material; it is in quarantine, and needs this node's operator", "folder", holderQuarantine+digits, "operator", round.Operator)
	return err
}

// sanction returns why a sealed bundle must be withdrawn, or "".
func (r *Rounds) sanction(round *Round) (string, error) {
	own := r.Ledger.Own().ID()
	o, err := r.Record.Operator(round.Operator)
	if o == nil {
		return "", err
	}
	key, _, err := audit.KeyAt(r.Ledger.Audit(own), o.ID, round.Index)
	seal, leafErr := r.Ledger.Leaf(own, round.Index)
	work := rules.Fact{Ref: rules.Ref{Log: own, Index: round.Index}, Key: wire.KeyDigest(key.Key)}
	work.Time, _ = wire.ParseTime(seal.Str("timestamp"))
	return o.Sanction(work), errors.Join(err, leafErr)
}

// Enforce acts on bans and disowning recoveries as they arrive, until ctx ends.
// Every node erases the bundles by itself. A member that opened one also logs its
// withdrawal, for the mirrors that follow only that log.
func (r *Rounds) Enforce(ctx context.Context) {
	r.Record.Sanctions.Work(ctx, 1, func(ctx context.Context, operator string) record.Outcome {
		r.Sweep() // for its sealed work
		var failed error
		err := r.Record.EachOpening(operator, func(opening rules.Fact) error {
			failed = errors.Join(failed, r.Record.Erasures.Add(opening.Bundle), r.enforce(ctx, opening))
			return ctx.Err()
		})
		if err = errors.Join(err, failed); err != nil {
			if ctx.Err() == nil {
				r.Logger.Warn("cannot withdraw an operator's bundles yet", "operator", operator, "error", err)
			}
			return record.Soon
		}
		return record.Done
	})
}

func (r *Rounds) enforce(ctx context.Context, opening rules.Fact) error {
	if opening.Log != r.Ledger.Own().ID() {
		return nil
	}
	b, err := r.Record.Bundle(opening.Bundle)
	if b == nil || !slices.Contains([]string{"banned", "disowned"}, b.Withdrawn) {
		return err
	}
	if done, err := audit.Withdrawn(r.Ledger.Audit(opening.Log), b.Hash); done || err != nil {
		return err
	}
	_, err = r.Withdraw(ctx, b.Hash, b.Withdrawn)
	return err
}
