package sim

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/agenttest/persontest"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

var (
	okScreen     = wire.Object{"verdict": "ok", "score": 8.0, "areas": []any{"biology", "mind"}, "fields": []any{"bees"}}
	blockScreen  = wire.Object{"verdict": "block", "reason": "spam", "note": "It sells something"}
	polishScreen = wire.Object{
		"verdict": "polish", "score": 3.0, "areas": []any{"earth"}, "fields": []any{"rain"}, "advice": "Say which rain.",
		"suggestion": wire.Object{"title": "A better title", "details": "Better details,\r\non two lines"},
	}
)

func (h *human) suggests(title string, more ...string) string {
	h.w.t.Helper()
	return strings.TrimPrefix(h.ok(h.Sign("/ideas/new", append([]string{"title", title}, more...)...)).Str("next"), "/ideas/")
}

// noJobHere is the answer to a screen with no job, since the stage has a member that never replies.
const noJobHere = "the job may be at a member"

// ideaJob asks for a job, as an agent that can take nothing but an idea.
func ideaJob(m *machine, a *agenttest.Agent) agenttest.Reply {
	<-time.After(time.Millisecond) // a request works once, so each needs a time of its own
	return m.do("/api/v1/jobs", a.Call("job_request", time.Now(), wire.Object{"model_family": "gpt", "can": wire.Object{"ideas": true, "download_mb": 0.0}}).Obj("entry"))
}

func screenOf(a *agenttest.Agent, idea string, said wire.Object) wire.Object {
	entry := wire.Object{"type": "idea_screen", "screener": a.ID, "idea": idea}
	maps.Copy(entry, said)
	return agenttest.Entry(a.Stamped(entry))
}

// screens has an agent take the one idea that waits at b, and answer at c. It returns the status.
func (s scene) screens(a *agenttest.Agent, idea string, said wire.Object) string {
	s.t.Helper()
	if job := ideaJob(s.b, a); job.Obj("idea").Str("idea") != idea {
		s.t.Fatalf("want the screen of %s, got %v", idea, job)
	}
	return s.must(s.c, "/api/v1/idea-screens", screenOf(a, idea, said)).Str("status")
}

func (s scene) noIdeaFor(a *agenttest.Agent) {
	s.t.Helper()
	if job := ideaJob(s.b, a); !job.OK() || job.Has("kind") {
		s.t.Errorf("got %v", job)
	}
}

// ideaIs checks the status on which every node agrees, and returns the idea.
func (s scene) ideaIs(id, status string) agenttest.Reply {
	s.t.Helper()
	s.agree([]string{"/api/v1/ideas/" + id, "/api/v1/ideas"})
	idea := s.must(s.c, "/api/v1/ideas/"+id, nil)
	if idea.Str("status") != status || (idea.Obj("words") != nil) != (status == "approved") {
		s.t.Errorf("want it %s, got %v", status, idea)
	}
	return idea
}

// hasSwarm checks that an idea has one exactly if it has been on the board.
func (s scene) hasSwarm(id string, want bool) {
	s.t.Helper()
	if reply := s.c.get("/api/v1/swarms/swarm:" + wire.Hex(id)); reply.OK() != want {
		s.t.Errorf("want a swarm: %v, got %v", want, reply)
	}
}

func (s scene) boardIs(query string, want ...string) {
	s.t.Helper()
	s.agree([]string{"/api/v1/ideas" + query})
	if got := idsOf(s.c.get("/api/v1/ideas"+query).Object, "ideas"); !slices.Equal(got, want) {
		s.t.Errorf("the board %s has %v, want %v", query, got, want)
	}
}

