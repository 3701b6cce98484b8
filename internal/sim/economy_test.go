package sim

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// economySeeds is how many stories run without -seeds.
	economySeeds = 4
	// spareSeeds more may run, for as long as something has not happened in any.
	spareSeeds = 40
	// storyDays is the least that a story lasts, before the world is mended.
	storyDays = 60

	aDay = 24 * time.Hour
)

// economyEvents must each happen in some story, and so must a job of every kind.
var economyEvents = []string{
	"answer: honest", "answer: mistaken", "answer: unable", "answer: over budget", "answer: away from the host", "handed back", "lapsed",
	"challenge", "challenge: upheld", "challenge: rejected", "challenge: void", "appeal", "appeal: reproduction", "correction", "void",
	"addendum: up", "addendum: blocked", "flag", "retraction", "withdrawal", "ban", "rotation", "recovery", "grant", "upload", "domain",
	"partition", "crash", "failed disk", "rebuild", "rush", "merger", "merger: refused its own work",
	"ended: voided", "ended: hazard", "ended: private_data", "ended: rights", "ended: banned", "ended: disowned", "ended: opened_elsewhere",
	"minted: seed", "minted: weekly", "minted: correction", "minted: canary", "minted: hazard_panel", "minted: grant", "minted: qualification", "minted: idea_screen",
	"movement: refund", "movement: sent", "movement: release", "missed canary", "charged: over budget", "charged: challenge",
	"status: reproduced", "status: reviewed", "status: formally_verified", "status: replicated", "status: refuted", "status: retracted",
}

// TestEconomySeeds tells stories of work and pay. Hosts draw jobs with their own randomness,
// so a seed does not tell the same one twice, and a failure prints what led to it.
func TestEconomySeeds(t *testing.T) {
	count, covering := economySeeds, true
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		count, covering = 1, false // each takes ten times as long
	}
	flag.Visit(func(f *flag.Flag) {
		if f.Name == "seeds" {
			count, covering = *seeds, true
		}
	})
	var mu sync.Mutex
	told, stories := 0, map[string]int{} // how many had each event
	run := func(from, to int) {
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		for seed := uint64(from); seed < uint64(to); seed++ {
			group.Go(func() error {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					r := rand.New(rand.NewPCG(seed, 2))
					simulate(t, seed, 2+r.IntN(3), func(w *world) {
						e := newEconomy(w, r)
						e.tell()
						mu.Lock()
						defer mu.Unlock()
						told++
						for event := range e.happened {
							stories[event]++
						}
					})
				})
				return nil
			})
		}
		_ = group.Wait()
	}
	missing := func() []string {
		wanted := slices.Clone(economyEvents)
		for _, kind := range append(slices.Collect(maps.Keys(federation.DefaultRules().Pay)), "reproduction", "proof_check", "canary") {
			wanted = append(wanted, "paid: "+kind)
		}
		return slices.DeleteFunc(wanted, func(event string) bool { return stories[event] > 0 })
	}
	run(0, count)
	if !covering || told < count || t.Failed() { // fewer are told if -run chooses among them
		return
	}
	for seed := count; seed < count+spareSeeds && len(missing()) > 0 && !t.Failed(); seed++ {
		run(seed, seed+1)
	}
	if t.Logf("of %d stories: %v", told, stories); len(missing()) > 0 {
		t.Errorf("these never happened: %q", missing())
	}
}

type economy struct {
	*world
	accounts *accounts

	// mu guards the rest. Whoever acts holds it, except during a call.
	mu       sync.Mutex
	random   *rand.Rand
	count    int
	people   []*person
	papers   []*paper
	ideas    map[string]*paper // by round
	mergers  []*merger
	jobs     map[string]*job // as their verifiers saw them
	happened map[string]bool
	journal  []string
}

func newEconomy(w *world, random *rand.Rand) *economy {
	// The rogue keeps no book, and nobody is too poor to pay while a book is out of reach.
	w.config.Members = slices.DeleteFunc(w.config.Members, func(m federation.Member) bool { return m.Name == "rogue" })
	w.pull, w.resolver = 2*time.Minute, anyDomain{}
	w.config.Rules = federation.DefaultRules()
	if random.IntN(2) == 0 { // or its grants would leave few too poor to pay
		w.config.Rules.Qualification = federation.QualificationOff
	}
	w.config.Rules.CanaryOneIn, w.config.Rules.SeedBundles = 2, 1
	e := &economy{world: w, accounts: keepAccounts(w), random: random, ideas: map[string]*paper{}, jobs: map[string]*job{}, happened: map[string]bool{}}
	for _, m := range w.machines {
		m.alarm = func(line string) {
			// A member's failure reaches the caller of another as a 503, so the logs are read too.
			if !slices.ContainsFunc(harmless, func(text string) bool { return strings.Contains(line, text) }) {
				w.t.Errorf("%s logged: %s", m.name, line)
			}
		}
	}
	return e
}

