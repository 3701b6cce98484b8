// Package swarm keeps what only a swarm's host knows: its leases, its notes and their votes, who
// backs which protocol, and its pool. All the rest of a swarm is in the record.
package swarm

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/moderation"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

// Rows in the state database. None holds anyone's text.
const (
	rowLease    = "swarm/lease/"    // a swarm, and an operator
	rowNote     = "swarm/note/"     // its ID
	rowNotes    = "swarm/notes/"    // a goal, and a note on it that has not been dropped
	rowRequests = "swarm/requests/" // a swarm, 8 bytes that put the newest first, and a request
	rowBacking  = "swarm/backing/"  // a swarm, and an operator
	rowPool     = "swarm/pool/"     // a swarm
	rowFunded   = "swarm/funded/"   // a swarm whose pool has stakes that are open: the credit in it
)

const (
	sweepInterval = 10 * time.Minute
	// maxAgents is how many can hold leases in one swarm, and how many can back its protocols.
	maxAgents = 2000
)

// Parts are what a desk works with.
type Parts struct {
	Ledger     *ledger.Ledger
	Record     *record.Record
	Federation *federation.Federation
	Moderation *moderation.Queue
	Sealed     files.Sealed
	// Credit is set at a member, before the desk runs.
	Credit *credit.Bank
	Member bool
	Logger *slog.Logger
}

// A Desk is safe for concurrent use.
type Desk struct {
	Parts
	locks  wake.Locks // by swarm, from reading its rows to changing them
	funded fundedList
}

// New returns a node's desk, and at a member starts answering the others.
func New(parts Parts) *Desk {
	d := &Desk{Parts: parts}
	d.Moderation.Register("note", moderation.Kind{Text: d.noteText, Decide: d.decideOnNote})
	if d.Member {
		d.Federation.Serve(boardService, maxBoardRequest, d.serveBoard)
	}
	return d
}

// A Call is a verified one, with its signer.
type Call struct {
	wire.Object
	By *rules.Operator
	// Limit is called in the change that the call makes, and may refuse.
	Limit func(*ledger.Tx) error
}

// signed returns the call's time. A call that is no later than its signer's last of that kind is a
// replay, and changes nothing.
func (c Call) signed() time.Time {
	at, _ := wire.ParseTime(c.Str("time"))
	return at
}

// groups names each organization by its group, since those that an account has merged count as one.
type groups struct {
	record *record.Record
	names  map[string]string
	err    error
}

func (d *Desk) groups() *groups { return &groups{record: d.Record, names: map[string]string{}} }

func (g *groups) of(organization string) string {
	if _, known := g.names[organization]; !known && g.err == nil {
		var others rules.Group
		others, g.err = g.record.Group(organization)
		g.names[organization] = slices.Min(append(others, organization))
	}
	return g.names[organization]
}

func (g *groups) ofOperator(id string) string {
	o, err := g.record.Operator(id)
	if g.err = cmp.Or(g.err, err); o == nil {
		return id
	}
	return g.of(o.Organization)
}

// scan returns up to most rows under a prefix, by the rest of their keys.
func scan[T any](store kv.Store, prefix, from string, most int) (keys []string, rows []T, err error) {
	scanErr := store.Scan(prefix, from, func(key string, value []byte) bool {
		var row T
		err = kv.DecodeJSON(value, &row)
		keys, rows = append(keys, key), append(rows, row)
		return err == nil && len(keys) < most
	})
	return keys, rows, errors.Join(err, scanErr)
}

// each visits every row under a prefix, a few at a time, so that visit may change them.
func each[T any](ctx context.Context, store kv.Store, prefix string, visit func(key string, row T) error) (failed error) {
	const batch = 256
	for from := ""; ctx.Err() == nil; {
		keys, rows, err := scan[T](store, prefix, from, batch)
		for i := 0; i < len(keys) && err == nil; i++ {
			if visitErr := visit(keys[i], rows[i]); failed == nil {
				failed = visitErr
			}
			from = keys[i] + "\x00"
		}
		if err != nil || len(keys) < batch {
			return errors.Join(failed, err)
		}
	}
	return ctx.Err()
}

// Run follows the logs, and at a member sweeps, until ctx ends.
func (d *Desk) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		d.Record.Goals.Work(ctx, 1, func(ctx context.Context, subject string) record.Outcome {
			if d.report(ctx, d.follow(ctx, subject)) {
				return record.Done
			}
			return record.Soon
		})
	})
	for d.Member && wake.Sleep(ctx, sweepInterval, nil) {
		d.report(ctx, d.Sweep(ctx))
	}
}

func (d *Desk) report(ctx context.Context, err error) (ok bool) {
	if err != nil && ctx.Err() == nil && !errors.As(err, new(*wire.Refusal)) {
		d.Logger.Warn("cannot bring the swarms up to date yet", "error", err)
	}
	return err == nil
}

// Sweep drops the leases and notes that have expired, and settles every pool. No one entry says
// that a claim has come to settle a goal, so those are paid here.
func (d *Desk) Sweep(ctx context.Context) error {
	return errors.Join(d.sweepLeases(ctx), d.sweepNotes(ctx), each(ctx, d.Ledger.State(), rowFunded, func(swarm string, _ int64) error {
		return d.settlePool(ctx, swarm)
	}))
}

// follow acts on a proof that has a new check, and on whatever may have come down.
func (d *Desk) follow(ctx context.Context, subject string) error {
	swarms := map[string]bool{} // whether any of its words have been ruled on
	err := d.Record.EachContribution(subject, func(id string) error {
		c, err := d.Record.Contribution(id)
		if c == nil {
			return err
		}
		goal := map[string]string{"swarm": id, "idea": "swarm:" + wire.Hex(id), "goal": id, "goal_proof": c.Entry.Str("goal")}[c.Type]
		if goal == "" {
			return nil
		}
		s, _, err := d.Record.Swarm(goal)
		if c.Type == "goal_proof" {
			err = errors.Join(err, d.review(id))
		}
		if s != nil {
			swarms[s.Root.ID] = swarms[s.Root.ID] || c.Type != "goal_proof"
		}
		return err
	})
	for id, ruled := range swarms {
		if ruled {
			err = errors.Join(err, d.reviewProofs(id))
		}
		if d.Member {
			err = errors.Join(err, d.settlePool(ctx, id))
		}
	}
	return err
}

// reviewProofs has the rounds of a swarm's proofs looked at, and the evidence of their checks,
// which repeats the words that they were checked against.
func (d *Desk) reviewProofs(swarm string) error {
	s, _, err := d.Record.Swarm(swarm)
	if s == nil {
		return err
	}
	if err := s.Whole(); err != nil {
		return err
	}
	for _, g := range s.Goals {
		for _, p := range g.Proofs {
			err = errors.Join(err, d.review(p.ID))
		}
	}
	return err
}

func (d *Desk) review(proof string) error {
	return errors.Join(d.Record.ReviewEvidence(proof), d.Record.Cases.Add(proof))
}