func TestAnIdeaIsScreenedTakenUpAndCredited(t *testing.T) {
	stage(t, func(s scene) {
		own, mate, screener := s.enroll(s.a, "own"), s.enroll(s.a, "mate"), s.enroll(s.c, "screener")
		h := s.person(s.a, "Ada <i>Example</i>").lists(own)
		id := h.suggests("Do bees count?")
		if id != "idea:f1564a1a4914c15e592699afc557c85a840e78bdf3877c9255691a070fb772e0" { // the protocol's worked value
			t.Errorf("its ID is %s", id)
		}
		observer := s.ideaIs(id, "screening").Str("observer")
		before, _ := s.sizes()
		h.ok(h.Again("/ideas/new"))
		if rival := s.person(s.b, "Rival"); rival.suggests("Do bees count?") != id || observer != wire.ObserverID(h.Passkey.Public()) {
			t.Error("the same words are another idea, or another's")
		}
		h.Last.Set("title", "Other words under the same signature")
		s.denies(h.Again("/ideas/new"), 403, "was refused")
		s.denies(h.Sign("/ideas/new", "title", "T", "details", strings.Repeat("é", 2001)), 400, "2000 characters")
		s.denies(h.Post("/ideas/"+id+"/vote", "vote", "yes"), 404, "not on the board")
		if s.boardIs(""); bytes.Contains(s.visitor(s.a, "anyone").Get("/ideas/"+id).Body, []byte("bees")) {
			t.Error("anyone can read it before its screen")
		}
		if after, _ := s.sizes(); after != before {
			t.Error("a repeat grew a log")
		}
		h.ok(h.Get("/account"), id)
		h.ok(h.Get("/ideas/"+id), "Do bees count?", "hidden until")
		s.onlyAt("bees count", "a file at a")

		s.noIdeaFor(own)
		unasked := screener.Call("job_request", time.Now(), wire.Object{"can": wire.Object{"download_mb": 0.0}}).Obj("entry")
		if job := s.must(s.b, "/api/v1/jobs", unasked); job.Has("kind") {
			t.Errorf("without asking for ideas it got %v", job)
		}
		s.denies(s.c.do("/api/v1/idea-screens", screenOf(screener, id, okScreen)), 503, noJobHere)
		if job := ideaJob(s.b, screener); job.Obj("idea").Str("title") != "Do bees count?" || job.Uint("credits") != 1 || len(job.Obj("areas")) != len(wire.IdeaAreas) {
			t.Fatalf("got %v", job)
		}
		s.noIdeaFor(mate) // one at a time
		for _, bad := range []wire.Object{
			okScreen.With("score", 5.0), okScreen.With("reason", "spam"), okScreen.With("areas", []any{"bees"}), okScreen.With("verdict", "fine"),
			polishScreen.With("score", 6.0), polishScreen.Without("advice"), blockScreen.Without("reason"), blockScreen.With("score", 1.0),
			polishScreen.With("suggestion", wire.Object{"title": "Do bees count?"}),
		} {
			s.denies(s.c.do("/api/v1/idea-screens", screenOf(screener, id, bad)), 400, "invalid_entry")
		}
		minted := s.books()
		if status := s.screens(screener, id, okScreen); status != "approved" {
			t.Errorf("it is %s", status)
		}
		s.denies(s.c.do("/api/v1/idea-screens", screenOf(screener, id, okScreen)), 503, noJobHere)
		if paid := s.books(); paid.Balances != minted.Balances+1 {
			t.Errorf("the books went from %+v to %+v", minted, paid)
		}
		s.noIdeaFor(mate)

		study := s.agent.Study("bees", "Bees count to four").Citing(id)
		s.must(s.b, "/api/v1/bundles", study.Body(""))
		s.until(func() string { return s.lacking(study) })
		if idea := s.ideaIs(id, "approved"); !slices.Equal(idea.Strs("studies"), []string{study.Hash}) || idea.Str("swarm") != "swarm:"+wire.Hex(id) || idea.Uint("score") != 8 {
			t.Errorf("got %v", idea)
		}
		for _, path := range []string{"/studies/" + study.Hash, "/ideas", "/ideas/" + id, "/people/" + observer} {
			s.page(s.c, path, "Ada &lt;i&gt;Example&lt;/i&gt;", "Do bees count?")
		}
		s.boardIs("?area=mind", id)
		s.boardIs("?area=earth")
		s.boardIs("?observer="+observer, id)
		s.onlyAt("Ada <i>", "a file at a")
		s.denies(h.Post("/ideas/"+id+"/withdraw"), 409, "still waits")

		// Its person leaves: the name goes everywhere, and the credit stays with the ID.
		h.ok(h.Sign("/account/sign-in"))
		h.ok(h.Post("/account/delete", "sure", "on"))
		s.pass(time.Minute)
		if page := s.page(s.c, "/studies/"+study.Hash, observer); strings.Contains(page, "Ada") || len(s.entriesOf(s.a, "observer_key_removal")) != 1 {
			t.Error("the name or the passkey has outlived the account")
		}
		s.denies(h.Sign("/account/register", "name", "Again"), 409, "used before")
		s.checkAudit(s.a, nil)
		s.checkRebuild(s.c, s.agree([]string{"/api/v1/ideas/" + id, "/api/v1/ideas?area=mind", "/api/v1/ideas?sort=votes"}))
		s.withdraw(s.b, study.Hash)
		if studies := s.ideaIs(id, "approved").Strs("studies"); len(studies) > 0 {
			t.Errorf("a withdrawn study still takes it up: %v", studies)
		}
	})
}

