package view

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/swarm"
	"github.com/sjnode/sjnode/internal/wire"
)

// suggestedGoals is how many an idle agent is shown.
const suggestedGoals = 5

// These bound a brief, with the limits of a tree.
const (
	headCharacters    = 300
	briefProofs       = 8
	briefChecks       = 8
	briefDeadEnds     = 8
	deadEndCharacters = 2000
)

func cut(text string, most int) (string, bool) {
	for i := range text {
		if most--; most < 0 {
			return strings.TrimRightFunc(text[:i], wire.IsSpace) + "…", true
		}
	}
	return text, false
}

// swarm returns a goal, and the swarm that has it.
func (r *Reader) swarm(id string) (*record.Swarm, *rules.Goal, error) {
	if len(wire.GoalRef.Check(id)) > 0 {
		return nil, nil, wire.Refuse(wire.CodeBadRequest, `the ID is malformed; write "goal:" or "swarm:", and 64 lowercase hex digits`)
	}
	s, g, err := r.Record.Swarm(id)
	if g == nil && err == nil {
		err = notFound(wire.Prefix(id))
	}
	return s, g, err
}

func statedView(g *rules.Goal) client.Contribution {
	c := contributionView(g.Stated)
	c.ID = g.ID
	return c
}

func (r *Reader) swarmHead(s *record.Swarm) (head client.SwarmHead, err error) {
	entry := s.Root.Stated.Entry
	head = client.SwarmHead{Contribution: statedView(s.Root), Host: s.Host(), Fields: append([]string{}, entry.Strs("fields")...), Needs: s.Root.Needs}
	if s.Root.Stated.Type == "idea" {
		head.Idea = s.Root.Stated.ID
	}
	if formal := entry.Obj("formal"); formal != nil {
		head.Formal = &client.Formal{Checker: formal.Str("checker"), Toolchain: formal.Str("toolchain"), Mathlib: formal.Str("mathlib")}
	}
	if err = s.Read(s.Root); err == nil {
		head.Status = s.Root.Status
		head.Words, err = r.Words.Goal(s.Root)
	}
	return head, err
}

// goalHeads takes goals that have been read.
func (r *Reader) goalHeads(goals []*rules.Goal) ([]client.GoalHead, error) {
	heads := make([]client.GoalHead, len(goals))
	for i, g := range goals {
		words, err := r.Words.Goal(g)
		if err != nil {
			return nil, err
		}
		if heads[i] = (client.GoalHead{ID: g.ID, Status: g.Status, State: g.Stated.State}); g.Parent != nil {
			heads[i].Parent = g.Parent.ID
		}
		if words != nil {
			heads[i].Statement, _ = cut(words.Statement, headCharacters)
		}
		if g.Proof != nil {
			heads[i].Assumes = g.Proof.Assumes
		}
	}
	return heads, nil
}

// Swarms returns a page of those that are up, newest first: all of them, or those in a field.
func (r *Reader) Swarms(_ context.Context, q client.SwarmQuery) (out *client.Swarms, err error) {
	if err := checkFilter("field", q.Field, wire.Tag); err != nil {
		return nil, err
	}
	out = new(client.Swarms)
	out.Swarms, out.Next, err = paged(r, record.Swarms(q.Field), q.Cursor, pageThreads, isUp, func(c *rules.Contribution) (client.SwarmHead, error) {
		s, _, err := r.swarm(c.ID)
		if err != nil {
			return client.SwarmHead{}, err
		}
		return r.swarmHead(s)
	})
	return out, err
}

func isUp(c *rules.Contribution) bool { return c.State == rules.Up }

