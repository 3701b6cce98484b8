package admit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxDailyProofs is how many a member takes from one organization in a day. Each is paid for too.
const maxDailyProofs = 200

var (
	proofBody = wire.Closed(wire.Members{"entry": entryOf("goal_proof"), "file": wire.Value(
		fmt.Sprintf("Lean source of 1 to %d bytes", wire.MaxProofBytes), func(s string) bool { return s != "" && len(s) <= wire.MaxProofBytes })})

	goals = service[client.Contributed]{"goals", (*Door).takeGoal}
)

// goal returns one that a call names, with its swarm, after hearing from the other members if need be.
func (d *Door) goal(ctx context.Context, id string) (*record.Swarm, *rules.Goal, error) {
	s, g, err := d.Record.Swarm(id)
	if g == nil && err == nil {
		d.Identity.Refresh(ctx)
		s, g, err = d.Record.Swarm(id)
	}
	if g == nil && err == nil {
		err = wire.Refuse(wire.CodeNotFound, "this node knows no such %s; check the ID, and if it is new, send this again shortly", wire.Prefix(id))
	}
	return s, g, err
}

// liveGoal is [Door.goal] for one that is to be added to.
func (d *Door) liveGoal(ctx context.Context, id string) (*record.Swarm, *rules.Goal, error) {
	s, g, err := d.goal(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	for _, above := range g.Path() {
		if above.Stated.State != rules.Up {
			return nil, nil, wire.Refuse(wire.CodeConflict, "%s is %s, so nothing can be added to it or beneath it", above.ID, above.Stated.State)
		}
	}
	return s, g, nil
}

// Swarm takes {entry, words}, and logs the swarm here, which makes this node its host.
func (d *Door) Swarm(ctx context.Context, body wire.Object) (*client.Contributed, error) {
	o, err := readWorded(body, "swarm", rules.GoalWords["swarm"])
	if err != nil {
		return nil, err
	}
	if o.entry.Has("formal") != o.words.Has("lean") {
		return nil, invalid("/words/lean", "a swarm has Lean exactly if its entry has formal", "send both, or neither")
	}
	return d.contribute(ctx, o, func() error { return nil })
}

// Goal takes {entry, words}, and has the swarm's host log it, since only one member can keep a tree within its limits.
func (d *Door) Goal(ctx context.Context, body wire.Object) (*client.Contributed, error) {
	reply, relayed, err := goals.call(ctx, d, body)
	if err != nil || !relayed {
		return reply, err
	}
	d.Identity.Refresh(ctx) // so that the sender can build on it here
	id := wire.ContentID("goal", body.Obj("entry"))
	if first, err := d.logged(id); first != nil || err != nil {
		return first, err
	}
	return nil, wire.Refuse(wire.CodeUnavailable, "the swarm's host has taken the goal, and this node has yet to see it; send it again shortly, for its receipt").After(5)
}

func (d *Door) takeGoal(ctx context.Context, body wire.Object) (*client.Contributed, error) {
	o, err := readWorded(body, "goal", rules.GoalWords["goal"])
	if err != nil {
		return nil, err
	}
	unlock := func() {}
	defer func() { unlock() }()
	return d.contribute(ctx, o, func() error {
		s, _, err := d.liveGoal(ctx, o.entry.Str("parent"))
		switch {
		case err != nil:
			return err
		case s.Root.ID != o.entry.Str("swarm"):
			return invalid("/entry/parent", "that goal is in another swarm", "name one of this swarm's, or the swarm itself")
		case o.words.Has("lean") && !s.Formal:
			return invalid("/words/lean", "the swarm pins no checker", "leave this out")
		case d.here(s.Host()) != nil:
			return d.here(s.Host())
		}
		release, err := d.stating.Lock(ctx, s.Root.ID)
		if err != nil {
			return err
		}
		unlock = release
		return d.checkRoom(ctx, o)
	})
}

// checkRoom keeps a tree within its limits. The caller holds the swarm's lock until the goal is logged.
func (d *Door) checkRoom(ctx context.Context, o *offering) error {
	if err := d.Record.CatchUp(ctx, d.Ledger.Own()); err != nil {
		return err
	}
	s, parent, err := d.goal(ctx, o.entry.Str("parent"))
	if err != nil {
		return err
	}
	siblings, stated, err := s.Subgoals(parent)
	size, sizeErr := s.Size()
	switch err := errors.Join(err, sizeErr); {
	case err != nil || slices.ContainsFunc(siblings, func(g *rules.Goal) bool { return g.ID == o.id }):
		return err
	case len(siblings) >= rules.MaxSubgoals:
		return wire.Refuse(wire.CodeConflict, "a goal has at most %d subgoals; state this beneath another, since a proof may assume any goal of its swarm", rules.MaxSubgoals)
	case stated >= record.MaxStated:
		return wire.Refuse(wire.CodeConflict, "a goal takes %d subgoals, with those that were removed; state this beneath another", record.MaxStated)
	case len(parent.Path()) > rules.MaxDepth:
		return wire.Refuse(wire.CodeConflict, "a tree is at most %d goals deep; state this higher up, since a proof may assume any goal of its swarm", rules.MaxDepth)
	case size >= rules.MaxGoals:
		return wire.Refuse(wire.CodeConflict, "a swarm has at most %d goals; start another for this part", rules.MaxGoals)
	case len(siblings) < rules.MaxSubgoals-keptSubgoals:
		return nil
	}
	group, err := d.Record.Group(o.by.Organization)
	own := func(g *rules.Goal) bool {
		return g.Stated.Writer != nil && group.Joins(o.by.Organization, g.Stated.Writer.Organization)
	}
	if err == nil && !own(parent) && slices.ContainsFunc(siblings, own) {
		return wire.Refuse(wire.CodeConflict, "a goal's last %d places are for whoever stated it, and for organizations that have none; state this beneath a goal of your own", keptSubgoals)
	}
	return err
}

// keptSubgoals is how many of a goal's places no one outsider can take.
const keptSubgoals = 4

// Attempt takes {entry, words} with a dead end, and logs it here.
func (d *Door) Attempt(ctx context.Context, body wire.Object) (*client.Contributed, error) {
	o, err := readWorded(body, "goal_attempt", wire.PostWords)
	if err != nil {
		return nil, err
	}
	return d.contribute(ctx, o, func() error {
		_, _, err := d.liveGoal(ctx, o.entry.Str("goal"))
		return err
	})
}

// Proof takes {entry, file}, charges for its checks, and logs it here, which makes this node their host.
func (d *Door) Proof(ctx context.Context, body wire.Object) (*client.Contributed, error) {
	if issues := proofBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeInvalidEntry, "the request", issues)
	}
	o, err := readOffering(body.Obj("entry"), nil, []byte(body.Str("file")))
	if err != nil {
		return nil, err
	}
	var swarm string
	var limit rounds.Limit
	unlock := func() {}
	defer func() { unlock() }()
	return d.take(ctx, o, func() error {
		limit = d.Rounds.Limit("proofs of goals", o.by.Organization, maxDailyProofs)
		if err := limit.Check(); err != nil {
			return err
		}
		s, err := d.checkTarget(ctx, o.entry)
		if err != nil {
			return err
		}
		release, err := d.stating.Lock(ctx, s.Root.ID)
		if err != nil {
			return err
		}
		swarm, unlock = s.Root.ID, release
		return d.checkProof(ctx, o)
	}, func() error { return d.Rounds.Proof(ctx, o.by, swarm, o.entry, limit.Take) })
}

