package view

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxAdmitted = 512 // searches, running or waiting to
	maxRunning  = 8
	maxTurnWait = 5 * time.Second
)

var errBusy error = wire.Refuse(wire.CodeUnavailable, "this node has too many searches at once; try again shortly, or use another member").After(2)

// A gate keeps searches from starving the node of its other work. The zero value is ready to use.
type gate struct {
	admitted atomic.Int64
	once     sync.Once
	running  chan struct{}
}

// admit gives a new search a place in the queue, or refuses at once.
func (g *gate) admit() (leave func(), err error) {
	if g.admitted.Add(1) > maxAdmitted {
		g.admitted.Add(-1)
		return nil, errBusy
	}
	return func() { g.admitted.Add(-1) }, nil
}

// turn waits until a search may run. Its only error is errBusy.
func (g *gate) turn(ctx context.Context) (done func(), err error) {
	g.once.Do(func() { g.running = make(chan struct{}, maxRunning) })
	ctx, cancel := context.WithTimeout(ctx, maxTurnWait)
	defer cancel()
	select {
	case g.running <- struct{}{}:
		return func() { <-g.running }, nil
	case <-ctx.Done():
		return nil, errBusy
	}
}
