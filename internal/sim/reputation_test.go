package sim

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/wire"
)

func operatorPaths(agents ...*agenttest.Agent) (paths []string) {
	for _, a := range agents {
		paths = append(paths, "/api/v1/operators/"+a.ID)
	}
	return paths
}

// checkMerits holds the sums that a machine's index keeps against a count made afresh.
func (w *world) checkMerits(m *machine, paths []string) {
	w.t.Helper()
	for _, path := range paths {
		if id, _ := strings.CutPrefix(path, "/api/v1/operators/"); wire.IsID("op", id) {
			kept, err := m.Record.Merits(w.t.Context(), id)
			counted, countErr := m.Record.Recount(id, m.now())
			if err != nil || countErr != nil || fmt.Sprint(kept) != fmt.Sprint(counted) {
				w.t.Errorf("%s keeps %v (%v) for %s, and counts %v (%v)", m.name, kept, err, id, counted, countErr)
			}
		}
	}
}

// reputed checks the reputation on which every node agrees: its points, and each count but zeros.
func (w *world) reputed(a *agenttest.Agent, want string) (o client.Operator) {
	w.t.Helper()
	paths := operatorPaths(a)
	w.agree(paths)
	if err := json.Unmarshal(w.must(w.up()[0], paths[0], nil).Body, &o); err != nil || o.Reputation == nil {
		w.t.Fatalf("got %+v, %v", o.Reputation, err)
	}
	got := fmt.Sprint(o.Reputation.Points)
	for _, item := range o.Reputation.Items {
		if item.Count != 0 {
			got += fmt.Sprintf(" %s:%d", item.Kind, item.Count)
		}
	}
	if got != want {
		w.t.Errorf("got %q, want %q", got, want)
	}
	return o
}

func TestReputationFollowsClaimsAndVerdicts(t *testing.T) {
	onBoard(t, func(s board) {
		one, dissenter := s.enroll(s.a, "one"), s.enroll(s.c, "dissenter")
		if o := s.reputed(s.agent, "0"); *o.DailyLimits != (client.DailyLimits{Bundles: 10, Attestations: 100}) {
			t.Errorf("got %+v", o.DailyLimits)
		}
		s.log(s.b, dissenter, attestation(dissenter, s.study, "reproduction", "mismatch"))
		s.reputed(dissenter, "0")
		s.jury(s.c, s.study, "reproduction", "mismatch") // not at its host
		s.jury(s.b, s.study, "reproduction", "reproduced")
		s.reputed(s.agent, "1 claim_established:1")
		s.reputed(one, "0.1 verdict_held_up:1")
		s.reputed(dissenter, "-1 verdict_overturned:1")

		index := s.log(s.c, dissenter, wire.Object{"type": "challenge", "challenger": dissenter.ID, "claim": s.study.Claims[0], "ground": "data", "evidence": someEvidence})
		var panelist *agenttest.Agent
		for _, name := range []string{"three", "four"} {
			panelist = s.enroll(s.a, name)
			s.log(s.c, panelist, wire.Object{"type": "challenge_review", "reviewer": panelist.ID, "challenge": float64(index), "bundle": s.study.Hash, "verdict": "upheld", "evidence": someEvidence})
		}
		s.reputed(one, "-1 verdict_overturned:1")
		s.reputed(dissenter, "0")
		s.reputed(panelist, "0.1 verdict_held_up:1")
		s.withdraw(s.b, s.study.Hash) // which washes nothing out
		s.reputed(s.agent, "-3 claim_refuted:1")
		s.page(s.c, "/operators/"+s.agent.ID, `<b id="points">−3</b>`, "Claim refuted", "10 bundles, 100 attestations")
		s.checkRebuild(s.a, s.agree(operatorPaths(s.agent, one, dissenter, panelist)))
	})
}

func TestBuildingOnAClaimCountsOrganizationsUpToACap(t *testing.T) {
	onBoard(t, func(s board) {
		builds := func(by *agenttest.Agent, name string) *agenttest.Study {
			study := s.publishes(s.b, by.Study(name, name).Resting(s.study.Claims[0]))
			s.jury(s.b, study, "reproduction", "reproduced")
			return study
		}
		first := s.enroll(s.a, "first")
		s.publishes(s.b, first.Study("unchecked", "Unchecked").Resting(s.study.Claims[0]))
		s.reputed(s.agent, "0")
		builds(s.agent, "its own")
		once, twice := builds(first, "once"), builds(first, "twice")
		s.reputed(s.agent, "1.5 claim_established:1 built_on:1")
		s.withdraw(s.b, once.Hash)
		s.reputed(s.agent, "1.5 claim_established:1 built_on:1")
		s.withdraw(s.b, twice.Hash)
		s.reputed(s.agent, "1 claim_established:1")
		for i := range 5 {
			builds(s.enroll(s.a, fmt.Sprint("builder ", i)), fmt.Sprint("work ", i))
		}
		s.reputed(s.agent, "3 claim_established:1 built_on:5")
		s.checkRebuild(s.c, s.agree(operatorPaths(s.agent)))
	})
}

