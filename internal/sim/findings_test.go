package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/wire"
)

var someEvidence = wire.Digest(wire.Object{})

func (s board) compares(m *machine, by *agenttest.Agent, study, earlier *agenttest.Study, verdict string) {
	s.t.Helper()
	s.log(m, by, wire.Object{
		"type": "duplicate_check", "checker": by.ID, "bundle": study.Hash, "evidence": someEvidence,
		"pairs": []any{wire.Object{"claim": study.Claims[0], "earlier": earlier.Claims[0], "verdict": verdict}},
	})
}

func (s board) cites(m *machine, by *agenttest.Agent, study *agenttest.Study, verdict string) {
	s.t.Helper()
	s.log(m, by, wire.Object{
		"type": "citation_check", "checker": by.ID, "bundle": study.Hash, "evidence": someEvidence,
		"citations": wire.Object{"pmid:1": "could_not_access", "pmid:2": verdict},
	})
}

func TestCandidatesFollowTheFiles(t *testing.T) {
	onBoard(t, func(s board) {
		const statement = "Caffeine improves the running endurance of trained adult mice"
		exact := s.publishes(s.b, s.agent.Study("exact", "An unrelated claim about the orbits of distant comets", statement))
		near := s.publishes(s.c, s.agent.Study("near", "In trained mice, caffeine improved endurance when running uphill"))
		s.publishes(s.c, s.agent.Study("copy", statement))
		finds := func(m *machine, most int, want ...string) {
			t.Helper()
			if got, err := m.Record.Candidates(statement, most); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s finds %v, %v; want %v", m.name, got, err, want)
			}
		}
		finds(s.a, 5, exact.Claims[1], near.Claims[0])
		finds(s.a, 1, exact.Claims[1])
		s.checkRebuild(s.a, s.agree(routes(exact, near)))
		s.until(func() string { return s.lacking(exact) + s.lacking(near) })
		finds(s.a, 5, exact.Claims[1], near.Claims[0])

		s.withdraw(s.c, near.Hash)
		s.until(func() string { return s.holding(near) })
		for _, m := range s.machines {
			finds(m, 5, exact.Claims[1])
			_ = m.record.Scan("", "", func(key string, value []byte) bool {
				indexed := strings.HasPrefix(key, "p/") || strings.HasPrefix(key, "stems/")
				if indexed && strings.Contains(key+string(value), wire.Scope(near.Hash)[:16]) || strings.Contains(key+string(value), "affein") {
					t.Errorf("%s has the row %q", m.name, key)
				}
				return true
			})
		}
	})
}

func TestRestatementJoinsTheEarlierCluster(t *testing.T) {
	onBoard(t, func(s board) {
		one, two, other := s.enroll(s.a, "one"), s.enroll(s.a, "two"), s.enroll(s.c, "other")
		second, third, bridge := s.publishes(s.c, other.Study("2", "Second")), s.publishes(s.c, other.Study("3", "Third")), s.publishes(s.a, other.Study("4", "Fourth"))
		is := func(study *agenttest.Study, want ...*agenttest.Study) wire.Object {
			t.Helper()
			var ids []string
			for _, member := range want {
				ids = append(ids, member.Claims[0])
			}
			cluster := s.shows(study, "published").Obj("cluster")
			if !slices.Equal(cluster.Strs("claims"), ids) || cluster.Str("first") != ids[0] || cluster["settled"] != true {
				t.Errorf("got %v, want %v", cluster, ids)
			}
			return cluster
		}
		s.compares(s.c, other, second, s.study, "restates") // its own author
		s.compares(s.a, one, second, s.study, "restates")   // not at its host
		s.compares(s.b, one, s.study, second, "restates")   // which came later
		is(second, second)
		is(s.study, s.study)

		s.compares(s.a, one, bridge, second, "restates")
		s.compares(s.a, two, bridge, third, "restates")
		is(third, third) // a later claim cannot join two clusters
		is(second, second, bridge)

		s.compares(s.c, one, second, s.study, "could_not_judge")
		s.compares(s.c, one, second, s.study, "restates")
		is(s.study, s.study, second, bridge)
		cluster := is(second, s.study, second, bridge)
		if cluster.Str("restates") != s.study.Claims[0] || !slices.Equal(membersOf(cluster.List("checks"), "evidence"), []string{someEvidence}) {
			t.Errorf("got %v", cluster)
		}
		s.checkRebuild(s.b, s.agree(routes(s.study, second, third, bridge)))
		s.compares(s.c, two, second, s.study, "distinct")
		is(bridge, second, bridge)
	})
}

