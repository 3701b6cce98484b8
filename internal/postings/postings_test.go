package postings

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sjnode/sjnode/internal/kv"
)

func write(t testing.TB, store kv.Store, change func(*Batch)) {
	batch, writes := Index{Rows: store, Prefix: "i/"}.Batch(), kv.NewOverlay(store)
	change(batch)
	if err := batch.Flush(writes); err != nil {
		t.Fatal(err)
	}
	if err := store.Commit(writes.Writes()); err != nil {
		t.Fatal(err)
	}
}

func TestPagesAreWhatAScanWouldFind(t *testing.T) {
	for seed := range uint64(20) {
		random, store, documents := rand.New(rand.NewPCG(seed, 0)), kv.NewMemory(), map[uint64][]Term{}
		some := func() (terms []Term) {
			for len(terms) == 0 || random.IntN(3) > 0 {
				terms = append(terms, Term(random.IntN(5)))
			}
			return terms
		}
		last := uint64(BlockSize) << random.IntN(10) // at times more than one search examines
		for range 4 {
			write(t, store, func(b *Batch) {
				for range 60 {
					// At the edges of blocks, and often again.
					n := max(1, min(last, random.Uint64N(last/BlockSize+1)*BlockSize+random.Uint64N(5)-2))
					_ = b.Remove(n, documents[n])
					documents[n] = some()
					_ = b.Add(n, documents[n])
				}
			})
		}
		x, terms, most := Index{Rows: store, Prefix: "i/"}, some(), 1+random.IntN(9)
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(documents)), func(n uint64) bool {
			return slices.ContainsFunc(terms, func(t Term) bool { return !slices.Contains(documents[n], t) })
		})
		var up, down []uint64
		for at := uint64(0); at < last; {
			found, reached, err := x.After(terms, at, last, most)
			if up = append(up, found...); err != nil || len(found) > most || reached <= at {
				t.Fatalf("seed %d, after %d: %v, %d, %v", seed, at, found, reached, err)
			}
			at = reached
		}
		for at := last + 1; at > 0; {
			found, reached, err := x.Before(terms, at, most)
			if down = append(down, found...); err != nil || len(found) > most || reached >= at {
				t.Fatalf("seed %d, before %d: %v, %d, %v", seed, at, found, reached, err)
			}
			at = reached
		}
		if slices.Reverse(down); !slices.Equal(up, want) || !slices.Equal(down, want) {
			t.Errorf("seed %d: up %v, down %v, want %v", seed, up, down, want)
		}
		write(t, store, func(b *Batch) {
			for n, terms := range documents {
				_ = b.Remove(n, terms)
			}
		})
		_ = store.Scan("", "", func(key string, _ []byte) bool {
			t.Errorf("seed %d: the row %q is left", seed, key)
			return false
		})
	}
}

