package sim

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/fsck"
	"github.com/sjnode/sjnode/internal/wire"
)

var faults = flag.Int("faults", 3, "at how many of a member's writes to try each kind of fault; 0 is all of them")

// A fault is what happens at one write to a state database, a record or a file store.
type fault struct {
	name        string
	lands, once bool
}

var kindsOfFault = []fault{
	{"killed before", false, false}, {"killed after", true, false},
	{"failed and lost", false, true}, {"failed but persisted", true, true},
}

func TestAFaultAtEachWriteLosesNothing(t *testing.T) {
	var writes [2]int
	t.Run("no fault", func(t *testing.T) { writes = tellWithFault(t, 0, 0, fault{}) })
	t.Logf("the home makes %d writes, and the host %d", writes[agenttest.Home], writes[agenttest.Host])
	for victim, name := range []string{"home", "host"} {
		for _, f := range kindsOfFault {
			chosen := rand.Perm(writes[victim])
			if *faults > 0 {
				chosen = chosen[:min(*faults, len(chosen))]
			}
			for _, n := range chosen {
				t.Run(fmt.Sprintf("%s %s write %d", name, f.name, n+1), func(t *testing.T) {
					t.Parallel()
					tellWithFault(t, victim, n+1, f)
				})
			}
		}
	}
}

// sound fails unless fsck finds nothing.
func (w *world) sound(machines ...*machine) {
	w.t.Helper()
	for _, m := range machines {
		for _, result := range m.Fsck.Check(w.t.Context(), fsck.Options{}) {
			if result.Found > 0 || result.Error != "" {
				w.t.Errorf("fsck at %s: %+v", m.name, result)
			}
		}
	}
}

// tellWithFault returns how many writes each member made, if n is 0.
func tellWithFault(t *testing.T, victim, n int, f fault) (writes [2]int) {
	simulate(t, 0, 2, func(w *world) {
		t := w.t
		w.config.Members = w.config.Members[:2]
		w.config.Rules.Screens, w.config.Rules.CanaryOneIn = 2, 0
		w.start(w.machines...)
		m, a, b := w.machines[victim], w.machines[0], w.machines[1]
		m.fuse.mu.Lock()
		m.fuse.left, m.fuse.lands, m.fuse.once = n, f.lands, f.once
		m.fuse.mu.Unlock()

		story := &agenttest.Story{
			Logs: [2]string{a.log, b.log}, Keys: [2]string{a.key.Public(), b.key.Public()},
			Call: func(member int, path string, body wire.Object) agenttest.Reply {
				return agenttest.Do(w.machines[member].Local, path, body)
			},
		}
		restart := func() {
			w.stop(m)
			w.start(m)
			if w.sound(m); story.Broken() != "" {
				t.Fatal(story.Broken())
			}
		}
		story.Until = func(step func() string) {
			for start, tries := time.Now(), 1; ; tries++ {
				if m.fuse.blown() || m.Ledger.Err() != nil {
					restart()
				}
				reason := step()
				if w.pass(time.Duration(tries) * 300 * time.Millisecond); reason == "" {
					return
				} else if time.Since(start) > 15*time.Minute {
					t.Fatal(reason)
				}
			}
		}
		story.Tell()
		w.pass(time.Minute)
		writes = [2]int{-a.fuse.left, -b.fuse.left}
		if !m.fuse.blown() && m.Ledger.Err() == nil { // a node that goes on must put itself right
			m.fuse.set(0, false)
			w.sound(m)
		}
		restart()
		w.agree(nil)
		w.sound(w.machines[1-victim])
		w.books()
		if halt, _ := w.machines[1-victim].Ledger.Halted(m.log); halt != "" || len(story.Receipts) < 15 {
			t.Errorf("%d receipts; the other member says of the log: %s", len(story.Receipts), halt)
		}
	})
	return writes
}
