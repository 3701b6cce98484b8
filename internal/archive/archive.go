// Package archive gets the files of opened bundles onto this node, tells the
// record what they say, and reads them back for those who ask.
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
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// The two stages have workers of their own, so that large files in transit
// never keep another bundle's claims from being read.
const (
	contentsWorkers = 16
	filesWorkers    = 8
	cachedTitles    = 4096
)

// Fetch stores the missing files, each of at most maxSize bytes, from peers.
type Fetch func(ctx context.Context, maxSize int64, digests ...string) error

// An Archive is safe for concurrent use.
type Archive struct {
	ledger  *ledger.Ledger
	record  *record.Record
	public  *blockstore.Public
	fetch   Fetch
	logger  *slog.Logger
	parsing chan struct{}              // bounds the memory that hostile files can take
	titles  *lru.Cache[string, string] // by the paper's digest
}

// New returns the archive of a record.
func New(l *ledger.Ledger, r *record.Record, public *blockstore.Public, fetch Fetch, logger *slog.Logger) *Archive {
	titles, _ := lru.New[string, string](cachedTitles)
	return &Archive{l, r, public, fetch, logger, make(chan struct{}, runtime.GOMAXPROCS(0)), titles}
}

// Run fetches what the record calls for, until ctx ends.
func (a *Archive) Run(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { a.record.Contents.Work(ctx, contentsWorkers, a.task(a.fetchContents)) })
	wg.Go(func() { a.record.Files.Work(ctx, filesWorkers, a.task(a.fetchRest)) })
	wg.Wait()
}

var errNotYet = errors.New("the record does not allow this bundle's files yet")

// task runs a stage only for a bundle whose files this node may hold. One that
// it may not stays queued: its screens or its author may be on a log that has
// not arrived.
func (a *Archive) task(stage func(context.Context, *rules.Bundle) error) func(context.Context, string) bool {
	return func(ctx context.Context, hash string) bool {
		b, err := a.record.Bundle(hash)
		switch {
		case err != nil:
		case b == nil:
			if refuted, _ := a.record.Refuted(hash); !refuted {
				err = errNotYet
			}
		case b.Complete:
		case !b.Screened:
			err = errNotYet
		default:
			err = stage(ctx, b)
		}
		if err != nil && ctx.Err() == nil {
			level := slog.LevelWarn
			if errors.Is(err, errNotYet) || errors.Is(err, blockstore.ErrNotFound) {
				level = slog.LevelDebug
			}
			a.logger.Log(ctx, level, "a bundle's files must wait", "bundle", hash, "error", err)
		}
		return err == nil
	}
}

func (a *Archive) get(ctx context.Context, maxSize int64, digests ...string) error {
	if missing := slices.DeleteFunc(digests, a.public.Has); len(missing) > 0 {
		return a.fetch(ctx, maxSize, missing...)
	}
	return nil
}

// fetchContents gets the map and the small files that give the claim IDs.
func (a *Archive) fetchContents(ctx context.Context, b *rules.Bundle) error {
	if b.Contents == nil {
		contents, err := a.check(ctx, b.Hash)
		if err != nil {
			return err
		}
		if err := a.record.PutContents(b.Hash, contents, false); err != nil {
			return err
		}
	}
	return a.record.Files.Add(b.Hash)
}

func (a *Archive) check(ctx context.Context, hash string) (*bundle.Bundle, error) {
	if err := a.get(ctx, bundle.MaxMapBytes, hash); err != nil {
		return nil, err
	}
	files, err := a.fileMap(hash)
	if errors.As(err, new(wire.Issues)) {
		return new(bundle.Bundle), nil // the hash is of something else, and gives no claims
	} else if err != nil {
		return nil, err
	}
	var parsed []string
	for path, digest := range files {
		if bundle.Parsed(path) {
			parsed = append(parsed, digest)
		}
	}
	// A large results file that no claim names may wait, so only a file that
	// the check reads has to be here.
	fetchErr := a.get(ctx, bundle.MaxResultsBytes, parsed...)
	a.parsing <- struct{}{}
	defer func() { <-a.parsing }()
	b, _, err := bundle.Check(files, func(path string, limit int64) ([]byte, error) { return a.read(files[path], limit+1) }, bundle.Options{})
	if err != nil {
		return nil, errors.Join(err, fetchErr)
	}
	return b, nil
}

func (a *Archive) fetchRest(ctx context.Context, b *rules.Bundle) error {
	files, err := a.Files(b, b.Host.Ref)
	if err != nil {
		return err
	}
	digests := make([]string, 0, len(files))
	for _, digest := range files {
		digests = append(digests, digest)
	}
	if err := a.get(ctx, blockstore.MaxFileSize, digests...); err != nil {
		return err
	}
	return a.record.PutComplete(b.Hash)
}
