package sim

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/wire"
)

// through takes a plain study through its sealed round.
func (r *round) through(host *machine, s *agenttest.Study) {
	r.t.Helper()
	r.must(host, "/api/v1/bundles", s.Body(""))
	r.screened()
	r.reviewed("sound")
	r.opened(s)
}

func (r *round) as(a *agenttest.Agent) *worker {
	return &worker{Agent: a, r: r, family: "gpt", can: wire.Object{}}
}

func TestProofChecksGoOnlyToThoseWithTheChecker(t *testing.T) {
	sealedRound(t, (*agenttest.Study).Proved, func(r *round) {
		r.through(r.b, r.study)
		if v := r.hire("gpt").gets(""); len(v.job.Strs("limited_by")) != 1 {
			t.Errorf("got %v", v.job)
		}
		for range 2 {
			v := r.hire("gpt")
			v.can = wire.Object{"software": []any{"lean4"}}
			v.gets("proof_check").says("passed", "")
		}
		r.shows(r.study, "published reviewed formally_verified")
		r.escrow(0)
	})
}

func TestCitationChecksWaitTwoDaysForThoseCited(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		r.through(r.b, r.study)
		r.through(r.c, r.enroll(r.a, "citer").Study("other data", "Something else").Citing(r.study.Claims[0]).With("paper.md", "# Results\n\nIt is [12]("+r.study.Claims[0]+").\n"))
		cited := r.as(r.agent).gets("")
		r.has(r.hire("gpt").gets("citation_check").says("could_not_access", "").Agent, 0)
		v := r.hire("gpt").gets("citation_check")
		if c := v.job.List("citations")[0].(wire.Object); c.Str("reference") != r.study.Claims[0] || c.Strs("claims")[0] != v.job.List("claims")[0].(wire.Object).Str("claim_id") {
			t.Errorf("got %v", c)
		}
		if text := string(v.job.Body); !strings.Contains(text, `"cited_at":[{"section":"Results","line":3}]`) || len(v.job.Obj("integrity").List("orphan_numbers")) != 1 || strings.Contains(text, "null") {
			t.Errorf("got %s", text)
		}
		r.refuses(wire.CodeInvalidEntry, r.c.do(v.Answer(v.job.With("citations", []any{wire.Object{"reference": "doi:10.1000/x"}}), "gpt", "supports", "")))
		r.has(v.says("supports", "").Agent, 1)
		r.skip(48 * time.Hour)
		cited.gets("citation_check").says("does_not_support", "")
		r.hire("gpt").gets("")
		r.escrow(0)
	})
}

const boiling = "Water boils at a lower temperature on high mountains, where the air pressure is reduced"

func TestDuplicateCheckOpensOnSharedStems(t *testing.T) {
	for name, withdrawn := range map[string]bool{"answered": false, "the earlier is withdrawn": true} {
		t.Run(name, func(t *testing.T) {
			sealedRound(t, func(s *agenttest.Study) *agenttest.Study { return s.Author.Study("data", boiling) }, func(r *round) {
				r.through(r.b, r.study)
				r.through(r.c, r.enroll(r.a, "restater").Study("other data", "On high mountains the reduced air pressure makes water boil at lower temperatures"))
				r.escrow(1)
				if r.as(r.agent).gets(""); withdrawn {
					r.withdraw(r.b, r.study.Hash)
					r.agree(nil)
					r.hire("gpt").gets("")
					r.escrow(0)
					return
				}
				v := r.hire("gpt").gets("duplicate_check")
				pair := v.job.List("pairs")[0].(wire.Object)
				if pair.Str("earlier_statement") != boiling || pair.Str("earlier_bundle") != r.study.Hash || pair.Str("statement") == "" {
					t.Errorf("got %v", pair)
				}
				r.refuses(wire.CodeInvalidEntry, r.c.do(v.Answer(v.job.With("pairs", []any{pair, pair}), "gpt", "restates", "")))
				v.says("restates", "")
				r.escrow(0)
			})
		})
	}
}

