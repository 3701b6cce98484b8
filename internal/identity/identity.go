// Package identity keeps operators' keys and identities on this node's log: as
// their home, which decides them, or by adoption, which only follows.
package identity

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// MaxKeys bounds an operator's keys, first and later, since every member
	// copies them all and every read walks them.
	MaxKeys = 256
	// maxRefresh bounds the wait for news from the other members.
	maxRefresh = 3 * time.Second
)

// A Service is safe for concurrent use.
type Service struct {
	ledger     *ledger.Ledger
	record     *record.Record
	federation *federation.Federation
	logger     *slog.Logger

	mu    sync.Mutex
	rates map[string]*rate.Limiter // of adoption, by home
}

// New returns the identity service of a node.
func New(l *ledger.Ledger, r *record.Record, f *federation.Federation, logger *slog.Logger) *Service {
	return &Service{ledger: l, record: r, federation: f, logger: logger, rates: map[string]*rate.Limiter{}}
}

// Refresh brings in what the other members have logged, so that an agent who
// acts at one node can rely on it at the next. It gives up quietly.
func (s *Service) Refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxRefresh)
	defer cancel()
	s.federation.Sync(ctx)
	_ = s.record.CatchUp(ctx)
}

// Find looks an operator up, and looks again after a [Service.Refresh] unless
// it is found and is as the caller expects. The result may be nil.
func (s *Service) Find(ctx context.Context, look func() (*rules.Operator, error), expected func(*rules.Operator) bool) (*rules.Operator, error) {
	if o, err := look(); err != nil || o != nil && expected(o) {
		return o, err
	}
	s.Refresh(ctx)
	return look()
}

// Operator is [Service.Find] by ID, and refuses an operator that is unknown.
func (s *Service) Operator(ctx context.Context, id string, expected func(*rules.Operator) bool) (*rules.Operator, error) {
	o, err := s.Find(ctx, func() (*rules.Operator, error) { return s.record.Operator(id) }, expected)
	if o == nil && err == nil {
		err = wire.Refuse(wire.CodeUnknownOperator, `%s is not registered; register its key first, with "sjnode key register"`, id)
	}
	return o, err
}

// KeyEntry returns the entry that brought one of an operator's keys.
func (s *Service) KeyEntry(key rules.Fact) (wire.Object, error) {
	leaf, err := s.ledger.Leaf(key.Log, key.Index)
	return leaf.Obj("entry"), err
}

// Describe names a member for a message.
func (s *Service) Describe(log string) string {
	switch m, ok := s.federation.Config().Member(log); {
	case !ok:
		return log
	case m.URL == "":
		return m.Name
	default:
		return m.Name + " (" + m.URL + ")"
	}
}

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

// Rotate logs a verified "key_rotation" at the operator's home.
func (s *Service) Rotate(ctx context.Context, o *rules.Operator, rotation wire.Object) (rules.Ref, error) {
	if len(o.Keys) >= MaxKeys {
		return rules.Ref{}, wire.Refuse(wire.CodeConflict, "%s has had %d keys, which is the most; register a new operator", o.ID, MaxKeys)
	}
	return s.write(ctx, func(tx *ledger.Tx) (uint64, error) { return tx.Append(rotation, wire.Object{"operator": o.ID}) })
}

// Invite gives an operator whose home is here an "invited" identity. Inviting
// again gives the first entry.
func (s *Service) Invite(ctx context.Context, id string) (rules.Ref, error) {
	if !wire.IsID("op", id) {
		return rules.Ref{}, wire.Refuse(wire.CodeBadRequest, `%s is not an operator ID; write "op:" and 64 lowercase hex digits`, wire.Quote(id))
	}
	o, err := s.Operator(ctx, id, func(*rules.Operator) bool { return true })
	if err != nil {
		return rules.Ref{}, err
	}
	if o.Home != s.ledger.Own().ID() {
		return rules.Ref{}, wire.Refuse(wire.CodeWrongNode, "only an operator's home can invite it; invite %s at %s", id, s.Describe(o.Home))
	}
	entry := s.invitation(id)
	return s.write(ctx, func(tx *ledger.Tx) (uint64, error) {
		identities, err := audit.Identities(tx.Audit(), id)
		if err != nil {
			return 0, err
		}
		for _, identity := range identities {
			if identity.Kind == "invited" {
				return identity.Index, nil
			}
		}
		return tx.Append(entry, wire.Object{"operator": id, "organization": id})
	})
}

func (s *Service) invitation(id string) wire.Object {
	return s.ledger.Sign(wire.Object{"type": "identity", "kind": "invited", "operator": id})
}