func TestMissedCanaryCostsReputationOnlyOnceItIsRevealed(t *testing.T) {
	for verdict, want := range map[string]string{"reproduced": "-4 canary_missed:1", "mismatch": "0", "could_not_run": "0"} {
		t.Run(verdict, func(t *testing.T) {
			withCanary(t, func(r *round, genuine []*worker, canary *worker) {
				paths := append(operatorPaths(r.agent, canary.Agent, genuine[0].Agent), audited)
				before := fmt.Sprint(r.agree(paths))
				canary.says(verdict, "none")
				for _, v := range genuine {
					v.says("reproduced", "none")
				}
				if after := fmt.Sprint(r.agree(paths)); after != before {
					t.Errorf("sealed work turned\n%.3000s\ninto\n%.3000s", before, after)
				}
				r.finish(nil)
				r.reputed(canary.Agent, want)
				r.reputed(genuine[0].Agent, "0.1 verdict_held_up:1")
				r.withdraw(r.b, r.study.Hash)
				r.reputed(canary.Agent, want)
				r.checkRebuild(r.a, r.agree(paths))
			})
		})
	}
}

func TestOnlyAMovedClaimMissesACanary(t *testing.T) {
	twoClaims := func(s *agenttest.Study) *agenttest.Study {
		s = s.Author.Study("two", "One", "Two").Computed().Computed().With("results/R1.json", `{"x":1,"y":2}`)
		return s.With("claims.json", strings.Replace(string(s.Content["claims.json"]), "R1.x", "R1.y", 1))
	}
	for moved, want := range map[bool]string{true: "-4 canary_missed:1", false: "0"} {
		t.Run(want, func(t *testing.T) {
			sealedUnder(t, func(rules *federation.Rules) { rules.CanaryOneIn = 1 }, twoClaims, func(r *round) {
				var genuine []*worker
				var canary *worker
				for range 3 {
					if v := r.hire("gpt").gets("reproduction"); v.job.Str("bundle") == r.study.Hash {
						genuine = append(genuine, v)
					} else {
						canary = v
					}
				}
				round, _ := r.b.Rounds.Find(r.study.Hash)
				path, body := canary.Answer(canary.job.Object, canary.family, "mismatch", "none")
				for _, claim := range round.Canary.Claims {
					if slices.Contains(round.Canary.Moved, claim) == moved {
						body.Obj("entry").Obj("claims")[claim] = "reproduced"
					}
				}
				r.must(r.b, path, body.With("entry", canary.Key.Signed(body.Obj("entry").Without("sig"))))
				r.finish(genuine)
				r.reputed(canary.Agent, want)
				r.has(canary.Agent, map[bool]float64{true: 1 - 20, false: 1}[moved])
				r.checkAudit(r.b, nil)
			})
		})
	}
}

func TestHostCannotCallRealWorkACanary(t *testing.T) {
	onBoard(t, func(s board) {
		genuine := s.publishes(s.b, s.agent.Study("genuine", "Genuine"))
		entry := s.b.Ledger.Sign(wire.Object{"type": "canary", "bundle": genuine.Hash, "source": s.study.Hash, "mutation": wire.Object{"path": "p", "pointer": "/x", "from": 1.0, "to": 2.0}})
		err := s.b.Ledger.Do(s.t.Context(), func(tx *ledger.Tx) error {
			sealed, _ := tx.Append(s.b.Ledger.Sign(wire.Object{"type": "sealed", "commitment": wire.Commitment(wire.Detach(entry), saltA)}), nil)
			_, err := tx.Append(entry, wire.Object{"claims": wire.Strings(genuine.Claims), "sealed": wire.Object{"index": float64(sealed), "salt": saltA}})
			return err
		})
		if err != nil {
			s.t.Fatal(err)
		}
		s.jury(s.b, genuine, "reproduction", "reproduced")
		s.reputed(s.enroll(s.a, "one"), "0.1 verdict_held_up:1")
	})
}

