package priority

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func at(seconds int) time.Time { return time.Unix(1e9+int64(seconds), 0) }

func TestNoSingleLogCanMakeACopyFirst(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 1000 {
		// Two honest logs hold the original before the copy exists, at 100.
		original := map[string]time.Time{"a": at(r.IntN(100)), "b": at(r.IntN(100))}
		copied := map[string]time.Time{"liar": at(r.IntN(400) - 200)}
		for _, log := range []string{"a", "b"} {
			if r.IntN(2) == 0 {
				copied[log] = at(100 + r.IntN(50))
			}
		}
		if r.IntN(2) == 0 {
			original["liar"] = at(r.IntN(400) - 200)
		}
		if a, b := Of(original), Of(copied); Compare(a, b) >= 0 || Compare(b, a) <= 0 || Settled(b, a) {
			t.Fatalf("the copy %v beats %v", copied, original)
		}
	}
}

func TestBoundaries(t *testing.T) {
	both := func(claimed, corroborated int) Times { return Times{at(claimed), at(corroborated)} }
	alone := Times{Claimed: at(0)}
	salt := Salt([16]byte{1}, "log:a")
	for name, ok := range map[string]bool{
		"one log corroborates nothing":    Of(map[string]time.Time{"a": at(0)}) == alone,
		"claimed breaks a tie":            Compare(both(1, 5), both(2, 5)) < 0,
		"settled before the rival claims": Settled(both(1, 2), both(3, 4)),
		"unsettled at the same instant":   !Settled(both(1, 3), both(3, 4)),
		"uncorroborated settles nothing":  !Settled(alone, both(3, 4)),
		"a choice stands for a minute":    InTime(both(0, 60), both(0, 0)) && !InTime(both(0, 61), both(0, 0)),
		"a choice needs corroboration":    !InTime(alone, both(0, 0)) && InTime(alone, alone),
		"a lodging lasts a day":           Lodged(at(0), at(86400)) && !Lodged(at(0), at(86401)),
		"a salt names one host":           Names(salt, "log:a") && !Names(salt, "log:b") && !Names(strings.Repeat("0", 64), "log:a"),
	} {
		if !ok {
			t.Error(name)
		}
	}
}
