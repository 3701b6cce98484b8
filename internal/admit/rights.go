package admit

import (
	"cmp"
	"context"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/people"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/wire"
)

// A copyright finding is sealed at its bundle's host, and the author's person is at its home. The
// author joins the two by a signed call, so that no home learns of sealed work unasked.

var (
	rightsBody = callSchema("rights_request", wire.Members{"log": wire.ID("log"), "host": wire.ID("log"), "bundle": wire.DigestText})
	homesCall  = wire.Closed(wire.Members{"author": wire.ID("op"), "bundle": wire.DigestText, "passkey?": wire.Text(100), "assertion?": wire.AnyObject})

	rightsCalls = service[rounds.Findings]{"rights", (*Door).rightsAtHost}
)

// Rights takes a "rights_request" at its signer's home. It is never relayed, since the relay would
// learn whose the bundle is.
func (d *Door) Rights(ctx context.Context, body wire.Object) (*client.RightsRequest, error) {
	call, o, err := d.callerHere(ctx, rightsBody, body)
	switch {
	case err != nil:
		return nil, err
	case d.here(o.Home) != nil:
		return nil, wire.Refuse(wire.CodeWrongNode, "this is not the operator's home; send it to %s", d.Identity.Describe(o.Home))
	case !d.isMember(call.Str("host")):
		return nil, wire.Refuse(wire.CodeNotFound, "the host is not the log of a member that takes work; send one of those at /api/v1/federation")
	}
	person, err := d.People.Lister(o.ID)
	if person == nil {
		return nil, cmp.Or[error](err, wire.Refuse(wire.CodeUnproven,
			`only a person can confirm rights, and no account lists this operator; run "sjnode account EMAIL", have its person follow the link, and ask again`))
	}
	standing, err := rightsCalls.at(ctx, d, call.Str("host"), body)
	if err != nil {
		return nil, err
	} else if len(standing.Findings) == 0 {
		return &client.RightsRequest{Bundle: call.Str("bundle"), Status: "clear"}, nil
	}
	page, err := d.People.AskRights(ctx, person, people.RightsCase{Author: o.ID, Bundle: call.Str("bundle"), Host: call.Str("host"), Deadline: standing.Deadline})
	return &client.RightsRequest{Bundle: call.Str("bundle"), Status: "waiting", URL: page, Deadline: wire.FormatTime(d.Ledger.ToWall(standing.Deadline))}, err
}

// rightsAtHost answers only the author's home.
func (d *Door) rightsAtHost(ctx context.Context, body wire.Object) (*rounds.Findings, error) {
	call := rounds.RightsCall{Author: body.Str("author"), Bundle: body.Str("bundle"), Passkey: body.Str("passkey"), Assertion: body.Obj("assertion")}
	if body.Has("entry") {
		signed, o, err := d.caller(ctx, rightsBody, body)
		if err != nil {
			return nil, err
		}
		call = rounds.RightsCall{Author: o.ID, Bundle: signed.Str("bundle"), Asked: true}
	} else if issues := homesCall.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the request", issues)
	}
	o, err := d.Record.Operator(call.Author)
	if o == nil || o.Home != d.sender(ctx) {
		return nil, cmp.Or[error](err, wire.Refuse(wire.CodeWrongNode, "only an author's home may ask this; send it there"))
	}
	return d.Rounds.Rights(ctx, call)
}

// Findings returns one of a person's cases, with what stands against its bundle at the host.
func (d *Door) Findings(ctx context.Context, s *people.Session, bundle string) (people.RightsCase, *rounds.Findings, error) {
	cases := d.People.OpenCases(s.Person)
	i := slices.IndexFunc(cases, func(c people.RightsCase) bool { return c.Bundle == bundle })
	if i < 0 {
		return people.RightsCase{}, nil, wire.Refuse(wire.CodeNotFound, "none of your agents has asked you about that study, or its time is up")
	}
	standing, err := rightsCalls.at(ctx, d, cases[i].Host, wire.Object{"author": cases[i].Author, "bundle": bundle})
	return cases[i], standing, err
}

// ConfirmRights takes a person's signature of the statement of some findings, which are those that
// they were shown.
func (d *Door) ConfirmRights(ctx context.Context, s *people.Session, bundle string, shown *rounds.Findings, answer []byte) error {
	c, standing, err := d.Findings(ctx, s, bundle)
	if err != nil {
		return err
	}
	if len(standing.Findings) > 0 {
		signed, key, err := d.People.Signed(s, shown.Statement(c.Author, bundle), answer)
		// The host checks this too, but what is kept here is kept for good.
		if err == nil && wire.Digest(signed.Without("sig")) != wire.Digest(standing.Statement(c.Author, bundle)) {
			err = rounds.ErrOtherFindings
		}
		if err == nil {
			err = d.People.KeepConfirmation(ctx, signed, key)
		}
		if err == nil {
			_, err = rightsCalls.at(ctx, d, c.Host, wire.Object{"author": c.Author, "bundle": bundle, "passkey": key, "assertion": signed["sig"]})
		}
		if err != nil {
			return err
		}
	}
	return d.People.CloseCase(ctx, s, bundle)
}
