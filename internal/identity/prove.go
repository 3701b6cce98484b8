package identity

import (
	"cmp"
	"context"
	"strings"

	"github.com/sjnode/sjnode/internal/ratelimit"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A Resolver checks facts outside the log. Each method returns the organization
// that has published the key's digest, or a refusal that says what to publish.
type Resolver interface {
	Domain(ctx context.Context, domain, keyDigest string) (organization string, err error)
	Repository(ctx context.Context, repository, keyDigest string) (organization string, err error)
}

// ProofOf returns what an identity or a recovery rests on.
func ProofOf(entry wire.Object) string {
	return cmp.Or(entry.Str("domain"), entry.Str("repository"), entry.Str("voucher"))
}

func (s *Service) lookUp(ctx context.Context, entry wire.Object, keyDigest string) (string, error) {
	if entry.Str("kind") == "vouched" {
		return ProofOf(entry), s.vouched(entry)
	}
	defer ratelimit.Aside(ctx)()
	if entry.Str("kind") == "domain" {
		return s.resolver.Domain(ctx, ProofOf(entry), keyDigest)
	}
	return s.resolver.Repository(ctx, ProofOf(entry), keyDigest)
}

// Prove logs a verified domain, github or sponsored identity at the operator's
// home. Proving the same thing again gives the first entry.
func (s *Service) Prove(ctx context.Context, o *rules.Operator, entry wire.Object) (rules.Ref, error) {
	kind := entry.Str("kind")
	// A successor's log lacks the old home's proofs, and may take them again.
	if held := o.IdentityOf(kind); held != nil && (held.Log == o.Home || kind == "sponsored" || !strings.EqualFold(held.Proof, ProofOf(entry))) {
		if !strings.EqualFold(held.Proof, ProofOf(entry)) { // as GitHub compares names
			return rules.Ref{}, wire.Refuse(wire.CodeConflict, "%s has proved %s, and an operator has one identity of each kind; register a new key for another", o.ID, held.Proof)
		}
		return held.Ref, nil
	}
	if kind == "sponsored" {
		return s.redeem(ctx, o, entry)
	}
	if held, err := identityOn(s.ledger.Audit(o.Home), o.ID, kind); held != nil || err != nil {
		return rules.Ref{Log: o.Home, Index: held.index()}, err
	}
	organization, err := s.lookUp(ctx, entry, o.Key().Key)
	if err == nil {
		err = s.unbanned(organization)
	}
	if err != nil {
		return rules.Ref{}, err
	}
	return s.log(ctx, o, entry, wire.Object{"organization": organization})
}

// unbanned keeps a banned operator from returning under a new key.
func (s *Service) unbanned(organization string) error {
	holders, err := s.record.Holders(organization)
	for _, o := range holders {
		if o.Banned {
			return wire.Refuse(wire.CodeBanned, "an operator of %s was banned, so it can never be proved again; only %s can say why", organization, s.Describe(o.Home))
		}
	}
	return err
}
