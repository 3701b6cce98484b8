package credit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

const freshness = 5 * time.Minute

var alice, bob = agenttest.New("alice"), agenttest.New("bob")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// disk fails at a chosen commit, which may or may not take effect, and at every later one.
type disk struct {
	kv.Store
	mu          sync.Mutex
	left        int
	lands, dead bool
}

func (d *disk) Commit(writes map[string][]byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.left--; !d.dead && d.left != 0 {
		return d.Store.Commit(writes)
	}
	if !d.dead && d.lands {
		_ = d.Store.Commit(writes)
	}
	d.dead = true
	return errors.New("crashed")
}

// A node is a bank on a real ledger, and its own view of the world.
type node struct {
	*Bank
	w        *world
	listed   Member
	key      *wire.Key
	disk     *disk
	line     int64
	services map[string]func(context.Context, string, []byte) []byte
}

// A message is a request, which can be delivered any number of times.
type message struct {
	from, to, service string
	request           []byte
}

type world struct {
	t     *testing.T
	now   time.Time
	nodes []*node
	// carry decides what becomes of a message; nil delivers it once.
	carry func(message) ([]byte, error)
}

func newWorld(t *testing.T, books int, line int64) *world {
	w := &world{t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	for i := range books {
		name := string(rune('a' + i))
		key := agenttest.Key("log " + name)
		n := &node{w: w, key: key, line: line, listed: Member{wire.LogID(key.Public()), name, key.Public()}, disk: &disk{Store: kv.NewMemory()}}
		w.ok(ledger.Create(n.disk, key))
		n.restart()
		w.nodes = append(w.nodes, n)
		t.Cleanup(func() { n.Ledger.Close() })
	}
	return w
}

func (n *node) restart() {
	if n.Bank != nil {
		n.Ledger.Close()
	}
	n.disk, n.services = &disk{Store: n.disk.Store}, map[string]func(context.Context, string, []byte) []byte{}
	n.Bank = New(Parts{
		Ledger: must(ledger.Open(ledger.Config{Store: n.disk, Key: n.key, Now: func() time.Time { return n.w.now }})),
		State:  n.disk, Peers: n, Callers: n, Freshness: freshness, Logger: slog.New(slog.DiscardHandler),
		Organization: func(string) (string, error) { return "org", nil },
	})
}

func (n *node) CreditLine() int64 { return n.line }

func (n *node) SeedBundles() int { return 10 }

func (n *node) WeeklyJobs() int { return 2 }

func (n *node) Books() (all []Member) {
	for _, other := range n.w.nodes {
		all = append(all, other.listed)
	}
	return all
}

func (n *node) Serve(service string, _ int, fn func(context.Context, string, []byte) []byte) {
	n.services[service] = fn
}

func (n *node) Relay(_ context.Context, log, service string, request []byte) ([]byte, error) {
	m := message{n.own, log, service, request}
	if n.w.carry != nil {
		return n.w.carry(m)
	}
	return n.w.deliver(m), nil
}

// Caller checks only the shape of what this package adds. Signatures and freshness
// are the door's, and the simulation tests them with it.
func (n *node) Caller(_ context.Context, callType string, members wire.Members, body wire.Object) (wire.Object, error) {
	call := body.Obj("entry")
	if call.Type() != callType || len(wire.Closed(members).Check(call.Without("type").Without("operator").Without("time"))) > 0 {
		return nil, wire.Refuse(wire.CodeInvalidEntry, "malformed")
	}
	return call, nil
}

func (w *world) deliver(m message) []byte {
	for _, n := range w.nodes {
		if n.own == m.to {
			return n.services[m.service](w.t.Context(), m.from, m.request)
		}
	}
	return nil
}

func (n *node) call(callType, operator, member string, value wire.Object) wire.Object {
	n.w.now = n.w.now.Add(time.Millisecond)
	return agenttest.Entry(wire.Object{"type": callType, "operator": operator, "time": wire.FormatTime(n.w.now), "log": n.own, member: value})
}

// prepay pays a bill, which is for a bundle if it has an author.
func (n *node) prepay(name, payer string, price int64, author *Author) error {
	bill := Bill{Name: name, Payer: payer, Price: price, Author: author, For: func(uint64) string { return name }}
	return n.Prepay(n.w.t.Context(), bill, func(*ledger.Tx, Escrow) error { return nil })
}

// author is of the organization "org", whose weeks the first node counts.
func (w *world) author() *Author {
	return &Author{Organization: "org", Minter: func() (string, error) { return w.nodes[0].own, nil }}
}

func (n *node) work() { n.w.ok(n.change(func(b Book) error { return b.Worked("org") })) }

func (n *node) change(fn func(Book) error) error { return n.do(n.w.t.Context(), fn) }

func (n *node) earn(operator string, amount int64) {
	n.w.t.Helper()
	job := fmt.Sprint("job ", must(AccountOf(n.disk, operator)).Movements)
	n.w.ok(n.change(func(b Book) error { return b.Reward(SourceCanary, operator, job, amount) }))
}

func (n *node) balance(operator string) int64 { return must(AccountOf(n.disk, operator)).Balance }

func (n *node) has(operator string, want int64) {
	n.w.t.Helper()
	if got := n.balance(operator); got != want {
		n.w.t.Fatalf("the balance at %s is %d, want %d", n.listed.Name, got, want)
	}
}

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func codeOf(err error) wire.Code {
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok {
		return refusal.Code
	} else if err != nil {
		return wire.CodeInternal
	}
	return ""
}

func (w *world) refused(want wire.Code, err error) {
	w.t.Helper()
	if codeOf(err) != want {
		w.t.Fatalf("got %v (%s), want the code %s", err, codeOf(err), want)
	}
}

func (w *world) stores() map[string]kv.Store {
	books := map[string]kv.Store{}
	for _, n := range w.nodes {
		books[n.own] = n.disk
	}
	return books
}

func (w *world) audit() Totals {
	w.t.Helper()
	t, err := Audit(w.stores())
	if err != nil || t.InFlight < 0 || t.Balances+t.Escrow+t.InFlight != t.Minted-t.Burned {
		w.t.Fatalf("%+v: %v", t, err)
	}
	return t
}
