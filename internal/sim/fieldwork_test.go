package sim

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/agenttest/persontest"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// taskOf returns one that is open for an hour, and needs two of at most three to agree within 0.2.
func taskOf(a *agenttest.Agent, title string) wire.Object {
	return a.Stamped(wire.Object{
		"type": "task", "operator_key_digest": wire.KeyDigest(a.Key.Public()), "title": title, "instructions": "Read the gauge, and <b>look up</b>.",
		"fields": []any{"rain"}, "opens_at": wire.FormatTime(time.Now().Add(-time.Hour)), "closes_at": wire.FormatTime(time.Now().Add(time.Hour)),
		"replicas": 2.0, "max_observations": 3.0, "measurements": []any{
			wire.Object{"key": "depth", "label": "Depth", "kind": "number", "unit": "mm", "decimals": 1.0, "tolerance": 0.2, "min": 0.0, "max": 9000.0},
			wire.Object{"key": "sky", "label": "Sky", "kind": "choice", "options": []any{"clear", "overcast"}},
			wire.Object{"key": "note", "label": "Note", "kind": "text"},
		},
	})
}

// hosts has a member take a task and its operator approve it.
func (s scene) hosts(m *machine, task wire.Object) string {
	s.t.Helper()
	id := s.must(m, "/api/v1/tasks", agenttest.Entry(task)).Str("id")
	s.must(m, "/admin/moderation", decision(id, true))
	s.agree([]string{"/api/v1/tasks/" + id})
	return id
}

func (h *human) observes(task, depth string, more ...string) agenttest.Reply {
	return h.Sign("/tasks/"+task+"/observe", append(more, "nonce", wire.Hash([]byte(h.name + depth))[:32], "m_depth", depth, "m_sky", "1")...) // the first of a name counts
}

// taskIs checks the status and the values on which every node agrees.
func (s scene) taskIs(id, want string) client.Task {
	s.t.Helper()
	s.agree([]string{"/api/v1/tasks"})
	task := agreed[client.Task](s.world, "/api/v1/tasks/"+id)
	if got := fmt.Sprint(task.Status, " ", task.Observed, " ", task.Values); got != want {
		s.t.Errorf("the task is %q, not %q", got, want)
	}
	return task
}

func TestObservationsAreSecretUntilTheyAgree(t *testing.T) {
	stage(t, func(s scene) {
		task := taskOf(s.agent, "How much rain fell?")
		id := wire.ContentID("task", task)
		for range 2 {
			if got := s.must(s.b, "/api/v1/tasks", agenttest.Entry(task)); got.Str("id") != id || got.Str("status") != "waiting" {
				t.Fatalf("got %v", got)
			}
		}
		s.onlyAt("much rain", "a file at b")
		if queue := s.must(s.b, "/admin/moderation-queue", wire.Object{}); !slices.Equal(idsOf(queue.Object, "items"), []string{id}) || !strings.Contains(string(queue.Body), "overcast") {
			t.Errorf("the queue is %v", queue)
		}
		here, there, far := s.person(s.b, "Here"), s.person(s.a, "There"), s.person(s.c, "Far")
		s.denies(here.observes(id, "1"), 404, "no such task")
		s.denies(s.a.do("/admin/moderation", decision(id, true)), 404, "no such task")
		s.must(s.b, "/admin/moderation", decision(id, true))
		s.send(s.c, s.agent.Thread("On the gauge", "Which kind?", wire.Object{"about": id}))
		s.taskIs(id, "open 0 map[]")
		if got := s.must(s.c, "/api/v1/tasks", agenttest.Entry(task)); got.Str("status") != "logged" || got.Str("host") != s.b.log {
			t.Errorf("another member says %v", got)
		}

		s.denies(s.person(s.a, "Owner").lists(s.agent).observes(id, "1"), 409, "your own organization")
		for _, bad := range []string{"", "x", "NaN", "0x10", "-1", "9000.1", "1.25", "1e999"} {
			s.denies(there.observes(id, bad), 400, "Depth")
		}
		s.denies(there.observes(id, "1", "m_sky", "2"), 400, "Sky")
		s.denies(there.observes(id, "1", "m_note", strings.Repeat("é", 501)), 400, "Note")
		s.denies(there.observes(id, "1", "nonce", "short"), 400, "")
		newcomer := s.visitor(s.a, "newcomer")
		newcomer.ok(newcomer.Get("/tasks/"+id+"/observe"), `name="next" value="/tasks/`+id+`/observe"`)
		there.ok(there.Get("/tasks/"+id+"/observe"), "Depth (mm)", "overcast")

		there.ok(there.observes(id, "4321.5", "m_note", "A <i>heron</i> watched"))
		s.taskIs(id, "open 1 map[]")
		before, _ := s.sizes()
		there.ok(there.Again("/tasks/" + id + "/observe"))
		s.denies(there.observes(id, "7"), 409, "observed this already")
		here.ok(here.observes(id, "7777.7"))
		open := s.taskIs(id, "open 2 map[]")
		if after, _ := s.sizes(); after == before || len(s.entriesOf(s.b, "observation")) != 2 || open.Observations[0].Values != nil || open.Observations[0].Record != nil {
			t.Errorf("got %+v", open)
		}
		s.onlyAt("4321.5", "a file at b")
		for _, m := range s.machines {
			if page := s.page(m, "/tasks/"+id, "How much rain fell?", "&lt;b&gt;look up"); regexp.MustCompile(`\b4321\b`).MatchString(page) || strings.Contains(page, "heron") {
				t.Errorf("the page at %s gives an observation away", m.name)
			}
		}

		// Its first passkey is gone, so the host must copy that too, for the ID.
		far.suggests("Anything")
		first := far.Passkey
		far.Passkey = persontest.NewPasskey()
		far.ok(far.Sign("/account/passkeys"))
		far.ok(far.Post("/account/passkeys/remove", "key", first.Public()))
		far.ok(far.observes(id, "4321.7"))
		closed := s.taskIs(id, "corroborated 3 map[depth:4321.6 sky:overcast]")
		if all := closed.Observations; !slices.Equal(closed.Corroborating, []uint64{all[0].Index, all[2].Index}) || all[1].Values["depth"] != 7777.7 {
			t.Errorf("got %+v", closed)
		}
		s.page(s.c, "/tasks/"+id, "4321.6 mm", "A &lt;i&gt;heron", "There")
		s.page(s.c, "/tasks?status=corroborated&field=rain", id)
		s.denies(s.person(s.a, "Late").observes(id, "1"), 409, "has closed")
		for _, m := range s.machines {
			s.checkAudit(m, nil)
		}
		s.checkRebuild(s.c, s.agree([]string{"/api/v1/tasks/" + id, "/api/v1/tasks?field=rain"}))
		s.sound(s.machines...)

		s.denies(s.a.do("/admin/moderation", decision(id, false)), 409, "only b")
		s.must(s.b, "/admin/moderation", decision(id, false))
		s.taskIs(id, "removed 0 map[]")
		s.pass(time.Minute)
		s.onlyAt("heron")
	})
}