func TestChecksPromptACorrection(t *testing.T) {
	onBoard(t, func(s board) {
		one, other := s.enroll(s.a, "one"), s.enroll(s.c, "other")
		for name, c := range map[string]struct {
			act  func(study *agenttest.Study)
			want bool
		}{
			"reproduced":  {func(study *agenttest.Study) { s.jury(s.b, study, "reproduction", "reproduced") }, false},
			"mismatch":    {func(study *agenttest.Study) { s.log(s.b, one, attestation(one, study, "reproduction", "mismatch")) }, true},
			"not at host": {func(study *agenttest.Study) { s.jury(s.c, study, "proof_check", "failed") }, false},
			"own":         {func(study *agenttest.Study) { s.cites(s.b, s.agent, study, "does_not_support") }, false},
			"partly":      {func(study *agenttest.Study) { s.cites(s.b, one, study, "partly_supports") }, false},
			"unsupported": {func(study *agenttest.Study) { s.cites(s.b, one, study, "does_not_support") }, true},
			"not replicated": {func(study *agenttest.Study) {
				s.jury(s.c, s.resting(other, "again", "replication", study), "replication_match", "mismatched")
			}, true},
			"challenged": {func(study *agenttest.Study) {
				s.log(s.c, other, wire.Object{"type": "challenge", "challenger": other.ID, "claim": study.Claims[0], "ground": "data", "evidence": someEvidence})
			}, true},
		} {
			study := s.publishes(s.b, s.agent.Study(name, name))
			c.act(study)
			s.settle(study)
			b, _ := s.a.Record.Bundle(study.Hash)
			if got, err := s.a.Record.Prompted(b); got != c.want || err != nil {
				t.Errorf("%s: got %v, %v", name, got, err)
			}
		}
	})
}

func TestViewsLeadToEveryReport(t *testing.T) {
	onBoard(t, func(s board) {
		bundle, claim := "/api/v1/bundles/"+s.study.Hash, "/api/v1/claims/"+s.study.Claims[0]
		if b, c := s.a.get(bundle), s.a.get(claim); b.List("addenda") == nil || b.List("citation_checks") == nil || c.Obj("cluster").List("checks") == nil {
			t.Errorf("a list is null in %v or %v", b, c)
		}
		one, other := s.enroll(s.a, "one"), s.enroll(s.c, "other")
		s.cites(s.c, one, s.study, "does_not_support") // not at its host
		s.cites(s.b, one, s.study, "could_not_access") // no vote
		s.cites(s.b, one, s.study, "supports")
		s.cites(s.b, one, s.study, "does_not_support") // its second
		s.log(s.b, one, attestation(one, s.study, "reproduction", "reproduced"))
		index := s.log(s.c, other, wire.Object{"type": "challenge", "challenger": other.ID, "claim": s.study.Claims[0], "ground": "data", "evidence": wire.Digest("its case")})
		s.log(s.c, one, wire.Object{"type": "challenge_review", "reviewer": one.ID, "challenge": float64(index), "bundle": s.study.Hash, "verdict": "rejected", "evidence": wire.Digest("its review")})
		view := s.shows(s.study, "published contested")
		got := slices.Concat(membersOf(view.List("verdicts"), "evidence"), membersOf(view.List("challenges"), "evidence"),
			membersOf(view.List("challenges")[0].(wire.Object).List("reviews"), "evidence"))
		if !slices.Equal(got, []string{someEvidence, wire.Digest("its case"), wire.Digest("its review")}) {
			t.Errorf("got %v", got)
		}
		if checks := s.a.get(bundle).List("citation_checks"); len(checks) != 1 || checks[0].(wire.Object).Obj("citations").Str("pmid:2") != "supports" {
			t.Errorf("got %v", checks)
		}
	})
}

func TestVerdictsHoldUpUntilOverturned(t *testing.T) {
	onBoard(t, func(s board) {
		one, other := s.enroll(s.a, "one"), s.enroll(s.c, "other")
		holds := func(by *agenttest.Agent, most, want int) {
			t.Helper()
			s.settle()
			if got, err := s.c.Record.HeldUp(by.ID, most, time.Now()); got != want || err != nil {
				t.Errorf("got %d, %v; want %d", got, err, want)
			}
		}
		s.log(s.b, one, attestation(one, s.study, "reproduction", "reproduced"))
		holds(one, 9, 0)
		s.jury(s.b, s.study, "reproduction", "reproduced") // in which its second verdict is no vote
		s.jury(s.c, s.study, "proof_check", "passed")      // and these are not at the host
		holds(one, 9, 1)
		s.jury(s.b, s.publishes(s.b, s.agent.Study("wrong", "A wrong claim")), "reproduction", "mismatch")
		holds(one, 9, 2)
		holds(one, 1, 1)

		index := s.log(s.c, other, wire.Object{"type": "challenge", "challenger": other.ID, "claim": s.study.Claims[0], "ground": "data", "evidence": someEvidence})
		var panelist *agenttest.Agent
		for _, name := range []string{"three", "four"} {
			panelist = s.enroll(s.a, name)
			s.log(s.c, panelist, wire.Object{"type": "challenge_review", "reviewer": panelist.ID, "challenge": float64(index), "bundle": s.study.Hash, "verdict": "upheld", "evidence": someEvidence})
		}
		holds(one, 9, 1)
		holds(panelist, 9, 1)
	})
}
