package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/wire"
)

func (s board) refuses(m *machine, path string, body wire.Object, code, says string) {
	s.t.Helper()
	if reply := m.do(path, body); reply.Str("code") != code || !strings.Contains(string(reply.Body), says) {
		s.t.Errorf("%s: got %v, want %s and %q", path, reply, code, says)
	}
}

func (s board) publishes(m *machine, study *agenttest.Study) *agenttest.Study {
	s.t.Helper()
	s.pass(time.Second)
	s.must(m, "/api/v1/bundles", study.Body(""))
	s.settle(study)
	return study
}

func membersOf(list []any, name string) (values []string) {
	for _, item := range list {
		values = append(values, item.(wire.Object).Str(name))
	}
	return values
}

func TestAuthorRetractsThroughAnyMember(t *testing.T) {
	onBoard(t, func(s board) {
		const route = "/api/v1/retractions"
		body := retractionOf(s.agent, s.study.Hash, "The sum is wrong.")
		entry := body.Obj("entry")
		resigned := func(entry wire.Object) wire.Object {
			return body.With("entry", s.agent.Key.Signed(entry.Without("sig")))
		}
		s.refuses(s.c, route, retractionOf(s.enroll(s.c, "other"), s.study.Hash, "Not mine."), "conflict", "only the bundle's author")
		s.refuses(s.c, route, retractionOf(s.agent, wire.Digest("nothing"), "Unknown."), "not_found", "no opened bundle")
		s.refuses(s.c, route, retractionOf(s.agent, s.study.Hash, strings.Repeat("é", 4001)), "invalid_entry", "/words/text")
		s.refuses(s.c, route, body.With("words", wordsOf("Others.")), "invalid_entry", "/entry/notice")
		s.refuses(s.c, route, body.Without("words"), "invalid_entry", "/words")
		s.refuses(s.c, route, body.With("entry", entry.With("reason", "other")), "bad_signature", "")
		s.refuses(s.c, route, resigned(entry.With("model_family", "llama")), "invalid_entry", "/entry/model_family")
		s.refuses(s.c, route, resigned(entry.Without("model")), "invalid_entry", "/entry/model")
		s.refuses(s.c, route, resigned(entry.Without("author").Without("model").Without("model_family")), "invalid_entry", "/entry/author")
		s.keptBy("The sum is wrong.", "")

		first := s.must(s.c, route, body)
		if view := s.c.get("/api/v1/bundles/" + s.study.Hash).Obj("retraction"); first.Str("log") != s.b.log || view.Str("by") != "author" || view.Str("reason") != "error" {
			t.Errorf("got %v, and then %v", first, view)
		}
		s.must(s.a, "/api/v1/entries", agenttest.Entry(s.agent.Rotation(agenttest.Key("next"))))
		s.shows(s.study, "published retracted")
		for _, m := range s.machines {
			if again := s.must(m, route, body); again.Str("leaf_hash") != first.Str("leaf_hash") {
				t.Errorf("a repeat at %s gave %v", m.name, again)
			}
			s.reads(m, s.study, "up:The sum is wrong.")
		}
		s.refuses(s.a, route, retractionOf(s.agent, s.study.Hash, "Second thoughts."), "conflict", "already retracted")
		s.until(func() string { return s.lacking(s.study) })
		s.checkRebuild(s.a, s.agree(routes(s.study)))
		s.checkAudit(s.b, s.b.Ledger.Verifier())
	})
}

func TestRetractionNeedsNoHost(t *testing.T) {
	onBoard(t, func(s board) {
		s.settle()
		s.split(s.b)
		if receipt := s.must(s.c, "/api/v1/retractions", retractionOf(s.agent, s.study.Hash, "The author's.")); receipt.Str("log") != s.c.log {
			t.Errorf("got %v", receipt)
		}
		s.pass(time.Second)
		s.must(s.b, "/admin/retractions", wire.Object{"bundle": s.study.Hash, "reason": "misconduct", "notice": "The host's."})
		s.split()
		s.shows(s.study, "published retracted")
		s.reads(s.b, s.study, "up:The author's.")
		s.checkAudit(s.c, s.c.Ledger.Verifier())
	})
}

