// Package rounds holds the work that this node hosts while it is sealed: its
// commitment on the log, its entry in the state, and its files in the sealed
// store. Nothing here is reachable from a read route or from a peer.
package rounds

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

// This package's rows in the state database, and its holders in the sealed
// store. Each is followed by 64 hex digits.
const (
	rowRound     = "rounds/bundle/"
	rowLodged    = "rounds/lodged/"    // a commitment
	rowUpload    = "rounds/upload/"    // a token
	rowAllowance = "rounds/allowance/" // an operator

	holderBundle = "b-"
	holderUpload = "u-"
)

const sweepInterval = 10 * time.Minute

// Rounds is safe for concurrent use.
type Rounds struct {
	ledger *ledger.Ledger
	record *record.Record
	sealed *blockstore.Sealed
	public *blockstore.Public
	logger *slog.Logger

	locks   [4096]sync.Mutex // by the first digits of a holder, while its files and row may disagree
	sweep   wake.Signal
	lodgers *lru.Cache[string, *rate.Limiter]
}

// New returns the rounds of a node.
func New(l *ledger.Ledger, r *record.Record, sealed *blockstore.Sealed, public *blockstore.Public, logger *slog.Logger) *Rounds {
	lodgers, _ := lru.New[string, *rate.Limiter](maxLodgers)
	return &Rounds{ledger: l, record: r, sealed: sealed, public: public, logger: logger, lodgers: lodgers}
}

func (r *Rounds) lock(digits string) (unlock func()) {
	n, _ := strconv.ParseUint(digits[:3], 16, 12)
	r.locks[n].Lock()
	return r.locks[n].Unlock
}

// A Submission is a bundle that has passed every check.
type Submission struct {
	Entry    wire.Object
	Salt     string
	Operator string
	Bundle   *bundle.Bundle
	Inline   [][]byte
	Uploaded []string // the digests of the operator's finished uploads that it uses
}

// A Round is a bundle that this node has sealed.
type Round struct {
	Bundle, Sig, Salt string
	Index             uint64 // of its "sealed" entry
	Open              bool

	// The leaf that opens it.
	Operator, Replaces string
	Claims, Fields     []string
	// Rests says that it builds on, or repeats, what other logs may hold.
	Rests bool
}

func (r *Round) entry() wire.Object {
	return wire.Object{"type": "bundle", "bundle": r.Bundle, "sig": r.Sig}
}

// Find returns the round of a bundle, or nil. Tell only its author.
func (r *Rounds) Find(hash string) (*Round, error) {
	return kv.GetJSON[Round](r.ledger.State(), rowRound+wire.Hex(hash))
}

// Seal logs a commitment to a bundle and, if the federation asks for no
// screens, opens it at once. Sealing a bundle again changes nothing.
//
// The files are durable before the commitment, and become public only after the
// opening. A crash in between leaves a holder that the sweep settles.
func (r *Rounds) Seal(ctx context.Context, s Submission) (*Round, error) {
	digits := wire.Hex(s.Bundle.Hash)
	defer r.lock(digits)()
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
	if err := r.publish(context.WithoutCancel(ctx), s.Bundle); err != nil {
		r.logger.Error("cannot publish an opened bundle's files; will try again", "bundle", round.Bundle, "error", err)
	}
	return round, nil
}

func (r *Rounds) seal(ctx context.Context, s Submission) (*Round, error) {
	round, err := r.newRound(s)
	if err != nil {
		return nil, err
	}
	holder := holderBundle + wire.Hex(round.Bundle)
	if err := r.sealed.Put(holder, append(s.Inline, s.Bundle.Files.Map(), []byte(round.Sig))...); err != nil {
		return nil, err
	}
	for _, digest := range s.Uploaded {
		if err := r.sealed.Link(holderUpload+r.token(s.Operator, digest), holder, digest); err != nil {
			return nil, err
		}
	}
	seal := r.ledger.Sign(wire.Object{"type": "sealed", "commitment": wire.Commitment(wire.Detach(s.Entry), s.Salt)})
	err = r.ledger.Do(ctx, func(tx *ledger.Tx) error {
		if err := r.release(tx, s.Operator, s.Uploaded); err != nil {
			return err
		}
		var err error
		if round.Index, err = tx.Append(seal, nil); err != nil {
			return err
		}
		if r.record.Screens() == 0 {
			return open(tx, round)
		}
		kv.SetJSON(tx, rowRound+wire.Hex(round.Bundle), round)
		return nil
	})
	if err == nil && len(s.Uploaded) > 0 {
		r.Sweep()
	}
	return round, err
}

