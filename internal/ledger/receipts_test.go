package ledger

import (
	"fmt"
	"testing"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

// reading calls a hook before each read.
type reading struct {
	kv.Store
	hook func()
}

func (r *reading) Get(key string) ([]byte, error) {
	if hook := r.hook; hook != nil {
		r.hook = nil
		hook()
		r.hook = hook
	}
	return r.Store.Get(key)
}

func TestReceiptIsOfOneHeadWhileTheLogGrows(t *testing.T) {
	store, key := &reading{Store: kv.NewMemory()}, wire.GenerateKey()
	if err := Create(store, key); err != nil {
		t.Fatal(err)
	}
	l, err := Open(Config{Store: store, Key: key})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	grow := func() {
		err := l.Do(t.Context(), func(tx *Tx) error {
			_, err := tx.Append(wire.Object{"type": "x_commitment", "commitment": wire.Digest(fmt.Sprint(tx.Size()))}, nil)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	for range 5 {
		grow()
	}
	store.hook = grow
	r, err := l.Receipt(l.Own().ID(), 1)
	if store.hook = nil; err != nil || l.Own().Size() == 5 {
		t.Fatalf("at size %d: %v", l.Own().Size(), err)
	}
	if !wire.VerifyInclusion(r.Index, r.TreeHead.Size, r.LeafHash, r.TreeHead.Root, r.InclusionProof) {
		t.Errorf("the proof is not for the head of size %d", r.TreeHead.Size)
	}
}
