package archive

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// reviewBundle erases a bundle that is down, and gets the small files of one that
// may be served. It runs whenever a log says something new of the bundle.
func (a *Archive) reviewBundle(ctx context.Context, hash string) error {
	b, err := a.Record.Bundle(hash)
	switch {
	case err != nil:
		return err
	case b == nil:
		// Its author's key may be on a log that has not arrived.
		if hopeless, err := a.Record.Hopeless(hash); hopeless || err != nil {
			return errors.Join(err, a.Record.ReviewEvidence(hash))
		}
		return errUndecided
	case b.Doubtful:
		return errUndecided
	case b.Down():
		err = a.erase(ctx, hash)
	case !b.Screened:
		return errUndecided // and so may its screeners' keys
	case b.Contents == nil:
		err = a.readContents(ctx, b)
	}
	if err == nil && !b.Down() && !b.Complete {
		err = a.Record.Files.Add(hash)
	}
	if err != nil {
		return err
	}
	claims, err := a.Record.Claims(b)
	if err := errors.Join(err, a.Record.ReviewEvidence(append([]string{hash}, claims...)...)); err != nil || !b.Disputed {
		return err
	}
	return errUndecided
}

func (a *Archive) erase(ctx context.Context, hash string) error {
	// A download that starts after this finds the bundle down.
	if cancel, ok := a.downloads.Load(hash); ok {
		cancel.(context.CancelFunc)()
	}
	unlock, err := a.Owners.Lock(ctx, hash)
	if err != nil {
		return err
	}
	defer unlock()
	// Forgotten first: the record must never promise files that are gone.
	if err := a.Record.DropContents(hash); err != nil {
		return err
	}
	return a.Custody.Erase(hash)
}

// readContents gets the map, and the files that give the claim IDs.
func (a *Archive) readContents(ctx context.Context, b *rules.Bundle) error {
	unlock, err := a.Owners.Lock(ctx, b.Hash)
	if err != nil {
		return err
	}
	defer unlock()
	if b, err = a.Record.Bundle(b.Hash); b == nil || b.Contents != nil || b.Down() {
		return err // its host, this node, has just published it
	}
	if err := a.getMap(ctx, b.Hash, b.Host.Ref, b.Hash); err != nil {
		return err
	}
	paths, err := a.fileMap(b.Hash)
	if errors.As(err, new(wire.Issues)) { // the hash is of something else, and gives no claims
		return a.Record.PutContents(b.Hash, new(bundle.Bundle), false)
	} else if err != nil {
		return err
	}
	var parsed []string
	for path, digest := range paths {
		if bundle.Parsed(path) {
			parsed = append(parsed, digest)
		}
	}
	// A large results file that no claim names may wait, so only a file that
	// the check reads has to be here.
	fetchErr := errors.Join(
		a.Custody.Hold(b.Hash, slices.Collect(maps.Values(paths))...),
		a.get(ctx, b.Hash, b.Host.Log, bundle.MaxResultsBytes, parsed...))
	a.parsing <- struct{}{}
	defer func() { <-a.parsing }()
	contents, _, err := bundle.Check(paths, func(path string, limit int64) ([]byte, error) { return a.read(paths[path], limit+1) }, bundle.Options{})
	if err != nil {
		return errors.Join(err, fetchErr)
	}
	return a.Record.PutContents(b.Hash, contents, false)
}

// completeBundle gets the rest of a bundle's files.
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
	if err := a.get(ctx, hash, b.Host.Log, blockstore.MaxFileSize, slices.Collect(maps.Values(paths))...); err != nil {
		return err
	}
	return a.Record.PutComplete(hash)
}
