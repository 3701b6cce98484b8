package record

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
)

func TestHurryBringsEachRetryForwardOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newTestQueue(t, kv.NewMemory())
		var want []string
		for i := range 3 * readAhead {
			want = append(want, fmt.Sprint(i))
			q.must(q.Add(want[i]))
			q.must(q.finish(q.next(1)[0], Later, false))
		}
		if due := q.next(1); due != nil {
			t.Fatalf("%v is due before its time", due)
		}
		q.must(q.Tried(t.Context()))
		q.must(q.record.Hurry())
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if q.Tried(ctx) == nil {
			t.Error("tasks that no worker has taken count as tried")
		}
		if done := q.drain(); !slices.Equal(done, want) || q.stored() != nil {
			t.Errorf("did %v, and left %q", done, q.stored())
		}
		q.must(q.Tried(t.Context()))
	})
}
