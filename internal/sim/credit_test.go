package sim

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

const statementPath = "/api/v1/credit/statement"

// books adds up every machine's credit book, and fails unless they balance.
func (w *world) books() credit.Totals {
	w.t.Helper()
	stores := map[string]kv.Store{}
	for _, m := range w.machines {
		stores[m.log] = m.state
	}
	totals, err := credit.Audit(stores)
	if err != nil {
		w.t.Fatal(err)
	}
	return totals
}

// fund grants an operator credit that it can spend.
func (w *world) fund(m *machine, operator string, amount float64) {
	w.t.Helper()
	w.must(m, "/admin/grants", wire.Object{"operator": operator, "amount": amount, "reference": "test"})
	if err := m.Ledger.Do(w.t.Context(), func(tx *ledger.Tx) error { return m.Credit.In(tx).Release(operator) }); err != nil {
		w.t.Fatal(err)
	}
}

func refusedWith(err error, code wire.Code) bool {
	refusal, ok := errors.AsType[*wire.Refusal](err)
	return ok && refusal.Code == code
}

func TestADrawSurvivesAPartitionAndACrash(t *testing.T) {
	for _, c := range []struct{ hostCrashes, lands bool }{{true, false}, {true, true}, {false, false}, {false, true}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			simulate(t, 1, 3, func(w *world) {
				w.start(w.machines...)
				host, holder, third := w.machines[0], w.machines[1], w.machines[2]
				agent := w.enroll(third, "author")
				w.fund(holder, agent.ID, 30)
				w.pass(time.Minute)
				draw := func() error {
					bill := credit.Bill{Name: "x", Payer: agent.ID, Price: 12, For: func(uint64) string { return "x" }}
					return host.Credit.Prepay(w.t.Context(), bill, func(tx *ledger.Tx, _ credit.Escrow) error { return host.Credit.In(tx).Close("x") })
				}
				statement := func() agenttest.Reply {
					return w.must(third, statementPath, agent.Call("statement_request", time.Now(), wire.Object{"log": third.log}))
				}

				w.split(holder)
				if err := draw(); !refusedWith(err, wire.CodeUnavailable) || w.books().InFlight != 0 {
					w.t.Fatalf("across a partition: %v", err)
				}
				if s := statement(); s.Uint("balance") != 0 || s.List("unreached")[0].(wire.Object).Str("name") != holder.name {
					w.t.Fatal(s)
				}

				w.split()
				w.pass(time.Minute)
				victim := holder
				if c.hostCrashes {
					victim = host
				}
				victim.fuse.set(1, c.lands)
				if err := draw(); err == nil || !victim.fuse.blown() {
					w.t.Fatalf("the draw did not crash: %v", err)
				}
				w.split(holder)
				w.stop(host, holder)
				w.start(host, holder)
				w.pass(time.Hour)
				var inFlight, arrived int64
				if c.hostCrashes != c.lands { // the debit was written, and the credit was not
					inFlight = 12
				}
				if c.hostCrashes || c.lands {
					arrived = 12
				}
				if got := w.books(); got.InFlight != inFlight || got.Balances != 30-inFlight {
					w.t.Fatalf("%+v, want %d in flight", got, inFlight)
				}

				w.split()
				w.until(func() string {
					if a, _ := credit.AccountOf(host.state, agent.ID); a.Balance != arrived || w.books().InFlight != 0 {
						return fmt.Sprintf("the host has %+v", a)
					}
					return ""
				})
				if err := draw(); err != nil {
					w.t.Fatal(err)
				}
				if left, _ := credit.AccountOf(holder.state, agent.ID); left.Balance != 18 || statement().Uint("balance") != 30 {
					w.t.Fatalf("the holder has %+v", left)
				}
			})
		})
	}
}

func TestOnlyTheOperatorReadsItsStatement(t *testing.T) {
	simulate(t, 1, 2, func(w *world) {
		w.start(w.machines...)
		a, b := w.machines[0], w.machines[1]
		agent, other := w.enroll(a, "author"), w.enroll(a, "other")
		w.fund(b, agent.ID, 30)
		if reply := agenttest.Do(b.Public, "/admin/grants", wire.Object{"operator": agent.ID, "amount": 1.0, "reference": "x"}); reply.Str("code") != "not_found" {
			w.t.Errorf("a grant at the public address: %v", reply)
		}
		for _, c := range []struct {
			code   wire.Code
			signer *agenttest.Agent
			age    time.Duration
			log    string
		}{{wire.CodeBadSignature, other, 0, a.log}, {wire.CodeStale, agent, 6 * time.Minute, a.log}, {wire.CodeWrongNode, agent, 0, b.log}} {
			at, members := time.Now().Add(-c.age), wire.Object{"operator": agent.ID, "log": c.log}
			read := c.signer.Call("statement_request", at, members)
			if reply := a.do(statementPath, read); reply.Str("code") != string(c.code) {
				w.t.Errorf("got %v, want %s", reply, c.code)
			}
			// The other book must check for itself.
			data, err := a.Federation.Relay(w.t.Context(), b.log, "credit-statements", wire.Canonical(read))
			if reply, _ := wire.ParseObject(data); reply.Has("result") || reply.Obj("refusal").Str("code") != string(c.code) {
				w.t.Errorf("got %s and %v, want %s", data, err, c.code)
			}
		}
		if left, _ := credit.AccountOf(b.state, agent.ID); left.Balance != 30 {
			w.t.Errorf("%+v", left)
		}
	})
}
