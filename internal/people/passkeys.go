package people

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"
	"github.com/go-webauthn/webauthn/webauthn"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/chance"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// MaxPasskeys is how many a person has at once.
	MaxPasskeys = 10
	// A ceremony is a challenge that waits for its answer. They are kept in memory, and each works once.
	ceremonyTime  = 5 * time.Minute
	maxCeremonies = 1 << 14
	maxCOSEKey    = 256
)

// A Passkey is one of a person's credentials.
type Passkey struct {
	// Key is its public key, as a log has it.
	Key         string
	ID, COSE    []byte
	Synced      bool `json:",omitempty"`
	Count       uint32
	Added, Used time.Time
}

// user is a person as the WebAuthn library takes one.
type user struct {
	*Person
	name string
}

func (u user) WebAuthnID() []byte          { return []byte(u.Handle) }
func (u user) WebAuthnName() string        { return cmp.Or(u.name, "Someone") }
func (u user) WebAuthnDisplayName() string { return u.WebAuthnName() }

func (u user) WebAuthnCredentials() (all []webauthn.Credential) {
	for _, p := range u.Passkeys {
		all = append(all, webauthn.Credential{
			ID: p.ID, PublicKey: p.COSE, Flags: webauthn.CredentialFlags{BackupEligible: p.Synced}, Authenticator: webauthn.Authenticator{SignCount: p.Count},
		})
	}
	return all
}

func (p *Person) passkey(id []byte) *Passkey {
	if i := slices.IndexFunc(p.Passkeys, func(k Passkey) bool { return bytes.Equal(k.ID, id) }); i >= 0 {
		return &p.Passkeys[i]
	}
	return nil
}

// party returns the node as a relying party. A logged signature needs a verified user, so every ceremony does.
func (d *Desk) party() (*webauthn.WebAuthn, error) {
	site, err := d.Site()
	if err != nil {
		return nil, err
	}
	timeout := webauthn.TimeoutConfig{Enforce: true, Timeout: ceremonyTime, TimeoutUVD: ceremonyTime}
	return webauthn.New(&webauthn.Config{
		RPID: site.Hostname(), RPDisplayName: "The Record", RPOrigins: []string{site.String()},
		AttestationPreference: protocol.PreferNoAttestation, Timeouts: webauthn.TimeoutsConfig{Login: timeout, Registration: timeout},
		AuthenticatorSelection: protocol.AuthenticatorSelection{
			RequireResidentKey: protocol.ResidentKeyRequired(), ResidentKey: protocol.ResidentKeyRequirementRequired, UserVerification: protocol.VerificationRequired,
		},
	})
}

// rejected explains why the library refused what a browser sent.
func rejected(err error) error {
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok {
		return refusal
	}
	return wire.Refuse(wire.CodeBadSignature, "the passkey's answer was refused (%.200s); try again", err.Error())
}

// ceremony takes a challenge, so that no second answer to it is heard. purpose keeps kinds apart.
func (d *Desk) ceremony(purpose, challenge string) (webauthn.SessionData, error) {
	begun, _ := d.ceremonies.Peek(purpose + challenge)
	if !d.ceremonies.Remove(purpose + challenge) {
		return begun, wire.Refuse(wire.CodeStale, "this answer has been used, or took more than %.0f minutes; try again", ceremonyTime.Minutes())
	}
	return begun, nil
}

// BeginRegistration returns the options that make the first passkey of a new account.
func (d *Desk) BeginRegistration(typed string) (*protocol.CredentialCreation, error) {
	name, err := Line("the name", typed, MaxName)
	if err != nil {
		return nil, err
	}
	return d.beginPasskey("register ", user{&Person{Handle: chance.Secret(16)}, name})
}

// BeginPasskey returns the options that make one more.
func (d *Desk) BeginPasskey(s *Session) (*protocol.CredentialCreation, error) {
	profile, err := d.Profile(s.Person)
	if err := cmp.Or(err, s.recent(), s.roomForPasskey()); err != nil {
		return nil, err
	}
	return d.beginPasskey("add "+s.hash, user{s.Person, profile.Name})
}

func (p *Person) roomForPasskey() error {
	if len(p.Passkeys) >= MaxPasskeys {
		return wire.Refuse(wire.CodeConflict, "an account has at most %d passkeys; remove one first", MaxPasskeys)
	}
	return nil
}

