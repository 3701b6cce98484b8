package record

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	ofSwarm      topic = "S" // its goals
	ofSubgoals   topic = "U" // of a goal
	ofProofs     topic = "F" // of a goal
	ofGoalChecks topic = "H" // of a proof
	ofBackers    topic = "B" // "swarm_backers", under the swarm

	rowProtocol = "protocol/" // <swarm>, <log>: the post that the log last named

	// MaxProofs is how many of one log's proofs of a goal are read, and so how many a member takes.
	MaxProofs = 64
	// MaxStated is the same for subgoals, those that have been removed included.
	MaxStated = 128
	// maxGoalChecks is more checks than a host takes of one proof.
	maxGoalChecks = 64
)

// Swarms is the roll of those in a field, or given "" of all.
func Swarms(field string) Roll { return Roll{"swarms " + field, true} }

// Attempts is the roll of a goal's dead ends.
func Attempts(goal string) Roll { return Roll{"attempts " + goal, true} }

func (f *filer) swarm(fact rules.Fact, entry wire.Object) {
	if fact.Type == "goal_check" {
		fact.Job, fact.Verdict, fact.Family, fact.About = fact.Type, entry.Str("verdict"), bundle.Family(entry.Str("model_family")), entry.Str("proof")
		f.file(ofGoalChecks, fact.About, fact)
		f.file(ofCased, fact.Operator, rules.Fact{Ref: fact.Ref, Bundle: fact.About})
		f.touch(touchClaim, fact.About)
		f.enqueue(f.Goals, fact.About)
		return
	}
	fact = f.contribution(fact, entry)
	pointer := rules.Fact{Ref: fact.Ref, Time: fact.Time, ID: fact.ID}
	switch fact.Type {
	case "swarm":
		for _, field := range append(entry.Strs("fields"), "") {
			f.enrol(Swarms(field), fact)
		}
	case "goal":
		f.file(ofSwarm, entry.Str("swarm"), pointer)
		f.file(ofSubgoals, entry.Str("parent"), pointer)
	case "goal_proof":
		f.file(ofProofs, entry.Str("goal"), pointer)
	case "goal_attempt":
		f.enrol(Attempts(entry.Str("goal")), fact)
	}
}

func protocolKey(swarm, log string) string { return rowProtocol + wire.Scope(swarm) + wire.Scope(log) }

// A Swarm is one reading of a swarm, which reads its goals as they are asked for. It is not safe
// for concurrent use.
type Swarm struct {
	rules.Tree
	record *Record
	epoch  uint64
	now    time.Time
	stated map[string]*rules.Goal // nil for what is no goal of it
	read   map[*rules.Goal]bool   // with their proofs and settlements
}

// Swarm returns the swarm that has a goal, with that goal, or nil.
func (r *Record) Swarm(goal string) (s *Swarm, g *rules.Goal, err error) {
	s = &Swarm{record: r, epoch: r.epoch.Load(), now: r.ledger.Now(), read: map[*rules.Goal]bool{}}
	id := goal
	if wire.IsID("goal", goal) {
		c, err := r.Contribution(goal)
		if c == nil {
			return nil, nil, err
		}
		id = c.Entry.Str("swarm")
	}
	if s.Root, err = r.root(id); s.Root == nil || err != nil {
		return nil, nil, err
	}
	s.Formal, s.stated = s.Root.Stated.Entry.Has("formal"), map[string]*rules.Goal{id: s.Root}
	if g, err = s.Find(goal); g == nil || err != nil {
		return nil, nil, err
	}
	return s, g, nil
}

// root returns the root goal of a swarm. An idea that has been on the board has a swarm with no
// entry, whose ID has the same digits.
func (r *Record) root(id string) (*rules.Goal, error) {
	c, err := r.Contribution(id)
	if c != nil || err != nil || !wire.IsID("swarm", id) {
		if c == nil || c.Type != "swarm" {
			return nil, err
		}
		return &rules.Goal{ID: id, Stated: c, Needs: c.Entry.Str("needs")}, nil
	}
	if c, err = r.Contribution("idea:" + wire.Hex(id)); c == nil || c.State != rules.Up && !slices.ContainsFunc(c.Origins, func(o rules.Origin) bool { return o.Shown }) {
		return nil, err
	}
	return &rules.Goal{ID: id, Stated: c, Needs: rules.IdeaNeeds}, nil
}

// Host returns the log that decides for the swarm.
func (s *Swarm) Host() string { return s.Root.Stated.Host() }

// Find returns one of its goals, with its path and without its status, or nil.
func (s *Swarm) Find(id string) (*rules.Goal, error) { return s.find(id, rules.MaxDepth) }

func (s *Swarm) find(id string, room int) (*rules.Goal, error) {
	if g, known := s.stated[id]; known || room == 0 {
		return g, nil
	}
	c, err := s.record.Contribution(id)
	if c == nil || c.Type != "goal" || c.Entry.Str("swarm") != s.Root.ID {
		return nil, err
	}
	parent, err := s.find(c.Entry.Str("parent"), room-1)
	if parent == nil || len(parent.Path()) > rules.MaxDepth {
		return nil, err
	}
	s.stated[id] = &rules.Goal{ID: id, Stated: c, Parent: parent, Needs: c.Entry.Str("needs")}
	return s.stated[id], nil
}

