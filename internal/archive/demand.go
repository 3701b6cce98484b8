package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// maxFlights is how many files are fetched on demand at once. Jobs have as many again.
	maxFlights = 8
	// jobMargin is how far jobs may take the cache beyond its share: one bundle.
	jobMargin = bundle.MaxUploadBytes
	// A reader waits so long for a file, and the flags of a claim for all of theirs. The fetch
	// goes on.
	readerPatience = 20 * time.Second
	flagsPatience  = 5 * time.Second
	// A fetch has a minute, and a second for so many bytes.
	leastRate = 64 << 10
	// failurePause is how long a transfer that failed is not repeated.
	failurePause = 30 * time.Second
	askTimeout   = 15 * time.Second
)

// A reason is why a spared file is fetched.
type reason int

const (
	unasked   reason = iota // there may be room, or it must now be kept
	forReader               // who may be anyone
	forJob
)

// A flight is one fetch of a spared file, which all who want the file share.
type flight struct {
	owner  string
	cancel context.CancelFunc
	done   chan struct{}
	err    error     // set before done
	until  time.Time // guarded by cache.mu; set if it failed, and is not to be repeated yet
}

func unavailable(seconds int, format string, args ...any) error {
	return wire.Refuse(wire.CodeUnavailable, format, args...).After(seconds)
}

// launch returns the flight of a file, which it begins if there is none.
func (a *Archive) launch(digest string, n need, why reason) *flight {
	c := &a.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	flying := 0
	for other, f := range c.flights {
		if f.until.IsZero() {
			flying++
		} else if time.Now().After(f.until) {
			delete(c.flights, other)
		}
	}
	if f := c.flights[digest]; f != nil {
		return f
	}
	f := &flight{owner: n.owner, done: make(chan struct{})}
	if c.life == nil || flying >= maxFlights && why == forReader || flying >= 2*maxFlights {
		c.refusals.Add(1)
		f.err = unavailable(5, "this node fetches that file on demand, and is busy fetching others; try again, or ask %s", a.where(n.log))
		close(f.done)
		return f
	}
	ctx, cancel := context.WithCancel(c.life)
	f.cancel, c.flights[digest] = cancel, f
	c.flying.Go(func() {
		defer cancel()
		began, err := a.bring(ctx, digest, n.owner, why)
		c.mu.Lock()
		defer c.mu.Unlock()
		if f.err = err; began && err != nil && ctx.Err() == nil {
			f.until = time.Now().Add(failurePause)
		} else {
			delete(c.flights, digest)
		}
		close(f.done)
	})
	return f
}

func (a *Archive) where(log string) string {
	if url := a.URL(a.keeper(log)); url != "" {
		return "its host, " + url
	}
	return "another member"
}

// bring fetches a spared file, and reports whether it got as far as a transfer.
func (a *Archive) bring(ctx context.Context, digest, owner string, why reason) (began bool, err error) {
	// Asked again now that the flight is known: an erasure either shows here, or waits for it.
	n, err := a.needOf(digest, standings{})
	size, sizeErr := a.Custody.Spared(digest)
	switch err := errors.Join(err, sizeErr); {
	case err != nil || a.Public.Has(digest):
		return false, err
	case n.owner == "" || size == 0:
		return false, fmt.Errorf("%w: %s", blockstore.ErrNotFound, digest)
	case n.owner != owner:
		return false, unavailable(1, "that file's bundle has just changed; try again")
	}
	c, cached := &a.cache, a.Quota.Bytes > 0 && !n.kept
	lacking := func() error {
		if why != unasked {
			c.failures.Add(1)
		}
		return unavailable(30, "this node fetches that file on demand, and no member in reach supplied it; try again, or ask %s", a.where(n.log))
	}
	limit := size
	if why != unasked { // so that nothing is evicted for a file that will not come
		if limit = a.stated(ctx, n.log, digest); limit < 0 {
			return false, lacking()
		}
	}
	if !cached {
		limit = blockstore.MaxFileSize
	} else if release, err := a.reserve(ctx, limit, why); why != unasked && errors.Is(err, errNoRoom) {
		c.refusals.Add(1)
		return false, a.noRoom(n.log, limit)
	} else if err != nil {
		return false, err
	} else {
		defer release()
	}
	timed, cancel := context.WithTimeout(ctx, time.Minute+time.Duration(size/leastRate)*time.Second)
	defer cancel()
	if err := a.fetch(timed, a.keeper(n.log), limit, digest); err != nil {
		// One that nobody offers cost nothing, and may be asked for again at once.
		began = why != unasked || !errors.Is(err, blockstore.ErrNotFound)
		a.Logger.Debug("cannot fetch a spared file", "file", digest, "error", err)
		return began, lacking()
	}
	actual, err := a.size(digest)
	if err == nil && actual != size { // it was a peer's word
		err = a.Custody.Spare(digest, actual)
	}
	if err == nil && cached && actual > smallFile {
		c.add(digest, owner, actual, why != unasked)
	}
	if why != unasked {
		c.fetches.Add(1)
	}
	return true, err
}

