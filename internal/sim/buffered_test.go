package sim

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
)

// countedStore is the disk under a buffer.
type countedStore struct {
	kv.Store
	commits int
}

func (s *countedStore) Commit(writes map[string][]byte) error {
	s.commits++
	return s.Store.Commit(writes)
}

// Whoever publishes sealed files queues a task, and then removes the only other sign of them.
func TestATaskThatErasesAgainDoesNotWaitInTheBuffer(t *testing.T) {
	challenged(t, func(r *round, _ *worker) {
		var challenge rules.Ref
		for i := range r.c.Ledger.Own().Size() {
			if leaf, _ := r.c.Ledger.Leaf(r.c.log, i); leaf.Obj("entry").Type() == "challenge" {
				challenge = rules.Ref{Log: r.c.log, Index: i}
			}
		}
		check := func(withdrawn bool) {
			disk := &countedStore{Store: kv.NewMemory()}
			store := kv.Buffered(disk, kv.Large)
			defer store.Close()
			own, err := record.Open(store, r.c.Ledger, record.Policy{Invitations: map[string]int{r.a.log: -1, r.b.log: -1, r.c.log: -1}}, slog.New(slog.DiscardHandler))
			if err == nil && withdrawn {
				err = own.DropContents(r.study.Hash)
			}
			if err != nil {
				r.t.Fatal(err)
			}
			for subject, queue := range map[string]*record.Queue{r.study.Hash: own.Contents, challenge.Place(): own.Evidence} {
				err := kv.Sync(store)
				before := disk.commits
				if err = errors.Join(err, queue.Add(subject)); err != nil || (disk.commits > before) != withdrawn {
					r.t.Errorf("withdrawn = %t, and the task for %s took %d commits: %v", withdrawn, subject, disk.commits-before, err)
				}
			}
		}
		check(false)
		r.withdraw(r.b, r.study.Hash)
		r.until(func() string {
			for name := range r.c.files.Snapshot() {
				return "c still holds " + name
			}
			return ""
		})
		check(true)
	})
}