// listed returns the first most goals under a topic, oldest first. The host's come before those of
// any other log, which has not kept to the limits that only the host can.
func (s *Swarm) listed(t topic, subject string, most int) (goals []*rules.Goal, err error) {
	facts, err := s.record.firstFacts(t, subject, most)
	foreign := func(f rules.Fact) int { return map[bool]int{false: 1}[s.Root.Stated.Hosts(f.Log)] }
	slices.SortStableFunc(facts, func(a, b rules.Fact) int { return foreign(a) - foreign(b) })
	seen := map[*rules.Goal]bool{nil: true}
	for i := 0; i < len(facts) && len(goals) < most && err == nil; i++ {
		var g *rules.Goal
		if g, err = s.Find(facts[i].ID); !seen[g] {
			seen[g], goals = true, append(goals, g)
		}
	}
	return goals, err
}

// Subgoals returns those of a goal that have not been removed, and how many have been stated.
func (s *Swarm) Subgoals(g *rules.Goal) (goals []*rules.Goal, stated int, err error) {
	goals, err = s.listed(ofSubgoals, g.ID, MaxStated)
	stated = len(goals)
	goals = slices.DeleteFunc(goals, func(sub *rules.Goal) bool { return sub.Parent != g || sub.Stated.Gone() })
	return first(goals, rules.MaxSubgoals), stated, err
}

// Size returns how many goals the host has logged beneath the root.
func (s *Swarm) Size() (int, error) {
	facts, err := s.record.facts(ofSwarm, s.Root.ID)
	return len(slices.DeleteFunc(facts, func(f rules.Fact) bool { return !s.Root.Stated.Hosts(f.Log) })), err
}

// Whole makes the tree whole.
func (s *Swarm) Whole() error {
	goals, err := s.listed(ofSwarm, s.Root.ID, rules.MaxGoals)
	if err != nil {
		return err
	}
	return s.Read(append([]*rules.Goal{s.Root}, goals...)...)
}

var errFlooded = wire.Refuse(wire.CodeUnavailable, "a member has flooded this swarm with goals; tell this node's administrator")

// Read adds goals to the tree, with all that their statuses depend on, and works those out.
func (s *Swarm) Read(goals ...*rules.Goal) error {
	for todo := slices.Clone(goals); len(todo) > 0; todo = todo[1:] {
		g := todo[0]
		if g == nil || s.read[g] {
			continue
		}
		if len(s.Goals) > 4*rules.MaxGoals {
			return errFlooded
		}
		s.read[g], s.Goals = true, append(s.Goals, g)
		var err error
		if g.Proofs, err = s.proofs(g); err == nil {
			g.Settlement, err = s.settlement(g)
		}
		for _, p := range g.Proofs {
			for i := 0; i < len(p.Assumes) && p.Passed() && err == nil; i++ {
				var assumed *rules.Goal
				assumed, err = s.Find(p.Assumes[i])
				todo = append(todo, assumed)
			}
		}
		if err != nil {
			return err
		}
	}
	if s.Resolve(); s.record.epoch.Load() != s.epoch {
		return ErrRebuilding
	}
	return nil
}

func (s *Swarm) proofs(g *rules.Goal) (proofs []*rules.Proof, err error) {
	facts, err := s.record.firstFacts(ofProofs, g.ID, MaxProofs)
	for _, f := range facts {
		p, err := s.record.GoalProof(f.ID)
		if err != nil {
			return nil, err
		}
		if p != nil && p.Ref == f.Ref && p.Goal == g.ID {
			proofs = append(proofs, p)
		}
	}
	return proofs, err
}

// GoalProof returns a proof with its checks, or nil.
func (r *Record) GoalProof(id string) (*rules.Proof, error) {
	c, err := r.Contribution(id)
	if c == nil || c.Type != "goal_proof" {
		return nil, err
	}
	p := &rules.Proof{
		Contribution: c, Goal: c.Entry.Str("goal"), Organization: c.Writer.OrganizationAt(c.Time),
		Negation: c.Entry.Str("proves") == "negation", Assumes: c.Entry.Strs("assumes"),
	}
	checks, err := r.firstFacts(ofGoalChecks, id, maxGoalChecks)
	for _, f := range slices.DeleteFunc(checks, func(f rules.Fact) bool { return !c.Hosts(f.Log) }) {
		v, err := r.verdict(f)
		if err != nil {
			return nil, err
		}
		if v != nil && v.Organization != c.Writer.OrganizationAt(f.Time) { // which the prover may have joined since
			p.Checks = append(p.Checks, *v)
		}
	}
	return p, err
}

