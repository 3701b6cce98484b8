package sim

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/wire"
)

func (r *round) panel(verdict string) {
	r.hire("gpt").gets("hazard_review").says("", verdict)
	r.hire("gpt").gets("hazard_review").says("", verdict)
	r.pass(time.Minute)
}

func (r *round) withdrawnOnce() {
	r.t.Helper()
	if withdrawals := r.entriesOf(r.b, "withdrawal"); len(withdrawals) != 1 {
		r.t.Errorf("got %v", withdrawals)
	}
	for _, m := range r.machines {
		if reply := m.get("/api/v1/files/" + r.study.Files["data/notes.txt"]); reply.OK() {
			r.t.Errorf("%s serves the file", m.name)
		}
		r.checkAudit(m, nil)
	}
}

func TestConcernAfterAClearanceCallsANewPanel(t *testing.T) {
	sealedRound(t, computed, func(r *round) {
		r.hire("gpt").gets("reproduction").says("mismatch", "cyber")
		r.panel("none")
		r.hire("gpt").gets("reproduction").says("mismatch", "chemical")
		r.hidden()
		r.panel("chemical")
		r.withdrawnOnce()
	})
}

func TestConcernAfterOpeningCallsAPanel(t *testing.T) {
	sealedRound(t, computed, func(r *round) {
		r.skip(73 * time.Hour)
		byKind := map[string][]*worker{}
		for range 4 {
			v := r.hire("gpt")
			v.job = v.call(r.a, "/api/v1/jobs", "job_request", wire.Object{})
			byKind[v.job.Str("kind")] = append(byKind[v.job.Str("kind")], v)
		}
		for _, v := range byKind["screen"] {
			v.says("", "none")
		}
		r.until(func() string { return r.lacking(r.study) })
		byKind["reproduction"][0].says("reproduced", "cyber").gets("") // it may not sit on its own panel
		r.panel("cyber")
		r.withdrawnOnce()
	})
}

func TestChangedOrganizationGivesNoSecondSeat(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		screener, quitter := r.hire("gpt").gets("screen").says("", "none"), r.hire("gpt").gets("screen")
		if reply := quitter.call(r.a, "/api/v1/jobs/release", "job_release", wire.Object{"conflict": true}); !reply.OK() {
			t.Fatal(reply)
		}
		r.reload(func(c *federation.Config) { c.Members[0].Invitations = new(0) }) // a's invitees become one
		r.pass(time.Minute)
		for _, v := range []*worker{{Agent: r.agent, r: r, family: "gpt", can: wire.Object{}}, screener, quitter, r.hire("gpt")} {
			v.gets("")
		}
		(&worker{Agent: r.enroll(r.c, "outsider"), r: r, family: "gpt", can: wire.Object{}}).gets("screen")
	})
}

func TestSecondCorrectionIsRefusedOrWaits(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		correction := func(name string) *agenttest.Study {
			s := r.agent.Study(name, "Claim "+name)
			return s.With("manifest.json", strings.Replace(string(s.Content["manifest.json"]), "{", `{"replaces":"`+r.study.Hash+`",`, 1))
		}
		r.screened()
		r.skip(73 * time.Hour)
		r.must(r.b, "/api/v1/bundles", correction("one").Body(""))
		r.must(r.b, "/api/v1/bundles", correction("two").Body(""))
		r.reload(func(c *federation.Config) { c.Rules.Screens = 0 })
		r.pass(11 * time.Minute)
		if opened := r.entriesOf(r.b, "bundle"); len(opened) != 2 {
			t.Errorf("got %v", opened)
		}
		r.reload(func(c *federation.Config) { c.Rules.Screens = 2 })
		if reply := r.b.do("/api/v1/bundles", correction("three").Body("")); reply.Str("code") != "conflict" {
			t.Errorf("got %v", reply)
		}
	})
}

func TestAnswerForAnUnreachableHostIsNotCalledUnassigned(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		v := r.hire("gpt").gets("screen")
		first := v.job
		r.must(r.a, "/api/v1/bundles", r.agent.Study("other data", "Another claim").Body(""))
		r.split(r.b)
		v.gets("screen").job = first
		if reply := v.try("", "none"); reply.Str("code") != "unavailable" {
			t.Errorf("got %v", reply)
		}
		r.split()
		r.pass(time.Minute)
		v.says("", "none")
	})
}

func TestAnswerGoesOnlyToAMemberThatKnowsItsBundle(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		v := r.hire("gpt").gets("screen")
		var asked, sent atomic.Int32
		r.roguePort.Handle("/sjnode/relay/job-holders/1", 1<<20, func(context.Context, string, []byte) ([]byte, error) {
			asked.Add(1)
			// The most that it could have is the host's own proof.
			proof := wire.Digest(wire.Object{"log": r.config.Members[1].LogID(), "operator": v.ID, "bundle": r.study.Hash})
			return fmt.Appendf(nil, `{"result":%q}`, proof), nil
		})
		r.roguePort.Handle("/sjnode/relay/answers/1", 1<<20, func(context.Context, string, []byte) ([]byte, error) {
			sent.Add(1)
			return []byte(`{"result":1}`), nil
		})
		v.says("", "none")
		if again := v.try("", "none"); again.OK() || asked.Load() != 2 || sent.Load() != 0 {
			t.Errorf("got %v; the other member was asked %d times and sent %d answers", again, asked.Load(), sent.Load())
		}
	})
}
