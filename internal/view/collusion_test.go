package view

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sjnode/sjnode/internal/collusion"
)

func TestPagesHoldEachPairOnce(t *testing.T) {
	var pairs []collusion.Pair
	want := map[bool][]string{}
	for i := range 20 {
		p := collusion.Pair{Checker: fmt.Sprint("a.", i/4), Checked: fmt.Sprint("é ", i%4), Favours: 1, Disfavours: 1, TooOften: float64(i % 3)}
		if pairs, want[true] = append(pairs, p), append(want[true], p.Checker+p.Checked); i%3 == 0 {
			want[false] = append(want[false], p.Checker+p.Checked)
		}
	}
	for all, want := range want {
		for most := 1; most <= 21; most++ {
			var got []string
			for cursor := new(""); cursor != nil; {
				from, err := parsePairCursor(*cursor)
				page, next := pageOfPairs(pairs, from, all, most)
				if cursor = next; err != nil || len(page) == 0 || len(page) > most {
					t.Fatalf("got %v, %v", page, err)
				}
				for _, p := range page {
					got = append(got, p.Checker+p.Checked)
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("by %d: got %q", most, got)
			}
		}
	}
}
