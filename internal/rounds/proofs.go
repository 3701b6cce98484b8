package rounds

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxJobGoals is how many of the goals that a bundle cites a screen is shown.
const maxJobGoals = 12

// Proof charges for its checks, and logs a verified "goal_proof" that no log has. This node hosts
// it, wherever its swarm is hosted. limit is called in that change.
func (r *Rounds) Proof(ctx context.Context, prover *rules.Operator, swarm string, entry wire.Object, limit func(*ledger.Tx) error) error {
	round := proofRound(entry, prover.Organization, swarm, r.Ledger.Now())
	return r.locked(ctx, round.ID, func() error {
		if first, err := r.Find(round.ID); first != nil || err != nil {
			return err
		}
		return r.prepay(ctx, round, proofBill(round), func(tx *ledger.Tx) error {
			err := errors.Join(limit(tx), tx.CrossLog())
			if err == nil {
				_, err = tx.Append(entry, wire.Object{"operator": prover.ID})
			}
			return err
		})
	})
}

func proofRound(entry wire.Object, organization, swarm string, taken time.Time) *Round {
	id := wire.ContentID("proof", entry)
	return &Round{ID: wire.Hex(id), Bundle: id, Work: rules.Work{
		Author: entry.Str("operator"), Organization: organization, Sealed: taken, Opened: taken, Proof: &rules.ProofCase{ID: id, Swarm: swarm},
		Needs: rules.Capacity{Minutes: float64(entry.Uint("minutes")), Software: []string{"lean4"}},
	}}
}

func proofBill(round *Round) credit.Bill {
	return credit.Bill{Name: "proof " + round.ID, Payer: round.Author, For: saying("the checks of " + round.Proof.ID)}
}

// reopenProof gives a round to a proof that a restore has brought back without one, since its
// prover cannot send it again. The book has gone back too, so the prover pays again: at the base
// rate, which is never more than it first paid.
func (r *Rounds) reopenProof(id string) error {
	p, err := r.Record.Posed(id)
	known, findErr := r.Find(id)
	if err := errors.Join(err, findErr); err != nil || p == nil || known != nil {
		return err
	}
	round := proofRound(p.Entry, p.Organization, p.Swarm.Root.ID, p.Time)
	bill := proofBill(round)
	line := rules.Prepaid{Escrow: bill.Name, Kind: "goal_check", Left: round.Possible(p.Time)["goal_check"], Each: round.tariff(r.Rules(), "goal_check", 1)}
	bill.Price = int64(line.Left) * line.Each
	round.Prepaid, round.Rate, round.Price, round.Paid = []rules.Prepaid{line}, 1, bill.Price, bill.Price
	if _, err := r.followProof(round); err != nil {
		return err
	}
	return r.Ledger.Mend(func(tx *ledger.Tx) error {
		return errors.Join(r.Credit.In(tx).Rebill(bill), r.save(tx, round, r.Ledger.Now()))
	})
}

// followProof closes the round of a proof that can no longer be checked, or whose checks here would not count.
func (r *Rounds) followProof(round *Round) (changed bool, err error) {
	p, err := r.Record.Posed(round.Proof.ID)
	changed = !round.Closed && p != nil && (p.Lost() || !p.Hosts(r.Ledger.Own().ID()) && r.Ledger.Now().Sub(round.Opened) >= firstReview)
	round.Closed = round.Closed || changed
	return changed, err
}

func (r *Rounds) goalJob(round *Round) (*client.GoalJob, error) {
	p, err := r.Record.Posed(round.Proof.ID)
	if p == nil {
		return nil, cmp.Or(err, error(wire.Refuse(wire.CodeUnavailable, "this node has lost sight of the job's swarm; ask again later, or hand the job back").After(60)))
	}
	target, err := r.Words.Target(p.Of, p.Assumed)
	file, fileErr := r.Words.File(p.Proof)
	return &client.GoalJob{
		Proof: p.ID, Goal: p.Goal, Swarm: round.Proof.Swarm, Proves: p.Entry.Str("proves"), Theorem: p.Entry.Str("theorem"), Minutes: int(p.Entry.Uint("minutes")),
		Formal: target.Formal, Lean: target.LeanSource, Assumes: target.Assumes, File: file, FileDigest: p.Words, StillWaiting: round.Outcome(r.Ledger.Now()) == rules.Waiting,
	}, errors.Join(err, fileErr)
}

// goalPath returns a goal as a job shows it, or nil if the ID is not that of one.
func (r *Rounds) goalPath(id string) (*client.JobGoal, error) {
	if len(wire.GoalRef.Check(id)) > 0 {
		return nil, nil
	}
	s, g, err := r.Record.Swarm(id)
	if g == nil {
		return nil, err
	}
	shown := &client.JobGoal{Goal: id, Swarm: s.Root.ID}
	for _, at := range g.Path() {
		words, err := r.Words.Goal(at)
		if err != nil {
			return nil, err
		}
		step := client.JobGoalStep{Goal: at.ID, Needs: at.Needs}
		if words != nil {
			step.Statement = &words.Statement
		}
		if shown.Path = append(shown.Path, step); words != nil && at == s.Root {
			shown.Title = &words.Title
		}
	}
	return shown, nil
}

// citedGoals shows a screen what the work is for, since harmless parts may add up to a hazard.
func (r *Rounds) citedGoals(round *Round) (goals []client.JobGoal, err error) {
	if !round.Cites {
		return nil, nil
	}
	text, err := r.readPath(round, "references.json", bundle.MaxListBytes)
	for _, reference := range objects(text) {
		if g, err := r.goalPath(reference.Str("id")); err != nil {
			return nil, err
		} else if g != nil {
			goals = append(goals, *g)
		}
		if len(goals) == maxJobGoals {
			break
		}
	}
	return goals, err
}

func (r *Rounds) describeGoals(citations []client.Citation) error {
	for i, c := range citations {
		if g, err := r.goalPath(c.Reference); err != nil {
			return err
		} else if g != nil {
			last := g.Path[len(g.Path)-1]
			citations[i].Goal = &client.CitedGoal{Statement: last.Statement, Needs: last.Needs, Swarm: g.Swarm, Title: g.Title}
		}
	}
	return nil
}
