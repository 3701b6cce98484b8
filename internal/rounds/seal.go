package rounds

import (
	"context"
	"errors"
	"fmt"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A Submission is a bundle that has passed every check.
type Submission struct {
	Entry    wire.Object
	Salt     string
	Author   *rules.Operator
	Bundle   *bundle.Bundle
	Inline   map[string][]byte // by path
	Uploaded []string          // the digests of the author's finished uploads that it uses
}

// Seal charges for a bundle, logs a commitment to it and, if the federation asks for no
// screens, opens it at once. Sealing a bundle again changes nothing.
//
// The files are durable before the commitment, and become public only after the
// opening. A crash in between leaves a holder that the sweep settles.
func (r *Rounds) Seal(ctx context.Context, s Submission) (round *Round, err error) {
	id := wire.Hex(s.Bundle.Hash)
	err = r.locked(ctx, id, func() error {
		if round, err = r.Find(id); round == nil && err == nil {
			if round, err = r.seal(ctx, s); err != nil {
				return errors.Join(err, r.settle(ctx, id))
			}
		}
		if err != nil || !round.Open() {
			return err
		}
		// The receipt stands from here on, even if the caller has left.
		ctx = context.WithoutCancel(ctx)
		if err := errors.Join(r.publish(ctx, round, s.Bundle), r.Record.CatchUp(ctx, r.Ledger.Own())); err != nil {
			r.Sweep()
			r.Logger.Error("cannot publish an opened bundle's files; will try again", "bundle", round.Bundle, "error", err)
		}
		return nil
	})
	return round, err
}

func (r *Rounds) seal(ctx context.Context, s Submission) (*Round, error) {
	limit, err := r.earn(ctx, daily{"bundles", s.Author.ID, r.Rules().DailyBundles}, maxSealing)
	if err != nil {
		return nil, err
	}
	round, author, err := r.newRound(s)
	if err != nil {
		return nil, err
	}
	if rival, err := r.rival(round); err != nil {
		return nil, err
	} else if rival != "" {
		return nil, wire.Refuse(wire.CodeConflict, "bundle %s is already corrected by %s; correct that one", round.Replaces, rival)
	}
	if err := r.keep(round, s); err != nil {
		return nil, err
	}
	canary, err := r.newCanary(round, s)
	if err != nil {
		return nil, err
	}
	seal := r.commitTo(s.Entry, s.Salt)
	bill := credit.Bill{Name: "bundle " + round.ID, Payer: round.Author, For: sealedAt, Author: author}
	err = r.prepay(ctx, round, bill, func(tx *ledger.Tx) (err error) {
		if err := errors.Join(limit.take(tx, round.Sealed), r.release(tx, round.Author, s.Uploaded), tx.Signs(round.Author, s.Entry), noteEdition(tx, round)); err != nil {
			return err
		}
		if round.Index, err = tx.Append(seal, nil); err != nil {
			return err
		}
		tx.Set(authorRow(round.Author, round.Index), []byte(round.ID))
		if canary != nil {
			round.Canary.Index, err = tx.Append(canary, nil)
		}
		if err == nil && round.Opens(round.Sealed) {
			err = r.open(tx, round)
		}
		return err
	})
	if err == nil && len(s.Uploaded) > 0 {
		r.Sweep()
	}
	return round, err
}

// sealedAt is how a statement speaks of a bundle.
func sealedAt(index uint64) string { return fmt.Sprint("the bundle sealed at entry ", index) }

// keep puts a submission's files in the sealed store.
func (r *Rounds) keep(round *Round, s Submission) error {
	contents := [][]byte{s.Bundle.Files.Map(), []byte(round.Sig)}
	for _, data := range s.Inline {
		contents = append(contents, data)
	}
	err := r.Sealed.Put(files.HolderBundle+round.ID, contents...)
	for _, digest := range s.Uploaded {
		if err == nil {
			err = r.Sealed.Link(files.HolderUpload+r.token(round.Author, digest), files.HolderBundle+round.ID, digest)
		}
	}
	return err
}

// rival returns the correction on this log that keeps a round from opening, or "".
func (r *Rounds) rival(round *Round) (string, error) {
	if round.Replaces == "" {
		return "", nil
	}
	return audit.Correction(r.Ledger.Audit(r.Ledger.Own().ID()), round.Replaces)
}

// open logs the bundle under its commitment. Its verdicts follow in the same change.
func (r *Rounds) open(tx *ledger.Tx, round *Round) error {
	if round.Rests {
		if err := tx.CrossLog(); err != nil {
			return err
		}
	}
	claims := make([]any, len(round.Claims))
	for i, c := range round.Claims {
		claims[i] = c.ID
	}
	leaf := wire.Object{"operator": round.Author, "claims": claims, "fields": wire.Strings(round.Fields), "sealed": opening(round.Index, round.Salt)}
	if round.Replaces != "" {
		leaf["replaces"] = round.Replaces
	}
	round.Opened = r.Ledger.Now()
	_, err := tx.Append(wire.Object{"type": "bundle", "bundle": round.Bundle, "sig": round.Sig}, leaf)
	if err == nil {
		err = logRights(tx, round)
	}
	return err
}
