package credit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// A book that has come from a backup has forgotten its later transfers, and would spend again
// what it has sent. Each peer's book still has them, so it takes the larger of each two totals.

const (
	flowsPerPage = 1000
	maxFlowPages = 200
)

var flowsBody = wire.Closed(wire.Members{"after?": wire.ID("op")})

// A flowPage is some of a book's flows with the asker, by operator, as the asker would count them.
type flowPage struct {
	Flows map[string]flow `json:"flows"`
	// Debts is the version of the asker's debtors that the book has.
	Debts uint64 `json:"debts"`
}

// Distrust notes that the book is old. It sends a peer nothing until [Bank.Run] has compared
// their flows.
func (b *Bank) Distrust(tx *ledger.Tx) error {
	for _, m := range b.others() {
		tx.Set(rowStale+m.Log, []byte{1})
	}
	return nil
}

// Rebill opens the escrow of a bill that was prepaid after the backup. It may go below zero, since what
// the payer drew for it from other books comes back only once they are compared.
func (b Book) Rebill(bill Bill) error {
	return b.open(bill.Name, Escrow{Payer: bill.Payer, For: bill.For(b.tx.Size()), Paid: bill.Price}, true)
}

func (b Book) checkCompared(peer string) error {
	stale, err := b.tx.Get(rowStale + peer)
	if stale != nil {
		return wire.Refuse(wire.CodeUnavailable, "this book has been restored, and has not compared its transfers with yours yet").After(5)
	}
	return err
}

func (b *Bank) serveFlows(ctx context.Context, from string, body wire.Object) (*flowPage, error) {
	if issues := flowsBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the request", issues)
	}
	p := &flowPage{Flows: map[string]flow{}}
	defer b.owed.Fire()
	err := b.do(ctx, func(book Book) error {
		book.tx.Set(rowTold+from, nil) // it has forgotten this book's debtors too
		last, err := get[debtors](book.tx, rowOwedTo+from)
		p.Debts = last.Version
		return err
	})
	if err != nil {
		return nil, err
	}
	scanErr := b.State.Scan(rowFlow+pair(from, ""), body.Str("after")+"\x00", func(operator string, value []byte) bool {
		f := decode[flow](value, &err)
		p.Flows[operator] = flow{Sent: f.Received, Received: f.Sent}
		return err == nil && len(p.Flows) < flowsPerPage
	})
	return p, errors.Join(err, scanErr)
}

// missed returns how far a peer's totals are beyond this book's.
func (b *Bank) missed(ctx context.Context, peer string) (*flowPage, error) {
	missed, body := &flowPage{Flows: map[string]flow{}}, wire.Object{}
	for range maxFlowPages {
		p, err := ask[flowPage](ctx, b, peer, serviceFlows, body)
		if err != nil {
			return nil, err
		}
		for operator, theirs := range p.Flows {
			ours, err := get[flow](b.State, rowFlow+pair(peer, operator))
			if err != nil {
				return nil, err
			}
			if !wire.IsID("op", operator) || len(p.Flows) > flowsPerPage || min(theirs.Sent, theirs.Received) < 0 || max(theirs.Sent, theirs.Received) > maxBalance || p.Debts >= wire.MaxInt/2 {
				return nil, errors.New("the answer is out of bounds")
			}
			if theirs.Sent > ours.Sent || theirs.Received > ours.Received {
				missed.Flows[operator] = theirs
			}
			body["after"] = max(body.Str("after"), operator)
		}
		if missed.Debts = min(p.Debts, wire.MaxInt/2); len(p.Flows) < flowsPerPage {
			return missed, nil
		}
	}
	return nil, fmt.Errorf("it has flows for over %d operators", flowsPerPage*maxFlowPages)
}

// beyond returns what totals add to those of a flow.
func beyond(rows kv.Getter, peer, operator string, totals flow) (flow, error) {
	f, err := get[flow](rows, rowFlow+pair(peer, operator))
	return flow{max(totals.Sent-f.Sent, 0), max(totals.Received-f.Received, 0)}, err
}

