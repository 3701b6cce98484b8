package packs

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/sjnode/sjnode/internal/kv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fileOf(name string, data []byte) File { return File{KeyOf(name, sha256.Sum256(data)), data} }

func random(name string, size int) File {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(name))).Read(data)
	return fileOf(name, data)
}

// A world is a store that can be stopped, and tampered with while it is.
type world struct {
	*Store
	t *testing.T
}

func newWorld(t *testing.T, files ...File) *world {
	s, err := Open(t.TempDir())
	must(t, err)
	w := &world{s, t}
	t.Cleanup(func() { must(t, w.Close()) })
	must(t, s.Put(files))
	return w
}

func (w *world) restart(meanwhile func() error) {
	w.t.Helper()
	must(w.t, errors.Join(w.Close(), meanwhile()))
	s, err := Open(w.dir)
	must(w.t, err)
	w.Store = s
}

func nothing() error              { return nil }
func (w *world) loseIndex() error { return os.RemoveAll(filepath.Join(w.dir, "index")) }

func (w *world) bytes() []byte {
	paths, _ := filepath.Glob(filepath.Join(w.dir, "*.pack"))
	var all []byte
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(w.t, err)
		all = append(all, data...)
	}
	return all
}

// holds checks that the store has just these files, and that its packs have no other bytes.
func (w *world) holds(files ...File) {
	w.t.Helper()
	var keys, want []Key
	must(w.t, w.Keys("", "", func(k Key) bool { keys = append(keys, k); return true }))
	paths, _ := filepath.Glob(filepath.Join(w.dir, "*.pack"))
	room := len(paths) * markSize
	for _, f := range files {
		data, err := w.Get(f.Key)
		if size, _, _ := w.Size(f.Key); err != nil || data == nil || !bytes.Equal(data, f.Data) || size != int64(len(data)) {
			w.t.Fatalf("read %d bytes of a stated %d, for %d: %v", len(data), size, len(f.Data), err)
		}
		want, room = append(want, f.Key), room+headerSize+len(f.Key)+len(data)-bytes.Count(data, []byte{0})
	}
	all := w.bytes()
	if slices.Sort(want); !slices.Equal(keys, want) || len(all)-bytes.Count(all, []byte{0}) > room {
		w.t.Fatalf("%d keys for %d files; %d bytes are not zeros, and %d may be", len(keys), len(want), len(all)-bytes.Count(all, []byte{0}), room)
	}
}

func TestAStoreBehavesLikeAMap(t *testing.T) {
	w, r, model := newWorld(t), rand.New(rand.NewPCG(7, 7)), map[Key]File{}
	for step := range 120 {
		var files []File
		var keys []Key
		for range r.IntN(5) {
			i := r.IntN(20)
			f := random(fmt.Sprint(i), i*i*i)
			files, keys = append(files, f), append(keys, f.Key)
		}
		switch {
		case step%40 == 20:
			w.restart(nothing)
		case step%40 == 39:
			w.restart(w.loseIndex)
		case r.IntN(2) == 0:
			must(t, w.Put(files))
			for _, f := range files {
				model[f.Key] = f
			}
		default:
			must(t, w.Delete(keys))
			maps.DeleteFunc(model, func(k Key, _ File) bool { return slices.Contains(keys, k) })
		}
		w.holds(slices.Collect(maps.Values(model))...)
	}
}

func TestReadersSeeAFileWholeOrNotAtAll(t *testing.T) {
	w := newWorld(t)
	var all sync.WaitGroup
	for i := range 8 {
		f := random(fmt.Sprint(i/2), MaxSize) // two goroutines share each
		all.Go(func() {
			for range 20 {
				err := w.Put([]File{f})
				data, getErr := w.Get(f.Key)
				if err = errors.Join(err, getErr, w.Delete([]Key{f.Key})); err != nil || data != nil && !bytes.Equal(data, f.Data) {
					t.Errorf("read %d bytes: %v", len(data), err)
				}
			}
		})
	}
	all.Wait()
	w.holds()
}

func TestAFullPackGoesWithItsLastFile(t *testing.T) {
	var files []File
	var keys []Key
	for i := range packSize/MaxSize + 1 {
		files = append(files, fileOf(fmt.Sprint(i), make([]byte, MaxSize)))
		keys = append(keys, files[i].Key)
	}
	w, last := newWorld(t, files...), random("last", 9)
	must(t, errors.Join(w.Put([]File{last}), w.Delete(keys[1:])))
	w.holds(files[0], last)
	must(t, w.Delete(keys[:1]))
	if w.holds(last); len(w.bytes()) > 100 {
		t.Errorf("%d bytes are left", len(w.bytes()))
	}
}

// The pack is cut at each byte of an append that a crash kept out of the index.
func TestATornAppendIsErasedAndAWholeOneKept(t *testing.T) {
	kept, late, next := random("kept", 10), random("late", 3), random("next", 10)
	w := newWorld(t, kept)
	before := len(w.bytes())
	w.restart(func() error { return os.CopyFS(filepath.Join(w.dir, "early"), os.DirFS(filepath.Join(w.dir, "index"))) })
	must(t, w.Put([]File{late}))
	whole := w.bytes()
	for _, size := range []int{before + 1, before + markSize, before + headerSize, len(whole) - 1, len(whole)} {
		w.restart(func() error {
			return errors.Join(w.loseIndex(), os.CopyFS(filepath.Join(w.dir, "index"), os.DirFS(filepath.Join(w.dir, "early"))), os.WriteFile(w.path(1), whole[:size], 0o600))
		})
		if must(t, w.Put([]File{next})); size == len(whole) {
			w.holds(kept, late, next)
		} else {
			w.holds(kept, next)
		}
	}
}

