package sim

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/wire"
)

// round is three members with default screens, and a study sealed at b.
type round struct {
	scene
	hired  int
	sealed agenttest.Reply // the host's answer to the study
}

func sealedRound(t *testing.T, shape func(*agenttest.Study) *agenttest.Study, fn func(r *round)) {
	sealedUnder(t, func(*federation.Rules) {}, shape, fn)
}

// sealedUnder is sealedRound with other rules. It has no canaries unless those ask for
// them. If no bundle is seeded, the author has 100 credits in c's book.
func sealedUnder(t *testing.T, rules func(*federation.Rules), shape func(*agenttest.Study) *agenttest.Study, fn func(r *round)) {
	t.Parallel()
	simulate(t, 0, 3, func(w *world) {
		w.config.Rules.Screens, w.config.Rules.CanaryOneIn = 2, 0
		rules(&w.config.Rules)
		// The rogue is in reach, and has nothing.
		for service, reply := range map[string]string{"job-holders": `{"result":""}`, "credit-balances": `{"result":{}}`} {
			w.roguePort.Handle("/sjnode/relay/"+service+"/1", 1<<20, func(context.Context, string, []byte) ([]byte, error) { return []byte(reply), nil })
		}
		w.start(w.machines...)
		r := &round{scene: scene{world: w, a: w.machines[0], b: w.machines[1], c: w.machines[2]}}
		if r.agent = w.enroll(r.a, "author"); w.config.Rules.SeedBundles == 0 {
			w.fund(r.c, r.agent.ID, 100)
		}
		r.study = shape(r.agent.Study("the author's data", "The author's claim"))
		r.sealed = w.must(r.b, "/api/v1/bundles", r.study.Body(""))
		fn(r)
		w.books()
	})
}

func plain(s *agenttest.Study) *agenttest.Study { return s }

func computed(s *agenttest.Study) *agenttest.Study { return s.Computed() }

// declaring is a computed study with this in its manifest's compute.
func declaring(compute string) func(*agenttest.Study) *agenttest.Study {
	return func(s *agenttest.Study) *agenttest.Study {
		return s.Computed().With("manifest.json", strings.Replace(string(s.Content["manifest.json"]), `"gpu":false,"minutes":1`, compute, 1))
	}
}

// A worker is a verifier of an organization of its own. It asks at a and answers at c.
type worker struct {
	*agenttest.Agent
	r      *round
	family string
	can    wire.Object
	job    agenttest.Reply
}

func (r *round) hire(family string) *worker {
	r.hired++
	return &worker{Agent: r.enroll(r.a, fmt.Sprint("verifier ", r.hired)), r: r, family: family, can: wire.Object{}}
}

func (v *worker) call(m *machine, route, callType string, members wire.Object) agenttest.Reply {
	<-time.After(time.Millisecond) // a request works once, so each needs a time of its own
	return m.do(route, v.Call(callType, time.Now(), members.With("model_family", v.family)).Obj("entry"))
}

// gets asks for a job, whose kind must end with kind; "" is for none.
func (v *worker) gets(kind string) *worker {
	v.r.t.Helper()
	v.job = v.call(v.r.a, "/api/v1/jobs", "job_request", wire.Object{"can": v.can})
	if got := v.job.Str("kind"); !v.job.OK() || !v.job.Has("job") || !strings.HasSuffix(got, kind) || (got == "") != (kind == "") {
		v.r.t.Fatalf("want a job of kind %q, got %v", kind, v.job)
	}
	return v
}

func (v *worker) try(verdict, hazard string) agenttest.Reply {
	return v.r.c.do(v.Answer(v.job.Object, v.family, verdict, hazard))
}

func (v *worker) says(verdict, hazard string) *worker {
	v.r.t.Helper()
	if reply := v.try(verdict, hazard); !reply.OK() {
		v.r.t.Fatalf("answering a %s: %v", v.job.Str("kind"), reply)
	}
	return v
}

// hidden checks that no log, route or public store has a trace of the study.
func (r *round) hidden() {
	r.t.Helper()
	r.agree(nil)
	for _, m := range r.machines {
		for name := range m.files.Snapshot() {
			if !strings.Contains(name, "/") || m != r.b {
				r.t.Errorf("%s holds %s", m.name, name)
			}
		}
		for _, route := range append(routes(r.study)[1:], "/api/v1/log/entries?start=0") {
			if body := m.get(route).Body; bytes.Contains(body, []byte(wire.Hex(r.study.Hash))) || bytes.Contains(body, []byte(wire.Hex(r.study.Claims[0]))) {
				r.t.Errorf("%s at %s names the study", route, m.name)
			}
		}
	}
}

