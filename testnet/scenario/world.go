package scenario

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing/synctest"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/chance"
	"github.com/sjnode/sjnode/internal/simnet"
	"github.com/sjnode/sjnode/internal/wire"
)

// A world is one run. One goroutine drives it, and the nodes come to rest after each thing that it
// does. That, and draws that are seeded by their subject, are why a seed repeats although the nodes'
// own goroutines interleave freely. What those do decide (indexes, heads, milliseconds) is in no table.
type world struct {
	*file
	seed       uint64
	behaviours map[string]Behaviour
	logger     *slog.Logger
	chance     *chance.Source
	verifier   *wire.Verifier
	// interrupted is asked before each action, since one step can hold millions.
	interrupted func() error

	began time.Time
	now   time.Duration // of the step or the event under way

	net    *simnet.Network
	config *federation.Config
	nodes  []*node
	seenBy *node // the last observer
	skewed bool  // whether any clock has been wrong

	people   []*person
	members  map[*group]int
	joining  []arrivals // by group
	byID     map[string]*person
	studies  []*study
	byBundle map[string]*study
	byClaim  map[string]*claim
	listed   []*claim // those that some node has listed, in that order
	races    []*race

	journal
}

// A moment is a step or an event.
type moment struct {
	at time.Duration
	do func() error
}

// simulate runs a scenario. It calls eachDay as days pass.
func simulate(ctx context.Context, f *file, seed uint64, behaviours map[string]Behaviour, logger *slog.Logger, eachDay func()) (r *result, err error) {
	w := &world{
		file: f, seed: seed, behaviours: behaviours, logger: logger, chance: chance.Seeded(fmt.Sprint(seed)), verifier: wire.NewVerifier(),
		interrupted: func() error { return context.Cause(ctx) }, members: map[*group]int{}, byID: map[string]*person{}, byBundle: map[string]*study{}, byClaim: map[string]*claim{}, config: new(federation.Config),
		net: &simnet.Network{Side: map[string]int{}, Journey: func(gossiped bool) (time.Duration, bool) {
			if gossiped {
				return gossipDelay, false
			}
			return 0, false
		}},
	}
	err = onVirtualClock(func() error {
		defer func() { w.stop(w.nodes...) }()
		w.began = time.Now()
		for i, m := range w.timeline(eachDay) {
			// Deadlines are whole minutes after the stamps of entries, which vary by milliseconds. This
			// drift keeps later moments clear of them.
			w.now = m.at
			time.Sleep(time.Until(w.began.Add(m.at + time.Duration(i%146)*137*time.Millisecond)))
			synctest.Wait()
			if err := w.act(m); err != nil {
				return fmt.Errorf("at hour %s: %w", number(hours(m.at)), err)
			}
		}
		r, err = w.conclude()
		return err
	})
	return r, err
}

func (w *world) act(m moment) error {
	if err := w.interrupted(); err != nil {
		return err
	}
	return m.do()
}

// timeline returns every moment in order. Events come before a step at the same time.
func (w *world) timeline(eachDay func()) []moment {
	all := []moment{{0, w.begin}}
	for i := range w.Events {
		for _, at := range w.Events[i].times(w.length()) {
			all = append(all, w.moments(&w.Events[i], at)...)
		}
	}
	all = slices.DeleteFunc(all, func(m moment) bool { return m.at > w.length() })
	for at := time.Duration(0); at < w.length(); {
		at = min(at+w.Step.Duration, w.length())
		all = append(all, moment{at, w.step})
	}
	for at := day; at <= w.length(); at += day {
		all = append(all, moment{at, func() error {
			eachDay()
			return w.sampleDay()
		}})
	}
	slices.SortStableFunc(all, func(a, b moment) int { return cmp.Compare(a.at, b.at) })
	return all
}

func (w *world) begin() error {
	if err := w.addNodes(w.Nodes...); err != nil {
		return err
	}
	w.settle()
	for i := range w.Agents {
		g := &w.Agents[i]
		w.joining = append(w.joining, newArrivals(w.chance.For("joins", g.Name), g.JoinsPerDay, 0))
		for range g.Count {
			if err := w.join(g); err != nil {
				return err
			}
		}
	}
	w.settle()
	return nil
}

// step does, in the order in which it fell due, all that agents have wanted to do since the last.
func (w *world) step() error {
	w.pull()
	var due []moment
	for i := range w.joining {
		due = w.joining[i].until(w.now, due, func() error { return w.join(&w.Agents[i]) })
	}
	for _, p := range w.people {
		if !p.registered {
			due = append(due, moment{0, p.register})
			continue
		}
		due = p.asks.until(w.now, due, p.work)
		due = p.writes.until(w.now, due, p.write)
		due = p.audits.until(w.now, due, p.audit)
	}
	slices.SortStableFunc(due, func(a, b moment) int { return cmp.Compare(a.at, b.at) })
	for _, m := range due {
		if err := w.act(m); err != nil {
			return err
		}
	}
	w.settle()
	return w.readFeeds()
}

// arrivals is a Poisson process.
type arrivals struct {
	random *rand.Rand
	perDay float64
	next   float64 // in days
}

func newArrivals(random *rand.Rand, perDay float64, from time.Duration) arrivals {
	return arrivals{random, perDay, float64(from)/float64(day) + random.ExpFloat64()/perDay}
}

// until adds a moment for each arrival up to a time.
func (a *arrivals) until(end time.Duration, due []moment, do func() error) []moment {
	for ; a.perDay > 0 && a.next*float64(day) <= float64(end); a.next += a.random.ExpFloat64() / a.perDay {
		due = append(due, moment{time.Duration(a.next * float64(day)), do})
	}
	return due
}

// sides returns the partition in force, to restore later.
func (w *world) sides() map[string]int { return maps.Clone(w.net.Side) }

func (w *world) partition(sides map[string]int) {
	w.net.Change(func() { w.net.Side = sides })
	w.settle()
}
