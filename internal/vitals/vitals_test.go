package vitals

import (
	"math/rand/v2"
	"testing"
	"time"
)

// Whatever the load, something that does all of its work within a delay never lags by more.
func TestLagIsBoundedByTheDelayAndGrowsWithAStall(t *testing.T) {
	for seed := range uint64(50) {
		random, start := rand.New(rand.NewPCG(seed, 0)), time.Unix(1e9, 0)
		var c chase
		delay, targets := 1+random.IntN(20), []uint64{0}
		var lag time.Duration
		for second := 1; second < 300; second++ {
			targets = append(targets, targets[second-1]+1+random.Uint64N(1000))
			lag = c.lag(targets[min(max(second-delay, 0), 200)], targets[second], start.Add(time.Duration(second)*time.Second))
			if second <= 200 && lag > time.Duration(delay)*time.Second {
				t.Fatalf("seed %d: %v behind, with a delay of %d s", seed, lag, delay)
			}
		}
		if lag < time.Duration(98-delay)*time.Second {
			t.Errorf("seed %d: only %v behind after a stall", seed, lag)
		}
	}
}