// proofAwards returns what a proof's checks bring their verifiers, and whether it has any.
func (r *Record) proofAwards(id string) (awards []rules.Award, found bool, err error) {
	if checks, err := r.firstFacts(ofGoalChecks, id, 1); len(checks) == 0 {
		return nil, false, err
	}
	p, err := r.GoalProof(id)
	if p == nil {
		return nil, true, err
	}
	return p.Awards(), true, err
}

// settlement returns the claim that answers a goal, from the bundle with the best priority.
func (s *Swarm) settlement(g *rules.Goal) (*rules.Settlement, error) {
	r := s.record
	bundles, err := r.pointedTo(ofCiting, g.ID)
	bundles = slices.DeleteFunc(bundles, func(b *rules.Bundle) bool { return b.Contents == nil || len(b.Contents.Goals[g.ID]) == 0 })
	rules.RankAuthors(bundles)
	for _, b := range bundles {
		if answered, err := r.answersGoal(b, g.ID); err != nil {
			return nil, err
		} else if !answered {
			continue
		}
		for _, id := range b.Contents.Goals[g.ID] {
			holders, err := r.Claim(id)
			if len(holders) == 0 {
				return nil, err
			}
			claim, err := r.Dossier(id, holders)
			if err != nil {
				return nil, err
			}
			if slices.Contains(claim.StandingAt(s.now).Statuses, g.Needs) {
				return &rules.Settlement{Claim: id, Bundle: b.Hash, Operator: holders[0].Author.ID, Cites: slices.Sorted(maps.Keys(b.Contents.Goals))}, nil
			}
		}
	}
	return nil, err
}

// answersGoal reports whether a bundle's citation checks agree that it answers a goal.
func (r *Record) answersGoal(b *rules.Bundle, goal string) (bool, error) {
	checks, err := r.Citations(b)
	var verdicts []string
	for _, check := range checks {
		leaf, leafErr := r.ledger.Leaf(check.Log, check.Index)
		verdicts, err = append(verdicts, leaf.Obj("entry").Obj("citations").Str(goal)), errors.Join(err, leafErr)
	}
	return rules.Answers(verdicts), err
}

// goalsOf returns the goals that a bundle cites, each with the claims that are said to answer it.
func goalsOf(b *bundle.Bundle) map[string][]string {
	goals := map[string][]string{}
	for _, id := range b.References {
		if len(goals) < maxFoundations && len(wire.GoalRef.Check(id)) == 0 {
			goals[id] = []string{}
			for _, c := range b.Claims {
				if slices.Contains(b.Supports[id], c.Value.Str("local_id")) {
					goals[id] = append(goals[id], c.ID)
				}
			}
		}
	}
	return goals
}

// Protocol returns the post that its host last named as the swarm's method, or "".
func (s *Swarm) Protocol() (string, error) {
	for _, log := range slices.Backward(s.Root.Stated.Origins[0].Logs) {
		if post, err := s.record.store.Get(protocolKey(s.Root.ID, log)); post != nil || err != nil {
			return string(post), err
		}
	}
	return "", nil
}

// Backers returns the items of the "swarm_backers" that its host logged.
func (s *Swarm) Backers() (backers []any, err error) {
	facts, err := s.record.firstFacts(ofBackers, s.Root.ID, 8)
	for _, f := range slices.DeleteFunc(facts, func(f rules.Fact) bool { return !s.Root.Stated.Hosts(f.Log) }) {
		leaf, leafErr := s.record.ledger.Leaf(f.Log, f.Index)
		backers, err = append(backers, leaf.Obj("entry").List("backers")...), errors.Join(err, leafErr)
	}
	return backers, err
}

// Posed is a proof with all that it is checked against.
type Posed struct {
	*rules.Proof
	Swarm   *Swarm
	Of      *rules.Goal
	Assumed []*rules.Goal
}

// Posed returns nil unless the proof's goal, and all that it assumes, are goals of one swarm.
func (r *Record) Posed(proof string) (*Posed, error) {
	p, err := r.GoalProof(proof)
	if p == nil || err != nil {
		return nil, err
	}
	posed := &Posed{Proof: p}
	if posed.Swarm, posed.Of, err = r.Swarm(p.Goal); posed.Of == nil {
		return nil, err
	}
	for _, id := range p.Assumes {
		assumed, err := posed.Swarm.Find(id)
		if assumed == nil {
			return nil, err
		}
		posed.Assumed = append(posed.Assumed, assumed)
	}
	return posed, nil
}

// Lost reports whether any of the words that a check of it needs are gone for good.
func (p *Posed) Lost() bool { return p.needs((*rules.Contribution).Gone) }

// Up reports whether all of them are up.
func (p *Posed) Up() bool {
	return !p.needs(func(c *rules.Contribution) bool { return c.State != rules.Up })
}

func (p *Posed) needs(such func(*rules.Contribution) bool) bool {
	return such(p.Contribution) || slices.ContainsFunc(append(slices.Clip(p.Assumed), p.Of), func(g *rules.Goal) bool {
		return slices.ContainsFunc(g.Path(), func(above *rules.Goal) bool { return such(above.Stated) })
	})
}
