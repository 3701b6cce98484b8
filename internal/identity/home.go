package identity

import (
	"context"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// write makes a change that appends the entry to answer with, or finds it.
func (s *Service) write(ctx context.Context, change func(*ledger.Tx) (uint64, error)) (rules.Ref, error) {
	ref := rules.Ref{Log: s.ledger.Own().ID()}
	err := s.ledger.Do(ctx, func(tx *ledger.Tx) (err error) {
		ref.Index, err = change(tx)
		return err
	})
	if err != nil {
		return ref, err
	}
	return ref, s.record.CatchUp(ctx, s.ledger.Own())
}

// decide is write for an operator whose home this is. If it is so by succession,
// the log first catches up with the old home, and marks where its stand-ins end.
func (s *Service) decide(ctx context.Context, o *rules.Operator, change func(*ledger.Tx) (uint64, error)) (rules.Ref, error) {
	if err := s.Follow(ctx, o); err != nil {
		return rules.Ref{}, err
	}
	return s.write(ctx, func(tx *ledger.Tx) (uint64, error) {
		if o.Keeper != o.Home {
			inherited, err := audit.Inherited(tx.Audit(), o.ID)
			if err == nil && !inherited {
				_, err = tx.Append(wire.Object{"type": "x_inheritance", "operator": o.ID}, nil)
			}
			if err != nil {
				return 0, err
			}
		}
		return change(tx)
	})
}

// log is decide for one entry about the operator.
func (s *Service) log(ctx context.Context, o *rules.Operator, entry, leaf wire.Object) (rules.Ref, error) {
	return s.decide(ctx, o, func(tx *ledger.Tx) (uint64, error) { return tx.Append(entry, leaf.With("operator", o.ID)) })
}

// Register logs a verified "key" entry, and the "x_home" that chose this log if
// there is one. Registering again gives the first entry.
func (s *Service) Register(ctx context.Context, key, home wire.Object) (rules.Ref, error) {
	id := wire.OperatorID(key.Str("key"))
	return s.write(ctx, func(tx *ledger.Tx) (uint64, error) {
		if owner, index, _, err := audit.KeyOwner(tx.Audit(), wire.KeyDigest(key.Str("key"))); err != nil || owner == id {
			return index, err
		}
		index, err := tx.Append(key, wire.Object{"operator": id})
		if home != nil {
			_, err = tx.Append(home, nil)
		}
		return index, err
	})
}

// own finds an operator for the node's administrator to act on.
func (s *Service) own(ctx context.Context, id, action string) (*rules.Operator, error) {
	if !wire.IsID("op", id) {
		return nil, wire.Refuse(wire.CodeBadRequest, `%s is not an operator ID; write "op:" and 64 lowercase hex digits`, wire.Quote(id))
	}
	o, err := s.Operator(ctx, id, func(*rules.Operator) bool { return true })
	if err == nil && o.Home != s.ledger.Own().ID() {
		err = wire.Refuse(wire.CodeWrongNode, "only an operator's home can %s it, and the home of %s is %s", action, id, s.Describe(o.Home))
	}
	return o, err
}

// Active refuses an operator that is banned.
func (s *Service) Active(o *rules.Operator) error {
	if o.Banned {
		return wire.Refuse(wire.CodeBanned, "%s is banned; only its home, %s, can say why", o.ID, s.Describe(o.Home))
	}
	return nil
}

// Invite gives an operator whose home is here an "invited" identity. Inviting
// again gives the first entry.
func (s *Service) Invite(ctx context.Context, id string) (rules.Ref, error) {
	o, err := s.own(ctx, id, "invite")
	if err != nil {
		return rules.Ref{}, err
	}
	if held := o.IdentityOf("invited"); held != nil || o.Banned {
		return refOf(held), s.Active(o)
	}
	entry := s.invitation(id)
	return s.decide(ctx, o, func(tx *ledger.Tx) (uint64, error) {
		held, err := identityOn(tx.Audit(), id, "invited")
		if held != nil || err != nil {
			return held.index(), err
		}
		return tx.Append(entry, wire.Object{"operator": id, "organization": id})
	})
}

func (s *Service) invitation(id string) wire.Object {
	return s.ledger.Sign(wire.Object{"type": "identity", "kind": "invited", "operator": id})
}

// Ban bans an operator whose home is here. Each host then withdraws its bundles.
func (s *Service) Ban(ctx context.Context, id string) (rules.Ref, error) {
	o, err := s.own(ctx, id, "ban")
	if err != nil {
		return rules.Ref{}, err
	}
	if o.Banned {
		return o.Ban, nil
	}
	return s.decide(ctx, o, func(tx *ledger.Tx) (uint64, error) {
		return tx.Append(wire.Object{"type": "x_ban", "operator": id}, nil)
	})
}

func refOf(f *rules.Fact) (ref rules.Ref) {
	if f != nil {
		ref = f.Ref
	}
	return ref
}

type logged audit.Identity

func (l *logged) index() uint64 {
	if l == nil {
		return 0
	}
	return l.Index
}

// identityOn returns the identity of one kind that a log holds for an operator.
func identityOn(log audit.Reader, id, kind string) (*logged, error) {
	identities, err := audit.Identities(log, id)
	for _, identity := range identities {
		if identity.Kind == kind {
			return (*logged)(&identity), nil
		}
	}
	return nil, err
}
