package wake

import (
	"context"
	"sync"
)

// Locks has a lock for each name, whose wait can be given up. The zero value is
// ready to use.
type Locks struct {
	mu   sync.Mutex
	held map[string]chan struct{}
}

// Lock waits for the name, unless ctx ends first.
func (l *Locks) Lock(ctx context.Context, name string) (unlock func(), err error) {
	for {
		l.mu.Lock()
		released, taken := l.held[name]
		if !taken {
			defer l.mu.Unlock()
			return l.take(name), nil
		}
		l.mu.Unlock()
		if !Sleep(ctx, Never, released) {
			return nil, ctx.Err()
		}
	}
}

// With runs fn while it holds the name, unless ctx ends first.
func (l *Locks) With(ctx context.Context, name string, fn func() error) error {
	unlock, err := l.Lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	return fn()
}

func (l *Locks) take(name string) (unlock func()) {
	if l.held == nil {
		l.held = map[string]chan struct{}{}
	}
	released := make(chan struct{})
	l.held[name] = released
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.held, name)
		close(released)
	}
}
