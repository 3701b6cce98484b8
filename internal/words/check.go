package words

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Of returns the digest of the words that a holder of the sealed store has, or "".
func Of(holder string) string {
	if digits, ours := strings.CutPrefix(holder, files.HolderWords); ours && wire.IsHex(digits, 64) {
		return wire.DigestPrefix + digits
	}
	return ""
}

// Overdue reports whether some words have come down, so that no copy should be left.
func (s *Store) Overdue(digest string) (bool, error) {
	notices, err := s.Record.Notices(digest)
	dropped, droppedErr := s.dropped(digest)
	kept := slices.ContainsFunc(notices, func(n rules.Notice) bool { return !n.Gone() })
	return dropped || len(notices) > 0 && !kept, errors.Join(err, droppedErr)
}

// Lost reports whether some words are up, and this node neither has them nor is fetching them.
func (s *Store) Lost(digest string) (bool, error) {
	notices, err := s.Record.Notices(digest)
	if err != nil || !s.Member {
		return false, err
	}
	if lacks, err := s.lacks(digest, notices); errors.Is(err, blockstore.ErrMismatch) {
		return false, nil
	} else if !lacks {
		return false, err
	}
	reviewing, err := s.Record.Words.Has(digest)
	fetching, fetchingErr := s.Record.MissingWords.Has(digest)
	return !reviewing && !fetching, errors.Join(err, fetchingErr)
}

// Mend erases words that have come down, and otherwise replaces this node's copy with a
// member's. Members give out only words that are up.
func (s *Store) Mend(ctx context.Context, digest string) error {
	var data []byte
	overdue, err := s.Overdue(digest)
	for _, m := range s.Federation.Config().Members {
		if log := m.LogID(); !overdue && data == nil && log != s.Ledger.Own().ID() {
			if theirs, _ := s.Federation.Relay(ctx, log, service, []byte(digest)); wire.DigestBytes(theirs) == digest {
				data = theirs
			}
		}
	}
	if err != nil || data == nil && !overdue {
		return errors.Join(err, blockstore.ErrNotFound)
	}
	unlock, err := s.locks.Lock(ctx, digest)
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.Record.CatchUp(ctx, s.Ledger.Own()); err != nil { // with what Keep has just logged
		return err
	}
	if overdue, err = s.Overdue(digest); err != nil || !overdue && data == nil {
		return err
	}
	if err := s.Sealed.Remove(holder(digest)); err != nil || overdue {
		return err
	}
	return s.store(ctx, digest, data, copyMark)
}
