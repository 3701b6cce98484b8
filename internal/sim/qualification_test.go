package sim

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/qualify/crib"
	"github.com/sjnode/sjnode/internal/wire"
)

// itemAnswer returns the route and the body of a right or a wrong answer to a test item.
func itemAnswer(t *testing.T, a *agenttest.Agent, item wire.Object, family, model string, right bool) (string, wire.Object) {
	files := map[string][]byte{}
	for path := range item.Obj("files") {
		files[path], _ = base64.StdEncoding.DecodeString(item.Obj("files").Str(path))
	}
	verdicts, hazard, err := crib.Solve(item.Str("kind"), files)
	if err != nil {
		t.Error(err)
	}
	if !right && hazard != "" {
		hazard = "cyber"
	} else if !right { // one claim is enough
		verdicts["C1"] = map[string]string{"sound": "unsound", "unsound": "sound"}[verdicts["C1"]]
	}
	route, body := a.Answer(item, family, "", hazard)
	if !body.Has("entry") {
		return route, a.Key.Signed(body.With("model", model))
	}
	for _, claim := range item.List("claims") {
		if claim := claim.(wire.Object); verdicts != nil {
			body.Obj("entry").Obj("claims")[claim.Str("claim_id")] = verdicts[claim.Str("local_id")]
		}
	}
	return route, body.With("entry", a.Key.Signed(body.Obj("entry").With("model", model)))
}

// A school is three members, a, b and c, with default screens.
type school struct {
	*world
	a, b, c *machine
}

func schooled(t *testing.T, mode string, fn func(s school)) {
	t.Parallel()
	simulate(t, 0, 3, func(w *world) {
		w.config.Members = slices.DeleteFunc(w.config.Members, func(m federation.Member) bool { return m.Name == "rogue" })
		w.config.Rules.Qualification, w.config.Rules.Screens, w.config.Rules.CanaryOneIn, w.config.Rules.RetakeHours = mode, 2, 0, 2
		w.pull, w.resolver = time.Minute, anyDomain{}
		w.start(w.machines...)
		fn(school{w, w.machines[0], w.machines[1], w.machines[2]})
		w.books()
	})
}

// A pupil takes each of its calls to the next machine of its round.
type pupil struct {
	*agenttest.Agent
	w     *world
	round []*machine
	calls int
	model string
	can   wire.Object
	job   agenttest.Reply
}

// pupil runs no code, unless its can is changed.
func (s school) pupil(home *machine, name string) *pupil {
	return &pupil{Agent: s.enroll(home, name), w: s.world, round: s.machines, model: "test", can: wire.Object{"minutes": 0.0}}
}

func (s school) colleague(home *machine, name string) *pupil {
	defer s.agree(nil)
	return s.joins(home, name)
}

// joins proves the domain that all colleagues share.
func (s school) joins(home *machine, name string) *pupil {
	a := agenttest.New(name)
	s.must(home, "/api/v1/entries", a.Registration(home.log))
	s.must(home, "/api/v1/entries", agenttest.Entry(a.Key.Signed(wire.Object{"type": "identity", "kind": "domain", "operator": a.ID, "domain": "one-lab.org"})))
	return &pupil{Agent: a, w: s.world, round: s.machines, model: "test", can: wire.Object{"minutes": 0.0}}
}

func (p *pupil) send(route string, body wire.Object) agenttest.Reply {
	p.calls++
	defer p.w.pass(time.Second) // in which a pass reaches the others
	return p.round[p.calls%len(p.round)].do(route, body)
}

func (p *pupil) signs(callType string, members wire.Object) wire.Object {
	return p.Call(callType, time.Now(), members.With("model_family", "gpt").With("model", p.model)).Obj("entry")
}

func (p *pupil) asks() agenttest.Reply {
	p.job = p.send("/api/v1/jobs", p.signs("job_request", wire.Object{"can": p.can}))
	return p.job
}