func (r *Rounds) newRound(s Submission) (*Round, error) {
	b := s.Bundle
	round := &Round{
		Bundle: b.Hash, Sig: s.Entry.Str("sig"), Salt: s.Salt,
		Operator: s.Operator, Replaces: b.Replaces, Fields: b.Fields, Rests: b.Replaces != "",
	}
	for _, claim := range b.Claims {
		round.Claims = append(round.Claims, claim.ID)
		for _, id := range append([]string{claim.ID}, claim.DependsOn...) {
			if !round.Rests {
				var err error
				if round.Rests, err = r.record.Lists(id); err != nil {
					return nil, err
				}
			}
		}
	}
	return round, nil
}

// open logs the bundle under its commitment.
func open(tx *ledger.Tx, round *Round) error {
	if round.Rests {
		if err := tx.CrossLog(); err != nil {
			return err
		}
	}
	leaf := wire.Object{
		"operator": round.Operator, "claims": wire.Strings(round.Claims), "fields": wire.Strings(round.Fields),
		"sealed": wire.Object{"index": float64(round.Index), "salt": round.Salt},
	}
	if round.Replaces != "" {
		leaf["replaces"] = round.Replaces
	}
	round.Open = true
	kv.SetJSON(tx, rowRound+wire.Hex(round.Bundle), round)
	_, err := tx.Append(round.entry(), leaf)
	return err
}

// publish makes an opened bundle readable here before its author is answered.
func (r *Rounds) publish(ctx context.Context, b *bundle.Bundle) error {
	if err := r.settle(ctx, wire.Hex(b.Hash)); err != nil {
		return err
	}
	if err := r.record.PutContents(b.Hash, b, true); err != nil {
		return err
	}
	return r.record.CatchUp(ctx, r.ledger.Own())
}

// settle makes a bundle's files agree with its row. The caller holds its lock.
func (r *Rounds) settle(ctx context.Context, digits string) error {
	round, err := r.Find(digits)
	switch {
	case err != nil:
		return err
	case round == nil && r.ledger.Err() != nil:
		return nil // a failed commit may yet prove to have reached the disk
	case round == nil:
		return r.sealed.Remove(holderBundle + digits)
	case !round.Open && r.record.Screens() > 0:
		return nil
	case !round.Open: // the federation has dropped its screens since
		if err := r.ledger.Do(ctx, func(tx *ledger.Tx) error { return open(tx, round) }); err != nil {
			return err
		}
	}
	// A holder that is gone was published before it was removed.
	if err := r.public.Publish(r.sealed, holderBundle+digits); err != nil && !errors.Is(err, blockstore.ErrNotFound) {
		return err
	}
	return r.sealed.Remove(holderBundle + digits)
}

// Sweep has the sealed store looked over soon.
func (r *Rounds) Sweep() { r.sweep.Fire() }

// Run settles what a crash or an error left in the sealed store, and drops
// uploads that have lapsed, until ctx ends.
func (r *Rounds) Run(ctx context.Context) {
	for {
		asked := r.sweep.Next()
		holders, err := r.sealed.Holders()
		for _, holder := range holders {
			if ctx.Err() == nil {
				err = errors.Join(err, r.sweepHolder(ctx, holder))
			}
		}
		if err != nil && ctx.Err() == nil {
			r.logger.Error("cannot tidy the sealed store", "error", err)
		}
		if !wake.Sleep(ctx, sweepInterval, asked) {
			return
		}
	}
}

func (r *Rounds) sweepHolder(ctx context.Context, holder string) error {
	_, digits, _ := strings.Cut(holder, "-")
	if !wire.IsHex(digits, 64) {
		return nil
	}
	defer r.lock(digits)()
	if holder == holderBundle+digits {
		return r.settle(ctx, digits)
	}
	if upload, err := r.upload(digits); err != nil || upload != nil {
		return err
	}
	return r.sealed.Remove(holder)
}
