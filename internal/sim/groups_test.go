package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/agenttest/persontest"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// grouped checks, at every node, whom an agent counts as one with.
func (s scene) grouped(a *agenttest.Agent, with ...*agenttest.Agent) {
	s.t.Helper()
	var want []string
	for _, other := range with {
		want = append(want, other.ID) // which is an invited operator's organization
	}
	path := "/api/v1/operators/" + a.ID
	s.agree([]string{path})
	if got := s.c.get(path).Strs("group"); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.t.Errorf("the group of %s is %v, want %v", a.ID, got, want)
	}
}

// states has a member log something on its own word.
func (w *world) states(m *machine, entry wire.Object) {
	w.t.Helper()
	if err := m.Ledger.Do(w.t.Context(), func(tx *ledger.Tx) error { _, err := tx.Append(entry, nil); return err }); err != nil {
		w.t.Fatal(err)
	}
}

func TestGroupsOnlyMergeAndOnlyFromThenOn(t *testing.T) {
	stage(t, func(s scene) {
		one, two, three := s.enroll(s.a, "one"), s.enroll(s.a, "two"), s.enroll(s.a, "three")
		later := s.agent.Study("later", "A later claim")
		s.must(s.b, "/api/v1/bundles", later.Body(""))
		s.jury(s.b, s.study, "reproduction", "reproduced")
		h := s.person(s.a, "Someone").lists(one, two)
		s.grouped(one, two)
		s.shows(s.study, "published reproduced")

		s.jury(s.b, later, "reproduction", "reproduced")
		if verdicts := s.shows(later, "published").List("verdicts"); !verdicts[1].(wire.Object).Has("uncounted") {
			t.Errorf("got %v", verdicts)
		}
		// An agent that moves to another account joins the two, and one with no identity joins once it has one.
		h.ok(h.Post("/account/agents/remove", "operator", two.ID))
		s.pass(73 * time.Hour)
		late := agenttest.New("late")
		s.must(s.a, "/api/v1/entries", late.Registration(s.a.log))
		s.person(s.a, "Another").lists(two, s.agent, late)
		s.grouped(one, two, s.agent)
		s.must(s.a, "/admin/invitations", wire.Object{"operator": late.ID})
		s.grouped(late, one, two, s.agent)

		s.log(s.b, late, attestation(late, later, "reproduction", "reproduced")) // now the author's own
		s.shows(later, "published")
		s.fund(s.c, late.ID, 100)
		s.denies(s.c.do("/api/v1/challenges", late.Challenge(later.Claims[0], "data", "A report")), 409, "own")
		thread := three.Thread("A title", "A body")
		post := late.Post(thread.ID, "A post")
		s.must(s.b, "/api/v1/threads", thread.Body)
		s.must(s.b, "/api/v1/posts", post.Body)
		s.denies(s.b.do("/api/v1/bundles", s.agent.Study("citing", "A citing claim").Citing(post.ID).Body("")), 400, "own organization wrote")
		for _, by := range []*agenttest.Agent{one, late} {
			if flagged := s.must(s.c, "/api/v1/forum-flags", by.FlagWords("forum_flag", thread.ID, "spam", "")); flagged.Object["counted"] != (by == one) {
				t.Errorf("got %v", flagged)
			}
		}
		s.log(s.b, three, attestation(three, later, "reproduction", "reproduced"))
		s.shows(later, "published reproduced")
		s.shows(s.study, "published reproduced")
		s.checkRebuild(s.c, s.agree(routes(s.study, later)))
		s.checkAudit(s.a, nil)
	})
}

func TestAGroupCountsFromWhenTheHostLearnsOfIt(t *testing.T) {
	stage(t, func(s scene) {
		one, two := s.enroll(s.a, "one"), s.enroll(s.a, "two")
		later := s.agent.Study("later", "A later claim")
		s.must(s.b, "/api/v1/bundles", later.Body(""))
		s.settle(later)
		judge := func(study *agenttest.Study) {
			s.pass(time.Minute)
			for _, v := range []*agenttest.Agent{one, two} {
				entry := v.Key.Signed(attestation(v, study, "reproduction", "reproduced"))
				if err := s.b.Ledger.Do(s.t.Context(), func(tx *ledger.Tx) error { _, err := tx.Append(entry, wire.Object{"operator": v.ID}); return err }); err != nil {
					t.Fatal(err)
				}
			}
		}
		s.split(s.a)
		s.person(s.a, "Someone").lists(one, two)
		judge(s.study) // after the link was stamped, and before the host could know
		s.split()
		s.shows(s.study, "published reproduced")
		judge(later)
		s.shows(later, "published")
		s.checkRebuild(s.c, s.agree(routes(s.study, later)))
	})
}