// harmless are what an honest node may warn of in a story.
var harmless = []string{"context canceled", "cannot bring another credit book up to date yet", "a panel found abuse material"}

func oneOf[T any](e *economy, items ...T) T { return items[e.random.IntN(len(items))] }

// among picks an item that fits, or returns nil.
func among[T any](e *economy, items []*T, fits func(*T) bool) *T {
	if items = slices.DeleteFunc(slices.Clone(items), func(item *T) bool { return !fits(item) }); len(items) == 0 {
		return nil
	}
	return oneOf(e, items...)
}

func (e *economy) oneIn(n int) bool { return e.random.IntN(n) == 0 }

func (e *economy) name(kind string) string {
	e.count++
	return fmt.Sprint(kind, " ", e.count)
}

func (e *economy) note(format string, args ...any) {
	e.journal = append(e.journal, time.Now().Format("Jan _2 15:04:05 ")+fmt.Sprintf(format, args...))
}

// anywhere picks a machine that is running. One always is.
func (e *economy) anywhere() *machine { return oneOf(e, e.up()...) }

// call makes a call that may be refused, but may not fail.
func (e *economy) call(m *machine, what, path string, body wire.Object) agenttest.Reply {
	if m.Core == nil {
		return agenttest.Reply{Status: http.StatusServiceUnavailable}
	}
	e.mu.Unlock()
	reply := m.do(path, body)
	e.mu.Lock()
	switch {
	case reply.Object == nil:
		e.t.Errorf("%s at %s: the reply is not I-JSON: %v", what, m.name, reply)
	case reply.Str("code") == string(wire.CodeStale):
	case len(reply.List("issues")) == 1 && reply.List("issues")[0].(wire.Object).Str("path") == "/replaces": // it has not heard of that bundle yet
	case reply.Status == http.StatusInternalServerError && !m.fuse.blown(), reply.Status == http.StatusBadRequest: // everything sent is well formed
		e.t.Errorf("%s at %s: %v", what, m.name, reply)
	}
	e.note("%s at %s: %d %.160s", what, m.name, reply.Status, reply.Str("error"))
	return reply
}

// try is call for an event that counts as having happened if it succeeds.
func (e *economy) try(m *machine, event, about, path string, body wire.Object) bool {
	ok := e.call(m, event+" of "+about, path, body).OK()
	if ok {
		e.happened[event] = true
	}
	return ok
}