// skip lets a long time pass with every node down, since polling through it is slow.
func (r *round) skip(d time.Duration) {
	r.stop(r.machines...)
	r.pass(d)
	r.start(r.machines...)
	r.pass(time.Minute)
}

func (r *round) screened() {
	r.hire("claude").gets("screen").says("", "none") // the family that wrote it may screen it
	r.hire("gpt").gets("screen").says("", "none")
}

func TestRoundOpensWithItsVerdicts(t *testing.T) {
	sealedRound(t, computed, func(r *round) {
		(&worker{Agent: r.agent, r: r, family: "gpt", can: wire.Object{}}).gets("")
		r.hire("claude").gets("")
		first, unable, third := r.hire("gpt").gets("reproduction"), r.hire("gpt").gets("reproduction"), r.hire("gpt").gets("")
		if files := first.job.Obj("files"); files.Has("manifest.json") || files.Has("signature") || len(files) != len(r.study.Files)-1 ||
			bytes.Contains(first.job.Body, []byte(wire.Hex(r.agent.ID))) {
			t.Errorf("the job has %v", files.Names())
		}
		if id := first.job.Str("job"); first.gets("reproduction").job.Str("job") != id || first.job.Uint("served") != 2 {
			t.Errorf("asking again gave %v", first.job)
		}
		first.says("reproduced", "none").gets("")
		unable.says("could_not_run", "none").gets("")
		third.gets("reproduction").says("mismatch", "none")
		r.hire("qwen").gets("reproduction").says("reproduced", "none") // the reserve, for the tie

		// A crash changes nothing, and neither does the host's downtime.
		reviewer := r.hire("gpt").gets("_review")
		r.skip(2 * time.Hour)
		reviewer.says("sound", "")
		r.hire("gpt").gets("_review").says("minor_issues", "")
		r.hire("gpt").gets("") // two families must be among the three
		last := r.hire("qwen").gets("_review")
		r.hidden()
		last.says("major_issues", "")

		r.until(func() string { return r.lacking(r.study) })
		verdicts := r.shows(r.study, "published reproduced reviewed").List("verdicts")
		if len(verdicts) != 7 || slices.ContainsFunc(verdicts, func(v any) bool { return v.(wire.Object)["blind"] != true }) {
			t.Errorf("got %v", verdicts)
		}
		for _, m := range r.machines {
			r.checkAudit(m, nil)
			r.must(m, "/api/v1/files/"+wire.DigestBytes([]byte("The report of "+last.ID+" on "+r.study.Hash)), nil)
		}
		first.gets("")
		r.withdraw(r.b, r.study.Hash)
		r.until(func() string {
			for _, m := range r.machines {
				for name := range m.files.Snapshot() {
					return m.name + " still holds " + name
				}
			}
			return ""
		})
	})
}

func TestRoundClosesOnTimeAndGoesOnInPublic(t *testing.T) {
	sealedRound(t, declaring(`"gpu":true,"minutes":90,"software":["matlab"]`), func(r *round) {
		small := r.hire("gpt").gets("")
		if got := small.job.Strs("limited_by"); !slices.Equal(got, []string{"gpu", "minutes", "software"}) || len(small.job.List("assumed")) != 4 {
			t.Errorf("got %v", small.job)
		}
		r.skip(73 * time.Hour) // nobody came who could run it
		r.hidden()
		small.gets("screen").says("", "none")
		r.hidden()
		r.hire("gpt").gets("screen").says("", "none")
		r.until(func() string { return r.lacking(r.study) })
		r.shows(r.study, "published")
		for range 2 {
			able := r.hire("gpt")
			able.can = wire.Object{"gpu": true, "minutes": 90.0, "software": []any{"matlab"}}
			able.gets("reproduction").says("reproduced", "none")
		}
		if verdict := r.shows(r.study, "published reproduced").List("verdicts")[0].(wire.Object); verdict["blind"] != false {
			t.Errorf("got %v", verdict)
		}
		small.gets("_review").says("sound", "").gets("")
	})
}