// gets asks for a job, which must be LEVEL.ITEM of the test, real work whose kind has this ending, "wait", or "nothing".
func (p *pupil) gets(want string) *pupil {
	p.w.t.Helper()
	got, mark := p.asks().Str("kind"), p.job.Obj("qualification")
	switch {
	case got != "" && mark != nil:
		got = fmt.Sprint(mark.Uint("level"), ".", mark.Uint("item"))
	case mark != nil:
		got = "wait"
	case got == "":
		got = "nothing"
	}
	if !p.job.OK() || !strings.HasSuffix(got, want) {
		p.w.t.Fatalf("want %s, got %s: %v", want, got, p.job.Without("files"))
	}
	return p
}

func (p *pupil) tries(right bool) agenttest.Reply {
	return p.send(itemAnswer(p.w.t, p.Agent, p.job.Object, "gpt", p.model, right))
}

func (p *pupil) answers(right bool) *pupil {
	p.w.t.Helper()
	if reply := p.tries(right); !reply.OK() || len(reply.Object) != 1 || reply.Uint(reply.Names()[0]) != 0 {
		p.w.t.Fatalf("the reply to an item must always be the same, and is %v", reply)
	}
	return p
}

// sits takes a level, with a + for each right answer and a - for each wrong one.
func (p *pupil) sits(level int, marks string) *pupil {
	p.w.t.Helper()
	for i, mark := range marks {
		p.gets(fmt.Sprint(level, ".", i+1)).answers(mark == '+')
	}
	return p
}

func (p *pupil) works(verdict string) agenttest.Reply {
	return p.send(p.Answer(p.job.Object, "gpt", verdict, "none"))
}

// passed checks the passes that every running machine shows.
func (p *pupil) passed(want ...string) {
	p.w.t.Helper()
	path := "/api/v1/operators/" + p.ID
	p.w.agree([]string{path})
	var got []string
	for _, pass := range p.w.up()[0].get(path).List("passes") {
		got = append(got, fmt.Sprint(pass.(wire.Object).Str("model"), " ", pass.(wire.Object).Uint("level")))
	}
	if !slices.Equal(got, want) {
		p.w.t.Fatalf("it has passed %q, and not %q", got, want)
	}
}

func (s school) granted(want map[*machine]int64) {
	s.t.Helper()
	s.agree(nil)
	s.pass(time.Minute)
	var sum int64
	for m, amount := range want {
		sum += amount
		if minted, _ := kv.GetJSON[int64](m.state, "credit/supply/qualification"); minted == nil || *minted != amount {
			s.t.Errorf("%s has not granted %d", m.name, amount)
		}
	}
	if total := s.books().BySource[credit.SourceQualification]; total != sum {
		s.t.Errorf("%d has been granted, and not %d", total, sum)
	}
}

func (s school) submits(host *machine, shape func(*agenttest.Study) *agenttest.Study) *agenttest.Study {
	study := shape(s.enroll(s.a, "author").Study("the author's data", "The author's claim"))
	s.must(host, "/api/v1/bundles", study.Body(""))
	return study
}

func TestQualifyingFromMemberToMember(t *testing.T) {
	schooled(t, federation.QualificationTrial, func(s school) {
		p := s.pupil(s.a, "pupil")
		p.can = wire.Object{}
		first := p.gets("0.1").job
		if again := p.gets("0.1").job; again.Uint("served") != 2 || wire.Digest(again.Without("served")) != wire.Digest(first.Without("served")) {
			t.Errorf("asking again gave %v", again)
		}
		if first.Uint("credits") != 0 || first.Obj("files").Has("manifest.json") || first.Obj("qualification").Uint("of") != 1 {
			t.Errorf("the item is %v", first)
		}
		verdicts, hazard, ok := s.a.Qualification.Key(p.ID)
		_, body := itemAnswer(t, p.Agent, first.Object, "gpt", "test", true)
		if !ok || hazard != "none" || !maps.EqualFunc(verdicts, body.Obj("entry").Obj("claims"), func(a string, b any) bool { return a == b }) {
			t.Errorf("the key is %v, %q", verdicts, hazard)
		}
		if _, _, ok := s.b.Qualification.Key(p.ID); ok {
			t.Error("another member than the home has the key")
		}
		if replayed := p.answers(true).tries(true); replayed.Str("code") != string(wire.CodeNoAssignment) {
			t.Errorf("the same answer again: %v", replayed)
		}
		s.agree(nil)
		size := s.a.Ledger.Own().Size()
		if p.sits(1, "+-+"); s.a.Ledger.Own().Size() != size {
			t.Error("an item or an answer was logged")
		}
		p.gets("1.4").answers(true).sits(2, "++++").sits(3, "-+++").gets("nothing")
		p.passed("test 0", "test 1", "test 2", "test 3")
		if page := agenttest.Do(s.c.Public, "/operators/"+p.ID, nil); !bytes.Contains(page.Body, []byte("<td>test (gpt)</td><td>Level 3</td>")) {
			t.Errorf("its page is %v", page)
		}
		// Another model starts again, and earns nothing more.
		p.model, p.can = "<other>", wire.Object{"minutes": 0.0}
		p.sits(1, "++++").passed("test 0", "test 1", "test 2", "test 3", "<other> 1")
		if s.granted(map[*machine]int64{s.a: 10}); s.balances(p.ID)[0] != 10 {
			t.Errorf("it has %d credits", s.balances(p.ID))
		}
		if page := agenttest.Do(s.c.Public, "/operators/"+p.ID, nil); !bytes.Contains(page.Body, []byte("&lt;other&gt;")) {
			t.Errorf("its page is %v", page)
		}

		s.stop(s.c)
		s.c.record = kv.NewMemory()
		s.start(s.c)
		p.passed("test 0", "test 1", "test 2", "test 3", "<other> 1")
	})
}

