package identity

import (
	"context"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A sponsor's unused invite codes, in one row of the state database.
const (
	rowCodes     = "identity/codes/" // the sponsor's hex
	maxOpenCodes = 20
	codeLifetime = 14 * 24 * time.Hour
)

// A Code is an invite code that its sponsor has signed, and nobody has used.
type Code struct {
	Code    string    `json:"code"`
	Sig     string    `json:"sig"`
	Key     string    `json:"key_digest"` // that signed it; a change of key cancels it
	Expires time.Time `json:"expires_at"`
}

func (s *Service) openCodes(rows kv.Getter, sponsor *rules.Operator) ([]Code, error) {
	codes, err := kv.GetJSON[[]Code](rows, rowCodes+wire.Hex(sponsor.ID))
	if codes == nil {
		return nil, err
	}
	return slices.DeleteFunc(*codes, func(c Code) bool { return c.Key != sponsor.Key().Key || s.ledger.Now().After(c.Expires) }), nil
}

// sponsorship returns the organization that a sponsor's invitees join. The audit
// wants its proof on this very log, so at a successor it must be proved anew.
func (s *Service) sponsorship(log audit.Reader, sponsor *rules.Operator) (string, error) {
	for _, kind := range []string{"domain", "github", "vouched"} {
		if held, err := identityOn(log, sponsor.ID, kind); err != nil {
			return "", err
		} else if held != nil {
			return held.Organization, s.Active(sponsor)
		}
	}
	return "", wire.Refuse(wire.CodeNoIdentity, `only an operator that has proved a domain or a GitHub account here can sponsor others; see "sjnode identity"`)
}

// Offer keeps a verified "invite" at its sponsor's home, until it is used.
func (s *Service) Offer(ctx context.Context, sponsor *rules.Operator, invite wire.Object) (*Code, error) {
	code := Code{invite.Str("code"), invite.Str("sig"), sponsor.Key().Key, s.ledger.Now().Add(codeLifetime).UTC().Truncate(time.Second)}
	return &code, s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		if _, err := s.sponsorship(tx.Audit(), sponsor); err != nil {
			return err
		}
		codes, err := s.openCodes(tx, sponsor)
		if i := slices.IndexFunc(codes, func(c Code) bool { return c.Code == code.Code }); i >= 0 {
			code = codes[i]
			return nil
		}
		if len(codes) >= maxOpenCodes {
			return wire.Refuse(wire.CodeRateLimited, "a sponsor may have %d unused codes; wait until one is used or lapses", maxOpenCodes)
		}
		kv.SetJSON(tx, rowCodes+wire.Hex(sponsor.ID), append(codes, code))
		return err
	})
}

// Offered returns one of a sponsor's open codes, to whoever knows it.
func (s *Service) Offered(sponsor *rules.Operator, code string) (*Code, error) {
	codes, err := s.openCodes(s.ledger.State(), sponsor)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(codes, func(c Code) bool { return c.Code == code }); i >= 0 {
		return &codes[i], nil
	}
	return nil, errNoCode()
}

func errNoCode() error {
	return wire.Refuse(wire.CodeNotFound, "that sponsor has no such code open: it was used, has lapsed, or was signed by an earlier key; ask the sponsor for a new one")
}

func (s *Service) redeem(ctx context.Context, o *rules.Operator, entry wire.Object) (rules.Ref, error) {
	sponsor, err := s.Operator(ctx, entry.Str("sponsor"), func(*rules.Operator) bool { return true })
	if err != nil {
		return rules.Ref{}, err
	}
	if sponsor.Home != o.Home {
		return rules.Ref{}, wire.Refuse(wire.CodeWrongNode, "an invitee must have its sponsor's home; make a new key, and register it at %s", s.Describe(sponsor.Home))
	}
	organization, err := s.sponsorship(s.ledger.Audit(o.Home), sponsor)
	if err == nil {
		err = s.unbanned(organization)
	}
	if err != nil {
		return rules.Ref{}, err
	}
	return s.decide(ctx, o, func(tx *ledger.Tx) (uint64, error) {
		codes, err := s.openCodes(tx, sponsor)
		if err != nil {
			return 0, err
		}
		i := slices.IndexFunc(codes, func(c Code) bool { return c.Code == entry.Str("code") })
		if i < 0 {
			return 0, errNoCode()
		}
		kv.SetJSON(tx, rowCodes+wire.Hex(sponsor.ID), slices.Delete(codes, i, i+1))
		return tx.Append(entry, wire.Object{"operator": o.ID, "organization": organization})
	})
}
