package sim

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// challenged has a reviewed study challenged at c.
func challenged(t *testing.T, fn func(r *round, challenger *worker)) {
	sealedRound(t, plain, func(r *round) {
		r.screened()
		judge := r.hire("gpt").gets("_review").says("sound", "")
		r.hire("qwen").gets("_review").says("sound", "")
		r.hire("qwen").gets("_review").says("sound", "")
		r.opened(r.study)
		challenger := r.hire("gpt")
		body := challenger.Challenge(r.study.Claims[0], "data", "The data differ.")
		r.refuses(wire.CodeNoCredit, r.c.do("/api/v1/challenges", body))
		r.fund(r.a, challenger.ID, 10)
		first := r.must(r.c, "/api/v1/challenges", body)
		for _, m := range r.machines { // anyone could send a copy
			if again := r.must(m, "/api/v1/challenges", body); again.Str("leaf_hash") != first.Str("leaf_hash") {
				t.Errorf("a copy at %s got %v", m.name, again)
			}
		}
		r.has(challenger.Agent, 4)
		r.shows(r.study, "published contested")
		for _, involved := range []*worker{challenger, judge, r.hire("claude"), {Agent: r.agent, r: r, family: "gpt", can: wire.Object{}}} {
			involved.gets("")
		}
		fn(r, challenger)
		r.agree(nil)
		r.checkAudit(r.c, nil)
	})
}

func (v *worker) finds(verdict, state string) {
	v.r.t.Helper()
	if reply := v.r.a.do(v.Answer(v.job.Object, v.family, verdict, "")); reply.Str("challenge") != state {
		v.r.t.Errorf("want %s, got %v", state, reply)
	}
}

func TestUpheldChallengeRefutesAndIsRepaid(t *testing.T) {
	challenged(t, func(r *round, challenger *worker) {
		r.refuses(wire.CodeConflict, r.a.do("/api/v1/challenges", challenger.Challenge(r.study.Claims[0], "integrity", "Another.")))
		r.refuses(wire.CodeConflict, r.a.do("/api/v1/challenges", r.agent.Challenge(r.study.Claims[0], "data", "Mine.")))
		r.refuses(wire.CodeNotFound, r.a.do("/api/v1/challenges", challenger.Challenge("claim:"+saltA, "data", "None.")))
		r.refuses(wire.CodeInvalidEntry, r.a.do("/api/v1/challenges", challenger.Challenge(r.study.Claims[0], "data", " ")))
		r.must(r.b, "/api/v1/bundles", r.agent.Study("less urgent", "Less urgent").Body(""))
		r.hire("gpt").gets("challenge_review").finds("could_not_judge", "open")
		seats := []*worker{r.hire("gpt").gets("challenge_review"), r.hire("gpt").gets("challenge_review"), r.hire("gpt").gets("challenge_review")}
		r.hire("gpt").gets("screen")
		if report, _ := base64.StdEncoding.DecodeString(seats[0].job.Obj("challenge").Obj("evidence").Str("report.md")); string(report) != "The data differ." {
			t.Errorf("got %v", seats[0].job)
		}
		if seats[0].finds("upheld", "open"); len(r.entriesOf(r.c, "challenge_review")) > 0 {
			t.Error("the other panelists can read a verdict")
		}
		seats[1].finds("upheld", "upheld")
		r.shows(r.study, "published refuted")
		r.has(r.agent, -4)
		seats[2].finds("rejected", "upheld") // which is still paid
		r.has(seats[2].Agent, 2)
		r.has(r.agent, -6)
		r.has(challenger.Agent, 10)
		r.refuses(wire.CodeConflict, r.a.do("/api/v1/challenges", challenger.Challenge(r.study.Claims[0], "integrity", "Another.")))
	})
}

func TestRetractingStopsNoChallenge(t *testing.T) {
	challenged(t, func(r *round, _ *worker) {
		r.log(r.b, r.agent, wire.Object{"type": "retraction", "author": r.agent.ID, "bundle": r.study.Hash, "reason": "error", "notice": r.study.Hash})
		r.shows(r.study, "published contested retracted")
		r.hire("gpt").gets("challenge_review").finds("upheld", "open")
		r.hire("gpt").gets("challenge_review").finds("upheld", "upheld")
		r.shows(r.study, "published refuted retracted")
	})
}

func TestChallengeEndings(t *testing.T) {
	for name, c := range map[string]struct {
		end      func(r *round, challenger *worker)
		statuses string
		balance  float64
	}{
		"rejected": {func(r *round, _ *worker) { r.hire("gpt").gets("challenge_review").finds("rejected", "rejected") }, "published reviewed", 6},
		"void":     {func(r *round, _ *worker) { r.skip(14 * 24 * time.Hour) }, "published reviewed", 8},
		"withdrawn": {func(r *round, _ *worker) {
			r.withdraw(r.b, r.study.Hash)
			r.until(func() string {
				for name := range r.c.files.Snapshot() {
					return "c still holds " + name
				}
				return ""
			})
		}, "published contested unavailable", 8},
	} {
		t.Run(name, func(t *testing.T) {
			challenged(t, func(r *round, challenger *worker) {
				r.hire("gpt").gets("challenge_review").finds("rejected", "open")
				c.end(r, challenger)
				r.agree(nil)
				if got := strings.Join(r.a.get("/api/v1/claims/"+r.study.Claims[0]).Strs("statuses"), " "); got != c.statuses {
					t.Errorf("got %s", got)
				}
				r.has(challenger.Agent, c.balance)
				r.escrow(0)
				r.hire("gpt").gets("")
			})
		})
	}
}

func (r *round) appeal(by *agenttest.Agent) agenttest.Reply {
	return r.a.do("/api/v1/appeals", by.Call("appeal_request", time.Now(), wire.Object{"bundle": r.study.Hash}))
}

