package tlog

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
)

func FuzzSqueeze(f *testing.F) {
	r := rand.New(rand.NewPCG(5, 5))
	for range 300 {
		var text string
		for range r.IntN(5) {
			text += strings.Repeat([]string{"0", "f", "a9", "F", "g", "\x00", "\xff"}[r.IntN(7)], r.IntN(2*minRun))
		}
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = unsqueeze(data) // a damaged row must not panic
		row := squeeze(data)
		if back, err := unsqueeze(row); err != nil || !bytes.Equal(back, data) {
			t.Fatalf("%q came back as %q: %v", data, back, err)
		}
		if _, err := unsqueeze(row[:len(row)-1]); err == nil {
			t.Fatalf("the row of %q was read without its end", data)
		}
	})
}

func TestASignatureIsStoredInHalfItsLength(t *testing.T) {
	if got := len(squeeze([]byte(`"` + strings.Repeat("c0", 2000) + `"`))); got != 2007 {
		t.Errorf("it takes %d bytes", got)
	}
}