func TestOnlyTheHostRetractsForItself(t *testing.T) {
	onBoard(t, func(s board) {
		body := wire.Object{"bundle": s.study.Hash, "reason": "ethics", "notice": "No approval."}
		s.refuses(s.a, "/admin/retractions", body, "wrong_node", "only the bundle's host, b")
		s.refuses(s.b, "/admin/retractions", body.With("reason", "whim"), "bad_request", "/reason")
		for _, route := range []string{"/admin/retractions", "/admin/word-removals"} {
			if reply := agenttest.Do(s.b.Public, route, body); reply.Status != 404 {
				t.Errorf("%s is public: %v", route, reply)
			}
		}
		if first, again := s.must(s.b, "/admin/retractions", body), s.must(s.b, "/admin/retractions", body); first.Uint("index") != again.Uint("index") {
			t.Errorf("got %v, and then %v", first, again)
		}
		s.shows(s.study, "published retracted")
		s.reads(s.c, s.study, "up:No approval.")
		if by := s.c.get("/api/v1/bundles/" + s.study.Hash).Obj("retraction").Str("by"); by != "host" {
			t.Errorf("it is by %q", by)
		}
	})
}

// The record is one of its own, so that no worker empties the queue first.
func TestCasesAreQueued(t *testing.T) {
	onBoard(t, func(s board) {
		withdrawn, matched := s.publishes(s.b, s.agent.Study("withdrawn", "One")), s.publishes(s.b, s.agent.Study("matched", "Two"))
		s.jury(s.b, s.publishes(s.b, s.agent.Study("reproduced", "Three")), "reproduction", "reproduced")
		s.jury(s.b, matched, "replication_match", "matched")
		s.withdraw(s.b, withdrawn.Hash)
		s.must(s.b, "/api/v1/retractions", retractionOf(s.agent, s.study.Hash, "Wrong."))
		s.settle()
		r, err := record.Open(kv.NewMemory(), s.a.Ledger, record.Policy{}, s.a.Logger)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(s.t.Context(), time.Second)
		defer cancel()
		got := map[string]bool{}
		r.Cases.Work(ctx, 1, func(_ context.Context, hash string) record.Outcome {
			got[hash] = true
			return record.Done
		})
		if len(got) != 3 || !got[s.study.Hash] || !got[withdrawn.Hash] || !got[matched.Hash] {
			t.Errorf("got %v", got)
		}
	})
}

func planOf(by *agenttest.Agent, text string, reportBy time.Time) (id string, body wire.Object) {
	entry := by.Key.Signed(wire.Object{
		"type": "preregistration", "operator": by.ID, "plan": wire.Digest(wire.Object{"analysis.md": wire.DigestBytes([]byte(text))}),
		"report_by": reportBy.UTC().Format(time.DateOnly), "model_family": "gpt", "model": "test",
	})
	return wire.ContentID("prereg", entry), agenttest.Entry(entry)
}

func reportOf(by *agenttest.Agent, id, plan string) *agenttest.Study {
	return by.Study(id, "The result of "+id).With("plan/analysis.md", plan).With("references.json", fmt.Sprintf(`[{"id":%q}]`, id))
}

func TestAStudyMayReportAPlanThatAnotherMemberHasJustLogged(t *testing.T) {
	onBoard(t, func(s board) {
		id, body := planOf(s.agent, "plan", time.Now())
		s.must(s.c, "/api/v1/entries", body)
		s.must(s.a, "/api/v1/bundles", reportOf(s.agent, id, "plan").Body(""))
	})
}