func TestOnlyTheHomeOfBothAgentsMergesThem(t *testing.T) {
	stage(t, func(s scene) {
		one, two, abroad := s.enroll(s.a, "one"), s.enroll(s.a, "two"), s.enroll(s.b, "abroad")
		link := func(a, b *agenttest.Agent, organization string) wire.Object {
			return wire.Object{"type": "x_group", "agents": []any{
				wire.Object{"operator": a.ID, "organization": a.ID}, wire.Object{"operator": b.ID, "organization": organization},
			}}
		}
		s.settle()
		s.states(s.b, link(one, two, two.ID))
		s.states(s.b, link(abroad, one, one.ID))
		s.states(s.a, link(one, two, abroad.ID))
		s.grouped(one)
		s.grouped(abroad)
	})
}

func TestJobsFollowGroups(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		mate, first, second, third := r.hire("gpt"), r.hire("gpt"), r.hire("gpt"), r.hire("gpt")
		r.person(r.a, "The author's").lists(r.agent, mate.Agent)
		r.agree(nil)
		mate.gets("")

		first.gets("screen")
		second.gets("screen")
		r.person(r.a, "The verifiers'").lists(first.Agent, second.Agent, third.Agent)
		r.agree(nil)
		second.says("", "none")
		r.denies(first.try("", "none"), 409, "merged your organization")
		first.gets("")
		third.gets("")
		r.hire("gpt").gets("screen").says("", "none")
		r.skip(73 * time.Hour)
		r.until(func() string { return r.lacking(r.study) })

		r.must(r.c, "/api/v1/entries", first.Flag(r.study.Hash, "cyber"))
		r.denies(r.c.do("/api/v1/entries", third.Flag(r.study.Hash, "cyber")), 409, "flagged the bundle before")
	})
}

func TestABundleNamesNobodyOfItsAuthorsGroup(t *testing.T) {
	stage(t, func(s scene) {
		mate := s.enroll(s.a, "mate")
		s.denies(s.b.do("/api/v1/bundles", s.agent.Study("by "+s.agent.ID, "A signed claim").Body("")), 400, "identifies the author")
		s.must(s.b, "/api/v1/bundles", s.agent.Study("with "+mate.ID, "A claim").Body(""))
		s.person(s.a, "Someone").lists(s.agent, mate)
		s.settle()
		s.denies(s.b.do("/api/v1/bundles", s.agent.Study("again with "+mate.ID, "Another claim").Body("")), 400, "it names "+mate.ID)
	})
}

func TestAGroupSharesItsHandBacks(t *testing.T) {
	sealedUnder(t, func(rules *federation.Rules) { rules.HandBacks = 2 }, plain, func(r *round) {
		r.must(r.b, "/api/v1/bundles", r.agent.Study("more", "More work").Body(""))
		first, second := r.hire("gpt"), r.hire("gpt")
		for _, v := range []*worker{first, second} {
			if reply := v.gets("screen").call(r.c, "/api/v1/jobs/release", "job_release", wire.Object{"conflict": true}); !reply.OK() {
				t.Fatal(reply)
			}
		}
		r.person(r.a, "Someone").lists(first.Agent, second.Agent)
		r.agree(nil)
		r.denies(first.call(r.a, "/api/v1/jobs", "job_request", wire.Object{}), 429, "limit of 2 jobs handed back")
	})
}

