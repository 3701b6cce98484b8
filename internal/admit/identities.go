package admit

import (
	"context"

	"github.com/sjnode/sjnode/internal/identity"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// signer finds the operator that a member of an object names, and checks that its
// current key signed the object.
func (d *Door) signer(ctx context.Context, signed wire.Object, member string) (*rules.Operator, error) {
	o, err := d.verified(ctx, signed.Str(member), signed, func(*rules.Operator) bool { return true })
	if err != nil {
		return nil, err
	}
	return o, d.Identity.Active(o)
}

// checkKind refuses the kinds that a log signs or vouches for.
func checkKind(entry wire.Object, kinds ...string) error {
	var issues wire.Issues
	wire.Enum(kinds...)(entry["kind"], "/entry/kind", &issues)
	if entry.Has("pairing") {
		issues.Add("/entry/pairing", "this route takes no paired identity", "sign the entry with the operator's key")
	}
	if len(issues) > 0 {
		return wire.RefuseIssues(wire.CodeInvalidEntry, "the request", issues)
	}
	return nil
}

func (d *Door) identity(ctx context.Context, body wire.Object) (rules.Ref, error) {
	entry := body.Obj("entry")
	if err := checkKind(entry, "domain", "github", "sponsored"); err != nil {
		return rules.Ref{}, err
	}
	o, err := d.signer(ctx, entry, "operator")
	if err == nil {
		err = d.here(o.Home)
	}
	if err != nil {
		return rules.Ref{}, err
	}
	return d.Identity.Prove(ctx, o, entry)
}

func (d *Door) recovery(ctx context.Context, body wire.Object) (rules.Ref, error) {
	entry := body.Obj("entry")
	if err := checkKind(entry, "domain", "github", "vouched"); err != nil {
		return rules.Ref{}, err
	}
	if !d.Ledger.Verifier().VerifyObject(entry.Str("key"), entry) {
		return rules.Ref{}, wire.Refuse(wire.CodeBadSignature, "the signature does not verify under the new key; with that key, sign the canonical JSON of the entry without sig")
	}
	o, err := d.Identity.Operator(ctx, entry.Str("operator"), hasIdentity)
	if err != nil {
		return rules.Ref{}, err
	}
	if i := o.KeyIndex(wire.KeyDigest(entry.Str("key"))); i == len(o.Keys)-1 && o.Key().Type == "key_recovery" {
		return o.Key().Ref, nil
	}
	if err := d.Identity.Active(o); err != nil {
		return rules.Ref{}, err
	}
	if err := d.here(o.Home); err != nil {
		return rules.Ref{}, err
	}
	return d.Identity.Recover(ctx, o, entry, body.Str("from"))
}

var (
	codeText = wire.Pattern(`"invite:" and 32 of a-z and 2-7`, `invite:[a-z2-7]{32}`)
	// The protocol leaves open whether an invite has a model stamp. What its
	// signature must cover has none.
	offerBody  = wire.Closed(wire.Members{"entry": wire.Closed(wire.Members{"type": wire.Enum("invite"), "sponsor": wire.ID("op"), "code": codeText, "sig": wire.SigText})})
	lookupBody = wire.Closed(wire.Members{"sponsor": wire.ID("op"), "code": codeText})

	offers  = service[identity.Code]{"invites", (*Door).offer}
	lookups = service[identity.Code]{"invite-lookups", (*Door).lookUpCode}
)

// Offer takes an "invite", which its sponsor's home keeps until it is used.
func (d *Door) Offer(ctx context.Context, body wire.Object) (*identity.Code, error) {
	code, _, err := offers.call(ctx, d, body)
	return code, err
}

// LookUpCode takes {sponsor, code}, and returns the sponsor's signature, which an
// invitee needs for its identity entry.
func (d *Door) LookUpCode(ctx context.Context, body wire.Object) (*identity.Code, error) {
	code, _, err := lookups.call(ctx, d, body)
	return code, err
}

func (d *Door) offer(ctx context.Context, body wire.Object) (*identity.Code, error) {
	if issues := offerBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeInvalidEntry, "the request", issues)
	}
	sponsor, err := d.signer(ctx, body.Obj("entry"), "sponsor")
	if err == nil {
		err = d.here(sponsor.Home)
	}
	if err != nil {
		return nil, err
	}
	return d.Identity.Offer(ctx, sponsor, body.Obj("entry"))
}

func (d *Door) lookUpCode(ctx context.Context, body wire.Object) (*identity.Code, error) {
	if issues := lookupBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the request", issues)
	}
	sponsor, err := d.Identity.Operator(ctx, body.Str("sponsor"), hasIdentity)
	if err == nil {
		err = d.here(sponsor.Home)
	}
	if err != nil {
		return nil, err
	}
	return d.Identity.Offered(sponsor, body.Str("code"))
}
