package sim

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

var (
	seeds = flag.Int("seeds", 12, "how many stories to run")
	steps = flag.Int("steps", 50, "how many things happen in each")
)

const maxSkew = 50 * time.Second

func TestSeeds(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, 0))
			simulate(t, seed, 3+r.IntN(3), func(w *world) { (&story{world: w, random: r, twice: map[string]bool{}}).tell() })
		})
	}
}

// A publication is a study that an honest host acknowledged.
type publication struct {
	*agenttest.Study
	host    *machine
	salt    string
	receipt wire.Object
	// doubt is set once its host or its author's home may have taken it down, and
	// down once one has acknowledged that.
	doubt, down bool
	copied      bool
}

type story struct {
	*world
	society
	random    *rand.Rand
	count     int
	agents    []*agenttest.Agent
	homes     map[string]*machine
	twice     map[string]bool // agents whose home, key or standing is left to the logs to decide
	studies   []*agenttest.Study
	published []*publication
	stolen    []*agenttest.Study
	said      []*saying
}

func pick[T any](s *story, items []T) (item T, ok bool) {
	if len(items) == 0 {
		return item, false
	}
	return items[s.random.IntN(len(items))], true
}

func (s *story) name(kind string) string {
	s.count++
	return fmt.Sprint(kind, " ", s.count)
}

func (s *story) salt() string { return wire.Hash([]byte(s.name("salt"))) }

func (s *story) tell() {
	s.homes = map[string]*machine{}
	s.loss = []float64{0, 0.05, 0.25}[s.random.IntN(3)]
	if s.random.IntN(3) == 0 {
		s.add("follower", core.Follower)
	}
	for _, m := range s.machines {
		m.noGossip = s.random.IntN(3) == 0
	}
	s.start(s.machines[:len(s.machines)-s.random.IntN(2)]...) // one may start late
	events := []func(m *machine){
		s.register, s.register, s.registerAgain, s.rotate, s.recover,
		s.publish, s.publish, s.publish, s.publish, s.publish, s.resubmit, s.withdraw,
		s.partition, s.partition, s.crash, s.crash, s.restart, s.restart, s.skew,
		s.copyBundle, s.copyBundle, s.listFalsely, s.steal, s.misbehave,
		s.say, s.say, s.say, s.moderate, s.moderate, s.moderate,
	}
	for step := range *steps {
		for _, m := range s.up() {
			if m.fuse.blown() {
				s.stop(m)
			}
		}
		event, _ := pick(s, events)
		if step < 3 {
			event = s.register
		}
		if m, ok := pick(s, s.up()); ok {
			if event(m); m.Core != nil {
				s.mingle(m)
			}
		} else {
			s.restart(nil)
		}
		pause, _ := pick(s, []time.Duration{0, 0, 20 * time.Millisecond, time.Second, time.Second, 25 * time.Second})
		s.pass(pause)
	}
	s.end()
	s.sound(s.up()...)
}

func (s *story) register(m *machine) {
	a := agenttest.New(s.name("agent"))
	home, _ := pick(s, s.machines)
	if m.do("/api/v1/entries", a.Registration(home.log)).OK() && home.Core != nil && home.do("/admin/invitations", wire.Object{"operator": a.ID}).OK() {
		s.agents, s.homes[a.ID] = append(s.agents, a), home
	}
}

// registerAgain makes a second home, if this machine has not heard of the first.
func (s *story) registerAgain(m *machine) {
	if a, ok := pick(s, s.agents); ok {
		reply := m.do("/api/v1/entries", agenttest.Entry(a.KeyEntry()))
		s.twice[a.ID] = s.twice[a.ID] || reply.Str("log") != s.homes[a.ID].log
		m.do("/admin/invitations", wire.Object{"operator": a.ID})
	}
}

func (s *story) rotate(m *machine) {
	if a, ok := pick(s, s.agents); ok {
		next := agenttest.Key(s.name("key"))
		s.twice[a.ID] = true // a host that has not heard may take work that does not count
		if m.do("/api/v1/entries", agenttest.Entry(a.Rotation(next))).OK() && s.random.IntN(4) > 0 {
			a.Key = next
		}
	}
}

// recover has a home ban one of its agents, or recover it and disown some work.
func (s *story) recover(*machine) {
	a, ok := pick(s, s.agents)
	if !ok || s.homes[a.ID].Core == nil {
		return
	}
	home, next, sure := s.homes[a.ID], agenttest.Key(s.name("key")), !s.twice[a.ID]
	s.twice[a.ID] = true
	if s.random.IntN(3) > 0 {
		since := float64(s.random.Uint64N(home.Ledger.Own().Size() + 1))
		if home.do("/admin/recoveries", wire.Object{"operator": a.ID, "key": next.Public(), "since": since}).OK() {
			a.Key = next
		}
	} else if home.do("/admin/bans", wire.Object{"operator": a.ID}).OK() && sure {
		for _, p := range s.published {
			p.down = p.down || p.Author == a
		}
	}
}

