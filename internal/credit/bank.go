package credit

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxCall is the size of the largest request that one book takes from another.
const maxCall = 1 << 20

const (
	// peerTimeout bounds each call to another book.
	peerTimeout = 5 * time.Second
	// maxAsked bounds how many books one call asks at once.
	maxAsked = 64
	maxBooks = 1000

	serviceStatements = "credit-statements"
	serviceBalances   = "credit-balances"
	serviceDraws      = "credit-draws"
	serviceTotals     = "credit-totals"
	serviceJobs       = "credit-jobs"
	serviceWeeks      = "credit-weeks"
	serviceDebtors    = "credit-debtors"
	serviceFlows      = "credit-flows"
)

// A Member keeps a book.
type Member struct{ Log, Name, Key string }

// Peers is the federation, as the books need it.
type Peers interface {
	// Books returns the members that keep one, which may include this node.
	Books() []Member
	// CreditLine is the most that may flow, net, from one book to another.
	CreditLine() int64
	// SeedBundles is how many bundles of invited operators this node pays for.
	SeedBundles() int
	// WeeklyJobs is how many recent jobs earn the weekly bundle.
	WeeklyJobs() int
	Serve(service string, maxRequest int, fn func(ctx context.Context, from string, request []byte) []byte)
	Relay(ctx context.Context, log, service string, request []byte) ([]byte, error)
}

// Callers knows the operators' keys.
type Callers interface {
	// Caller returns the call in a body if it has this type and these further
	// members, is fresh, and is signed by the operator that it names.
	Caller(ctx context.Context, callType string, members wire.Members, body wire.Object) (wire.Object, error)
}

// Parts are what a bank works with.
type Parts struct {
	Ledger *ledger.Ledger
	// State is the ledger's database. The bank only reads it.
	State   kv.Store
	Peers   Peers
	Callers Callers
	// Freshness is how far from the clock Callers lets a call's time be.
	Freshness time.Duration
	// Organization returns an operator's, or "".
	Organization func(operator string) (string, error)
	Logger       *slog.Logger
}

// A Bank is a member's book among the others. It is safe for concurrent use.
type Bank struct {
	Parts
	own    string
	owed   wake.Signal // there is something to tell a peer
	debts  atomic.Bool // a change of the debtors may not have committed yet
	payers wake.Locks
}

// New returns a member's bank, and starts answering the other members.
func New(parts Parts) *Bank {
	b := &Bank{Parts: parts, own: parts.Ledger.Own().ID()}
	serve(b, serviceStatements, b.serveStatement)
	serve(b, serviceBalances, b.serveBalance)
	serve(b, serviceDraws, b.serveDraw)
	serve(b, serviceTotals, b.receive)
	serve(b, serviceJobs, b.serveJobs)
	serve(b, serviceWeeks, b.serveWeek)
	serve(b, serviceDebtors, b.serveDebtors)
	serve(b, serviceFlows, b.serveFlows)
	return b
}

func (b *Bank) do(ctx context.Context, fn func(Book) error) error {
	return b.Ledger.Do(ctx, func(tx *ledger.Tx) error { return fn(b.In(tx)) })
}

// member returns the member with this log. Its Key is "" if it keeps no book.
func (b *Bank) member(log string) Member {
	books := b.Peers.Books()
	if i := slices.IndexFunc(books, func(m Member) bool { return m.Log == log }); i >= 0 {
		return books[i]
	}
	return Member{Log: log, Name: log}
}

// Grant is [Book.Grant] as a change of its own, and returns the account in this book.
func (b *Bank) Grant(ctx context.Context, operator, reference string, amount int64) (Account, error) {
	if err := b.do(ctx, func(book Book) error { return book.Grant(operator, reference, amount) }); err != nil {
		return Account{}, err
	}
	return b.account(ctx, operator)
}

// caller checks an operator's call, which must name the member that presents it.
func (b *Bank) caller(ctx context.Context, from, callType string, members wire.Members, body wire.Object) (wire.Object, error) {
	call, err := b.Callers.Caller(ctx, callType, members, body)
	if err == nil && call.Str("log") != from {
		return nil, wire.Refuse(wire.CodeWrongNode, "the call is for another log; send it there, or sign it for %s", from)
	}
	return call, err
}

type reply[T any] struct {
	Result  *T            `json:"result,omitempty"`
	Refusal *wire.Refusal `json:"refusal,omitempty"`
}

func serve[T any](b *Bank, service string, take func(ctx context.Context, from string, body wire.Object) (*T, error)) {
	b.Peers.Serve(service, maxCall, func(ctx context.Context, from string, request []byte) []byte {
		var r reply[T]
		body, err := wire.ParseObject(request)
		if err != nil {
			r.Refusal = wire.Refuse(wire.CodeBadRequest, "the request is not an I-JSON object")
		} else if result, err := take(ctx, from, body); err == nil {
			r.Result = result
		} else if !errors.As(err, &r.Refusal) {
			b.Logger.Error("cannot answer another credit book", "service", service, "error", err)
			r.Refusal = wire.Refuse(wire.CodeUnavailable, "the book failed to take the call; try again later")
		}
		data, _ := json.Marshal(r)
		return data
	})
}

func ask[T any](ctx context.Context, b *Bank, log, service string, body wire.Object) (*T, error) {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	var r reply[T]
	data, err := b.Peers.Relay(ctx, log, service, wire.Canonical(body))
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	switch {
	case err != nil:
		return nil, err
	case r.Refusal != nil:
		return nil, r.Refusal
	case r.Result == nil:
		return nil, errors.New("the reply is empty")
	}
	return r.Result, nil
}

// askAll asks every other book. An answer is nil if its book gave none, or one that
// check, which may be nil, refused.
func askAll[T any](ctx context.Context, b *Bank, service string, body wire.Object, check func(Member, *T) error) ([]Member, []*T) {
	others := b.others()
	answers := make([]*T, len(others))
	var group errgroup.Group
	group.SetLimit(maxAsked)
	for i, m := range others {
		group.Go(func() error {
			answer, err := ask[T](ctx, b, m.Log, service, body)
			if err == nil && check != nil {
				err = check(m, answer)
			}
			if err != nil {
				b.Logger.Debug("cannot read another credit book", "member", m.Name, "error", err)
			} else {
				answers[i] = answer
			}
			return nil
		})
	}
	_ = group.Wait() // a book that fails is only unreached
	return others, answers
}

func (b *Bank) others() []Member {
	return slices.DeleteFunc(slices.Clone(b.Peers.Books()), func(m Member) bool { return m.Log == b.own })
}
