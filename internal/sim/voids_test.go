package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/wire"
)

func TestAVoidOfAnIndexThatTwoLogsHaveIsNotPassedBack(t *testing.T) {
	t.Parallel()
	simulate(t, 0, 2, func(w *world) {
		w.config.Rules.Screens = 2
		w.start(w.machines...)
		a, b := w.machines[0], w.machines[1]
		authors, other := []*agenttest.Agent{w.enroll(a, "first"), w.enroll(b, "second")}, w.enroll(a, "other")
		w.agree(nil)
		w.split(b)
		index := max(a.Ledger.Own().Size(), b.Ledger.Own().Size())
		for i, m := range w.machines {
			for m.Ledger.Own().Size() < index {
				w.must(m, "/api/v1/entries", agenttest.Entry(agenttest.New(fmt.Sprint(m.name, m.Ledger.Own().Size())).KeyEntry()))
			}
			if got := w.must(m, "/api/v1/bundles", authors[i].Study(m.name, m.name).Body("")).Obj("receipt").Uint("index"); got != index {
				t.Fatalf("%s sealed at %d, and not %d", m.name, got, index)
			}
		}
		w.split()
		w.pass(time.Minute)
		at := wire.Object{"index": float64(index)}
		if reply := a.do("/api/v1/entries", other.Void(at).Without("log")); reply.Str("code") != "not_found" {
			t.Errorf("got %v", reply)
		}
		if reply := w.must(a, "/api/v1/entries", authors[1].Void(at).Without("log")); reply.Str("log") != b.log {
			t.Errorf("got %v", reply)
		}
	})
}
