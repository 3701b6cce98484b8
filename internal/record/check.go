package record

import (
	"context"
	"strings"

	"github.com/sjnode/sjnode/tlog"
)

// Rebuild empties the record. Until it has been filled again, by [Record.Run] or [Record.Fill],
// it answers nothing.
func (r *Record) Rebuild() error {
	r.filing.Lock()
	defer r.filing.Unlock()
	p := *r.policy.Load()
	if err := r.store.Commit(map[string][]byte{rowBasis: nil}); err != nil {
		return err
	}
	if err := r.rebase(p); err != nil {
		return err
	}
	return r.startRun(p)
}

// Fill files all that the logs hold, and ends a rebuild.
func (r *Record) Fill(ctx context.Context) error {
	if err := r.fill(ctx); err != nil {
		return err
	}
	return r.CatchUp(ctx)
}

// Has reports whether a task waits or runs for a subject. It may read the whole queue.
func (q *Queue) Has(subject string) (found bool, err error) {
	err = q.record.store.Scan(q.prefix, "", func(key string, _ []byte) bool {
		found = strings.HasSuffix(key, subject)
		return !found
	})
	return found, err
}

// Filed returns the tree of a log that the record has read.
func (r *Record) Filed(log *tlog.Log) (size uint64, root string, err error) {
	c, err := r.cursor(log)
	return c.Size, c.Root, err
}
