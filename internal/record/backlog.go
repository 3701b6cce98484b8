package record

import (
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

// Backlog counts in the order in which work moves, so none is missed on its way.
func (r *Record) Backlog() (b Backlog, err error) {
	for _, log := range r.ledger.Logs() {
		size := r.ledger.Counted(log.ID())
		c, cursorErr := r.cursor(log)
		b.Entries, err = b.Entries+size-min(size, c.Size), errors.Join(err, cursorErr)
	}
	b.Tasks = map[string]int{}
	for _, q := range r.queues {
		r.filing.Lock()
		floor := q.floor
		r.filing.Unlock()
		count := 0
		err = errors.Join(err, r.store.Scan(q.prefix, floor, func(string, []byte) bool {
			count++
			return count < maxCounted
		}))
		b.Tasks[q.name] = count
	}
	done, doneErr := kv.GetUint(r.store, rowTouchesDone)
	touches, touchesErr := kv.GetUint(r.store, rowTouches)
	b.Changes = touches - min(touches, done)
	return b, errors.Join(err, doneErr, touchesErr)
}
