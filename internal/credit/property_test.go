package credit

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"
)

func TestCreditIsConservedThroughLossRepeatsAndCrashes(t *testing.T) {
	const line = 25
	var crashes, inFlight, draws int
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w, random := newWorld(t, 3, line), rand.New(rand.NewPCG(seed, 0))
			// A message's fate depends on the step and the message, not on which
			// goroutine came first, so that a seed tells one story.
			var mu sync.Mutex
			var luck uint64
			sent := map[string][]message{}
			w.carry = func(m message) ([]byte, error) {
				mu.Lock()
				if m.service != serviceBalances && m.service != serviceJobs {
					sent[m.from+m.to] = append(sent[m.from+m.to], m)
				}
				mu.Unlock()
				switch rand.New(rand.NewPCG(luck, uint64(m.to[4])<<16|uint64(m.to[5])<<8|uint64(len(m.service)))).IntN(8) {
				case 0:
					return nil, errors.New("the request was lost")
				case 1, 2:
					w.deliver(m)
					return nil, errors.New("the reply was lost")
				}
				return w.deliver(m), nil
			}
			for step := range 250 {
				luck, w.now = random.Uint64(), w.now.Add(time.Duration(random.IntN(600))*time.Minute)
				n, other := w.nodes[random.IntN(3)], w.nodes[random.IntN(3)]
				who, amount := []string{alice.ID, bob.ID}[random.IntN(2)], 1+random.Int64N(20)
				name, job := fmt.Sprint("escrow ", random.IntN(3)), fmt.Sprint("job ", random.IntN(step+1))
				author := w.author()
				author.Invited, author.Corrects = step%3 == 0, []string{"", job}[step%2]
				changes := []func(Book) error{
					func(b Book) error { return b.Charge(who, name, alice.ID, job, amount) },
					func(b Book) error { return b.Worked("org") },
					func(b Book) error { return b.Pay(name, who, job, 1+amount/4) },
					func(b Book) error { return b.Refund(name, 1+amount/4) },
					func(b Book) error { return b.Close(name) },
					func(b Book) error { return b.Qualify(who, who, 1+step%3) },
					func(b Book) error { return b.Reward(SourceCanary, who, job, amount) },
					func(b Book) error { return b.Reward(SourcePanel, who, job, 2) },
					func(b Book) error { return b.Grant(who, job, amount) },
					func(b Book) error { return b.Release(who) },
					func(b Book) error { return b.Burn(who, job, 1+amount/4) },
				}
				// Any of these may be refused or crash. The books must add up regardless.
				before, action := w.audit(), random.IntN(14)
				switch action {
				case 0, 1, 2:
					if n.bring(who, max(n.balance(who), 0)+amount) == nil {
						draws++
					}
				case 3, 4:
					if old := sent[n.own+other.own]; len(old) > 0 {
						w.deliver(old[random.IntN(len(old))])
					}
				case 5:
					_ = n.flush(t.Context())
				case 6:
					n.disk.left, n.disk.lands = 1+random.IntN(2), random.IntN(2) == 0
				case 7, 8:
					_ = n.prepay(name, who, amount, author)
				default:
					_ = n.change(changes[random.IntN(len(changes))])
				}
				after := w.audit()
				if action <= 6 && (after.Minted != before.Minted || after.Burned != before.Burned || after.Escrow != before.Escrow) {
					t.Fatalf("step %d only moved credit, and made %+v of %+v", step, after, before)
				}
				if after.InFlight > 0 {
					inFlight++
				}
				for _, n := range w.nodes {
					if f := must(get[flow](n.disk, rowLine+other.own)); max(f.Sent-f.Received, f.Received-f.Sent) > line {
						t.Fatalf("step %d: the line is overdrawn: %+v", step, f)
					}
					if n.disk.dead {
						crashes++
						n.restart()
					}
				}
			}
			// Every old message comes once more, and then the outboxes alone must settle it.
			w.carry = nil
			for _, n := range w.nodes {
				n.restart()
			}
			for _, from := range w.nodes {
				for _, to := range w.nodes {
					for _, m := range sent[from.own+to.own] {
						w.deliver(m)
						w.audit()
					}
				}
			}
			for range w.nodes { // a transfer may need room that one the other way makes
				for _, n := range w.nodes {
					_ = n.flush(t.Context())
				}
			}
			for _, n := range w.nodes {
				w.ok(n.flush(t.Context()))
			}
			if totals := w.audit(); totals.InFlight != 0 {
				t.Errorf("still in flight: %+v", totals)
			}
		})
	}
	if t.Logf("%d crashes, %d draws, %d steps with credit in flight", crashes, draws, inFlight); min(crashes, draws, inFlight) == 0 {
		t.Error("the stories miss a case")
	}
}