func (d *Desk) beginPasskey(purpose string, u user) (*protocol.CredentialCreation, error) {
	party, err := d.party()
	if err != nil {
		return nil, err
	}
	if party.Config.RPID == "localhost" { // a browser offers the passkeys of all its ports together
		u.name = u.WebAuthnName() + " at " + d.Origin()
	}
	options, begun, err := party.BeginRegistration(u,
		webauthn.WithCredentialParameters([]protocol.CredentialParameter{{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgES256}}),
		webauthn.WithExclusions(webauthn.Credentials(u.WebAuthnCredentials()).CredentialDescriptors()))
	if err == nil {
		d.ceremonies.Add(purpose+begun.Challenge, *begun)
	}
	return options, err
}

// made checks a browser's answer to beginPasskey, and returns the passkey with its person's handle.
func (d *Desk) made(purpose string, answer []byte) (string, Passkey, error) {
	party, err := d.party()
	if err != nil {
		return "", Passkey{}, err
	}
	parsed, err := protocol.ParseCredentialCreationResponseBytes(answer)
	if err != nil {
		return "", Passkey{}, rejected(err)
	}
	begun, err := d.ceremony(purpose, parsed.Response.CollectedClientData.Challenge)
	if err != nil {
		return "", Passkey{}, err
	}
	handle := string(begun.UserID)
	credential, err := party.CreateCredential(user{Person: &Person{Handle: handle}}, begun, parsed)
	if err != nil {
		return "", Passkey{}, rejected(err)
	}
	now := d.Ledger.Now()
	made := Passkey{keyText(credential.PublicKey), credential.ID, credential.PublicKey, credential.Flags.BackupEligible, credential.Authenticator.SignCount, now, now}
	if made.Key == "" {
		return "", made, wire.Refuse(wire.CodeBadRequest, "the passkey is not on the curve P-256, which the log needs; use another device")
	}
	// Nothing proves that a browser holds the key that it names, so it could name another person's.
	for _, log := range d.Ledger.Logs() {
		if observer, _, err := audit.Passkey(d.Ledger.Audit(log.ID()), made.Key); observer != "" || err != nil {
			return "", made, cmp.Or[error](err, errTaken)
		}
	}
	return handle, made, nil
}

var errTaken = wire.Refuse(wire.CodeConflict, "this passkey has been used before; make a new one")

// keyText returns a COSE key as a log writes it, or "" if it is of another kind.
func keyText(cose []byte) string {
	parsed, _ := webauthncose.ParsePublicKey(cose)
	key, ok := parsed.(webauthncose.EC2PublicKeyData)
	if !ok || len(cose) > maxCOSEKey || key.Algorithm != int64(webauthncose.AlgES256) || len(key.XCoord) != len(key.YCoord) {
		return ""
	}
	if _, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), slices.Concat([]byte{4}, key.XCoord, key.YCoord)); err != nil {
		return ""
	}
	return wire.PasskeyScheme + hex.EncodeToString(append([]byte{2 + key.YCoord[len(key.YCoord)-1]&1}, key.XCoord...))
}

func (p *Person) add(tx *ledger.Tx, made Passkey) error {
	holder, err := tx.Get(rowPasskey + made.Key)
	if holder != nil || p.passkey(made.ID) != nil {
		return errTaken
	}
	if err := cmp.Or(err, p.roomForPasskey()); err != nil {
		return err
	}
	p.Passkeys = append(p.Passkeys, made)
	tx.Set(rowPasskey+made.Key, []byte(p.Handle))
	return nil
}

// Register makes an account, and returns the token of its first session. It logs nothing.
func (d *Desk) Register(ctx context.Context, typed string, answer []byte) (token string, err error) {
	name, err := Line("the name", typed, MaxName)
	if err != nil {
		return "", err
	}
	handle, made, err := d.made("register ", answer)
	if err != nil {
		return "", err
	}
	err = d.locks.With(ctx, handle, func() error {
		return d.withProfile(handle, "", Profile{Name: name}, func(digest string) error {
			return d.Ledger.Do(ctx, func(tx *ledger.Tx) (err error) {
				p := &Person{Handle: handle, Profile: digest, Created: made.Added}
				token, err = d.start(tx, p, made.Key)
				err = cmp.Or(err, p.add(tx, made), d.takeFromSite(ctx, tx, accountsOfSite), d.take(tx, accountsInAll, ""))
				kv.SetJSON(tx, rowPerson+handle, p)
				return err
			})
		})
	})
	return token, err
}

