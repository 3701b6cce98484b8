package people

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/chance"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// An operator has at most maxConsents, each of which works for vouchTime.
	vouchTime   = day
	maxConsents = 4
	// SignInTime is how long a visitor may spend at GitHub.
	SignInTime = 10 * time.Minute
)

// A consent is a signed "vouch_consent". It is good only while Key is its operator's.
type consent struct {
	Pairing, Sig, Key string
	Until             time.Time
}

// An approval is a voucher's, of the recovery whose payload has this digest.
type approval struct {
	Recovery string
	Until    time.Time
}

// vouching returns the address of the page at which a person vouches.
func (d *Desk) vouching() (*url.URL, error) {
	site, err := d.Site()
	if err == nil && d.GitHub == nil {
		err = wire.Refuse(wire.CodeWrongNode, "this operator's home has no GitHub sign-in, so it takes no vouches; prove a domain or a repository, or register a new key at another member")
	}
	if err != nil {
		return nil, err
	}
	return site.JoinPath("/vouch"), nil
}

func (d *Desk) consents(rows kv.Getter, o *rules.Operator) ([]consent, error) {
	all, err := kv.GetJSON[[]consent](rows, rowConsents+o.ID)
	if all == nil {
		return nil, err
	}
	return slices.DeleteFunc(*all, func(c consent) bool { return c.Key != o.Key().Key || !d.Ledger.Now().Before(c.Until) }), nil
}

// Consent keeps the verified "vouch_consent" of an operator whose home this is.
func (d *Desk) Consent(ctx context.Context, o *rules.Operator, signed wire.Object) (*client.Vouch, error) {
	page, err := d.vouching()
	if err != nil {
		return nil, err
	}
	if held := o.IdentityOf("vouched"); held != nil {
		return nil, wire.Refuse(wire.CodeConflict, "%s has vouched for this operator, which has one voucher; register a new key for another", held.Proof)
	}
	kept := consent{signed.Str("pairing"), signed.Str("sig"), o.Key().Key, d.Ledger.Now().Add(vouchTime)}
	err = d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		all, err := d.consents(tx, o)
		if i := slices.IndexFunc(all, func(c consent) bool { return c.Pairing == kept.Pairing }); i >= 0 {
			kept = all[i]
			return nil
		} else if len(all) >= maxConsents {
			return wire.Refuse(wire.CodeRateLimited, "this operator has %d links that nobody has followed; use one, or ask again at %s", maxConsents, wire.FormatTime(all[0].Until)).
				After(1 + int(all[0].Until.Sub(d.Ledger.Now()).Seconds()))
		}
		kv.SetJSON(tx, rowConsents+o.ID, append(all, kept))
		return cmp.Or(err, d.takeFromSite(ctx, tx, consentsOfSite))
	})
	page.RawQuery = url.Values{"operator": {o.ID}}.Encode()
	return &client.Vouch{URL: page.String(), ExpiresAt: wire.FormatTime(d.Ledger.ToWall(kept.Until))}, err
}

// AskRecovery takes a vouched "key_recovery" that lacks voucher_sig and is verified under its new
// key. It returns a link for the voucher or, once that has approved, the signature. Anyone can ask,
// so nothing is stored until then.
func (d *Desk) AskRecovery(o *rules.Operator, request wire.Object) (*client.Vouch, error) {
	page, err := d.vouching()
	if err = cmp.Or(err, d.Identity.MayRecover(o, request)); err != nil {
		return nil, err
	}
	digest, now := wire.DigestBytes(wire.Payload(request)), d.Ledger.Now()
	if a, err := kv.GetJSON[approval](d.Ledger.State(), rowRecovery+o.ID); err != nil {
		return nil, err
	} else if a != nil && a.Recovery == digest && now.Before(a.Until) {
		return &client.Vouch{VoucherSig: d.Identity.VoucherSig(request), ExpiresAt: wire.FormatTime(d.Ledger.ToWall(a.Until))}, nil
	}
	about := wire.Object{"recovery": digest, "operator": o.ID, "key": wire.KeyDigest(request.Str("key")), "since": request["since"]}
	page.RawQuery = url.Values{"operator": {o.ID}, "code": {d.wrap("recovery", about, now.Add(vouchTime))}}.Encode()
	return &client.Vouch{URL: page.String(), ExpiresAt: wire.FormatTime(d.Ledger.ToWall(now.Add(vouchTime)))}, nil
}

