package identity

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const adoptionWorkers = 16

// Run adopts operators as they gain identities, until ctx ends. It does not
// wait for their work: the timing would tell who is sealing something here.
func (s *Service) Run(ctx context.Context) {
	// A node that has only some of the logs may take a copy of a key for its home,
	// and what it then adopts cannot be unlogged.
	s.federation.WaitLevel(ctx)
	s.record.Operators.Work(ctx, adoptionWorkers, func(ctx context.Context, id string) record.Outcome {
		o, err := s.record.Operator(id)
		if err == nil && o != nil && o.Identity() != nil && !o.Banned {
			err = s.Follow(ctx, o)
		}
		var refusal *wire.Refusal
		switch {
		case err == nil || ctx.Err() != nil:
		case !errors.As(err, &refusal):
			s.logger.Warn("cannot adopt an operator", "operator", id, "error", err)
		case refusal.Code == wire.CodeWrongNode:
			s.logger.Warn("skipping an operator", "operator", id, "reason", err)
			err = nil
		}
		if err != nil {
			return record.Soon
		}
		return record.Done
	})
}

// Follow brings this node's log level with an operator's home, so that it can take
// the operator's work: the audit wants the signer's current key, and an identity,
// on the same log.
func (s *Service) Follow(ctx context.Context, o *rules.Operator) error {
	own := s.ledger.Own().ID()
	if o.Keeper == own {
		return nil
	}
	for range maxKeys + 1 {
		at, err := standing(s.ledger.Audit(own), o)
		if err != nil || at.level(o) {
			return err
		}
		if !s.allow(o.Keeper) {
			return wire.Refuse(wire.CodeUnavailable, "this node has not adopted %s yet; try again shortly, or use its home, %s", o.ID, s.Describe(o.Home)).After(5)
		}
		invitation := s.invitation(o.ID)
		err = s.ledger.Do(ctx, func(tx *ledger.Tx) error { return s.step(tx, o, invitation) })
		var refusal *wire.Refusal
		if errors.As(err, &refusal) && (refusal.Code == wire.CodeConflict || refusal.Code == wire.CodeBadSignature) {
			return s.skip(o, refusal.Message)
		} else if err != nil {
			return err
		}
		// The record may have moved on, and another caller with it.
		if o, err = s.record.Operator(o.ID); err != nil || o == nil || o.Keeper == own {
			return err
		}
	}
	return s.skip(o, "it has too many keys")
}

func (s *Service) skip(o *rules.Operator, reason string) error {
	return wire.Refuse(wire.CodeWrongNode, "this node cannot follow the keys of %s (%s); send its work to its home, %s", o.ID, reason, s.Describe(o.Home))
}

// position is how far this node's log has followed an operator.
type position struct {
	registered, identified bool
	inherited              bool // so it is ahead of the record, if anything
	key                    int  // its place in the home's chain, or -1
}

func (p position) level(o *rules.Operator) bool {
	return p.inherited || (p.identified || o.Identity() == nil) && p.key == len(o.Keys)-1
}

func standing(log audit.Reader, o *rules.Operator) (position, error) {
	key, registered, err := audit.KeyAt(log, o.ID, wire.MaxInt)
	if err != nil {
		return position{}, err
	}
	identities, err := audit.Identities(log, o.ID)
	inherited, inheritedErr := audit.Inherited(log, o.ID)
	return position{registered, len(identities) > 0, inherited, o.KeyIndex(wire.KeyDigest(key.Key))}, errors.Join(err, inheritedErr)
}

// step logs the next thing that the log lacks of an operator.
func (s *Service) step(tx *ledger.Tx, o *rules.Operator, invitation wire.Object) error {
	// Read again in turn: with a stale chain, a newer key of ours would look
	// like a stray one, and be replaced by an older.
	o, err := s.record.Operator(o.ID)
	if err != nil || o == nil || o.Keeper == s.ledger.Own().ID() {
		return err
	}
	at, err := standing(tx.Audit(), o)
	if err != nil || at.level(o) {
		return err
	}
	// The original's receipt comes first, so our copy can never be first.
	if err := tx.CrossLog(); err != nil {
		return err
	}
	leaf := wire.Object{"operator": o.ID}
	identify := !at.identified && o.Identity() != nil
	if at.registered && !identify {
		change, err := s.keyChange(tx, o, at.key)
		if err == nil {
			_, err = tx.Append(change, leaf)
		}
		return err
	}
	if !at.registered {
		key, err := s.ledger.Signed(o.Keys[0].Log, o.Keys[0].Index)
		if err != nil {
			return err
		}
		_, _ = tx.Append(wire.Object{"type": "x_adoption", "operator": o.ID, "home": o.Keys[0].Log}, nil)
		_, _ = tx.Append(key, leaf) // a failed append fails the change
	}
	if identify {
		_, err = tx.Append(invitation, leaf.With("organization", o.ID))
	}
	return err
}

// keyChange returns the entry that takes our log on from the home's key at the
// given place. A rotation is copied. A recovery cannot be, since it signs an
// index and a proof of the home's, so it becomes one of our own that disowns
// nothing; so does a key that the home never had.
func (s *Service) keyChange(tx *ledger.Tx, o *rules.Operator, from int) (wire.Object, error) {
	next := o.Key()
	if from >= 0 {
		next = o.Keys[from+1]
	}
	// A home can name any key in an invited recovery, and a log takes a key once:
	// copying it would shut the key's real owner out of this log.
	if owner, err := s.record.OperatorByKey(next.Key); err != nil {
		return nil, err
	} else if owner != nil && owner.ID != o.ID {
		return nil, wire.Refuse(wire.CodeConflict, "one of them is the key of %s", owner.ID)
	}
	entry, err := s.ledger.Signed(next.Log, next.Index)
	if err != nil || from >= 0 && next.Type == "key_rotation" {
		return entry, err
	}
	return s.invitedRecovery(o.ID, entry.Str("key"), tx.Size()), nil
}

// allow keeps one member from filling the others' logs.
func (s *Service) allow(home string) bool {
	perMinute := s.federation.Config().Rules.AdoptionsPerMinute
	s.mu.Lock()
	defer s.mu.Unlock()
	if limiter := s.rates[home]; limiter == nil || limiter.Burst() != perMinute {
		s.rates[home] = rate.NewLimiter(rate.Every(time.Minute/time.Duration(perMinute)), perMinute)
	}
	return s.rates[home].Allow()
}
