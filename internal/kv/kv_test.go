package kv

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestStoresBehaveLikeAMap(t *testing.T) {
	dir := t.TempDir()
	open := func() Store {
		s, err := Open(dir, Options{Sync: true})
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	stores := []Store{NewMemory(), open(), Cached(NewMemory(), 2000), Buffered(Cached(NewMemory(), 5000), Small)}
	defer func() { stores[1].Close() }()
	model := map[string][]byte{}
	r := rand.New(rand.NewPCG(3, 4))
	key := func() string { return string([]byte{"ab\xff"[r.IntN(3)], "\x00/\xff"[r.IntN(3)], byte(r.IntN(3))}) }
	for step := range 200 {
		if step == 100 {
			stores[1].Close()
			stores[1] = open()
		}
		if step%7 == 0 {
			_ = stores[3].(*buffered).flush()
		}
		outer := NewOverlay(stores[0])
		inner := NewOverlay(outer)
		for range 3 {
			k, v := key(), [][]byte{nil, {}, {byte(step)}}[r.IntN(3)]
			inner.Set(k, v)
			if model[k] = v; v == nil {
				delete(model, k)
			}
		}
		outer.Merge(inner)
		probe, cut := key(), r.IntN(3)
		var want []string
		for _, k := range slices.Sorted(maps.Keys(model)) {
			if strings.HasPrefix(k, probe[:cut]) && k >= probe && len(want) < 4 {
				want = append(want, fmt.Sprintf("%s %x", k[cut:], model[k]))
			}
		}
		same := func(g Getter) {
			if got, err := g.Get(probe); err != nil || !slices.Equal(got, model[probe]) || (got == nil) != (model[probe] == nil) {
				t.Fatalf("%T: %q is %#v, %v; want %#v", g, probe, got, err, model[probe])
			}
		}
		same(outer)
		for _, s := range stores {
			if err := s.Commit(outer.Writes()); err != nil {
				t.Fatal(err)
			}
			same(s)
			var got []string
			err := s.Scan(probe[:cut], probe[cut:], func(rest string, v []byte) bool {
				got = append(got, fmt.Sprintf("%s %x", rest, v))
				return len(got) < 4
			})
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("%T: scanned %q, %v; want %q", s, got, err, want)
			}
		}
	}
	for _, s := range stores {
		err := s.Commit(map[string][]byte{"small": {1}, "large": make([]byte, MaxValue+1)})
		if got, _ := s.Get("small"); err == nil || got != nil {
			t.Errorf("%T took part of a commit with an oversized value: %v", s, err)
		}
	}
}

func TestAScanOfMemorySeesNoLaterCommit(t *testing.T) {
	for _, size := range []int{1, shortScan - 1, shortScan, shortScan + 1, 3 * shortScan} {
		store, rows, gone := NewMemory(), map[string][]byte{"q": {1}}, map[string][]byte{}
		for i := range uint64(size) {
			rows["p"+Uint(i)], gone["p"+Uint(i)] = []byte{1}, nil
		}
		seen, err := uint64(0), store.Commit(rows)
		scanErr := store.Scan("p", "", func(key string, _ []byte) bool {
			seen++
			return store.Commit(gone) == nil && key == Uint(seen-1)
		})
		if err != nil || scanErr != nil || seen != uint64(size) {
			t.Errorf("saw %d of %d rows: %v, %v", seen, size, err, scanErr)
		}
	}
}

func TestAStoreOpensWithAFileThatACrashLeftEmpty(t *testing.T) {
	for _, name := range []string{"00007.mem", "000007.vlog", "000007.sst", "DISCARD"} {
		dir := t.TempDir()
		s, err := Open(dir, Options{})
		if err == nil {
			err = errors.Join(s.Commit(map[string][]byte{"k": []byte("v")}), s.Close(), os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		}
		if err == nil {
			s, err = Open(dir, Options{})
		}
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		value, err := s.Get("k")
		if err = errors.Join(err, s.Close()); string(value) != "v" || err != nil {
			t.Errorf("%s: %q, %v", name, value, err)
		}
	}
}
