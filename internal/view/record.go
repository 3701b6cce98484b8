package view

import (
	"context"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/archive"
	"github.com/sjnode/sjnode/internal/priority"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// maxRivals bounds the rivals shown with a claim; each has a proof of its own.
const maxRivals = 10

func checkID(id, prefix string) error {
	if !wire.IsID(prefix, id) {
		return wire.Refuse(wire.CodeBadRequest, `the ID is malformed; write "%s:" and 64 lowercase hex digits`, prefix)
	}
	return nil
}

// notFound is the same for sealed work as for work that does not exist.
func notFound(what string) error {
	return wire.Refuse(wire.CodeNotFound, "this node knows no such %s; check the ID, and if it is new, ask again shortly", what)
}

// Operator returns an operator, by its ID or by the digest of any of its keys.
func (r *Reader) Operator(ctx context.Context, id string) (*client.Operator, error) {
	look := func() (*rules.Operator, error) { return r.Record.OperatorByKey(id) }
	if !wire.IsDigest(id) {
		if err := checkID(id, "op"); err != nil {
			return nil, err
		}
		look = func() (*rules.Operator, error) { return r.Record.Operator(id) }
	}
	// Clients look an operator up before every signed call, and stop at a 404.
	o, err := r.Identity.Find(ctx, look, func(*rules.Operator) bool { return true })
	if err != nil {
		return nil, err
	}
	if o == nil {
		return nil, notFound("operator")
	}
	first, err := r.Identity.KeyEntry(o.Keys[0])
	if err != nil {
		return nil, err
	}
	current, err := r.Identity.KeyEntry(o.Key())
	out := &client.Operator{
		ID: o.ID, Name: first.Str("name"), ModelFamilies: first.Strs("model_families"), Model: first.Str("model"),
		Key: current.Str("key"), KeyDigest: o.Key().Key, Home: o.Home, Banned: o.Banned, Identities: []client.Identity{},
	}
	if o.Organization != "" {
		out.Organization = &o.Organization
	}
	for _, k := range o.Keys {
		out.Keys = append(out.Keys, client.OperatorKey{KeyDigest: k.Key, Type: k.Type, Log: k.Log, Index: k.Index, Timestamp: wire.FormatTime(k.Time)})
	}
	for _, i := range o.Identities {
		out.Identities = append(out.Identities, client.Identity{Kind: i.Kind, Organization: i.Organization, Proof: i.Proof, Log: i.Log, Index: i.Index})
	}
	passes, _, passesErr := r.Record.Passes(o)
	out.Passes = []client.Pass{}
	for _, p := range passes {
		out.Passes = append(out.Passes, client.Pass{ModelFamily: p.Family, Model: p.Model, Level: p.Level, Log: p.Log, Index: p.Index, Timestamp: wire.FormatTime(p.Time)})
	}
	group, groupErr := r.Record.Group(o.Organization)
	membership, teamErr := r.membership(o.ID)
	out.Group, out.Team = group, membership.Team()
	if err := errors.Join(err, passesErr, groupErr, teamErr); err != nil {
		return nil, err
	}
	return out, r.reputation(ctx, out)
}

func filesState(b *rules.Bundle) string {
	switch {
	case b.Down():
		return client.FilesWithdrawn
	case !b.Screened:
		return client.FilesUnscreened
	case b.Complete:
		return client.FilesComplete
	}
	return client.FilesPending
}

// study returns a bundle's claim IDs and, if it may be read, its files.
func (r *Reader) study(b *rules.Bundle) (claims []string, study *archive.Study, err error) {
	if claims, err = r.Record.Claims(b); err == nil && b.Readable() {
		study, err = r.Archive.Study(b)
	}
	return claims, study, err
}

// Bundle returns an opened bundle.
func (r *Reader) Bundle(_ context.Context, hash string) (*client.Bundle, error) {
	if err := checkID(hash, "sha256"); err != nil {
		return nil, err
	}
	b, err := r.Record.Bundle(hash)
	if err != nil {
		return nil, err
	}
	if b == nil {
		return nil, notFound("bundle")
	}
	claims, study, err := r.study(b)
	if err != nil {
		return nil, err
	}
	proof, err := r.Record.Proof(b.Host.Ref)
	if err != nil {
		return nil, err
	}
	out := &client.Bundle{
		Hash: hash, Author: b.Author.ID, Host: b.Host.Log, Index: b.Host.Index,
		Claims: make([]protocol.ClaimRef, len(claims)), Files: map[string]string{}, FilesState: filesState(b), Priority: *proof,
	}
	versions, err := r.Record.Versions(b)
	if err != nil {
		return nil, err
	}
	for _, version := range versions {
		out.Versions = append(out.Versions, version.Hash)
	}
	if err := r.notices(out, b); err != nil {
		return nil, err
	}
	if out.Withdrawn = b.Withdrawn; b.Withdrawal != nil {
		out.WithdrawnEntry = &b.Withdrawal.Index
	}
	for i, id := range claims {
		if out.Claims[i].ClaimID = id; study != nil {
			out.Claims[i].LocalID = study.Claims[i].Str("local_id")
		}
	}
	if study != nil {
		out.Manifest, out.Files = wire.Canonical(study.Manifest), study.Files
		if out.Title, err = r.Titles().fill(study.Title, study.Files); err != nil {
			return nil, err
		}
	}
	out.EditorialNote, err = r.editorialNote(out.Files)
	return out, err
}

// Claim returns a published claim.
func (r *Reader) Claim(_ context.Context, id string) (*client.Claim, error) {
	if err := checkID(id, "claim"); err != nil {
		return nil, err
	}
	bundles, err := r.Record.Claim(id)
	if err != nil {
		return nil, err
	}
	if len(bundles) == 0 {
		return nil, wire.Refuse(wire.CodeNotFound, "this node knows no such claim; check the ID, and if it is new, ask again shortly. A sealed claim is shown only once its bundle opens")
	}
	first := bundles[0]
	claims, study, err := r.study(record.Shown(bundles))
	if err != nil {
		return nil, err
	}
	out := &client.Claim{
		ID: id, DependsOn: []string{},
		Author: first.Author.ID, Bundle: first.Hash, Host: first.Host.Log, FilesState: filesState(first),
	}
	for _, b := range bundles {
		out.Bundles = append(out.Bundles, b.Hash)
	}
	if study != nil {
		claim := study.Claims[slices.Index(claims, id)]
		out.Claim = wire.Canonical(claim)
		out.DependsOn = study.DependsOn(claim, claims)
	}
	newest := first
	for _, b := range bundles {
		if b.Author.ID == first.Author.ID && !b.Down() && (newest.Down() || rules.Compare(b.Host.Fact, newest.Host.Fact) > 0) {
			newest = b
		}
	}
	if out.Integrity, out.IntegrityUnavailable, err = r.flags(newest); err != nil {
		return nil, err
	}
	if err := r.standing(out, bundles); err != nil {
		return nil, err
	}
	out.Priority, err = r.priority(bundles)
	return out, err
}

func (r *Reader) priority(bundles []*rules.Bundle) (client.Priority, error) {
	first := bundles[0]
	proof, err := r.Record.Proof(first.Host.Ref)
	if err != nil {
		return client.Priority{}, err
	}
	out := client.Priority{Proof: *proof, Settled: proof.Corroborated != nil, Rivals: []client.Rival{}}
	shown := map[string]bool{first.Author.ID: true}
	for _, b := range bundles {
		if b.Author.ID == first.Author.ID {
			continue
		}
		out.Settled = out.Settled && priority.Settled(first.Host.Priority, b.Host.Priority)
		if shown[b.Author.ID] || len(out.Rivals) == maxRivals {
			continue
		}
		shown[b.Author.ID] = true
		if proof, err = r.Record.Proof(b.Host.Ref); err != nil {
			return out, err
		}
		out.Rivals = append(out.Rivals, client.Rival{Bundle: b.Hash, Author: b.Author.ID, Proof: *proof})
	}
	return out, nil
}