func TestTasksThatComeToNothing(t *testing.T) {
	stage(t, func(s scene) {
		declined := taskOf(s.agent, "Climb the mast")
		id := s.must(s.b, "/api/v1/tasks", agenttest.Entry(declined)).Str("id")
		s.must(s.b, "/admin/moderation", decision(id, false))
		if s.onlyAt("the mast"); s.must(s.b, "/api/v1/tasks", agenttest.Entry(declined)).Str("status") != "declined" {
			t.Error("it was held again")
		}
		s.denies(s.b.do("/api/v1/tasks", agenttest.Entry(declined.With("title", "Unsigned"))), 403, "signature")
		s.denies(s.b.do("/api/v1/tasks", agenttest.Entry(taskOf(agenttest.New("stranger"), "Any"))), 403, "register")
		stale := s.must(s.b, "/api/v1/tasks", agenttest.Entry(taskOf(s.agent, "Too late"))).Str("id")

		apart, slow, empty := s.hosts(s.b, taskOf(s.agent, "Apart")), s.hosts(s.b, taskOf(s.agent, "Slow")), s.hosts(s.b, taskOf(s.agent, "Empty"))
		s.denies(s.b.do("/api/v1/tasks", agenttest.Entry(taskOf(s.agent, "The sixth"))), 429, "field tasks")
		s.onlyAt("The sixth")
		var h *human
		for i, m := range s.machines {
			h = s.person(m, "Someone")
			h.ok(h.observes(apart, fmt.Sprint(i)))
		}
		s.taskIs(apart, "unresolved 3 map[]")

		// The host is down when time runs out. The outcome needs no word from it, and the values follow.
		h.ok(h.observes(slow, "55.5"))
		s.taskIs(slow, "open 1 map[]")
		s.stop(s.b)
		s.denies(h.observes(empty, "1"), 503, "")
		s.pass(time.Hour)
		s.taskIs(slow, "unresolved 1 map[]")
		s.start(s.b)
		s.pass(time.Minute)
		if task := s.taskIs(slow, "unresolved 1 map[]"); task.Observations[0].Values["depth"] != 55.5 {
			t.Errorf("got %+v", task)
		}
		s.taskIs(empty, "unresolved 0 map[]")
		s.denies(s.b.do("/admin/moderation", decision(stale, true)), 409, "time has run out")
	})
}

func TestOnlyATasksHostSpeaksForIt(t *testing.T) {
	stage(t, func(s scene) {
		id, h := s.hosts(s.b, taskOf(s.agent, "Any")), s.person(s.a, "Someone")
		h.ok(h.observes(id, "1"))
		index := float64(s.taskIs(id, "open 1 map[]").Observations[0].Index)
		s.writes(s.c, wire.Object{"type": "x_readings", "task": id, "readings": []any{wire.Object{"entry": index, "values": wire.Object{"depth": 2.0, "sky": "clear"}}}})
		s.taskIs(id, "open 1 map[]")
		// Nor do values that do not fit count, even from the host.
		s.writes(s.b, wire.Object{"type": "x_readings", "task": id, "readings": []any{wire.Object{"entry": index, "values": wire.Object{"depth": "deep", "sky": 1.0}}}})
		if task := s.taskIs(id, "open 1 map[]"); task.Observations[0].Counted {
			t.Errorf("got %+v", task)
		}
		s.page(s.a, "/tasks/"+id, "Any")
	})
}

// writes has a member log one of its own entries, whatever its desks would say.
func (s scene) writes(m *machine, entry wire.Object) {
	s.t.Helper()
	s.agree(nil)
	err := m.Ledger.Do(s.t.Context(), func(tx *ledger.Tx) error {
		err := tx.CrossLog()
		if err == nil {
			_, err = tx.Append(entry, nil)
		}
		return err
	})
	if err != nil {
		s.t.Fatal(err)
	}
}
