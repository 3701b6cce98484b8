package sim

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A follower reads one machine's feed for a whole story, through its crashes and rebuilds.
type follower struct {
	cursor string
	seen   map[string]wire.Object
}

func (f *follower) drain(w *world, m *machine) {
	if f.seen == nil {
		f.cursor, f.seen = "start", map[string]wire.Object{}
	}
	for more := true; more; {
		page := w.must(m, "/api/v1/claims?limit=7&cursor="+f.cursor, nil)
		for _, item := range page.List("claims") {
			f.seen[item.(wire.Object).Str("claim_id")] = item.(wire.Object)
		}
		f.cursor, more = page.Str("cursor"), page.Object["more"] == true
	}
}

// found returns every match, newest first.
func (w *world) found(m *machine, query string) (ids []string) {
	w.t.Helper()
	for before := ""; ; {
		page := w.must(m, "/api/v1/claims?limit=9&"+query+"&before="+before, nil)
		for _, item := range page.List("claims") {
			ids = append(ids, item.(wire.Object).Str("claim_id"))
		}
		if before = page.Str("before"); before == "" {
			return ids
		}
	}
}

// checkIndex holds a machine's feed and search against its claims, as they are computed when read.
func (w *world) checkIndex(m *machine, paths []string) {
	w.t.Helper()
	m.follower.drain(w, m)
	listed := w.found(m, "")
	for _, path := range paths {
		id, isClaim := strings.CutPrefix(path, "/api/v1/claims/")
		if !isClaim {
			continue
		}
		claim := m.get(path)
		if !claim.OK() && slices.Contains(listed, id) {
			w.t.Errorf("%s lists %s, which is %v", m.name, id, claim)
		}
		if !claim.OK() || claim.Obj("claim") == nil && claim.Str("files_state") != "withdrawn" && !slices.Contains(listed, id) {
			continue // it has a minute to get its files
		}
		seen := m.follower.seen[id]
		if !slices.Contains(listed, id) || !slices.Equal(seen.Strs("statuses"), claim.Strs("statuses")) ||
			seen.Str("author") != claim.Str("author") || seen.Str("statement") != claim.Obj("claim").Str("statement") {
			w.t.Errorf("the feed of %s last gave %v, but the claim is %v by %s", m.name, seen, claim.Strs("statuses"), claim.Str("author"))
		}
	}
}

func (s scene) finds(query string, want ...string) {
	s.t.Helper()
	slices.Sort(want)
	for _, m := range s.up() {
		if got := s.found(m, query); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
			s.t.Errorf("%q at %s finds %v, want %v", query, m.name, got, want)
		}
	}
}

func TestSearchCombinesWordsAndFilters(t *testing.T) {
	stage(t, func(s scene) {
		other := s.enroll(s.c, "other")
		study := other.Study("words", "Schrödinger's cats were running", "量子力学の観測問題", "The cat has 3.14 lives")
		study = study.With("paper.md", "# Feline metrology\n\n## Summary\n\nText.\n")
		study = study.With("manifest.json", strings.Replace(string(study.Content["manifest.json"]), "testing", "physics", 1))
		s.must(s.c, "/api/v1/bundles", study.Body(""))
		if got := s.found(s.c, "q=feline"); len(got) != 3 {
			t.Errorf("its host finds %v at once", got)
		}
		child := s.resting(other, "A cat replication", "replication", s.study)
		s.jury(s.b, s.study, "reproduction", "reproduced")
		s.settle(study, child)
		cats, quantum, pi := study.Claims[0], study.Claims[1], study.Claims[2]
		q := func(words string) string { return "q=" + url.QueryEscape(words) }
		s.finds(q("SCHRODINGER runs"), cats)
		s.finds(q("of the cats"), cats, pi, child.Claims[0])
		s.finds(q("力学"), quantum)
		s.finds(q("力"), quantum)
		s.finds(q("学力"))
		s.finds(q("3.14"), pi)
		s.finds(q("cat dog"))
		s.finds("q=cat&field=physics&type=theoretical&status=published&author="+other.ID, cats, pi)
		s.finds("q=&field=&type=replication", child.Claims[0])
		s.finds("depends_on="+s.study.Claims[0], child.Claims[0])
		s.finds("status=reproduced&status=published", s.study.Claims[0])
		s.finds("status=reproduced&author=" + other.ID)

		s.must(s.c, "/admin/withdrawals", wire.Object{"bundle": study.Hash, "reason": "unlawful"})
		s.settle(study)
		s.finds("q=feline")
		s.finds("status=unavailable", study.Claims...)
		if page := s.must(s.a, "/api/v1/claims", nil); strings.Contains(string(page.Body), "Feline") {
			t.Errorf("withdrawn text is in %s", page.Body)
		}
	})
}

func TestALongStatementIsFoundByItsStartAndItsTitle(t *testing.T) {
	stage(t, func(s scene) {
		statement := []rune("黑體")
		for r := '一'; len(statement) < 400; r++ {
			statement = append(statement, r)
		}
		study := s.agent.Study("long", string(statement)).With("paper.md", "# Radiation\n\n## Summary\n\nText.\n")
		s.must(s.a, "/api/v1/bundles", study.Body(""))
		s.settle(study)
		s.finds("q=radiation", study.Claims[0])
		s.finds("q="+url.QueryEscape("黑體"), study.Claims[0])
	})
}