func (a *Archive) noRoom(log string, size int64) error {
	if _, _, allowed := a.space(); size > allowed {
		return unavailable(3600, "that file is larger than this node's cache, so it is not available here; ask %s", a.where(log))
	}
	return unavailable(60, "this node fetches that file on demand, and has no room for it just now; try again, or ask %s", a.where(log))
}

// release erases an owner's files, once nothing is being fetched in its name.
func (a *Archive) release(owner string) error {
	var flights []*flight
	a.cache.mu.Lock()
	for _, f := range a.cache.flights {
		if f.owner == owner {
			f.cancel()
			flights = append(flights, f)
		}
	}
	a.cache.mu.Unlock()
	for _, f := range flights {
		<-f.done
	}
	defer a.prune(func(f cachedFile) bool { return f.owner == owner })
	return a.Custody.Erase(owner)
}

// statedBy returns the size that a log's node gives for a file that it holds, or -1.
func (a *Archive) statedBy(ctx context.Context, log, digest string) (size int64) {
	if a.Followed(log) == "" {
		return a.statedTo(a.Peer(log), digest)
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	size = -1
	if c, err := a.remote(log); err == nil {
		_ = c.Download(ctx, digest, func(body io.Reader, length int64) (err error) {
			if size = length; length < 0 { // a proxy may leave it out
				if size, err = io.Copy(io.Discard, io.LimitReader(body, blockstore.MaxFileSize)); err != nil {
					size = -1
				}
			}
			return nil
		})
	}
	return size
}

func (a *Archive) statedTo(peer, digest string) int64 {
	if peer != "" {
		if sizes, _ := a.Quota.Sizes(peer, digest); len(sizes) == 1 {
			return sizes[digest]
		}
	}
	return -1
}

// stated returns a file's size by its keeper's word, or else by that of all the members in
// reach that hold it; or -1.
func (a *Archive) stated(ctx context.Context, log, digest string) int64 {
	size := a.statedBy(ctx, a.keeper(log), digest)
	if size >= 0 {
		return size
	}
	for _, peer := range a.Quota.Peers() {
		if other := a.statedTo(peer, digest); size >= 0 && other >= 0 && other != size || ctx.Err() != nil {
			return -1
		} else if other >= 0 {
			size = other
		}
	}
	return size
}

// spared reports whether a file of what a log hosted is one that this node goes without.
func (a *Archive) spared(log, digest string) bool {
	if a.Quota.Bytes == 0 || a.keeps(log) {
		return false
	}
	size, _ := a.Custody.Spared(digest)
	return size > 0
}

// getOrSpare is get for one file, which is spared instead if it is large and there is no room.
func (a *Archive) getOrSpare(ctx context.Context, owner, log string, maxSize int64, digest string) error {
	if a.Quota.Bytes == 0 || a.keeps(log) {
		return a.get(ctx, owner, log, maxSize, digest)
	}
	if err := a.Custody.Hold(owner, digest); err != nil || a.Public.Has(digest) || a.spared(log, digest) {
		return err
	}
	size := a.stated(ctx, log, digest)
	switch {
	case size < 0:
		return fmt.Errorf("%w: no member in reach has %s", blockstore.ErrNotFound, digest)
	case size > maxSize:
		return fmt.Errorf("%w: %s has %d bytes", blockstore.ErrTooLarge, digest, size)
	case size <= smallFile:
		return a.fetch(ctx, log, min(maxSize, smallFile), digest)
	}
	release, err := a.reserve(ctx, size, unasked)
	if errors.Is(err, errNoRoom) {
		return a.Custody.Spare(digest, size)
	} else if err != nil {
		return err
	}
	defer release()
	if err = a.fetch(ctx, log, size, digest); err == nil {
		size, err = a.size(digest)
	}
	if err == nil && size > smallFile {
		a.cache.add(digest, owner, size, false)
	}
	return err
}