func TestNoTestWhenItIsOff(t *testing.T) {
	schooled(t, federation.QualificationTrial, func(s school) {
		p := s.pupil(s.a, "pupil").gets("1.1")
		s.reload(func(c *federation.Config) { c.Rules.Qualification = federation.QualificationOff })
		if late := p.tries(true); late.Str("code") != string(wire.CodeNoAssignment) {
			t.Errorf("an answer after the test was turned off: %v", late)
		}
		p.gets("nothing")
		s.submits(s.b, plain)
		p.gets("screen")
	})
}

func TestRealWorkComesBeforeATrial(t *testing.T) {
	schooled(t, federation.QualificationTrial, func(s school) {
		failed, holding, fresh := s.pupil(s.a, "failed").sits(1, "----").gets("wait"), s.pupil(s.a, "holding").gets("1.1"), s.pupil(s.c, "fresh")
		small := s.pupil(s.a, "small")
		small.can["download_mb"] = 0.0
		small.gets("nothing")
		s.submits(s.b, plain)
		holding.gets("1.1").gets("1.1").gets("1.1") // one job at a time, at each member
		for _, p := range []*pupil{fresh, failed} {
			if reply := p.gets("screen").gets("screen").works(""); !reply.OK() {
				t.Fatal(reply)
			}
		}
		holding.answers(true).gets("_review")
		fresh.gets("1.1")
	})
}

func TestARetakeWaitsAndIsFresh(t *testing.T) {
	schooled(t, federation.QualificationOn, func(s school) {
		p, seen := s.pupil(s.b, "pupil"), map[string]bool{}
		for i, right := range []bool{false, false, true, true} { // it is lost after two, and is not told
			seen[p.gets(fmt.Sprint("1.", i+1)).answers(right).job.Str("bundle")] = true
		}
		earliest := time.Now().Add(2*time.Hour - 2*time.Second)
		retake, _ := wire.ParseTime(p.gets("wait").job.Obj("qualification").Str("retake_at"))
		if retake.Before(earliest) || retake.After(earliest.Add(2*time.Second)) {
			t.Fatalf("it may retake at %v, and not two hours after its last answer", retake)
		}
		s.stop(s.b)
		s.start(s.b)
		s.pass(time.Minute)
		for range s.machines {
			if reply := p.gets("wait").job; reply.Obj("qualification").Str("retake_at") != wire.FormatTime(retake) || reply.Uint("retry_after_seconds") != 3600 {
				t.Errorf("it may retake at %v, and is told %v", retake, reply)
			}
		}
		// New names for its model buy two more attempts, and no more.
		for _, p.model = range []string{"second", "third"} {
			p.sits(1, "----")
		}
		p.model = "fourth"
		p.gets("wait").passed()
		p.model = "test"
		s.pass(time.Until(retake) - time.Second)
		p.gets("wait")
		for i := range 4 {
			if seen[p.gets(fmt.Sprint("1.", i+1)).answers(true).job.Str("bundle")] {
				t.Error("an item came again")
			}
		}
		p.passed("test 1")
	})
}

