// Package archive keeps this node's public files in step with the record: it
// fetches those that may be served, tells the record what they say, erases those
// that are withdrawn, and reads the rest back for whoever asks.
package archive

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/floor"
	"github.com/sjnode/sjnode/internal/integrity"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

// Each stage has workers of its own, so that large files in transit never keep
// another bundle's claims from being read, nor a slow peer its files from going.
const (
	contentsWorkers = 32
	filesWorkers    = 16
	evidenceWorkers = 16
	erasureWorkers  = 4
	cachedTitles    = 4096
)

// Fetch stores the missing files, each of at most maxSize bytes, from peers. likely is
// the peer to ask first, or "".
type Fetch func(ctx context.Context, likely string, maxSize int64, digests ...string) error

// Parts are what an archive works with.
type Parts struct {
	Ledger  *ledger.Ledger
	Record  *record.Record
	Public  files.Public
	Custody *files.Custody
	// Owners is held by whoever makes a bundle's files public or erases them.
	Owners *wake.Locks
	Fetch  Fetch
	Flags  *integrity.Memo
	// Peer returns the peer that writes a log, and Followed the URL of one that is followed
	// over HTTP; or "".
	Peer     func(log string) string
	Followed func(log string) string
	// URL returns a member's, or "", and Retired whether its log has ended.
	URL     func(log string) string
	Retired func(log string) bool
	Quota   Quota
	// Crowded, if set, reports whether files of up to a size must wait for room on the disk.
	Crowded func(maxSize int64) bool
	Floor   *floor.Floor
	Alarms  *alarm.Board
	Logger  *slog.Logger
}

// An Archive is safe for concurrent use.
type Archive struct {
	Parts
	parsing   chan struct{}              // bounds the memory that hostile files can take
	titles    *lru.Cache[string, string] // by the paper's digest
	downloads sync.Map                   // a bundle's hash to what cancels its download
	remotes   sync.Map                   // a URL to its *remote.Client
	cache     cache
}

// New returns the archive of a record.
func New(parts Parts) *Archive {
	titles, _ := lru.New[string, string](cachedTitles)
	a := &Archive{Parts: parts, parsing: make(chan struct{}, runtime.GOMAXPROCS(0)), titles: titles}
	a.cache.files, a.cache.readers, a.cache.flights = map[string]cachedFile{}, map[string]int{}, map[string]*flight{}
	return a
}

// Run does what the record calls for, until ctx ends.
func (a *Archive) Run(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { a.Record.Contents.Work(ctx, contentsWorkers, a.task(a.reviewBundle)) })
	wg.Go(func() { a.Record.Erasures.Work(ctx, erasureWorkers, a.task(a.reviewErasure)) })
	wg.Go(func() { a.Record.Files.Work(ctx, filesWorkers, a.task(a.completeBundle)) })
	wg.Go(func() { a.Record.Evidence.Work(ctx, evidenceWorkers, a.task(a.reviewEvidence)) })
	wg.Go(func() { a.tend(ctx) })
	wg.Wait()
}

var errUndecided = errors.New("what the logs say of it may yet change")

func (a *Archive) task(do func(context.Context, string) error) func(context.Context, string) record.Outcome {
	return func(ctx context.Context, subject string) record.Outcome {
		err, level := do(ctx, subject), slog.LevelWarn
		switch {
		case err == nil:
			return record.Done
		case errors.Is(err, errUndecided):
			return record.Later
		case errors.Is(err, blockstore.ErrNotFound) || errors.Is(err, context.Canceled) || errors.As(err, new(*wire.Refusal)):
			level = slog.LevelDebug
		}
		a.Logger.Log(ctx, level, "some files must wait", "of", subject, "error", err)
		return record.Soon
	}
}

// get holds files for an owner, and fetches them.
func (a *Archive) get(ctx context.Context, owner, log string, maxSize int64, digests ...string) error {
	if err := a.Custody.Hold(owner, digests...); err != nil {
		return err
	}
	return a.fetch(ctx, log, maxSize, digests...)
}

// fetch gets those of the files that are missing: from peers, or else from the log
// that named them, if that is followed over HTTP.
func (a *Archive) fetch(ctx context.Context, log string, maxSize int64, digests ...string) error {
	err := a.missingFromPeers(ctx, log, maxSize, digests)
	if (errors.Is(err, blockstore.ErrNotFound) || errors.Is(err, blockstore.ErrTooLarge)) && a.Followed(log) != "" {
		return a.Floor.While(ctx, func(ctx context.Context) error {
			return a.download(ctx, log, maxSize, slices.DeleteFunc(slices.Clone(digests), a.Public.Has))
		})
	}
	return err
}

func (a *Archive) fromPeers(ctx context.Context, owner, log string, maxSize int64, digests ...string) error {
	if err := a.Custody.Hold(owner, digests...); err != nil {
		return err
	}
	return a.missingFromPeers(ctx, log, maxSize, digests)
}

func (a *Archive) missingFromPeers(ctx context.Context, log string, maxSize int64, digests []string) error {
	missing := slices.DeleteFunc(slices.Clone(digests), a.Public.Has)
	if len(missing) == 0 {
		return nil
	}
	if a.Crowded != nil && a.Crowded(maxSize) {
		return unavailable(60, "this node's bucket is behind, so large files wait")
	}
	return a.Fetch(ctx, a.Peer(log), maxSize, missing...)
}
