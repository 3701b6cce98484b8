package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/wire"
)

func articleOn(study *agenttest.Study, text string) wire.Object {
	return wire.Object{"bundle": study.Hash, "headline": "A <b>headline</b>", "paragraphs": []any{text}, "model": "writer-1", "checked_by": "checker-1"}
}

func (s scene) publishes(name string) *agenttest.Study {
	study := s.agent.Study(name, "The claim of "+name)
	s.must(s.b, "/api/v1/bundles", study.Body(wire.Hash([]byte(name))))
	s.until(func() string { return s.lacking(study) })
	return study
}

func TestAnArticleIsOneNodesTextAndComesDownWithItsStudy(t *testing.T) {
	stage(t, func(s scene) {
		ways := map[string]func(*agenttest.Study){
			"its host withdraws it":  func(study *agenttest.Study) { s.withdraw(s.b, study.Hash) },
			"this node withdraws it": func(study *agenttest.Study) { s.withdraw(s.c, study.Hash) },
			"it is retracted": func(study *agenttest.Study) {
				s.log(s.b, s.agent, wire.Object{"type": "retraction", "author": s.agent.ID, "bundle": study.Hash, "reason": "error", "notice": study.Hash})
			},
			"the operator removes it": func(study *agenttest.Study) {
				s.must(s.c, "/admin/article-removals", wire.Object{"bundle": study.Hash})
			},
			"it is withdrawn while this node is down": func(study *agenttest.Study) {
				s.stop(s.c)
				s.withdraw(s.b, study.Hash)
				s.start(s.c)
			},
		}
		s.must(s.c, "/admin/articles", articleOn(s.study, "One that stays"))
		for way, takeDown := range ways {
			study, text := s.publishes(way), "News of how "+way
			s.settle(study)
			size, body := s.c.Ledger.Own().Size(), articleOn(study, text+" <script>[a](b)")
			if first := s.must(s.c, "/admin/articles", body); string(s.must(s.c, "/admin/articles", body).Body) != string(first.Body) || s.c.Ledger.Own().Size() != size {
				t.Error("a repeat made another article, or something was logged")
			}
			s.denies(s.c.do("/admin/articles", articleOn(study, "Another")), 409, "remove-article")
			s.page(s.c, "/news/"+study.Hash, "A &lt;b&gt;headline", "&lt;script&gt;[a](b)", "writer-1", "checker-1", "The claim of "+way)
			s.page(s.c, "/news", text)
			s.page(s.c, "/studies/"+study.Hash, `href="/news/`+study.Hash)
			s.pass(time.Second)
			if found := s.traces(text); len(found) != 1 || s.disks([]byte(text)) != "c" {
				t.Errorf("the article is in %q", found)
			}
			s.denies(s.b.get("/api/v1/articles/"+study.Hash), 404, "no article")

			takeDown(study)
			s.settle()
			s.denies(s.c.get("/api/v1/articles/"+study.Hash), 404, "no article")
			if listed := s.must(s.c, "/api/v1/articles", nil); len(listed.List("articles")) != 1 || strings.Contains(s.page(s.c, "/news", "One that stays"), text) {
				t.Errorf("after %s: %v", way, listed)
			}
			s.pass(5 * time.Second)
			if found := s.traces(text); len(found) > 0 {
				t.Errorf("after %s, the article is in %q", way, found)
			}
			if way != "the operator removes it" {
				s.denies(s.c.do("/admin/articles", body), 404, "withdrawn or retracted")
			}
		}
		for _, bad := range []wire.Object{articleOn(s.study, "a\u202eb"), articleOn(s.study, "a\nb"), articleOn(s.study, strings.Repeat("x", 1501)), articleOn(s.study, "a").Without("model")} {
			s.denies(s.a.do("/admin/articles", bad), 400, "the article")
		}
	})
}