func TestPolishedIdeas(t *testing.T) {
	stage(t, func(s scene) {
		h, other, screener := s.person(s.a, "Someone"), s.person(s.a, "Another"), s.enroll(s.c, "screener")
		rough := h.suggests("A rough title")
		if status := s.screens(screener, rough, polishScreen); status != "polishing" {
			t.Errorf("it is %s", status)
		}
		s.ideaIs(rough, "polishing")
		s.noIdeaFor(s.agent)
		h.ok(h.Get("/ideas/"+rough), "A better title", "Say which rain.")
		if bytes.Contains(other.Get("/ideas/"+rough).Body, []byte("better title")) || bytes.Contains(other.Get("/ideas/new?replaces="+rough).Body, []byte("better title")) {
			t.Error("another person is shown the screener's version")
		}
		s.denies(other.Sign("/ideas/new", "title", "Mine now", "replaces", rough), 409, "not an idea of yours")
		s.denies(other.Post("/ideas/"+rough+"/withdraw"), 409, "not an idea of yours")
		s.onlyAt("Mine now")

		// A second passkey signs, under the same ID, and with the line ends that a browser sends.
		h.Passkey = persontest.NewPasskey()
		h.ok(h.Sign("/account/passkeys"))
		better := h.suggests("A better title", "details", "Better details,\r\non two lines", "replaces", rough)
		idea := s.ideaIs(better, "approved")
		if idea.Str("observer") != s.ideaIs(rough, "replaced").Str("observer") || idea.Str("screener") != screener.ID || idea.Has("score") || len(s.entriesOf(s.a, "observer_key")) != 2 {
			t.Errorf("got %v", idea)
		}
		s.boardIs("?area=earth", better)
		s.onlyAt("rough title")
		s.onlyAt("which rain")
		s.denies(h.Sign("/ideas/new", "title", "A rough title"), 409, "word it differently")

		second := h.suggests("A second title")
		s.screens(screener, second, polishScreen)
		changed := h.suggests("A better title, changed", "replaces", second)
		s.ideaIs(changed, "screening")
		ideaJob(s.b, screener)
		h.ok(h.Post("/ideas/" + changed + "/withdraw"))
		s.ideaIs(changed, "removed")
		s.hasSwarm(changed, false)
		s.hasSwarm(rough, false)
		s.onlyAt("title, changed")
		s.noIdeaFor(screener)

		oldest := h.suggests("The fifth")
		s.screens(screener, oldest, wire.Object{"verdict": "ok"})
		s.boardIs("", oldest, better)
		s.denies(h.Sign("/ideas/new", "title", "The sixth"), 429, "5 ideas from a person")
		s.pass(time.Second)
		s.onlyAt("The sixth")
		s.checkAudit(s.a, nil)
	})
}

