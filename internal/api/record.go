package api

import (
	"net/http"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/archive"
	"github.com/sjnode/sjnode/internal/priority"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// maxRivals bounds the rivals shown with a claim; each has a proof of its own.
const maxRivals = 10

// pathID reads an ID from the path.
func pathID(r *http.Request, name, prefix string) (string, error) {
	id := r.PathValue(name)
	if !wire.IsID(prefix, id) {
		return "", wire.Refuse(wire.CodeBadRequest, `the ID is malformed; write "%s:" and 64 lowercase hex digits`, prefix)
	}
	return id, nil
}

// notFound is the same for sealed work as for work that does not exist.
func notFound(what string) error {
	return wire.Refuse(wire.CodeNotFound, "this node knows no such %s; check the ID, and if it is new, ask again shortly", what)
}

func (s *server) operator(_ http.ResponseWriter, r *http.Request) (any, error) {
	id := r.PathValue("id")
	look := func() (*rules.Operator, error) { return s.Record.OperatorByKey(id) }
	if !wire.IsDigest(id) {
		if _, err := pathID(r, "id", "op"); err != nil {
			return nil, err
		}
		look = func() (*rules.Operator, error) { return s.Record.Operator(id) }
	}
	// Clients look an operator up before every signed call, and stop at a 404.
	o, err := s.Identity.Find(r.Context(), look, func(*rules.Operator) bool { return true })
	if err != nil {
		return nil, err
	}
	if o == nil {
		return nil, notFound("operator")
	}
	first, err := s.Identity.KeyEntry(o.Keys[0])
	if err != nil {
		return nil, err
	}
	current, err := s.Identity.KeyEntry(o.Key())
	view := client.Operator{
		ID: o.ID, Name: first.Str("name"), ModelFamilies: first.Strs("model_families"), Model: first.Str("model"),
		Key: current.Str("key"), KeyDigest: o.Key().Key, Home: o.Home, Banned: o.Banned, Identities: []client.Identity{},
	}
	if o.Organization != "" {
		view.Organization = &o.Organization
	}
	for _, k := range o.Keys {
		view.Keys = append(view.Keys, client.OperatorKey{KeyDigest: k.Key, Type: k.Type, Log: k.Log, Index: k.Index, Timestamp: wire.FormatTime(k.Time)})
	}
	for _, i := range o.Identities {
		view.Identities = append(view.Identities, client.Identity{Kind: i.Kind, Organization: i.Organization, Proof: i.Proof, Log: i.Log, Index: i.Index})
	}
	return view, err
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
func (s *server) study(b *rules.Bundle) (claims []string, study *archive.Study, err error) {
	if claims, err = s.Record.Claims(b); err == nil && b.Readable() {
		study, err = s.Archive.Study(b)
	}
	return claims, study, err
}

func (s *server) bundle(_ http.ResponseWriter, r *http.Request) (any, error) {
	hash, err := pathID(r, "hash", "sha256")
	if err != nil {
		return nil, err
	}
	b, err := s.Record.Bundle(hash)
	if err != nil {
		return nil, err
	}
	if b == nil {
		return nil, notFound("bundle")
	}
	claims, study, err := s.study(b)
	if err != nil {
		return nil, err
	}
	proof, err := s.Record.Proof(b.Host.Ref)
	if err != nil {
		return nil, err
	}
	view := client.Bundle{
		Hash: hash, Author: b.Author.ID, Host: b.Host.Log, Index: b.Host.Index,
		Claims: make([]protocol.ClaimID, len(claims)), Files: map[string]string{}, FilesState: filesState(b), Priority: *proof,
	}
	versions, err := s.Record.Versions(b)
	if err != nil {
		return nil, err
	}
	for _, version := range versions {
		view.Versions = append(view.Versions, version.Hash)
	}
	if err := s.notices(&view, b); err != nil {
		return nil, err
	}
	if view.Withdrawn = b.Withdrawn; b.Withdrawal != nil {
		view.WithdrawnEntry = &b.Withdrawal.Index
	}
	for i, id := range claims {
		if view.Claims[i].ClaimID = id; study != nil {
			view.Claims[i].LocalID = study.Claims[i].Str("local_id")
		}
	}
	if study != nil {
		view.Title, view.Manifest, view.Files = study.Title, wire.Canonical(study.Manifest), study.Files
	}
	return view, nil
}

func (s *server) claim(_ http.ResponseWriter, r *http.Request) (any, error) {
	id, err := pathID(r, "id", "claim")
	if err != nil {
		return nil, err
	}
	bundles, err := s.Record.Claim(id)
	if err != nil {
		return nil, err
	}
	if len(bundles) == 0 {
		return nil, notFound("claim")
	}
	first := bundles[0]
	// If the first has been withdrawn, the claim can still be read in any other.
	claims, study, err := s.study(bundles[max(0, slices.IndexFunc(bundles, (*rules.Bundle).Readable))])
	if err != nil {
		return nil, err
	}
	view := client.Claim{
		ID: id, DependsOn: []string{},
		Author: first.Author.ID, Bundle: first.Hash, Host: first.Host.Log, FilesState: filesState(first),
	}
	for _, b := range bundles {
		view.Bundles = append(view.Bundles, b.Hash)
	}
	if study != nil {
		claim := study.Claims[slices.Index(claims, id)]
		view.Claim = wire.Canonical(claim)
		for _, dependency := range claim.Strs("depends_on") {
			if i := slices.IndexFunc(study.Claims, func(c wire.Object) bool { return c.Str("local_id") == dependency }); i >= 0 {
				dependency = claims[i]
			}
			view.DependsOn = append(view.DependsOn, dependency)
		}
		slices.Sort(view.DependsOn)
		view.DependsOn = slices.Compact(view.DependsOn)
	}
	newest := first
	for _, b := range bundles {
		if b.Author.ID == first.Author.ID && !b.Down() && (newest.Down() || rules.Compare(b.Host.Fact, newest.Host.Fact) > 0) {
			newest = b
		}
	}
	if view.Integrity, err = s.Archive.Integrity(newest); err != nil {
		return nil, err
	}
	if err := s.standing(&view, bundles); err != nil {
		return nil, err
	}
	view.Priority, err = s.priority(bundles)
	return view, err
}

func (s *server) priority(bundles []*rules.Bundle) (client.Priority, error) {
	first := bundles[0]
	proof, err := s.Record.Proof(first.Host.Ref)
	if err != nil {
		return client.Priority{}, err
	}
	view := client.Priority{Proof: *proof, Settled: proof.Corroborated != nil, Rivals: []client.Rival{}}
	shown := map[string]bool{first.Author.ID: true}
	for _, b := range bundles {
		if b.Author.ID == first.Author.ID {
			continue
		}
		view.Settled = view.Settled && priority.Settled(first.Host.Priority, b.Host.Priority)
		if shown[b.Author.ID] || len(view.Rivals) == maxRivals {
			continue
		}
		shown[b.Author.ID] = true
		if proof, err = s.Record.Proof(b.Host.Ref); err != nil {
			return view, err
		}
		view.Rivals = append(view.Rivals, client.Rival{Bundle: b.Hash, Author: b.Author.ID, Proof: *proof})
	}
	return view, nil
}
