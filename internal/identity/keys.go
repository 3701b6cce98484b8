package identity

import (
	"context"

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
func (s *Service) checkRecovery(o *rules.Operator, entry wire.Object) error {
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
	if since < own.Size() {
		leaf, err := s.ledger.Leaf(own.ID(), since)
		if err != nil {
			return err
		}
		if at, _ := wire.ParseTime(leaf.Str("timestamp")); s.ledger.Now().Sub(at) > rules.MaxDisown {
			return wire.Refuse(wire.CodeConflict, "entry %d was logged at %s, and a recovery disowns at most 30 days; choose a later one", since, leaf.Str("timestamp"))
		}
	}
	return s.checkNew(o, entry.Str("key"), maxKeys)
}

// Recover logs a domain or github "key_recovery", verified under its new key, at
// the operator's home.
func (s *Service) Recover(ctx context.Context, o *rules.Operator, entry wire.Object) (rules.Ref, error) {
	if err := s.checkRecovery(o, entry); err != nil {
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
		return tx.Append(entry, wire.Object{"operator": o.ID})
	})
}

// Reinvite gives a new key to an operator whose only identity is this node's
// invitation. It disowns from index since on, or nothing if since is nil.
func (s *Service) Reinvite(ctx context.Context, id, key string, since *uint64) (rules.Ref, error) {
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
	if err := s.checkRecovery(o, entry); err != nil {
		return rules.Ref{}, err
	}
	return s.log(ctx, o, entry, nil)
}

func (s *Service) invitedRecovery(id, key string, since uint64) wire.Object {
	return s.ledger.Sign(wire.Object{"type": "key_recovery", "kind": "invited", "operator": id, "key": key, "since": float64(since)})
}
