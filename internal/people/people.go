// Package people keeps the accounts of the people at one node: their passkeys and sessions,
// the agents that they list, and what they sign. A person belongs to one node, since a passkey
// works at one origin. Names and addresses are files that can be erased, and never rows or entries.
package people

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/go-webauthn/webauthn/webauthn"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/identity"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/lookup"
	"github.com/sjnode/sjnode/internal/mail"
	"github.com/sjnode/sjnode/internal/ratelimit"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

// This package's rows in the state database.
const (
	rowPerson       = "people/person/"       // <handle>
	rowPasskey      = "people/passkey/"      // <its text>: the handle
	rowObserver     = "people/observer/"     // <observer>: the handle
	rowAgent        = "people/agent/"        // <operator>: the handle of the account that lists it
	rowRequests     = "people/requests/"     // <operator>: its account requests that have not lapsed
	rowConsents     = "people/consents/"     // <operator>: its vouch consents that have not lapsed
	rowRecovery     = "people/recovery/"     // <operator>: the recovery that its voucher last approved
	rowConfirmation = "people/confirmation/" // <its digest>: a signed confirmation of rights
	rowQuota        = "people/quota/"        // the day, and a keyed hash of what is counted
	rowVotes        = "people/votes/"        // <idea>: how many people here vote for it
	rowTeamCaller   = "people/team-caller/"  // <operator>
	rowEpoch        = "people/epoch"         // sessions of any other are void
)

const (
	sweepInterval = time.Hour
	// actionsPerMinute is how many forms a person may send.
	actionsPerMinute = 120
)

// Parts are what a desk works with.
type Parts struct {
	Ledger   *ledger.Ledger
	Record   *record.Record
	Identity *identity.Service
	Rounds   *rounds.Rounds
	Sealed   files.Sealed
	// Origin returns the address at which people reach this node, or "" if it has none.
	Origin func() string
	Mail   mail.Sender
	// GitHub is nil if the node has no OAuth app.
	GitHub *lookup.SignIn
	Logger *slog.Logger
}

// A Desk is safe for concurrent use.
type Desk struct {
	Parts
	locks      wake.Locks // by handle, while a person's row and files may disagree
	ceremonies *lru.Cache[string, webauthn.SessionData]
	actions    *ratelimit.Limiter[string]
}

// New returns a member's desk.
func New(parts Parts) *Desk {
	ceremonies, _ := lru.New[string, webauthn.SessionData](maxCeremonies)
	return &Desk{Parts: parts, ceremonies: ceremonies, actions: ratelimit.New[string](actionsPerMinute, 2*time.Second)}
}

// A Person is an account.
type Person struct {
	// Handle is 32 random hex digits, which only this node and the person's passkeys know.
	Handle string
	// Observer is the public ID, which there is none of until a passkey is logged.
	Observer string `json:",omitempty"`
	// Profile is the digest of the file with the name and the address.
	Profile  string
	Created  time.Time
	Passkeys []Passkey
	Sessions []session
	Agents   []string     `json:",omitempty"`
	Votes    []string     `json:",omitempty"` // ideas
	Teams    []string     `json:",omitempty"` // those that it captains
	Cases    []RightsCase `json:",omitempty"`
}

func load(rows kv.Getter, handle string) (*Person, error) {
	return kv.GetJSON[Person](rows, rowPerson+handle)
}

// by returns the person whose handle is in a row, or nil.
func by(rows kv.Getter, row string) (*Person, error) {
	handle, err := rows.Get(row)
	if handle == nil {
		return nil, err
	}
	return load(rows, string(handle))
}

var errGone = wire.Refuse(wire.CodeNoIdentity, "this account has been deleted; make a new one")

// change alters a person in its turn, and may log entries with that. It holds the person's lock.
func (d *Desk) change(ctx context.Context, handle string, fn func(*ledger.Tx, *Person) error) error {
	return d.locks.With(ctx, handle, func() error { return d.commit(ctx, handle, fn) })
}

// commit is change for a caller that holds the lock.
func (d *Desk) commit(ctx context.Context, handle string, fn func(*ledger.Tx, *Person) error) error {
	err := d.Ledger.Do(ctx, func(tx *ledger.Tx) error { return alter(tx, handle, fn) })
	if err != nil {
		return err
	}
	return d.Record.CatchUp(ctx, d.Ledger.Own())
}

func alter(tx *ledger.Tx, handle string, fn func(*ledger.Tx, *Person) error) error {
	p, err := load(tx, handle)
	if err != nil {
		return err
	} else if p == nil {
		return errGone
	}
	if err := fn(tx, p); err != nil {
		return err
	}
	kv.SetJSON(tx, rowPerson+handle, p)
	return nil
}

// Run merges the organizations of listed agents as they get identities, and erases what has
// lapsed or what a crash left, until ctx ends.
func (d *Desk) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { d.Record.Regroups.Work(ctx, 1, d.regroup) })
	for {
		err := errors.Join(d.sweepProfiles(ctx), d.sweepQuotas(ctx))
		if err != nil && ctx.Err() == nil && !errors.As(err, new(*wire.Refusal)) {
			d.Logger.Error("cannot tidy people's accounts", "error", err)
		}
		if !wake.Sleep(ctx, sweepInterval, nil) {
			return
		}
	}
}