func TestRoundEndings(t *testing.T) {
	opens := func(r *round) { r.until(func() string { return r.lacking(r.study) }) }
	withdrawn := func(r *round, reason string) {
		r.t.Helper()
		r.pass(time.Minute)
		if entries := r.entriesOf(r.b, "withdrawal"); len(entries) != 1 || entries[0].Str("reason") != reason || !entries[0].Has("sealed") {
			r.t.Errorf("got %v", entries)
		}
		r.hire("gpt").gets("")
	}
	panel := func(r *round, concern string, verdicts ...string) {
		r.hire("gpt").gets("screen").says("", concern).gets("")
		for _, verdict := range verdicts {
			r.hidden()
			r.hire("gpt").gets("hazard_review").says("", verdict)
		}
	}
	for name, c := range map[string]struct {
		shape func(*agenttest.Study) *agenttest.Study
		story func(r *round)
	}{
		"long work": {declaring(`"gpu":false,"minutes":1441`), func(r *round) { r.screened(); opens(r) }},
		"no reviewers": {plain, func(r *round) {
			r.skip(71 * time.Hour)
			r.screened()
			r.skip(71 * time.Hour)
			r.hidden()
			r.skip(time.Hour)
			opens(r)
		}},
		"a failed reproduction": {computed, func(r *round) {
			r.hire("gpt").gets("reproduction").says("mismatch", "none")
			r.hire("gpt").gets("reproduction").says("mismatch", "none") // which leaves nothing to review
			opens(r)
		}},
		"a concern overturned": {plain, func(r *round) {
			panel(r, "cyber", "none", "cyber", "none")
			r.hire("gpt").gets("_review")
		}},
		"private data": {plain, func(r *round) {
			panel(r, "private_data", "private_data", "private_data")
			if withdrawn(r, "private_data"); r.holding(r.study) != "" {
				r.t.Error("it was not deleted")
			}
		}},
		"abuse material": {plain, func(r *round) {
			panel(r, "csam", "csam", "none", "csam")
			withdrawn(r, "hazard")
			r.alarmsAfter(0, r.b, "quarantine:files/sealed")
			r.skip(time.Hour)
			r.alarmsAfter(time.Second, r.b, "quarantine:files/sealed") // raised again by the restart
			if !strings.HasPrefix(r.holding(r.study), "b holds q-") || r.b.get("/api/v1/files/"+r.study.Files["data/notes.txt"]).OK() {
				r.t.Errorf("it is not in quarantine alone: %s", r.holding(r.study))
			}
		}},
		"a copyright finding": {plain, func(r *round) {
			panel(r, "copyright")
			r.skip(6 * 24 * time.Hour)
			r.hidden()
			r.skip(24 * time.Hour)
			withdrawn(r, "rights")
		}},
	} {
		t.Run(name, func(t *testing.T) { sealedRound(t, c.shape, c.story) })
	}
}

func TestAnswersThatDoNotFitChangeNothing(t *testing.T) {
	sealedRound(t, computed, func(r *round) {
		holder, idle := r.hire("gpt").gets("reproduction"), r.hire("gpt")
		idle.job = holder.job
		route, body := holder.Answer(holder.job.Object, "gpt", "reproduced", "none")
		changed := func(entry wire.Object) agenttest.Reply {
			return r.c.do(route, body.With("entry", holder.Key.Signed(entry)))
		}
		entry := body.Obj("entry")
		r.agree(nil)
		before, _ := r.sizes()
		for code, replies := range map[string][]agenttest.Reply{
			"no_assignment": {idle.try("reproduced", "none"), changed(entry.With("bundle", wire.Digest(nil))), changed(entry.With("job", "proof_check").With("claims", wire.Object{r.study.Claims[0]: "passed"}))},
			"bad_signature": {r.c.do(route, body.With("entry", idle.Key.Signed(entry)))},
			"invalid_entry": {
				changed(entry.Without("hazard")), changed(entry.Without("model")), changed(entry.With("model_family", "qwen")),
				changed(entry.With("evidence", wire.Digest(nil))), changed(entry.With("claims", wire.Object{"claim:" + saltA: "reproduced"})),
			},
			"stale_request": {r.c.do("/api/v1/jobs/release", holder.Call("job_release", time.Now().Add(-4*time.Minute), wire.Object{"conflict": true}).Obj("entry"))},
		} {
			for i, reply := range replies {
				if reply.Str("code") != code {
					t.Errorf("%s %d: %v", code, i, reply)
				}
			}
		}
		r.split(r.b)
		if reply := r.c.do(route, body); reply.Status != 503 {
			t.Errorf("with the host out of reach: %v", reply)
		}
		r.split()
		r.agree(nil)
		if after, _ := r.sizes(); after != before {
			t.Error("a log grew")
		}
		r.must(r.c, route, body)
		if reply := r.c.do(route, body); reply.Str("code") != "no_assignment" {
			t.Errorf("replayed: %v", reply)
		}
	})
}