// compare brings the flows with every peer that answers up to date.
func (b *Bank) compare(ctx context.Context) (failed error) {
	pages, gains := map[string]*flowPage{}, map[string]int64{}
	blame := func(peer string, err error) {
		if err != nil {
			delete(pages, peer)
			failed = errors.Join(failed, fmt.Errorf("comparing transfers with %s after a restore: %w", b.member(peer).Name, err))
		}
	}
	for _, m := range b.others() {
		stale, err := b.State.Get(rowStale + m.Log)
		if stale != nil {
			pages[m.Log], err = b.missed(ctx, m.Log)
		}
		blame(m.Log, err)
	}
	for peer, p := range pages {
		for operator, totals := range p.Flows {
			more, err := beyond(b.State, peer, operator, totals)
			gains[operator] += more.Received
			blame(peer, err)
		}
	}
	for peer, p := range pages {
		blame(peer, b.checkLine(peer, p, gains))
	}
	// All that came in goes first, since it may be what went out again.
	for peer, p := range pages {
		blame(peer, b.eachFlow(ctx, peer, p, Book.receiveAgain))
	}
	for peer, p := range pages {
		err := b.eachFlow(ctx, peer, p, Book.sendAgain)
		if err == nil {
			err = b.do(ctx, func(book Book) error {
				version, err := kv.GetUint(book.tx, rowDebts) // a peer takes only a later list than it has
				kv.SetUint(book.tx, rowDebts, max(version, p.Debts)+1)
				book.tx.Set(rowStale+peer, nil)
				return err
			})
		}
		blame(peer, err)
	}
	return failed
}

// checkLine believes a peer no further than its credit line: for the net flow, and for what it
// says that operators drew beyond what this book knows them to have had.
func (b *Bank) checkLine(peer string, p *flowPage, gains map[string]int64) error {
	all, err := get[flow](b.State, rowLine+peer)
	before, net, short := all.Sent-all.Received, all.Sent-all.Received, int64(0)
	for operator, totals := range p.Flows {
		more, flowErr := beyond(b.State, peer, operator, totals)
		a, accountErr := AccountOf(b.State, operator)
		net, short = net+more.Sent-more.Received, short+max(more.Sent-max(a.Balance+gains[operator], 0), 0)
		err = errors.Join(err, flowErr, accountErr)
	}
	if line := b.Peers.CreditLine(); err == nil && (short > line || max(net, -net) > max(line, before, -before)) {
		return fmt.Errorf("its totals need a credit_line of %d, and that is %d", max(short, net, -net), line)
	}
	return err
}

func (b *Bank) eachFlow(ctx context.Context, peer string, p *flowPage, take func(b Book, peer, operator string, more flow) error) error {
	for operators := range slices.Chunk(slices.Sorted(maps.Keys(p.Flows)), flowsPerPage) {
		err := b.do(ctx, func(book Book) error {
			for _, operator := range operators {
				more, err := beyond(book.tx, peer, operator, p.Flows[operator])
				if err == nil {
					err = take(book, peer, operator, more)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (b Book) receiveAgain(peer, operator string, more flow) error {
	if more.Received == 0 {
		return nil
	}
	return errors.Join(b.addFlow(peer, operator, flow{Received: more.Received}), b.move(operator, client.Movement{Kind: kindReceived, Amount: more.Received, For: peer}))
}

// sendAgain mints what the operator lacks. It had that when it was sent, so this book has lost
// the pay or the grant, and a debt would punish the operator for it.
func (b Book) sendAgain(peer, operator string, more flow) error {
	a, err := AccountOf(b.tx, operator)
	if err != nil || more.Sent == 0 {
		return err
	}
	if short := more.Sent - max(a.Balance, 0); short > 0 {
		err = b.mint(SourceRestore, operator, client.Movement{Kind: kindGrant, Amount: short, For: "what a restore lost", Source: string(SourceRestore)})
	}
	return errors.Join(err, b.addFlow(peer, operator, flow{Sent: more.Sent}), b.move(operator, client.Movement{Kind: kindSent, Amount: -more.Sent, For: peer}))
}
