package rounds

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const sweepInterval = 10 * time.Minute

// settle makes a bundle's files agree with its row, and its row with the record.
// The caller holds its lock.
func (r *Rounds) settle(ctx context.Context, digits string) error {
	round, err := r.Find(digits)
	switch {
	case err != nil:
		return err
	case round == nil && r.Ledger.Err() != nil:
		return nil // a failed commit may yet prove to have reached the disk
	case round == nil:
		return r.Sealed.Remove(holderBundle + digits)
	case round.Withdrawn:
		return errors.Join(r.settleAnswers(ctx, round), r.Sealed.Remove(holderBundle+digits))
	case round.Open:
		return errors.Join(r.settleAnswers(ctx, round), r.publish(ctx, round, nil))
	}
	ended, err := r.end(ctx, round)
	if err != nil || !ended {
		return err
	}
	return r.settle(ctx, digits)
}

// end withdraws, closes or opens a sealed round, if its time has come.
func (r *Rounds) end(ctx context.Context, round *Round) (ended bool, err error) {
	sanction, err := r.sanction(round)
	elsewhere, elsewhereErr := r.Record.Bundle(round.Bundle)
	rival, rivalErr := r.rival(round)
	if err := errors.Join(err, elsewhereErr, rivalErr); err != nil {
		return false, err
	}
	if round.Hazards().Upheld == "csam" {
		if err := r.quarantine(round); err != nil {
			return false, err
		}
	}
	switch reason := cmp.Or(round.Withdrawal(r.Ledger.Now()), sanction); {
	case reason != "":
		_, err = r.withdraw(ctx, round.Bundle, reason)
	case elsewhere != nil && elsewhere.Readable():
		err = r.changeLocked(ctx, round.Bundle, func(_ *ledger.Tx, round *Round) error {
			round.Withdrawn = true
			return nil
		})
	case rival == "" && round.Opens(r.Ledger.Now()):
		err = r.changeLocked(ctx, round.Bundle, open)
	default:
		return false, nil
	}
	return true, err
}

func (r *Rounds) settleAnswers(ctx context.Context, round *Round) (err error) {
	for _, answer := range round.Answers {
		err = errors.Join(err, r.sweepHolder(ctx, holderEvidence+wire.Hex(answer.Entry)))
	}
	return err
}

// publish moves an opened bundle's files to the public store. contents, if it is
// at hand, spares the record reading them again.
func (r *Rounds) publish(ctx context.Context, round *Round, contents *bundle.Bundle) error {
	holder := holderBundle + wire.Hex(round.Bundle)
	f, err := r.Sealed.Open(holder, round.Bundle)
	if errors.Is(err, blockstore.ErrNotFound) { // its removal had begun
		return r.Sealed.Remove(holder)
	}
	text, err := files.Read(f, err, bundle.MaxMapBytes)
	if err != nil {
		return err
	}
	paths, err := bundle.ParseMap(text)
	if err != nil {
		return err
	}
	unlock, err := r.Owners.Lock(ctx, round.Bundle)
	if err != nil {
		return err
	}
	defer unlock()
	if err := r.Custody.Hold(round.Bundle, append(slices.Collect(maps.Values(paths)), round.Bundle, wire.DigestBytes([]byte(round.Sig)))...); err != nil {
		return err
	}
	if err := r.Sealed.Publish(holder); err != nil {
		return err
	}
	if contents != nil {
		if err := r.Record.PutContents(round.Bundle, contents, true); err != nil {
			return err
		}
	}
	// It may have been withdrawn, and erased, while its files were still sealed.
	return errors.Join(r.Record.Contents.Add(round.Bundle), r.Sealed.Remove(holder))
}

// Sweep has the sealed store looked over soon.
func (r *Rounds) Sweep() { r.sweep.Fire() }

// Run ends the rounds whose time is up, settles what a crash or an error left in the
// sealed store, and drops uploads that have lapsed, until ctx ends.
func (r *Rounds) Run(ctx context.Context) {
	for failures := 0; ; {
		asked, pause := r.sweep.Next(), sweepInterval
		holders, err := r.Sealed.Holders()
		for _, holder := range holders {
			if ctx.Err() == nil {
				err = errors.Join(err, r.sweepHolder(ctx, holder))
			}
		}
		if failures++; err == nil {
			failures = 0
		} else if ctx.Err() == nil {
			r.Logger.Error("cannot tidy the sealed store", "error", err)
			pause = wake.Backoff(failures, time.Second, sweepInterval)
		}
		if !wake.Sleep(ctx, pause, asked) {
			return
		}
	}
}

func (r *Rounds) sweepHolder(ctx context.Context, holder string) error {
	_, digits, _ := strings.Cut(holder, "-")
	if !wire.IsHex(digits, 64) || holder == holderQuarantine+digits || holder == "w-"+digits { // the last is package words'
		return nil
	}
	unlock, err := r.locks.Lock(ctx, digits)
	if err != nil {
		return err
	}
	defer unlock()
	switch holder {
	case holderBundle + digits:
		return r.settle(ctx, digits)
	case holderEvidence + digits:
		return r.settleEvidence(digits)
	}
	if upload, err := r.upload(digits); err != nil || upload != nil {
		return err
	}
	return r.Sealed.Remove(holder)
}
