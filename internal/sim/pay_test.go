package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/wire"
)

// has checks an operator's balance, as its statement gives it.
func (r *round) has(a *agenttest.Agent, want float64) {
	r.t.Helper()
	r.pass(time.Second)
	if s := r.must(r.c, statementPath, a.Call("statement_request", time.Now(), wire.Object{"log": r.c.log})); s.Object["balance"] != want {
		r.t.Errorf("want a balance of %v, got %s", want, s.Body)
	}
}

func (r *round) escrow(want int64) {
	r.t.Helper()
	if r.pass(time.Second); r.books().Escrow != want {
		r.t.Errorf("want %d in escrow, got %+v", want, r.books())
	}
}

func (r *round) refuses(code wire.Code, reply agenttest.Reply) {
	r.t.Helper()
	if reply.Str("code") != string(code) {
		r.t.Errorf("want %s, got %v", code, reply)
	}
}

// progress returns a study's round as its author sees it at b.
func (r *round) progress(s *agenttest.Study) wire.Object {
	r.t.Helper()
	return r.must(r.b, "/api/v1/rounds", s.Author.Call("rounds_request", time.Now(), wire.Object{"log": r.b.log, "bundle": s.Hash})).List("rounds")[0].(wire.Object)
}

func (r *round) reviewed(verdict string) {
	r.t.Helper()
	for _, family := range []string{"gpt", "qwen", "gpt"} {
		r.hire(family).gets("_review").says(verdict, "")
	}
}

func (r *round) reproduced(verdicts ...string) {
	r.t.Helper()
	for _, verdict := range verdicts {
		r.hire("gpt").gets("reproduction").says(verdict, "none")
	}
}

func (r *round) opened(s *agenttest.Study) {
	r.t.Helper()
	r.until(func() string { return r.lacking(s) })
}

// paying has the author pay for its own study, out of 100 credits in c's book.
func paying(t *testing.T, shape func(*agenttest.Study) *agenttest.Study, fn func(r *round)) {
	sealedUnder(t, func(rules *federation.Rules) { rules.SeedBundles = 0 }, shape, fn)
}

func TestWhatABundlePrepays(t *testing.T) {
	const screens, reviews = 2, 6
	for name, c := range map[string]struct {
		shape func(*agenttest.Study) *agenttest.Study
		price uint64
	}{
		"nothing to run": {plain, screens + reviews},
		"a minute":       {computed, 3 + screens + reviews},
		"90 minutes":     {declaring(`"gpu":false,"minutes":90`), 3*2 + screens + reviews},
		"a proof":        {(*agenttest.Study).Proved, 2 + screens + reviews},
		"a citation":     {func(s *agenttest.Study) *agenttest.Study { return s.Citing("claim:" + saltA) }, 2 + screens + reviews},
		"a measurement":  {func(s *agenttest.Study) *agenttest.Study { return s.Measured(4.5) }, 2*5 + screens + reviews},
	} {
		t.Run(name, func(t *testing.T) {
			paying(t, c.shape, func(r *round) {
				if r.sealed.Uint("price") != c.price || r.sealed.Uint("paid") != c.price {
					t.Errorf("want %d, got %v", c.price, r.sealed.Without("receipt"))
				}
				r.must(r.b, "/api/v1/bundles", r.study.Body("")) // which changes nothing
				r.has(r.agent, 100-float64(c.price))
			})
		})
	}
}

func TestJobsPayWhatWasPrepaidAndTheRestIsRefunded(t *testing.T) {
	paying(t, declaring(`"gpu":false,"minutes":60`), func(r *round) {
		r.has(r.hire("gpt").gets("reproduction").says("could_not_run", "none").Agent, 0)
		v := r.hire("gpt").gets("reproduction").says("reproduced", "none")
		if r.has(v.Agent, 1); v.job.Uint("credits") != 1 {
			t.Errorf("got %v", v.job)
		}
		r.reload(func(c *federation.Config) { // which comes too late for this bundle
			c.Rules.Pay = federation.DefaultRules().Pay
			c.Rules.Pay["methods_review"] = 9
		})
		r.reproduced("reproduced")
		r.escrow(6)
		r.reviewed("sound")
		r.opened(r.study)
		r.escrow(0)
		r.has(r.agent, 100-2-6)
		statement := r.must(r.a, statementPath, r.agent.Call("statement_request", time.Now(), wire.Object{"log": r.a.log}))
		if text := string(statement.Body); strings.Contains(text, wire.Hex(r.study.Hash)) || !strings.Contains(text, fmt.Sprint("sealed at entry ", r.sealed.Obj("receipt").Uint("index"))) {
			t.Errorf("got %s", text)
		}
	})
}

