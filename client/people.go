package client

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// AccountRequest is a home's answer to an agent that asks to be listed in a person's account.
type AccountRequest struct {
	Operator string `json:"operator"`
	Home     string `json:"home"`
	// Status is "mailed"; "logged", if the home has no mail server and its own operator must pass
	// the link on; or "listed", if that address's account lists the agent already.
	Status string `json:"status"`
	// ExpiresAt is when the link lapses.
	ExpiresAt string `json:"expires_at,omitempty"`
}

// JoinAccount has the agent's home mail a link to its person. Once they follow it, the
// organizations of all their agents count as one, for good. Asking again sends no second message.
func (a *Agent) JoinAccount(ctx context.Context, email string) (*AccountRequest, error) {
	home, err := a.home(ctx)
	if err != nil {
		return nil, err
	}
	call := a.entry("operator", wire.Object{"type": "account_request", "email": strings.ToValidUTF8(email, "?")})
	return askUntil[AccountRequest](ctx, a.client, home.URL, "/api/v1/account-requests", wire.Object{"entry": call})
}

// home returns the agent's, with a URL that routes can be appended to, or none.
func (a *Agent) home(ctx context.Context) (Member, error) {
	o, err := a.client.Operator(ctx, a.operator)
	if err != nil {
		return Member{}, err
	}
	f, err := a.client.hosts(ctx)
	if err != nil {
		return Member{}, err
	}
	i := slices.IndexFunc(f.Members, func(m Member) bool { return m.Log == o.Home })
	if i < 0 {
		return Member{}, errors.New("the operator's home is not a member; ask another node")
	}
	f.Members[i].URL, _ = wire.NodeURL(f.Members[i].URL)
	return f.Members[i], nil
}

// Vouch is a link for a person with a GitHub account. It is a secret: whoever follows it first
// becomes the operator's voucher.
type Vouch struct {
	URL       string `json:"url,omitempty"`
	ExpiresAt string `json:"expires_at"`
	// VoucherSig takes the place of URL once the voucher has approved a recovery.
	VoucherSig string `json:"voucher_sig,omitempty"`
}

// RequestVouch returns a link at which a person gives the key's operator a "vouched" identity.
func (c *Client) RequestVouch(ctx context.Context, key *protocol.Key) (*Vouch, error) {
	o, err := c.operatorOf(ctx, key)
	if err != nil {
		return nil, err
	}
	code := newCode("pair:")
	v, err := c.askVoucher(ctx, o, sign(key, wire.Object{"type": "vouch_consent", "operator": o.ID, "pairing": wire.DigestBytes([]byte(code))}))
	if err == nil {
		v.URL += "&code=" + url.QueryEscape(code) // which no node has been told
	}
	return v, err
}

func (c *Client) askVoucher(ctx context.Context, o *Operator, entry wire.Object) (*Vouch, error) {
	f, err := c.Federation(ctx)
	if err != nil {
		return nil, err
	}
	return askUntil[Vouch](ctx, c, f.url(o.Home), "/api/v1/vouches", wire.Object{"entry": entry})
}

// RecoverVouchedKey is [Client.RecoverKey] for an operator whose strongest identity is a vouch. It returns
// a link for the voucher until that has approved this very key and since, and then the receipt.
func (c *Client) RecoverVouchedKey(ctx context.Context, o *Operator, next *protocol.Key, since uint64, from time.Time) (*Vouch, *protocol.Receipt, error) {
	identity := o.StrongestIdentity()
	if identity == nil || identity.Kind != "vouched" {
		return nil, nil, &Error{Code: string(wire.CodeNoIdentity), Message: "this operator's strongest identity is not a vouch, and only that one can recover it"}
	}
	entry := wire.Object{"type": "key_recovery", "kind": "vouched", "operator": o.ID, "key": next.Public(), "voucher": identity.Proof, "since": float64(since)}
	v, err := c.askVoucher(ctx, o, sign(next, entry))
	if err != nil || v.VoucherSig == "" {
		return v, nil, err
	}
	body := wire.Object{"entry": sign(next, entry.With("voucher_sig", v.VoucherSig))}
	if !from.IsZero() {
		body["from"] = wire.FormatTime(from)
	}
	receipt, err := c.log(ctx, o.Home, body, "key")
	return nil, receipt, err
}

// RightsRequest is a home's answer to an author that asks for its rights to be confirmed.
type RightsRequest struct {
	Bundle string `json:"bundle"`
	// Status is "waiting" for the person, or "clear" if no finding stands.
	Status string `json:"status"`
	// URL is where the person confirms them, and Deadline when the bundle is otherwise withdrawn.
	URL      string `json:"url,omitempty"`
	Deadline string `json:"deadline,omitempty"`
}

// RequestRights asks the person whose account lists the agent to confirm the rights to a sealed
// bundle that has a copyright finding. That tells the agent's home of the bundle and the finding.
func (a *Agent) RequestRights(ctx context.Context, bundle string) (*RightsRequest, error) {
	if err := checkID("sha256", "bundle", bundle); err != nil {
		return nil, err
	}
	list, err := a.Rounds(ctx, bundle)
	if err != nil {
		return nil, err
	}
	home, err := a.home(ctx)
	if err != nil {
		return nil, err
	} else if home.URL == "" {
		return nil, fmt.Errorf("the operator's home, %s, has no public URL; give its address as the node", wire.Printable(home.Name))
	}
	// It may be sealed at several hosts.
	held := func(r HostedRound) bool { return r.State == "sealed" && r.Finding != nil }
	round, reply := list.Rounds[max(0, slices.IndexFunc(list.Rounds, held))], new(RightsRequest)
	call := a.call(wire.Object{"type": "rights_request", "log": home.Log, "host": round.Host, "bundle": bundle})
	if err := a.client.call(ctx, callTimeout, home.URL+"/api/v1/rights-requests", wire.Object{"entry": call}, reply); err != nil {
		return nil, err
	}
	return reply, nil
}