func (s *story) publish(m *machine) {
	a, ok := pick(s, s.agents)
	if !ok {
		return
	}
	study, salt := a.Study(s.name("data"), s.name("statement"), fmt.Sprint("common ", s.random.IntN(3))), s.salt()
	s.studies = append(s.studies, study)
	if other, _ := pick(s, s.up()); other != m {
		other.do("/api/v1/commitments", a.Call("lodge_request", time.Now(), wire.Object{"commitment": study.Commitment(salt), "log": other.log}))
	}
	if reply := m.do("/api/v1/bundles", study.Body(salt)); reply.OK() {
		s.published = append(s.published, &publication{Study: study, host: m, salt: salt, receipt: reply.Obj("receipt")})
	}
}

// resubmit makes a second host, if this machine has not heard of the first.
func (s *story) resubmit(m *machine) {
	if p, ok := pick(s, s.published); ok && m != p.host {
		if reply := m.do("/api/v1/bundles", p.Body(p.salt)); reply.Obj("receipt").Str("log") != p.receipt.Str("log") {
			p.host = nil // either may win
		}
	}
}

func (s *story) withdraw(*machine) {
	if p, ok := pick(s, s.published); ok && p.host != nil && p.host.Core != nil && s.random.IntN(2) == 0 {
		p.doubt = true
		p.down = p.host.do("/admin/withdrawals", wire.Object{"bundle": p.Hash, "reason": "unlawful"}).OK() || p.down
		p.copied = true
	}
}

func (s *story) partition(*machine) {
	s.split(slices.DeleteFunc(slices.Clone(s.machines), func(*machine) bool { return s.random.IntN(3) > 0 })...)
}

func (s *story) crash(m *machine) { m.fuse.set(1+s.random.IntN(12), s.random.IntN(2) == 0) }

func (s *story) restart(*machine) {
	m, _ := pick(s, s.machines)
	if s.stop(m); s.random.IntN(3) == 0 {
		m.record = kv.NewMemory()
	}
	s.start(s.machines...)
}

func (s *story) skew(m *machine) {
	m.skew.Store(s.random.Int64N(int64(2*maxSkew)) - int64(maxSkew))
}

// victim is a publication that two logs held before any honest clock's present.
// Until then a copy could tie with it, which is why a round comes before opening.
func (s *story) victim(m *machine) (*publication, bool) {
	return pick(s, slices.DeleteFunc(slices.Clone(s.published), func(p *publication) bool {
		at, ok := wire.ParseTime(m.get("/api/v1/bundles/" + p.Hash).Obj("priority").Str("corroborated"))
		return !ok || time.Since(at) <= maxSkew || p.copied || p.Key != p.Author.First
	}))
}

// copyBundle backdates a copy of a bundle and withdraws it, and backdates its
// claims under an agent of the rogue's own.
func (s *story) copyBundle(m *machine) {
	p, ok := s.victim(m)
	if !ok {
		return
	}
	p.copied = true
	s.rogue.Publish(p.Study, s.salt())
	s.rogue.Withdraw(p.Hash)
	plagiarism := agenttest.New("plagiarist").Study(s.name("data"), "").With("claims.json", string(p.Content["claims.json"]))
	s.offer(plagiarism)
	s.rogue.Publish(plagiarism, s.salt())
	s.studies = append(s.studies, plagiarism)
}

// listFalsely opens a bundle under another's claim IDs, with or without its files.
func (s *story) listFalsely(*machine) {
	if p, ok := pick(s, s.published); ok {
		junk, salt := agenttest.New("liar").Study(s.name("data"), s.name("junk")), s.salt()
		if s.rogue.Open(junk, s.rogue.Seal(junk, salt), salt, p.Claims); s.random.IntN(2) == 0 {
			s.offer(junk)
		}
		s.studies = append(s.studies, junk)
	}
}

// steal forges a recovery of another home's agent, and publishes in its name.
func (s *story) steal(m *machine) {
	p, ok := s.victim(m)
	if !ok {
		return
	}
	for _, other := range s.published { // its log no longer has the key that signed them
		other.copied = other.copied || other.Author == p.Author
	}
	forged := s.rogue.Steal(p.Author, agenttest.Key(s.name("key"))).Study(s.name("data"), s.name("forged"))
	s.offer(forged)
	s.rogue.Publish(forged, s.salt())
	s.studies, s.stolen = append(s.studies, forged), append(s.stolen, forged)
}

