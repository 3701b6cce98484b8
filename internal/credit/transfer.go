package credit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

// The pauses between rounds of the outbox.
const (
	firstRetry = time.Second
	lastRetry  = time.Minute
)

// A flow is all that has ever passed between this book and one other. Both numbers
// only grow, so a total that comes twice, late or out of order changes nothing.
type flow struct {
	Sent     int64 `json:"sent"`
	Received int64 `json:"received"`
}

var totalSchema = wire.Closed(wire.Members{
	"type": wire.Enum("credit_total"), "from": wire.ID("log"), "to": wire.ID("log"), "operator": wire.ID("op"),
	"total": wire.Uint, "sig": wire.SigText,
})

func pair(peer, operator string) string { return peer + "/" + operator }

func (b Book) addFlow(peer, operator string, more flow) error {
	for _, row := range []string{rowFlow + pair(peer, operator), rowLine + peer} {
		f, err := get[flow](b.tx, row)
		if err != nil {
			return err
		}
		kv.SetJSON(b.tx, row, flow{f.Sent + more.Sent, f.Received + more.Received})
	}
	return nil
}

// total signs what has been sent to a peer for an operator. It reads through the
// sequencer, so that it never signs what a failed commit may yet take back.
func (b *Bank) total(ctx context.Context, peer, operator string) (wire.Object, error) {
	var f flow
	err := b.do(ctx, func(book Book) (err error) {
		f, err = get[flow](book.tx, rowFlow+pair(peer, operator))
		return err
	})
	if err != nil {
		return nil, err
	}
	return b.Ledger.Sign(wire.Object{"type": "credit_total", "from": b.own, "to": peer, "operator": operator, "total": float64(f.Sent)}), nil
}

// receive merges a peer's signed total, and returns how much of it this book has.
// It takes no more than the line allows: a member can mint what it likes in its own
// book. One that keeps to the same line is never cut short.
func (b *Bank) receive(ctx context.Context, from string, total wire.Object) (*int64, error) {
	if issues := totalSchema.Check(total); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the total", issues)
	}
	if total.Str("from") != from || total.Str("to") != b.own || !b.Ledger.Verifier().VerifyObject(b.member(from).Key, total) {
		return nil, wire.Refuse(wire.CodeBadSignature, "the total is not one that %s signed for %s", from, b.own)
	}
	operator, line, received := total.Str("operator"), b.Peers.CreditLine(), new(int64)
	err := b.do(ctx, func(book Book) error {
		f, err := get[flow](book.tx, rowFlow+pair(from, operator))
		if err != nil {
			return err
		}
		all, err := get[flow](book.tx, rowLine+from)
		amount := max(min(int64(total.Uint("total"))-f.Received, line-(all.Received-all.Sent)), 0)
		if *received = f.Received + amount; err != nil || amount == 0 {
			return err
		}
		if err := book.addFlow(from, operator, flow{Received: amount}); err != nil {
			return err
		}
		return book.move(operator, client.Movement{Kind: kindReceived, Amount: amount, For: from})
	})
	if err != nil {
		return nil, err
	}
	return received, nil
}

// Run completes transfers until ctx ends. That falls to the sender: it alone knows
// of a request that arrived after its asker gave up.
func (b *Bank) Run(ctx context.Context) {
	for failures := 0; ; {
		owed := b.owed.Next()
		if err := b.flush(ctx); err != nil {
			if failures++; failures == 1 && ctx.Err() == nil {
				b.Logger.Warn("cannot bring another credit book up to date yet", "error", err)
			}
		} else {
			failures = 0
			wake.Sleep(ctx, wake.Never, owed)
		}
		if !wake.Sleep(ctx, wake.Backoff(failures, firstRetry, lastRetry), nil) {
			return
		}
	}
}

// flush offers each peer its totals in the outbox, and this book's debtors. A total for
// a member that has left stays there, in flight.
func (b *Bank) flush(ctx context.Context) error {
	compareErr, operators := b.compare(ctx), map[string][]string{}
	err := b.State.Scan(rowOutbox, "", func(key string, _ []byte) bool {
		peer, operator, _ := strings.Cut(key, "/")
		operators[peer] = append(operators[peer], operator)
		return true
	})
	version, versionErr := b.debtsVersion(ctx)
	var group errgroup.Group
	group.SetLimit(maxAsked)
	for _, m := range b.others() {
		group.Go(func() error { return b.tellDebts(ctx, m.Log, version) })
	}
	for peer, waiting := range operators {
		group.Go(func() error {
			for _, operator := range waiting {
				if err := b.deliver(ctx, peer, operator); err != nil {
					return fmt.Errorf("to %s: %w", b.member(peer).Name, err)
				}
			}
			return nil
		})
	}
	return errors.Join(compareErr, err, versionErr, group.Wait())
}

func (b *Bank) deliver(ctx context.Context, peer, operator string) error {
	total, err := b.total(ctx, peer, operator)
	if err != nil {
		return err
	}
	received, err := ask[int64](ctx, b, peer, serviceTotals, total)
	if err != nil {
		return err
	}
	if *received < int64(total.Uint("total")) {
		return errors.New("its credit line is full")
	}
	return b.do(ctx, func(book Book) error {
		f, err := get[flow](book.tx, rowFlow+pair(peer, operator))
		if err == nil && *received >= f.Sent { // or more has been sent meanwhile
			book.tx.Set(rowOutbox+pair(peer, operator), nil)
		}
		return err
	})
}
