package stall

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAStalledTransferIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, watch := Watch(t.Context(), time.Minute)
		defer watch.Stop()
		r := watch.Reader(strings.NewReader("slow"))
		for range 4 {
			select {
			case <-ctx.Done():
				t.Fatal("a moving transfer was cancelled")
			case <-time.After(59 * time.Second):
				_, _ = r.Read(make([]byte, 1))
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(61 * time.Second):
			t.Fatal("a stalled transfer goes on")
		}
	})
}