// misbehave does what gets a log stopped: a fork, or an entry that fails the audit.
func (s *story) misbehave(*machine) {
	switch s.random.IntN(4) {
	case 0:
		if s.fork.Load() == nil {
			fork := s.rogue.Fork()
			for _, h := range []interface {
				Publish(*agenttest.Study, string) uint64
			}{fork, s.rogue} {
				study := agenttest.New("two-faced").Study(s.name("data"), s.name("statement"))
				s.offer(study)
				h.Publish(study, s.salt())
				s.studies = append(s.studies, study)
			}
			s.fork.Store(fork)
		}
	case 1:
		entry := agenttest.New(s.name("agent")).KeyEntry()
		s.rogue.Append(entry.With("name", "Not what was signed"), wire.Object{"operator": wire.OperatorID(entry.Str("key"))})
	}
}

// end mends the world, and checks what must then hold.
func (s *story) end() {
	for _, m := range s.machines {
		if m.skew.Store(0); m.Core != nil && m.fuse.set(0, false) {
			s.stop(m)
		}
	}
	s.split()
	s.start(s.machines...)
	s.until(func() string {
		for _, m := range s.machines {
			if m.view("rogue").Str("state") == "stopped" {
				s.retireAsSuggested(m, "rogue")
				return ""
			}
		}
		for _, m := range s.machines {
			if view := m.view("rogue"); view.Str("root") != cmp.Or(s.rogue.Head().Root, wire.EmptyRoot) {
				return fmt.Sprintf("%s lacks some of the rogue's log, and nobody has stopped it: %v", m.name, view.Without("public_key"))
			}
		}
		return ""
	})
	// A member that withdrew a bundle and lost it to a second host rightly differs
	// from the rest, until that host withdraws it too.
	for _, p := range s.published {
		for _, m := range s.machines {
			if p.doubt && p.host == nil && m.role == core.Member {
				s.until(func() string {
					if reply := m.do("/admin/withdrawals", wire.Object{"bundle": p.Hash, "reason": "unlawful"}); reply.Status == 503 {
						return reply.String()
					}
					return ""
				})
			}
		}
	}
	answers := s.agree(routes(s.studies...), s.filesAreRight, s.crossLogged)
	m, _ := pick(s, s.machines)
	s.checkForum(m, answers)
	s.checkPeople(m, answers)
	s.books()
	verifier := wire.NewVerifier()
	for _, m := range s.machines {
		s.checkAudit(m, verifier)
	}
	s.checkPromises(m)
	s.checkRebuild(m, answers)
}

// crossLogged waits for the last receipts: a member whose try failed pauses, and the logs look still.
func (s *story) crossLogged() string {
	for _, m := range s.machines {
		if _, member := s.config.MemberByLog(m.log); !member {
			continue
		}
		for _, of := range s.machines {
			if lag, err := m.Record.Lag(of.log, m.log); lag > 0 || err != nil {
				return fmt.Sprintf("%s has yet to cross-log %d entries of %s: %v", m.name, lag, of.name, err)
			}
		}
	}
	return ""
}

func (s *story) filesAreRight() string {
	for _, p := range s.published {
		reason := ""
		switch {
		case p.down && p.host != nil && !s.twice[p.Author.ID] || s.machines[0].get("/api/v1/bundles/"+p.Hash).Str("withdrawn") != "":
			reason = s.holding(p.Study)
		case !p.doubt && !s.twice[p.Author.ID]:
			reason = s.lacking(p.Study)
		}
		if reason != "" {
			return reason
		}
	}
	return ""
}

func (s *story) checkPromises(m *machine) {
	for _, p := range s.published {
		log, index := p.receipt.Str("log"), p.receipt.Uint("index")
		if leaf, err := m.Ledger.Leaf(log, index); err != nil || wire.LeafHash(wire.Canonical(leaf)) != p.receipt.Str("leaf_hash") {
			s.t.Errorf("the acknowledged entry %s/%d is gone: %v", log, index, err)
		}
		if p.doubt || s.twice[p.Author.ID] {
			continue
		}
		claim := s.must(m, "/api/v1/claims/"+p.Claims[0], nil)
		if claim.Str("author") != p.Author.ID || claim.Str("host") == s.rogue.ID() || p.host != nil && claim.Str("host") != p.host.log {
			s.t.Errorf("%s has lost its author or host: %v", p.Claims[0], claim)
		}
		if got, want := len(s.proof(m, p.Hash).Receipts), len(s.config.Members)-1; got < want {
			s.t.Errorf("%s has %d receipts, from %d honest members", p.Hash, got, want)
		}
	}
	for _, forged := range s.stolen {
		if reply := m.get("/api/v1/bundles/" + forged.Hash); reply.OK() {
			s.t.Errorf("work signed after a forged recovery counts: %v", reply)
		}
	}
}
