package rounds

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	sweepInterval = 10 * time.Minute
	discardPause  = 100 * time.Millisecond
	// maxSpent is how many copies wait for that. Beyond it, their authors wait instead.
	maxSpent = 512
	// maxWaiting is how many secret verdicts a sweep can pass over.
	maxWaiting = 1 << 15
)

// settle makes a round agree with the record and the time, and its files with it. The
// caller holds its lock.
func (r *Rounds) settle(ctx context.Context, id string) error {
	round, err := r.Find(id)
	switch {
	case err != nil:
		return err
	case round == nil && r.Ledger.Err() != nil:
		return nil // a failed commit may yet prove to have reached the disk
	case round == nil:
		return errors.Join(r.Sealed.Remove(files.HolderBundle+id), r.Sealed.Remove(files.HolderCanary+id), r.Sealed.Remove(files.HolderFinding+id))
	}
	if round.Ended == "" {
		if err := r.advance(ctx, round); err != nil {
			return err
		}
	}
	switch {
	case round.Ended != "":
		err = r.Sealed.Remove(files.HolderBundle + id)
	case !round.Open():
		return nil
	case round.Sig != "":
		err = r.publish(ctx, round, nil)
	}
	err = errors.Join(err, r.settleCanary(ctx, round))
	if round.Idea != nil && round.Ended != "" || round.Idea == nil && slices.ContainsFunc(round.Answers, func(a rules.Answer) bool { return a.Finding != "" }) {
		err = errors.Join(err, r.Sealed.Remove(files.HolderFinding+id))
	}
	for _, answer := range round.Answers {
		if answer.Entry != "" {
			err = errors.Join(err, r.sweepHolder(ctx, files.HolderEvidence+wire.Hex(answer.Entry)))
		}
	}
	return err
}

// advance makes whatever change a round that has not ended is due for.
func (r *Rounds) advance(ctx context.Context, round *Round) error {
	changed, err := r.refresh(round)
	if err != nil {
		return err
	}
	now := r.Ledger.Now()
	if changed || !round.Due.IsZero() && !now.Before(round.Due) {
		if err := r.change(ctx, round, nil); err != nil {
			return err
		}
	}
	if round.Open() {
		return nil
	}
	sanction, err := r.sanction(round)
	elsewhere, elsewhereErr := r.Record.Bundle(round.Bundle)
	rival, rivalErr := r.rival(round)
	if err := errors.Join(err, elsewhereErr, rivalErr); err != nil {
		return err
	}
	if round.Hazards().Upheld == "csam" {
		if err := r.quarantine(round); err != nil {
			return err
		}
	}
	switch reason := cmp.Or(round.Withdrawal(now), sanction); {
	case reason != "":
		_, err = r.takeDown(ctx, round, r.withdrawal(round.Bundle, reason, round))
	case elsewhere != nil && elsewhere.Readable():
		round.Ended = openedElsewhere
		err = r.change(ctx, round, nil)
	case rival == "" && round.Opens(now):
		err = r.change(ctx, round, func(tx *ledger.Tx) error { return r.open(tx, round) })
	}
	return err
}

// publish moves an opened bundle's files to the public store. contents is at hand while its
// author waits, and spares the record reading them again.
func (r *Rounds) publish(ctx context.Context, round *Round, contents *bundle.Bundle) error {
	holder := files.HolderBundle + round.ID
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
	if err := r.Record.Contents.Add(round.Bundle); err != nil {
		return err
	}
	if contents != nil {
		select {
		case r.spent <- round.ID:
			return nil
		default:
		}
	}
	return r.Sealed.Remove(holder)
}