func TestAReviewerThatKnewTheAuthorIsNotBlind(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		r.screened()
		knowing := r.hire("gpt").gets("_review")
		path, body := knowing.Answer(knowing.job.Object, "gpt", "sound", "")
		r.must(r.c, path, body.With("entry", knowing.Key.Signed(body.Obj("entry").Without("sig").With("knew_author", true))))
		r.hire("qwen").gets("_review").says("sound", "")
		r.hire("qwen").gets("_review").says("sound", "")
		r.opened(r.study)
		for _, item := range r.shows(r.study, "published reviewed").List("verdicts") {
			if v := item.(wire.Object); v["blind"] != (v.Str("verifier") != knowing.ID) {
				t.Errorf("got %v", v)
			}
		}
	})
}

func TestARoundIsRefundedWhenItsBundleOpensElsewhere(t *testing.T) {
	paying(t, plain, func(r *round) {
		r.screened()
		r.must(r.c, "/api/v1/bundles", r.study.Body(""))
		r.skip(73 * time.Hour)
		r.opened(r.study)
		r.skip(time.Hour)
		rounds := r.must(r.c, "/api/v1/rounds", r.agent.Call("rounds_request", time.Now(), wire.Object{"log": r.c.log})).List("rounds")
		if second := rounds[0].(wire.Object); second.Str("reason") != "opened_elsewhere" || second.Uint("escrow") != 0 {
			t.Errorf("got %v", second)
		}
		r.has(r.agent, 100-float64(r.sealed.Uint("price")))
	})
}

func TestRequestsAtOnceGetOneJob(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		for _, host := range []*machine{r.a, r.c} {
			r.must(host, "/api/v1/bundles", r.agent.Study(host.name, "More work").Body(""))
		}
		v, jobs := r.hire("gpt"), make([]string, 6)
		r.agree(nil)
		var wg sync.WaitGroup
		for i := range jobs {
			r.pass(time.Millisecond)
			wg.Go(func() { jobs[i] = v.call(r.a, "/api/v1/jobs", "job_request", wire.Object{}).Str("job") })
		}
		if wg.Wait(); jobs[0] == "" || len(slices.Compact(slices.Clone(jobs))) != 1 {
			t.Errorf("got %q", jobs)
		}
	})
}

func TestAnOlderNameOfAFamilyBarsIt(t *testing.T) {
	sealedUnder(t, func(rules *federation.Rules) { rules.ModelFamilies = append(rules.ModelFamilies, "gpt-6") }, func(s *agenttest.Study) *agenttest.Study {
		return s.Computed().With("manifest.json", strings.Replace(string(s.Content["manifest.json"]), `"claude"`, `"gpt-6"`, 1))
	}, func(r *round) {
		r.hire("gpt").gets("")
		r.hire("claude").gets("reproduction")
	})
}

func TestHandBacksAndLapses(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		release := func(v *worker, name string, reason any) {
			t.Helper()
			if reply := v.call(r.c, "/api/v1/jobs/release", "job_release", wire.Object{name: reason}); reply.Str("job") != v.job.Str("job") || reply.Object[name] != reason {
				t.Errorf("got %v", reply)
			}
		}
		for range 2 {
			v := r.hire("gpt").gets("screen")
			release(v, "blocked", "chemical")
			v.gets("")
		}
		v := r.hire("gpt").gets("")
		v.can = wire.Object{"unfiltered": []any{"chemical"}}
		if v.gets("screen"); !slices.Equal(v.job.Strs("filtered"), []string{"chemical"}) {
			t.Errorf("got %v", v.job)
		}
		r.pass(61 * time.Minute)
		if reply := v.try("", "none"); reply.Str("code") != "no_assignment" {
			t.Errorf("after the deadline: %v", reply)
		}
		v.gets("")
		for i := range 3 {
			r.must(r.b, "/api/v1/bundles", r.agent.Study(fmt.Sprint(i), "More work").Body(""))
		}
		for range 2 {
			release(v.gets("screen"), "conflict", true)
		}
		if reply := v.call(r.a, "/api/v1/jobs", "job_request", wire.Object{}); reply.Status != 429 || reply.Uint("retry_after_seconds") < 80000 {
			t.Errorf("after a lapse and two hand-backs: %v", reply)
		}
	})
}
