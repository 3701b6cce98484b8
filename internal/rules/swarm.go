package rules

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// A swarm's limits. The first is the protocol's.
const (
	MaxSubgoals = 12
	MaxGoals    = 1000
	MaxDepth    = 32 // goals beneath the root, on one path
	// ProofWindow is how long a proof waits for its checks.
	ProofWindow = 30 * 24 * time.Hour
)

// IdeaNeeds is what settles the swarm of an idea. It is the one status that any claim can earn.
const IdeaNeeds = "reviewed"

// The statuses of a goal.
const (
	Open    = "open"
	Proved  = "proved"
	Refuted = "refuted"
	Settled = "settled"
)

// A Goal is one node of a swarm's tree.
type Goal struct {
	// Stated is the entry that has its words: a goal, or for the root a swarm or an idea.
	Stated *Contribution
	ID     string
	Parent *Goal // nil for the root
	Needs  string

	// Proofs are in record order, and Settlement is the first claim that answers it, if any does.
	Proofs     []*Proof
	Settlement *Settlement

	// These are set by [Tree.Resolve]. Proof is the one that counts.
	Status string
	Proof  *Proof
}

// Path returns the goals from the root down to this one.
func (g *Goal) Path() (path []*Goal) {
	for ; g != nil; g = g.Parent {
		path = append(path, g)
	}
	slices.Reverse(path)
	return path
}

// A Proof is a "goal_proof", with the checks at the log that took it.
type Proof struct {
	*Contribution
	Goal, Organization string
	Negation           bool
	Assumes            []string
	Checks             []Verdict
}

// Votes returns the checks that count.
func (p *Proof) Votes() []Verdict {
	return Votes(filter(p.Checks, func(v Verdict) bool { return v.Operator != p.Operator }), "goal_check", p.Organization)
}

// Passed reports whether two other organizations passed it, and more than failed it.
func (p *Proof) Passed() bool { return carried(p.Votes(), "passed", "failed") }

// Outcome returns "passed", "failed", "waiting", or "lapsed" for one whose time is up or whose file is gone.
func (p *Proof) Outcome(now time.Time) string {
	switch {
	case p.Passed():
		return "passed"
	case carried(p.Votes(), "failed", "passed"):
		return "failed"
	case p.Gone() || !now.Before(p.Time.Add(ProofWindow)):
		return "lapsed"
	}
	return Waiting
}

// Awards returns the points for its checks: as with a claim's, a majority settles them.
func (p *Proof) Awards() (awards []Award) {
	votes := p.Votes()
	for _, side := range [][2]string{{"passed", "failed"}, {"failed", "passed"}} {
		for i := 0; i < len(votes) && carried(votes, side[0], side[1]); i++ {
			kind := VerdictOverturned
			if votes[i].Verdict == side[0] {
				kind = VerdictHeldUp
			}
			awards = append(awards, Award{Operator: votes[i].Operator, Kind: kind})
		}
	}
	return awards
}

// A Settlement is a claim that has the status that a goal needs, and that citation checks found to answer it.
type Settlement struct {
	Claim, Bundle, Operator string
	// Cites are all the goals that its bundle cites.
	Cites []string
}

// Answers reports whether the citation checks' verdicts on one reference agree that it is answered.
func Answers(verdicts []string) bool {
	yes := len(filter(verdicts, func(v string) bool { return v == "supports" }))
	return yes >= Quorum && yes > len(filter(verdicts, func(v string) bool { return v == "does_not_support" }))
}

// A Tree is some or all of a swarm's goals. With any goal it has those that a passed proof of
// that assumes, so each status is the same however much of the swarm it has.
type Tree struct {
	Root   *Goal
	Formal bool
	Goals  []*Goal
	byID   map[string]*Goal
	proven []*Goal // in the order in which their proofs came to count
}

// Goal returns one of its goals, or nil.
func (t *Tree) Goal(id string) *Goal { return t.byID[id] }

// Resolve works out the status of every goal. Of the passed proofs whose assumptions are proved,
// the earliest counts first, and a goal keeps its first. So a copied proof earns nothing, a circle
// of assumptions proves nothing, and a proof outranks a claim.
func (t *Tree) Resolve() {
	t.byID, t.proven = map[string]*Goal{}, nil
	var ready []*Proof
	offer := func(p *Proof) {
		at, _ := slices.BinarySearchFunc(ready, p, func(a, b *Proof) int { return cmp.Or(Compare(a.Fact, b.Fact), cmp.Compare(a.ID, b.ID)) })
		ready = slices.Insert(ready, at, p)
	}
	missing, awaiting := map[*Proof]int{}, map[string][]*Proof{}
	for _, g := range t.Goals {
		if t.byID[g.ID], g.Proof, g.Status = g, nil, Open; g.Settlement != nil {
			g.Status = Settled
		}
		for _, p := range filter(g.Proofs, func(p *Proof) bool { return t.Formal && p.Passed() }) {
			if missing[p] = len(p.Assumes); missing[p] == 0 {
				offer(p)
			}
			for _, id := range p.Assumes {
				awaiting[id] = append(awaiting[id], p)
			}
		}
	}
	for len(ready) > 0 {
		p, g := ready[0], t.byID[ready[0].Goal]
		if ready = ready[1:]; g.Proof != nil {
			continue
		}
		if g.Proof, g.Status, t.proven = p, Refuted, append(t.proven, g); p.Negation {
			continue
		}
		g.Status = Proved
		for _, next := range awaiting[g.ID] {
			if missing[next]--; missing[next] == 0 {
				offer(next)
			}
		}
	}
}