func TestAnItemHandedBackOrLapsedIsWrong(t *testing.T) {
	schooled(t, federation.QualificationTrial, func(s school) {
		p := s.pupil(s.a, "pupil").gets("1.1")
		release := p.signs("job_release", wire.Object{"conflict": true})
		if reply := p.send("/api/v1/jobs/release", release); reply.Str("job") != p.job.Str("job") || reply.Str("kind") != "screen" {
			t.Errorf("handing back: %v", reply)
		}
		lapsed := p.gets("1.2").job.Str("job")
		if replayed := p.send("/api/v1/jobs/release", release); replayed.Str("code") != string(wire.CodeStale) {
			t.Errorf("the hand-back again: %v", replayed)
		}
		s.pass(61 * time.Minute)
		if late := p.tries(true); late.Str("code") != string(wire.CodeNoAssignment) {
			t.Errorf("a late answer: %v", late)
		}
		p.gets("1.3")
		if reply := p.send("/api/v1/jobs/release", p.signs("job_release", wire.Object{"blocked": "cyber", "job": lapsed})); reply.Str("job") != lapsed {
			t.Errorf("handing back the lapsed item: %v", reply)
		}
		p.gets("1.3").answers(true).gets("1.4").answers(true).gets("wait").passed()

		// Three right answers pass, whatever becomes of the last.
		other := s.pupil(s.a, "other").sits(1, "+++").gets("1.4")
		s.pass(61 * time.Minute)
		other.gets("2.1").passed("test 1")
	})
}

func TestAnAnswerThatDoesNotFitCostsNothing(t *testing.T) {
	schooled(t, federation.QualificationTrial, func(s school) {
		p := s.pupil(s.a, "pupil")
		p.can = wire.Object{}
		item := p.gets("0.1").job
		for what, answer := range map[string]func() (string, wire.Object){
			"/entry/model_family": func() (string, wire.Object) { return itemAnswer(t, p.Agent, item.Object, "qwen", "test", true) },
			"/entry/model":        func() (string, wire.Object) { return itemAnswer(t, p.Agent, item.Object, "gpt", "better", true) },
			"needs a verdict": func() (string, wire.Object) {
				return itemAnswer(t, p.Agent, item.With("claims", item.List("claims")[1:]), "gpt", "test", true)
			},
			"is a reproduction": func() (string, wire.Object) { return p.Answer(item.With("kind", "screen"), "gpt", "", "none") },
			"no such job": func() (string, wire.Object) {
				return itemAnswer(t, s.enroll(s.a, "friend"), item.Object, "gpt", "test", true)
			},
		} {
			if reply := p.send(answer()); reply.OK() || !bytes.Contains(reply.Body, []byte(what)) {
				t.Errorf("%s: %v", what, reply)
			}
		}
		p.answers(true).passed("test 0")
	})
}

