package ratelimit

import (
	"context"
	"sync"
	"sync/atomic"
)

// Places counts the requests that are being worked on. Its zero value has none.
type Places struct{ taken atomic.Int64 }

// A place is one request's. It counts while nothing keeps the request away.
type place struct {
	of   *Places
	mu   sync.Mutex
	away int
}

type placeKey struct{}

// Taken returns how many requests have a place.
func (p *Places) Taken() int64 { return p.taken.Load() }

// Take gives a request a place, unless most are taken, and returns the context for [Aside].
func (p *Places) Take(ctx context.Context, most int64) (_ context.Context, leave func(), ok bool) {
	if p.taken.Add(1) > most {
		p.taken.Add(-1)
		return ctx, nil, false
	}
	own := &place{of: p}
	return context.WithValue(ctx, placeKey{}, own), own.leave, true
}

func (p *place) leave() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.away++; p.away == 1 {
		p.of.taken.Add(-1)
	}
}

func (p *place) resume() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.away--; p.away == 0 {
		p.of.taken.Add(1)
	}
}

// Aside frees a request's place, if it has one, while it waits for another machine or for its
// turn: a slow site or member could otherwise make an idle node refuse everyone. The request
// always gets a place back, since its work has begun.
func Aside(ctx context.Context) (back func()) {
	own, ok := ctx.Value(placeKey{}).(*place)
	if !ok {
		return func() {}
	}
	own.leave()
	return own.resume
}