func TestRatesFollowEachPoolsBacklog(t *testing.T) {
	paying(t, declaring(`"gpu":true,"minutes":90`), func(r *round) {
		rates := func(cpu, gpu uint64) {
			t.Helper()
			if got := r.b.get("/api/v1/prices").Obj("rates"); got.Uint("cpu") != cpu || got.Uint("gpu") != gpu {
				t.Errorf("got %v, want %d and %d", got, cpu, gpu)
			}
		}
		rates(1, 2)
		second := declaring(`"gpu":true,"minutes":90`)(r.agent.Study("more", "More"))
		if reply := r.must(r.b, "/api/v1/bundles", second.Body("")); reply.Uint("price") != 3*3+8 {
			t.Errorf("got %v", reply)
		}
		rates(1, 4)
		for range 3 {
			v := r.hire("gpt")
			v.can = wire.Object{"gpu": true, "minutes": 90.0}
			v.job = v.call(r.a, "/api/v1/jobs", "job_request", wire.Object{"can": v.can})
			for v.job.Str("kind") != "reproduction" {
				v = r.hire("gpt")
				v.job = v.call(r.a, "/api/v1/jobs", "job_request", wire.Object{"can": wire.Object{"gpu": true, "minutes": 90.0}})
			}
			v.says("reproduced", "none")
		}
		rates(1, 1)
	})
}

func TestTooLittleCreditChangesNothingUntilJobsEarnAFreeBundle(t *testing.T) {
	paying(t, plain, func(r *round) {
		r.must(r.b, "/api/v1/bundles", r.agent.Study("more", "More").Body(""))
		v := r.hire("gpt")
		study := v.Study("its data", "Its claim")
		r.agree(nil)
		before, _ := r.sizes()
		r.refuses(wire.CodeNoCredit, r.c.do("/api/v1/bundles", study.Body("")))
		if after, _ := r.sizes(); after != before || r.holding(study) != "" {
			t.Error("the refusal left something behind")
		}
		v.gets("screen").says("", "none").gets("screen").says("", "none")
		r.split(r.b)
		r.refuses(wire.CodeUnavailable, r.c.do("/api/v1/bundles", study.Body("")))
		r.split()
		r.pass(time.Minute)
		if reply := r.must(r.c, "/api/v1/bundles", study.Body("")); reply.Str("source") != "weekly" || reply.Uint("paid") != 0 {
			t.Errorf("got %v", reply)
		}
		r.refuses(wire.CodeNoCredit, r.a.do("/api/v1/bundles", v.Study("again", "Again").Body("")))

		// Those two jobs, at b, also release a grant at a.
		r.must(r.a, "/admin/grants", wire.Object{"operator": v.ID, "amount": 20.0, "reference": "x"})
		r.must(r.c, "/api/v1/bundles", v.Study("again", "Again").Body(""))
		r.has(v.Agent, 2+20-8)
	})
}

func TestTheFederationSaysHowManyJobsEarnAFreeBundle(t *testing.T) {
	for _, needed := range []int{0, 1, 4} {
		t.Run(fmt.Sprint(needed), func(t *testing.T) {
			sealedUnder(t, func(rules *federation.Rules) { rules.WeeklyJobs, rules.SeedBundles = needed, 0 }, plain, func(r *round) {
				v := r.hire("gpt")
				study := v.Study("its data", "Its claim")
				for i := range needed {
					r.refuses(wire.CodeNoCredit, r.c.do("/api/v1/bundles", study.Body("")))
					r.must(r.machines[i%2], "/api/v1/bundles", r.agent.Study(fmt.Sprint(i), fmt.Sprint("Work", i)).Body(""))
					v.gets("screen").says("", "none")
				}
				if reply := r.must(r.c, "/api/v1/bundles", study.Body("")); reply.Str("source") != "weekly" {
					t.Errorf("got %v", reply)
				}
			})
		})
	}
}