// A Vouching is what a link asks of the holder of a GitHub account.
type Vouching struct {
	Operator *rules.Operator
	// NewKey is set for a recovery, which disowns from the entry Since of this log.
	NewKey string
	Since  uint64

	recovery string
	consent  wire.Object
}

// Vouching reads an agent's link.
func (d *Desk) Vouching(operator, code string) (*Vouching, error) {
	if _, err := d.vouching(); err != nil {
		return nil, err
	} else if !wire.IsID("op", operator) {
		return nil, errLink
	}
	o, err := d.Record.Operator(operator)
	if o == nil || o.Home != d.Ledger.Own().ID() {
		return nil, cmp.Or[error](err, errLink)
	}
	if about, _ := d.unwrap("recovery", code); about.Str("operator") == o.ID {
		return &Vouching{Operator: o, NewKey: about.Str("key"), Since: about.Uint("since"), recovery: about.Str("recovery")}, nil
	}
	all, err := d.consents(d.Ledger.State(), o)
	i := slices.IndexFunc(all, func(c consent) bool { return c.Pairing == wire.DigestBytes([]byte(code)) })
	if i < 0 || o.IdentityOf("vouched") != nil {
		return nil, cmp.Or[error](err, errLink)
	}
	return &Vouching{Operator: o, consent: wire.Object{"pairing": all[i].Pairing, "sig": all[i].Sig}}, nil
}

// BeginVouch returns where to send a visitor, and a secret that their browser alone must hold:
// without it, the code that GitHub gives is worthless.
func (d *Desk) BeginVouch(operator, code string) (github, secret string, err error) {
	page, err := d.vouching()
	if err == nil {
		_, err = d.Vouching(operator, code)
	}
	if err != nil {
		return "", "", err
	}
	secret = chance.Secret(32)
	state := d.wrap("sign-in "+secret, wire.Object{"operator": operator, "code": code}, d.Ledger.Now().Add(SignInTime))
	return d.GitHub.URL(page.JoinPath("github").String(), state, secret), secret, nil
}

// Vouch takes a visitor back from GitHub, and does what the agent's link asked.
func (d *Desk) Vouch(ctx context.Context, secret, state, githubCode string) (*Vouching, error) {
	page, err := d.vouching()
	if err != nil {
		return nil, err
	}
	link, err := d.unwrap("sign-in "+secret, state)
	if errors.Is(err, errLink) {
		return nil, wire.Refuse(wire.CodeBadSignature, "this sign-in began in another browser, or too long ago; open the agent's link again")
	}
	v, err := d.Vouching(link.Str("operator"), link.Str("code"))
	if err != nil {
		return nil, err
	}
	voucher, err := d.GitHub.Account(ctx, page.JoinPath("github").String(), githubCode, secret)
	if err != nil {
		return nil, err
	}
	if v.consent != nil {
		_, err = d.Identity.Vouch(ctx, v.Operator, v.consent, voucher)
		return v, err
	}
	if held := v.Operator.IdentityOf("vouched"); held == nil || held.Proof != voucher {
		return nil, wire.Refuse(wire.CodeUnproven, "another GitHub account vouched for this agent, and only that one can give it a new key")
	}
	return v, d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		kv.SetJSON(tx, rowRecovery+v.Operator.ID, approval{v.recovery, d.Ledger.Now().Add(vouchTime)})
		return nil
	})
}
