package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// smallFile is the size up to which files are fetched together. Larger ones come
// one at a time, so that their sum can be bounded.
const smallFile = 1 << 20

// A bundle of few files has its tiny ones fetched with those that give its claims: a second
// fetch would cost more than they do.
const (
	fewFiles = 32
	tinyFile = 32 << 10
)

// reviewBundle gets the small files of a bundle that may be served. It runs whenever
// a log says something new of the bundle.
func (a *Archive) reviewBundle(ctx context.Context, hash string) error {
	b, err := a.Record.Bundle(hash)
	switch {
	case err != nil:
		return err
	case b == nil:
		return a.reviewLimbo(ctx, hash)
	case b.Unsure:
		return a.settleUnsure(ctx, hash)
	case b.Down():
		return a.Record.Erasures.Add(hash)
	case !b.Screened:
		return errUndecided // its screeners' keys may be on a log that has not arrived
	case b.Contents == nil:
		if err := a.readContents(ctx, hash); err != nil {
			return err
		}
		return a.Record.Contents.Add(hash) // the files may have changed its host
	case !b.Complete:
		if err := a.Record.Files.Add(hash); err != nil {
			return err
		}
	}
	return a.reviewed(b)
}

// settleUnsure reads a withdrawn bundle's files to learn whose withdrawal counts.
func (a *Archive) settleUnsure(ctx context.Context, hash string) error {
	err := a.readContents(ctx, hash)
	if err != nil && !errors.Is(err, blockstore.ErrNotFound) && !errors.Is(err, errUndecided) {
		return err
	}
	b, err := a.Record.Bundle(hash)
	switch {
	case err != nil:
		return err
	case b == nil || !b.Down():
		return a.Record.Contents.Add(hash)
	case !b.Doubtful:
		// Erased here, and not by a new task: unless another member vouches, it is
		// unsure again afterwards, and only this task's growing pauses bound that.
		err = errors.Join(a.erase(ctx, hash), a.reviewed(b))
	}
	return cmp.Or(err, errUndecided)
}

// readContents gets the map, and the files that give the claim IDs.
func (a *Archive) readContents(ctx context.Context, hash string) error {
	unlock, err := a.Owners.Lock(ctx, hash)
	if err != nil {
		return err
	}
	defer unlock()
	b, err := a.Record.Bundle(hash)
	if b == nil || b.Contents != nil || b.Down() && !b.Unsure {
		return err // its host, this node, has just published it
	}
	if err := a.getMap(ctx, hash, b.Host.Ref, hash); err != nil {
		return err
	}
	paths, err := a.fileMap(hash)
	if errors.As(err, new(wire.Issues)) {
		// The hash is that of some other file, which this must not keep alive.
		return errors.Join(errUndecided, a.release(hash))
	} else if err != nil {
		return err
	}
	contents, err := a.check(ctx, b, paths)
	if err != nil {
		return err
	}
	return a.Record.PutContents(hash, contents, false)
}

// check works out a bundle's contents, fetching the files that it needs.
func (a *Archive) check(ctx context.Context, b *rules.Bundle, paths bundle.Files) (*bundle.Bundle, error) {
	var parsed []string
	for path, digest := range paths {
		if bundle.Parsed(path) {
			parsed = append(parsed, digest)
		}
	}
	if err := a.Custody.Hold(b.Hash, slices.Collect(maps.Values(paths))...); err != nil {
		return nil, err
	}
	if len(paths) <= fewFiles && !b.Down() { // whatever this misses is fetched in its turn
		_ = a.fromPeers(ctx, b.Hash, b.Host.Log, tinyFile, slices.Collect(maps.Values(paths))...)
	}
	// Only a file that the check reads has to be here.
	fetchErr := a.get(ctx, b.Hash, b.Host.Log, smallFile, parsed...)
	for range 1 + bundle.MaxParsedBytes/smallFile {
		var last string
		a.parsing <- struct{}{}
		contents, _, err := bundle.Check(paths, func(path string, limit int64) ([]byte, error) {
			last = paths[path]
			return a.read(last, limit+1)
		}, bundle.Options{})
		<-a.parsing
		if !errors.Is(err, blockstore.ErrNotFound) || !errors.Is(fetchErr, blockstore.ErrTooLarge) {
			return contents, err
		}
		if err := a.get(ctx, b.Hash, b.Host.Log, bundle.MaxResultsBytes, last); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%w: its claims need too many large files", errUndecided)
}

// completeBundle gets the rest of a bundle's files, up to what an author may send.
func (a *Archive) completeBundle(ctx context.Context, hash string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a.downloads.Store(hash, cancel)
	defer a.downloads.Delete(hash)
	unlock, err := a.Owners.Lock(ctx, hash)
	if err != nil {
		return err
	}
	defer unlock()
	b, err := a.Record.Bundle(hash)
	if b == nil || !b.Readable() || b.Complete {
		return err
	}
	paths, err := a.Files(b, b.Host.Ref)
	if err != nil {
		return err
	}
	digests := slices.Compact(slices.Sorted(maps.Values(paths)))
	err = a.getSmall(ctx, hash, b.Host.Log, digests)
	if errors.Is(err, blockstore.ErrTooLarge) {
		err = a.getLarge(ctx, b, digests)
	}
	if err != nil {
		return err
	}
	return a.Record.PutComplete(hash)
}

// getSmall holds all the files, and fetches the small ones.
func (a *Archive) getSmall(ctx context.Context, owner, log string, digests []string) error {
	if err := a.Custody.Hold(owner, digests...); err != nil {
		return err
	}
	return a.fetch(ctx, log, smallFile, slices.DeleteFunc(slices.Clone(digests), func(digest string) bool { return a.spared(log, digest) })...)
}

func (a *Archive) getLarge(ctx context.Context, b *rules.Bundle, digests []string) error {
	room := int64(bundle.MaxUploadBytes + bundle.MaxInlineBytes)
	for _, digest := range digests {
		if err := a.getOrSpare(ctx, b.Hash, b.Host.Log, max(0, min(room, blockstore.MaxFileSize)), digest); errors.Is(err, blockstore.ErrTooLarge) {
			return errors.Join(errUndecided, err)
		} else if err != nil {
			return err
		}
		f, err := a.Open(digest)
		if err != nil {
			return err
		}
		room -= f.Size()
		_ = f.Close()
	}
	return nil
}
