// Package wake lets workers sleep until there is something to do.
package wake

import (
	"context"
	"sync"
	"time"
)

// A Signal wakes everyone who is waiting. The zero value is ready to use.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Fire closes. Take it before looking at
// the state that it guards, or a change in between is missed.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Fire wakes all waiters.
func (s *Signal) Fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Never is a [Sleep] with no deadline.
const Never = time.Duration(1<<63 - 1)

// Sleep waits for d, or for early, which may be nil. It reports whether ctx is
// still alive.
func Sleep(ctx context.Context, d time.Duration, early <-chan struct{}) bool {
	var deadline <-chan time.Time
	if d != Never {
		timer := time.NewTimer(d)
		defer timer.Stop()
		deadline = timer.C
	}
	select {
	case <-ctx.Done():
	case <-deadline:
	case <-early:
	}
	return ctx.Err() == nil
}

// leastRest is the part of a [Rest] that nothing cuts short.
const leastRest = time.Second

// Rest is [Sleep] for a worker whose pass has failed. The pass may itself have set off early,
// and so would follow itself without end.
func Rest(ctx context.Context, d time.Duration, early <-chan struct{}) bool {
	least := min(d, leastRest)
	return Sleep(ctx, least, nil) && Sleep(ctx, d-least, early)
}

// Backoff returns the wait after the given number of failures in a row: first,
// doubling up to most.
func Backoff(failures int, first, most time.Duration) time.Duration {
	for ; failures > 1 && first < most; failures-- {
		first *= 2
	}
	return min(first, most)
}

// Poll calls done, with growing pauses of up to 200 ms, until it reports true
// or fails. If ctx ends first, Poll returns its cause.
func Poll(ctx context.Context, done func() (bool, error)) error {
	for tries := 1; ; tries++ {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if !Sleep(ctx, Backoff(tries, 5*time.Millisecond, 200*time.Millisecond), nil) {
			return context.Cause(ctx)
		}
	}
}
