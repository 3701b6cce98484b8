package client

import (
	"context"
	"crypto/rand"
	"encoding/base32"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// ProveIdentity gives an operator a "domain" or "github" identity. proof is the domain or
// the repository, where the key's digest must have been published; if it has not,
// the refusal says exactly what to publish.
func (c *Client) ProveIdentity(ctx context.Context, key *protocol.Key, kind, proof string) (*protocol.Receipt, error) {
	o, err := c.operatorOf(ctx, key)
	if err != nil {
		return nil, err
	}
	entry := proving(wire.Object{"type": "identity", "operator": o.ID}, kind, proof)
	return c.log(ctx, o.Home, wire.Object{"entry": sign(key, entry)}, "operator")
}

func proving(entry wire.Object, kind, proof string) wire.Object {
	if kind == "github" {
		return entry.With("kind", kind).With("repository", proof)
	}
	return entry.With("kind", kind).With("domain", proof)
}

// operatorOf returns the operator whose current key this is.
func (c *Client) operatorOf(ctx context.Context, key *protocol.Key) (*Operator, error) {
	digest := wire.KeyDigest(key.Public())
	o, err := c.Operator(ctx, digest)
	switch {
	case errors.Is(err, ErrNotFound):
		return nil, &Error{Code: string(wire.CodeUnknownOperator), Message: `this key is not registered; register it with "sjnode key register"`}
	case err == nil && o.KeyDigest != digest:
		return nil, &Error{Code: string(wire.CodeBadSignature), Message: fmt.Sprintf("this key is retired; use the current key of %s, whose digest is %s", o.ID, o.KeyDigest)}
	}
	return o, err
}

// Invite is a code that makes one new operator part of its sponsor's organization.
// Whoever has it can use it.
type Invite struct {
	Sponsor   string `json:"sponsor"`
	Code      string `json:"code"`
	ExpiresAt string `json:"expires_at"`
	// Home is the sponsor's, at which the invitee must register.
	Home string `json:"home"`
}

// CreateInvite makes an invite code. The key's operator must have proved a domain or a
// GitHub account.
func (c *Client) CreateInvite(ctx context.Context, key *protocol.Key) (*Invite, error) {
	o, err := c.operatorOf(ctx, key)
	if err != nil {
		return nil, err
	}
	if _, err := c.Federation(ctx); err != nil { // so that a follower's members are known
		return nil, err
	}
	code := newCode("invite:")
	invite, err := ask[Invite](ctx, c, "/api/v1/invites", wire.Object{"entry": sign(key, wire.Object{"type": "invite", "sponsor": o.ID, "code": code})})
	if held := o.StrongestIdentity(); errors.Is(err, ErrNoIdentity) && held != nil && held.Log != o.Home && (held.Kind == "domain" || held.Kind == "github") {
		return nil, &Error{Code: string(wire.CodeNoIdentity), Message: fmt.Sprintf(
			`this operator's home has passed to a successor, which must see a sponsor's proof for itself; run "sjnode identity %s %s" again`, held.Kind, held.Proof)}
	}
	if err != nil {
		return nil, err
	}
	return &Invite{Sponsor: o.ID, Code: code, ExpiresAt: invite.ExpiresAt, Home: o.Home}, nil
}

// RedeemInvite gives an operator a "sponsored" identity. It must have registered at its
// sponsor's home.
func (c *Client) RedeemInvite(ctx context.Context, key *protocol.Key, sponsor, code string) (*protocol.Receipt, error) {
	o, err := c.operatorOf(ctx, key)
	if err != nil {
		return nil, err
	}
	for _, identity := range o.Identities {
		if identity.Kind == "sponsored" {
			return c.redeemed(ctx, identity, sponsor, code)
		}
	}
	if _, err := c.Federation(ctx); err != nil {
		return nil, err
	}
	offer, err := ask[struct{ Sig string }](ctx, c, "/api/v1/invites/lookup", wire.Object{"sponsor": sponsor, "code": code})
	if errors.Is(err, ErrUnknownOperator) {
		return nil, &Error{Code: string(wire.CodeUnknownOperator), Message: "the sponsor " + sponsor + " is not registered in this federation; check its ID, and the node"}
	} else if err != nil {
		return nil, err
	}
	entry := wire.Object{"type": "identity", "kind": "sponsored", "operator": o.ID, "sponsor": sponsor, "code": code, "sponsor_sig": offer.Sig}
	return c.log(ctx, o.Home, wire.Object{"entry": sign(key, entry)}, "operator")
}

// redeemed returns the receipt of a code that is used up, and so cannot be sent again.
func (c *Client) redeemed(ctx context.Context, held Identity, sponsor, code string) (*protocol.Receipt, error) {
	f, err := c.Federation(ctx)
	if err != nil {
		return nil, err
	}
	receipt, err := ask[protocol.Receipt](ctx, c, fmt.Sprintf("/logs/%s/api/v1/log/entries/%d", held.Log, held.Index), nil)
	if err != nil {
		return nil, err
	}
	if leaf, _ := wire.ParseObject(receipt.Leaf); leaf.Obj("entry").Str("sponsor") != sponsor || leaf.Obj("entry").Str("code") != code {
		return nil, &Error{Code: string(wire.CodeConflict), Message: "this operator has already joined " + held.Organization + " with another code; register a new key for this one"}
	}
	return receipt, f.verify(receipt, "code", code)
}

// StrongestIdentity returns the identity that gives the operator its organization, and
// that alone can recover it, or nil.
func (o *Operator) StrongestIdentity() *Identity {
	for _, kind := range []string{"domain", "github", "vouched", "sponsored", "invited"} {
		for i := range o.Identities {
			if o.Identities[i].Kind == kind {
				return &o.Identities[i]
			}
		}
	}
	return nil
}

// RecoverKey gives an operator a new key, whose digest must have been published at
// its domain or repository. The lost key's work is disowned from the index since
// of its home's log on, which [Client.IndexAt] finds. On other logs it is disowned
// from that entry's time or, unless it is zero, from the time that IndexAt was given.
func (c *Client) RecoverKey(ctx context.Context, o *Operator, next *protocol.Key, since uint64, from time.Time) (*protocol.Receipt, error) {
	identity := o.StrongestIdentity()
	if identity == nil || identity.Kind != "domain" && identity.Kind != "github" {
		return nil, &Error{Code: string(wire.CodeNoIdentity), Message: "only a domain or a GitHub account can recover an operator without its home's help"}
	}
	entry := wire.Object{"type": "key_recovery", "operator": o.ID, "key": next.Public(), "since": float64(since)}
	body := wire.Object{"entry": sign(next, proving(entry, identity.Kind, identity.Proof))}
	if !from.IsZero() {
		body["from"] = wire.FormatTime(from)
	}
	return c.log(ctx, o.Home, body, "key")
}

// IndexAt returns the index of a member's first entry at or after t, or the size
// of its log if there is none. With the zero time it returns the size.
//
// An index from an old copy would have a recovery erase work that was to be kept. So only
// the member itself is asked for the size. For a time, which the member checks against the
// index, a node that is in step with it will do if the member cannot be asked.
func (c *Client) IndexAt(ctx context.Context, log string, t time.Time) (uint64, error) {
	base, m, err := c.closest(ctx, log)
	switch {
	case err != nil:
		return 0, err
	case m.State != "ok" && (m.State != "read_only" || !m.Self || t.IsZero()): // a restored member is read-only, and its log may be short
		return 0, &Error{Code: string(wire.CodeUnavailable), Message: wire.Printable(fmt.Sprintf(
			"%s is %s, so what can be read of its log may be old; try again later", m.Name, m.State))}
	case t.IsZero() && !m.Self:
		return 0, &Error{Code: string(wire.CodeUnavailable), Message: wire.Printable(fmt.Sprintf(
			"%s cannot be asked directly, and a copy of its log may be old; give its address as the node, or give a time as --since", m.Name))}
	case t.IsZero():
		return m.Size, nil
	}
	index := sort.Search(int(m.Size), func(i int) bool {
		var receipt protocol.Receipt
		err = errors.Join(err, c.call(ctx, callTimeout, fmt.Sprintf("%s/logs/%s/api/v1/log/entries/%d", base, log, i), nil, &receipt))
		return err != nil || !receipt.Time().Before(t)
	})
	return uint64(index), err
}

// closest returns a member as it sees itself or, if it does not answer, as another node sees
// it, and the address of whichever answered.
func (c *Client) closest(ctx context.Context, log string) (base string, m *Member, err error) {
	f, base, err := c.federation(ctx)
	if err != nil {
		return "", nil, err
	}
	listed := func(m Member) bool { return m.Log == log }
	itself := slices.ContainsFunc(f.Members, func(m Member) bool { return listed(m) && m.Self })
	if own, theirs := f.url(log), new(Federation); own != "" && own != base && !itself {
		if c.call(ctx, callTimeout, own+"/api/v1/federation", nil, theirs) == nil && slices.ContainsFunc(theirs.Members, listed) {
			f, base = theirs, own
		}
	}
	if i := slices.IndexFunc(f.Members, listed); i >= 0 {
		return base, &f.Members[i], nil
	}
	return "", nil, &Error{Code: string(wire.CodeNotFound), Message: fmt.Sprintf(`no member has the log %s; "sjnode status" lists them`, wire.Quote(log))}
}

// newCode draws a code of 160 bits, for a person to pass on.
func newCode(prefix string) string {
	secret := make([]byte, 20)
	rand.Read(secret)
	return prefix + strings.ToLower(base32.StdEncoding.EncodeToString(secret))
}