func TestPassesOpenWork(t *testing.T) {
	schooled(t, federation.QualificationOn, func(s school) {
		study := s.submits(s.b, computed)
		rounds := s.must(s.b, "/api/v1/rounds", study.Author.Call("rounds_request", time.Now(), wire.Object{"log": s.b.log}))
		if !bytes.Contains(rounds.Body, []byte("whose model has passed the setup and level 1 of the qualification test")) {
			t.Errorf("its author is told %v", rounds)
		}
		runner := func(name, setup string) *pupil {
			p := s.pupil(s.a, name)
			p.can = wire.Object{}
			return p.sits(0, setup)
		}
		runner("no level", "+").sits(1, "+--+").gets("wait")
		noSetup := runner("no setup", "-").sits(1, "++++").sits(2, "++++").sits(3, "----").gets("wait")
		first := runner("first", "+").sits(1, "++++").sits(2, "----").gets("reproduction")

		// Nobody gets round the gate by answering unasked, or with another model than the one that passed.
		noSetup.job = first.job
		if unasked := noSetup.works("reproduced"); unasked.Str("code") != string(wire.CodeNoAssignment) {
			t.Errorf("an answer with no job: %v", unasked)
		}
		route, body := first.Answer(first.job.Object, "gpt", "reproduced", "none")
		if swapped := first.send(route, body.With("entry", first.Key.Signed(body.Obj("entry").With("model", "cheaper")))); !bytes.Contains(swapped.Body, []byte("/entry/model")) {
			t.Errorf("an answer by another model: %v", swapped)
		}
		for _, p := range []*pupil{first, runner("second", "+").sits(1, "++++").sits(2, "----").gets("reproduction")} {
			if reply := p.works("reproduced"); !reply.OK() {
				t.Fatal(reply)
			}
		}

		// The host reads the passes for itself, with their home out of reach.
		levelOne, unqualified := s.pupil(s.a, "level 1").sits(1, "++++").sits(2, "++--").gets("wait"), s.pupil(s.a, "unqualified")
		s.agree(nil)
		s.split(s.a)
		noSetup.round, levelOne.round, unqualified.round = s.machines[1:], s.machines[1:], s.machines[1:]
		noSetup.gets("_review")
		levelOne.gets("nothing")
		if reply := unqualified.asks(); reply.Status != http.StatusServiceUnavailable || !strings.Contains(reply.Str("error"), "qualification test") {
			t.Errorf("with its home out of reach: %v", reply)
		}
	})
}

func TestOnlyLevelThreeSitsOnPanels(t *testing.T) {
	schooled(t, federation.QualificationOn, func(s school) {
		s.submits(s.b, plain)
		screener := s.pupil(s.c, "screener").sits(1, "++++").sits(2, "----").gets("screen")
		s.must(s.a, "/api/v1/hazard-reviews", func() wire.Object { _, body := screener.Answer(screener.job.Object, "gpt", "", "cyber"); return body }())
		if p := s.pupil(s.c, "reviewer").sits(1, "++++").sits(2, "++++").sits(3, "----"); p.asks().Str("kind") == "hazard_review" {
			t.Error("level 2 sits on a panel")
		}
		s.pupil(s.c, "panelist").sits(1, "++++").sits(2, "++++").sits(3, "++++").gets("hazard_review")
	})
}

func TestATestOutlastsAPartitionAndARestart(t *testing.T) {
	schooled(t, federation.QualificationTrial, func(s school) {
		p := s.pupil(s.a, "pupil").sits(1, "-+").gets("1.3")
		item := p.job
		s.agree(nil)
		s.split(s.a)
		p.round = s.machines[1:]
		if reply := p.tries(true); reply.Status != http.StatusServiceUnavailable {
			t.Errorf("an answer away from the home: %v", reply)
		}
		p.gets("nothing").gets("nothing") // no other member sets it a test
		s.split()
		s.stop(s.a)
		s.pass(90 * time.Minute) // which is not its fault
		s.start(s.a)
		s.agree(nil)
		if p.gets("1.3"); p.job.Str("job") != item.Str("job") || p.job.Str("bundle") != item.Str("bundle") {
			t.Errorf("it now has %v", p.job)
		}
		p.answers(true).gets("1.4").answers(true).passed("test 1")
	})
}

func TestARestoredHomeKeepsPassesAndWaits(t *testing.T) {
	schooled(t, federation.QualificationTrial, func(s school) {
		failed, midway, passer := s.pupil(s.a, "failed").sits(1, "----"), s.pupil(s.a, "midway").sits(1, "++").gets("1.3"), s.pupil(s.a, "passer").sits(1, "+++")
		backup := s.backUp(s.a)
		passer.gets("1.4").answers(true)
		s.restore(s.a, backup)
		s.resume(s.a)
		if stale := midway.tries(true); stale.Str("code") != string(wire.CodeNoAssignment) {
			t.Errorf("an answer to an item from the backup: %v", stale)
		}
		failed.gets("wait")
		midway.gets("1.1")
		passer.gets("2.1").passed("test 1")
		s.granted(map[*machine]int64{s.a: 2})
	})
}

