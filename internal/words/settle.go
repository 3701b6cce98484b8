package words

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

// Fetching has workers of its own, so that a slow peer never holds up an erasure.
const (
	reviewWorkers = 4
	fetchWorkers  = 4
)

var errUndecided = errors.New("what the logs say of them may yet change")

// Run erases and fetches words as the record calls for it, until ctx ends.
func (s *Store) Run(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { s.Record.Words.Work(ctx, reviewWorkers, s.task(s.review)) })
	wg.Go(func() { s.Record.MissingWords.Work(ctx, fetchWorkers, s.task(s.fetch)) })
	for failures := 1; s.sweep(ctx) != nil && wake.Sleep(ctx, wake.Backoff(failures, time.Second, time.Minute), nil); {
		failures++
	}
	wg.Wait()
}

func (s *Store) task(do func(context.Context, string) error) func(context.Context, string) record.Outcome {
	return func(ctx context.Context, subject string) record.Outcome {
		err := do(ctx, subject)
		switch {
		case err == nil:
			return record.Done
		case errors.Is(err, errUndecided):
			return record.Later
		case ctx.Err() == nil && !errors.Is(err, errUnreachable) && !errors.As(err, new(*wire.Refusal)):
			s.Logger.Warn("some words must wait", "of", subject, "error", err)
		}
		return record.Soon
	}
}

// sweep erases what a crash left. The queue cannot be relied on for that, since the
// record's database is not synced.
func (s *Store) sweep(ctx context.Context) error {
	holders, err := s.Sealed.Holders()
	if err := errors.Join(err, s.Record.CatchUp(ctx)); err != nil {
		return err
	}
	for _, name := range holders {
		if digits, ours := strings.CutPrefix(name, files.HolderWords); ours && wire.IsHex(digits, 64) && ctx.Err() == nil {
			if _, tidyErr := s.tidy(ctx, wire.DigestPrefix+digits); tidyErr != nil {
				err = errors.Join(err, s.Record.Words.Add(wire.DigestPrefix+digits))
			}
		}
	}
	return err
}

func (s *Store) review(ctx context.Context, subject string) error {
	switch {
	case !s.Member:
		return nil
	case !wire.IsDigest(subject): // a contribution or an operator
		return s.Record.ReviewWords(subject)
	}
	notices, err := s.tidy(ctx, subject)
	if err != nil {
		return err
	}
	lacks, err := s.lacks(subject, notices)
	if lacks {
		err = s.Record.MissingWords.Add(subject)
	}
	return cmp.Or(err, undecided(notices))
}

// undecided keeps a task while an entry's bundle, or its signer's key, may be on a log that has not arrived,
// or a receipt that has not arrived could change its state.
func undecided(notices []rules.Notice) error {
	if slices.ContainsFunc(notices, func(n rules.Notice) bool { return n.State == "" || n.Disputed }) {
		return errUndecided
	}
	return nil
}

// Settle erases some words now if no entry needs them here, as [Store.Run] would shortly.
func (s *Store) Settle(ctx context.Context, digest string) error {
	_, err := s.tidy(ctx, digest)
	return err
}

// tidy erases words that no entry needs here, and returns the entries that name them.
func (s *Store) tidy(ctx context.Context, digest string) ([]rules.Notice, error) {
	unlock, err := s.locks.Lock(ctx, digest)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := s.Record.CatchUp(ctx, s.Ledger.Own()); err != nil { // with what Keep has just logged
		return nil, err
	}
	notices, err := s.Record.Notices(digest)
	copied, copiedErr := s.has(digest, copyMarkDigest)
	dropped, droppedErr := s.dropped(digest)
	if err := errors.Join(err, copiedErr, droppedErr); err != nil {
		return nil, err
	}
	needed := slices.ContainsFunc(notices, func(n rules.Notice) bool {
		return !n.Gone() && (s.own(n) || copied && n.State != rules.Waiting)
	})
	// A failed commit may yet prove to have reached the disk.
	unsure := s.Ledger.Err() != nil && !copied && !slices.ContainsFunc(notices, s.own)
	if dropped || !needed && !unsure {
		err = s.Sealed.Remove(holder(digest))
	}
	return notices, err
}

// lacks reports whether some entry's words are up, and this node should show them but cannot.
func (s *Store) lacks(digest string, notices []rules.Notice) (bool, error) {
	if dropped, err := s.dropped(digest); dropped || err != nil || !slices.ContainsFunc(notices, isUp) {
		return false, err
	}
	data, err := s.shown(digest, notices)
	return data == nil && err == nil, err
}

func isUp(n rules.Notice) bool { return n.State == rules.Up }
