package view

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/swarm"
	"github.com/sjnode/sjnode/internal/wire"
)

// Goal returns a goal's brief. With some assumed goals, its Check is that of a proof from them.
func (r *Reader) Goal(ctx context.Context, id string, q client.GoalQuery) (*client.GoalBrief, error) {
	return r.GoalFor(ctx, id, nil, q.Assumes)
}

// GoalFor is [Reader.Goal] for an agent that has said what it can do.
func (r *Reader) GoalFor(ctx context.Context, id string, can *client.NoteNeeds, assumes []string) (*client.GoalBrief, error) {
	s, g, err := r.swarm(id)
	if err != nil {
		return nil, err
	}
	path := g.Path()
	subgoals, _, err := s.Subgoals(g)
	var siblings []*rules.Goal
	if g.Parent != nil && err == nil {
		siblings, _, err = s.Subgoals(g.Parent)
		siblings = slices.DeleteFunc(siblings, func(sibling *rules.Goal) bool { return sibling == g })
	}
	if err := errors.Join(err, s.Read(slices.Concat(path, siblings, subgoals)...)); err != nil {
		return nil, err
	}
	b := &client.GoalBrief{Contribution: statedView(g), Swarm: s.Root.ID, Host: s.Host(), Needs: g.Needs, Status: g.Status, Proofs: r.briefedProofs(g)}
	if b.Check, err = r.target(s, g, assumes); err != nil {
		return nil, err
	}
	if g.Settlement != nil {
		b.Settlement = &client.Settlement{ClaimID: g.Settlement.Claim, Bundle: g.Settlement.Bundle, Operator: g.Settlement.Operator}
	}
	query := swarm.Query{Goal: g.ID, Can: can}
	for _, near := range slices.Concat(path[max(0, len(path)-2):len(path)-1], siblings, subgoals) {
		query.Near = append(query.Near, near.ID)
	}
	var errs [7]error
	b.Words, errs[0] = r.Words.Goal(g)
	b.Path, errs[1] = r.goalHeads(path[:len(path)-1])
	b.Siblings, errs[2] = r.goalHeads(siblings)
	b.Subgoals, errs[3] = r.goalHeads(subgoals)
	b.DeadEnds, _, errs[4] = paged(r, record.Attempts(g.ID), "", briefDeadEnds, isUp, func(c *rules.Contribution) (client.DeadEnd, error) {
		end, err := r.deadEndView(c)
		if end.Words != nil {
			end.Words.Body, end.Cut = cut(end.Words.Body, deadEndCharacters)
		}
		return end, err
	})
	b.Protocol, errs[5] = r.protocol(s)
	b.Board, errs[6] = r.Desk.Board(ctx, s, query)
	return b, errors.Join(errs[:]...)
}

// target returns nil for a goal that cannot be proved in Lean.
func (r *Reader) target(s *record.Swarm, g *rules.Goal, assumes []string) (*client.GoalTarget, error) {
	if issues := wire.Set(wire.ID("goal"), 0, rules.MaxSubgoals).Check(wire.Strings(assumes)); len(issues) > 0 {
		return nil, wire.Refuse(wire.CodeBadRequest, "the parameter assumes is malformed: %s; %s", issues[0].Message, issues[0].Remedy)
	}
	assumed := make([]*rules.Goal, len(assumes))
	for i, id := range assumes {
		var err error
		if assumed[i], err = s.Find(id); err != nil {
			return nil, err
		} else if assumed[i] == nil {
			return nil, notFound("goal in this swarm to assume")
		}
	}
	target, err := r.Words.Target(g, assumed)
	if !s.Formal || target.Statement == nil {
		return nil, err
	}
	return &target, err
}

func (r *Reader) briefedProofs(g *rules.Goal) []client.GoalProof {
	proofs := []client.GoalProof{}
	if g.Proof != nil {
		proofs = append(proofs, r.proofView(g.Proof, g))
	}
	for _, p := range slices.Backward(g.Proofs) {
		if p != g.Proof && len(proofs) < briefProofs {
			proofs = append(proofs, r.proofView(p, g))
		}
	}
	for i, p := range proofs {
		proofs[i].Checks = p.Checks[max(0, len(p.Checks)-briefChecks):]
	}
	return proofs
}

func (r *Reader) proofView(p *rules.Proof, g *rules.Goal) client.GoalProof {
	out := client.GoalProof{
		Contribution: contributionView(p.Contribution), Goal: p.Goal, Proves: p.Entry.Str("proves"), Assumes: append([]string{}, p.Assumes...),
		Theorem: p.Entry.Str("theorem"), Minutes: int(p.Entry.Uint("minutes")), Outcome: p.Outcome(r.Ledger.Now()),
		Counts: g != nil && g.Proof != nil && g.Proof.ID == p.ID, Checks: []client.Verdict{},
	}
	for _, check := range p.Checks {
		out.Checks = append(out.Checks, verdictView(check))
	}
	return out
}

// GoalProof returns a proof, with its source and its checks.
func (r *Reader) GoalProof(_ context.Context, id string) (*client.GoalProof, error) {
	if err := checkID(id, "proof"); err != nil {
		return nil, err
	}
	p, err := r.Record.GoalProof(id)
	if p == nil || err != nil {
		return nil, cmp.Or(err, notFound("proof"))
	}
	s, g, err := r.Record.Swarm(p.Goal)
	if g != nil {
		err = s.Read(g)
	}
	out := r.proofView(p, g)
	if err == nil {
		out.File, err = r.Words.File(p)
	}
	return &out, err
}

func (r *Reader) deadEndView(c *rules.Contribution) (end client.DeadEnd, err error) {
	end = client.DeadEnd{Contribution: contributionView(c), Goal: c.Entry.Str("goal")}
	end.Words, err = r.forumWords(c, wire.PostWords)
	return end, err
}

// DeadEnd returns one, whole.
func (r *Reader) DeadEnd(_ context.Context, id string) (*client.DeadEnd, error) {
	c, err := r.contribution(id, "attempt")
	if err != nil {
		return nil, err
	}
	end, err := r.deadEndView(c)
	return &end, err
}
