package snapshot

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/archive"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A Taker reads snapshots from a node's own copy.
type Taker struct {
	Ledger  *ledger.Ledger
	Record  *record.Record
	Archive *archive.Archive
}

// Basis returns the heads at a time: each log's entries that were stamped before it. With
// sizes, it returns those heads, and the logs that are not named count as empty.
func (t Taker) Basis(at time.Time, sizes map[string]uint64) (*Basis, error) {
	if at.After(t.Ledger.Now().Add(ledger.MaxAhead)) {
		return nil, wire.Refuse(wire.CodeBadRequest, "that time has not come; give an earlier one, or none for now")
	}
	if len(sizes) == 0 {
		sizes = map[string]uint64{}
		for _, log := range t.Ledger.Logs() {
			var err error
			if sizes[log.ID()], err = t.Record.SizeAt(log.ID(), at); err != nil {
				return nil, err
			}
		}
	}
	basis := &Basis{Time: wire.FormatTime(at), Heads: []Head{}}
	for _, id := range slices.Sorted(maps.Keys(sizes)) {
		if sizes[id] == 0 { // so that a member who joins later changes nothing
			continue
		}
		log := t.Ledger.Log(id)
		if held := t.Ledger.Counted(id); log == nil || held < sizes[id] {
			return nil, wire.Refuse(wire.CodeNotFound, "this node holds %d entries of %s, and not %d; use another member", held, id, sizes[id])
		}
		root, err := log.Root(sizes[id])
		if err != nil {
			return nil, err
		}
		basis.Heads = append(basis.Heads, Head{id, sizes[id], root})
	}
	return basis, nil
}

// Source returns the rows at a basis.
func (t Taker) Source(ctx context.Context, basis Basis) Source {
	sizes := map[string]uint64{}
	for _, head := range basis.Heads {
		sizes[head.Log] = head.Size
	}
	past := t.Record.At(sizes)
	at, _ := wire.ParseTime(basis.Time)
	return func(visit func(Row) error) (*Basis, error) {
		taken := basis
		if err := t.Record.CatchUp(ctx); err != nil {
			return nil, err
		}
		return &taken, past.EachClaim(func(id string) error {
			row, err := t.row(past, id, at)
			switch err = errors.Join(err, ctx.Err()); {
			case errors.Is(err, errLacking):
				taken.Lacking++
				return ctx.Err()
			case err != nil || row == nil:
				return err
			}
			return visit(*row)
		})
	}
}

var errLacking = errors.New("its files have not come")

// row is nil for a claim that was not up then, or is not now.
func (t Taker) row(past *record.Record, id string, at time.Time) (*Row, error) {
	bundles, err := past.Claim(id)
	if err != nil {
		return nil, err
	}
	b, err := t.shown(bundles)
	if b == nil {
		return nil, err
	}
	study, err := t.Archive.Study(b)
	if study == nil {
		return nil, cmp.Or(err, errLacking)
	}
	dossier, err := past.Dossier(id, bundles)
	cluster, clusterErr := past.Cluster(id, bundles)
	registration, leafErr := t.Ledger.Leaf(b.Author.Keys[0].Log, b.Author.Keys[0].Index)
	if err := errors.Join(err, clusterErr, leafErr); err != nil {
		return nil, err
	}
	claim := study.Claims[slices.Index(b.Contents.Claims, id)]
	row := &Row{
		ID: id, Statement: claim.Str("statement"), Type: claim.Type(), Core: claim["core"] == true, Evidence: string(wire.Canonical(claim["evidence"])),
		DependsOn: study.DependsOn(claim, b.Contents.Claims), Statuses: dossier.StandingAt(at).Statuses, Verdicts: []Vote{},
		Cluster: cluster.Claims[0], Rank: int32(slices.Index(cluster.Claims, id)),
		Author: bundles[0].Author.ID, Families: families(study.Manifest, registration.Obj("entry")), Priority: wire.FormatTime(bundles[0].Host.Priority.Claimed),
		Bundle: b.Hash, Title: study.Title, Fields: append([]string{}, study.Manifest.Strs("fields")...), License: string(wire.Canonical(study.Manifest["license"])),
	}
	row.Confidence, _ = claim["confidence"].(float64)
	for _, v := range slices.Concat(dossier.Verdicts, dossier.Matches) {
		row.Verdicts = append(row.Verdicts, Vote{v.Job, v.Verdict, v.Family, v.Organization, v.Digest})
	}
	return row, nil
}

// shown returns the first bundle that was up then and is up now.
func (t Taker) shown(bundles []*rules.Bundle) (_ *rules.Bundle, lacking error) {
	for _, b := range bundles {
		if b.Down() || !b.Screened {
			continue
		}
		switch now, err := t.Record.Bundle(b.Hash); {
		case err != nil:
			return nil, err
		case now == nil || now.Down():
		case b.Readable():
			return b, nil
		default:
			lacking = errLacking
		}
	}
	return nil, lacking
}

// families are the manifest's, or if it names none, all that the author registered.
func families(manifest, registration wire.Object) []string {
	names := manifest.Strs("model_families")
	if len(names) == 0 && manifest.Str("written_by") != "person" {
		names = registration.Strs("model_families")
	}
	all := []string{}
	for _, name := range names {
		all = append(all, bundle.Family(name))
	}
	slices.Sort(all)
	return slices.Compact(all)
}
