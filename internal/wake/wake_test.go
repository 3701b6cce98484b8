package wake

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestFireBeforeSleepIsNotMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Signal
		next := s.Next()
		s.Fire()
		if !Sleep(t.Context(), Never, next) {
			t.Error("the context is alive")
		}
		select {
		case <-s.Next():
			t.Error("one Fire woke a later waiter")
		default:
		}
	})
}

func TestBackoffDoublesToItsCap(t *testing.T) {
	for failures, want := range map[int]time.Duration{1: 3, 2: 6, 3: 12, 4: 20, 1 << 30: 20} {
		if got := Backoff(failures, 3, 20); got != want {
			t.Errorf("after %d failures: %d, want %d", failures, got, want)
		}
	}
}

func TestPollEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := Poll(ctx, func() (bool, error) { return false, nil }); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestARestIsCutShortOnlyAfterItsFirstPart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fired := make(chan struct{})
		close(fired)
		for _, c := range []struct {
			d, want time.Duration
			early   <-chan struct{}
		}{{time.Hour, leastRest, fired}, {time.Hour, time.Hour, nil}, {leastRest / 4, leastRest / 4, fired}} {
			if start := time.Now(); !Rest(t.Context(), c.d, c.early) || time.Since(start) != c.want {
				t.Errorf("a rest of %v took %v, want %v", c.d, time.Since(start), c.want)
			}
		}
	})
}
