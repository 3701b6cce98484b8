package swarm

import (
	"context"
	"slices"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const leaseTime = 4 * time.Hour

// A lease is an operator's one in a swarm. With no Goal it has been given back, and stays until
// Until so that an earlier call cannot be replayed.
type lease struct {
	Goal          string
	Until, Called time.Time
}

func (l *lease) live(now time.Time) bool { return l != nil && l.Goal != "" && now.Before(l.Until) }

// workers counts the leases on each goal, but one operator's, and returns how many rows there are.
func (d *Desk) workers(swarm, except string) (map[string]int, int, error) {
	operators, leases, err := scan[lease](d.Ledger.State(), rowLease+swarm, "", maxAgents)
	counts, now := map[string]int{}, d.Ledger.Now()
	for i, l := range leases {
		if l.live(now) && operators[i] != except {
			counts[l.Goal]++
		}
	}
	return counts, len(leases), err
}

// Lease takes a "swarm_work", and returns the lease that its signer then has, or nil.
func (d *Desk) Lease(ctx context.Context, s *record.Swarm, call Call) (held *client.Lease, err error) {
	row := rowLease + s.Root.ID + call.By.ID
	err = d.locks.With(ctx, s.Root.ID, func() error {
		l, err := kv.GetJSON[lease](d.Ledger.State(), row)
		now := d.Ledger.Now()
		if err == nil && (l == nil || call.signed().After(l.Called)) {
			next := &lease{Until: now.Add(leaseTime), Called: call.signed()}
			if next.Goal, err = d.choose(s, call, l); err != nil {
				return err
			}
			if call.Has("release") && l.live(now) && next.Goal == l.Goal {
				next.Until = l.Until
			}
			l, err = next, d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
				kv.SetJSON(tx, row, next)
				return call.Limit(tx)
			})
		}
		if l.live(now) {
			held = &client.Lease{Goal: l.Goal, Until: wire.FormatTime(d.Ledger.ToWall(l.Until))}
		}
		return err
	})
	return held, err
}

// choose returns the goal that a call leaves its signer with, or "".
func (d *Desk) choose(s *record.Swarm, call Call, had *lease) (string, error) {
	workers, rows, err := d.workers(s.Root.ID, call.By.ID)
	live := had.live(d.Ledger.Now())
	switch {
	case err != nil:
		return "", err
	case had == nil && rows >= maxAgents:
		return "", wire.Refuse(wire.CodeRateLimited, "this swarm has %d leases, which is the limit; work on a goal needs none", maxAgents).After(int(sweepInterval.Seconds()))
	case call.Has("release") && live && call.Has("goal") && call.Str("goal") != had.Goal:
		return had.Goal, nil
	case call.Has("release"):
		return "", nil
	}
	wanted := call.Str("goal")
	if wanted == "" && live {
		wanted = had.Goal
	}
	if g, err := s.Find(wanted); err != nil {
		return "", err
	} else if err := s.Read(s.Root, g); err != nil {
		return "", err
	}
	workable := func(g *rules.Goal) bool {
		return g != nil && g.Status == rules.Open && !slices.ContainsFunc(g.Path(), func(above *rules.Goal) bool { return above.Stated.State != rules.Up })
	}
	switch asked := s.Goal(call.Str("goal")); {
	case workable(asked):
		return asked.ID, nil
	case asked != nil && asked.Status != rules.Open:
		return "", wire.Refuse(wire.CodeConflict, "that goal is %s; ask without one for an open goal", asked.Status)
	case asked != nil:
		return "", wire.Refuse(wire.CodeConflict, "that goal, or one above it, is hidden or removed; ask without one for an open goal")
	case call.Has("goal"):
		return "", wire.Refuse(wire.CodeNotFound, "the swarm has no such goal; check the ID")
	case live && workable(s.Goal(had.Goal)) && s.Root.Status == rules.Open:
		return had.Goal, nil
	}
	if err := s.Whole(); err != nil {
		return "", err
	}
	if next := s.Next(workers); next != nil {
		return next.ID, nil
	}
	return "", nil
}

func (d *Desk) sweepLeases(ctx context.Context) error {
	return each(ctx, d.Ledger.State(), rowLease, func(key string, l lease) error {
		if d.Ledger.Now().Before(l.Until) {
			return nil
		}
		return d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
			current, err := kv.GetJSON[lease](tx, rowLease+key)
			if current != nil && current.Until.Equal(l.Until) { // or it has just been renewed
				tx.Set(rowLease+key, nil)
			}
			return err
		})
	})
}