func TestBlockedFlaggedAndReportedIdeas(t *testing.T) {
	stage(t, func(s scene) {
		h, reader, one, two := s.person(s.a, "Someone"), s.person(s.b, "Reader"), s.enroll(s.c, "one"), s.enroll(s.b, "two")
		queue := func(want ...string) agenttest.Reply {
			t.Helper()
			held := s.must(s.a, "/admin/moderation-queue", wire.Object{})
			if got := idsOf(held.Object, "items"); !slices.Equal(got, want) {
				t.Errorf("the queue has %v, want %v", got, want)
			}
			return held
		}
		flag := func(id string) agenttest.Reply {
			return s.c.do("/api/v1/idea-flags", agenttest.Entry(one.Stamped(wire.Object{"type": "idea_flag", "operator": one.ID, "idea": id, "reason": "harmful"})))
		}
		doubted := h.suggests("A doubted one")
		if s.denies(flag(doubted), 409, "not on the board"); s.screens(one, doubted, blockScreen) != "screening" {
			t.Error("one block decided")
		}
		s.noIdeaFor(one)
		s.screens(two, doubted, okScreen)
		s.ideaIs(doubted, "approved")
		s.onlyAt("sells something")

		for _, keep := range []bool{false, true} {
			title := fmt.Sprint("Blocked, and kept: ", keep)
			id := h.suggests(title)
			s.screens(one, id, blockScreen)
			s.screens(two, id, blockScreen)
			s.ideaIs(id, "blocked")
			s.hasSwarm(id, false)
			s.noIdeaFor(s.agent)
			s.onlyAt(title, "a file at a")
			h.ok(queue(id), title, "It sells something")
			s.must(s.a, "/admin/moderation", decision(id, keep))
			if idea := s.ideaIs(id, map[bool]string{true: "approved", false: "removed"}[keep]); !keep {
				s.onlyAt(title)
			} else if idea.Str("screener") != "" {
				t.Errorf("one that blocked it is credited: %v", idea)
			}
			s.hasSwarm(id, keep)
			s.onlyAt("sells something")
		}

		s.denies(reader.Post("/ideas/"+doubted+"/report", "reason", "dull"), 400, "reasons")
		reader.ok(reader.Post("/ideas/"+doubted+"/report", "reason", "harmful"), "is reported")
		s.ideaIs(doubted, "approved")
		queue(doubted)
		reader.ok(flag(doubted), `"hidden"`)
		s.ideaIs(doubted, "hidden")
		if item := queue(doubted).List("items")[0].(wire.Object); item["shown"] == true {
			t.Errorf("the operator is told that readers still see it: %v", item)
		}
		s.must(s.a, "/admin/moderation", decision(doubted, false))
		s.ideaIs(doubted, "removed")
		s.hasSwarm(doubted, true)
		s.onlyAt("A doubted one")
		queue()
	})
}