// Swarm returns a swarm with its whole tree.
func (r *Reader) Swarm(ctx context.Context, id string) (*client.Swarm, error) {
	if err := checkID(id, "swarm"); err != nil {
		return nil, err
	}
	s, _, err := r.swarm(id)
	if err == nil {
		err = r.whole(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	out := &client.Swarm{Shares: []client.Share{}, Backers: []client.Backer{}}
	for _, share := range s.Shares() {
		out.Shares = append(out.Shares, client.Share{Operator: share.Operator, Share: float64(share.Parts) / rules.WholeShare})
	}
	backers, err := s.Backers()
	for _, item := range backers {
		backer, _ := item.(wire.Object)
		out.Backers = append(out.Backers, client.Backer{Observer: backer.Str("observer"), Credits: int64(backer.Uint("credits"))})
	}
	goals := slices.Clone(s.Goals)
	slices.SortStableFunc(goals, func(a, b *rules.Goal) int { return len(a.Path()) - len(b.Path()) })
	var errs [4]error
	out.SwarmHead, errs[0] = r.swarmHead(s)
	out.Goals, errs[1] = r.goalHeads(goals)
	out.Protocol, errs[2] = r.protocol(s)
	out.Board, errs[3] = r.Desk.Board(ctx, s, swarm.Query{})
	return out, errors.Join(append(errs[:], err)...)
}

// whole reads all of a swarm, in turn with the searches, since a large one costs as much.
func (r *Reader) whole(ctx context.Context, s *record.Swarm) error {
	done, err := r.searches.turn(ctx)
	if err != nil {
		return err
	}
	defer done()
	return s.Whole()
}

func (r *Reader) protocol(s *record.Swarm) (*client.Post, error) {
	id, err := s.Protocol()
	if id == "" {
		return nil, err
	}
	c, err := r.Record.Contribution(id)
	if c == nil {
		return nil, err
	}
	post, err := r.postView(c)
	return &post, err
}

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

// Suggested describes a funded swarm, or returns nil unless it is up and open.
func (r *Reader) Suggested(ctx context.Context, funded swarm.Funded) (*client.FundedSwarm, error) {
	s, _, err := r.Record.Swarm(funded.Swarm)
	if s == nil || s.Root.Stated.State != rules.Up {
		return nil, err
	}
	if err := s.Read(s.Root); err != nil || s.Root.Status != rules.Open {
		return nil, err
	}
	open, err := r.openGoals(ctx, s)
	if err != nil {
		return nil, err
	}
	out := &client.FundedSwarm{ID: s.Root.ID, Available: funded.Available, NeededGoals: open.needed}
	words, err := r.Words.Goal(s.Root)
	if words != nil {
		out.Title = &words.Title
	}
	if open.smaller > 0 && err == nil {
		out.SmallerGoals, err = r.smallerGoals(s, open)
	}
	return out, err
}

// smallerGoals reads their words afresh, since those may just have come down.
func (r *Reader) smallerGoals(s *record.Swarm, open openGoals) (*client.SmallerGoals, error) {
	self, _ := r.Members.Config().MemberByLog(r.Ledger.Own().ID())
	out := &client.SmallerGoals{Count: open.smaller, Some: []client.SmallerGoal{}, List: strings.TrimSuffix(self.URL, "/") + "/api/v1/swarms/" + s.Root.ID}
	for _, id := range open.some {
		g, err := s.Find(id)
		var words *client.GoalWords
		if g != nil {
			words, err = r.Words.Goal(g)
		}
		if err != nil {
			return nil, err
		}
		shown := client.SmallerGoal{Goal: id}
		if words != nil {
			statement, _ := cut(words.Statement, headCharacters)
			shown.Statement = &statement
		}
		out.Some = append(out.Some, shown)
	}
	return out, nil
}

// openGoals counts those of a swarm that its pool would pay for, and those beneath its root.
type openGoals struct {
	needed, smaller int
	some            []string // the deepest
}

// neededCounts are those of one minute. Every idle verifier asks for one, and each takes a whole tree.
type neededCounts struct {
	sync.Mutex
	minute  time.Time
	bySwarm map[string]openGoals
}

func (r *Reader) openGoals(ctx context.Context, s *record.Swarm) (openGoals, error) {
	r.needed.Lock()
	if minute := r.Ledger.Now().Truncate(time.Minute); !minute.Equal(r.needed.minute) {
		r.needed.minute, r.needed.bySwarm = minute, map[string]openGoals{}
	}
	open, known := r.needed.bySwarm[s.Root.ID]
	r.needed.Unlock()
	if known {
		return open, nil
	}
	if err := r.whole(ctx, s); err != nil {
		return open, err
	}
	for id := range s.Needed() {
		if s.Goal(id).Status == rules.Open {
			open.needed++
		}
	}
	smaller := slices.DeleteFunc(s.Workable(), func(g *rules.Goal) bool { return g == s.Root })
	slices.SortStableFunc(smaller, func(a, b *rules.Goal) int { return len(b.Path()) - len(a.Path()) })
	open.smaller = len(smaller)
	for _, g := range smaller[:min(len(smaller), suggestedGoals)] {
		open.some = append(open.some, g.ID)
	}
	r.needed.Lock()
	defer r.needed.Unlock()
	r.needed.bySwarm[s.Root.ID] = open
	return open, nil
}