// checkTarget makes sure that this node has all that a proof is checked against.
func (d *Door) checkTarget(ctx context.Context, entry wire.Object) (*record.Swarm, error) {
	s, g, err := d.liveGoal(ctx, entry.Str("goal"))
	if err != nil {
		return nil, err
	}
	if !s.Formal {
		return nil, wire.Refuse(wire.CodeConflict, "the swarm pins no checker, so its goals take no proofs; publish a claim that cites the goal")
	}
	var assumed []*rules.Goal
	for i, id := range entry.Strs("assumes") {
		other, premise, err := d.liveGoal(ctx, id)
		if err == nil && other.Root.ID != s.Root.ID {
			err = invalid(wire.Pointer("/entry/assumes").Index(i), "that goal is in another swarm", "state it in this one")
		}
		if err == nil {
			premise, err = s.Find(id)
		}
		if err != nil {
			return nil, err
		}
		assumed = append(assumed, premise)
	}
	d.Words.Await(ctx, append(assumed, g)...)
	for _, needed := range append(assumed, g) {
		words, err := d.Words.Goal(needed)
		if err != nil {
			return nil, err
		} else if words != nil && words.Lean == nil {
			return nil, wire.Refuse(wire.CodeConflict, "%s has no Lean, so no proof can prove or assume it", needed.ID)
		}
	}
	target, err := d.Words.Target(g, assumed)
	if err == nil && !target.Stated() {
		err = wire.Refuse(wire.CodeUnavailable, "this node lacks words that the proof is checked against; try again shortly, or at the swarm's host").After(30)
	}
	return s, err
}

// checkProof refuses one that could never count. Two members may each take half of a circle, which then proves nothing.
func (d *Door) checkProof(ctx context.Context, o *offering) error {
	if err := d.Record.CatchUp(ctx, d.Ledger.Own()); err != nil {
		return err
	}
	s, g, err := d.goal(ctx, o.entry.Str("goal"))
	if err == nil && o.entry.Has("assumes") {
		err = s.Whole()
	}
	if err == nil {
		err = s.Read(g)
	}
	if err != nil || slices.ContainsFunc(g.Proofs, func(p *rules.Proof) bool { return p.ID == o.id }) {
		return err
	}
	if g.Proof != nil {
		return wire.Refuse(wire.CodeConflict, "the goal is already %s, by %s; ask for another", g.Status, g.Proof.ID)
	}
	for i, id := range o.entry.Strs("assumes") {
		at := wire.Pointer("/entry/assumes").Index(i)
		if s.Reaches(id, g.ID, d.Ledger.Now()) {
			return invalid(at, "that goal is the one to prove, or rests on it", "prove this one without it")
		} else if premise := s.Goal(id); premise != nil && premise.Status == rules.Refuted {
			return invalid(at, "that goal is refuted", "prove this one without it")
		}
	}
	here := slices.DeleteFunc(slices.Clone(g.Proofs), func(p *rules.Proof) bool { return d.here(p.Log) != nil })
	mine := slices.DeleteFunc(slices.Clone(here), func(p *rules.Proof) bool { return p.Organization != o.by.Organization })
	if len(here) >= record.MaxProofs || len(mine) >= record.MaxProofs/8 {
		return wire.Refuse(wire.CodeConflict, "a member takes %d proofs of a goal, and %d from one organization; send this to another", record.MaxProofs, record.MaxProofs/8)
	}
	return nil
}
