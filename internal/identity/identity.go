// Package identity keeps operators' keys and identities on this node's log: as
// their home, which decides them, or by adoption, which only follows.
package identity

import (
	"context"
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/ratelimit"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxRefresh bounds the wait for news from the other members.
const maxRefresh = 3 * time.Second

// A Service is safe for concurrent use.
type Service struct {
	ledger     *ledger.Ledger
	record     *record.Record
	federation *federation.Federation
	resolver   Resolver
	logger     *slog.Logger
	keys       *lru.Cache[keyPlace, wire.Object]

	mu    sync.Mutex
	rates map[string]*rate.Limiter // of adoption, by home
}

// New returns the identity service of a node.
func New(l *ledger.Ledger, r *record.Record, f *federation.Federation, resolver Resolver, logger *slog.Logger) *Service {
	keys, _ := lru.New[keyPlace, wire.Object](cachedKeys)
	return &Service{keys: keys, ledger: l, record: r, federation: f, resolver: resolver, logger: logger, rates: map[string]*rate.Limiter{}}
}

// Refresh brings in what the other members have logged, so that an agent who
// acts at one node can rely on it at the next. It gives up quietly.
func (s *Service) Refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxRefresh)
	defer cancel()
	back := ratelimit.Aside(ctx)
	s.federation.Sync(ctx)
	back()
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

// cachedKeys is how many key entries are kept parsed. One takes 4 KB.
const cachedKeys = 2048

// A keyPlace has the key, since a log that is retired at another fork has other entries.
type keyPlace struct {
	rules.Ref
	digest string
}

// KeyEntry returns the entry that brought one of an operator's keys. The caller must not change it.
func (s *Service) KeyEntry(key rules.Fact) (wire.Object, error) {
	place := keyPlace{key.Ref, key.Key}
	if entry, ok := s.keys.Get(place); ok {
		return entry, nil
	}
	leaf, err := s.ledger.Leaf(key.Log, key.Index)
	if err == nil {
		s.keys.Add(place, leaf.Obj("entry"))
	}
	return leaf.Obj("entry"), err
}

// Describe names a member for a message.
func (s *Service) Describe(log string) string {
	switch m, ok := s.federation.Config().MemberByLog(log); {
	case !ok:
		return log
	case m.URL == "":
		return m.Name
	default:
		return m.Name + " (" + m.URL + ")"
	}
}
