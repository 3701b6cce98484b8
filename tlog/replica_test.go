package tlog

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

func accept(State, uint64, []Entry) error { return nil }

// send passes an extension through its encoding.
func send(l *Log, start uint64, count int) *Extension {
	x := new(Extension)
	if err := x.UnmarshalBinary(must(must(l.Extension(start, count)).MarshalBinary())); err != nil {
		panic(err)
	}
	return x
}

func TestReplicaConvergesFromExtensionsInAnyOrder(t *testing.T) {
	for seed := range uint64(10) {
		r := rand.New(rand.NewPCG(seed, 0))
		origin, s := start(t, kv.NewMemory(), SequencerOptions{})
		store := kv.NewMemory()
		replica := must(Open(store, testKey.Public()))
		var sent []*Extension
		audited := uint64(0)
		apply := func(x *Extension) {
			err := replica.Extend(x, func(_ State, start uint64, entries []Entry) error {
				if start != audited {
					t.Fatalf("seed %d: the audit is handed %d after %d", seed, start, audited)
				}
				audited += uint64(len(entries))
				return nil
			})
			if err != nil && !errors.Is(err, ErrGap) {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if size := replica.Size(); size > 0 && must(replica.Checkpoint(size)) != must(origin.Checkpoint(size)) {
				t.Fatalf("seed %d: size %d shows without its checkpoint", seed, size)
			}
		}
		for range 20 {
			add(t, s, numbered("leaf", 1+r.IntN(6))...)
			sent = append(sent, send(origin, r.Uint64N(min(replica.Held()+3, origin.Size())), r.IntN(9)))
			apply(sent[r.IntN(len(sent))])
			apply(sent[len(sent)-1])
			if r.IntN(5) == 0 {
				replica = must(Open(store, testKey.Public()))
			}
		}
		for range origin.Size() {
			apply(send(origin, replica.Held(), 3))
		}
		if replica.Head() != origin.Head() || audited != origin.Size() || string(must(replica.Signed(7))) != string(must(origin.Signed(7))) {
			t.Errorf("seed %d: the replica has %d of %d", seed, replica.Size(), origin.Size())
		}
	}
}

func TestReplicaShowsProgressBehindAFasterLog(t *testing.T) {
	origin, s := start(t, kv.NewMemory(), SequencerOptions{})
	replica := must(Open(kv.NewMemory(), testKey.Public()))
	for range 3 {
		add(t, s, numbered("leaf", 5)...)
		if err := replica.Extend(send(origin, replica.Held(), 2), accept); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := replica.Leaf(5); replica.Size() != 5 || replica.Held() != 6 || !errors.Is(err, ErrRange) {
		t.Errorf("shows %d, holds %d, leaf 5: %v", replica.Size(), replica.Held(), err)
	}
}

func TestDamagedExtensionChangesNothing(t *testing.T) {
	origin, s := start(t, kv.NewMemory(), SequencerOptions{})
	add(t, s, "a", "b", "c")
	refused := errors.New("the audit refuses")
	for name, c := range map[string]struct {
		damage func(*Extension)
		want   error
	}{
		"leaf":          {func(x *Extension) { x.Entries[1].Leaf = []byte("x") }, ErrMismatch},
		"head":          {func(x *Extension) { x.Head.Timestamp = "2001-01-01T00:00:00Z" }, ErrInvalid},
		"root":          {func(x *Extension) { x.Root = wire.EmptyRoot }, ErrInvalid},
		"proof":         {func(x *Extension) { x.Proof = nil }, ErrInvalid},
		"start":         {func(x *Extension) { x.Start = 1<<64 - 1 }, ErrInvalid},
		"no checkpoint": {func(x *Extension) { x.Checkpoint = "" }, ErrInvalid},
		"no keys":       {func(x *Extension) { x.CheckpointKeys = nil }, ErrInvalid},
		"nothing":       {func(*Extension) {}, refused},
	} {
		store := kv.NewMemory()
		replica, x := must(Open(store, testKey.Public())), send(origin, 0, 2)
		c.damage(x)
		err := replica.Extend(x, func(st State, _ uint64, _ []Entry) error {
			st.Set("audit", []byte("row"))
			return refused
		})
		if !errors.Is(err, c.want) || replica.Held() != 0 {
			t.Errorf("%s: got %v, holding %d", name, err, replica.Held())
		}
		_ = store.Scan("", "", func(key string, _ []byte) bool { t.Errorf("%s: stored %q", name, key); return true })
	}
	data := must(send(origin, 0, 2).MarshalBinary())
	for n := range len(data) {
		if new(Extension).UnmarshalBinary(data[:n]) == nil {
			t.Fatalf("the first %d bytes decode", n)
		}
	}
}

func TestForkIsProvedAtEverySize(t *testing.T) {
	for _, tail := range []int{1, 2, 5} {
		one, s := start(t, kv.NewMemory(), SequencerOptions{})
		add(t, s, "a", "b", "c")
		other, s := start(t, kv.NewMemory(), SequencerOptions{})
		add(t, s, append([]string{"a"}, numbered("other", tail)...)...)
		replica := must(Open(kv.NewMemory(), testKey.Public()))
		if err := replica.Extend(send(one, 0, 3), accept); err != nil {
			t.Fatal(err)
		}
		from := min(replica.Size(), other.Size())
		err := replica.Extend(send(other, from, 10), accept)
		if errors.Is(err, ErrMismatch) {
			err = replica.Extend(send(other, from, 0), accept)
		}
		var fork *ForkError
		if !errors.As(err, &fork) || fork.Ours.Root == fork.Theirs.Root || replica.Head() != one.Head() {
			t.Fatalf("tail %d: got %v", tail, err)
		}
		for _, p := range []*Prefix{fork.Ours, fork.Theirs} {
			if !wire.VerifyConsistency(fork.Size, p.Head.Size, p.Root, p.Head.Root, p.Proof) {
				t.Errorf("tail %d: the proof for size %d fails", tail, p.Head.Size)
			}
		}
	}
}
