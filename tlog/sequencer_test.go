package tlog

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

// hooked lets a test stall or fail commits.
type hooked struct {
	Storage
	commit func(writes map[string][]byte) error
}

func (h *hooked) Commit(writes map[string][]byte) error {
	if h.commit != nil {
		return h.commit(writes)
	}
	return h.Storage.Commit(writes)
}

func TestWaitingChangesShareACommitAndFailAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &hooked{Storage: kv.NewMemory()}
		l, s := start(t, store, SequencerOptions{})
		release, commits := make(chan struct{}), 0
		store.commit = func(writes map[string][]byte) error {
			<-release
			commits++
			return store.Storage.Commit(writes)
		}
		refused := errors.New("refused")
		var wg sync.WaitGroup
		for i := range 21 {
			wg.Go(func() {
				err := s.Do(t.Context(), func(tx *Tx) error {
					kv.SetUint(tx, "count", must(kv.GetUint(tx, "count"))+1)
					if err := appending("leaf")(tx); err != nil || i%2 == 0 {
						return err
					}
					return refused
				})
				if (i%2 == 1) != errors.Is(err, refused) {
					t.Errorf("change %d: %v", i, err)
				}
			})
			synctest.Wait()
		}
		if l.Size() != 0 {
			t.Error("a head shows before its commit")
		}
		close(release)
		wg.Wait()
		if count := must(kv.GetUint(store, "count")); commits != 2 || l.Size() != 11 || count != 11 {
			t.Errorf("%d commits, %d leaves, count %d", commits, l.Size(), count)
		}
		if must(l.Checkpoint(1)) == "" || must(l.Checkpoint(11)) == "" || must(l.Checkpoint(5)) != "" {
			t.Error("want a checkpoint for each head, and no other")
		}
	})
}

func TestFullQueueShedsLoadAndCloseAnswersEveryone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, s := start(t, kv.NewMemory(), SequencerOptions{})
		release := make(chan struct{})
		var wg sync.WaitGroup
		wait := func() {
			if err := s.Do(t.Context(), func(*Tx) error { <-release; return nil }); err != nil && !errors.Is(err, ErrStopped) {
				t.Error(err)
			}
		}
		wg.Go(wait)
		synctest.Wait()
		for range maxQueue {
			wg.Go(wait)
		}
		synctest.Wait()
		if err := s.Do(t.Context(), appending("x")); !errors.Is(err, ErrBusy) {
			t.Errorf("got %v", err)
		}
		wg.Go(s.Close)
		synctest.Wait()
		close(release)
		wg.Wait()
	})
}

func TestFailedCommitStopsSigning(t *testing.T) {
	for _, persisted := range []bool{false, true} {
		store := &hooked{Storage: kv.NewMemory()}
		l, s := start(t, store, SequencerOptions{})
		add(t, s, "a")
		store.commit = func(writes map[string][]byte) error {
			if persisted {
				_ = store.Storage.Commit(writes)
			}
			store.commit = nil
			return errors.New("I/O error")
		}
		for _, leaf := range []string{"b", "c"} {
			if err := s.Do(t.Context(), appending(leaf)); !errors.Is(err, ErrStopped) || l.Size() != 1 {
				t.Errorf("appending %s: %v, size %d", leaf, err, l.Size())
			}
		}
		l, s = start(t, store, SequencerOptions{})
		add(t, s, "d")
		if want := map[bool]string{false: "d", true: "b"}[persisted]; string(must(l.Leaf(1))) != want {
			t.Errorf("after reopening, leaf 1 is not %s", want)
		}
	}
}

func TestChangesThatCannotFitAreRefusedAlone(t *testing.T) {
	l, s := start(t, kv.NewMemory(), SequencerOptions{})
	big := string(make([]byte, MaxEntrySize-10))
	for _, change := range []func(*Tx) error{
		appending(big + "more than ten"),
		appending(big, big, big),
		func(tx *Tx) error { tx.Set("row", make([]byte, kv.MaxValue+1)); return nil },
	} {
		if err := s.Do(t.Context(), change); !errors.Is(err, ErrTooLarge) {
			t.Errorf("got %v", err)
		}
	}
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Do(gone, appending("a")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if add(t, s, "b"); l.Size() != 1 {
		t.Errorf("size %d", l.Size())
	}
}

func TestStampsNeverGoBack(t *testing.T) {
	store, now := kv.NewMemory(), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	config := SequencerOptions{Now: func() time.Time { return now }}
	l, s := start(t, store, config)
	s.StampAfter(now.Add(time.Second))
	add(t, s, "a")
	s.Close()
	if got := l.Head().Timestamp; got != "2030-01-01T00:00:01.001Z" {
		t.Errorf("stamped %s", got)
	}
	now = now.Add(-time.Hour)
	l, s = start(t, store, config)
	add(t, s, "b")
	if got := l.Head().Timestamp; got != "2030-01-01T00:00:01.001Z" {
		t.Errorf("after the clock stepped back, stamped %s", got)
	}
	if _, err := NewSequencer(l, SequencerOptions{Signer: wire.GenerateKey()}); err == nil {
		t.Error("another key may sign the log")
	}
}
