package identity

import (
	"cmp"
	"context"
	"time"

	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// An operator's keys are bounded, since every member copies them all and every
// read walks them. Rotations stop short of the limit, so that a thief cannot use
// up the room for a recovery.
const (
	maxKeys         = 256
	maxKeysToRotate = 200
)

// checkNew refuses a key that is taken, or one too many.
func (s *Service) checkNew(o *rules.Operator, key string, most int) error {
	if len(o.Keys) >= most {
		return wire.Refuse(wire.CodeConflict, "%s has had %d keys, which is the most; register a new operator", o.ID, len(o.Keys))
	}
	owner, err := s.record.OperatorByKey(wire.KeyDigest(key))
	if owner != nil {
		return wire.Refuse(wire.CodeConflict, "the new key has been used, by %s; make a new key", owner.ID)
	}
	return err
}

// Rotate logs a verified "key_rotation" at the operator's home.
func (s *Service) Rotate(ctx context.Context, o *rules.Operator, rotation wire.Object) (rules.Ref, error) {
	if err := s.checkNew(o, rotation.Str("key"), maxKeysToRotate); err != nil {
		return rules.Ref{}, err
	}
	return s.log(ctx, o, rotation, nil)
}

// checkRecovery applies the rules that every kind of recovery shares.
func (s *Service) checkRecovery(o *rules.Operator, entry wire.Object, from string) error {
	switch strongest := o.Identity(); {
	case strongest == nil || strongest.Kind == "sponsored":
		return wire.Refuse(wire.CodeNoIdentity, "%s has no identity that can recover it; register a new key", o.ID)
	case strongest.Kind != entry.Str("kind") || strongest.Proof != ProofOf(entry):
		return wire.Refuse(wire.CodeConflict, `only an operator's strongest identity can recover it, which here is %s %s; "sjnode key recover" uses that`, strongest.Kind, strongest.Proof)
	}
	own, since := s.ledger.Own(), entry.Uint("since")
	if since > own.Size() {
		return wire.Refuse(wire.CodeConflict, "since is %d, beyond the home's log; write at most %d, which disowns nothing", since, own.Size())
	}
	start, err := s.stampAt(since)
	if err != nil {
		return err
	}
	if s.ledger.Now().Sub(start) > rules.MaxDisown {
		return wire.Refuse(wire.CodeConflict, "entry %d was logged at %s, and a recovery disowns at most 30 days; choose a later one", since, wire.FormatTime(start))
	}
	// The signature covers since and not from, so from may only say where, in the
	// gap before that entry, to cut.
	if cut, given := wire.ParseTime(from); given {
		if since < own.Size() && cut.After(start) { // it would take work from before the cut with it
			return wire.Refuse(wire.CodeConflict, "entry %d is from before %s, so since may have come from an old copy of the log; try again, at the home if you can", since, from)
		}
		var before time.Time
		if since > 0 {
			before, err = s.stampAt(since - 1)
		}
		if err != nil || cut.Before(before) || cut.After(start.Add(ledger.MaxAhead)) || s.ledger.Now().Sub(cut) > rules.MaxDisown {
			return cmp.Or[error](err, wire.Refuse(wire.CodeConflict, "%s is not between entry %d and the one before, or is over 30 days ago; choose a later time", from, since))
		}
	}
	return s.checkNew(o, entry.Str("key"), maxKeys)
}

// stampAt returns the time of one of our leaves, or the present for the next.
func (s *Service) stampAt(index uint64) (time.Time, error) {
	if index >= s.ledger.Own().Size() {
		return s.ledger.Now(), nil
	}
	leaf, err := s.ledger.Leaf(s.ledger.Own().ID(), index)
	at, _ := wire.ParseTime(leaf.Str("timestamp"))
	return at, err
}

// appendRecovery logs a recovery, after the time from which it disowns on other
// logs if one was given.
func appendRecovery(tx *ledger.Tx, entry wire.Object, from string) (uint64, error) {
	id := entry.Str("operator")
	if from != "" {
		_, _ = tx.Append(wire.Object{"type": "x_disown", "operator": id, "from": from}, nil) // a failure fails the next
	}
	return tx.Append(entry, wire.Object{"operator": id})
}

// Recover logs a domain, github or vouched "key_recovery", verified under its new key, at
// the operator's home.
func (s *Service) Recover(ctx context.Context, o *rules.Operator, entry wire.Object, from string) (rules.Ref, error) {
	if err := s.checkRecovery(o, entry, from); err != nil {
		return rules.Ref{}, err
	}
	organization, err := s.lookUp(ctx, entry, wire.KeyDigest(entry.Str("key")))
	if err != nil {
		return rules.Ref{}, err
	}
	// A GitHub name that is given up can be taken by anyone; the number cannot.
	if identity := o.Identity(); identity.Kind == "github" && organization != identity.Organization {
		return rules.Ref{}, wire.Refuse(wire.CodeUnproven, "%s now belongs to another account than the one that proved it, so it cannot recover %s", identity.Proof, o.ID)
	}
	return s.decide(ctx, o, func(tx *ledger.Tx) (uint64, error) {
		// A successor's log holds only a stand-in for the identity, so it vouches
		// for the recovery itself.
		if held, err := identityOn(tx.Audit(), o.ID, entry.Str("kind")); err != nil {
			return 0, err
		} else if held == nil {
			entry = s.invitedRecovery(o.ID, entry.Str("key"), entry.Uint("since"))
		}
		return appendRecovery(tx, entry, from)
	})
}

// Reinvite gives a new key to an operator whose only identity is this node's
// invitation. It disowns from index since on, or nothing if since is nil.
func (s *Service) Reinvite(ctx context.Context, id, key string, since *uint64, from string) (rules.Ref, error) {
	o, err := s.own(ctx, id, "recover")
	if err != nil {
		return rules.Ref{}, err
	}
	if i := o.KeyIndex(wire.KeyDigest(key)); i == len(o.Keys)-1 && i > 0 {
		return o.Key().Ref, nil
	}
	if since == nil {
		since = new(s.ledger.Own().Size())
	}
	entry := s.invitedRecovery(id, key, *since)
	if err := s.Active(o); err != nil {
		return rules.Ref{}, err
	}
	if err := s.checkRecovery(o, entry, from); err != nil {
		return rules.Ref{}, err
	}
	return s.decide(ctx, o, func(tx *ledger.Tx) (uint64, error) { return appendRecovery(tx, entry, from) })
}

func (s *Service) invitedRecovery(id, key string, since uint64) wire.Object {
	return s.ledger.Sign(wire.Object{"type": "key_recovery", "kind": "invited", "operator": id, "key": key, "since": float64(since)})
}
