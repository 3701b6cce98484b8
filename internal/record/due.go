package record

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wake"
)

// Workers sleep on the machine's timers, which know nothing of an advance of a testnet's clock.

// IndexDue returns once the search index has followed what is filed, and every deadline that has passed.
func (r *Record) IndexDue(ctx context.Context) error {
	now := kv.Uint(uint64(r.ledger.Now().UnixMilli()) + 1)
	want, err := kv.GetUint(r.store, rowTouches)
	if err != nil {
		return err
	}
	r.stirred.Fire()
	return wake.Poll(ctx, func() (bool, error) {
		overdue := false
		err := r.store.Scan(rowDue, "", func(key string, _ []byte) bool {
			overdue = key < now
			return false
		})
		p, progressErr := r.Progress()
		return !overdue && !p.Rebuilding && p.Indexed >= min(want, p.Changes), errors.Join(err, progressErr)
	})
}

// Hurry makes due every task that waits for a retry.
func (r *Record) Hurry() (err error) {
	for _, q := range r.queues {
		err = errors.Join(err, q.hurry())
	}
	return err
}

func (q *Queue) hurry() error {
	q.record.filing.Lock()
	defer q.record.filing.Unlock()
	var waiting []task
	err := q.record.store.Scan(q.prefix, kv.Uint(uint64(time.Now().UnixNano())), func(key string, value []byte) bool {
		if !q.running[key[16:]] {
			waiting = append(waiting, task{key: key, subject: key[16:], tries: kv.ParseUint(value)})
		}
		return len(waiting) < maxCounted
	})
	if err != nil || len(waiting) == 0 {
		return err
	}
	f := q.record.filer()
	for _, t := range waiting {
		f.writes.Set(q.prefix+t.key, nil)
		f.schedule(q, t.subject, 0, t.tries)
	}
	if err := f.commit(); err != nil {
		return err
	}
	for _, t := range waiting {
		if i, found := q.find(t.key); found {
			q.ahead = slices.Delete(q.ahead, i, i+1)
		}
	}
	return nil
}

// Tried returns once each task that is due now has been tried.
func (q *Queue) Tried(ctx context.Context) error {
	if q.parked.Load() {
		return nil
	}
	now := kv.Uint(uint64(time.Now().UnixNano()) + 1)
	return wake.Poll(ctx, func() (bool, error) {
		untried := false
		err := q.record.store.Scan(q.prefix, "", func(key string, _ []byte) bool {
			untried = key < now
			return false
		})
		return !untried, err
	})
}