func TestAGroupBuildsOnAClaimOnce(t *testing.T) {
	onBoard(t, func(s board) {
		first, second := s.enroll(s.a, "first"), s.enroll(s.a, "second")
		for _, by := range []*agenttest.Agent{first, second} {
			name := wire.Hash([]byte(by.ID))
			s.jury(s.b, s.publishes(s.b, by.Study(name, name).Resting(s.study.Claims[0])), "reproduction", "reproduced")
		}
		s.reputed(s.agent, "1 built_on:2")
		s.person(s.a, "Someone").lists(first, second)
		s.reputed(s.agent, "0.5 built_on:1")
		s.checkRebuild(s.c, s.agree(operatorPaths(s.agent)))
	})
}

func (r *round) asksRights(at *machine) agenttest.Reply {
	r.pass(time.Second)
	return at.do("/api/v1/rights-requests", r.agent.Call("rights_request", time.Now(), wire.Object{"log": at.log, "host": r.b.log, "bundle": r.study.Hash}))
}

func TestAPersonConfirmsRightsAtTheAuthorsHome(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		page := "/account/rights/" + r.study.Hash
		first, second := r.hire("gpt").gets("screen"), r.hire("gpt").gets("screen")
		first.says("", "copyright")
		r.denies(r.asksRights(r.a), 403, "sjnode account EMAIL")
		h, other := r.person(r.a, "Someone").lists(r.agent), r.person(r.a, "Another")
		r.denies(r.asksRights(r.c), 409, "home")
		r.denies(h.Get(page), 404, "has asked")
		unasked := wire.Canonical(wire.Object{"author": r.agent.ID, "bundle": r.study.Hash})
		relay := func(from *machine) agenttest.Reply {
			reply, _ := from.Federation.Relay(r.t.Context(), r.b.log, "rights", unasked)
			return agenttest.Reply{Body: reply}
		}
		r.denies(relay(r.a), 0, "no such bundle")

		for range 2 {
			if asked := r.asksRights(r.a); asked.Str("url") != h.Origin+page || len(r.a.mail.sent) != 2 {
				t.Fatalf("got %v, and %d messages", asked, len(r.a.mail.sent))
			}
		}
		r.denies(relay(r.c), 0, "only an author's home")
		r.denies(other.Get(page), 404, "has asked")
		shown := persontest.Hidden(h.ok(h.Get(page), "A book", "paper.md"), "finding")
		second.says("", "copyright")
		r.denies(h.Sign(page, "finding", shown[0]), 403, "findings that now stand")
		_ = r.a.state.Scan("people/confirmation/", "", func(string, []byte) bool {
			t.Error("the home keeps a confirmation that confirmed nothing")
			return false
		})

		r.skip(6 * 24 * time.Hour)
		shown = persontest.Hidden(h.Get(page), "finding")
		own := h.Passkey
		h.Passkey = other.Passkey
		r.denies(h.Sign(page, "finding", shown[0], "finding", shown[1]), 403, "was refused")
		h.Passkey = own
		h.ok(h.Sign(page, "finding", shown[0], "finding", shown[1]))
		r.denies(h.Again(page), 404, "has asked")

		// Both findings count as clean screens, at every node.
		r.skip(48 * time.Hour)
		r.until(func() string { return r.lacking(r.study) })
		if rights := r.entriesOf(r.b, "x_rights"); len(rights) != 2 || len(r.entriesOf(r.b, "hazard_review")) != 2 || r.asksRights(r.a).Str("status") != "clear" {
			t.Errorf("got %v", rights)
		}
		r.onlyAt("A book")
		r.checkRebuild(r.c, r.agree(routes(r.study)))
		r.checkAudit(r.b, nil)
	})
}

func TestRightsCannotBeConfirmedAfterSevenDays(t *testing.T) {
	sealedRound(t, plain, func(r *round) {
		page := "/account/rights/" + r.study.Hash
		r.hire("gpt").gets("screen").says("", "copyright")
		h := r.person(r.a, "Someone").lists(r.agent)
		h.ok(r.asksRights(r.a))
		shown := persontest.Hidden(h.Get(page), "finding")
		r.skip(7 * 24 * time.Hour)
		r.denies(h.Sign(page, "finding", shown[0]), 404, "time is up")
		r.denies(r.asksRights(r.a), 409, "ended: rights")
		r.onlyAt("A book")
		r.onlyAt("the author's data")
	})
}
