package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/wake"
)

// Under a quota, each file of over 1 MiB that this node need not keep is *cached*: it is
// fetched unasked while there is plenty of room, and otherwise *spared*, and fetched when it
// is read. The cache has what the kept files leave of the quota, and never less than a tenth.

const (
	leastShare     = 10 // the cache's, and what is left free for readers, as one in so many
	trimInterval   = time.Minute
	reviewInterval = time.Hour
	firstRetry     = 100 * time.Millisecond
	lastRetry      = 10 * time.Minute
	// missingPatience lets peers connect before missing files raise an alarm.
	missingPatience = time.Minute
	sweepPage       = 1000
)

// A Quota bounds the bytes of public files. The zero value is none.
type Quota struct {
	Bytes int64
	// Stay is how long a file that a reader had fetched is safe from other readers' fetches. So
	// readers can turn the cache over once in that time, and no faster.
	Stay time.Duration
	// Member is set if others may count on this node's copies.
	Member bool
	Store  interface {
		Usage() blockstore.Usage
		Each(blockstore.Place, func(digest string, size int64) error) error
	}
	// Peers are the connected members, and Sizes what one of them says it holds.
	Peers func() []string
	Sizes func(peer string, digests ...string) (map[string]int64, error)
}

// Usage is the state of the quota, with counts since the node started.
type Usage struct {
	Cached                                 int64 // bytes that could be evicted
	Missing                                int64 // spared files that must now be here, and are not yet
	Evictions, Fetches, Failures, Refusals int64
}

// Usage returns the figures of the quota.
func (a *Archive) Usage() Usage {
	c := &a.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	return Usage{c.bytes, c.missing.Load(), c.evictions.Load(), c.fetches.Load(), c.failures.Load(), c.refusals.Load()}
}

// Review has the archive work out again which files it must keep, as after a retirement.
func (a *Archive) Review() { a.cache.review.Fire() }

// prune forgets the files that pass a test and have left the store.
func (a *Archive) prune(test func(cachedFile) bool) {
	var digests []string
	a.cache.mu.Lock()
	for digest, f := range a.cache.files {
		if test(f) {
			digests = append(digests, digest)
		}
	}
	a.cache.mu.Unlock()
	for _, digest := range slices.DeleteFunc(digests, a.Public.Has) {
		a.cache.forget(digest)
	}
}

// space returns what the store will hold once the files on their way have come, how much of
// that is the cache's, and how much may be.
func (a *Archive) space() (held, cached, allowed int64) {
	a.cache.mu.Lock()
	bytes, reserved := a.cache.bytes, a.cache.reserved // first, so that a file that lands counts twice, not never
	a.cache.mu.Unlock()
	u := a.Quota.Store.Usage()
	stored := u.Disk + u.Remote
	return stored + reserved, bytes + reserved, max(a.Quota.Bytes-max(0, stored-bytes), a.Quota.Bytes/leastShare)
}

var errNoRoom = errors.New("the cache has no room")

// reserve sets room aside for a file, if why allows it to be made.
func (a *Archive) reserve(ctx context.Context, size int64, why reason) (release func(), err error) {
	c := &a.cache
	unlock, err := c.room.Lock(ctx, "")
	if err != nil {
		return nil, err
	}
	defer unlock()
	held, cached, allowed := a.space()
	switch excess := cached + size - allowed; {
	case why == unasked && held+size > a.Quota.Bytes-a.Quota.Bytes/leastShare:
		return nil, errNoRoom
	case why == unasked || excess <= 0:
	case why == forReader:
		victims, bytes := a.victims(a.Quota.Stay)
		if bytes < excess || a.evict(ctx, victims, excess) > 0 {
			return nil, errNoRoom
		}
	default:
		victims, _ := a.victims(a.Quota.Stay)
		if a.evict(ctx, victims, excess) > jobMargin {
			return nil, errNoRoom
		}
	}
	change := func(by int64) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.reserved += by
	}
	change(size)
	return func() { change(-size) }, nil
}

// victims returns the files that are not open and have had their stay, least recently used first.
func (a *Archive) victims(stay time.Duration) (digests []string, bytes int64) {
	c := &a.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	for digest := range maps.Keys(c.files) {
		if f := c.files[digest]; c.readers[digest] == 0 && time.Since(f.fetched) >= stay {
			digests, bytes = append(digests, digest), bytes+f.size
		}
	}
	slices.SortFunc(digests, func(x, y string) int { return c.files[x].used.Compare(c.files[y].used) })
	return digests, bytes
}

// evict frees some bytes, and returns how many it could not. A member drops a file only when
// its keeper has just said that it holds it, so the last copy never goes.
func (a *Archive) evict(ctx context.Context, victims []string, excess int64) int64 {
	const patience = 3 // with a keeper that lacks files, or does not answer
	c, known, lacking := &a.cache, standings{}, map[string]int{}
	for _, digest := range victims {
		if excess <= 0 || ctx.Err() != nil {
			break
		}
		n, err := a.needOf(digest, known)
		if err != nil {
			break
		} else if n.kept {
			c.forget(digest)
			continue
		}
		if keeper := a.keeper(n.log); a.Quota.Member && (lacking[keeper] >= patience || a.statedBy(ctx, keeper, digest) < 0) {
			lacking[keeper]++
			continue
		}
		c.mu.Lock()
		size, open := c.files[digest].size, c.readers[digest] > 0
		c.mu.Unlock()
		if open || size == 0 {
			continue
		}
		if evicted, err := a.Custody.Evict(digest, size, n.owners); err != nil {
			a.Logger.Warn("cannot evict a file", "file", digest, "error", err)
		} else if evicted {
			c.forget(digest)
			c.evictions.Add(1)
			excess -= size
		}
	}
	return excess
}

