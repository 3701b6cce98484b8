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

// reviewEvidence gets or erases the files that one entry names as its evidence.
func (a *Archive) reviewEvidence(ctx context.Context, subject string) error {
	ref := rules.ParseRef(subject)
	if ref.Index >= a.Ledger.Counted(ref.Log) {
		return errUndecided // its log has left the federation
	}
	leaf, err := a.Ledger.Leaf(ref.Log, ref.Index)
	if err != nil {
		return err
	}
	e, err := a.Record.EvidenceOf(ref, leaf.Obj("entry"))
	owner := files.EvidenceOwner(subject)
	switch {
	case e == nil || err != nil:
		return err
	case e.Down:
		return a.release(owner)
	case !e.Allowed:
		return nil // its bundle will queue it again
	}
	if err := a.getMap(ctx, owner, ref, e.Digest); err != nil {
		return err
	}
	paths, err := a.Evidence(e.Digest)
	if errors.As(err, new(wire.Issues)) {
		return a.release(owner) // the digest is of something else
	} else if err != nil {
		return err
	}
	digests := slices.Collect(maps.Values(paths))
	if a.Quota.Bytes == 0 {
		return a.get(ctx, owner, ref.Log, bundle.MaxEvidenceBytes, digests...)
	}
	if err := a.getSmall(ctx, owner, ref.Log, digests); !errors.Is(err, blockstore.ErrTooLarge) {
		return err
	}
	for _, digest := range digests {
		if err := a.getOrSpare(ctx, owner, ref.Log, bundle.MaxEvidenceBytes, digest); err != nil {
			return err
		}
	}
	return nil
}

// Evidence returns the paths of a body of evidence.
func (a *Archive) Evidence(digest string) (bundle.Files, error) {
	data, err := a.read(digest, bundle.MaxMapBytes)
	if err != nil {
		return nil, err
	}
	return bundle.ParseEvidenceMap(data)
}
