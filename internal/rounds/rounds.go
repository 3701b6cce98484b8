// Package rounds checks the bundles that this node hosts. It keeps each one sealed,
// hands out its jobs, takes the verdicts, and opens them all when its round is over.
// Nothing sealed is reachable but by the verifier that holds a job on it.
package rounds

import (
	"context"
	"errors"
	"log/slog"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

// This package's rows in the state database, and its holders in the sealed
// store. Each is followed by 64 hex digits.
const (
	rowRound      = "rounds/bundle/"
	rowLodged     = "rounds/lodged/"    // a commitment
	rowUpload     = "rounds/upload/"    // a token
	rowAllowance  = "rounds/allowance/" // an operator
	rowSealedWork = "rounds/sealed/"    // the bundles that have jobs
	rowPublicWork = "rounds/public/"
	rowLease      = "rounds/lease/"     // an operator: the bundle of its job
	rowDownload   = "rounds/download/"  // a token: the operator
	rowHandBacks  = "rounds/handbacks/" // the hash of an organization
	rowVerdict    = "rounds/verdict/"   // an entry's digest

	holderEvidence   = "e-"
	holderQuarantine = "q-" // which nothing reads or removes
	holderBundle     = "b-"
	holderUpload     = "u-"
)

// Parts are what rounds work with.
type Parts struct {
	Ledger  *ledger.Ledger
	Record  *record.Record
	Sealed  files.Sealed
	Public  files.Public
	Custody *files.Custody
	// Owners is held by whoever makes a bundle's files public or erases them.
	Owners *wake.Locks
	Logger *slog.Logger
}

// Rounds is safe for concurrent use.
type Rounds struct {
	Parts
	locks   wake.Locks // by the digits of a holder, while its files and row may disagree
	sweep   wake.Signal
	started time.Time
	lodgers *lru.Cache[string, *rate.Limiter]
}

// New returns the rounds of a node.
func New(parts Parts) *Rounds {
	lodgers, _ := lru.New[string, *rate.Limiter](maxLodgers)
	return &Rounds{Parts: parts, started: parts.Ledger.Now(), lodgers: lodgers}
}

// A Submission is a bundle that has passed every check.
type Submission struct {
	Entry    wire.Object
	Salt     string
	Operator string
	// Organization and Families are the operator's.
	Organization string
	Families     []string
	Bundle       *bundle.Bundle
	Inline       [][]byte
	Uploaded     []string // the digests of the operator's finished uploads that it uses
}

// A Round is a bundle that this node has sealed.
type Round struct {
	Bundle, Sig, Salt string
	Index             uint64 // of its "sealed" entry
	// Withdrawn is set if it ended while sealed, here or by opening at another host.
	Withdrawn bool
	rules.Work

	// The leaf that opens it.
	Operator, Replaces string
	Fields             []string
	// Rests says that it builds on, or repeats, what other logs may hold.
	Rests bool
}

func (r *Round) entry() wire.Object {
	return wire.Object{"type": "bundle", "bundle": r.Bundle, "sig": r.Sig}
}

// Find returns the round of a bundle, or nil. Tell only its author.
func (r *Rounds) Find(hash string) (*Round, error) {
	round, err := kv.GetJSON[Round](r.Ledger.State(), rowRound+wire.Hex(hash))
	if round != nil {
		round.Screens = r.Record.Screens()
	}
	return round, err
}

// Seal logs a commitment to a bundle and, if the federation asks for no
// screens, opens it at once. Sealing a bundle again changes nothing.
//
// The files are durable before the commitment, and become public only after the
// opening. A crash in between leaves a holder that the sweep settles.
func (r *Rounds) Seal(ctx context.Context, s Submission) (*Round, error) {
	digits := wire.Hex(s.Bundle.Hash)
	unlock, err := r.locks.Lock(ctx, digits)
	if err != nil {
		return nil, err
	}
	defer unlock()
	round, err := r.Find(s.Bundle.Hash)
	if err != nil {
		return nil, err
	}
	if round == nil {
		if round, err = r.seal(ctx, s); err != nil {
			return nil, errors.Join(err, r.settle(ctx, digits))
		}
	}
	if !round.Open {
		return round, nil
	}
	// The receipt stands from here on, even if the caller has left.
	ctx = context.WithoutCancel(ctx)
	if err := errors.Join(r.publish(ctx, round, s.Bundle), r.Record.CatchUp(ctx, r.Ledger.Own())); err != nil {
		r.Sweep()
		r.Logger.Error("cannot publish an opened bundle's files; will try again", "bundle", round.Bundle, "error", err)
	}
	return round, nil
}

func (r *Rounds) seal(ctx context.Context, s Submission) (*Round, error) {
	round, err := r.newRound(s)
	if err != nil {
		return nil, err
	}
	if rival, err := r.rival(round); err != nil {
		return nil, err
	} else if rival != "" {
		return nil, wire.Refuse(wire.CodeConflict, "bundle %s is already corrected by %s; correct that one", round.Replaces, rival)
	}
	holder := holderBundle + wire.Hex(round.Bundle)
	if err := r.Sealed.Put(holder, append(s.Inline, s.Bundle.Files.Map(), []byte(round.Sig))...); err != nil {
		return nil, err
	}
	for _, digest := range s.Uploaded {
		if err := r.Sealed.Link(holderUpload+r.token(s.Operator, digest), holder, digest); err != nil {
			return nil, err
		}
	}
	seal := r.Ledger.Sign(wire.Object{"type": "sealed", "commitment": wire.Commitment(wire.Detach(s.Entry), s.Salt)})
	err = r.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		if err := r.release(tx, s.Operator, s.Uploaded); err != nil {
			return err
		}
		err := tx.Signs(s.Operator, s.Entry)
		if err != nil {
			return err
		}
		if round.Index, err = tx.Append(seal, nil); err != nil {
			return err
		}
		if round.Opens(round.Sealed) {
			err = open(tx, round)
		}
		save(tx, round, round.Sealed)
		return err
	})
	if err == nil && len(s.Uploaded) > 0 {
		r.Sweep()
	}
	return round, err
}

