package sim

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
)

// stuckStore cannot be read while it is stuck, so a rebuild of it lasts.
type stuckStore struct {
	kv.Store
	stuck *atomic.Bool
}

func (s stuckStore) Get(key string) ([]byte, error) {
	if s.stuck.Load() {
		return nil, errors.New("stuck")
	}
	return s.Store.Get(key)
}

func TestNoWorkerTakesARebuildForAFault(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		var stuck atomic.Bool
		r.stop(r.b)
		r.b.record, r.b.alarm = stuckStore{r.b.record, &stuck}, func(line string) {
			if strings.Contains(line, "level=ERROR") && strings.Contains(line, "this node is rebuilding") {
				t.Error(line)
			}
		}
		r.start(r.b)
		r.pass(time.Minute)
		stuck.Store(true)
		_ = r.b.Reload(r.config)
		r.pass(15 * time.Minute)
		stuck.Store(false)
		if reply := r.b.get("/api/v1/operators/" + r.agent.ID); reply.OK() {
			t.Fatal("the record was not being rebuilt")
		}
		r.pass(time.Minute)
		r.agree(nil)
	})
}
