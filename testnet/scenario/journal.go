package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/kv"
)

// A journal is what a run has seen.
type journal struct {
	assignments []*assignment
	challenges  []challenge
	refusals    []refusal
	events      []happening
	changes     []change
	days        []sample
	flagged     []flaggedPair
	// byOrganization has an agent of each organization, by the record's name for that.
	byOrganization map[string]*person

	tried, idleAsks int // submissions, and job requests that got none
}

type challenge struct {
	at     time.Duration
	by     *person
	study  *study
	host   *node
	report string
}

type refusal struct {
	at               time.Duration
	by               *person
	call, node, code string
}

type happening struct {
	at               time.Duration
	do, detail, idle string
}

// A change is a claim's new standing at one node.
type change struct {
	at    time.Duration
	node  *node
	claim *claim
	view
}

// A sample is the state at the end of a day.
type sample struct {
	accounts []credit.Account // of the people who had joined
	supply   credit.Totals
	statuses map[string]int // claims, as the observer has them
	studies  int
}

// readFeeds follows each node's feed of claims.
func (w *world) readFeeds() error {
	for _, n := range w.nodes {
		changed := map[*claim]view{}
		for more := n.serving(); more; {
			var page client.SearchResults
			if err := n.get("/api/v1/claims?limit=100&cursor="+url.QueryEscape(cmp.Or(n.cursor, client.StartCursor)), &page); err != nil {
				return err
			}
			if page.Restarted { // after a rebuild, which may have dropped claims
				for _, c := range w.listed {
					changed[c] = view{}
				}
			}
			for _, r := range page.Claims {
				c, author := w.byClaim[r.ID], w.byID[r.Author]
				if c == nil || author == nil {
					return fmt.Errorf("node %s lists %s, which no agent has made", n.name, r.ID)
				}
				changed[c] = view{r.Statuses, author.name}
			}
			n.cursor, more = page.Cursor, page.More
		}
		for _, c := range slices.SortedFunc(maps.Keys(changed), func(a, b *claim) int { return a.first.number - b.first.number }) {
			if now, was := changed[c], c.views[n]; now.author != was.author || !slices.Equal(now.statuses, was.statuses) {
				if len(c.views) == 0 {
					c.listed, w.listed = w.now, append(w.listed, c)
				}
				c.views[n], w.changes = now, append(w.changes, change{w.now, n, c, now})
			}
		}
	}
	if n := w.observer(); n != nil {
		w.seenBy = n
	}
	return nil
}

// sampleDay also fails the run if the books do not balance.
func (w *world) sampleDay() (err error) {
	s, books := sample{statuses: map[string]int{}, studies: len(w.studies)}, map[string]kv.Store{}
	for _, n := range w.among(nil) {
		books[n.log] = n.state
	}
	if s.supply, err = credit.Audit(books); err != nil {
		return err
	}
	for _, p := range w.people {
		s.accounts = append(s.accounts, p.account())
	}
	for _, c := range w.listed {
		for _, status := range c.views[w.seenBy].statuses {
			s.statuses[status]++
		}
	}
	w.days = append(w.days, s)
	return nil
}

// A result is all that is kept of a run.
type result struct {
	tables   []*table
	measures []measure
	series   []series
}

// conclude reads what is known only at the end.
func (w *world) conclude() (*result, error) {
	jobs := map[string]*assignment{}
	for _, a := range w.assignments {
		jobs[a.id] = a
	}
	for _, p := range w.people {
		for _, n := range w.nodes {
			movements, err := credit.MovementsOf(n.state, p.ID)
			if err != nil {
				return nil, err
			}
			for _, m := range movements {
				if a := jobs[m.For]; a != nil && m.Kind == "pay" {
					a.paid += m.Amount
				} else if a != nil && m.Kind == "penalty" {
					a.penalty -= m.Amount
				}
			}
		}
	}
	if n := w.observer(); n != nil {
		if err := w.readRecord(n); err != nil {
			return nil, err
		}
	}
	return &result{w.tables(), w.measures(), w.series()}, nil
}

// readRecord takes the reputations, the races, the collusion audit and the leaderboard from a node.
func (w *world) readRecord(n *node) error {
	w.byOrganization = map[string]*person{}
	for _, p := range w.people {
		var o client.Operator
		if n.get("/api/v1/operators/"+p.ID, &o) != nil { // it is across a partition
			continue
		}
		if p.rated = o.Reputation != nil; p.rated {
			p.reputation = o.Reputation.Points
		}
		for _, pass := range o.Passes {
			p.level = max(p.level, pass.Level)
		}
		if o.Organization != nil {
			w.byOrganization[*o.Organization] = p
		}
	}
	for _, r := range w.races {
		if err := r.judge(n); err != nil {
			return err
		}
	}
	return errors.Join(w.readAudit(n), w.readLeaderboard(n))
}

// has reports whether a study's claim ended with a status.
func (s *study) has(status string) bool {
	return slices.Contains(s.claim.views[s.author.world.seenBy].statuses, status)
}

func hours(d time.Duration) float64 { return d.Round(36*time.Second).Seconds() / 36 / 100 }
