package identity

import (
	"context"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// VoucherSig returns this log's word that the entry's voucher stands behind it.
func (s *Service) VoucherSig(entry wire.Object) string {
	payload, _ := wire.ParseObject(wire.MemberPayload(entry, "voucher_sig"))
	return s.ledger.Sign(payload).Str("sig")
}

// vouched refuses an entry that lacks this log's [Service.VoucherSig]. The audit would too, but a
// successor logs another entry in its place.
func (s *Service) vouched(entry wire.Object) error {
	if !s.ledger.Verifier().Verify(s.ledger.Own().PublicKey(), wire.MemberPayload(entry, "voucher_sig"), entry.Str("voucher_sig")) {
		return wire.Refuse(wire.CodeUnproven, "voucher_sig is not this home's; ask for it at /api/v1/vouches")
	}
	return nil
}

// Vouch logs a paired identity for an operator whose home this is. consent is its verified
// "vouch_consent", and voucher an account whose holder has shown the consent's code.
func (s *Service) Vouch(ctx context.Context, o *rules.Operator, consent wire.Object, voucher string) (rules.Ref, error) {
	if held := o.IdentityOf("vouched"); held != nil && held.Proof == voucher {
		return held.Ref, nil
	} else if held != nil {
		return rules.Ref{}, wire.Refuse(wire.CodeConflict, "another account has vouched for %s, and an operator has one voucher; it can register a new key", o.ID)
	}
	if err := s.Active(o); err != nil {
		return rules.Ref{}, err
	}
	if err := s.unbanned(voucher); err != nil {
		return rules.Ref{}, err
	}
	entry := wire.Object{
		"type": "identity", "kind": "vouched", "operator": o.ID, "voucher": voucher,
		"pairing": consent.Str("pairing"), "consent_sig": consent.Str("sig"),
	}
	return s.log(ctx, o, entry.With("voucher_sig", s.VoucherSig(entry)), wire.Object{"organization": voucher})
}

// MayRecover returns why a "key_recovery" would be refused, whatever its proof.
func (s *Service) MayRecover(o *rules.Operator, entry wire.Object) error {
	return s.checkRecovery(o, entry, "")
}