// rival returns the correction on this log that keeps a round from opening, or "".
func (r *Rounds) rival(round *Round) (string, error) {
	if round.Replaces == "" {
		return "", nil
	}
	return audit.Correction(r.Ledger.Audit(r.Ledger.Own().ID()), round.Replaces)
}

func (r *Rounds) newRound(s Submission) (*Round, error) {
	b := s.Bundle
	work, err := r.newWork(s)
	if err != nil {
		return nil, err
	}
	round := &Round{
		Work:   work,
		Bundle: b.Hash, Sig: s.Entry.Str("sig"), Salt: s.Salt,
		Operator: s.Operator, Replaces: b.Replaces, Fields: b.Fields, Rests: b.Replaces != "",
	}
	for _, claim := range b.Claims {
		for _, id := range append([]string{claim.ID}, claim.DependsOn...) {
			if !round.Rests {
				if round.Rests, err = r.Record.Lists(id); err != nil {
					return nil, err
				}
			}
		}
	}
	return round, nil
}

// open logs the bundle, and then its verdicts, each under its commitment.
func open(tx *ledger.Tx, round *Round) error {
	if round.Rests {
		if err := tx.CrossLog(); err != nil {
			return err
		}
	}
	claims := make([]any, len(round.Claims))
	for i, c := range round.Claims {
		claims[i] = c.ID
	}
	leaf := wire.Object{
		"operator": round.Operator, "claims": claims, "fields": wire.Strings(round.Fields),
		"sealed": wire.Object{"index": float64(round.Index), "salt": round.Salt},
	}
	if round.Replaces != "" {
		leaf["replaces"] = round.Replaces
	}
	round.Open = true
	if _, err := tx.Append(round.entry(), leaf); err != nil {
		return err
	}
	return reveal(tx, round)
}
