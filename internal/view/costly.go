package view

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxCostlyWait = 20 * time.Second
	// A result that took longer than quickEnough is reused for restFactor times as long, even
	// if the record changes, so that readers cannot keep a core busy with it.
	quickEnough = 250 * time.Millisecond
	restFactor  = 10
)

// A costly is a conclusion that reads much of the record. One is worked out at a time, and the last is
// kept. The zero value is ready to use.
type costly[T any] struct {
	turn wake.Locks
	// runs counts those that have begun.
	runs atomic.Uint64

	last   *T
	run    uint64
	stamp  string
	rested time.Time
}

// get returns the conclusion, and whether it is of an earlier record than the caller's. stamp changes
// whenever the conclusion could.
func (c *costly[T]) get(ctx context.Context, what string, stamp func() (string, error), work func() (*T, error)) (_ *T, stale bool, err error) {
	before := c.runs.Load()
	ctx, cancel := context.WithTimeout(ctx, maxCostlyWait)
	defer cancel()
	unlock, err := c.turn.Lock(ctx, "")
	if err != nil {
		return nil, false, wire.Refuse(wire.CodeUnavailable, "this node is still working out %s; try again shortly, or use another member", what).After(10)
	}
	defer unlock()
	if c.run > before { // readers that wait together share one run
		return c.last, false, nil
	}
	now, err := stamp()
	switch {
	case err != nil:
		return nil, false, err
	case c.last == nil:
	case c.stamp == now:
		return c.last, false, nil
	case time.Now().Before(c.rested):
		return c.last, true, nil
	}
	start, run := time.Now(), c.runs.Add(1)
	next, err := work()
	if err != nil {
		return nil, false, err
	}
	if c.last, c.run, c.stamp, c.rested = next, run, now, (time.Time{}); time.Since(start) > quickEnough {
		c.rested = time.Now().Add(restFactor * time.Since(start))
	}
	return next, false, nil
}
