package testnet

import (
	"context"
	"sync/atomic"
)

// A duty lets controls come between the scripted verifiers' jobs, so that none is left holding
// one that a pause, a partition or an advance keeps it from answering. With a nil duty they just work.
type duty struct {
	paused func() bool
	floor  chan struct{} // full during a job, or a control
	// called is set when a control may have brought work that no log shows.
	called atomic.Bool
}

func newDuty(paused func() bool) *duty { return &duty{paused: paused, floor: make(chan struct{}, 1)} }

// hold waits for the job in hand, and lets no other be taken until release. It gives up when ctx ends.
func (d *duty) hold(ctx context.Context) (release func(), held bool) {
	if d == nil {
		return func() {}, true
	}
	select {
	case d.floor <- struct{}{}:
		return func() { <-d.floor }, true
	case <-ctx.Done():
		return func() {}, false
	}
}

// turn lets a verifier take and do one job, unless they are paused.
func (d *duty) turn(ctx context.Context, job func()) {
	release, held := d.hold(ctx)
	defer release()
	if held && (d == nil || !d.paused()) {
		job()
	}
}

func (d *duty) call() {
	if d != nil {
		d.called.Store(true)
	}
}

// answerCall reports whether there has been a call since it was last asked.
func (d *duty) answerCall() bool { return d != nil && d.called.Swap(false) }
