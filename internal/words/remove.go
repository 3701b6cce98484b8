package words

import (
	"context"
	"slices"

	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxRemovals is how many "x_words" one transaction logs.
const maxRemovals = 128

// Remove erases some words at this node for good, and logs their removal for each entry of
// its own log that names them, which erases them at every member. It returns the indexes
// of what it logged, and the entries of other logs that still keep the words elsewhere.
func (s *Store) Remove(ctx context.Context, digest string) (logged []uint64, elsewhere []rules.Notice, err error) {
	unlock, err := s.locks.Lock(ctx, digest)
	if err != nil {
		return nil, nil, err
	}
	defer unlock()
	if err := s.Record.CatchUp(ctx); err != nil {
		return nil, nil, err
	}
	notices, err := s.Record.Notices(digest)
	if err != nil {
		return nil, nil, err
	}
	if len(notices) == 0 {
		return nil, nil, wire.Refuse(wire.CodeNotFound, `no entry names these words; give the "digest" that a retraction, an addendum, a thread or a post shows`)
	}
	// First, and not through the sequencer, so that they go even if this node cannot sign.
	if err := s.Ledger.State().Commit(map[string][]byte{rowDropped + wire.Scope(digest): {}}); err != nil {
		return nil, nil, err
	}
	if err := s.Sealed.Remove(holder(digest)); err != nil {
		return nil, nil, err
	}
	notices = slices.DeleteFunc(notices, rules.Notice.Gone)
	elsewhere = slices.DeleteFunc(slices.Clone(notices), s.own)
	for batch := range slices.Chunk(slices.DeleteFunc(notices, func(n rules.Notice) bool { return !s.own(n) }), maxRemovals) {
		err := s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
			for _, n := range batch {
				index, err := tx.Append(wire.Object{"type": "x_words", "entry": float64(n.Index), "state": rules.Removed}, nil)
				if err != nil {
					return err
				}
				logged = append(logged, index)
			}
			return nil
		})
		if err != nil {
			return nil, nil, err
		}
	}
	return logged, elsewhere, s.Record.CatchUp(ctx, s.Ledger.Own())
}
