package people

import (
	"crypto/sha256"
	"encoding/base64"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/webauthn"

	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// BeginSignature returns the options that have one of a person's passkeys sign an object. The
// challenge is the object's hash, so nothing is kept: what is signed must be harmless to repeat.
func (d *Desk) BeginSignature(s *Session, unsigned wire.Object) (*protocol.CredentialAssertion, error) {
	options, _, err := d.challenge(s, unsigned)
	return options, err
}

func (d *Desk) challenge(s *Session, unsigned wire.Object) (*protocol.CredentialAssertion, *webauthn.SessionData, error) {
	party, err := d.party()
	if err != nil {
		return nil, nil, err
	}
	hash := sha256.Sum256(wire.Payload(unsigned))
	return party.BeginLogin(user{Person: s.Person}, webauthn.WithChallenge(hash[:]))
}

// Signed checks a browser's answer to [Desk.BeginSignature], for this site and as any auditor
// will. It returns the object with its "sig", and the passkey that made that.
func (d *Desk) Signed(s *Session, unsigned wire.Object, answer []byte) (signed wire.Object, key string, err error) {
	party, err := d.party()
	if err != nil {
		return nil, "", err
	}
	_, begun, err := d.challenge(s, unsigned)
	if err != nil {
		return nil, "", err
	}
	parsed, err := protocol.ParseCredentialRequestResponseBytes(answer)
	if err == nil {
		_, err = party.ValidateLogin(user{Person: s.Person}, *begun, parsed)
	}
	if err != nil {
		return nil, "", rejected(err)
	}
	raw, encode := parsed.Raw.AssertionResponse, base64.RawURLEncoding.EncodeToString
	sig := wire.Object{"authenticator_data": encode(raw.AuthenticatorData), "client_data_json": encode(raw.ClientDataJSON), "signature": encode(raw.Signature)}
	if key = s.passkey(parsed.RawID).Key; !wire.VerifyPasskey(key, wire.Payload(unsigned), sig) {
		return nil, "", wire.Refuse(wire.CodeBadSignature, "the passkey's answer is not in the form that the log takes; use another browser or passkey")
	}
	return unsigned.With("sig", sig), key, nil
}

// observe logs a person's passkey, unless the log has it. The first gives the person a public ID.
func (d *Desk) observe(tx *ledger.Tx, p *Person, key string) error {
	if holder, err := tx.Get(rowPasskey + key); err != nil {
		return err
	} else if string(holder) != p.Handle { // it was removed while the request was on its way
		return errUnknown
	}
	if p.Observer == "" {
		p.Observer = wire.ObserverID(key)
		tx.Set(rowObserver+p.Observer, []byte(p.Handle))
	}
	return d.Identity.LogPasskey(tx, p.Observer, key)
}
