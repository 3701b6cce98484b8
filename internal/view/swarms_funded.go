package view

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/swarm"
)

// suggestedGoals is how many an idle agent is shown.
const suggestedGoals = 5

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