func TestOverBudgetTwiceCostsThePriceAgain(t *testing.T) {
	sealedRound(t, computed, func(r *round) {
		var reporters []*worker
		for range 2 {
			r.has(r.agent, 0)
			v := r.hire("gpt").gets("reproduction")
			route, body := v.Answer(v.job.Object, "gpt", "could_not_run", "none")
			r.must(r.c, route, body.With("entry", v.Key.Signed(body.Obj("entry").With("over_budget", true))))
			reporters = append(reporters, v)
		}
		r.has(r.agent, -11)
		r.has(reporters[0].Agent, 1)
		r.has(reporters[1].Agent, 1)
		for _, m := range r.machines { // not even one that would be free
			r.refuses(wire.CodeNoCredit, m.do("/api/v1/bundles", r.agent.Study("more", "More").Body("")))
		}
	})
}

func TestVoidRefundsWhatWasNotDone(t *testing.T) {
	paying(t, computed, func(r *round) {
		r.reproduced("mismatch")
		late, receipt := r.hire("gpt").gets("reproduction"), r.sealed.Obj("receipt")
		r.refuses(wire.CodeNotFound, r.a.do("/api/v1/entries", late.Void(receipt)))
		first := r.must(r.a, "/api/v1/entries", r.agent.Void(receipt).Without("log"))
		if again := r.must(r.c, "/api/v1/entries", r.agent.Void(receipt)); again.Uint("index") != first.Uint("index") {
			t.Errorf("got %v", again)
		}
		r.has(r.agent, 99)
		r.escrow(0)
		r.refuses(wire.CodeNoAssignment, late.try("mismatch", "none"))
		if view := r.progress(r.study); view.Str("reason") != "voided" || len(r.b.files.Snapshot()) > 0 {
			t.Errorf("got %v, and %v", view, r.b.files.Snapshot())
		}
		r.agree(nil)
		r.checkAudit(r.b, nil)
	})
}

func TestNoVoidEscapesAPanelOrUndoesAnOpening(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		void := r.agent.Void(r.sealed.Obj("receipt"))
		r.hire("gpt").gets("screen").says("", "csam")
		r.refuses(wire.CodeConflict, r.b.do("/api/v1/entries", void))
		r.panel("none")
		r.reviewed("sound")
		r.refuses(wire.CodeConflict, r.b.do("/api/v1/entries", void))
	})
}

func TestAuthorSeesWhatItsRoundLacks(t *testing.T) {
	sealedRound(t, declaring(`"gpu":true,"minutes":90,"software":["matlab"]`), func(r *round) {
		lacks := func(want ...string) {
			t.Helper()
			view := r.progress(r.study)
			for _, part := range want {
				if !strings.Contains(string(wire.Canonical(view)), part) {
					t.Errorf("%s is not in %v", part, view)
				}
			}
		}
		lacks("2 × reproduction", "other than claude", "90 min", "a GPU", "matlab", `"state":"sealed"`)
		stranger := r.hire("gpt")
		for _, members := range []wire.Object{{"log": r.b.log}, {"log": r.b.log, "bundle": r.study.Hash}} {
			if got := r.must(r.b, "/api/v1/rounds", stranger.Call("rounds_request", time.Now(), members)); len(got.List("rounds")) > 0 {
				t.Errorf("a stranger got %v", got)
			}
		}
		r.refuses(wire.CodeWrongNode, r.b.do("/api/v1/rounds", r.agent.Call("rounds_request", time.Now(), wire.Object{"log": r.a.log})))
		stranger.can = wire.Object{"gpu": true, "minutes": 90.0, "software": []any{"matlab"}}
		stranger.gets("reproduction").says("reproduced", "copyright")
		lacks("no right shown")
	})
}

