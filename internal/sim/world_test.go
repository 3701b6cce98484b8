package sim

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/floor"
	"github.com/sjnode/sjnode/internal/fsck"
	"github.com/sjnode/sjnode/internal/identity"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/memory"
	"github.com/sjnode/sjnode/internal/rogue"
	"github.com/sjnode/sjnode/internal/simnet"
	"github.com/sjnode/sjnode/internal/wire"
)

const pullInterval = 10 * time.Second

// A machine outlives the nodes that run on it.
type machine struct {
	*core.Core // nil while it is down
	name       string
	key        *wire.Key
	log, peer  string
	role       string
	replicaOf  string
	noGossip   bool
	skew       atomic.Int64
	readings   meter
	written    atomic.Int64 // counted only for sampling
	// alarm, if set, is told of each warning or error that its node logs before the fuse blows.
	alarm func(line string)

	state, record kv.Store
	files         *simnet.Disk
	fuse          *fuse
	port          *simnet.Port
	snapshots     string // its folder, if it keeps them
	follower      follower
	scrub         fsck.Pace
	scratch       string
	board         *alarm.Board
	floor         *floor.Floor
	mail          outbox
	memory        memory.Settings
}

func (m *machine) now() time.Time {
	m.readings.tick(mostClockReadings, "reads its clock")
	return time.Now().Add(time.Duration(m.skew.Load()))
}

func (m *machine) do(path string, body wire.Object) agenttest.Reply {
	reply := agenttest.Do(m.Local, path, body)
	conform(path, body, reply)
	return reply
}

func (m *machine) get(path string) agenttest.Reply { return m.do(path, nil) }

type alarms struct {
	tell func(line string)
	fuse *fuse
}

func (a alarms) Write(line []byte) (int, error) {
	if !a.fuse.blown() {
		a.tell(string(line))
	}
	return len(line), nil
}

// world is a federation of honest machines and one rogue, which is idle unless a
// test uses it.
type world struct {
	t        *testing.T
	net      *simnet.Network
	config   *federation.Config
	machines []*machine
	pull     time.Duration
	loss     float64 // set it inside net.Change
	resolver identity.Resolver

	rogue     *rogue.History
	fork      atomic.Pointer[rogue.History] // shown to the first machine, if there is one
	rogueDisk *simnet.Disk
	roguePort *simnet.Port
}

func member(name string) (federation.Member, *wire.Key, string) {
	key := agenttest.Key("log " + name)
	peer := gossip.PeerID(key.Derive("peer"))
	return federation.Member{Name: name, Key: key.Public(), Addresses: []string{"/p2p/" + peer}, Invitations: new(federation.NoCap)}, key, peer
}

// simulate runs fn on a virtual clock, in a world whose machines have not started.
func simulate(t *testing.T, seed uint64, members int, fn func(w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{
			t: t, pull: pullInterval, config: &federation.Config{Rules: federation.DefaultRules()}, rogueDisk: new(simnet.Disk),
			net: &simnet.Network{Side: map[string]int{}},
		}
		random := rand.New(rand.NewPCG(seed, 1))
		w.net.Journey = func(bool) (time.Duration, bool) { // so that messages overtake one another
			return time.Duration(random.ExpFloat64() * float64(40*time.Millisecond)), random.Float64() < w.loss
		}
		w.config.Rules.Screens = 0
		w.config.Rules.Qualification, w.config.Rules.ImportanceEdition = federation.QualificationOff, 0 // so that an idle verifier gets no job
		for i := range members {
			w.add(string(rune('a'+i)), core.Member)
		}
		listed, key, peer := member("rogue")
		w.config.Members = append(w.config.Members, listed)
		w.rogue, w.roguePort = rogue.New(key, time.Now().Add(-time.Hour)), w.net.Open(peer, w.rogueDisk)
		first := w.machines[0].peer
		rogue.Serve(w.roguePort, func(peer string) *rogue.History {
			if fork := w.fork.Load(); fork != nil && peer == first {
				return fork
			}
			return w.rogue
		})
		defer w.close()
		fn(w)
	})
}

func (w *world) add(name, role string) *machine {
	listed, key, peer := member(name)
	m := &machine{
		name: name, key: key, log: listed.LogID(), peer: peer, role: role,
		state: kv.NewMemory(), record: kv.NewMemory(), files: new(simnet.Disk),
	}
	if err := ledger.Create(m.state, key); err != nil {
		w.t.Fatal(err)
	}
	if w.machines = append(w.machines, m); role == core.Member {
		w.config.Members = append(w.config.Members, listed)
	}
	return m
}

