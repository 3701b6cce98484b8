package tlog

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/kv"
)

func rowsOf(store kv.Store) map[string][]byte {
	rows := map[string][]byte{}
	must(0, store.Scan("", "", func(key string, value []byte) bool { rows[key] = value; return true }))
	return rows
}

func storeOf(rows ...map[string][]byte) kv.Store {
	store := kv.NewMemory()
	for _, some := range rows {
		must(0, store.Commit(some))
	}
	return store
}

func flipped(value []byte) []byte {
	value = bytes.Clone(value)
	value[len(value)*2/3] ^= 1
	return value
}

func checkOf(store kv.Store, peers ...*Log) Check {
	return Check{
		Storage: store, PublicKey: testKey.Public(), CheckpointSeed: new([32]byte), Repair: true,
		Pair: func(e Entry) bool { return string(e.Signed) == "signed "+string(e.Leaf) },
		Peers: func(start uint64, count int) iter.Seq[*Extension] {
			return func(yield func(*Extension) bool) {
				for _, peer := range peers {
					if x, err := peer.Extension(start, count); err == nil && !yield(x) {
						return
					}
				}
			}
		},
	}
}

// written returns a log that has had a head of every size.
func written(t *testing.T, leaves ...string) (*Log, map[string][]byte) {
	store := kv.NewMemory()
	l, s := start(t, store, SequencerOptions{})
	for _, leaf := range leaves {
		add(t, s, leaf)
	}
	return l, rowsOf(store)
}

// eachDamage flips a bit of each row in turn, and then removes it.
func eachDamage(l *Log, rows map[string][]byte, fn func(name string, damage map[string][]byte)) {
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		name := strings.TrimPrefix(key, l.prefix)
		fn(fmt.Sprintf("%q flipped", name), map[string][]byte{key: flipped(rows[key])})
		if name[:1] != rowCheckpoint || kv.ParseUint(name[1:]) == l.Size() { // no row says which sizes had one
			fn(fmt.Sprintf("%q lost", name), map[string][]byte{key: nil})
		}
	}
}

func repaired(faults []Fault) bool {
	return len(faults) > 0 && !slices.ContainsFunc(faults, func(f Fault) bool { return !f.Repaired })
}

func TestEveryDamagedRowIsFoundAndPutBack(t *testing.T) {
	for _, size := range []int{1, 2, 7} {
		peer, rows := written(t, numbered("leaf", size)...)
		if faults := must(checkOf(storeOf(rows)).Run()); len(faults) > 0 {
			t.Fatalf("a sound log has %v", faults)
		}
		eachDamage(peer, rows, func(name string, damage map[string][]byte) {
			store := storeOf(rows, damage)
			before, look := rowsOf(store), checkOf(store, peer)
			look.Repair = false
			if faults := must(look.Run()); len(faults) != 1 || faults[0].Repaired || !reflect.DeepEqual(rowsOf(store), before) {
				t.Errorf("%s of %d, without repair: %v", name, size, faults)
			}
			// Hashes and checkpoints follow from the leaves.
			derived := strings.Contains(rowHash+rowCheckpoint, name[1:2])
			if faults := must(checkOf(store).Run()); repaired(faults) != derived || !derived && !reflect.DeepEqual(rowsOf(store), before) {
				t.Errorf("%s of %d, alone: %v", name, size, faults)
			}
			if faults := must(checkOf(store, peer).Run()); repaired(faults) == derived || !reflect.DeepEqual(rowsOf(store), rows) {
				t.Errorf("%s of %d, with a peer: %v", name, size, faults)
			}
		})
	}
}

func TestRepairTakesNoOtherHistory(t *testing.T) {
	peer, rows := written(t, "a", "b", "c", "d")
	fork, forkRows := written(t, "a", "B", "c", "d")
	for name, damage := range map[string]map[string][]byte{
		"one leaf": {peer.prefix + rowLeaf + kv.Uint(1): nil},
		"every leaf and hash": func() map[string][]byte {
			maps.DeleteFunc(forkRows, func(key string, _ []byte) bool { return !strings.Contains("leh", key[len(peer.prefix):][:1]) })
			return forkRows
		}(),
		"the head": {peer.prefix + rowState: nil},
	} {
		store := storeOf(rows, damage)
		before := rowsOf(store)
		if faults := must(checkOf(store, fork).Run()); len(faults) == 0 || faults[0].Repaired || !reflect.DeepEqual(rowsOf(store), before) {
			t.Errorf("%s, from a fork: %v", name, faults)
		}
		if faults := must(checkOf(store, fork, peer).Run()); !repaired(faults) || !reflect.DeepEqual(rowsOf(store), rows) {
			t.Errorf("%s, from a fork and a true copy: %v", name, faults)
		}
	}
}

func TestOwnHeadIsNotRecoveredFromAPeerThatLags(t *testing.T) {
	lagging, _ := written(t, "a", "b")
	l, rows := written(t, "a", "b", "c")
	if faults := must(checkOf(storeOf(rows, map[string][]byte{l.prefix + rowState: nil}), lagging).Run()); len(faults) != 1 || faults[0].Repaired {
		t.Errorf("got %v", faults)
	}
}