func TestAnErasureThatFailedIsFinished(t *testing.T) {
	for _, restart := range []bool{false, true} {
		doomed, kept := random("doomed", 500), random("kept", 500)
		w := newWorld(t, doomed, kept)
		away := w.path(1) + ".away"
		must(t, errors.Join(os.Rename(w.path(1), away), os.Mkdir(w.path(1), 0o700)))
		if err := w.Delete([]Key{doomed.Key}); err == nil {
			t.Fatal("a pack that cannot be written was said to be erased")
		}
		if must(t, errors.Join(os.Remove(w.path(1)), os.Rename(away, w.path(1)))); restart {
			w.restart(nothing)
		} else {
			must(t, w.Delete([]Key{doomed.Key}))
		}
		w.holds(kept)
	}
}

func TestDamageIsReportedAndCanBeRepaired(t *testing.T) {
	rotten, sound := random("rotten", 500), random("sound", 500)
	w := newWorld(t, rotten, sound)
	data := w.bytes()
	data[bytes.Index(data, rotten.Data)+99] ^= 1
	must(t, os.WriteFile(w.path(1), data, 0o600))
	if _, err := w.Get(rotten.Key); !errors.Is(err, ErrDamaged) {
		t.Errorf("a flipped bit gave %v", err)
	}
	must(t, errors.Join(w.Delete([]Key{rotten.Key}), w.Put([]File{rotten})))
	w.holds(rotten, sound)

	w.restart(func() error { return os.Truncate(w.path(1), int64(len(w.bytes())-1)) })
	w.holds(sound)
	must(t, w.Put([]File{rotten}))
	w.restart(func() error { return os.Remove(w.path(1)) })
	w.holds(rotten)
}

func TestAFileCannotPassItselfOffAsARecord(t *testing.T) {
	forged := random("forged", 10)
	carrier := fileOf("carrier", append(newWorld(t, forged).bytes(), "and so on"...))
	w := newWorld(t, carrier)
	w.restart(func() error { return errors.Join(w.loseIndex(), os.Truncate(w.path(1), int64(len(w.bytes())-1))) })
	w.holds()
}

func TestAnErasureThatFailedIsFinishedByAnyOther(t *testing.T) {
	doomed := random("doomed", 500)
	w := newWorld(t, doomed)
	away := w.path(1) + ".away"
	must(t, errors.Join(os.Rename(w.path(1), away), os.Mkdir(w.path(1), 0o700)))
	if w.Delete([]Key{doomed.Key}) == nil {
		t.Fatal("a pack that cannot be written was said to be erased")
	}
	// A caller that lists what to erase now finds nothing.
	must(t, errors.Join(os.Remove(w.path(1)), os.Rename(away, w.path(1)), w.Delete(nil)))
	w.holds()
}

// fullIndex refuses every commit.
type fullIndex struct{ kv.Store }

func (fullIndex) Commit(map[string][]byte) error { return errors.New("no space left") }

func TestAFileThatTheIndexRefusedIsNotSaidToBeErased(t *testing.T) {
	w, f := newWorld(t), random("unindexed", 500)
	w.index = fullIndex{w.index}
	if w.Put([]File{f}) == nil {
		t.Fatal("the file was said to be stored")
	}
	if w.Delete([]Key{f.Key}) == nil {
		t.Error("the file was said to be erased, and a restart will find it")
	}
	w.restart(nothing)
	must(t, w.Delete([]Key{f.Key}))
	w.holds()
}

func TestAPackThatLostEveryFileDoesNotStopAStart(t *testing.T) {
	f := random("lost", 500)
	w := newWorld(t, f)
	w.restart(func() error { return os.Truncate(w.path(1), 100) })
	w.holds()
}

func TestAnOldErasureNeverClearsANewPack(t *testing.T) {
	f := random("stored again", 500)
	w := newWorld(t, f)
	w.restart(func() error { return os.Remove(w.path(1)) })
	w.restart(nothing)
	must(t, w.Put([]File{f}))
	w.restart(nothing)
	w.holds(f)
}

// A copy of a store that is open is what a kill would leave.
func TestAKillLosesNoFileAndBringsNoneBack(t *testing.T) {
	kept, erased, last := random("kept", 500), random("erased", 500), random("last", 500)
	w, left := newWorld(t, kept, erased), t.TempDir()
	must(t, w.Delete([]Key{erased.Key}))
	must(t, os.CopyFS(filepath.Join(left, "index"), os.DirFS(filepath.Join(w.dir, "index"))))
	must(t, w.Put([]File{last}))
	w.restart(func() error {
		return errors.Join(w.loseIndex(), os.Rename(filepath.Join(left, "index"), filepath.Join(w.dir, "index")))
	})
	w.holds(kept, last)
}
