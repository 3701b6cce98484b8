package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// log puts an operator's entry on an honest member's log, sealed first if its type
// must be, and returns its index.
func (s scene) log(m *machine, by *agenttest.Agent, entry wire.Object) (index uint64) {
	s.t.Helper()
	s.settle()
	entry = by.Key.Signed(entry.With("model_family", "gpt"))
	err := m.Ledger.Do(s.t.Context(), func(tx *ledger.Tx) (err error) {
		leaf := wire.Object{"operator": by.ID}
		if entry.Type() == "challenge_review" {
			sealed, _ := tx.Append(m.Ledger.Sign(wire.Object{"type": "sealed", "commitment": wire.Commitment(wire.Detach(entry), saltA)}), nil)
			leaf["sealed"] = wire.Object{"index": float64(sealed), "salt": saltA}
		}
		index, err = tx.Append(entry, leaf)
		return err
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return index
}

func attestation(by *agenttest.Agent, study *agenttest.Study, job, verdict string) wire.Object {
	return wire.Object{
		"type": "attestation", "job": job, "verifier": by.ID, "bundle": study.Hash, "claims": wire.Object{study.Claims[0]: verdict},
		"evidence": wire.Digest(wire.Object{}), "harness": "test", "model_family": "gpt",
	}
}

// jury has two organizations give a verdict at a member.
func (s scene) jury(m *machine, study *agenttest.Study, job, verdict string) {
	s.t.Helper()
	for _, name := range []string{"one", "two"} {
		verifier := s.enroll(s.a, name)
		s.log(m, verifier, attestation(verifier, study, job, verdict))
	}
}

// shows checks the statuses on which every node agrees, and returns the claim.
func (s scene) shows(study *agenttest.Study, want string) agenttest.Reply {
	s.t.Helper()
	s.settle(study)
	claim := s.must(s.c, "/api/v1/claims/"+study.Claims[0], nil)
	if got := strings.Join(claim.Strs("statuses"), " "); got != want {
		s.t.Errorf("%s is %q, want %q", study.Content["data/notes.txt"], got, want)
	}
	return claim
}

// resting publishes a study whose one claim depends on another's.
func (s scene) resting(by *agenttest.Agent, name, claimType string, on *agenttest.Study) *agenttest.Study {
	study := by.Study(name, name)
	text := strings.Replace(string(study.Content["claims.json"]), `"depends_on":[]`, fmt.Sprintf(`"depends_on":[%q]`, on.Claims[0]), 1)
	study = study.With("claims.json", strings.Replace(text, "theoretical", claimType, 1))
	s.must(s.c, "/api/v1/bundles", study.Body(""))
	return study
}

func TestOnlyVerdictsAtTheAuthorsHostCount(t *testing.T) {
	stage(t, func(s scene) {
		s.jury(s.c, s.study, "reproduction", "mismatch")
		copied := agenttest.New("copier").Study("copied", "The author's claim")
		s.offer(copied)
		s.rogue.Publish(copied, saltA)
		for _, name := range []string{"sock", "puppet"} {
			puppet := agenttest.New(name)
			s.rogue.Claim(puppet)
			for _, study := range []*agenttest.Study{copied, s.study} {
				s.rogue.Append(puppet.Key.Signed(attestation(puppet, study, "reproduction", "mismatch")), wire.Object{"operator": puppet.ID})
			}
		}
		s.rogue.Sign(wire.Object{"type": "retraction", "bundle": s.study.Hash, "reason": "error", "notice": s.study.Hash}, nil)
		s.rogue.Sign(wire.Object{"type": "retraction", "bundle": copied.Hash, "reason": "error", "notice": s.study.Hash}, nil)
		if claim := s.shows(s.study, "published"); len(claim.List("verdicts")) != 0 {
			t.Errorf("got %v", claim.List("verdicts"))
		}
		s.jury(s.b, s.study, "reproduction", "reproduced")
		s.shows(s.study, "published reproduced")

		// A verifier's recovery takes its verdict with it.
		s.must(s.a, "/admin/recoveries", wire.Object{"operator": agenttest.New("two").ID, "key": agenttest.Key("next").Public(), "since": 0.0})
		s.shows(s.study, "published")
	})
}

func TestChallengeAtAThirdNodeRefutesAndMarksDependents(t *testing.T) {
	stage(t, func(s scene) {
		other := s.enroll(s.c, "other")
		child := s.resting(other, "child", "theoretical", s.study)
		grandchild, replication := s.resting(other, "grandchild", "theoretical", child), s.resting(other, "replication", "replication", s.study)
		s.jury(s.c, child, "replication_match", "mismatched") // which is no replication
		s.jury(s.c, replication, "replication_match", "matched")
		s.shows(s.study, "published replicated")

		challenge := s.log(s.c, other, wire.Object{"type": "challenge", "challenger": other.ID, "claim": s.study.Claims[0], "ground": "data", "evidence": wire.Digest(wire.Object{})})
		for i, name := range []string{"one", "two"} {
			s.shows(s.study, "published contested")
			if fallen := s.shows(grandchild, "published").Strs("rests_on_fallen"); len(fallen) > 0 {
				t.Errorf("after %d reviews: %v", i, fallen)
			}
			reviewer := agenttest.New(name)
			s.log(s.c, reviewer, wire.Object{
				"type": "challenge_review", "reviewer": reviewer.ID, "challenge": float64(challenge), "bundle": s.study.Hash, "verdict": "upheld", "evidence": wire.Digest(wire.Object{}),
			})
		}
		s.shows(s.study, "published refuted")
		if fallen := s.shows(grandchild, "published").Strs("rests_on_fallen"); !slices.Equal(fallen, s.study.Claims) {
			t.Errorf("the grandchild rests on %v", fallen)
		}
		s.log(s.a, other, wire.Object{"type": "retraction", "author": other.ID, "bundle": child.Hash, "reason": "error", "notice": child.Hash})
		s.shows(child, "published retracted")
		if fallen := s.shows(grandchild, "published").Strs("rests_on_fallen"); len(fallen) != 2 {
			t.Errorf("the grandchild rests on %v", fallen)
		}
		s.checkRebuild(s.a, s.agree(routes(s.study, child, grandchild, replication)))
	})
}

func TestFailedReproductionRefutesUnlessACorrectionDropsIt(t *testing.T) {
	stage(t, func(s scene) {
		other := s.agent.Study("uncorrected", "Another claim")
		s.must(s.b, "/api/v1/bundles", other.Body(""))
		s.jury(s.b, s.study, "reproduction", "mismatch")
		s.jury(s.b, other, "reproduction", "mismatch")
		correction := s.agent.Study("corrected", "A better claim")
		manifest, _ := wire.ParseObject(correction.Content["manifest.json"])
		correction = correction.With("manifest.json", string(wire.Canonical(manifest.With("replaces", s.study.Hash))))
		s.must(s.c, "/api/v1/bundles", correction.Body(""))
		if claim := s.shows(other, "published"); claim.Str("refuted_at") == "" {
			t.Errorf("no date is shown: %v", claim)
		}
		s.stop(s.machines...)
		s.pass(30 * 24 * time.Hour)
		s.start(s.machines...)
		s.shows(other, "published refuted")
		s.shows(s.study, "published")
		for _, study := range []*agenttest.Study{s.study, correction} {
			if versions := s.a.get("/api/v1/bundles/" + study.Hash).Strs("versions"); !slices.Equal(versions, []string{s.study.Hash, correction.Hash}) {
				t.Errorf("the versions are %v", versions)
			}
		}
	})
}

func TestRepublishingAClaimAndCorrectingThatDropsNothing(t *testing.T) {
	stage(t, func(s scene) {
		s.jury(s.b, s.study, "reproduction", "mismatch")
		decoy := s.study.With("paper.md", "# The same claim again\n")
		s.must(s.b, "/api/v1/bundles", decoy.Body(""))
		s.must(s.b, "/api/v1/bundles", s.agent.Study("corrected", "A better claim").Declaring("replaces", decoy.Hash).Body(""))
		if s.shows(s.study, "published").Str("refuted_at") == "" {
			t.Error("the failure no longer refutes it")
		}
	})
}

func TestWithdrawnFirstVersionHidesNothingOfItsClaim(t *testing.T) {
	stage(t, func(s scene) {
		first := s.agent.Study("child", "child").Computed().Resting(s.study.Claims[0])
		s.must(s.b, "/api/v1/bundles", first.Body(""))
		s.must(s.b, "/api/v1/bundles", first.With("paper.md", "# Again\n").Body(""))
		s.log(s.a, s.agent, wire.Object{"type": "retraction", "author": s.agent.ID, "bundle": s.study.Hash, "reason": "error", "notice": s.study.Hash})
		s.settle(first)
		s.withdraw(s.b, first.Hash)
		s.agree(routes(first))
		if claim := s.c.get("/api/v1/claims/" + first.Claims[0]); len(claim.Strs("rests_on_fallen")) != 1 || !claim.Obj("waiting").Has("reproduced") || claim.Obj("claim") == nil {
			t.Errorf("got %v", claim.Without("priority"))
		}
	})
}

func TestLoneNodeKeepsAWithdrawnBundlesAuthor(t *testing.T) {
	simulate(t, 0, 1, func(w *world) {
		w.config.Members = w.config.Members[:1]
		w.start(w.machines...)
		m := w.machines[0]
		study := w.enroll(m, "author").Study("data", "A claim")
		w.must(m, "/api/v1/bundles", study.Body(""))
		w.must(m, "/admin/withdrawals", wire.Object{"bundle": study.Hash, "reason": "unlawful"})
		w.pass(time.Minute)
		w.must(m, "/api/v1/bundles", w.enroll(m, "copier").Study("other data", "A claim").Body(""))
		if got := m.get("/api/v1/claims/" + study.Claims[0]).Str("author"); got != study.Author.ID {
			t.Errorf("the author is %s", got)
		}
	})
}
