package tlog

import (
	"bytes"
	"errors"
	"testing"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

// Whatever a peer sends, a replica gains only the log's own leaves, and blames the log for nothing.
func FuzzExtension(f *testing.F) {
	key := must(wire.NewKey(make([]byte, 64)))
	source := must(Open(kv.NewMemory(), key.Public()))
	s := must(NewSequencer(source, SequencerOptions{Signer: key}))
	defer s.Close()
	if err := s.Do(f.Context(), appending(numbered("leaf", 9)...)); err != nil {
		f.Fatal(err)
	}
	genuine, first := send(source, 0, 9), send(source, 0, 3)
	for _, x := range []*Extension{send(source, 3, 6), send(source, 1, 4), send(source, 9, 0), send(source, 5, 1)} {
		// The long signed parts are put back below, so that the search is spent on the rest.
		x.Head.Sig, x.Head.Timestamp, x.Checkpoint, x.CheckpointKeys = "", "", "", nil
		f.Add(must(x.MarshalBinary()))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var x Extension
		if x.UnmarshalBinary(data) != nil {
			return
		}
		if again := must(x.MarshalBinary()); !bytes.Equal(again, data) {
			t.Fatalf("it is written again as %q", again)
		}
		if x.Head.Sig == "" {
			x.Head.Sig, x.Head.Timestamp, x.Checkpoint = genuine.Head.Sig, genuine.Head.Timestamp, genuine.Checkpoint
		}
		replica := must(Open(kv.NewMemory(), key.Public()))
		if err := replica.Extend(first, accept); err != nil {
			t.Fatal(err)
		}
		if err := replica.Extend(&x, accept); errors.As(err, new(*ForkError)) {
			t.Fatal(err)
		}
		if err := replica.Extend(genuine, accept); err != nil || replica.Head() != source.Head() {
			t.Fatalf("the replica is at %v: %v", replica.Size(), err)
		}
		for i := range source.Size() {
			if !bytes.Equal(must(replica.Leaf(i)), must(source.Leaf(i))) {
				t.Fatalf("leaf %d is another", i)
			}
		}
	})
}
