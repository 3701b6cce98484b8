package conf

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestSpans(t *testing.T) {
	for text, want := range map[string]time.Duration{"30d": 720 * time.Hour, "1d12h": 36 * time.Hour, "-1d30m": -1470 * time.Minute, "10m": 10 * time.Minute, "0s": 0} {
		if got, err := ParseSpan(text); got != want || err != nil || FormatSpan(want) != text {
			t.Errorf("%s is %v (%v), and is written %s", text, got, err, FormatSpan(want))
		}
	}
	for _, text := range []string{"", "3", "d", "1d-2h", "1d2", "2h1d", "1.2.3d", "999999d", "3 days"} {
		if got, err := ParseSpan(text); err == nil {
			t.Errorf("%q is read as %v", text, got)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		d := time.Duration(random.Int64N(int64(2000*day))) - 1000*day
		d = d.Truncate([]time.Duration{1, time.Second, time.Minute, time.Hour}[random.IntN(4)])
		if got, err := ParseSpan(FormatSpan(d)); got != d {
			t.Fatalf("%v is written %s, which is %v (%v)", d, FormatSpan(d), got, err)
		}
	}
}