func TestAppeal(t *testing.T) {
	for name, c := range map[string]struct {
		story    func(r *round)
		statuses string
		spent    float64
	}{
		"won": {func(r *round) {
			r.reproduced("reproduced", "reproduced", "reproduced")
			r.reviewed("sound")
		}, "published reproduced reviewed", 3 + 6},
		"hopeless":   {func(r *round) { r.reproduced("mismatch", "mismatch") }, "published refuted", 2},
		"unanswered": {func(r *round) { r.reproduced("reproduced") }, "published refuted", 1},
	} {
		t.Run(name, func(t *testing.T) {
			paying(t, computed, func(r *round) {
				r.refuses(wire.CodeNotFound, r.appeal(r.agent))
				earlier := r.hire("gpt").gets("reproduction").says("mismatch", "none")
				r.reproduced("mismatch")
				r.opened(r.study)
				r.has(r.agent, 98)
				r.refuses(wire.CodeConflict, r.appeal(earlier.Agent))
				for range 2 {
					if reply := r.appeal(r.agent); reply.Uint("price") != 5+6 {
						t.Fatal(reply)
					}
				}
				earlier.gets("")
				c.story(r)
				r.skip(30 * 24 * time.Hour)
				r.shows(r.study, c.statuses)
				r.has(r.agent, 98-c.spent)
				r.escrow(0)
			})
		})
	}
}

func TestNoAppealWithoutAFailureOrAfterItsTime(t *testing.T) {
	for _, verdict := range []string{"reproduced", "mismatch"} {
		t.Run(verdict, func(t *testing.T) {
			paying(t, computed, func(r *round) {
				r.reproduced(verdict, verdict)
				r.skip(31 * 24 * time.Hour)
				r.opened(r.study)
				r.refuses(wire.CodeConflict, r.appeal(r.agent))
			})
		})
	}
}

func TestFlagCallsAPanelOnAPublishedBundle(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		flagger := r.hire("gpt")
		r.refuses(wire.CodeNotFound, r.b.do("/api/v1/entries", flagger.Flag(r.study.Hash, "cyber")))
		r.screened()
		r.reviewed("sound")
		r.opened(r.study)
		for range 2 {
			r.must(r.a, "/api/v1/entries", flagger.Flag(r.study.Hash, "cyber"))
		}
		r.must(r.c, "/api/v1/bundles", r.agent.Study("less urgent", "Less urgent").Body(""))
		if flagger.gets("screen"); len(r.entriesOf(r.b, "hazard_flag")) > 0 {
			t.Error("the flag points at the bundle before its panel has sat")
		}
		if r.panel("none"); len(r.entriesOf(r.b, "hazard_flag")) != 1 {
			t.Error("the flag was not revealed")
		}
		r.refuses(wire.CodeConflict, r.a.do("/api/v1/entries", flagger.Flag(r.study.Hash, "csam")))
		r.must(r.c, "/api/v1/entries", r.hire("gpt").Flag(r.study.Hash, "csam"))
		r.panel("csam")
		r.withdrawnOnce()
		if holder := r.holding(r.study); !strings.HasPrefix(holder, "b holds q-") {
			t.Errorf("it is not in quarantine alone: %s", holder)
		}
	})
}

func TestSuccessorTakesFlagsAndAppeals(t *testing.T) {
	paying(t, computed, func(r *round) {
		r.reproduced("mismatch", "mismatch")
		r.opened(r.study)
		r.agree(nil)
		head := r.b.Ledger.Own().Head()
		r.stop(r.b)
		r.retire("b", head.Size, head.Root, "c")
		r.pass(time.Minute)
		if reply := r.appeal(r.agent); reply.Uint("price") != 11 {
			t.Fatal(reply)
		}
		r.reproduced("reproduced", "reproduced", "reproduced")
		r.reviewed("sound")
		if got := r.c.get("/api/v1/claims/" + r.study.Claims[0]).Strs("statuses"); strings.Join(got, " ") != "published reproduced reviewed" {
			t.Errorf("got %v", got)
		}
		r.must(r.a, "/api/v1/entries", r.hire("gpt").Flag(r.study.Hash, "private_data"))
		r.panel("private_data")
		if got := r.a.get("/api/v1/bundles/" + r.study.Hash).Str("withdrawn"); got != "private_data" {
			t.Errorf("got %q", got)
		}
	})
}

func TestTrackRecordSeatsAPanelist(t *testing.T) {
	sealedUnder(t, func(rules *federation.Rules) { rules.TrackRecord = 1 }, computed, func(r *round) {
		proven := func(domain string) *worker {
			a := agenttest.New(domain)
			r.must(r.a, "/api/v1/entries", a.Registration(r.a.log))
			err := r.a.Ledger.Do(t.Context(), func(tx *ledger.Tx) error {
				_, err := tx.Append(a.Key.Signed(wire.Object{"type": "identity", "operator": a.ID, "kind": "domain", "domain": domain}), wire.Object{"operator": a.ID, "organization": domain})
				return err
			})
			if err != nil {
				t.Fatal(err)
			}
			return r.as(a)
		}
		right, wrong := proven("right.example").gets("reproduction").says("reproduced", "none"), proven("wrong.example").gets("reproduction").says("mismatch", "none")
		r.reproduced("reproduced")
		r.reviewed("sound")
		r.must(r.c, "/api/v1/bundles", r.agent.Study("other data", "Another claim").Body(""))
		r.hire("gpt").gets("screen").says("", "cyber")
		r.skip(29 * 24 * time.Hour)
		right.gets("")
		r.skip(24 * time.Hour)
		wrong.gets("")
		right.gets("hazard_review")
	})
}
