package archive

import (
	"context"
	"errors"
	"maps"
	"slices"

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
		return a.Custody.Erase(owner)
	case !e.Allowed:
		return nil // its bundle will queue it again
	}
	if err := a.getMap(ctx, owner, ref, e.Digest); err != nil {
		return err
	}
	paths, err := a.Evidence(e.Digest)
	if errors.As(err, new(wire.Issues)) {
		return a.Custody.Erase(owner) // the digest is of something else
	} else if err != nil {
		return err
	}
	return a.get(ctx, owner, ref.Log, bundle.MaxEvidenceBytes, slices.Collect(maps.Values(paths))...)
}

// Evidence returns the paths of a body of evidence.
func (a *Archive) Evidence(digest string) (bundle.Files, error) {
	data, err := a.read(digest, bundle.MaxMapBytes)
	if err != nil {
		return nil, err
	}
	return bundle.ParseEvidenceMap(data)
}
