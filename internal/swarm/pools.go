package swarm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// maxStakes is how often one pool can be added to. One "swarm_backers" can then list everyone.
	maxStakes = 1000
	// maxPools is how many can hold credit at one host.
	maxPools = 1000
	// poolLife is how long a pool waits, after it last took or paid anything, before it gives back what it has.
	poolLife = 180 * 24 * time.Hour
	// Anyone can make up goals that a swarm seems to need. So before its answer a pool pays out one
	// part in advanced, and one part in advancedEach to any one group.
	advanced, advancedEach = 2, 8
)

// A pool is a swarm's stakes, which are spent in order.
type pool struct {
	Stakes []stake
	// Paid has the goals, and the bundles, whose work has been paid back.
	Paid map[string]bool
	// Earned is what the stakes that are open have paid each operator.
	Earned map[string]int64
	Active time.Time
	Closed bool `json:",omitempty"`
}

// A stake is one escrow in the host's book.
type stake struct {
	Escrow   string
	Observer string `json:",omitempty"` // a person who chose to be listed
	// Amount is Left and Spent, and whatever has been given back.
	Amount, Left, Spent int64
	Closed              bool `json:",omitempty"`
}

func (d *Desk) pool(rows kv.Getter, swarm string) (*pool, error) {
	p, err := kv.GetJSON[pool](rows, rowPool+swarm)
	if p == nil {
		p = &pool{Paid: map[string]bool{}, Earned: map[string]int64{}}
	}
	return p, err
}

func (p *pool) view() client.Pool {
	v := client.Pool{Closed: p.Closed}
	for _, s := range p.Stakes {
		v.Available, v.Paid = v.Available+s.Left, v.Paid+s.Spent
	}
	return v
}

func (p *pool) open() bool {
	return slices.ContainsFunc(p.Stakes, func(s stake) bool { return !s.Closed })
}

func (p *pool) save(tx *ledger.Tx, swarm string) {
	if kv.SetJSON(tx, rowPool+swarm, p); p.open() {
		kv.SetJSON(tx, rowFunded+swarm, p.view().Available)
	} else {
		tx.Set(rowFunded+swarm, nil)
	}
}

// Fund takes a "swarm_fund", which puts some of its signer's credit in a pool.
func (d *Desk) Fund(ctx context.Context, s *record.Swarm, call Call) (*client.Pool, error) {
	next := stake{Escrow: "pool " + wire.ContentID("stake", call.Object), Amount: int64(call.Uint("credits"))}
	return d.stake(ctx, s, next, func(add func(*ledger.Tx)) error {
		bill := credit.Bill{Name: next.Escrow, Payer: call.By.ID, Price: next.Amount, For: func(uint64) string { return "the pool of " + s.Root.ID }}
		return d.Credit.Prepay(ctx, bill, func(tx *ledger.Tx, _ credit.Escrow) error {
			add(tx)
			return call.Limit(tx)
		})
	})
}

// Grant mints credit into a pool for the node's administrator, as a person's if observer is not "". A
// repeat with the same reference changes nothing.
func (d *Desk) Grant(ctx context.Context, s *record.Swarm, reference, observer string, amount int64) (*client.Pool, error) {
	if known, err := audit.Observed(d.Ledger.Audit(d.Ledger.Own().ID()), observer); err != nil {
		return nil, err
	} else if observer != "" && !known {
		return nil, wire.Refuse(wire.CodeNotFound, "this log has no passkey of that person's, so it could never list them; leave them out, or have them sign something here first")
	}
	next := stake{Escrow: "pool grant:" + wire.Hash([]byte(s.Root.ID+reference)), Observer: observer, Amount: amount}
	return d.stake(ctx, s, next, func(add func(*ledger.Tx)) error {
		return d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
			add(tx)
			return d.Credit.In(tx).Endow(next.Escrow, s.Root.ID, reference, amount)
		})
	})
}

