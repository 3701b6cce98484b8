package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/wire"
)

// joins gives an operator a domain, which outranks its invitation.
func (r *round) joins(a *agenttest.Agent, domain string) {
	r.t.Helper()
	r.pass(time.Second)
	err := r.a.Ledger.Do(r.t.Context(), func(tx *ledger.Tx) error {
		_, err := tx.Append(a.Key.Signed(wire.Object{"type": "identity", "operator": a.ID, "kind": "domain", "domain": domain}), wire.Object{"operator": a.ID, "organization": domain})
		return err
	})
	if err != nil {
		r.t.Fatal(err)
	}
	r.pass(time.Minute)
}

func TestScreensKeepCountingWhenTheirOrganizationsMerge(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		one, two := r.hire("gpt").gets("screen").says("", "none"), r.hire("gpt").gets("screen").says("", "none")
		r.reviewed("sound")
		r.opened(r.study)
		for _, a := range []*agenttest.Agent{one.Agent, two.Agent, r.agent} {
			if r.joins(a, "merged.example"); r.lacking(r.study) != "" {
				r.t.Fatal(r.lacking(r.study))
			}
		}
	})
}

func TestRoundDoesNotOpenOnAScreenThatDoesNotCount(t *testing.T) {
	for name, spoil := range map[string]func(r *round, one, two *worker){
		"both of one organization": func(r *round, one, two *worker) {
			r.joins(one.Agent, "merged.example")
			r.joins(two.Agent, "merged.example")
			one.says("", "none")
			two.says("", "none")
		},
		"disowned": func(r *round, one, two *worker) {
			since := float64(r.a.Ledger.Own().Size())
			r.pass(time.Second)
			one.says("", "none")
			two.says("", "none")
			r.must(r.a, "/admin/recoveries", wire.Object{"operator": two.ID, "key": agenttest.Key("recovered").Public(), "since": since})
			r.agree(nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			paying(t, plain, func(r *round) {
				spoil(r, r.hire("gpt").gets("screen"), r.hire("gpt").gets("screen"))
				r.skip(73 * time.Hour)
				r.hidden()
				r.hire("gpt").gets("screen").says("", "none")
				r.opened(r.study)
				r.has(r.agent, 100-8-1)
			})
		})
	}
}

func TestCopyrightFindingDoesNotStopAPanel(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		one, two := r.hire("gpt").gets("screen"), r.hire("gpt").gets("screen")
		one.says("", "copyright")
		two.says("", "csam")
		r.panel("csam")
		if r.withdrawnOnce(); !strings.HasPrefix(r.holding(r.study), "b holds q-") {
			t.Errorf("it is not in quarantine: %s", r.holding(r.study))
		}
	})
}

func TestPanelThatFindsOnlyCopyrightEnds(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		r.through(r.b, r.study)
		r.must(r.a, "/api/v1/entries", r.hire("gpt").Flag(r.study.Hash, "cyber"))
		r.panel("copyright")
		if r.hire("gpt").gets(""); len(r.entriesOf(r.b, "hazard_flag")) != 1 {
			t.Error("the flag was not revealed")
		}
	})
}

func TestLateAnswerLeavesNothingBehind(t *testing.T) {
	t.Run("a finding", func(t *testing.T) {
		sealedRound(t, plain, func(r *round) {
			late := r.hire("gpt").gets("screen")
			r.pass(61 * time.Minute)
			r.refuses(wire.CodeNoAssignment, late.try("", "copyright"))
			if r.through(r.b, r.study); r.b.get("/api/v1/files/" + wire.Digest(agenttest.Finding)).OK() {
				t.Error("the finding was published with the bundle")
			}
			for name := range r.b.files.Snapshot() {
				if strings.HasSuffix(name, wire.Digest(agenttest.Finding)) {
					t.Errorf("b holds %s", name)
				}
			}
		})
	})
	t.Run("a quarantine", func(t *testing.T) {
		sealedRound(t, plain, func(r *round) {
			r.through(r.b, r.study)
			r.must(r.a, "/api/v1/entries", r.hire("gpt").Flag(r.study.Hash, "csam"))
			r.hire("gpt").gets("hazard_review").says("", "csam")
			late := r.hire("gpt").gets("hazard_review")
			r.pass(time.Hour + time.Millisecond) // before the sweep sees it
			r.refuses(wire.CodeNoAssignment, late.try("", "csam"))
			for name := range r.b.files.Snapshot() {
				if strings.HasPrefix(name, "q-") {
					r.t.Fatalf("b holds %s", name)
				}
			}
		})
	})
}

func TestExpiredJobCanBeHandedBackOnce(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		late := []*worker{r.hire("gpt").gets("screen"), r.hire("gpt").gets("screen")}
		r.pass(61 * time.Minute)
		r.hire("qwen").gets("screen") // which ends both leases
		for _, v := range late {
			release := wire.Object{"job": v.job.Str("job"), "blocked": "chemical"}
			r.refuses(wire.CodeNoAssignment, v.try("", "none"))
			r.refuses(wire.CodeNoAssignment, v.call(r.c, "/api/v1/jobs/release", "job_release", release.Without("job")))
			if reply := v.call(r.c, "/api/v1/jobs/release", "job_release", release); reply.Str("job") != v.job.Str("job") || reply.Str("kind") != "screen" {
				t.Errorf("got %v", reply)
			}
			r.refuses(wire.CodeNoAssignment, v.call(r.c, "/api/v1/jobs/release", "job_release", release))
		}
		r.hire("gpt").gets("") // both reports counted
	})
}