func TestADocumentWithManyCommonTermsFitsOneCommit(t *testing.T) {
	store, err := kv.Open(t.TempDir(), kv.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	terms := make([]Term, 3000)
	for i := range terms {
		terms[i] = Term(i)
	}
	write(t, store, func(b *Batch) {
		for n := uint64(0); n < BlockSize; n += 2 { // no runs, so that it cannot be compressed
			_ = b.Add(n, terms[:1])
		}
		for _, term := range terms {
			b.rows[b.key(term, 0)] = b.rows[b.key(0, 0)]
		}
	})
	write(t, store, func(b *Batch) { _ = errors.Join(b.Remove(2, terms), b.Add(BlockSize-1, terms)) })
	x := Index{Rows: store, Prefix: "i/"}
	low, _, err := x.After(terms[:9], 0, BlockSize, 2)
	high, _, highErr := x.Before(terms[:9], BlockSize, 2)
	if got := slices.Concat(low, high); errors.Join(err, highErr) != nil || !slices.Equal(got, []uint64{4, 6, BlockSize - 1, BlockSize - 2}) {
		t.Errorf("found %v: %v, %v", got, err, highErr)
	}
}

type counter struct {
	kv.Getter
	reads int
}

func (c *counter) Get(key string) ([]byte, error) {
	c.reads++
	return c.Getter.Get(key)
}

func TestASearchReadsNoMoreInALargerIndex(t *testing.T) {
	store := kv.NewMemory()
	write(t, store, func(b *Batch) {
		for n := range uint64(4 * MaxBlocks) {
			_ = b.Add(n*BlockSize+1, []Term{1, 2, 3})
		}
	})
	rows := &counter{Getter: store}
	found, reached, err := Index{Rows: rows, Prefix: "i/"}.Before([]Term{1, 2, 3, 4}, 4*MaxBlocks*BlockSize, 10)
	if len(found) != 0 || reached != 3*MaxBlocks*BlockSize || err != nil || rows.reads != MaxBlocks+3 {
		t.Errorf("found %v down to %d in %d reads: %v", found, reached, rows.reads, err)
	}
}

// BenchmarkSearch reads a page of 20 from badger. Each document has 20 terms, drawn as
// words are: a few are common, and most are rare.
func BenchmarkSearch(b *testing.B) {
	for _, size := range []uint64{100_000, 1_000_000} {
		store, err := kv.Open(b.TempDir(), kv.Options{})
		if err != nil {
			b.Fatal(err)
		}
		words := rand.NewZipf(rand.New(rand.NewPCG(1, 0)), 1.1, 2, 200_000)
		for n := uint64(1); n <= size; {
			write(b, store, func(batch *Batch) {
				for end := n + 2000; n < end; n++ {
					for range 20 {
						_ = batch.Add(n, []Term{Term(words.Uint64())})
					}
				}
			})
		}
		for name, terms := range map[string][]Term{"common": {0, 1}, "middling": {3, 200}, "none": {0, 1 << 40}} {
			b.Run(fmt.Sprint(size, "/", name), func(b *testing.B) {
				for b.Loop() {
					if _, _, err := (Index{Rows: store, Prefix: "i/"}).Before(terms, size+1, 20); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		_ = store.Close()
	}
}

func TestRecentPostingsAreFoundBeforeDuringAndAfterASpill(t *testing.T) {
	store, r := kv.NewMemory(), rand.New(rand.NewPCG(4, 4))
	x, terms := Index{store, "i/", NewRecent()}, []Term{1, 2}
	var want []uint64
	check := func() {
		t.Helper()
		if got, _, err := x.After(terms, 0, 1<<19, 1000); err != nil || !slices.Equal(got, want) {
			t.Fatalf("found %v, want %v: %v", got, want, err)
		}
	}
	for n := uint64(1); n < 1<<17; n += 1 + r.Uint64N(900) {
		switch r.IntN(8) {
		case 0:
			cut := r.IntN(2) == 0 // as by a crash
			err := x.Recent.Spill(x, 2, func(b *Batch) error {
				rows := kv.NewOverlay(store)
				err := errors.Join(b.Flush(rows), store.Commit(rows.Writes()))
				if check(); cut {
					return errors.ErrUnsupported
				}
				return err
			})
			if err == nil {
				x.Recent = NewRecent()
			}
		case 1, 2:
			if i := len(want) - 1 - r.IntN(3); i >= 0 {
				x.Recent.Remove(want[i], terms)
				write(t, store, func(b *Batch) { _ = b.Remove(want[i], terms) })
				want = slices.Delete(want, i, i+1)
			}
		default:
			x.Recent.Add(n, terms)
			want = append(want, n)
		}
		check()
	}
}

// Add puts a document straight into the stored rows, where a node spills it from [Recent].
func (b *Batch) Add(number uint64, terms []Term) error {
	for _, t := range terms {
		bits, err := b.row(t, number/BlockSize)
		if err != nil {
			return err
		}
		bits.Add(uint32(number % BlockSize))
	}
	return nil
}
