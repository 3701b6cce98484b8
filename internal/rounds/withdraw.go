package rounds

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Withdraw logs this node's withdrawal of a bundle, sealed or opened. From its
// host, that erases the files on every node; from any other member, only there.
func (r *Rounds) Withdraw(ctx context.Context, hash, reason string) (ref rules.Ref, err error) {
	err = r.locked(ctx, wire.Hex(hash), func() error {
		round, err := r.Find(hash)
		if err != nil {
			return err
		}
		if round != nil && round.Bundle != hash { // the hash is the ID of a challenge or an addendum
			round = nil
		}
		if ref, err = r.takeDown(ctx, round, r.withdrawal(hash, reason, round)); err != nil {
			return err
		}
		return errors.Join(r.Record.CatchUp(ctx, r.Ledger.Own()), r.settle(ctx, wire.Hex(hash)))
	})
	return ref, err
}

// Knows reports whether a hash is of a bundle that is sealed here or on some log, or that this node has withdrawn.
func (r *Rounds) Knows(hash string) (bool, error) {
	round, err := r.Find(hash)
	b, bundleErr := r.Record.Bundle(hash)
	withdrawn, withdrawnErr := audit.Withdrawn(r.Ledger.Audit(r.Ledger.Own().ID()), hash)
	return round != nil && round.Bundle == hash || b != nil || withdrawn, errors.Join(err, bundleErr, withdrawnErr)
}

// withdrawal signs the entry, which also closes the commitment of a round, if there is one
// and it is sealed.
func (r *Rounds) withdrawal(hash, reason string, round *Round) wire.Object {
	entry := wire.Object{"type": "withdrawal", "bundle": hash, "reason": reason}
	if round != nil && !round.Open() && round.Ended == "" {
		entry["sealed"] = float64(round.Index)
	}
	return r.Ledger.Sign(entry)
}

// takeDown logs a withdrawal, and ends its round, which may be nil.
func (r *Rounds) takeDown(ctx context.Context, round *Round, entry wire.Object) (ref rules.Ref, err error) {
	act := func(tx *ledger.Tx) error {
		index, err := r.withdraw(tx, round, entry)
		ref = r.own(index)
		return err
	}
	if round == nil {
		err = r.Ledger.Do(ctx, act)
	} else {
		err = r.change(ctx, round, act)
	}
	return ref, err
}

func (r *Rounds) withdraw(tx *ledger.Tx, round *Round, entry wire.Object) (uint64, error) {
	if err := tx.CrossLog(); err != nil { // it may rest on another log's ban or opening
		return 0, err
	}
	if round != nil {
		round.Ended = entry.Str("reason")
	}
	return tx.Append(entry, nil)
}

// quarantine puts abuse material where nothing serves it, for the node's administrator to
// deal with as the law requires.
func (r *Rounds) quarantine(round *Round) error {
	paths, err := r.paths(round)
	for _, digest := range append(slices.Collect(maps.Values(paths)), round.Bundle) {
		if linkErr := r.Sealed.Link(files.HolderBundle+round.ID, files.HolderQuarantine+round.ID, digest); linkErr != nil {
			err = errors.Join(err, r.impound(round, digest))
		}
	}
	r.Logger.Error("a panel found abuse material; it is in quarantine, and needs this node's administrator", "folder", files.HolderQuarantine+round.ID, "operator", round.Author)
	r.soundQuarantine(true)
	return err
}

// soundQuarantine names no folder, since an alarm leaves the node and the bundle may be sealed.
func (r *Rounds) soundQuarantine(held bool) {
	if held {
		r.Alarms.Raise(alarm.Quarantine, "files/sealed", `a panel found abuse material, which is in the folders named "q-…"; ask your counsel before you open, copy or delete them`)
	} else {
		r.Alarms.Clear(alarm.Quarantine, "files/sealed")
	}
}

// impound copies a public file into quarantine.
func (r *Rounds) impound(round *Round, digest string) error {
	held, complete, err := r.Sealed.Progress(files.HolderQuarantine+round.ID, digest)
	if complete || err != nil {
		return err
	}
	f, err := r.Public.Open(digest)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err = f.Seek(held, io.SeekStart); err == nil {
		_, err = r.Sealed.Append(files.HolderQuarantine+round.ID, digest, f.Size(), held, f)
	}
	return err
}

// sanction returns why a sealed bundle must be withdrawn, or "".
func (r *Rounds) sanction(round *Round) (string, error) {
	o, err := r.Record.Operator(round.Author)
	if o == nil {
		return "", err
	}
	work, err := r.sealedWork(o.ID, round.Index)
	return o.Sanction(work), err
}

// sealedWork says when, and with which key, an operator made what is sealed at an index.
func (r *Rounds) sealedWork(operator string, index uint64) (rules.Fact, error) {
	own := r.Ledger.Own().ID()
	key, _, err := audit.KeyAt(r.Ledger.Audit(own), operator, index)
	seal, leafErr := r.Ledger.Leaf(own, index)
	work := rules.Fact{Ref: r.own(index), Key: wire.KeyDigest(key.Key)}
	work.Time, _ = wire.ParseTime(seal.Str("timestamp"))
	return work, errors.Join(err, leafErr)
}

// Enforce acts on bans and disowning recoveries as they arrive, until ctx ends.
// Every node erases the bundles by itself. A member that opened one also logs its
// withdrawal, for the mirrors that follow only that log.
func (r *Rounds) Enforce(ctx context.Context) {
	r.Record.Sanctions.Work(ctx, 1, func(ctx context.Context, operator string) record.Outcome {
		r.Sweep() // for its sealed work
		failed := r.removeTranscripts(ctx, operator)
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
