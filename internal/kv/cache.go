package kv

import (
	"maps"
	"sync"

	"github.com/sjnode/sjnode/internal/wake"
)

const (
	// maxCached is the largest value that is kept.
	maxCached = 16 << 10
	// maxMerged is how much is committed at once, unless one caller has more.
	maxMerged = 1 << 20
)

// cached keeps the rows that were last read or written, absent ones too, in two generations:
// when the young one is full it becomes the old, and a row that is used again moves back.
type cached struct {
	Store
	generation int // bytes
	commits    wake.Batch[map[string][]byte]

	mu         sync.RWMutex
	young, old map[string][]byte
	size       int
	// forgets counts the times that a write's trace may have left young. A read that began
	// before one cannot tell whether its value is still the newest.
	forgets uint64
	// writing is the commit under way. Its rows are read from the store, which shows all of
	// them or none.
	writing map[string][]byte
}

// Cached puts about so many bytes of cache before a store, and merges the commits that are
// waiting, so that they share a sync. Values that are committed must not be changed afterwards.
func Cached(store Store, bytes int) Store {
	c := &cached{Store: store, generation: bytes / 2, young: map[string][]byte{}}
	c.commits.Run, c.commits.Most = c.commit, maxMerged
	return c
}

func (c *cached) Get(key string) ([]byte, error) {
	c.mu.RLock()
	_, busy := c.writing[key]
	value, found := c.young[key]
	if found && !busy {
		c.mu.RUnlock()
		return value, nil
	}
	value, found = c.old[key]
	forgets := c.forgets
	c.mu.RUnlock()
	if !found || busy {
		var err error
		if value, err = c.Store.Get(key); err != nil || busy || len(value) > maxCached {
			return value, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, written := c.young[key]; !written && c.forgets == forgets {
		c.keep(key, value)
	}
	return value, nil
}

func (c *cached) keep(key string, value []byte) {
	if c.size += len(key) + cap(value) + rowOverhead; c.size > c.generation {
		clear(c.old)
		if c.young, c.old, c.size = c.old, c.young, 0; c.young == nil {
			c.young = map[string][]byte{}
		}
		c.forgets++
	}
	c.young[key] = value[:len(value):len(value)] // so that a reader's append copies
}

func (c *cached) Commit(writes map[string][]byte) error {
	if err := checkSizes(writes); err != nil {
		return err
	}
	return c.commits.Do(writes, sizeOf(writes))
}

func (c *cached) sync() error { return Sync(c.Store) }

func (c *cached) commit(all []map[string][]byte) error {
	writes := all[0]
	if len(all) > 1 {
		writes = maps.Clone(writes)
		for _, more := range all[1:] {
			maps.Copy(writes, more)
		}
	}
	c.mu.Lock()
	c.writing = writes
	c.mu.Unlock()
	err := c.Store.Commit(writes)
	c.mu.Lock()
	defer c.mu.Unlock()
	defer func() { c.writing = nil }()
	done := 0
	for key, value := range writes {
		if done++; done%256 == 0 { // lets readers in
			c.mu.Unlock()
			c.mu.Lock()
		}
		if err == nil && len(value) <= maxCached {
			c.keep(key, value)
			continue
		}
		delete(c.young, key)
		delete(c.old, key)
		c.forgets++
	}
	return err
}