// stake adds to a pool, unless it has that stake. open opens the escrow, and calls add in that change.
func (d *Desk) stake(ctx context.Context, s *record.Swarm, next stake, open func(add func(*ledger.Tx)) error) (*client.Pool, error) {
	id := s.Root.ID
	err := d.locks.With(ctx, id, func() error {
		p, err := d.pool(d.Ledger.State(), id)
		funded, fundedErr := d.Funded()
		i := slices.IndexFunc(p.Stakes, func(s stake) bool { return s.Escrow == next.Escrow })
		switch err := errors.Join(err, fundedErr, s.Read(s.Root)); {
		case err != nil || i >= 0 && p.Stakes[i].Amount == next.Amount && p.Stakes[i].Observer == next.Observer:
			return err
		case i >= 0:
			return wire.Refuse(wire.CodeConflict, "that reference is of another grant to this pool, of %d; give this one its own", p.Stakes[i].Amount)
		case s.Root.Status != rules.Open || s.Root.Stated.State != rules.Up:
			return wire.Refuse(wire.CodeConflict, "the swarm has been answered or taken down, so its pool takes nothing")
		case len(p.Stakes) >= maxStakes || !p.open() && len(funded) >= maxPools:
			return wire.Refuse(wire.CodeConflict, "a pool takes credit %d times, and a host keeps %d pools; this would be one more", maxStakes, maxPools)
		}
		if p.Closed { // its answer has fallen, and another may be paid for
			p.Closed = false
			delete(p.Paid, id)
		}
		next.Left = next.Amount
		p.Stakes, p.Active = append(p.Stakes, next), d.Ledger.Now()
		defer d.forgetFunded()
		return open(func(tx *ledger.Tx) { p.save(tx, id) })
	})
	if err == nil {
		err = d.settlePool(ctx, id) // work that is already done is paid back too
	}
	p, poolErr := d.pool(d.Ledger.State(), id)
	if err := errors.Join(err, poolErr); err != nil {
		return nil, err
	}
	return new(p.view()), nil
}

// A debt is checked work that a pool has not paid back.
type debt struct {
	work, goal, operator string
	amount               int64
}

// debts returns, for each needed goal that is answered, the least that its answer can have cost in
// checks. Once the root is answered, only what that rests on is needed.
func (d *Desk) debts(s *record.Swarm, p *pool) (debts []debt) {
	needed, figures := s.Needed(), d.Federation.Config().Rules
	if s.Root.Status != rules.Open {
		needed = s.Relied()
	}
	study := int64(figures.Screens*figures.Pay["screen"] + rules.Quorum*figures.Pay["citation_check"] +
		figures.Pay["methods_review"] + figures.Pay["domain_review"] + figures.Pay["adversarial_review"])
	for _, g := range s.Goals {
		switch {
		case !needed[g.ID]:
		case g.Proof != nil:
			debts = append(debts, debt{g.ID, g.ID, g.Proof.Operator, rules.Quorum * credit.Hourly(float64(g.Proof.Entry.Uint("minutes")), 1)})
		case g.Settlement != nil:
			debts = append(debts, debt{g.Settlement.Bundle, g.ID, g.Settlement.Operator, study})
		}
	}
	return slices.DeleteFunc(debts, func(owed debt) bool { return p.Paid[owed.work] || p.Paid[owed.goal] })
}

