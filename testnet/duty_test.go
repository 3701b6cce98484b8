package testnet

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestControlsComeBetweenJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		paused, jobs, finish := false, 0, make(chan struct{})
		d := newDuty(func() bool { return paused })
		go d.turn(t.Context(), func() { <-finish; jobs++ })
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, held := d.hold(ctx); held {
			t.Fatal("a control came in the middle of a job")
		}
		close(finish)
		release, _ := d.hold(t.Context())
		go d.turn(t.Context(), func() { jobs++ })
		synctest.Wait()
		paused = true
		release()
		if synctest.Wait(); jobs != 1 {
			t.Errorf("%d jobs were done, of which one began before the pause", jobs)
		}
	})
}
