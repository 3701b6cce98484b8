package record

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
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

const (
	readAhead = 256
	noHorizon = "\xff"
)

var lastRetry = map[Outcome]time.Duration{Soon: time.Minute, Later: time.Hour}

// A Queue is durable work that the logs call for. A task commits with the fact
// that causes it, so none is lost, and a rebuilt record repeats them all: doing
// one twice must be harmless. Only the first tasks are in memory.
type Queue struct {
	record *Record
	name   string
	prefix string
	added  wake.Signal
	parked atomic.Bool

	// Guarded by Record.filing.
	ahead   []task // in order, every task whose key is below horizon
	horizon string
	serial  uint64          // keeps a new task apart from a running one of the same instant
	running map[string]bool // by subject
	resting time.Time       // no task is taken before it
}

type task struct {
	key, subject string
	tries        uint64
	repeats      []string // the keys of others for its subject, which doing it does too
}

func (r *Record) queue(name string) *Queue {
	q := &Queue{record: r, name: name, prefix: rowQueue + name + "/", running: map[string]bool{}}
	r.queues = append(r.queues, q)
	return q
}

// Park says that this node's role gives the queue no worker. Its tasks are kept, in case the role
// changes, and are no backlog.
func (q *Queue) Park() { q.parked.Store(true) }

func (f *filer) enqueue(q *Queue, subject string) { f.schedule(q, subject, 0, 0) }

// Due times are by the machine's own clock, like the timers that wait for them.
func (f *filer) schedule(q *Queue, subject string, after time.Duration, tries uint64) {
	q.serial++
	key := kv.Uint(uint64(time.Now().Add(after).UnixNano())) + kv.Uint(q.serial) + subject
	kv.SetUint(f.writes, q.prefix+key, tries)
	f.queued[q] = append(f.queued[q], task{key: key, subject: subject, tries: tries})
}

func (q *Queue) find(key string) (int, bool) {
	return slices.BinarySearchFunc(q.ahead, key, func(t task, key string) int { return strings.Compare(t.key, key) })
}

// note keeps ahead in step with tasks that have been committed.
func (q *Queue) note(tasks []task) {
	for _, t := range tasks {
		if i, _ := q.find(t.key); t.key < q.horizon {
			q.ahead = slices.Insert(q.ahead, i, t)
		}
	}
	if len(q.ahead) > 2*readAhead {
		q.ahead, q.horizon = q.ahead[:readAhead], q.ahead[readAhead].key
	}
}

// rest has the queue read its tasks afresh after a pause, since a commit has failed. All the
// failures of one pause share it: with a timer each, every retry would breed more.
func (q *Queue) rest() {
	q.ahead, q.horizon = nil, ""
	if now := time.Now(); !now.Before(q.resting) {
		q.resting = now.Add(retry)
	}
}

// readOn brings more tasks into memory.
func (q *Queue) readOn() error {
	var more []task
	horizon := noHorizon
	err := q.record.store.Scan(q.prefix, q.horizon, func(key string, value []byte) bool {
		if len(more) == readAhead {
			horizon = key
			return false
		}
		more = append(more, task{key: key, subject: key[16:], tries: kv.ParseUint(value)})
		return true
	})
	if err == nil {
		q.ahead, q.horizon = append(q.ahead, more...), horizon
	}
	return err
}

// Add queues a task. One that is to erase files again is on the disk when Add returns: files
// can leave the sealed store after their withdrawal, and no entry would call for that task if
// a crash lost it.
func (q *Queue) Add(subject string) error {
	// Asked afterwards, since a crash that loses this task loses all that is filed later.
	if err := q.add(subject); err != nil || !q.mayErase(subject) {
		return err
	}
	return kv.Sync(q.record.store)
}

func (q *Queue) mayErase(subject string) bool {
	switch r := q.record; q {
	case r.Contents:
		dropped, err := r.store.Get(rowDropped + wire.Scope(subject))
		return dropped != nil || err != nil
	case r.Evidence:
		ref := rules.ParseRef(subject)
		leaf, err := r.ledger.Leaf(ref.Log, ref.Index)
		e, evidenceErr := r.EvidenceOf(ref, leaf.Obj("entry"))
		return e != nil && e.Down || err != nil || evidenceErr != nil
	}
	return false
}

func (q *Queue) add(subject string) error {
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
	if wait := time.Until(q.resting); wait > 0 {
		return nil, wait, nil
	}
	for i, now := 0, time.Now(); len(q.running) < workers || len(tasks) > 0 && i < len(q.ahead); i++ {
		if i == len(q.ahead) && q.horizon != noHorizon {
			err = q.readOn()
		}
		if i == len(q.ahead) {
			break
		}
		t := q.ahead[i]
		// If it is any longer, the clock has stepped back.
		if wait := time.Unix(0, int64(kv.ParseUint(t.key))).Sub(now); 0 < wait && wait <= lastRetry[Later] {
			return tasks, wait, nil
		}
		if same := slices.IndexFunc(tasks, func(taken task) bool { return taken.subject == t.subject }); same >= 0 && len(tasks[same].repeats) < readAhead {
			tasks[same].repeats, tasks[same].tries = append(tasks[same].repeats, t.key), min(tasks[same].tries, t.tries)
		} else if len(q.running) < workers && !q.running[t.subject] {
			q.running[t.subject] = true
			tasks = append(tasks, t)
		}
	}
	return tasks, wake.Never, err
}

func (q *Queue) finish(t task, outcome Outcome, stopping bool) error {
	q.record.filing.Lock()
	defer q.record.filing.Unlock()
	delete(q.running, t.subject)
	if stopping && outcome != Done {
		return nil // it stays due for the next start
	}
	f := q.record.filer()
	keys := append(t.repeats, t.key)
	f.queued[q] = nil
	if outcome != Done {
		// One retry does for all of a subject's, or a task that adds it at each try would pile them up.
		for _, other := range q.ahead {
			if other.subject == t.subject && other.tries > 0 && !slices.Contains(keys, other.key) {
				keys, t.tries = append(keys, other.key), min(t.tries, other.tries)
			}
		}
		f.schedule(q, t.subject, wake.Backoff(int(t.tries)+1, firstRetry, lastRetry[outcome]), t.tries+1)
	}
	for _, key := range keys {
		f.writes.Set(q.prefix+key, nil)
	}
	if err := f.commit(); err != nil {
		return err
	}
	for _, key := range keys {
		if i, found := q.find(key); found {
			q.ahead = slices.Delete(q.ahead, i, i+1)
		}
	}
	return nil
}
