package record

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wake"
)

// A testQueue is worked by hand.
type testQueue struct {
	*Queue
	t *testing.T
}

func newTestQueue(t *testing.T, store kv.Store) testQueue {
	return testQueue{(&Record{shared: &shared{store: store}}).queue("test"), t}
}

func (q testQueue) must(err error) {
	if q.t.Helper(); err != nil {
		q.t.Fatal(err)
	}
}

func (q testQueue) next(workers int) []task {
	tasks, _, err := q.take(workers)
	q.must(err)
	return tasks
}

func (q testQueue) stored() (keys []string) {
	q.must(q.record.store.Scan(q.prefix, "", func(key string, _ []byte) bool { keys = append(keys, key); return true }))
	return keys
}

// drain does every task that is due, and returns their subjects.
func (q testQueue) drain() (subjects []string) {
	for tasks := q.next(1); len(tasks) > 0; tasks = q.next(1) {
		subjects = append(subjects, tasks[0].subject)
		q.must(q.finish(tasks[0], Done, false))
	}
	return subjects
}

func TestAQueueLongerThanItsWindowIsDoneInOrder(t *testing.T) {
	for _, restart := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			q := newTestQueue(t, kv.NewMemory())
			q.next(1) // the window now has all that there is
			var want []string
			for i := range 5 * readAhead {
				want = append(want, fmt.Sprint(i))
				if q.must(q.Add(want[i])); len(q.ahead) > 2*readAhead {
					t.Fatalf("%d tasks are in memory", len(q.ahead))
				}
			}
			if restart {
				q = newTestQueue(t, q.record.store)
			}
			if got := q.drain(); !slices.Equal(got, want) || len(q.stored()) > 0 {
				t.Errorf("did %d of %d tasks, and left %d", len(got), len(want), len(q.stored()))
			}
		})
	}
}

func TestRepeatsAreDoneOnceUnlessTheyComeWhileItRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newTestQueue(t, kv.NewMemory())
		for _, subject := range []string{"a", "b", "a", "a"} {
			q.must(q.Add(subject))
		}
		first := q.next(1)
		q.must(q.Add("a"))
		others := q.next(3)
		if len(first) != 1 || first[0].subject != "a" || len(others) != 1 || others[0].subject != "b" {
			t.Fatalf("took %v, and then %v", first, others)
		}
		q.must(q.finish(first[0], Done, false))
		q.must(q.finish(others[0], Done, false))
		if left, got := len(q.stored()), q.drain(); left != 1 || !slices.Equal(got, []string{"a"}) {
			t.Errorf("%d tasks were left, and %v were done", left, got)
		}
	})
}

func TestNoTaskIsLostAmongRepeatsAndRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, r := newTestQueue(t, kv.Buffered(kv.NewMemory(), kv.Large)), rand.New(rand.NewPCG(3, 3))
		defer q.record.store.Close()
		owed := map[string]bool{} // no run has begun since it was added, or failed
		var running []task
		for range 300 {
			for range r.IntN(30) {
				subject := fmt.Sprint(r.IntN(1 + r.IntN(2000)))
				owed[subject] = true
				q.must(q.Add(subject))
			}
			for _, taken := range q.next(8) {
				if slices.ContainsFunc(running, func(other task) bool { return other.subject == taken.subject }) {
					t.Fatalf("%s runs twice at once", taken.subject)
				}
				delete(owed, taken.subject)
				running = append(running, taken)
			}
			running = slices.DeleteFunc(running, func(ended task) bool {
				if r.IntN(3) == 0 {
					return false
				}
				outcome := Outcome(r.IntN(3))
				if q.must(q.finish(ended, outcome, false)); outcome != Done {
					owed[ended.subject] = true
				}
				return true
			})
			time.Sleep(firstRetry)
		}
		for _, ended := range running {
			q.must(q.finish(ended, Done, false))
		}
		if len(q.stored()) <= 2*readAhead {
			t.Fatal("the queue fits its window")
		}
		time.Sleep(2 * lastRetry[Later])
		for _, subject := range q.drain() {
			delete(owed, subject)
		}
		if len(owed)+len(q.stored())+len(q.ahead) > 0 {
			t.Errorf("%d subjects were not done; %d tasks are stored, and %d in memory", len(owed), len(q.stored()), len(q.ahead))
		}
	})
}

func TestASubjectThatKeepsFailingHasOneRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newTestQueue(t, kv.NewMemory())
		for range 20 {
			q.must(q.Add("subject"))
			for range 200 {
				for _, due := range q.next(1) {
					q.must(q.finish(due, Later, false))
				}
				time.Sleep(7 * time.Millisecond)
			}
		}
		if left := len(q.stored()); left != 1 || len(q.ahead) != 1 {
			t.Errorf("it has %d tasks, and %d in memory", left, len(q.ahead))
		}
	})
}

// persisting is a store whose commits take effect, and then fail.
type persisting struct{ kv.Store }

func (p persisting) Commit(writes map[string][]byte) error {
	return errors.Join(p.Store.Commit(writes), errors.New("the disk failed"))
}

func TestATaskThatPersistedDespiteAnErrorIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := kv.NewMemory()
		q := newTestQueue(t, persisting{store})
		q.next(1) // the window now has all that there is
		if q.Add("subject") == nil {
			t.Fatal("the commit did not fail")
		}
		q.record.store = store
		if time.Sleep(retry); !slices.Equal(q.drain(), []string{"subject"}) {
			t.Error("the task waits for a restart")
		}
	})
}

// filling is a store that takes no commit while it is full.
type filling struct {
	kv.Store
	full atomic.Bool
}

func (f *filling) Commit(writes map[string][]byte) error {
	if f.full.Load() {
		return errors.New("the disk is full")
	}
	return f.Store.Commit(writes)
}

// Tasks of uneven length end at different instants, so their retries do not fall together by luck.
func TestAFullDiskHasEachTaskTriedOnceAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const tasks, pauses = 6, 20
		store, state, key := &filling{Store: kv.NewMemory()}, kv.NewMemory(), agenttest.Key("log")
		q := newTestQueue(t, store)
		q.must(ledger.Create(state, key))
		l, err := ledger.Open(ledger.Config{Store: state, Key: key, Now: time.Now})
		q.must(err)
		defer l.Close()
		q.record.ledger, q.record.logger = l, slog.New(slog.DiscardHandler)
		for i := range tasks {
			q.must(q.Add(fmt.Sprint(i)))
		}
		store.full.Store(true)
		var tries [tasks]atomic.Int64
		go q.Work(t.Context(), tasks, func(ctx context.Context, subject string) Outcome {
			i := subject[0] - '0'
			tries[i].Add(1)
			wake.Sleep(ctx, time.Duration(i)*37*time.Millisecond, nil)
			return Done
		})
		time.Sleep(pauses*retry - time.Second)
		for i := range tries {
			if n := tries[i].Load(); n != pauses {
				t.Errorf("task %d was tried %d times in %d pauses", i, n, pauses)
			}
		}
		store.full.Store(false)
		if time.Sleep(retry); len(q.stored()) > 0 {
			t.Errorf("%d tasks are left, though there is room again", len(q.stored()))
		}
	})
}