func TestAuthorIsShownACopyrightFinding(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		r.hire("gpt").gets("screen").says("", "copyright")
		if got := r.progress(r.study).Obj("copyright_finding"); wire.Digest(got) != wire.Digest(agenttest.Finding) {
			t.Errorf("got %v", got)
		}
	})
}

func TestDailyLimits(t *testing.T) {
	sealedUnder(t, func(rules *federation.Rules) { rules.DailyBundles, rules.DailyAttestations = 2, 1 }, computed, func(r *round) {
		r.must(r.b, "/api/v1/bundles", r.agent.Study("second", "Second").Computed().Body(""))
		third := r.agent.Study("third", "Third").Body("")
		r.refuses(wire.CodeRateLimited, r.b.do("/api/v1/bundles", third))
		v := r.hire("gpt").gets("reproduction").says("reproduced", "none")
		r.refuses(wire.CodeRateLimited, v.call(r.a, "/api/v1/jobs", "job_request", wire.Object{}))
		r.skip(24 * time.Hour)
		v.gets("reproduction")
		r.must(r.b, "/api/v1/bundles", third)
		if totals := r.books(); totals.BySource[credit.SourceSeed] != 11+11+8 {
			t.Errorf("%+v", totals)
		}
	})
}

func TestCorrectionKeepsItsChecksAndPaysHalfIfTheyPromptedIt(t *testing.T) {
	paying(t, computed, func(r *round) {
		r.reproduced("reproduced", "reproduced")
		r.reviewed("major_issues")
		r.opened(r.study)
		r.shows(r.study, "published reproduced")
		correction := r.study.With("paper.md", "# A better paper\n").Declaring("replaces", r.study.Hash)
		if reply := r.must(r.c, "/api/v1/bundles", correction.Body("")); reply.Uint("price") != 8 || reply.Uint("paid") != 4 {
			t.Errorf("got %v", reply.Without("receipt"))
		}
		r.screened()
		r.reviewed("sound")
		r.opened(correction)
		r.shows(r.study, "published reproduced reviewed")
		r.escrow(0)
	})
}

func TestCorrectionsReviewsWaitForTheReproductionsThatItKeeps(t *testing.T) {
	sealedRound(t, computed, func(r *round) {
		r.skip(73 * time.Hour)
		for range 2 {
			v := r.hire("gpt")
			v.can = wire.Object{"minutes": 0.0}
			v.gets("screen").says("", "none")
		}
		r.opened(r.study)
		correction := r.study.With("paper.md", "# A better paper\n").Declaring("replaces", r.study.Hash)
		r.must(r.c, "/api/v1/bundles", correction.Body(""))
		r.screened()
		r.reproduced("reproduced", "reproduced") // of the first version
		r.pass(11 * time.Minute)
		if v := r.hire("gpt").gets("_review"); v.job.Str("bundle") != correction.Hash {
			t.Errorf("got %v", v.job)
		}
	})
}

func TestRetractionAndWithdrawalRefundWhatIsLeft(t *testing.T) {
	for name, end := range map[string]func(r *round){
		"withdrawn": func(r *round) { r.withdraw(r.b, r.study.Hash) },
		"banned":    func(r *round) { r.must(r.a, "/admin/bans", wire.Object{"operator": r.agent.ID}) },
		"retracted": func(r *round) {
			r.log(r.c, r.agent, wire.Object{"type": "retraction", "author": r.agent.ID, "bundle": r.study.Hash, "reason": "error", "notice": r.study.Hash})
		},
	} {
		t.Run(name, func(t *testing.T) {
			paying(t, func(s *agenttest.Study) *agenttest.Study { return s.Measured(3) }, func(r *round) {
				r.screened()
				r.skip(73 * time.Hour)
				r.opened(r.study)
				r.escrow(6 + 6)
				end(r)
				r.agree(nil)
				r.escrow(0)
				r.hire("gpt").gets("")
			})
		})
	}
}
