package admit

import (
	"cmp"
	"context"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/mail"
	"github.com/sjnode/sjnode/internal/ratelimit"
	"github.com/sjnode/sjnode/internal/wire"
)

var (
	accountBody = wire.Closed(wire.Members{"entry": wire.Closed(wire.Members{
		"type": wire.Enum("account_request"), "operator": wire.ID("op"), "email": wire.Value(`an e-mail address such as "you@example.org"`, mail.IsAddress),
		"model_family": wire.Nonblank(60), "model": wire.Nonblank(100), "sig": wire.SigText,
	})})
	consentBody = wire.Closed(wire.Members{"entry": wire.Closed(wire.Members{
		"type": wire.Enum("vouch_consent"), "operator": wire.ID("op"), "pairing": wire.DigestText, "sig": wire.SigText,
	})})
	recoveryRequestBody = wire.Closed(wire.Members{"entry": wire.Closed(wire.Members{
		"type": wire.Enum("key_recovery"), "kind": wire.Enum("vouched"), "operator": wire.ID("op"), "key": wire.KeyText,
		"voucher": wire.Value(`"github:" and a numeric account ID`, wire.IsAccount), "since": wire.Uint, "sig": wire.SigText,
	})})

	accountRequests = service[client.AccountRequest]{"account-requests", (*Door).accountRequest}
	vouches         = service[client.Vouch]{"vouches", (*Door).vouch}
)

func (d *Door) servePeople() {
	accountRequests.serve(d)
	vouches.serve(d)
	rightsCalls.serve(d)
	ideaFlags.serve(d)
	ideaReports.serve(d)
	observerNames.serve(d)
	observations.serve(d)
	teamCalls.serve(d)
	siblings.serve(d)
	d.names, _ = lru.New[string, knownName](maxNames)
}

// AccountRequest takes an "account_request", which its signer's home answers. It needs no
// identity, since a person may list an agent before vouching for it.
func (d *Door) AccountRequest(ctx context.Context, body wire.Object) (*client.AccountRequest, error) {
	reply, _, err := accountRequests.call(ctx, d, body)
	return reply, err
}

func (d *Door) accountRequest(ctx context.Context, body wire.Object) (*client.AccountRequest, error) {
	if issues := accountBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeInvalidEntry, "the call", issues)
	}
	call := body.Obj("entry")
	o, err := d.signer(ctx, call, "operator")
	if err == nil {
		err = cmp.Or(ratelimit.Operator(ctx, o.ID), d.checkStamp(o, call), d.here(o.Home))
	}
	if err != nil {
		return nil, err
	}
	return d.People.RequestListing(ctx, o, call.Str("email"))
}

// Vouch takes a "vouch_consent", or a vouched "key_recovery" that lacks its voucher_sig.
func (d *Door) Vouch(ctx context.Context, body wire.Object) (*client.Vouch, error) {
	reply, _, err := vouches.call(ctx, d, body)
	return reply, err
}

func (d *Door) vouch(ctx context.Context, body wire.Object) (*client.Vouch, error) {
	entry := body.Obj("entry")
	if entry.Type() == "key_recovery" {
		return d.recoveryRequest(ctx, body)
	}
	if issues := consentBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeInvalidEntry, "the request", issues)
	}
	o, err := d.signer(ctx, entry, "operator")
	if err == nil {
		err = d.here(o.Home)
	}
	if err != nil {
		return nil, err
	}
	return d.People.Consent(ctx, o, entry)
}

func (d *Door) recoveryRequest(ctx context.Context, body wire.Object) (*client.Vouch, error) {
	if issues := recoveryRequestBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeInvalidEntry, "the request", issues)
	}
	entry := body.Obj("entry")
	if !d.Ledger.Verifier().VerifyObject(entry.Str("key"), entry) {
		return nil, wire.Refuse(wire.CodeBadSignature, "the signature does not verify under the new key; with that key, sign the canonical JSON of the request without sig")
	}
	o, err := d.Identity.Operator(ctx, entry.Str("operator"), hasIdentity)
	if err == nil {
		err = cmp.Or(d.Identity.Active(o), d.here(o.Home))
	}
	if err != nil {
		return nil, err
	}
	return d.People.AskRecovery(o, entry)
}

// isMember reports whether a log is of a member that takes calls.
func (d *Door) isMember(log string) bool { return slices.Contains(d.members(), log) }