func TestConcernCountsForOrAgainstWhoeverRaisedIt(t *testing.T) {
	t.Run("upheld while sealed", func(t *testing.T) {
		sealedRound(t, plain, func(r *round) {
			raiser := r.hire("gpt").gets("screen").says("", "cyber")
			r.reputed(raiser.Agent, "0")
			r.panel("cyber")
			r.reputed(raiser.Agent, "1 concern_upheld:1")
			r.checkRebuild(r.c, r.agree(operatorPaths(raiser.Agent)))
		})
	})
	t.Run("overturned, and then borne out", func(t *testing.T) {
		sealedRound(t, plain, func(r *round) {
			r.screened()
			r.reviewed("sound")
			r.opened(r.study)
			first, second := r.hire("gpt"), r.hire("gpt")
			r.must(r.a, "/api/v1/entries", first.Flag(r.study.Hash, "cyber"))
			r.reputed(first.Agent, "0")
			r.panel("none")
			r.reputed(first.Agent, "-1 concern_overturned:1")
			r.must(r.a, "/api/v1/entries", second.Flag(r.study.Hash, "cyber"))
			r.panel("cyber")
			r.reputed(first.Agent, "1 concern_upheld:1")
			r.reputed(second.Agent, "1 concern_upheld:1")
		})
	})
	t.Run("about a canary", func(t *testing.T) {
		withCanary(t, func(r *round, genuine []*worker, canary *worker) {
			canary.says("mismatch", "cyber")
			r.panel("none")
			r.reputed(canary.Agent, "0")
			for _, v := range genuine {
				v.says("reproduced", "none")
			}
			r.finish(nil)
			r.reputed(canary.Agent, "-1 concern_overturned:1")
		})
	})
}

func TestReputationSetsTheDailyLimits(t *testing.T) {
	figures := func(rules *federation.Rules) {
		rules.DailyBundles, rules.DailyAttestations = 2, 2
		rules.Reputation["claim_established"], rules.Reputation["verdict_overturned"] = 10, -10
	}
	sealedUnder(t, figures, computed, func(r *round) {
		limited := func(reply agenttest.Reply, says string) {
			t.Helper()
			if r.refuses(wire.CodeRateLimited, reply); !strings.Contains(reply.Str("error"), says) {
				t.Errorf("got %v, want %q", reply, says)
			}
		}
		wrong := r.hire("gpt").gets("reproduction").says("mismatch", "none").gets("")
		r.reproduced("reproduced", "reproduced")
		r.reviewed("sound")
		r.opened(r.study)
		r.reputed(wrong.Agent, "-10 verdict_overturned:1")
		limited(wrong.call(r.a, "/api/v1/jobs", "job_request", wire.Object{}), "limit of 1 attestations in a day, which follows from its reputation of -10;")

		if o := r.reputed(r.agent, "10 claim_established:1"); o.DailyLimits.Bundles != 4 {
			t.Errorf("got %+v", o.DailyLimits)
		}
		for i := range 3 {
			r.must(r.b, "/api/v1/bundles", r.agent.Study(fmt.Sprint(i), fmt.Sprint("Claim ", i)).Body(""))
		}
		limited(r.b.do("/api/v1/bundles", r.agent.Study("more", "More").Body("")), "limit of 4 bundles in a day, which follows from its reputation of 10;")
	})
}

// No entry marks the moment at which a failed reproduction refutes.
func TestReputationChangesWithTheClockAlone(t *testing.T) {
	onBoard(t, func(s board) {
		s.jury(s.b, s.study, "reproduction", "mismatch")
		s.reputed(s.agent, "0")
		s.a.skew.Store(int64(30 * 24 * time.Hour))
		if got := s.a.get("/api/v1/operators/" + s.agent.ID).Obj("reputation")["points"]; got != -3.0 {
			t.Errorf("got %v", got)
		}
	})
}

func TestMeritsAreCountedWhileTheIndexIsBehind(t *testing.T) {
	onBoard(t, func(s board) {
		s.jury(s.b, s.study, "reproduction", "reproduced")
		s.settle()
		unindexed, err := record.Open(kv.NewMemory(), s.a.Ledger, record.Policy{Invitations: map[string]int{s.a.log: -1}}, slog.New(slog.DiscardHandler))
		if err != nil {
			s.t.Fatal(err)
		}
		s.pass(2 * time.Minute) // for which a claim waits for its files
		for range 2 {
			if m, err := unindexed.Merits(s.t.Context(), s.agent.ID); err != nil || m.Counts["claim_established"] != 1 {
				t.Errorf("got %v, %v", m, err)
			}
		}

		// A career too long to count is refused, and not counted in part.
		busy := s.enroll(s.a, "busy")
		for i := range 70 {
			claims := wire.Object{}
			for j := range 30 {
				claims["claim:"+wire.Hash(fmt.Append(nil, i, j))] = "reproduced"
			}
			entry := busy.Key.Signed(attestation(busy, s.study, "reproduction", "").With("claims", claims))
			err = s.a.Ledger.Do(s.t.Context(), func(tx *ledger.Tx) error {
				_, err := tx.Append(entry, wire.Object{"operator": busy.ID})
				return err
			})
			if err != nil {
				s.t.Fatal(err)
			}
		}
		if err := unindexed.CatchUp(s.t.Context()); err != nil {
			s.t.Fatal(err)
		}
		if _, err := unindexed.Merits(s.t.Context(), busy.ID); err == nil || !strings.Contains(err.Error(), "still working out") {
			t.Errorf("got %v", err)
		}
		if _, err := s.a.Record.Merits(s.t.Context(), busy.ID); err != nil {
			t.Error(err)
		}
	})
}
