package sim

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/diskfree"
	"github.com/sjnode/sjnode/internal/floor"
	"github.com/sjnode/sjnode/internal/wire"
)

// watch judges a machine's node, which must stay up, as a real one's process does.
func (w *world) watch(m *machine) (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	ended := make(chan struct{})
	go func() { m.Vitals.Watch(ctx, m.board, 2*time.Minute); close(ended) }()
	return func() { cancel(); <-ended }
}

// alarmsAfter checks a machine's alarms once some time has passed.
func (w *world) alarmsAfter(d time.Duration, m *machine, want string) {
	w.t.Helper()
	w.pass(d)
	var got []string
	for _, a := range m.board.Active() {
		got = append(got, string(a.Kind)+":"+a.Subject)
	}
	if strings.Join(got, " ") != want {
		w.t.Errorf("%s has %+v; want %q", m.name, m.board.Active(), want)
	}
}

// readiness checks the refusals for readers and for writers, where "" is none.
func (w *world) readiness(m *machine, reads, writes string) {
	w.t.Helper()
	for use, want := range map[string]string{"reads": reads, "writes": writes} {
		if reply := m.get("/api/ready?for=" + use); reply.OK() != (want == "") || !strings.Contains(reply.Str("error"), want) {
			w.t.Errorf("%s for %s: %v; want %q", m.name, use, reply, want)
		}
	}
}

func TestAlarmsAndReadiness(t *testing.T) {
	stages(t, map[string]func(s scene){
		"a busy node that keeps up has none": func(s scene) {
			defer s.watch(s.b)()
			for i := range 150 {
				s.must(s.a, "/api/v1/entries", agenttest.Entry(agenttest.New(string(rune(i))).KeyEntry()))
				s.alarmsAfter(time.Second, s.b, "")
			}
			s.readiness(s.b, "", "")
		},
		"a member that is down": func(s scene) {
			defer s.watch(s.a)()
			s.stop(s.c)
			s.alarmsAfter(time.Minute, s.a, "")
			s.alarmsAfter(2*time.Minute, s.a, "lag:c")
			s.readiness(s.a, "", "")
			s.start(s.c)
			s.alarmsAfter(time.Minute, s.a, "")
		},
		"a log that cannot be applied yet": func(s scene) {
			defer s.watch(s.a)()
			s.rogue.Time = time.Now().Add(10 * time.Minute)
			s.rogue.Append(wire.Object{"type": "x_note"}, nil)
			s.alarmsAfter(5*time.Minute, s.a, "lag:rogue")
			s.readiness(s.a, "", "")
			s.alarmsAfter(6*time.Minute, s.a, "")
		},
		"a fork": func(s scene) {
			defer s.watch(s.b)()
			fork := s.rogue.Fork()
			fork.Append(wire.Object{"type": "x_one"}, nil)
			s.rogue.Append(wire.Object{"type": "x_other"}, nil)
			s.fork.Store(fork)
			s.alarmsAfter(time.Minute, s.b, "evidence:rogue")
			s.readiness(s.b, "", "")
		},
		"a clock that jumps, and is set right": func(s scene) {
			defer s.watch(s.c)()
			s.alarmsAfter(time.Minute, s.c, "")
			s.c.skew.Store(int64(time.Hour))
			s.alarmsAfter(time.Minute, s.c, "clock:jump clock:members")
			s.readiness(s.c, "", "clock")
			s.c.skew.Store(0)
			s.alarmsAfter(time.Minute, s.c, "clock:jump")
			s.alarmsAfter(time.Hour, s.c, "")
		},
		"a jump that was signed sticks": func(s scene) {
			s.split(s.c)
			s.pass(time.Minute)
			s.c.skew.Store(int64(time.Hour))
			s.must(s.c, "/api/v1/entries", agenttest.Entry(agenttest.New("late").KeyEntry()))
			s.c.skew.Store(0)
			defer s.watch(s.c)()
			s.alarmsAfter(time.Minute, s.c, "clock:log")
		},
		"a follower that is cut off": func(s scene) {
			f := s.add("f", core.Follower)
			s.start(f)
			defer s.watch(f)()
			s.pass(time.Minute)
			s.readiness(f, "", "takes no writes")
			s.split(f)
			s.pass(time.Minute)
			s.readiness(f, "out of step", "out of step")
		},
		"a follower whose disk is full": func(s scene) {
			var free atomic.Uint64
			f := s.add("f", core.Follower)
			f.floor = floor.New(floor.Config{Dirs: []string{"f"}, Bytes: 1, Free: func(string) (diskfree.Space, error) {
				return diskfree.Space{Bytes: free.Load()}, nil
			}})
			s.start(f)
			defer s.watch(f)()
			s.must(s.a, "/api/v1/entries", agenttest.Entry(agenttest.New("unseen").KeyEntry()))
			s.pass(time.Minute)
			s.readiness(f, "disk space", "disk space")
			free.Store(1 << 30)
			f.floor.Look()
			s.pass(time.Minute)
			s.readiness(f, "", "takes no writes")
		},
	})
}