func TestAReplicaThatLostItsHeadIsMendedByAPeerThatIsAhead(t *testing.T) {
	l, rows := written(t, "a", "b", "c")
	ahead, _ := written(t, "a", "b", "c", "d")
	leaf := l.prefix + rowLeaf + kv.Uint(1)
	store := storeOf(rows, map[string][]byte{l.prefix + rowState: nil, leaf: flipped(rows[leaf])})
	c := checkOf(store, ahead)
	c.CheckpointSeed = nil
	if faults := must(c.Run()); len(faults) != 2 || !repaired(faults) || !reflect.DeepEqual(must(store.Get(leaf)), rows[leaf]) {
		t.Errorf("got %v", faults)
	}
	if faults := must(c.Run()); len(faults) != 0 {
		t.Errorf("afterwards, %v", faults)
	}
}

func TestALogThatHasLostEveryLeafIsRefilledWhileItIsOpen(t *testing.T) {
	store := kv.NewMemory()
	l, s := start(t, store, SequencerOptions{})
	add(t, s, numbered("leaf", 2*MaxExtensionEntries+3)...)
	rows := rowsOf(store)
	c := checkOf(store, must(Open(storeOf(rows), testKey.Public())))
	for key := range rows {
		must(0, store.Commit(map[string][]byte{key: nil}))
	}
	c.Log, c.From = l, MaxExtensionEntries
	if faults := must(c.Run()); !repaired(faults) || len(faults) > maxFaults+3 || !reflect.DeepEqual(rowsOf(store), rows) {
		t.Errorf("got %v", faults)
	}
}

func TestDamageIsNeverServedSignedOrBlamedOnTheLog(t *testing.T) {
	const size = 7
	peer, rows := written(t, numbered("leaf", size)...)
	longer, _ := written(t, append(numbered("leaf", size), "next")...)
	refused := 0
	eachDamage(peer, rows, func(name string, damage map[string][]byte) {
		if !strings.Contains(rowLeaf+rowHash, name[1:2]) {
			return
		}
		store := storeOf(rows)
		l, s := start(t, store, SequencerOptions{})
		must(0, store.Commit(damage))
		same := func(what string, read func(*Log) (any, error)) {
			if got, err := read(l); !errors.Is(err, ErrDamaged) && (err != nil || !reflect.DeepEqual(got, must(read(peer)))) {
				t.Errorf("with %s, %s is %v, %v", name, what, got, err)
			}
		}
		for i := range uint64(size) {
			same("a leaf", func(l *Log) (any, error) { return l.Leaf(i) })
			same("a root", func(l *Log) (any, error) { return l.Root(i) })
			same("a comparison", func(l *Log) (any, error) { return nil, l.Compare(must(peer.Extension(i, 0))) })
			for j := i + 1; j <= size; j++ {
				same("an inclusion proof", func(l *Log) (any, error) { return l.ProveInclusion(i, j) })
				same("a consistency proof", func(l *Log) (any, error) { return l.ProveConsistency(i, j) })
			}
		}
		if err := s.Do(t.Context(), appending("next")); errors.Is(err, ErrDamaged) && l.Size() == size {
			refused++
			c := checkOf(store, peer)
			c.Log = l
			must(c.Run())
			add(t, s, "next")
		}
		if l.Head().Root != longer.Head().Root {
			t.Errorf("with %s, the log signed another history", name)
		}
	})
	if refused != 2*3 { // the edge of seven leaves
		t.Errorf("%d appends were refused", refused)
	}
}

func TestALeafThatChangesInMemoryIsNotSigned(t *testing.T) {
	l, s := start(t, kv.NewMemory(), SequencerOptions{})
	err := s.Do(t.Context(), func(tx *Tx) error {
		defer func() { must(tx.Get(l.prefix + rowLeaf + kv.Uint(0)))[2] ^= 1 }()
		return appending("a leaf")(tx)
	})
	if !errors.Is(err, ErrDamaged) || l.Size() != 0 {
		t.Errorf("got %v, and %d leaves", err, l.Size())
	}
}

// persisting is a store whose commits take effect, and then may report a failure.
type persisting struct {
	kv.Store
	err error
}

func (p *persisting) Commit(writes map[string][]byte) error {
	return errors.Join(p.Store.Commit(writes), p.err)
}

func TestACommitThatPersistedDespiteItsErrorIsNeitherUndoneNorAuditedTwice(t *testing.T) {
	failure, store := errors.New("the disk failed"), &persisting{Store: kv.NewMemory()}
	l, s := start(t, store, SequencerOptions{})
	add(t, s, "a")
	store.err = failure
	if err := s.Do(t.Context(), appending("b")); !errors.Is(err, failure) {
		t.Fatal(err)
	}
	store.err = nil
	c := checkOf(store.Store)
	c.Log = l
	origin := must(Open(store, testKey.Public()))
	if _, err := c.Run(); err == nil || must(Open(store, testKey.Public())).Size() != 2 {
		t.Errorf("a repair took the head back: %v", err)
	}

	store, audits := &persisting{kv.NewMemory(), failure}, 0
	replica := must(Open(store, testKey.Public()))
	for _, store.err = range []error{failure, failure, nil} {
		if err := replica.Extend(send(origin, 0, 2), func(State, uint64, []Entry) error { audits++; return nil }); !errors.Is(err, store.err) {
			t.Fatal(err)
		}
	}
	if audits != 1 || replica.Head() != origin.Head() {
		t.Errorf("%d audits gave %d entries", audits, replica.Size())
	}
}
