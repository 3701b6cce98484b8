package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Purge erases all that the logs have withdrawn, without waiting for its tasks, and fetches
// nothing. It is for a restored node, before that serves anything. The store may be newer than the
// rows that say who needs each file, so those are first made again from the maps that it has.
func (a *Archive) Purge(ctx context.Context) error {
	var erasures []func() error
	for _, log := range a.Ledger.Logs() {
		for index := range a.Ledger.Counted(log.ID()) {
			erase, err := a.reclaim(ctx, rules.Ref{Log: log.ID(), Index: index})
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return fmt.Errorf("entry %d of %s: %w", index, log.ID(), err)
			} else if erase != nil {
				erasures = append(erasures, erase)
			}
		}
	}
	for _, erase := range erasures {
		if err := erase(); err != nil && !errors.Is(err, errUndecided) {
			return err
		}
	}
	return nil
}

// reclaim holds the files that an entry names, if their map is here, and returns what erases them
// if they may be down.
func (a *Archive) reclaim(ctx context.Context, ref rules.Ref) (erase func() error, err error) {
	leaf, err := a.Ledger.Leaf(ref.Log, ref.Index)
	if err != nil {
		return nil, err
	}
	entry := leaf.Obj("entry")
	if hash := entry.Str("bundle"); entry.Type() == "bundle" {
		b, err := a.Record.Bundle(hash)
		if b == nil || b.Down() {
			erase = func() error { return a.reviewErasure(ctx, hash) }
		}
		if err != nil || !a.Public.Has(hash) {
			return erase, err
		}
		signed, err := a.Ledger.Signed(ref.Log, ref.Index)
		paths, mapErr := a.fileMap(hash)
		return erase, cmp.Or(err, a.holdAgain(hash, paths, mapErr, hash, wire.DigestBytes([]byte(signed.Str("sig")))))
	}
	if !entry.Has("evidence") {
		return nil, nil
	}
	e, err := a.Record.EvidenceOf(ref, entry)
	if e == nil || err != nil {
		return nil, err
	}
	owner := files.EvidenceOwner(ref.Place())
	if e.Down {
		erase = func() error { return a.release(owner) }
	}
	if !e.Allowed && !e.Down || !a.Public.Has(e.Digest) {
		return erase, nil
	}
	paths, err := a.Evidence(e.Digest)
	return erase, a.holdAgain(owner, paths, err, e.Digest)
}

func (a *Archive) holdAgain(owner string, paths bundle.Files, mapErr error, more ...string) error {
	if errors.As(mapErr, new(wire.Issues)) { // the digest is of some other file
		return nil
	} else if mapErr != nil {
		return mapErr
	}
	return a.Custody.Hold(owner, slices.AppendSeq(more, maps.Values(paths))...)
}
