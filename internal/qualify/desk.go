// Package qualify gives the qualification test to the operators whose home this node is. It
// hands out items as jobs, grades the answers, logs each pass, and mints the grants.
//
// Only the home keeps attempts, so asking at another member gives no extra one. Nothing but a
// pass reaches the log, and nobody is told how an item went until its level is over.
package qualify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/chance"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/qualify/items"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

// This package's rows in the state database. Passes are read from the record, so the log
// implies neither.
const (
	rowCandidate = "qualify/candidate/" // an operator
	rowRestores  = "qualify/restores"   // how often the node has been restored
)

// Parts are what a desk works with.
type Parts struct {
	Ledger *ledger.Ledger
	Record *record.Record
	Rounds *rounds.Rounds
	Credit *credit.Bank
	Rules  func() *federation.Rules
	Chance *chance.Source
	Logger *slog.Logger
}

// A Desk is safe for concurrent use.
type Desk struct {
	Parts
	locks wake.Locks // by operator
}

// Gate returns what a model has passed, or nil unless the test gates work. Any member may ask.
func (d *Desk) Gate(o *rules.Operator, family, model string) (*rules.Qualified, error) {
	if d.Rules().Qualification != federation.QualificationOn {
		return nil, nil
	}
	passes, _, err := d.Record.Passes(o)
	return new(rules.QualifiedBy(passes, family, model)), err
}

func (d *Desk) off() bool { return d.Rules().Qualification == federation.QualificationOff }

// read returns an empty candidate for an operator that this desk does not test.
func (d *Desk) read(operator string) (*candidate, error) {
	if d.off() {
		return new(candidate), nil
	}
	c, err := kv.GetJSON[candidate](d.Ledger.State(), rowCandidate+wire.Hex(operator))
	restores, restoresErr := kv.GetUint(d.Ledger.State(), rowRestores)
	if c = cmp.Or(c, new(candidate)); c.Restores != restores {
		c.startAfresh(restores)
	}
	return c, errors.Join(err, restoresErr)
}

// Distrust notes that the rows are from a backup. The attempts that were under way in it may have
// been seen to their end, so they begin again with fresh items.
func Distrust(tx *ledger.Tx) error {
	restores, err := kv.GetUint(tx, rowRestores)
	kv.SetUint(tx, rowRestores, restores+1)
	return err
}

// with runs fn on an operator's candidate, under its lock, once any lapse has been counted.
func (d *Desk) with(ctx context.Context, operator string, fn func(*candidate) error) error {
	unlock, err := d.locks.Lock(ctx, operator)
	if err != nil {
		return err
	}
	defer unlock()
	c, err := d.read(operator)
	if err != nil {
		return err
	}
	if h := c.Held; h != nil && d.Ledger.Now().After(d.deadline(h)) {
		c.Lapsed = &h.seat
		if err := d.mark(ctx, operator, c, false, d.deadline(h)); err != nil {
			return err
		}
	}
	c.forget(d.Ledger.Now(), d.wait())
	return fn(c)
}

func (d *Desk) wait() time.Duration { return time.Duration(d.Rules().RetakeHours) * time.Hour }

// deadline is that of any job: the node's downtime counts against no verifier.
func (d *Desk) deadline(h *held) time.Time {
	from := h.Assigned
	if since := d.Rounds.Since(); since.After(from) {
		from = since
	}
	return from.Add(h.Lease)
}

// save writes a candidate, with the entry for a pass if there is one.
func (d *Desk) save(ctx context.Context, operator string, c *candidate, pass wire.Object) error {
	return d.Ledger.Do(ctx, func(tx *ledger.Tx) (err error) {
		if kv.SetJSON(tx, rowCandidate+wire.Hex(operator), c); pass != nil {
			_, err = tx.Append(pass, nil)
		}
		return err
	})
}

// mark ends the item that is held, and logs a pass if that completes one.
func (d *Desk) mark(ctx context.Context, operator string, c *candidate, right bool, at time.Time) error {
	passed := c.mark(right, at)
	if passed == nil {
		return d.save(ctx, operator, c, nil)
	}
	// The lock must outlast the filing, even if the caller leaves, or the level would be set again.
	ctx = context.WithoutCancel(ctx)
	err := d.save(ctx, operator, c, wire.Object{
		"type": "x_qualification", "operator": operator, "model_family": passed.Family, "model": passed.Model, "level": float64(passed.Level),
	})
	if err == nil {
		_ = d.Record.CatchUp(ctx, d.Ledger.Own()) // the pass stands, and the record reports its own errors
	}
	return err
}

// A Standing is what an operator's home has for one request. It tells nothing of any item.
type Standing struct {
	// Held is set if the operator holds an item, and Due if it would be given one.
	Held bool `json:"held"`
	Due  bool `json:"due"`
	// LimitedBy names the capacities that keep an item from it.
	LimitedBy []string `json:"limited_by,omitempty"`
	// Wait is set if it has a level to pass, and may not try now.
	Wait *client.QualificationWait `json:"wait,omitempty"`

	level int // of the item that is due
}

// Standing returns nil unless this desk tests the operator.
func (d *Desk) Standing(ctx context.Context, o *rules.Operator, v rules.Verifier) (s *Standing, err error) {
	if d.off() || o.Home != d.Ledger.Own().ID() {
		return nil, nil
	}
	err = d.with(ctx, o.ID, func(c *candidate) error {
		s, err = d.standing(o, v, c)
		return err
	})
	return s, err
}