// discard erases the sealed copies of published files, many to a sync. The sweep settles any
// that it does not reach.
func (r *Rounds) discard(ctx context.Context) {
	for {
		var wg sync.WaitGroup
		remove := func(id string) {
			wg.Go(func() {
				if r.locked(ctx, id, func() error { return r.Sealed.Remove(files.HolderBundle + id) }) != nil {
					r.Sweep()
				}
			})
		}
		select {
		case id := <-r.spent:
			remove(id)
		case <-ctx.Done():
			return
		}
		for range len(r.spent) {
			remove(<-r.spent)
		}
		wg.Wait()
		wake.Sleep(ctx, discardPause, nil)
	}
}

// Sweep has the sealed store looked over soon.
func (r *Rounds) Sweep() {
	r.thorough.Store(true)
	r.sweep.Fire()
}

// Run ends the rounds whose time is up, settles what a crash or an error left in the
// sealed store, and drops uploads that have lapsed, until ctx ends.
func (r *Rounds) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { r.discard(ctx) })
	for failures := 0; ; {
		asked, sleep, pause := r.sweep.Next(), wake.Sleep, sweepInterval
		err := r.SweepNow(ctx)
		if failures++; err == nil {
			failures = 0
		} else if ctx.Err() == nil {
			// A rebuild, a fast clock or a short disk passes, and has its own alarm.
			if !wire.RefusedAs(err, wire.CodeUnavailable) {
				r.Logger.Error("cannot tidy the sealed store", "error", err)
			}
			sleep, pause = wake.Rest, wake.Backoff(failures, time.Second, sweepInterval)
		}
		if !sleep(ctx, pause, asked) {
			return
		}
	}
}

// SweepNow makes one pass of [Rounds.Run].
func (r *Rounds) SweepNow(ctx context.Context) error {
	if r.thorough.Swap(false) {
		r.waiting.Purge()
	}
	holders, err := r.Sealed.Holders()
	if err == nil {
		r.soundQuarantine(slices.ContainsFunc(holders, func(holder string) bool { return strings.HasPrefix(holder, files.HolderQuarantine) }))
	}
	for _, holder := range holders {
		if ctx.Err() == nil && !r.waiting.Contains(strings.TrimPrefix(holder, files.HolderEvidence)) {
			err = errors.Join(err, r.sweepHolder(ctx, holder))
		}
	}
	if err = errors.Join(err, r.sweepDue(ctx), r.followEdition(ctx)); err != nil {
		r.thorough.Store(true)
	}
	return err
}

// sweepDue settles the open rounds whose time has come.
func (r *Rounds) sweepDue(ctx context.Context) (err error) {
	now := kv.Uint(uint64(r.Ledger.Now().UnixMilli()) + 1)
	for from := ""; ctx.Err() == nil; {
		var keys []string
		scanErr := r.Ledger.State().Scan(rowDue, from, func(key string, _ []byte) bool {
			if key < now {
				keys = append(keys, key)
			}
			return key < now && len(keys) < MaxSampled
		})
		for _, key := range keys {
			id := key[len(now):]
			from, err = key+"\x00", errors.Join(err, r.locked(ctx, id, func() error { return r.settle(ctx, id) }))
		}
		if scanErr != nil || len(keys) < MaxSampled {
			return errors.Join(err, scanErr)
		}
	}
	return err
}

func (r *Rounds) sweepHolder(ctx context.Context, holder string) error {
	_, digits, _ := strings.Cut(holder, "-")
	kind := strings.TrimSuffix(holder, digits)
	if !wire.IsHex(digits, 64) || !slices.Contains([]string{files.HolderBundle, files.HolderCanary, files.HolderFinding, files.HolderEvidence, files.HolderUpload}, kind) {
		return nil
	}
	return r.locked(ctx, digits, func() error {
		switch kind {
		case files.HolderBundle, files.HolderCanary, files.HolderFinding:
			return r.settle(ctx, digits)
		case files.HolderEvidence:
			return r.settleEvidence(digits)
		}
		if upload, err := r.upload(digits); err != nil || upload != nil {
			return err
		}
		return r.Sealed.Remove(holder)
	})
}