// tend keeps the store at its quota, from above and from below, until ctx ends.
func (a *Archive) tend(ctx context.Context) {
	c := &a.cache
	c.mu.Lock()
	c.life = ctx
	c.mu.Unlock()
	var wg sync.WaitGroup
	rest := wake.Never
	if a.Quota.Bytes > 0 {
		rest = reviewInterval
		wg.Go(func() { a.repeat(ctx, reviewInterval, lastRetry, &c.review, a.census) })
		wg.Go(func() { a.repeat(ctx, trimInterval, trimInterval, &c.trim, a.trim) })
	}
	a.repeat(ctx, rest, lastRetry, &c.review, a.refill)
	c.mu.Lock()
	c.life = nil
	c.mu.Unlock()
	wg.Wait()
	c.flying.Wait()
}

func (a *Archive) repeat(ctx context.Context, every, slowest time.Duration, early *wake.Signal, pass func(context.Context) error) {
	for failures := 0; ; {
		asked, sleep, pause := early.Next(), wake.Sleep, every
		if err := pass(ctx); err == nil {
			failures = 0
		} else {
			a.Logger.Debug("the quota's work must wait", "error", err)
			failures++
			sleep, pause = wake.Rest, wake.Backoff(failures, firstRetry, slowest)
		}
		if !sleep(ctx, pause, asked) {
			return
		}
	}
}

// census finds the files that are cached.
func (a *Archive) census(ctx context.Context) error {
	if err := a.Record.CatchUp(ctx); err != nil {
		return err
	}
	known := standings{}
	visit := func(digest string, size int64) error {
		if size <= smallFile {
			return nil
		}
		if len(known) > sweepPage {
			clear(known)
		}
		n, err := a.needOf(digest, known)
		if err == nil && n.kept {
			a.cache.forget(digest)
		} else if err == nil {
			a.cache.add(digest, n.owner, size, false)
		}
		return errors.Join(err, ctx.Err())
	}
	err := errors.Join(a.Quota.Store.Each(blockstore.OnDisk, visit), a.Quota.Store.Each(blockstore.InRemote, visit))
	a.prune(func(cachedFile) bool { return true })
	a.cache.trim.Fire()
	return err
}

func (a *Archive) trim(ctx context.Context) error {
	unlock, err := a.cache.room.Lock(ctx, "")
	if err != nil {
		return err
	}
	defer unlock()
	if _, cached, allowed := a.space(); cached > allowed {
		if victims, _ := a.victims(a.Quota.Stay); a.evict(ctx, victims, cached-allowed) > 0 {
			return errNoRoom
		}
	}
	return nil
}

// eachAbsent visits the spared files that are not here, and may be fetched. owed is set for one
// that the quota does not excuse. If nothing else fails, errUndecided says that it passed over
// some whose owners the record has yet to read.
func (a *Archive) eachAbsent(ctx context.Context, visit func(digest string, n need, owed bool) error) (failed error) {
	var unread error
	for after := ""; ; {
		digests, err := a.Custody.SparedAfter(after, sweepPage)
		if err = cmp.Or(err, ctx.Err()); len(digests) == 0 || err != nil {
			return cmp.Or(err, failed, unread)
		}
		known := standings{}
		for _, after = range digests {
			if ctx.Err() != nil || a.Public.Has(after) {
				continue
			}
			n, err := a.needOf(after, known)
			if err == nil && n.owner != "" {
				err = visit(after, n, n.kept || a.Quota.Bytes == 0)
			} else if n.unread {
				unread = errUndecided
			}
			failed = cmp.Or(failed, err)
		}
	}
}

// refill fetches the spared files that this node must now keep, or has room for.
func (a *Archive) refill(ctx context.Context) error {
	c, missing := &a.cache, int64(0)
	err := a.eachAbsent(ctx, func(_ string, _ need, owed bool) error {
		if owed {
			missing++
		}
		return nil
	})
	if err != nil && !errors.Is(err, errUndecided) {
		return err
	}
	c.missing.Store(missing)
	missing = 0
	room := a.Quota.Bytes
	if room > 0 {
		held, _, _ := a.space()
		room -= held + a.Quota.Bytes/leastShare
	}
	err = a.eachAbsent(ctx, func(digest string, n need, owed bool) error {
		if size, err := a.Custody.Spared(digest); err != nil || !owed && size > room {
			return err
		}
		f := a.launch(digest, n, unasked)
		switch <-f.done; {
		case owed && f.err == nil:
			c.missing.Store(max(0, c.missing.Load()-1))
		case owed:
			missing++
		case errors.Is(f.err, errNoRoom):
			return nil
		}
		return f.err
	})
	if c.missing.Store(missing); missing == 0 {
		c.missingSince = time.Time{}
		a.Alarms.Clear(alarm.Disk, "missing files")
	} else if c.missingSince = cmp.Or(c.missingSince, time.Now()); time.Since(c.missingSince) > missingPatience {
		a.Alarms.Raise(alarm.Disk, "missing files", fmt.Sprintf("%d files that a quota left out must now be here, and no member in reach has them; see that one which does is running", missing))
	}
	return err
}
