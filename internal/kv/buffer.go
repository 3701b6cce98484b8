package kv

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"time"
)

const bufferTime = 500 * time.Millisecond

// maxBuffered is well within what a store of each size takes in one commit.
var maxBuffered = map[Size]int{Large: 4 << 20, Small: 1 << 20}

// A layer is commits that have not reached the store.
type layer struct {
	rows map[string][]byte
	// families has the keys by what precedes their first slash, so that a scan reads few.
	families map[string][]string
	size     int
}

func newLayer() *layer { return &layer{rows: map[string][]byte{}, families: map[string][]string{}} }

type buffered struct {
	store    Store
	most     int // bytes in a layer
	flushing sync.Mutex

	mu     sync.RWMutex
	layers []*layer // the one that takes commits, and then any that is on its way to the store
	timer  *time.Timer
	closed bool
}

// Buffered gathers commits, and passes them on as one within half a second. A crash
// loses the last of them, and never part of one, as with a store that is not synced. A scan
// may see part of a commit that is made while it runs. Values that are committed must not be
// changed afterwards.
func Buffered(store Store, size Size) Store {
	return &buffered{store: store, most: maxBuffered[size], layers: []*layer{newLayer()}}
}

func (b *buffered) Get(key string) ([]byte, error) {
	b.mu.RLock()
	for _, l := range b.layers {
		if value, ok := l.rows[key]; ok {
			b.mu.RUnlock()
			return value[:len(value):len(value)], nil
		}
	}
	b.mu.RUnlock()
	return b.store.Get(key)
}

// waiting returns, in order, the rows of a scan that the store may not have yet.
func (b *buffered) waiting(prefix, from string) (rows []row) {
	name, _, whole := strings.Cut(prefix, "/")
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, l := range b.layers {
		for family, keys := range l.families {
			if whole && family != name {
				continue
			}
			for _, key := range keys {
				if rest, ok := strings.CutPrefix(key, prefix); ok && rest >= from {
					rows = append(rows, row{rest, l.rows[key]})
				}
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return strings.Compare(a.key, b.key) })
	return slices.CompactFunc(rows, func(a, b row) bool { return a.key == b.key })
}

func (b *buffered) Scan(prefix, from string, visit func(string, []byte) bool) error {
	rows, more := b.waiting(prefix, from), true
	next := func() {
		if rows[0].value != nil {
			more = visit(rows[0].key, rows[0].value)
		}
		rows = rows[1:]
	}
	err := b.store.Scan(prefix, from, func(rest string, value []byte) bool {
		for more && len(rows) > 0 && rows[0].key < rest {
			next()
		}
		if more && len(rows) > 0 && rows[0].key == rest {
			next()
		} else if more {
			more = visit(rest, value)
		}
		return more
	})
	for err == nil && more && len(rows) > 0 {
		next()
	}
	return err
}

func (b *buffered) Commit(writes map[string][]byte) error {
	if err := checkSizes(writes); err != nil {
		return err
	}
	for size := sizeOf(writes); ; {
		if taken, err := b.take(writes, size); taken || err != nil {
			return err
		}
		if err := b.flush(); err != nil {
			return err
		}
	}
}

// take adds a commit to the first layer, if there is room.
func (b *buffered) take(writes map[string][]byte, size int) (bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.layers[0]
	if b.closed {
		return false, errors.New("the database is closed")
	} else if l.size > 0 && l.size+size > b.most {
		return false, nil
	}
	for key, value := range writes {
		old, again := l.rows[key]
		if l.size += len(value) - len(old); !again {
			l.size += len(key) + rowOverhead
			family, _, _ := strings.Cut(key, "/")
			l.families[family] = append(l.families[family], key)
		}
		l.rows[key] = value
	}
	if b.timer == nil {
		// If it fails, the rows stay here, and a later commit reports the error.
		b.timer = time.AfterFunc(bufferTime, func() { _ = b.flush() })
	}
	if l.size > b.most/4 && len(b.layers) == 1 { // early, so that no commit has to wait for room
		b.timer.Reset(0)
	}
	return true, nil
}

// flush passes on all that was committed before it.
func (b *buffered) flush() error {
	b.flushing.Lock()
	defer b.flushing.Unlock()
	for last := false; !last; {
		b.mu.Lock()
		if last = len(b.layers) == 1; last {
			b.layers = []*layer{newLayer(), b.layers[0]}
		}
		if b.timer != nil {
			b.timer.Stop()
			b.timer = nil
		}
		rows := b.layers[1].rows
		b.mu.Unlock()
		if len(rows) > 0 {
			if err := b.store.Commit(rows); err != nil {
				return err
			}
		}
		b.mu.Lock()
		b.layers = b.layers[:1]
		b.mu.Unlock()
	}
	return nil
}

func (b *buffered) sync() error {
	if err := b.flush(); err != nil {
		return err
	}
	return Sync(b.store)
}

func (b *buffered) Close() error {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	return errors.Join(b.flush(), b.store.Close())
}
