// Package secondlog is the protocol's "log that only logs". It logs each entry of
// one upstream log again, under its own key and time, at the same index: four
// kinds of entry sign an index, and would not hold anywhere else.
package secondlog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

// A batch ends at either limit, so that it fits one change.
const (
	maxBatch      = 100
	maxBatchBytes = 1 << 20
	retry         = 10 * time.Second
)

// Run copies the upstream log's audited entries until ctx ends.
func Run(ctx context.Context, l *ledger.Ledger, upstream string, logger *slog.Logger) {
	for {
		changed, pause := l.Changed(), wake.Never
		if l.Own().Size() < l.Counted(upstream) {
			pause = 0
			if err := copyBatch(ctx, l, upstream); err != nil && ctx.Err() == nil {
				logger.Error("cannot copy the upstream log", "index", l.Own().Size(), "error", err)
				changed, pause = nil, retry
			}
		}
		if !wake.Sleep(ctx, pause, changed) {
			return
		}
	}
}

func copyBatch(ctx context.Context, l *ledger.Ledger, upstream string) error {
	start := l.Own().Size()
	if err := checkAligned(l, upstream, start); err != nil {
		return err
	}
	var entries, leaves []wire.Object
	for index, bytes := start, 0; index < min(start+maxBatch, l.Counted(upstream)) && bytes < maxBatchBytes; index++ {
		leaf, err := l.Leaf(upstream, index)
		signed, signedErr := l.Signed(upstream, index)
		if err := errors.Join(err, signedErr); err != nil {
			return err
		}
		bytes += len(wire.Canonical(signed)) + len(wire.Canonical(leaf))
		// The short form: this log says nothing of files that it need not have read.
		for _, name := range []string{"timestamp", "entry", "claims", "fields", "replaces"} {
			delete(leaf, name)
		}
		entries, leaves = append(entries, signed), append(leaves, leaf)
	}
	return l.Do(ctx, func(tx *ledger.Tx) (err error) {
		for i := 0; i < len(entries) && err == nil; i++ {
			_, err = tx.Append(entries[i], leaves[i])
		}
		return err
	})
}

// checkAligned refuses to go on from entries that are not the upstream's, as when
// a member's directory, or another upstream, has been configured by mistake.
func checkAligned(l *ledger.Ledger, upstream string, size uint64) error {
	if size == 0 {
		return nil
	}
	ours, err := l.Leaf(l.Own().ID(), size-1)
	theirs, theirErr := l.Leaf(upstream, size-1)
	if err = errors.Join(err, theirErr); err == nil && wire.Digest(ours["entry"]) != wire.Digest(theirs["entry"]) {
		err = fmt.Errorf("entry %d of this log is not that of %s; a second log copies one upstream from its start, so create a new node for it", size-1, upstream)
	}
	return err
}
