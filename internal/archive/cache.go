package archive

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sjnode/sjnode/internal/wake"
)

type cachedFile struct {
	size          int64
	owner         string
	used, fetched time.Time // zero unless a reader did, since the start
}

type cache struct {
	room         wake.Locks // held from counting free bytes to reserving them
	review, trim wake.Signal

	evictions, fetches, failures, refusals, missing atomic.Int64
	missingSince                                    time.Time // refill's own

	mu       sync.Mutex
	files    map[string]cachedFile
	bytes    int64 // of files
	reserved int64 // for those on their way
	readers  map[string]int
	flights  map[string]*flight
	life     context.Context // nil unless the archive is running
	flying   sync.WaitGroup
}

func (c *cache) add(digest, owner string, size int64, asked bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.files[digest]
	c.bytes += size - f.size
	if f.size, f.owner = size, owner; asked {
		f.used, f.fetched = time.Now(), time.Now()
	}
	c.files[digest] = f
}

func (c *cache) forget(digest string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bytes -= c.files[digest].size
	delete(c.files, digest)
}

// use keeps a file from being evicted while it is open: its bytes would stay on the disk,
// uncounted, for as long as a slow reader liked.
func (c *cache) use(digest string) (done func()) {
	change := func(by int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.readers[digest] += by; c.readers[digest] == 0 {
			delete(c.readers, digest)
		}
		if f, ok := c.files[digest]; ok {
			f.used = time.Now()
			c.files[digest] = f
		}
	}
	change(1)
	return func() { change(-1) }
}