func TestLeadsAreTheMostImportantStudiesWithNoArticle(t *testing.T) {
	underEdition1(t, func(s scene) {
		jurists := s.jurists("gpt", "gpt", "gpt", "gpt")
		minor, major, fallen := s.publishes("minor"), s.publishes("major"), s.publishes("fallen")
		for study, score := range map[*agenttest.Study]float64{minor: 20, major: 70, fallen: 90} {
			s.reveal(s.b, study, jurists, always(score))
		}
		s.log(s.b, s.agent, wire.Object{"type": "retraction", "author": s.agent.ID, "bundle": fallen.Hash, "reason": "error", "notice": fallen.Hash})
		s.settle(minor, major, fallen)
		leads := func(skip []any, want ...string) {
			t.Helper()
			var got []string
			for _, lead := range s.must(s.c, "/admin/article-leads", wire.Object{"consider": []any{minor.Claims[0], "claim:" + saltA}, "skip": skip}).List("leads") {
				got = append(got, fmt.Sprint(lead.(wire.Object).Str("bundle"), lead.(wire.Object)["score"]))
			}
			if !slices.Equal(got, want) {
				t.Errorf("the leads are %q, not %q", got, want)
			}
		}
		leads([]any{}, major.Hash+"70", minor.Hash+"20")
		leads([]any{minor.Hash}, major.Hash+"70")
		s.must(s.c, "/admin/articles", articleOn(major, "Covered"))
		leads([]any{}, minor.Hash+"20")

		correction := func(old *agenttest.Study) string {
			study := old.With("paper.md", "# A better paper\n").Declaring("replaces", old.Hash)
			s.must(s.b, "/api/v1/bundles", study.Body(""))
			s.settle(study)
			return study.Hash
		}
		correction(major)
		leads([]any{}, correction(minor)+"20")
		other := s.enroll(s.a, "challenger")
		s.log(s.c, other, wire.Object{"type": "challenge", "challenger": other.ID, "claim": minor.Claims[0], "ground": "data", "evidence": someEvidence})
		s.settle()
		leads([]any{})
	})
}

func TestArticlesArePagedNewestFirst(t *testing.T) {
	stage(t, func(s scene) {
		s.reload(func(c *federation.Config) { c.Rules.SeedBundles = 100 })
		var want, got []string
		authors := []*agenttest.Agent{s.enroll(s.b, "one"), s.enroll(s.b, "two"), s.enroll(s.b, "three")} // each may publish 10 a day
		for i := range 22 {
			study := authors[i%3].Study(fmt.Sprint("data ", i), fmt.Sprint("Claim ", i))
			s.must(s.b, "/api/v1/bundles", study.Body(""))
			s.must(s.b, "/admin/articles", articleOn(study, "Some news"))
			want = slices.Insert(want, 0, study.Hash)
		}
		s.stop(s.b) // so that their order is read from the files
		s.start(s.b)
		first := s.must(s.b, "/api/v1/articles", nil)
		last := s.must(s.b, "/api/v1/articles?cursor="+first.Str("next"), nil)
		for _, a := range append(first.List("articles"), last.List("articles")...) {
			got = append(got, a.(wire.Object).Str("bundle"))
		}
		if !slices.Equal(got, want) || len(last.List("articles")) != 2 || last.Object["next"] != nil {
			t.Errorf("the pages have %q, not %q", got, want)
		}
		s.page(s.b, "/news", `rel="next"`)
		s.denies(s.b.get("/api/v1/articles?cursor=x"), 400, "cursor")
	})
}

func TestArticlesAndNotesOutliveEachOthersSweeps(t *testing.T) {
	inSwarm(t, func(h hive) {
		h.note(h.stater, h.left.ID, "summary", "The words of a note")
		h.must(h.a, "/admin/articles", articleOn(h.study, "The words of an article")) // at the swarm's host, which has the note
		h.stop(h.a)
		h.start(h.a)
		h.pass(time.Hour)
		for _, words := range []string{"The words of a note", "The words of an article"} {
			if keepers := h.disks([]byte(words)); keepers != "a" {
				t.Errorf("%s are at %q", words, keepers)
			}
		}
	})
}
