package admit

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// checkAgainstRecord applies the rules of acceptance that need the author.
func (d *Door) checkAgainstRecord(ctx context.Context, s *submission, author *rules.Operator) error {
	return errors.Join(d.checkAnonymous(s, author), d.checkPlans(ctx, s, author), d.checkPosts(ctx, s, author), d.checkCorrection(ctx, s, author))
}

// identifiers returns what would tell a verifier whose work it is checking.
func (d *Door) identifiers(author *rules.Operator) ([]string, error) {
	group, err := d.Record.Group(author.Organization)
	colleagues, names := []*rules.Operator{author}, map[string]bool{}
	for _, organization := range append(group, author.Organization) {
		holders, holdersErr := d.Record.Holders(organization)
		colleagues, err = append(colleagues, holders...), errors.Join(err, holdersErr)
	}
	for _, o := range colleagues {
		names[o.ID] = true
		for _, key := range o.Keys[1:] { // the first key's digits are the ID's
			names[key.Key] = true
		}
		for _, identity := range o.Identities {
			switch identity.Kind {
			case "domain":
				names[identity.Proof], names[identity.Organization] = true, true
			case "github":
				owner, _, _ := strings.Cut(identity.Proof, "/")
				names[owner] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names)), err
}

// checkAnonymous reads every file that verifiers receive, uploads included.
func (d *Door) checkAnonymous(s *submission, author *rules.Operator) error {
	identifiers, err := d.identifiers(author)
	if err != nil {
		return err
	}
	scan := func(path string, content io.Reader) error {
		found, err := bundle.Mentions(io.MultiReader(strings.NewReader(path+"\n"), content), identifiers)
		for _, identifier := range found {
			s.refuse(path, "", "it names "+identifier+", which identifies the author's organization", "remove that; verifiers must not learn whose work they check")
		}
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(s.inline)) {
		if path != "manifest.json" {
			err = errors.Join(err, scan(path, bytes.NewReader(s.inline[path])))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(s.uploaded)) {
		f, openErr := d.Rounds.OpenUpload(author.ID, s.uploaded[path])
		switch {
		case openErr != nil:
			return openErr
		case f == nil:
			s.refuse(path, "", "this node has no finished upload of yours with that digest", "upload it here first, at /api/v1/uploads")
		default:
			err = errors.Join(err, scan(path, f), f.Close())
		}
	}
	return err
}

// checkPlans makes a bundle that reports its author's pre-registration carry the
// registered plan. Anyone may cite another operator's.
func (d *Door) checkPlans(ctx context.Context, s *submission, author *rules.Operator) error {
	heard := false
	for i, id := range s.bundle.References {
		if !wire.IsID("prereg", id) {
			continue
		}
		registered, err := d.Record.Preregistration(id)
		if registered == nil && err == nil && !heard { // it may be new, and on another log
			d.Identity.Refresh(ctx)
			heard = true
			registered, err = d.Record.Preregistration(id)
		}
		switch at := wire.Pointer("").Index(i).Member("id"); {
		case err != nil:
			return err
		case registered == nil:
			s.refuse("references.json", at, "no such pre-registration is on the ledger", "correct the ID or remove the reference; a plan is registered before its study is submitted")
		case registered.Operator == author.ID && registered.Plan != s.bundle.Files.Plan():
			s.refuse("references.json", at, "the files under plan/ are not the plan that was registered, "+registered.Plan, "put the registered files under plan/, unchanged")
		}
	}
	return nil
}

// checkCorrection holds across logs what the audit can hold only within one.
func (d *Door) checkCorrection(ctx context.Context, s *submission, author *rules.Operator) error {
	if s.bundle.Replaces == "" {
		return nil
	}
	replaced, err := lookUp(ctx, d, d.Record.Bundle, s.bundle.Replaces)
	if err == nil && (replaced == nil || replaced.Author.ID != author.ID) {
		s.refuse("manifest.json", "/replaces", "this is not the hash of an opened bundle of yours", "write the hash of the bundle that this one corrects, or remove the member")
	}
	return err
}
