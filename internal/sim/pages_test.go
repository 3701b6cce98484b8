package sim

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/wire"
)

// page returns one of a machine's site, which must say certain things.
func (w *world) page(m *machine, path string, says ...string) string {
	w.t.Helper()
	reply := agenttest.Do(m.Public, path, nil)
	for _, want := range says {
		if !reply.OK() || !strings.Contains(string(reply.Body), want) {
			w.t.Errorf("%s at %s lacks %q: %d %s", path, m.name, want, reply.Status, reply.Body)
		}
	}
	return string(reply.Body)
}

func TestEveryPageFillsInATitle(t *testing.T) {
	stage(t, func(s scene) {
		study := s.agent.Study("titled", "A titled claim").With("paper.md", "# Longer by {{ R9.gain }}, not {{R9.loss}}\n").With("results/R9.json", `{"gain": "<12>"}`)
		s.must(s.b, "/api/v1/bundles", study.Body(""))
		s.settle(study)
		opening := fmt.Sprint("/log/", s.b.log, "/", s.c.get("/api/v1/bundles/"+study.Hash).Uint("index"))
		for _, path := range []string{"/", "/search", "/log", opening, "/operators/" + s.agent.ID, "/claims/" + study.Claims[0], "/studies/" + study.Hash} {
			if page := s.page(s.c, path, "Longer by &lt;12&gt;, not {{R9.loss}}"); strings.Contains(page, "R9.gain") {
				t.Errorf("%s has the placeholder", path)
			}
		}
		for path, shown := range map[string]wire.Object{
			"a bundle": s.c.get("/api/v1/bundles/" + study.Hash).Object,
			"a search": s.c.get("/api/v1/claims?q=titled").List("claims")[0].(wire.Object),
			"a record": s.c.get("/api/v1/operators/" + s.agent.ID + "/record").List("bundles")[0].(wire.Object),
		} {
			if got := shown.Str("title"); got != "Longer by <12>, not {{R9.loss}}" {
				t.Errorf("%s has the title %q", path, got)
			}
		}
	})
}

func TestPagesOfferAPromptAndSayHowToReportAnError(t *testing.T) {
	stage(t, func(s scene) {
		_, prompt, _ := strings.Cut(s.page(s.c, "/studies/"+s.study.Hash), `aria-label="A prompt for an AI chat">`)
		if prompt, _, _ = strings.Cut(prompt, "</textarea>"); !strings.Contains(prompt, "/studies/"+s.study.Hash) || strings.Contains(prompt, "A test study") {
			t.Errorf("the prompt is %q", prompt)
		}
		for _, path := range []string{"/claims/" + s.study.Claims[0], "/llms.txt"} {
			s.page(s.c, path, "what differs and show the evidence", "competence")
		}
	})
}

func TestSearchSaysWhoseCopyItShows(t *testing.T) {
	stage(t, func(s scene) {
		rival := s.enroll(s.c, "rival")
		copied := rival.Study("copied", "The author's claim").With("paper.md", "# The copy\n")
		s.must(s.c, "/api/v1/bundles", copied.Body(""))
		s.settle(copied)
		if page := s.page(s.a, "/search"); strings.Contains(page, rival.ID) {
			t.Error("the rival is named beside the author's own study")
		}
		s.withdraw(s.b, s.study.Hash)
		s.until(func() string { return s.holding(s.study) })
		found := s.must(s.a, "/api/v1/claims", nil).List("claims")[0].(wire.Object)
		if found.Str("author") != s.agent.ID || found.Str("bundle") != copied.Hash || found.Str("bundle_author") != rival.ID {
			t.Errorf("got %v", found)
		}
		link := func(a *agenttest.Agent) string { return `<a href="/operators/` + a.ID }
		s.page(s.a, "/search", "The copy", "a copy by "+link(rival), "first published by "+link(s.agent))
		s.page(s.a, "/", "The copy", `<p class="meta">`+link(rival), "First published by "+link(s.agent))
	})
}

func TestAClaimSaysWhichVerdictsCountAndWhatWasCompared(t *testing.T) {
	stage(t, func(s scene) {
		later, verifier := s.enroll(s.a, "restater").Study("later", "In other words"), s.enroll(s.a, "one")
		s.settle()
		s.must(s.b, "/api/v1/bundles", later.Body(""))
		for _, verdict := range []string{"could_not_run", "reproduced", "mismatch"} {
			s.log(s.b, verifier, attestation(verifier, later, "reproduction", verdict))
		}
		s.log(s.b, verifier, wire.Object{
			"type": "duplicate_check", "checker": verifier.ID, "bundle": later.Hash, "evidence": wire.Digest(wire.Object{}),
			"pairs": []any{wire.Object{"claim": later.Claims[0], "earlier": s.study.Claims[0], "verdict": "distinct"}},
		})
		var uncounted []bool
		for _, v := range s.shows(later, "published").List("verdicts") {
			uncounted = append(uncounted, v.(wire.Object).Has("uncounted"))
		}
		page := s.page(s.c, "/claims/"+later.Claims[0], "It gives no judgment.", "Its organization has one vote",
			`Compared with an earlier claim: <a href="/claims/`+s.study.Claims[0]+`">The author&#39;s claim</a>`)
		s.page(s.c, "/log", `<b>Duplicate check</b></a> <span class="badge plain">distinct</span>`)
		badges := regexp.MustCompile(`>(counts|does not count)<`).FindAllString(page, -1)
		if !slices.Equal(uncounted, []bool{true, false, true}) || !slices.Equal(badges, []string{">does not count<", ">counts<", ">does not count<", ">counts<"}) {
			t.Errorf("the API leaves out %v, and the page has %v", uncounted, badges)
		}
	})
}