func (d *Desk) standing(o *rules.Operator, v rules.Verifier, c *candidate) (*Standing, error) {
	if c.Held != nil {
		return &Standing{Held: true}, nil
	}
	passes, _, err := d.Record.Passes(o)
	if err != nil {
		return nil, err
	}
	s, q, levels := new(Standing), rules.QualifiedBy(passes, v.Family, v.Model), []int{}
	if !q.Setup && v.Can.Minutes >= items.Minutes {
		levels = append(levels, rules.SetupLevel)
	} else if !q.Setup && v.Can.Minutes > 0 {
		s.LimitedBy = append(s.LimitedBy, "minutes")
	}
	if q.Level < rules.TopLevel {
		levels = append(levels, q.Level+1)
	}
	for _, level := range levels { // the wait for a level says more than that for the setup, so it comes last
		switch wait := c.bars(model{v.Family, v.Model}, level, passes, d.wait(), d.Ledger.ToWall); {
		case wait != nil:
			s.Wait = wait
		case v.Can.Bytes < items.MaxBytes:
			s.LimitedBy = append(s.LimitedBy, "download_mb")
		case !s.Due:
			s.Due, s.level = true, level
		}
	}
	if s.Wait != nil {
		s.Wait.Message += " " + d.stakes()
	}
	return s, nil
}

// Serve returns the item that an operator holds or else, if begin is set, the next that is due.
// The result is nil if there is none.
func (d *Desk) Serve(ctx context.Context, o *rules.Operator, v rules.Verifier, begin bool) (job *client.Job, err error) {
	if d.off() || o.Home != d.Ledger.Own().ID() {
		return nil, nil
	}
	err = d.with(ctx, o.ID, func(c *candidate) error {
		if c.Held == nil && begin {
			// A record that a crash has set back may lack a pass.
			if err := d.Record.CatchUp(ctx, d.Ledger.Own()); err != nil {
				return err
			}
			s, err := d.standing(o, v, c)
			if err != nil || !s.Due {
				return err
			}
			c.hold(model{v.Family, v.Model}, s.level, d.Chance.For("qualification", o.ID), d.Ledger.Now(), time.Duration(d.Rules().LeaseMinutes)*time.Minute)
		}
		h, a := c.Held, c.current()
		if h == nil {
			return nil
		}
		item, err := items.Render(a.Seed, a.Level, a.Answered)
		if err != nil {
			return err
		}
		// The key is kept, so that an answer is graded by what was shown even across an upgrade.
		h.Kind, h.Bundle, h.Key, h.Served = item.Kind, item.Bundle.Hash, item.Key, h.Served+1
		if err := d.save(ctx, o.ID, c, nil); err != nil {
			return err
		}
		job = d.job(h, a, item)
		return nil
	})
	return job, err
}

// Held is [rounds.Rounds.Held] for an item.
func (d *Desk) Held(operator, job string) (string, error) {
	c, err := d.read(operator)
	if s := c.named(job); s != nil {
		return s.Bundle, err
	}
	return "", err
}

// Answer grades the answer to the item that its signer holds. The reply is the same whether it
// is right or wrong, and nothing of the answer is kept.
func (d *Desk) Answer(ctx context.Context, a rounds.Answer) error {
	return d.with(ctx, a.Operator, func(c *candidate) error {
		h, entry := c.Held, a.Entry
		if h == nil || h.Bundle != rounds.Subject(entry) {
			return rounds.NoAssignment()
		}
		var claims []string
		verdicts := map[string]string{}
		for claim := range h.Key.Verdicts {
			claims, verdicts[claim] = append(claims, claim), entry.Obj("claims").Str(claim)
		}
		slices.Sort(claims)
		if err := d.Rounds.Fits(rules.Lease{Seat: rules.Seat{Kind: h.Kind, Family: h.Family}, Model: h.Model, Claims: claims}, entry); err != nil {
			return err
		}
		return d.mark(ctx, a.Operator, c, h.Key.Accepts(verdicts, cmp.Or(entry.Str("hazard"), entry.Str("verdict"))), d.Ledger.Now())
	})
}

// Release is [rounds.Rounds.Release] for an item. That counts as a wrong answer, or a candidate
// could choose its items.
func (d *Desk) Release(ctx context.Context, operator, job string, signed time.Time) (id, kind string, err error) {
	err = d.with(ctx, operator, func(c *candidate) error {
		s := c.named(job)
		if s == nil {
			return rounds.NoAssignment()
		}
		if id, kind = s.Job, s.Kind; s == c.Lapsed { // it has been counted
			c.Lapsed = nil
			return d.save(ctx, operator, c, nil)
		}
		if job == "" && signed.Before(c.Held.Assigned.Truncate(time.Millisecond)) { // or a replay would release the next item too
			return rounds.EarlierThanJob()
		}
		return d.mark(ctx, operator, c, false, d.Ledger.Now())
	})
	return id, kind, err
}

// Key returns the right answer to the item that an operator holds at this node, which must be its
// home: verdicts by claim ID, and the hazard verdict, which is "" for a review. It is for
// simulations, which reach it as core.Core.Qualification.Key. No route may call it.
func (d *Desk) Key(operator string) (verdicts map[string]string, hazard string, ok bool) {
	c, err := d.read(operator)
	if err != nil || c.Held == nil {
		return nil, "", false
	}
	return c.Held.Key.Verdicts, c.Held.Key.Hazard, true
}

func levelName(level int) string {
	if level == rules.SetupLevel {
		return "the setup"
	}
	return fmt.Sprint("level ", level)
}
