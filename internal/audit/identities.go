package audit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
)

// MaxOrganization is how many bytes of an organization the state keeps. The
// protocol sets no bound, though no honest one is longer than a domain. Of a
// longer one the state keeps that many and a digest of the whole, which
// compares just the same; the whole is in the leaf.
const MaxOrganization = 1024

// Identity is an operator's identity of one kind, and the index of its entry.
type Identity struct {
	Index                                           uint64
	Kind, Domain, Repository, Voucher, Organization string
}

// proof returns what a recovery through the identity must name again.
func (id Identity) proof() string { return cmp.Or(id.Domain, id.Repository, id.Voucher) }

// Identities returns an operator's identities in log order.
func Identities(r Reader, operator string) ([]Identity, error) {
	s := store{reader: r}
	o := s.loadOperator(operator)
	if s.err != nil {
		return nil, s.err
	}
	return o.identities, nil
}

var kindsWeakestFirst = []string{"invited", "sponsored", "vouched", "github", "domain"}

// Stronger reports whether one kind of identity outranks another. Every kind
// outranks a string that is no kind, such as "".
func Stronger(kind, than string) bool {
	return slices.Index(kindsWeakestFirst, kind) > slices.Index(kindsWeakestFirst, than)
}

func (o operator) identity(kind string) (Identity, bool) {
	for _, id := range o.identities {
		if id.Kind == kind {
			return id, true
		}
	}
	return Identity{}, false
}

// claimedIdentity returns the identity that an identity or recovery entry names.
func (f *leaf) claimedIdentity() Identity {
	organization := f.members.Str("organization")
	if len(organization) > MaxOrganization {
		organization = strings.ToValidUTF8(organization[:MaxOrganization], "\uFFFD") + "…" + wire.Digest(organization)
	}
	return Identity{
		Index: f.index, Kind: f.entry.Str("kind"), Organization: organization,
		Domain: f.entry.Str("domain"), Repository: f.entry.Str("repository"), Voucher: f.entry.Str("voucher"),
	}
}

// identify is rules 29 to 34.
func (a *auditor) identify() {
	a.names("operator", "operator")
	o, id := a.loadOperator(a.operator()), a.claimedIdentity()
	switch {
	case id.Kind == "invited":
		a.signedByLog()
	case a.entry.Has("pairing"):
		a.once(pairingRows+a.entry.Str("pairing"), "identity", "the pairing code was already used")
		a.signedBy(o, a.index, "consent_sig")
	default:
		a.signedBy(o, a.index, "sig")
	}
	a.vouchedByLog()

	switch {
	case id.Kind == "github" && !wire.IsAccount(id.Organization):
		a.fail("identity", "the organization of a github identity must be a GitHub account, not %s", wire.Quote(id.Organization))
	case id.Kind == "vouched" && id.Organization != id.Voucher:
		a.fail("identity", "the organization of a vouched identity must be its voucher, not %s", wire.Quote(id.Organization))
	case id.Kind == "invited" && id.Organization != o.id:
		a.fail("identity", "the organization of an invited identity must be the operator itself, not %s", wire.Quote(id.Organization))
	case id.Kind == "sponsored":
		a.sponsored(id.Organization)
	}

	if earlier, ok := o.identity(id.Kind); ok {
		a.fail("identity", "operator %s already has its %s identity, from entry %d", o.id, id.Kind, earlier.Index)
		return
	}
	o.identities = append(o.identities, id)
	a.saveOperator(o)
}

// sponsored is rules 33 and 34.
func (a *auditor) sponsored(organization string) {
	sponsor := a.loadOperator(a.entry.Str("sponsor"))
	var organizations []string
	for _, id := range sponsor.identities {
		if Stronger(id.Kind, "sponsored") {
			organizations = append(organizations, id.Organization)
		}
	}
	switch {
	case sponsor.id == a.operator():
		a.fail("identity", "an operator cannot sponsor itself")
	case len(organizations) == 0:
		a.fail("identity", "sponsor %s has no domain, github or vouched identity, so it cannot invite", sponsor.id)
	case !slices.Contains(organizations, organization):
		a.fail("identity", "%s is not an organization of sponsor %s", wire.Quote(organization), sponsor.id)
	}
	a.once(inviteRows+a.entry.Str("code"), "identity", "the invite code was already used")
	a.signedBy(sponsor, a.index, "sponsor_sig")
}
