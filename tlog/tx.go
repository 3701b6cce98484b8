package tlog

import (
	"fmt"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
)

// State is the caller's own rows in a log's storage, which commit together
// with the log. It is valid only inside the function that it is handed to.
type State struct {
	writes *kv.Overlay
}

// Get returns a key's value, earlier writes included, or nil if there is none.
func (s State) Get(key string) ([]byte, error) { return s.writes.Get(key) }

// Set sets a key's value; nil deletes. Keys that start "t/" are the logs'.
func (s State) Set(key string, value []byte) { s.writes.Set(key, value) }

// check refuses writes that would fail the whole commit.
func (s State) check(maxBytes int) error {
	if size := s.writes.Size(); size > maxBytes {
		return fmt.Errorf("%w: the change takes %d bytes, and the most is %d", ErrTooLarge, size, maxBytes)
	}
	if err := s.writes.Check(); err != nil {
		return fmt.Errorf("%w: %w", ErrTooLarge, err)
	}
	return nil
}

// Tx is one change: it reads and writes [State], and appends entries.
type Tx struct {
	State
	sequencer *Sequencer
	size      uint64
}

// Size returns the index that the next entry gets.
func (tx *Tx) Size() uint64 { return tx.size }

// Stamp returns the time for the next leaf, in whole milliseconds. Stamps never
// go back, whatever the clock does, and no head is earlier than its leaves.
func (tx *Tx) Stamp() time.Time { return tx.sequencer.stamp() }

// Append adds an entry at [Tx.Size].
func (tx *Tx) Append(e Entry) error {
	if err := tx.sequencer.log.put(tx.writes, tx.size, e); err != nil {
		return err
	}
	tx.size++
	return nil
}

func (tx *Tx) run(c *change) error {
	if err := c.ctx.Err(); err != nil {
		return err
	}
	if err := c.run(tx); err != nil {
		return err
	}
	return tx.check(maxChangeBytes)
}