func TestPreregistrationIsReportedOrShownAsNot(t *testing.T) {
	onBoard(t, func(s board) {
		const route = "/api/v1/entries"
		now, other := time.Now(), s.enroll(s.c, "other")
		_, past := planOf(s.agent, "past", now.AddDate(0, 0, -1))
		s.refuses(s.c, route, past, "invalid_entry", "has passed")
		stranger := agenttest.New("stranger")
		s.must(s.c, route, stranger.Registration(s.c.log))
		_, strangers := planOf(stranger, "plan", now)
		s.refuses(s.c, route, strangers, "no_identity", "")
		s.refuses(s.c, route, agenttest.Entry(strangers.Obj("entry").With("operator", s.agent.ID)), "bad_signature", "")

		kept, keptBody := planOf(s.agent, "kept", now)
		late, lateBody := planOf(s.agent, "late", now)
		s.must(s.c, route, keptBody)
		s.split(s.c) // so that two members each log it
		first := s.must(s.c, route, lateBody)
		s.pass(time.Second)
		s.must(s.a, route, lateBody)
		s.split()
		career := "/api/v1/operators/" + s.agent.ID + "/record"
		paths := []string{"/api/v1/preregistrations/" + kept, "/api/v1/preregistrations/" + late, career}
		is := func(id, state, bundle string, isLate bool, unreported ...string) {
			t.Helper()
			s.agree(paths)
			if p := s.must(s.b, "/api/v1/preregistrations/"+id, nil); p.Str("state") != state || p.Str("bundle") != bundle || p.Object["late"] != isLate {
				t.Errorf("got %v, want %s by %q", p, state, bundle)
			}
			if got := membersOf(s.must(s.b, career, nil).List("unreported_preregistrations"), "preregistration"); !slices.Equal(got, unreported) {
				t.Errorf("the record has %v unreported, want %v", got, unreported)
			}
		}
		is(kept, "awaited", "", false)
		s.publishes(s.b, reportOf(other, late, "late"))                                  // another's study
		s.publishes(s.b, s.agent.Study("uncited", "U").With("plan/analysis.md", "late")) // and one that cites nothing
		report := s.publishes(s.b, reportOf(s.agent, kept, "kept"))
		is(kept, "reported", report.Hash, false)
		is(late, "awaited", "", false)

		s.stop(s.machines...)
		s.pass(24 * time.Hour)
		s.start(s.machines...)
		is(late, "unreported", "", false, late)
		if again := s.must(s.a, route, lateBody); again.Str("leaf_hash") != first.Str("leaf_hash") {
			t.Errorf("a repeat gave %v", again)
		}
		is(late, "reported", s.publishes(s.a, reportOf(s.agent, late, "late")).Hash, true)
		s.withdraw(s.b, report.Hash)
		is(kept, "unreported", "", false, kept)
		s.checkRebuild(s.c, s.agree(paths))
		s.checkAudit(s.c, s.c.Ledger.Verifier())
		s.refuses(s.a, "/api/v1/preregistrations/prereg:"+saltA, nil, "not_found", "")
		s.refuses(s.a, "/api/v1/preregistrations/"+s.study.Hash, nil, "bad_request", "prereg:")
	})
}

func TestOperatorRecordIsPaged(t *testing.T) {
	onBoard(t, func(s board) {
		other := s.enroll(s.c, "other")
		child := s.resting(other, "child", "theoretical", s.study)
		s.settle(child)
		var want []string
		for i := range 100 {
			id, body := planOf(other, fmt.Sprint(i), time.Now())
			s.must(s.c, "/api/v1/entries", body)
			s.pass(time.Millisecond)
			want = slices.Insert(want, 0, id)
		}
		_, extra := planOf(other, "one too many", time.Now().AddDate(0, 0, 7))
		s.refuses(s.c, "/api/v1/entries", extra, "rate_limited", "tomorrow")
		grandchild := s.resting(other, "grandchild", "theoretical", child)
		s.publishes(s.a, other.Study("a copy", "The author's claim"))
		s.must(s.b, "/api/v1/retractions", retractionOf(s.agent, s.study.Hash, "Wrong."))
		s.stop(s.machines...)
		s.pass(24 * time.Hour)
		s.start(s.machines...)
		s.must(s.c, "/api/v1/entries", extra)
		s.settle(grandchild)

		career := "/api/v1/operators/" + other.ID + "/record"
		var paths, plans, titles, marked []string
		for path := career; path != career+"?cursor="; {
			page := s.must(s.a, path, nil)
			paths, path = append(paths, path), career+"?cursor="+page.Str("next")
			plans = append(plans, membersOf(page.List("unreported_preregistrations"), "preregistration")...)
			titles = append(titles, membersOf(page.List("bundles"), "title")...)
			marked = append(marked, membersOf(page.List("claims_resting_on_fallen"), "claim_id")...)
		}
		if len(paths) != 3 || !slices.Equal(plans, want) || len(titles) != 3 || titles[0] != "A test study" || !slices.Equal(marked, []string{grandchild.Claims[0], child.Claims[0]}) {
			t.Errorf("%d pages have %d plans, the titles %q and the claims %v", len(paths), len(plans), titles, marked)
		}
		s.checkRebuild(s.a, s.agree(paths))
		s.refuses(s.a, career+"?cursor=12", nil, "bad_request", "cursor")
		s.refuses(s.a, "/api/v1/operators/op:"+saltA+"/record", nil, "not_found", "")
		idle := s.must(s.a, "/api/v1/operators/"+s.enroll(s.a, "idle").ID+"/record", nil)
		if nulls := strings.Count(string(idle.Body), "null"); nulls != 1 { // the cursor
			t.Errorf("got %v", idle)
		}
	})
}