func TestNoMatchIsAskedAgainstAWithdrawnOriginal(t *testing.T) {
	measured := func(s *agenttest.Study) *agenttest.Study { return s.Measured(1) }
	t.Run("none is left", func(t *testing.T) {
		sealedRound(t, measured, func(r *round) {
			r.through(r.b, r.study)
			r.through(r.c, r.enroll(r.a, "replicator").Study("other data", "A").Replicating(r.study.Claims[0]))
			holder := r.hire("gpt").gets("replication_match")
			r.withdraw(r.b, r.study.Hash)
			r.agree(nil)
			r.hire("gpt").gets("")
			if len(holder.gets("replication_match").job.List("replicates")) != 1 {
				t.Errorf("the job that is held became %v", holder.job)
			}
			holder.says("could_not_judge", "")
			r.escrow(0)
		})
	})
	t.Run("a correction has it", func(t *testing.T) {
		sealedRound(t, measured, func(r *round) {
			r.through(r.b, r.study)
			correction := r.study.With("paper.md", "# A better paper\n").Declaring("replaces", r.study.Hash)
			r.through(r.b, correction)
			r.through(r.c, r.enroll(r.a, "replicator").Study("other data", "A").Replicating(r.study.Claims[0]))
			r.withdraw(r.b, r.study.Hash)
			r.agree(nil)
			if got := r.hire("gpt").gets("replication_match").job.List("replicates")[0].(wire.Object); got.Str("original_bundle") != correction.Hash {
				t.Errorf("got %v", got)
			}
		})
	})
}

func TestReviewsAfterAnAppealHaveTwoFamiliesOfTheirOwn(t *testing.T) {
	two := func(s *agenttest.Study) *agenttest.Study { return s.Author.Study("data", "One", "Two").Computed() }
	paying(t, two, func(r *round) {
		r.reproduced("mismatch", "mismatch")
		r.reviewed("sound") // the claim that has nothing to re-run
		r.opened(r.study)
		r.appeal(r.agent)
		r.reproduced("reproduced", "reproduced", "reproduced")
		for range 2 {
			r.hire("gpt").gets("_review").says("sound", "")
		}
		r.hire("gpt").gets("")
		r.hire("qwen").gets("_review").says("sound", "")
	})
}

func TestWithdrawalForRightsLogsTheFindingsDigest(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		r.hire("gpt").gets("screen").says("", "copyright")
		r.skip(7 * 24 * time.Hour)
		r.withdrawnOnce()
		if screens := r.entriesOf(r.b, "hazard_review"); len(screens) != 1 || screens[0].Str("copyright") != wire.Digest(agenttest.Finding) {
			t.Errorf("got %v", screens)
		}
	})
}

func TestCopyrightVerdictIsTakenWhateverTravelsBesideIt(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		v := r.hire("gpt").gets("screen")
		route, body := v.Answer(v.job.Object, "gpt", "", "copyright")
		r.must(r.c, route, body.With("finding", agenttest.Finding.With("source", "Not what was signed")).With("nonce", saltA))
		if view := r.progress(r.study); view.Obj("copyright_finding") != nil {
			t.Errorf("got %v", view)
		}
	})
}

func TestCorrectionCannotMintAnyBounty(t *testing.T) {
	paying(t, plain, func(r *round) {
		r.screened()
		r.reviewed("minor_issues")
		r.opened(r.study)
		r.fund(r.a, r.agent.ID, 1000)
		reply := r.must(r.c, "/api/v1/bundles", r.study.Measured(400).Declaring("replaces", r.study.Hash).Body(""))
		if reply.Str("source") != "correction" || reply.Uint("price")-reply.Uint("paid") != 200 {
			t.Errorf("got %v", reply.Without("receipt"))
		}
	})
}

func TestHostWithoutAURLServesDownloadsThroughTheMemberAsked(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		r.must(r.b, "/api/v1/entries", r.agent.Void(r.sealed.Obj("receipt")))
		large := strings.Repeat("0", bundle.MaxInlineFile+1)
		study := r.study.With("data/large.bin", large)
		uploads := []rounds.Upload{{Digest: study.Files["data/large.bin"], Size: int64(len(large))}}
		if err := r.b.Rounds.Reserve(t.Context(), r.agent.ID, uploads); err != nil {
			r.t.Fatal(err)
		}
		if _, err := r.b.Rounds.Receive(uploads[0].Token, 0, strings.NewReader(large)); err != nil {
			r.t.Fatal(err)
		}
		body := study.Body("")
		r.must(r.b, "/api/v1/bundles", body.With("files", body.Obj("files").Without("data/large.bin")).With("uploads", wire.Object{"data/large.bin": uploads[0].Digest}))
		for _, m := range []*machine{r.a, r.b} {
			job := r.hire("gpt").call(m, "/api/v1/jobs", "job_request", wire.Object{})
			if url := job.Obj("downloads").Obj("data/large.bin").Str("url"); len(m.get(url).Body) != len(large) {
				t.Errorf("%s gave the link %q, and does not serve it", m.name, url)
			}
		}
	})
}

func TestReproductionThatIsGivenUpHoldsUpNoReview(t *testing.T) {
	two := func(s *agenttest.Study) *agenttest.Study { return s.Author.Study("data", "One", "Two").Computed() }
	paying(t, two, func(r *round) {
		for range 32 {
			r.reproduced("could_not_run")
		}
		r.reviewed("sound") // the claim that has nothing to re-run
		r.opened(r.study)
		r.escrow(0)
	})
}