// Reaches reports whether one goal rests on another, or is it, through proofs that have passed or
// still may. The tree must be whole.
func (t *Tree) Reaches(from, to string, now time.Time) bool {
	return t.closure(from, func(g *Goal) (next []string) {
		if g.Proof != nil { // it rests on no other of its proofs
			return g.Proof.Assumes
		}
		for _, p := range g.Proofs {
			if outcome := p.Outcome(now); outcome == "passed" || outcome == Waiting {
				next = append(next, p.Assumes...)
			}
		}
		return next
	})[to]
}

func (t *Tree) closure(from string, next func(*Goal) []string) map[string]bool {
	seen := map[string]bool{}
	for todo := []string{from}; len(todo) > 0; todo = todo[1:] {
		if g := t.byID[todo[0]]; g != nil && !seen[g.ID] {
			seen[g.ID], todo = true, append(todo, next(g)...)
		}
	}
	return seen
}

// Needed returns the goals that the answer may come to rest on. In a formal swarm those are the
// root and whatever a passed proof of a needed goal assumes, and in any other every goal that is up.
func (t *Tree) Needed() map[string]bool {
	children := map[*Goal][]string{}
	for _, g := range filter(t.Goals, func(g *Goal) bool { return !t.Formal && g.Stated.State == Up }) {
		children[g.Parent] = append(children[g.Parent], g.ID)
	}
	return t.closure(t.Root.ID, func(g *Goal) []string {
		if g.Proof != nil {
			return g.Proof.Assumes
		}
		next := children[g]
		for _, p := range filter(g.Proofs, func(p *Proof) bool { return t.Formal && p.Passed() }) {
			next = append(next, p.Assumes...)
		}
		return next
	})
}

// Relied returns the root of an answered swarm, and all that its answer rests on. The tree must be whole.
func (t *Tree) Relied() map[string]bool {
	return t.closure(t.Root.ID, func(g *Goal) []string {
		_, beneath := t.answer(g)
		return beneath
	})
}

// Workable returns the open goals on which work could still help the root.
func (t *Tree) Workable() []*Goal {
	needed := t.Needed()
	return filter(t.Goals, func(g *Goal) bool {
		return t.Root.Status == Open && g.Status == Open &&
			!slices.ContainsFunc(g.Path(), func(above *Goal) bool {
				return above.Stated.State != Up || above.Status != Open && (!t.Formal || !needed[g.ID])
			})
	})
}

// Next returns the goal that most wants a worker, given how many each has, or nil. It prefers the
// least crowded, then one with nothing open beneath it, then a needed one, and then the oldest.
func (t *Tree) Next(workers map[string]int) *Goal {
	needed, divided, open := t.Needed(), map[*Goal]bool{}, t.Workable()
	if len(open) == 0 {
		return nil
	}
	for _, g := range open {
		divided[g.Parent] = true
	}
	rank := func(g *Goal) int {
		one := map[bool]int{true: 1}
		return 4*workers[g.ID] + 2*one[divided[g]] + one[!needed[g.ID]]
	}
	return slices.MinFunc(open, func(a, b *Goal) int { return cmp.Or(rank(a)-rank(b), Compare(a.Stated.Fact, b.Stated.Fact)) })
}

// WholeShare is all of an answer's importance. Shares are whole parts of it, so that every machine gets the same.
const WholeShare = 1_000_000

// A Share is an operator's part in an answer.
type Share struct {
	Operator string
	Parts    int
}

// Shares divides an answered swarm among those whose work the answer rests on, largest first. They
// add up to [WholeShare], and there are none while the root is open. The tree must be whole.
//
// The root has it all. Any other goal gives a tenth of what it has to whoever stated it. Of the
// rest, half passes in equal parts to the goals that its answer rests on, if there are any, and
// whoever answered it keeps what is left. A proof rests on what it assumes, and a claim on the
// answered goals beneath its own that its bundle cites.
func (t *Tree) Shares() (shares []Share) {
	if t.Root.Status == Open {
		return nil
	}
	// Each comes before all that it rests on: a claim rests on what is deeper, and a proof on earlier proofs.
	order := filter(t.Goals, func(g *Goal) bool { return g.Status == Settled })
	slices.SortStableFunc(order, func(a, b *Goal) int { return len(a.Path()) - len(b.Path()) })
	for _, g := range slices.Backward(t.proven) {
		order = append(order, g)
	}
	held, earned := map[string]int{t.Root.ID: WholeShare}, map[string]int{}
	for _, g := range order {
		parts := held[g.ID]
		if g != t.Root {
			earned[g.Stated.Operator], parts = earned[g.Stated.Operator]+parts/10, parts-parts/10
		}
		by, beneath := t.answer(g)
		for _, id := range beneath {
			held[id] += parts / 2 / len(beneath)
			earned[by] -= parts / 2 / len(beneath)
		}
		earned[by] += parts
	}
	for _, operator := range slices.Sorted(maps.Keys(earned)) {
		if earned[operator] > 0 {
			shares = append(shares, Share{operator, earned[operator]})
		}
	}
	slices.SortStableFunc(shares, func(a, b Share) int { return b.Parts - a.Parts })
	return shares
}

// answer returns who answered a goal that is not open, and what that rests on.
func (t *Tree) answer(g *Goal) (operator string, beneath []string) {
	if g.Proof != nil {
		return g.Proof.Operator, g.Proof.Assumes
	}
	return g.Settlement.Operator, filter(g.Settlement.Cites, func(id string) bool {
		cited := t.byID[id]
		return cited != nil && cited != g && cited.Status != Open && slices.Contains(cited.Path(), g)
	})
}
