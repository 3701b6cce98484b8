package wake

import (
	"errors"
	"sync"
)

var errPanicked = errors.New("the work that this call shared has panicked")

// A Batch lets callers share something slow, such as a sync. Those that arrive while one
// group runs make up the next, so a lone caller waits for nobody. Groups run one at a time,
// in order.
type Batch[T any] struct {
	// Run does a group's work. Each of its callers gets the error.
	Run func([]T) error
	// Most is the weight of a group, unless it has only one item.
	Most int

	mu   sync.Mutex
	open *group[T]     // still taking items
	last chan struct{} // closed when the newest group has run
}

type group[T any] struct {
	items  []T
	weight int
	done   chan struct{}
	err    error
}

// Do returns once a group with the item has run.
func (b *Batch[T]) Do(item T, weight int) error {
	b.mu.Lock()
	if g := b.open; g != nil && g.weight+weight <= b.Most {
		g.items, g.weight = append(g.items, item), g.weight+weight
		b.mu.Unlock()
		<-g.done
		return g.err
	}
	g, before := &group[T]{items: []T{item}, weight: weight, done: make(chan struct{})}, b.last
	b.open, b.last = g, g.done
	b.mu.Unlock()
	defer close(g.done)
	if before != nil {
		<-before
	}
	b.mu.Lock()
	if b.open == g {
		b.open = nil
	}
	b.mu.Unlock()
	g.err = errPanicked // a server outlives a panic, and the others must not take it for success
	g.err = b.Run(g.items)
	return g.err
}