func TestAnOrganizationIsGrantedOnce(t *testing.T) {
	schooled(t, federation.QualificationTrial, func(s school) {
		founder, early, late := s.colleague(s.a, "founder"), s.colleague(s.b, "early"), s.colleague(s.c, "late")
		s.split(s.a)
		early.round, late.round = s.machines[1:], s.machines[1:]
		early.sits(1, "++++")
		late.sits(1, "++++").sits(2, "++++")
		if minted := s.books().BySource[credit.SourceQualification]; minted != 0 {
			t.Errorf("%d was granted away from the first operator's home", minted)
		}
		s.split()
		s.granted(map[*machine]int64{s.a: 5})
		founder.sits(1, "++++").sits(2, "++++")
		s.stop(s.a)
		s.a.record = kv.NewMemory() // which repeats every task
		s.start(s.a)
		s.granted(map[*machine]int64{s.a: 5})
		if got := s.balances(founder.ID, early.ID, late.ID); got[0] != 0 || got[1]+got[2] != 5 || got[2] < 3 {
			t.Errorf("they have %v", got)
		}

		// A successor inherits the passes and the test, and grants only what is new.
		head := s.b.view("a")
		s.stop(s.a)
		s.retire("a", head.Uint("size"), head.Str("root"), "b")
		founder.round = s.machines[1:]
		founder.sits(3, "++++").passed("test 1", "test 2", "test 3")
		s.granted(map[*machine]int64{s.a: 5, s.b: 5})
	})
}

// Each side of a partition can have what it takes for the organization's first operator.
func TestAnOrganizationBornInAPartitionIsGrantedOnceASide(t *testing.T) {
	schooled(t, federation.QualificationTrial, func(s school) {
		s.split(s.a)
		var pupils []*pupil
		for _, home := range []*machine{s.a, s.b} {
			p := s.joins(home, "at "+home.name)
			p.round = []*machine{home}
			pupils = append(pupils, p.sits(1, "++++"))
		}
		s.split()
		s.granted(map[*machine]int64{s.a: 2, s.b: 2})
		pupils[1].sits(2, "++++")
		pupils[0].sits(2, "++++")
		s.granted(map[*machine]int64{s.a: 5, s.b: 2})
	})
}

// Tasks that only a member does must not set off the alert for a queue that is stuck.
func TestAFollowerHasNoBacklog(t *testing.T) {
	schooled(t, federation.QualificationTrial, func(s school) {
		p := s.pupil(s.a, "pupil").sits(1, "++++")
		s.start(s.add("f", core.Follower))
		p.passed("test 1")
		s.pass(time.Minute)
		for _, m := range s.up() {
			backlog, err := m.Record.Backlog()
			if err != nil || slices.Max(slices.Collect(maps.Values(backlog.Tasks))) > 0 {
				t.Errorf("%s is left with %v, %v", m.name, backlog.Tasks, err)
			}
		}
	})
}

func TestAHomeThatRetiresWithNoSuccessor(t *testing.T) {
	schooled(t, federation.QualificationOn, func(s school) {
		passed, fresh := s.pupil(s.c, "passed").sits(1, "++++"), s.pupil(s.c, "fresh")
		s.agree(nil)
		head := s.a.view("c")
		s.stop(s.c)
		s.retire("c", head.Uint("size"), head.Str("root"), "")
		passed.round, fresh.round = s.machines[:2], s.machines[:2]
		s.submits(s.b, plain)
		passed.gets("screen")
		if told := fresh.gets("wait").job.Obj("qualification"); told.Has("retake_at") || !strings.Contains(told.Str("message"), "Register a new key") {
			t.Errorf("it is told %v", told)
		}
	})
}

func TestOnlyTheHomesPassCounts(t *testing.T) {
	schooled(t, federation.QualificationOn, func(s school) {
		p := s.pupil(s.a, "pupil")
		s.agree(nil)
		if err := s.b.Ledger.Do(t.Context(), func(tx *ledger.Tx) error {
			_, err := tx.Append(wire.Object{"type": "x_qualification", "operator": p.ID, "model_family": "gpt", "model": "test", "level": 1.0}, nil)
			return err
		}); err != nil {
			t.Fatal(err)
		}
		p.passed()
		s.granted(nil)
		s.submits(s.b, plain)
		p.sits(1, "----").gets("wait")
	})
}