func (e *economy) tell() {
	defer e.explain()
	e.mu.Lock()
	e.start(e.machines...)
	for i := range 9 {
		if p := e.hire(); i%3 == 0 {
			e.fund(e.anywhere(), p.ID, 60)
		}
	}
	for range 4 {
		e.join()
	}
	for _, p := range e.people[9:] {
		e.fund(p.home, p.ID, 60)
	}
	e.pass(time.Minute)
	loss := oneOf(e, 0, 0, 0.02, 0.1)
	e.net.Change(func() { e.loss = loss })

	var deck []func()
	for _, cards := range []struct {
		count  int
		events []func()
	}{
		{40, []func(){e.work}},
		{5, []func(){e.submit, e.rush}},
		{2, []func(){e.challenge, e.appeal, e.addendum, e.replicate, e.crash, e.skip}},
		{1, []func(){e.correct, e.resubmit, e.void, e.flag, e.retract, e.withdraw, e.sanction, e.rotate, e.grant, e.join, e.partition, e.wait, e.merge, e.suggest}},
	} {
		deck = append(deck, slices.Repeat(cards.events, cards.count)...)
	}
	end := time.Now().Add(storyDays * aDay)
	for step := 0; step < 5**steps && !e.t.Failed(); step++ {
		if step%len(deck) == 0 {
			e.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		if step < 3 {
			e.submit()
		}
		deck[step%len(deck)]()
		e.pass(oneOf(e, 0, 0, 20*time.Millisecond, time.Second, 25*time.Second))
		e.checkBooks()
		e.repair()
		e.learn()
	}
	if !e.t.Failed() {
		e.finish(end)
	}
}

// explain prints the story of a failure.
func (e *economy) explain() {
	if e.t.Failed() {
		e.t.Logf("the story:\n%s\n\nthe rounds:\n%s", strings.Join(e.journal, "\n"), e.describeRounds())
	}
}

// rush has several things happen at once.
func (e *economy) rush() {
	var wg sync.WaitGroup
	e.happened["rush"] = true
	e.note("at once:")
	for _, event := range []func(){e.work, e.work, e.work, e.work, oneOf(e, e.submit, e.void, e.withdraw, e.retract, e.flag, e.challenge, e.appeal, e.rotate, e.work)} {
		wg.Go(func() {
			e.mu.Lock()
			defer e.mu.Unlock()
			event()
		})
	}
	e.mu.Unlock()
	wg.Wait()
	e.mu.Lock()
}

func (e *economy) partition() {
	apart := oneOf(e, e.machines...)
	e.split(apart)
	e.happened["partition"] = true
	e.note("%s is cut off", apart.name)
}

func (e *economy) crash() { e.anywhere().fuse.set(1+e.random.IntN(12), e.oneIn(2)) }

// repair stops what has crashed, and sooner or later starts it again and heals the network.
func (e *economy) repair() {
	for _, m := range e.up() {
		if m.fuse.blown() {
			if e.oneIn(2) {
				e.happened["failed disk"] = true
				e.note("%s runs on with a disk that has failed", m.name)
				e.wait()
			}
			e.stop(m)
			e.happened["crash"] = true
			if e.note("%s has crashed", m.name); e.oneIn(4) {
				m.record, e.happened["rebuild"] = kv.NewMemory(), true
				e.note("and lost its record")
			}
		}
	}
	if len(e.up()) == 0 || e.oneIn(5) {
		e.split()
		e.start(e.machines...)
		e.note("all is up")
	}
}

// wait is long enough for a job to lapse.
func (e *economy) wait() { e.pass(65 * time.Minute) }

func (e *economy) skip() { e.sleep(oneOf(e, 2*time.Hour, aDay, 2*aDay, 4*aDay, 8*aDay, 16*aDay)) }

// sleep lets a long time pass with every node down, since sweeping through it is slow.
func (e *economy) sleep(d time.Duration) {
	e.stop(e.machines...)
	e.pass(d)
	e.start(e.machines...)
	e.note("%v have passed", d)
}

// finish mends the world, has honest verifiers do whatever is left, and checks what must then hold.
func (e *economy) finish(notBefore time.Time) {
	e.net.Change(func() { e.loss = 0 })
	e.split()
	e.sleep(max(time.Until(notBefore), 0))
	e.note("the world is mended")
	for _, p := range e.people {
		if p.job != nil {
			e.answer(p, "honest")
		}
	}
	// A start renews every job that is held, so the rest lapse only while the hosts stay up.
	var longest time.Duration
	for _, r := range e.accounts.all() {
		for _, lease := range r.Leases {
			longest = max(longest, lease.Deadline.Sub(lease.Assigned))
		}
	}
	e.pass(longest + 15*time.Minute)
	e.drain()
	e.appeal() // most reproductions have failed only by now
	// The last is longer than any deadline, so that nothing changes with the time after it.
	for _, pause := range []time.Duration{8 * aDay, 8 * aDay, 31 * aDay} {
		e.drain()
		e.sleep(pause)
	}
	e.drain()
	e.withdrawDisputed()

	paths := []string{"/api/v1/ideas"}
	for _, p := range e.papers {
		paths = append(append(paths, routes(p.Study)...), "/api/v1/operators/"+p.Author.ID+"/record")
	}
	for _, p := range e.people {
		paths = append(paths, operatorPaths(p.Agent)...)
	}
	answers := e.agree(slices.Compact(slices.Sorted(slices.Values(paths))), e.inFlight, e.unfinished, e.unrecorded, e.misplacedFiles)
	verifier := wire.NewVerifier()
	for _, m := range e.machines {
		e.checkAudit(m, verifier)
	}
	e.checkBooks()
	e.checkConflicts()
	e.checkPay()
	e.checkReceipts()
	e.noteOutcomes()
	e.checkRebuild(e.anywhere(), answers)
}

// drain has verifiers work until newcomers of every family find nothing to do.
func (e *economy) drain() {
	e.agree(nil)
	for workers, newcomer := e.people, false; len(e.accounts.wanting()) > 0 && !e.t.Failed(); newcomer = true {
		if newcomer {
			workers = []*person{e.hire()}
		}
		e.pass(time.Second)
		idle := true
		for _, p := range workers {
			for _, family := range families {
				for !p.banned && !e.t.Failed() && len(e.accounts.wanting()) > 0 && e.ask(p, family, everything) {
					if p.job.refusals > 2 {
						e.t.Errorf("%s is given %s again and again, and cannot answer it", p.name, p.job.Str("job"))
					}
					j := p.job
					if e.answer(p, "honest"); !j.taken { // a job that is unfair may be given, and taken back, without end
						e.checkConflicts()
					}
					e.checkBooks()
					idle = false
				}
			}
		}
		if newcomer && idle {
			return
		}
	}
}

// withdrawDisputed has every member withdraw what one of two hosts has. Until then that
// host rightly differs from the rest.
func (e *economy) withdrawDisputed() {
	for _, p := range e.papers {
		hosted := e.accounts.of(p)
		if len(hosted) > 1 && slices.ContainsFunc(hosted, func(r *hostedRound) bool { return r.Ended != "" && r.Ended != "opened_elsewhere" }) {
			for _, m := range e.machines {
				e.call(m, "the last withdrawal of "+p.name, "/admin/withdrawals", wire.Object{"bundle": p.Hash, "reason": "unlawful"})
			}
		}
	}
}