func (w *world) start(machines ...*machine) {
	for _, m := range machines {
		if m.Core != nil {
			continue
		}
		m.fuse, m.port = new(fuse), w.net.Open(m.peer, m.files)
		logger := slog.New(slog.DiscardHandler)
		if testing.Verbose() {
			logger = slog.New(slog.NewTextHandler(w.t.Output(), nil)).With("node", m.name)
		}
		if m.alarm != nil {
			warnings := slog.NewTextHandler(alarms{m.alarm, m.fuse}, &slog.HandlerOptions{Level: slog.LevelWarn})
			logger = slog.New(slog.NewMultiHandler(logger.Handler(), warnings))
		}
		public, sealed := m.files.Stores(m.fuse.write)
		m.board = alarm.NewBoard(slog.New(slog.DiscardHandler))
		var err error
		m.Core, err = core.New(core.Parts{
			SnapshotDir: m.snapshots, Alarms: m.board, Floor: m.floor, Origin: m.origin(), Mail: &m.mail, Memory: m.memory,
			Key: m.key, Role: m.role, ReplicaOf: m.replicaOf, Federation: w.config, Now: m.now, Logger: logger, Resolver: w.resolver,
			State: fusedStore{sampledStore{m.state, w, m}, m.fuse}, Record: fusedStore{m.record, m.fuse}, Public: public, Sealed: sealed,
			Scrub: m.scrub, Disk: fsck.Disk{Scratch: m.scratch, Replace: func(ctx context.Context, digest string) error { return public.Fetch(m.port)(ctx, "", 0, digest) }},
			Transport: m.port, Fetch: public.Fetch(m.port), NoGossip: m.noGossip, PullInterval: w.pull,
		})
		if err != nil {
			w.t.Fatalf("starting %s: %v", m.name, err)
		}
	}
	w.net.Change(func() {})
}

func (w *world) stop(machines ...*machine) {
	for _, m := range machines {
		if m.Core != nil {
			m.port.Close()
			m.Close()
			m.Core = nil
		}
	}
}

func (w *world) close() {
	w.stop(w.machines...)
	w.roguePort.Close()
	w.rogue.Close()
	if fork := w.fork.Load(); fork != nil {
		fork.Close()
	}
}

// split puts the given machines on a side of their own. With none, it heals.
func (w *world) split(apart ...*machine) {
	w.net.Change(func() {
		clear(w.net.Side)
		for _, m := range apart {
			w.net.Side[m.peer] = 1
		}
	})
}

// pass lets virtual time go by.
func (w *world) pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

// until lets time pass until lacking returns "", and fails with what it last said.
func (w *world) until(lacking func() string) {
	w.t.Helper()
	start := time.Now()
	for pause := time.Second; ; pause = min(2*pause, time.Minute) {
		w.pass(pause)
		reason := lacking()
		if reason == "" {
			return
		}
		if time.Since(start) > 3*time.Hour {
			w.t.Fatalf("after three hours: %s", reason)
		}
	}
}

// reload gives every machine a changed federation file.
func (w *world) reload(change func(c *federation.Config)) {
	next := &federation.Config{Rules: w.config.Rules, Members: slices.Clone(w.config.Members)}
	change(next)
	w.config = next
	for _, m := range w.machines {
		if m.Core == nil {
			continue
		}
		if err := m.Reload(next); err != nil {
			w.t.Fatal(err)
		}
	}
}

// retire gives a member an until line.
func (w *world) retire(name string, size uint64, root, successor string) {
	w.reload(func(c *federation.Config) {
		m := &c.Members[slices.IndexFunc(c.Members, func(m federation.Member) bool { return m.Name == name })]
		m.Until, m.Successor = &federation.Until{Size: size, Root: root}, successor
	})
}

// view returns how a machine sees a member.
func (m *machine) view(name string) wire.Object {
	for _, item := range m.get("/api/v1/federation").List("members") {
		if o := item.(wire.Object); o.Str("name") == name {
			return o
		}
	}
	return nil
}

// retireAsSuggested applies the until line that a machine suggests.
func (w *world) retireAsSuggested(by *machine, name string) {
	w.t.Helper()
	var size uint64
	var root string
	if _, err := fmt.Sscanf(by.view(name).Str("suggested_until"), "until = { size = %d, root = %q }", &size, &root); err != nil {
		w.t.Fatalf("no suggestion in %v: %v", by.view(name), err)
	}
	w.retire(name, size, root, "")
}

// must makes a call that has to succeed.
func (w *world) must(m *machine, path string, body wire.Object) agenttest.Reply {
	w.t.Helper()
	reply := m.do(path, body)
	if !reply.OK() {
		w.t.Fatalf("%s at %s: %v", path, m.name, reply)
	}
	return reply
}

func (w *world) enroll(home *machine, name string) *agenttest.Agent {
	w.t.Helper()
	a := agenttest.New(name)
	w.must(home, "/api/v1/entries", a.Registration(home.log))
	w.must(home, "/admin/invitations", wire.Object{"operator": a.ID})
	return a
}

// offer has the rogue serve a study's files.
func (w *world) offer(s *agenttest.Study) {
	public, _ := w.rogueDisk.Stores(nil)
	for _, data := range s.Content {
		_ = public.Put(data, s.Files.Map())
	}
}
