package view

import (
	"errors"
	"io"
	"slices"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol/flags"
)

// A Brief is a claim without its verdicts and proofs, for where many are shown at once.
// All but its ID, Statuses and Bundle are empty unless the node may show its files.
type Brief struct {
	ID, Bundle, Title   string
	Statuses, DependsOn []string
	Claim               wire.Object
	Files               map[string]string
}

// Briefs returns claims in the order asked. One that is not published has only its ID.
func (r *Reader) Briefs(ids ...string) ([]Brief, error) {
	type read struct {
		Brief
		ids    []string
		claims []wire.Object
	}
	briefs, studies := make([]Brief, len(ids)), map[string]read{}
	for i, id := range ids {
		briefs[i].ID = id
		bundles, err := r.Record.Claim(id)
		if err != nil {
			return nil, err
		} else if len(bundles) == 0 {
			continue
		}
		shown := record.Shown(bundles)
		s, known := studies[shown.Hash]
		if !known {
			ids, study, err := r.study(shown)
			if err != nil {
				return nil, err
			}
			if s.Bundle = shown.Hash; study != nil {
				s.Title, s.Files, s.ids, s.claims = study.Title, study.Files, ids, study.Claims
			}
			studies[shown.Hash] = s
		}
		dossier, err := r.Record.Dossier(id, bundles)
		if err != nil {
			return nil, err
		}
		b := s.Brief
		b.ID, b.Statuses = id, dossier.StandingAt(r.Ledger.Now()).Statuses
		if at := slices.Index(s.ids, id); at >= 0 {
			b.Claim = s.claims[at]
			for _, on := range b.Claim.Strs("depends_on") {
				if local := slices.IndexFunc(s.claims, func(c wire.Object) bool { return c.Str("local_id") == on }); local >= 0 {
					on = s.ids[local]
				}
				b.DependsOn = append(b.DependsOn, on)
			}
			slices.Sort(b.DependsOn)
			b.DependsOn = slices.Compact(b.DependsOn)
		}
		briefs[i] = b
	}
	return briefs, nil
}

// Name returns what an operator calls itself, or "". It asks no other node.
func (r *Reader) Name(operator string) (string, error) {
	if !wire.IsID("op", operator) {
		return "", nil
	}
	o, err := r.Record.Operator(operator)
	if o == nil || err != nil {
		return "", err
	}
	first, err := r.Identity.KeyEntry(o.Keys[0])
	return first.Str("name"), err
}

// Flags returns a bundle's flags, or nil unless this node has all of its files. If it keeps
// one elsewhere, and cannot get it, unavailable says so.
func (r *Reader) Flags(hash string) (found *flags.Integrity, unavailable string, err error) {
	b, err := r.Record.Bundle(hash)
	if b == nil || err != nil {
		return nil, "", err
	}
	return r.flags(b)
}

func (r *Reader) flags(b *rules.Bundle) (found *flags.Integrity, unavailable string, err error) {
	found, err = r.Archive.Integrity(b)
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok && refusal.Code == wire.CodeUnavailable {
		return nil, "the flags need a file that is not at hand: " + refusal.Message, nil
	}
	return found, "", err
}

// Files returns a bundle's digests by path, or nil unless it may be shown.
func (r *Reader) Files(hash string) (map[string]string, error) {
	b, err := r.Record.Bundle(hash)
	if b == nil || err != nil || !b.Readable() {
		return nil, err
	}
	files, err := r.Archive.Files(b, b.Host.Ref)
	if errors.Is(err, blockstore.ErrNotFound) {
		return nil, nil
	}
	return files, err
}

// Digest returns that of a bundle's file, for as long as the bundle may be shown.
func (r *Reader) Digest(hash, path string) (string, error) {
	if err := checkID(hash, "sha256"); err != nil {
		return "", err
	}
	files, err := r.Files(hash)
	if err == nil && files[path] == "" {
		err = notFound("file")
	}
	return files[path], err
}

// Head returns up to limit bytes of a public file, and its whole size, which is -1 if the
// node lacks it.
func (r *Reader) Head(digest string, limit int64) (data []byte, size int64, err error) {
	if digest == "" {
		return nil, -1, nil
	}
	f, err := r.Archive.Open(digest)
	if errors.Is(err, blockstore.ErrNotFound) {
		return nil, -1, nil
	} else if err != nil {
		return nil, -1, err
	}
	defer f.Close()
	data, err = io.ReadAll(io.LimitReader(f, limit))
	return data, f.Size(), err
}

// Newer returns the newest version of a bundle, or "" if it is the newest itself.
func (r *Reader) Newer(hash string) (string, error) {
	b, err := r.Record.Bundle(hash)
	if b == nil || err != nil {
		return "", err
	}
	versions, err := r.Record.Versions(b)
	if n := len(versions); err == nil && n > 0 && versions[n-1].Hash != hash {
		return versions[n-1].Hash, nil
	}
	return "", err
}
