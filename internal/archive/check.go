package archive

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A Holding is what this node should have of the files that one entry names.
type Holding struct {
	Owner string // in the custody
	Name  string // for people
	// Needs are the files that it has had and must still have. While their map cannot be
	// read, it is the only one.
	Needs []string
	// Gone is set when they must have been erased, and Awaited when some are yet to be fetched.
	Gone, Awaited bool
}

// HoldingOf returns the standing of an entry's files. It is the zero Holding if there are none,
// or while the logs leave them in doubt.
func (a *Archive) HoldingOf(ref rules.Ref, entry wire.Object) (Holding, error) {
	if entry.Type() == "bundle" {
		return a.bundleHolding(entry.Str("bundle"))
	}
	e, err := a.Record.EvidenceOf(ref, entry)
	if e == nil || err != nil {
		return Holding{}, err
	}
	h := Holding{Owner: files.EvidenceOwner(ref.Place()), Name: "the evidence " + e.Digest, Gone: e.Down}
	if begun, err := a.Custody.Knows(h.Owner); !begun || !e.Allowed || err != nil {
		return h, err
	}
	paths, err := a.Evidence(e.Digest)
	if h.Needs = append(slices.Collect(maps.Values(paths)), e.Digest); err == nil && len(a.Missing(h)) == 0 {
		return h, nil
	}
	// No row says that evidence has all arrived, but its task stays until then.
	if h.Awaited, err = a.Record.Evidence.Has(ref.Place()); h.Awaited {
		h.Needs = nil
	}
	return h, err
}

func (a *Archive) bundleHolding(hash string) (Holding, error) {
	h := Holding{Owner: hash, Name: "bundle " + hash}
	switch b, err := a.Record.Bundle(hash); {
	case err != nil:
		return h, err
	case b == nil:
		limbo, err := a.Record.LimboOf(hash)
		h.Gone = limbo.Withdrawn
		return h, err
	case b.Down():
		h.Gone = !b.Doubtful && !b.Unsure
	case b.Readable() && b.Complete:
		paths, _ := a.fileMap(hash)
		h.Needs = append(slices.Collect(maps.Values(paths)), hash)
	default:
		h.Awaited = b.Screened
	}
	return h, nil
}

// Missing returns the files that a holding needs and lacks, but for those that a quota left out.
func (a *Archive) Missing(h Holding) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(h.Needs))), func(digest string) bool {
		if a.Public.Has(digest) {
			return true
		}
		spared, _ := a.OnDemand(digest)
		return spared
	})
}

// Mend makes the files and the custody agree with [Archive.HoldingOf]. It signs nothing.
func (a *Archive) Mend(ctx context.Context, ref rules.Ref, entry wire.Object) error {
	h, err := a.HoldingOf(ref, entry)
	if err != nil {
		return err
	}
	unlock, err := a.Owners.Lock(ctx, h.Owner)
	if err != nil {
		return err
	}
	defer unlock()
	// Once for the map, once for its files, and once to see that they are still wanted.
	for range 3 {
		switch h, err = a.HoldingOf(ref, entry); {
		case err != nil:
			return err
		case h.Gone:
			return a.release(h.Owner)
		case len(h.Needs) > 0 && !a.Custody.Covers(h.Owner, h.Needs):
			err = a.Custody.Mend(h.Owner, h.Needs)
		}
		if missing := a.Missing(h); err == nil && len(missing) > 0 {
			err = a.get(ctx, h.Owner, ref.Log, blockstore.MaxFileSize, missing...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Reread tells a rebuilt record what the files of a bundle say, as far as they are here. It
// fetches nothing, and leaves all else to the bundle's tasks.
func (a *Archive) Reread(ctx context.Context, hash string) error {
	unlock, err := a.Owners.Lock(ctx, hash)
	if err != nil {
		return err
	}
	defer unlock()
	b, err := a.Record.Bundle(hash)
	if b == nil || b.Down() || !b.Screened || b.Complete {
		return err
	}
	paths, err := a.fileMap(hash)
	if err != nil {
		return nil
	}
	a.parsing <- struct{}{}
	contents, _, err := bundle.Check(paths, func(path string, limit int64) ([]byte, error) {
		f, err := a.Public.Open(paths[path])
		return files.Read(f, err, limit+1)
	}, bundle.Options{})
	<-a.parsing
	if errors.Is(err, blockstore.ErrNotFound) || errors.Is(err, blockstore.ErrMismatch) {
		return nil
	} else if err != nil {
		return err
	}
	return a.Record.PutContents(hash, contents, len(a.Missing(Holding{Needs: slices.Collect(maps.Values(paths))})) == 0)
}