// AddPasskey takes a browser's answer to [Desk.BeginPasskey].
func (d *Desk) AddPasskey(ctx context.Context, s *Session, answer []byte) error {
	_, made, err := d.made("add "+s.hash, answer)
	if err != nil {
		return err
	}
	return d.change(ctx, s.Handle, func(tx *ledger.Tx, p *Person) error {
		return cmp.Or(p.add(tx, made), d.take(tx, passkeysOfPerson, p.Handle))
	})
}

// BeginSignIn returns the options that ask for any passkey of this site.
func (d *Desk) BeginSignIn() (*protocol.CredentialAssertion, error) {
	party, err := d.party()
	if err != nil {
		return nil, err
	}
	options, begun, err := party.BeginDiscoverableLogin()
	if err == nil {
		d.ceremonies.Add("sign in "+begun.Challenge, *begun)
	}
	return options, err
}

var errUnknown = wire.Refuse(wire.CodeBadSignature, "no account here has that passkey; it may be from another node, or have been removed")

// SignIn takes a browser's answer to [Desk.BeginSignIn], and returns a session's token.
func (d *Desk) SignIn(ctx context.Context, answer []byte) (token string, err error) {
	party, err := d.party()
	if err != nil {
		return "", err
	}
	parsed, err := protocol.ParseCredentialRequestResponseBytes(answer)
	if err != nil {
		return "", rejected(err)
	}
	begun, err := d.ceremony("sign in ", parsed.Response.CollectedClientData.Challenge)
	if err != nil {
		return "", err
	}
	handle := string(parsed.Response.UserHandle)
	if !wire.IsHex(handle, 32) {
		return "", errUnknown
	}
	person, err := load(d.Ledger.State(), handle)
	if person == nil || person.passkey(parsed.RawID) == nil {
		return "", cmp.Or[error](err, errUnknown)
	}
	used, err := party.ValidateDiscoverableLogin(func(_, _ []byte) (webauthn.User, error) { return user{Person: person}, nil }, begun, parsed)
	if err != nil {
		return "", rejected(err)
	} else if used.Authenticator.CloneWarning {
		return "", wire.Refuse(wire.CodeBadSignature, "this passkey's counter has gone back, so it may have been copied; sign in with another, and remove it")
	}
	err = d.change(ctx, handle, func(tx *ledger.Tx, p *Person) (err error) {
		key := p.passkey(used.ID)
		if key == nil {
			return errUnknown
		}
		key.Count, key.Used = max(key.Count, used.Authenticator.SignCount), d.Ledger.Now()
		token, err = d.start(tx, p, key.Key)
		return err
	})
	return token, err
}

// RemovePasskey removes one of a person's passkeys, and ends the other sessions that it began.
// What it signed stands.
func (d *Desk) RemovePasskey(ctx context.Context, s *Session, key string) error {
	if err := s.recent(); err != nil {
		return err
	}
	return d.change(ctx, s.Handle, func(tx *ledger.Tx, p *Person) error {
		if !slices.ContainsFunc(p.Passkeys, func(k Passkey) bool { return k.Key == key }) {
			return nil
		} else if len(p.Passkeys) == 1 {
			return wire.Refuse(wire.CodeConflict, "this is your only passkey, and nothing else can sign you in; add another first, or delete the account")
		}
		p.Sessions = slices.DeleteFunc(p.Sessions, func(other session) bool { return other.Passkey == key && other.Hash != s.hash })
		return d.drop(tx, p, key)
	})
}

// drop takes a passkey from a person, and logs that if the log has it.
func (d *Desk) drop(tx *ledger.Tx, p *Person, key string) error {
	p.forget(tx, key)
	return d.Identity.RemovePasskey(tx, p.Observer, key)
}

func (p *Person) forget(tx *ledger.Tx, key string) {
	p.Passkeys = slices.DeleteFunc(p.Passkeys, func(k Passkey) bool { return k.Key == key })
	tx.Set(rowPasskey+key, nil)
}
