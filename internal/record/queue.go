package record

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wake"
)

// An Outcome says what became of a task.
type Outcome int

// A task that is not done is tried again, ever less often, for as long as it takes.
const (
	Done  Outcome = iota
	Soon          // it failed: at least once a minute
	Later         // it waits for something that may never be logged: at least once an hour
)

// The first wait is short because a peer's files follow its entry by a few
// milliseconds.
const firstRetry = 25 * time.Millisecond

var lastRetry = map[Outcome]time.Duration{Soon: time.Minute, Later: time.Hour}

// A Queue is durable work that the logs call for. A task commits with the fact
// that causes it, so none is lost, and a rebuilt record repeats them all: doing
// one twice must be harmless. Memory does not grow with the backlog.
type Queue struct {
	record *Record
	name   string
	prefix string
	added  wake.Signal

	// Guarded by Record.filing.
	floor   string          // no task sorts below it; saves scanning deleted rows
	serial  uint64          // keeps a new task apart from a running one of the same instant
	running map[string]bool // by subject
}

type task struct {
	key, subject string
	tries        uint64
}

func (r *Record) queue(name string) *Queue {
	q := &Queue{record: r, name: name, prefix: rowQueue + name + "/", running: map[string]bool{}}
	r.queues = append(r.queues, q)
	return q
}

func (f *filer) enqueue(q *Queue, subject string) { f.schedule(q, subject, 0, 0) }

// Due times are by the machine's own clock, like the timers that wait for them.
func (f *filer) schedule(q *Queue, subject string, after time.Duration, tries uint64) {
	q.serial++
	key := kv.Uint(uint64(time.Now().Add(after).UnixNano())) + kv.Uint(q.serial) + subject
	kv.SetUint(f.writes, q.prefix+key, tries)
	q.floor = min(q.floor, key)
	f.queued[q] = true
}

// Add queues a task.
func (q *Queue) Add(subject string) error {
	q.record.filing.Lock()
	defer q.record.filing.Unlock()
	f := q.record.filer()
	f.enqueue(q, subject)
	return f.commit()
}

// Work calls do for each task as it falls due, on up to workers goroutines and
// never twice at once for a subject, until ctx ends.
func (q *Queue) Work(ctx context.Context, workers int, do func(ctx context.Context, subject string) Outcome) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for {
		added := q.added.Next()
		tasks, pause, err := q.take(workers)
		if len(tasks) > 0 { // so that no task acts on less than this node holds
			err = errors.Join(err, q.record.CatchUp(ctx))
		}
		if err != nil && ctx.Err() == nil {
			q.record.logger.Error("cannot read the work queue", "error", err)
			pause = lastRetry[Soon]
		}
		for _, t := range tasks {
			wg.Go(func() {
				outcome := Soon
				if err == nil {
					outcome = do(ctx, t.subject)
				}
				if err := q.finish(t, outcome, ctx.Err() != nil); err != nil {
					q.record.logger.Error("cannot update the work queue", "error", err)
				}
			})
		}
		if !wake.Sleep(ctx, pause, added) {
			return
		}
	}
}

// take marks as running the due tasks that there is room for, and says how long
// it is until the next.
func (q *Queue) take(workers int) (tasks []task, pause time.Duration, err error) {
	q.record.filing.Lock()
	defer q.record.filing.Unlock()
	pause, first := wake.Never, true
	err = q.record.store.Scan(q.prefix, q.floor, func(key string, value []byte) bool {
		if first {
			q.floor, first = key, false
		}
		t := task{key: key, subject: key[16:], tries: kv.ParseUint(value)}
		wait := time.Until(time.Unix(0, int64(kv.ParseUint(key))))
		switch {
		case len(q.running) >= workers:
			return false
		case 0 < wait && wait <= lastRetry[Later]: // any longer, and the clock has stepped back
			pause = wait
			return false
		case !q.running[t.subject]:
			q.running[t.subject] = true
			tasks = append(tasks, t)
		}
		return true
	})
	return tasks, pause, err
}

func (q *Queue) finish(t task, outcome Outcome, stopping bool) error {
	q.record.filing.Lock()
	defer q.record.filing.Unlock()
	delete(q.running, t.subject)
	if stopping && outcome != Done {
		return nil // it stays due for the next start
	}
	f := q.record.filer()
	f.writes.Set(q.prefix+t.key, nil)
	f.queued[q] = true
	if outcome != Done {
		f.schedule(q, t.subject, wake.Backoff(int(t.tries)+1, firstRetry, lastRetry[outcome]), t.tries+1)
	}
	return f.commit()
}
