package chance

import "testing"

func TestASeedFixesEachLabelsDrawsInAnyOrder(t *testing.T) {
	one, other := Seeded("s"), Seeded("s")
	a1, b1, a2 := Hex(one.For("job", "a"), 16), Hex(one.For("job", "b"), 16), Hex(one.For("job", "a"), 16)
	if b, first, second := Hex(other.For("job", "b"), 16), Hex(other.For("job", "a"), 16), Hex(other.For("job", "a"), 16); b != b1 || first != a1 || second != a2 {
		t.Errorf("the order of the labels changed the draws: %s %s %s, then %s %s %s", a1, a2, b1, first, second, b)
	}
	seen := map[string]bool{a1: true, a2: true, b1: true}
	for _, s := range []*Source{Seeded("t"), nil, nil} {
		seen[Hex(s.For("job", "a"), 16)] = true
	}
	if seen[Hex(Seeded("s").For("joba"), 16)] = true; len(seen) != 7 || len(a1) != 32 {
		t.Errorf("draws that should differ do not: %v", seen)
	}
}
