package kv

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A reader that has seen one row of a commit must never see an earlier value of another.
func TestLayersShowACommitWhole(t *testing.T) {
	onDisk, err := Open(t.TempDir(), Options{Size: Small})
	if err != nil {
		t.Fatal(err)
	}
	for name, store := range map[string]Store{
		"disk":   onDisk,
		"cached": Cached(NewMemory(), 1<<20), "tiny": Cached(NewMemory(), 1000), "buffered": Buffered(Cached(NewMemory(), 2000), Small),
	} {
		const rows, commits = 7, 3000
		var readers sync.WaitGroup
		var done atomic.Bool
		for start := range 3 {
			readers.Go(func() {
				for i, seen := start, uint64(0); !done.Load(); i++ {
					n, err := GetUint(store, fmt.Sprint("r/", i%rows))
					if err != nil || n < seen {
						t.Errorf("%s: read %d after %d: %v", name, n, seen, err)
						return
					}
					seen = n
				}
			})
		}
		for n := range uint64(commits) {
			writes := NewOverlay(store)
			for i := range rows {
				SetUint(writes, fmt.Sprint("r/", i), n)
			}
			if err := store.Commit(writes.Writes()); err != nil {
				t.Fatal(err)
			}
			if b, ok := store.(*buffered); ok && n%5 == 0 {
				readers.Go(func() { _ = b.flush() })
			}
			if got, _ := GetUint(store, "r/0"); got != n {
				t.Fatalf("%s: read %d after writing %d", name, got, n)
			}
		}
		done.Store(true)
		readers.Wait()
		_ = store.Close()
	}
}

type failing struct {
	Store
	err  error
	land bool // a commit that fails reaches the store all the same
}

func (f *failing) Commit(writes map[string][]byte) error {
	if f.err == nil || f.land {
		return errors.Join(f.Store.Commit(writes), f.err)
	}
	return f.err
}

func TestAfterAFailedCommitTheCacheSaysWhatTheStoreHas(t *testing.T) {
	for land, want := range map[bool]string{false: "old", true: "new"} {
		base := &failing{Store: NewMemory(), land: land}
		store := Cached(base, 1<<20)
		_ = store.Commit(map[string][]byte{"k": []byte("old")})
		base.err = errors.New("no sync")
		err := store.Commit(map[string][]byte{"k": []byte("new")})
		if got, _ := store.Get("k"); err == nil || string(got) != want {
			t.Errorf("read %q, want %q; the commit gave %v", got, want, err)
		}
	}
}

func TestBufferedCommitsArriveInTimeAndOutliveAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := &failing{Store: NewMemory()}
		store := Buffered(base, Large)
		commit := func(i int) error { return store.Commit(map[string][]byte{strconv.Itoa(i): make([]byte, MaxValue)}) }
		held := func(s Store) (n int) {
			_ = s.Scan("", "", func(string, []byte) bool { n++; return true })
			return n
		}
		if err := commit(0); err != nil || held(base) != 0 || held(store) != 1 {
			t.Fatalf("at first: %v, %d below, %d above", err, held(base), held(store))
		}
		time.Sleep(bufferTime)
		if synctest.Wait(); held(base) != 1 {
			t.Fatal("the commit did not arrive")
		}
		base.err = errors.New("disk full")
		taken := 1
		for ; commit(taken) == nil; taken++ {
			if taken > 3*maxBuffered[Large]/MaxValue {
				t.Fatal("the buffer has no bound")
			}
		}
		if base.err = nil; held(store) != taken {
			t.Errorf("%d of %d commits can be read", held(store), taken)
		}
		if err := store.Close(); err != nil || held(base) != taken || commit(0) == nil {
			t.Errorf("%d of %d commits arrived: %v", held(base), taken, err)
		}
	})
}
