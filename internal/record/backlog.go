package record

import (
	"context"
	"errors"

	"github.com/sjnode/sjnode/internal/kv"
)

// maxCounted is how many of a queue's tasks are counted, so that asking stays cheap.
const maxCounted = 10_000

// A Backlog is the work that lies between the logs and what readers are shown.
type Backlog struct {
	// Entries are not filed yet, and Changes are commits that the search index has not followed.
	Entries, Changes uint64
	// Tasks is by queue, and includes those that wait for a retry.
	Tasks map[string]int
}

// Progress is how much of the logs the record and its index have followed.
type Progress struct {
	Entries, Filed   uint64
	Changes, Indexed uint64
	Rebuilding       bool
}

// Progress is cheap to ask.
func (r *Record) Progress() (p Progress, err error) {
	p.Rebuilding = r.epoch.Load()%2 == 1
	for _, log := range r.ledger.Logs() {
		size := r.ledger.Counted(log.ID())
		c, cursorErr := r.cursor(log)
		p.Entries, p.Filed, err = p.Entries+size, p.Filed+min(size, c.Size), errors.Join(err, cursorErr)
	}
	done, doneErr := kv.GetUint(r.store, rowTouchesDone)
	touches, touchesErr := kv.GetUint(r.store, rowTouches)
	p.Changes, p.Indexed = touches, min(touches, done)
	return p, errors.Join(err, doneErr, touchesErr)
}

// Backlog counts in the order in which work moves, so none is missed on its way.
func (r *Record) Backlog() (b Backlog, err error) {
	before, err := r.Progress()
	b.Tasks = map[string]int{}
	for _, q := range r.queues {
		if q.parked.Load() {
			continue
		}
		r.filing.Lock()
		count, horizon := len(q.ahead), q.horizon
		r.filing.Unlock()
		err = errors.Join(err, r.store.Scan(q.prefix, horizon, func(string, []byte) bool {
			count++
			return count < maxCounted
		}))
		b.Tasks[q.name] = count
	}
	after, afterErr := r.Progress()
	b.Entries, b.Changes = before.Entries-before.Filed, after.Changes-after.Indexed
	return b, errors.Join(err, afterErr)
}

// maxLag is how many changes the index may be behind before writers wait for it.
const maxLag = 256

// Pace holds a writer back, for a moment at most, while the index is far behind. The indexer is
// one goroutine among all the writers', and would otherwise fall ever further back.
func (r *Record) Pace(ctx context.Context) error { return r.awaitIndex(ctx, maxLag) }