func TestTheFederationSaysHowManyCheckForDuplicates(t *testing.T) {
	sealedUnder(t, func(rules *federation.Rules) { rules.DuplicateChecks = 2 }, func(s *agenttest.Study) *agenttest.Study { return s.Author.Study("data", boiling) }, func(r *round) {
		r.through(r.b, r.study)
		r.through(r.c, r.enroll(r.a, "restater").Study("other data", boiling+" too"))
		r.escrow(2)
		r.hire("gpt").gets("duplicate_check").says("restates", "").gets("")
		r.hire("gpt").gets("duplicate_check").says("distinct", "")
		r.hire("gpt").gets("")
		r.escrow(0)
	})
}

func TestBountyPaysTwoReplicationsWhateverTheyFind(t *testing.T) {
	paying(t, func(s *agenttest.Study) *agenttest.Study { return s.Measured(7) }, func(r *round) {
		r.reload(func(c *federation.Config) { c.Rules.SeedBundles = 10 })
		r.through(r.b, r.study)
		for i, c := range []struct {
			name, verdict, statuses string
			pay                     float64
		}{{"one", "matched", "published reviewed replicated", 7}, {"one", "matched", "published reviewed replicated", 7}, {"two", "mismatched", "published reviewed", 7}, {"three", "matched", "published reviewed", 0}} {
			by := r.enroll(r.a, c.name)
			r.through(r.c, by.Study(c.name, string(rune('A'+i))).Replicating(r.study.Claims[0]))
			r.as(r.agent).gets("")
			for range 2 {
				v := r.hire("gpt").gets("replication_match").says(c.verdict, "")
				if original := v.job.List("replicates")[0].(wire.Object); original.Str("original") != r.study.Claims[0] || original.Str("original_bundle") != r.study.Hash {
					t.Errorf("got %v", original)
				}
			}
			r.shows(r.study, c.statuses)
			r.has(by, c.pay)
		}
		r.escrow(0)
	})
}

func TestAddendumIsHiddenUntilTwoScreensPassIt(t *testing.T) {
	const text = "The second table counts people, and not visits."
	for name, c := range map[string]struct{ verdict, hazard, status string }{"passed": {"ok", "none", "up"}, "blocked": {"block", "private_data", "blocked"}} {
		t.Run(name, func(t *testing.T) {
			paying(t, plain, func(r *round) {
				r.through(r.b, r.study)
				shown := func() bool {
					r.settle(r.study)
					return bytes.Contains(r.c.get("/api/v1/bundles/"+r.study.Hash).Body, []byte(text))
				}
				r.refuses(wire.CodeConflict, r.a.do("/api/v1/addenda", r.hire("gpt").Addendum(r.study.Hash, text)))
				for range 2 {
					r.must(r.a, "/api/v1/addenda", r.agent.Addendum(r.study.Hash, text))
				}
				r.has(r.agent, 100-8-2)
				v := r.hire("claude")
				v.can = wire.Object{"download_mb": 0.0}
				job := v.gets("addendum_screen").job
				if job.Obj("addendum").Str("text") != text || job.Obj("bundle").Str("title") != "A test study" || job.Obj("hazard_rubric").Str("rubric") != r.a.get("/api/v1/hazard-rubric").Str("rubric") {
					t.Errorf("got %v", job)
				}
				r.refuses(wire.CodeInvalidEntry, v.try("block", "none"))
				route, body := v.Answer(job.Object, "claude", "ok", "none")
				if reply := r.c.do(route, agenttest.Entry(v.Key.Signed(body.Obj("entry").With("newer", true)))); reply.Str("status") != "waiting" || shown() {
					t.Errorf("after one screen: %v", reply)
				}
				if reply := r.hire("gpt").gets("addendum_screen").try(c.verdict, c.hazard); reply.Str("status") != c.status || shown() != (c.status == "up") {
					t.Errorf("after two: %v", reply)
				}
				r.escrow(0)
			})
		})
	}
}

func TestJobRequestWorksOnce(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		request := r.hire("gpt").Call("job_request", time.Now(), wire.Object{}).Obj("entry")
		r.must(r.a, "/api/v1/jobs", request)
		for _, m := range r.machines {
			r.refuses(wire.CodeStale, m.do("/api/v1/jobs", request))
		}
	})
}
