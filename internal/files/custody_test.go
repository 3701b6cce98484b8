package files

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

func TestAFileStaysExactlyWhileSomeOwnerNeedsIt(t *testing.T) {
	public, err := blockstore.OpenPublic(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer public.Close()
	custody, r := NewCustody(kv.NewMemory(), public), rand.New(rand.NewPCG(7, 8))
	var needs [4][6]bool
	for range 150 {
		o, f := r.IntN(len(needs)), r.IntN(len(needs[0]))
		owner, data := wire.Digest(float64(o)), []byte{byte(f)}
		if r.IntN(3) == 0 {
			needs[o], err = [6]bool{}, custody.Erase(owner)
		} else {
			needs[o][f], err = true, errors.Join(custody.Hold(owner, wire.DigestBytes(data)), public.Put(data))
		}
		for f := range needs[0] {
			if want := needs[0][f] || needs[1][f] || needs[2][f] || needs[3][f]; err != nil || public.Has(wire.DigestBytes([]byte{byte(f)})) != want {
				t.Fatalf("file %d: want held %v, with needs %v: %v", f, want, needs, err)
			}
		}
	}
}

func TestStreamedFileIsStoredOnlyIfItIsRight(t *testing.T) {
	public, err := blockstore.OpenPublic(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer public.Close()
	for _, data := range [][]byte{[]byte("small"), bytes.Repeat([]byte("large"), 1<<19)} {
		digest, size := wire.DigestBytes(data), int64(len(data))
		wrong, long := public.Write(digest, size, bytes.NewReader(data[1:])), public.Write(digest, size-1, bytes.NewReader(data))
		if !errors.Is(wrong, blockstore.ErrMismatch) || !errors.Is(long, blockstore.ErrTooLarge) || public.Has(digest) {
			t.Errorf("got %v and %v", wrong, long)
		}
		if err := public.Write(digest, size, bytes.NewReader(data)); err != nil {
			t.Fatal(err)
		}
		f, err := public.Open(digest)
		if got, err := Read(f, err, size); err != nil || !bytes.Equal(got, data) {
			t.Errorf("read %d bytes, %v", len(got), err)
		}
	}
}
