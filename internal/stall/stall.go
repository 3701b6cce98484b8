// Package stall ends a transfer that has stopped moving. A large file has no
// fair overall deadline.
package stall

import (
	"context"
	"fmt"
	"io"
	"time"
)

// A Watcher cancels its context when nothing has been read for a while.
type Watcher struct {
	timer  *time.Timer
	limit  time.Duration
	cancel context.CancelCauseFunc
}

// Watch starts the clock. Call Stop when the transfer ends.
func Watch(ctx context.Context, limit time.Duration) (context.Context, *Watcher) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(limit, func() { cancel(fmt.Errorf("nothing moved for %v", limit)) })
	return ctx, &Watcher{timer, limit, cancel}
}

// Stop cancels the context.
func (w *Watcher) Stop() {
	w.timer.Stop()
	w.cancel(nil)
}

// Reader returns r, whose reads count as progress.
func (w *Watcher) Reader(r io.Reader) io.Reader {
	return OnRead(r, func(int) error {
		w.timer.Reset(w.limit)
		return nil
	})
}

// OnRead returns r, calling progress after each read that gave some bytes. An
// error from progress is that read's.
func OnRead(r io.Reader, progress func(n int) error) io.Reader { return &reader{r, progress} }

type reader struct {
	r        io.Reader
	progress func(int) error
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.r.Read(p)
	if n > 0 {
		if err := r.progress(n); err != nil {
			return 0, err
		}
	}
	return n, err
}