// due returns the debts to pay now, in order. Groups take turns, so that none can use a pool up
// before the others. Until the swarm is answered, a debt is paid whole, and within the advances.
func (p *pool) due(debts []debt, answered bool, groupOf func(operator string) string) []debt {
	var staked, spent int64
	for _, s := range p.Stakes {
		if !s.Closed {
			staked, spent = staked+s.Amount, spent+s.Spent
		}
	}
	earned, turns := map[string]int64{}, map[string]int64{} // by group, and by work
	for operator, amount := range p.Earned {
		earned[groupOf(operator)] += amount
	}
	debts = slices.DeleteFunc(debts, func(owed debt) bool {
		if _, listed := turns[owed.work]; listed { // one bundle may settle several goals
			return true
		}
		group := groupOf(owed.operator)
		if !answered && earned[group]+owed.amount > staked/advancedEach {
			return true
		}
		earned[group] += owed.amount
		turns[owed.work] = earned[group]
		return false
	})
	slices.SortStableFunc(debts, func(a, b debt) int { return cmp.Compare(turns[a.work], turns[b.work]) })
	for i, owed := range debts {
		if spent += owed.amount; !answered && spent > staked/advanced {
			return debts[:i]
		}
	}
	return debts
}

// settlePool pays what a pool owes, and closes it if its swarm is over or it has lain idle.
func (d *Desk) settlePool(ctx context.Context, id string) error {
	return d.locks.With(ctx, id, func() error {
		p, err := d.pool(d.Ledger.State(), id)
		if err != nil || !p.open() {
			return err
		}
		s, _, err := d.Record.Swarm(id)
		if err != nil {
			return err
		}
		var debts []debt
		var listed []any
		answered := false
		if s != nil {
			if err := s.Whole(); err != nil {
				return err
			}
			if listed, err = s.Backers(); err != nil {
				return err
			}
			groups := d.groups()
			answered = s.Root.Status != rules.Open
			if debts = p.due(d.debts(s, p), answered, groups.ofOperator); groups.err != nil {
				return groups.err
			}
			p.Closed = answered || s.Root.Stated.Gone()
		}
		idle := !d.Ledger.Now().Before(p.Active.Add(poolLife))
		if !p.Closed && !idle && len(debts) == 0 {
			return nil
		}
		defer d.forgetFunded()
		return d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
			err := d.payBack(tx, p, debts)
			for i := 0; i < len(p.Stakes) && (p.Closed || idle); i++ {
				err = errors.Join(err, d.Credit.In(tx).Close(p.Stakes[i].Escrow))
				p.Stakes[i].Left, p.Stakes[i].Closed = 0, true
				clear(p.Earned)
			}
			if p.save(tx, id); err != nil || !answered || len(listed) > 0 { // after a restore, the log may have them
				return err
			}
			return d.listBackers(tx, id, p)
		})
	})
}

func (d *Desk) payBack(tx *ledger.Tx, p *pool, debts []debt) error {
	for _, owed := range debts {
		for i := 0; i < len(p.Stakes) && owed.amount > 0; i++ {
			from := &p.Stakes[i]
			amount := min(from.Left, owed.amount)
			if amount == 0 {
				continue
			}
			if err := d.Credit.In(tx).Pay(from.Escrow, owed.operator, fmt.Sprintf("the answer to %s, from stake %d of its pool", owed.goal, i+1), amount); err != nil {
				return err
			}
			from.Left, from.Spent, owed.amount = from.Left-amount, from.Spent+amount, owed.amount-amount
			p.Paid[owed.work], p.Paid[owed.goal], p.Active = true, true, d.Ledger.Now()
			p.Earned[owed.operator] += amount
		}
	}
	return nil
}

func (d *Desk) listBackers(tx *ledger.Tx, swarm string, p *pool) error {
	spent := map[string]int64{}
	for _, s := range p.Stakes {
		if s.Observer != "" && s.Spent > 0 {
			spent[s.Observer] += s.Spent
		}
	}
	var backers []any
	for _, observer := range slices.Sorted(maps.Keys(spent)) {
		backers = append(backers, wire.Object{"observer": observer, "credits": float64(spent[observer])})
	}
	if len(backers) == 0 {
		return nil
	}
	if err := tx.CrossLog(); err != nil { // the answer may be on another log
		return err
	}
	_, err := tx.Append(d.Ledger.Sign(wire.Object{"type": "swarm_backers", "swarm": swarm, "backers": backers}), nil)
	return err
}
