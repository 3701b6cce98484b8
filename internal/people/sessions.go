package people

import (
	"context"
	"crypto/subtle"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/chance"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// SessionTime is how long a sign-in lasts.
	SessionTime = 30 * day
	// recentTime is how long after one a person may change passkeys, or delete the account.
	recentTime = 10 * time.Minute
	// maxSessions is how many a person has at once. One more ends the oldest.
	maxSessions = 10
)

// A session is stored as the hash of its token, so that a copy of the database signs nobody in.
type session struct {
	Hash, Passkey string
	Started       time.Time
	Epoch         uint64
}

// A Session is a person who is signed in, as of the start of a request.
type Session struct {
	*Person
	// Proof goes in each form, which a page of another site cannot read.
	Proof string
	// Recent is set while it may change passkeys, or delete the account.
	Recent bool
	hash   string
}

// start begins a session with a passkey, and returns its token.
func (d *Desk) start(tx *ledger.Tx, p *Person, passkey string) (string, error) {
	epoch, err := kv.GetUint(tx, rowEpoch)
	token := p.Handle + "." + chance.Secret(32)
	p.Sessions = append(p.Sessions[max(0, len(p.Sessions)+1-maxSessions):], session{wire.Hash([]byte(token)), passkey, d.Ledger.Now(), epoch})
	return token, err
}

// Session returns that of a token, or nil if there is none or it has ended.
func (d *Desk) Session(token string) (*Session, error) {
	handle, _, _ := strings.Cut(token, ".")
	if !wire.IsHex(handle, 32) {
		return nil, nil
	}
	p, err := load(d.Ledger.State(), handle)
	epoch, epochErr := kv.GetUint(d.Ledger.State(), rowEpoch)
	if p == nil || epochErr != nil {
		return nil, errors.Join(err, epochErr)
	}
	hash := wire.Hash([]byte(token))
	for _, s := range p.Sessions {
		if age := d.Ledger.Now().Sub(s.Started); s.Hash == hash && s.Epoch == epoch && age < SessionTime {
			return &Session{Person: p, Proof: wire.Hash([]byte("form " + token)), Recent: age < recentTime, hash: hash}, nil
		}
	}
	return nil, nil
}

// Admit lets a session's form through, if that has its proof and its person is not sending too many.
func (d *Desk) Admit(ctx context.Context, s *Session, proof string) error {
	if subtle.ConstantTimeCompare([]byte(proof), []byte(s.Proof)) != 1 {
		return wire.Refuse(wire.CodeBadSignature, "this form is from another sign-in or another site; load its page again")
	}
	if seconds := d.actions.Wait(ctx, s.Handle); seconds > 0 {
		return wire.Refuse(wire.CodeRateLimited, "this node takes %d forms a minute from a person; wait a moment", actionsPerMinute).After(seconds)
	}
	return nil
}

// recent keeps a stolen or forgotten session from taking the account over.
func (s *Session) recent() error {
	if s.Recent {
		return nil
	}
	return wire.Refuse(wire.CodeBadSignature, "this needs a sign-in from the last %.0f minutes; sign in again on your account's page", recentTime.Minutes())
}

// SignOut ends a session, or all of its person's.
func (d *Desk) SignOut(ctx context.Context, s *Session, everywhere bool) error {
	return d.change(ctx, s.Handle, func(_ *ledger.Tx, p *Person) error {
		p.Sessions = slices.DeleteFunc(p.Sessions, func(other session) bool { return everywhere || other.Hash == s.hash })
		return nil
	})
}
