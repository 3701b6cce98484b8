package sim

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/identity"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// crowd is more requests than a node works on at once.
const crowd = 300

func (m *machine) postEntry(body wire.Object) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	m.Public.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/api/v1/entries", bytes.NewReader(wire.Canonical(body))))
	return reply
}

func TestAnOverloadedNodeRefusesSomeAndLosesNone(t *testing.T) {
	simulate(t, 1, 1, func(w *world) {
		m := w.machines[0]
		w.start(m)
		w.enroll(m, "first")
		var all sync.WaitGroup
		disk := make(chan struct{})
		all.Go(func() { _ = m.Ledger.Do(t.Context(), func(*ledger.Tx) error { <-disk; return nil }) })
		synctest.Wait()
		agents, replies := make([]*agenttest.Agent, crowd), make([]*httptest.ResponseRecorder, crowd)
		for i := range crowd {
			agents[i] = agenttest.New(fmt.Sprint(i))
			all.Go(func() { replies[i] = m.postEntry(agents[i].Registration(m.log)) })
		}
		if synctest.Wait(); !m.get("/api/v1/log").OK() {
			t.Error("a reader was refused")
		}
		close(disk)
		all.Wait()
		w.enroll(m, "last")

		w.stop(m)
		w.start(m)
		refused := 0
		for i, reply := range replies {
			taken := reply.Code == http.StatusOK
			if seconds, _ := strconv.Atoi(reply.Header().Get("Retry-After")); !taken && (reply.Code != http.StatusServiceUnavailable || seconds < 1) {
				t.Fatalf("got %d %v %s", reply.Code, reply.Header(), reply.Body)
			}
			if o, err := m.Record.Operator(agents[i].ID); err != nil || (o != nil) != taken {
				t.Fatalf("a registration got %d, and after a restart the record has %v: %v", reply.Code, o, err)
			}
			if !taken {
				refused++
			}
		}
		if refused == 0 || refused > crowd/2 {
			t.Errorf("%d of %d were refused", refused, crowd)
		}
	})
}

// slowDomain answers once it is let.
type slowDomain struct {
	identity.Resolver
	let chan struct{}
}

func (s slowDomain) Domain(context.Context, string, string) (string, error) {
	<-s.let
	return "", wire.Refuse(wire.CodeUnproven, "the key is not there")
}

func TestWaitingForASlowSiteDoesNotOverloadANode(t *testing.T) {
	simulate(t, 1, 1, func(w *world) {
		m, slow := w.machines[0], slowDomain{let: make(chan struct{})}
		w.resolver = slow
		w.start(m)
		a := agenttest.New("waiting")
		w.must(m, "/api/v1/entries", a.Registration(m.log))
		proof := agenttest.Entry(a.Key.Signed(wire.Object{"type": "identity", "kind": "domain", "operator": a.ID, "domain": "slow-lab.org"}))
		var all sync.WaitGroup
		for range crowd {
			all.Go(func() { m.postEntry(proof) })
			synctest.Wait()
		}
		if reply := m.postEntry(agenttest.New("other").Registration(m.log)); reply.Code != http.StatusOK {
			t.Errorf("got %d %s", reply.Code, reply.Body)
		}
		close(slow.let)
		all.Wait()
	})
}