func TestAPeersBundleCannotSwellTheIndexOrAResult(t *testing.T) {
	stage(t, func(s scene) {
		fields := []any{strings.Repeat("x", 9000)}
		for i := range 5000 {
			fields = append(fields, fmt.Sprint("f", i))
		}
		study := agenttest.New("wide").Study("wide", "A wide claim").With("paper.md", "# "+strings.Repeat("long ", 9000)+"\n")
		manifest, _ := wire.ParseObject(study.Content["manifest.json"])
		study = study.With("manifest.json", string(wire.Canonical(manifest.With("fields", fields))))
		s.offer(study)
		s.rogue.Publish(study, saltA)
		s.settle(study)
		s.until(func() string { return s.lacking(study) })
		s.finds("field=f0", study.Claims[0])
		s.finds("field=f4999")
		if page := s.must(s.a, "/api/v1/claims?q=wide", nil); len(page.List("claims")) != 1 || len(page.Body) > 4000 {
			t.Errorf("the page has %d bytes: %v", len(page.Body), page)
		}
	})
}

func TestSearchFollowsTheClock(t *testing.T) {
	stage(t, func(s scene) {
		s.jury(s.b, s.study, "reproduction", "mismatch")
		s.settle()
		s.finds("status=refuted")
		for _, m := range s.up() { // only the clock is skewed, so that a month costs nothing
			s.stop(m)
			m.skew.Store(int64(rules.AppealWindow - time.Minute))
			s.start(m)
		}
		s.pass(time.Second)
		s.finds("status=refuted")
		s.pass(time.Minute)
		s.finds("status=refuted", s.study.Claims[0])
	})
}

func TestFeedWaitsAndMissesNoLateArrival(t *testing.T) {
	stage(t, func(s scene) {
		author := s.enroll(s.c, "other")
		s.settle()
		s.split(s.c)
		late, early := author.Study("late", "A match that was published first"), s.study.Author.Study("early", "A match that arrives first")
		s.must(s.c, "/api/v1/bundles", late.Body(""))
		s.pass(time.Minute)

		cursor := s.must(s.a, "/api/v1/claims?q=match", nil).Str("cursor")
		next := func(cause func()) []any {
			answered := make(chan agenttest.Reply)
			go func() { answered <- s.a.get("/api/v1/claims?q=match&wait=60&cursor=" + cursor) }()
			s.pass(time.Second)
			cause()
			page := <-answered
			cursor = page.Str("cursor")
			return page.List("claims")
		}
		is := func(got []any, want *agenttest.Study) {
			if len(got) != 1 || got[0].(wire.Object).Str("claim_id") != want.Claims[0] || got[0].(wire.Object).Str("statement") == "" {
				t.Fatalf("got %v", got)
			}
		}
		is(next(func() {
			s.must(s.a, "/api/v1/bundles", s.study.Author.Study("other", "Something else").Body(""))
			s.pass(time.Second)
			s.must(s.a, "/api/v1/bundles", early.Body(""))
		}), early)
		is(next(func() { s.split() }), late)
		if got := next(func() {}); len(got) != 0 {
			t.Errorf("an idle feed gave %v", got)
		}

		// Another node's numbers mean nothing, and nor do those of a record that is gone.
		s.stop(s.a)
		s.a.record = kv.NewMemory()
		s.start(s.a)
		s.settle(late, early)
		for _, m := range []*machine{s.a, s.b} {
			if page := s.must(m, "/api/v1/claims?q=match&cursor="+cursor, nil); page.Object["restarted"] != true || len(page.List("claims")) != 2 {
				t.Errorf("%s gave %v", m.name, page)
			}
		}
	})
}

func TestFeedSurvivesALostEndOfTheRecord(t *testing.T) {
	stage(t, func(s scene) {
		s.settle()
		kept := map[string][]byte{}
		_ = s.a.record.Scan("", "", func(key string, value []byte) bool { kept[key] = value; return true })
		for i := range 3 {
			s.must(s.a, "/api/v1/bundles", s.study.Author.Study(fmt.Sprint(i), fmt.Sprint("Claim ", i)).Body(""))
		}
		cursor := s.must(s.a, "/api/v1/claims", nil).Str("cursor")
		s.stop(s.a)
		s.a.record = kv.NewMemory()
		_ = s.a.record.Commit(kept)
		s.start(s.a)
		s.settle()
		if page := s.must(s.a, "/api/v1/claims?cursor="+cursor, nil); page.Object["restarted"] != false || len(page.List("claims")) != 3 {
			t.Errorf("numbers were given again, and the feed gave %v", page)
		}
	})
}

func TestSearchRefusesWhatItCannotAnswer(t *testing.T) {
	stage(t, func(s scene) {
		var many []string
		for i := range 33 {
			many = append(many, fmt.Sprint(i))
		}
		for query, want := range map[string]string{
			"q=%3F%21": "no letters", "q=a&q=b": "once", "statuses=reviewed": "no parameter", "status=proven": "one of published",
			"type=essay": "one of empirical", "field=Number+Theory": "lowercase", "author=me": `\"op:\"`, "depends_on=C1": `\"claim:\"`,
			"limit=0": "1 to 100", "limit=101": "1 to 100", "limit=x": "1 to 100", "wait=61": "0 to 60", "wait=-1": "0 to 60",
			"cursor=7": "malformed", "before=start": "malformed", "cursor=start&before=x": "not both",
			"q=" + strings.Repeat("a", 1001): "1000 bytes", "q=" + strings.Join(many, "+"): "the most is 32",
		} {
			if reply := s.a.get("/api/v1/claims?" + query); reply.Str("code") != "bad_request" || !strings.Contains(string(reply.Body), want) {
				t.Errorf("%.40s: %v", query, reply)
			}
		}
	})
}
