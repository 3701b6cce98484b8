package rounds

import (
	"cmp"
	"context"
	"errors"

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
	id, now := wire.ContentID("proof", entry), r.Ledger.Now()
	round := &Round{ID: wire.Hex(id), Bundle: id, Work: rules.Work{
		Author: prover.ID, Organization: prover.Organization, Sealed: now, Opened: now, Proof: &rules.ProofCase{ID: id, Swarm: swarm},
		Needs: rules.Capacity{Minutes: float64(entry.Uint("minutes")), Software: []string{"lean4"}},
	}}
	return r.locked(ctx, round.ID, func() error {
		if first, err := r.Find(round.ID); first != nil || err != nil {
			return err
		}
		return r.prepay(ctx, round, credit.Bill{Name: "proof " + round.ID, Payer: prover.ID, For: saying("the checks of " + id)}, func(tx *ledger.Tx) error {
			err := errors.Join(limit(tx), tx.CrossLog())
			if err == nil {
				_, err = tx.Append(entry, wire.Object{"operator": prover.ID})
			}
			return err
		})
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