func TestAnOperatorsPagesListEachOfItsVerdictsOnce(t *testing.T) {
	stage(t, func(s scene) {
		verifier, other := s.enroll(s.a, "one"), s.enroll(s.a, "two")
		second := s.agent.Study("second", "A second claim")
		s.must(s.c, "/api/v1/bundles", second.Body(""))
		var want []string
		gives := func(m *machine, entry wire.Object) {
			want = append(want, fmt.Sprint(m.log, "/", s.log(m, verifier, entry)))
		}
		for i := range 21 {
			if i%3 == 0 {
				gives(s.c, attestation(verifier, second, "proof_check", "passed"))
			} else {
				gives(s.b, attestation(verifier, s.study, "reproduction", "reproduced"))
			}
		}
		challenge := s.log(s.a, other, wire.Object{"type": "challenge", "challenger": other.ID, "claim": s.study.Claims[0], "ground": "data", "evidence": wire.Digest(wire.Object{})})
		gives(s.a, wire.Object{
			"type": "challenge_review", "reviewer": verifier.ID, "challenge": float64(challenge), "bundle": s.study.Hash, "verdict": "rejected", "evidence": wire.Digest(wire.Object{}),
		})
		citations := wire.Object{"type": "citation_check", "checker": verifier.ID, "bundle": s.study.Hash, "evidence": someEvidence, "citations": wire.Object{"pmid:1": "supports"}}
		gives(s.b, citations)
		gives(s.c, wire.Object{
			"type": "duplicate_check", "checker": verifier.ID, "bundle": second.Hash, "evidence": someEvidence,
			"pairs": []any{wire.Object{"claim": second.Claims[0], "earlier": s.study.Claims[0], "verdict": "distinct"}},
		})
		// Not these: another's, two away from the study's host, and one that a member forged in its name.
		s.log(s.c, verifier, citations)
		s.log(s.b, other, attestation(other, s.study, "reproduction", "mismatch"))
		s.log(s.c, verifier, attestation(verifier, s.study, "reproduction", "mismatch"))
		forged := agenttest.New("puppet").Study("forged", "A forged claim")
		s.offer(forged)
		s.rogue.Publish(forged, saltB)
		thief := s.rogue.Steal(verifier, agenttest.Key("thief"))
		s.rogue.Append(thief.Key.Signed(attestation(thief, forged, "reproduction", "mismatch")), wire.Object{"operator": thief.ID})
		s.settle()

		var got []string
		pages, path := 0, "/operators/"+verifier.ID
		for query := ""; pages == 0 || query != ""; pages++ {
			_, section, _ := strings.Cut(s.page(s.c, path+query, "Verdicts given"), `id="verdicts"`)
			section, _, _ = strings.Cut(section, "</section>")
			for _, match := range regexp.MustCompile(`href="/log/([^"]*)`).FindAllStringSubmatch(section, -1) {
				got = append(got, match[1])
			}
			query = regexp.MustCompile(`\?before=[0-9.]*`).FindString(section)
		}
		if slices.Reverse(want); pages != 2 || !slices.Equal(got, want) {
			t.Errorf("%d pages list\n%v, want\n%v", pages, got, want)
		}
		s.page(s.c, "/operators/"+s.agent.ID, "No verdict to show")
	})
}

func TestAFollowerSaysWhyANoticeHasNoText(t *testing.T) {
	stage(t, func(s scene) {
		s.reload(func(c *federation.Config) { c.Members[1].URL = "https://b.example.org" })
		follower := s.add("f", core.Follower)
		s.start(follower)
		s.log(s.b, s.agent, wire.Object{"type": "retraction", "author": s.agent.ID, "bundle": s.study.Hash, "reason": "error", "notice": s.study.Hash})
		s.settle()
		path := "/studies/" + s.study.Hash
		s.page(follower, path, "<b>Retracted</b>", "only members hold such texts", `Read it at member <a href="https://b.example.org`+path+`">b</a>.`)
		s.page(s.a, path, "The text has not reached this node.")
	})
}
