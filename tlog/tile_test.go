package tlog

import (
	"crypto/sha256"
	"errors"
	"slices"
	"testing"

	"github.com/sjnode/sjnode/internal/kv"
)

func TestHashesAtEachLevel(t *testing.T) {
	l, s := start(t, kv.NewMemory(), SequencerOptions{})
	leaves := numbered("leaf", 21)
	add(t, s, leaves...)
	var want [][32]byte
	for _, leaf := range leaves {
		want = append(want, sha256.Sum256([]byte("\x00"+leaf)))
	}
	for level := range uint(70) {
		count := uint64(len(want))
		for first := range count + 1 {
			if got := must(l.Hashes(level, first, count)); !slices.Equal(got, want[first:]) {
				t.Errorf("level %d from %d: %x", level, first, got)
			}
		}
		for _, beyond := range [][2]uint64{{0, count + 1}, {1, 0}} {
			if _, err := l.Hashes(level, beyond[0], beyond[1]); !errors.Is(err, ErrRange) {
				t.Errorf("level %d, %v: %v", level, beyond, err)
			}
		}
		for i := range count / 2 {
			want[i] = sha256.Sum256(slices.Concat([]byte{1}, want[2*i][:], want[2*i+1][:]))
		}
		want = want[:count/2]
	}
}