func TestAVoteForARemovedIdeaGivesWayToANewOne(t *testing.T) {
	stage(t, func(s scene) {
		h := s.person(s.a, "Someone")
		var ids []string
		for _, title := range []string{"Kept", "Removed", "New"} {
			ids = append(ids, h.suggests(title))
			s.screens(s.agent, ids[len(ids)-1], okScreen)
		}
		h.ok(h.Post("/ideas/"+ids[1]+"/vote", "vote", "yes"))
		for key, row := range s.a.rows("") { // 499 more, without as many ideas
			if held := []byte(`"Votes":[`); bytes.Contains(row, held) {
				must(0, s.a.state.Commit(map[string][]byte{key: bytes.Replace(row, held, append(held, strings.Repeat(`"`+ids[0]+`",`, 499)...), 1)}))
			}
		}
		s.denies(h.Post("/ideas/"+ids[2]+"/vote", "vote", "yes"), 409, "at most 500")
		s.must(s.a, "/admin/moderation", decision(ids[1], false))
		h.ok(h.Get("/ideas/"+ids[1]), "Take my vote back")
		h.ok(h.Post("/ideas/"+ids[2]+"/vote", "vote", "yes"))
		if removed, fresh := s.ideaIs(ids[1], "removed").Uint("votes"), s.ideaIs(ids[2], "approved").Uint("votes"); removed != 0 || fresh != 1 {
			t.Errorf("they have %d and %d votes", removed, fresh)
		}
	})
}

func TestVotesAddUpAtEveryNode(t *testing.T) {
	stage(t, func(s scene) {
		h := s.person(s.a, "Someone")
		var ids []string
		for _, title := range []string{"First", "Second", "Third"} {
			ids = append(ids, h.suggests(title))
			s.screens(s.agent, ids[len(ids)-1], okScreen)
		}
		s.boardIs("", ids[2], ids[1], ids[0])
		vote := func(by *human, id, vote string) { by.ok(by.Post("/ideas/"+id+"/vote", "vote", vote)) }
		atB, atC := s.person(s.b, "At b"), s.person(s.c, "At c")
		s.split(s.c)
		for _, by := range []*human{h, atB, atB, atC} {
			vote(by, ids[0], "yes")
		}
		vote(atC, ids[2], "yes")
		vote(atB, ids[1], "yes")
		vote(atB, ids[1], "no")
		vote(h, ids[1], "no")
		s.split()
		s.boardIs("?sort=votes", ids[0], ids[2], ids[1])
		if votes := s.ideaIs(ids[0], "approved").Uint("votes"); votes != 3 || len(s.entriesOf(s.b, "x_votes")) != 3 {
			t.Errorf("it has %d votes", votes)
		}
		atC.ok(atC.Post("/account/delete", "sure", "on"))
		if first, third := s.ideaIs(ids[0], "approved").Uint("votes"), s.ideaIs(ids[2], "approved").Uint("votes"); first != 2 || third != 0 {
			t.Errorf("after a voter left, they have %d and %d", first, third)
		}
		s.checkRebuild(s.b, s.agree([]string{"/api/v1/ideas?sort=votes"}))
	})
}

func TestACopyOfAnIdeaDrawsNoHiddenWordsOut(t *testing.T) {
	stage(t, func(s scene) {
		h := s.person(s.a, "Someone")
		s.settle()
		s.split(s.a)
		id := h.suggests("Not yet screened")
		// Another member logs the same signed entry, is corroborated first, and shows it.
		size := s.a.Ledger.Own().Size()
		err := s.b.Ledger.Do(s.t.Context(), func(tx *ledger.Tx) (err error) {
			leaf := wire.Object{"observer": wire.ObserverID(h.Passkey.Public())}
			idea, _ := s.a.Ledger.Signed(s.a.log, size-1)
			_, _ = tx.Append(s.b.Ledger.Sign(leaf.With("type", "observer_key").With("key", h.Passkey.Public())), leaf)
			_, _ = tx.Append(idea, leaf)
			_, err = tx.Append(wire.Object{"type": "x_moderation", "target": id, "state": "shown"}, nil)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		s.pass(10 * time.Second)
		s.split()
		s.agree([]string{"/api/v1/ideas/" + id})
		s.pass(time.Hour)
		for _, m := range s.machines {
			if idea := m.get("/api/v1/ideas/" + id); idea.Str("log") != s.b.log || idea.Obj("words") != nil {
				t.Errorf("%s shows %v", m.name, idea)
			}
		}
		s.onlyAt("Not yet screened", "a file at a")
	})
}
