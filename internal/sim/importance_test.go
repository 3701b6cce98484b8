package sim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// ranked is all that speaks of every rating.
var ranked = []string{"/api/v1/leaderboard?limit=500", "/api/v1/importance-rubric"}

func ratedRound(t *testing.T, shape func(*agenttest.Study) *agenttest.Study, fn func(r *round)) {
	sealedUnder(t, func(rules *federation.Rules) { rules.ImportanceEdition = 1 }, shape, fn)
}

// rate has a new organization give each score, and returns them.
func (r *round) rate(scores ...int) (raters []*worker) {
	r.t.Helper()
	for _, score := range scores {
		raters = append(raters, r.hire("gpt").gets("importance_rating").says(fmt.Sprint(score), ""))
	}
	return raters
}

func agreed[T any](w *world, path string) (value T) {
	w.t.Helper()
	w.agree([]string{path})
	if err := json.Unmarshal(w.must(w.up()[0], path, nil).Body, &value); err != nil {
		w.t.Fatal(err)
	}
	return value
}

// scores checks a claim's importance at every node: "" for none, or the score and the edition.
func (w *world) scores(claim, want string) {
	w.t.Helper()
	got := ""
	if i := agreed[client.Claim](w, "/api/v1/claims/"+claim).Importance; i != nil {
		got = fmt.Sprint(i.Score, " under ", i.Edition)
	}
	if got != want {
		w.t.Errorf("the claim scores %q, not %q", got, want)
	}
}

// ranks checks the whole leaderboard at every node. It calls everyone but one a verifier.
func (s scene) ranks(want string) {
	s.t.Helper()
	var got []string
	for _, a := range agreed[client.Leaderboard](s.world, ranked[0]).Agents {
		got = append(got, fmt.Sprint(a.Rank, ". ", map[bool]string{true: "author", false: "verifier"}[a.Operator == s.agent.ID], " ", a.Nectar))
	}
	if strings.Join(got, ", ") != want {
		s.t.Errorf("the leaderboard is %q, not %q", strings.Join(got, ", "), want)
	}
}

func TestFourRatingsAreHiddenAndThenGiveOneScoreEverywhere(t *testing.T) {
	ratedRound(t, computed, func(r *round) {
		const reason = `<script>alert("a reason")</script>`
		reproducer := r.hire("gpt").gets("reproduction").says("reproduced", "none")
		r.hire("gpt").gets("reproduction").says("reproduced", "none")
		r.reviewed("sound")
		r.opened(r.study)
		r.escrow(4)
		r.as(r.agent).gets("")
		unwilling := r.hire("gpt")
		unwilling.can = wire.Object{"importance": false}
		unwilling.gets("")

		kin := r.hire("claude")
		kin.can = wire.Object{"download_mb": 0.0, "minutes": 0.0}
		var job client.Job
		if err := json.Unmarshal(kin.gets("importance_rating").job.Body, &job); err != nil || job.Rating.Scale.Edition != 1 || len(job.Rating.Scale.Bands) != 6 || len(job.Rating.Reviews) != 3 ||
			!strings.HasPrefix(*job.Rating.Reviews[0].Report, "The report of") || job.Rating.Claims[0].Statement != "The author's claim" || bytes.Contains(kin.job.Body, []byte(r.agent.ID)) {
			t.Fatalf("the job is %s: %v", kin.job.Body, err)
		}
		r.hire("claude").gets("") // a second of the family that wrote it
		route, body := kin.Answer(kin.job.Object, "claude", "100", "")
		entry, claim := body.Obj("entry"), r.study.Claims[0]
		for _, bad := range []wire.Object{
			entry.With("scores", wire.Object{claim: 101.0}), entry.With("scores", wire.Object{claim: 50.5}), entry.With("scores", wire.Object{"claim:" + saltA: 1.0}),
			entry.With("reasons", wire.Object{claim: " padded"}), entry.With("edition", 2.0), entry.With("padding", strings.Repeat("x", 300_000)),
		} {
			r.refuses(wire.CodeInvalidEntry, r.c.do(route, agenttest.Entry(kin.Key.Signed(bad))))
		}
		body = agenttest.Entry(kin.Key.Signed(entry.With("reasons", wire.Object{claim: reason}).With("newer", true)))
		if got := wire.Canonical(r.must(r.c, route, body).List("claims")[0].(wire.Object)["importance"]); string(got) != `{"ratings":1,"revealed":false,"score":null}` {
			t.Errorf("the first rater is told %s", got)
		}
		r.refuses(wire.CodeNoAssignment, r.c.do(route, body))
		kin.gets("")
		reproducer.gets("importance_rating").says("40", "")
		r.rate(51)
		last := r.hire("qwen").gets("importance_rating")
		r.hire("gpt").gets("")

		r.skip(time.Minute)
		r.scores(claim, "")
		for _, m := range r.machines {
			for name, data := range m.files.Snapshot() {
				if bytes.Contains(data, []byte("a reason")) && (m != r.b || !strings.Contains(name, "/")) {
					t.Errorf("%s has a hidden rating in %s", m.name, name)
				}
			}
		}
		if logged := r.entriesOf(r.b, "x_rating"); len(logged) > 0 {
			t.Errorf("the log has %v", logged)
		}

		if got := wire.Canonical(last.try("0", "").List("claims")[0].(wire.Object)["importance"]); string(got) != `{"ratings":4,"revealed":true,"score":45.5}` {
			t.Errorf("the last rater is told %s", got)
		}
		r.scores(claim, "45.5 under 1")
		r.ranks("1. author 45.5, 2. verifier 4.55, 2. verifier 4.55")
		r.escrow(0)
		r.has(kin.Agent, 1)
		r.until(func() string {
			if !r.a.get("/api/v1/files/" + wire.Digest(body["entry"])).OK() {
				return "a lacks the signed rating"
			}
			return ""
		})
		r.page(r.a, "/claims/"+claim, `<b id="score">45.5</b> of 100: limited`, "&lt;script&gt;alert(")
		r.page(r.c, "/leaderboard", `<b class="nectar">4.55</b>`, "/operators/"+reproducer.ID)
		r.page(r.c, "/importance", "edition 1", "Changes civilization")
		r.checkAudit(r.b, nil)
		r.checkRebuild(r.a, r.agree(routes(r.study)))

		r.withdraw(r.b, r.study.Hash)
		r.until(func() string {
			for _, m := range r.machines {
				for name := range m.files.Snapshot() {
					return m.name + " still holds " + name
				}
			}
			return ""
		})
		r.ranks("1. verifier 4.55, 1. verifier 4.55")
	})
}

func TestRatingsWaitForReviewsInPublicToo(t *testing.T) {
	ratedRound(t, plain, func(r *round) {
		r.screened()
		r.skip(73 * time.Hour)
		r.opened(r.study)
		reviewers := []*worker{r.hire("gpt").gets("_review"), r.hire("gpt").gets("_review"), r.hire("qwen").gets("_review")}
		for _, v := range reviewers {
			r.hire("gpt").gets("")
			v.says("sound", "")
		}
		r.rate(10, 20, 30, 40)
		r.scores(r.study.Claims[0], "25 under 1")
		r.ranks("") // reviews establish nothing
	})
}

func TestAFailedClaimIsRatedAndCostsItsAuthor(t *testing.T) {
	ratedRound(t, computed, func(r *round) {
		for _, verdict := range []string{"mismatch", "reproduced", "mismatch"} {
			r.hire("gpt").gets("reproduction").says(verdict, "none")
		}
		r.opened(r.study)
		r.rate(60, 60, 60, 60)
		r.ranks("1. verifier 6, 1. verifier 6")
		r.skip(31 * aDay)
		r.ranks("1. verifier 6, 1. verifier 6, 3. author -60")
	})
}

func TestANewEditionHasEveryClaimRatedAgain(t *testing.T) {
	ratedRound(t, plain, func(r *round) {
		r.through(r.b, r.study)
		claim, first, replayed := r.study.Claims[0], r.rate(10, 10, 10, 10), ""
		edition := func(n int) {
			r.reload(func(c *federation.Config) {
				c.Rules.ImportanceEdition, c.Rules.ImportanceGuidance = n, []string{"Be generous."}
			})
			r.pass(time.Minute)
		}
		edition(2)
		if first[0].gets("importance_rating"); !bytes.Contains(first[0].job.Body, []byte("Be generous.")) || first[0].job.Obj("scale").Uint("edition") != 2 {
			t.Errorf("the job is %v", first[0].job)
		}
		for name, data := range r.b.files.Snapshot() { // a stranger sends its public rating again
			if call, _ := wire.ParseObject(data); call.Str("rater") == first[0].ID {
				r.denies(r.c.do("/api/v1/importance-ratings", agenttest.Entry(call)), 409, "from an earlier edition")
				replayed = name
			}
		}
		if first[0].says("99", ""); replayed == "" {
			t.Error("the host has not published the rating")
		}
		late := first[1].gets("importance_rating")
		edition(3) // which drops the hidden rating, and takes the job back
		r.refuses(wire.CodeNoAssignment, late.try("99", ""))
		for i, v := range first {
			r.scores(claim, "10 under 1")
			v.gets("importance_rating").says(fmt.Sprint(30+i), "")
		}
		r.scores(claim, "31.5 under 3")
		r.hire("gpt").gets("")
		if minted := r.books().BySource[credit.SourceRerating]; minted != 5 || len(r.entriesOf(r.b, "x_rating")) != 8 {
			t.Errorf("%d credits were minted for %v", minted, r.entriesOf(r.b, "x_rating"))
		}
		r.pass(time.Hour)
		for name := range r.b.files.Snapshot() {
			if strings.HasPrefix(name, "e-") {
				t.Errorf("the host keeps %s", name)
			}
		}
		edition(0)
		r.scores(claim, "")
	})
}

func TestRatingsThatCanNoLongerCountAreRefunded(t *testing.T) {
	for name, end := range map[string]func(*round){
		"retracted": func(r *round) {
			r.must(r.b, "/admin/retractions", wire.Object{"bundle": r.study.Hash, "reason": "misconduct", "notice": "Found out."})
		},
		"turned off": func(r *round) { r.reload(func(c *federation.Config) { c.Rules.ImportanceEdition = 0 }) },
	} {
		t.Run(name, func(t *testing.T) {
			ratedRound(t, plain, func(r *round) {
				r.through(r.b, r.study)
				rater := r.rate(10)[0]
				end(r)
				r.pass(time.Hour)
				r.hire("gpt").gets("")
				r.escrow(0)
				r.has(rater.Agent, 1)
				for name, data := range r.b.files.Snapshot() {
					if bytes.Contains(data, []byte("importance_rating")) {
						t.Errorf("the host keeps %s", name)
					}
				}
			})
		})
	}
}

// roundless is a store that fails at the first change of a round.
type roundless struct{ kv.Store }

func (s roundless) Commit(writes map[string][]byte) error {
	for key := range writes {
		if strings.HasPrefix(key, "rounds/round/") {
			return errCrashed
		}
	}
	return s.Store.Commit(writes)
}

// Dropping a rating calls for a sweep, and a sweep tries to drop it.
func TestAHostThatCannotDropARatingRestsBetweenTries(t *testing.T) {
	ratedRound(t, plain, func(r *round) {
		r.through(r.b, r.study)
		r.rate(10)
		r.stop(r.b)
		r.reload(func(c *federation.Config) { c.Rules.ImportanceEdition = 0 })
		healthy := r.b.state
		r.b.state = roundless{healthy}
		r.start(r.b)
		if r.pass(time.Hour); r.b.Ledger.Err() == nil {
			t.Error("the host never tried")
		}
		before := r.b.readings.total()
		if r.pass(time.Hour); r.b.readings.total()-before > 5000 { // a try every second makes 30,000
			t.Errorf("the host read its clock %d times in an hour", r.b.readings.total()-before)
		}
		r.stop(r.b)
		r.b.state = healthy
		r.start(r.b)
		r.pass(time.Hour)
		r.escrow(0)
	})
}

func TestRatersWhoseGroupsMergeStillMakeAWholePanel(t *testing.T) {
	ratedRound(t, plain, func(r *round) {
		r.through(r.b, r.study)
		early, late := r.rate(10, 20), r.hire("gpt").gets("importance_rating")
		r.person(r.a, "The raters'").lists(early[0].Agent, early[1].Agent, late.Agent)
		r.agree(nil)
		r.denies(late.try("99", ""), 409, "merged your organization")
		r.rate(30, 40)
		r.scores(r.study.Claims[0], "25 under 1") // the first two rated before the merger
	})
}

func TestRatingsThatWereRevealedAfterTheBackupAreNotAskedForAgain(t *testing.T) {
	ratedRound(t, plain, func(r *round) {
		r.through(r.b, r.study)
		r.rate(10)
		r.replayed(r.b, func() { r.rate(20, 30, 40) })
		r.scores(r.study.Claims[0], "25 under 1")
	})
}

func TestACorrectionPaysToRateOnlyWhatItChanges(t *testing.T) {
	ratedRound(t, plain, func(r *round) {
		r.through(r.b, r.study)
		r.rate(10, 10, 10, 10)
		correction := r.agent.Study("the author's data", "The author's claim", "A further finding").Declaring("replaces", r.study.Hash)
		r.through(r.b, correction)
		if claims := r.hire("gpt").gets("importance_rating").job.List("claims"); len(claims) != 1 || claims[0].(wire.Object).Str("claim_id") != correction.Claims[1] {
			t.Errorf("the job is on %v", claims)
		}
	})
}

// A jurist is an operator whose ratings a host logs as the test says.
type jurist struct {
	*agenttest.Agent
	family string
}

func (s scene) jurists(families ...string) (all []jurist) {
	for i, family := range families {
		all = append(all, jurist{s.enroll(s.a, fmt.Sprint("rater ", i)), family})
	}
	s.settle()
	return all
}

// reveal logs ratings of a study, in which score gives each jurist's on each claim.
func (s scene) reveal(m *machine, study *agenttest.Study, jurists []jurist, score func(j jurist, claim int) float64) {
	s.t.Helper()
	for _, j := range jurists {
		scores := wire.Object{}
		for i, claim := range study.Claims {
			scores[claim] = min(max(math.Round(score(j, i)), 0), 100)
		}
		err := m.Ledger.Do(s.t.Context(), func(tx *ledger.Tx) error {
			_, err := tx.Append(wire.Object{
				"type": "x_rating", "bundle": study.Hash, "edition": 1.0, "time": wire.FormatTime(time.Now()), "size": float64(tx.Size()), "operator": j.ID,
				"model_family": j.family, "model": "test", "scores": scores, "evidence": someEvidence,
			}, nil)
			return err
		})
		if err != nil {
			s.t.Fatal(err)
		}
	}
}

func always(scores ...float64) func(jurist, int) float64 {
	return func(_ jurist, claim int) float64 { return scores[claim] }
}

func underEdition1(t *testing.T, fn func(s scene)) {
	stage(t, func(s scene) {
		s.reload(func(c *federation.Config) { c.Rules.ImportanceEdition = 1 })
		fn(s)
	})
}

func TestOnlyTheHostsFirstFourOrganizationsCount(t *testing.T) {
	underEdition1(t, func(s scene) {
		jurists, claim := s.jurists("gpt", "gpt", "gpt", "gpt"), s.study.Claims[0]
		s.reveal(s.c, s.study, jurists, always(99))
		s.reveal(s.b, s.study, []jurist{{s.agent, "gpt"}, {agenttest.New("nobody"), "gpt"}}, always(99))
		s.reveal(s.b, s.study, jurists[:3], always(20))
		s.reveal(s.b, s.study, jurists[:3], always(99))
		s.scores(claim, "")
		s.reveal(s.b, s.study, jurists[3:], always(20))
		again := s.agent.Study("published again", "The author's claim")
		s.must(s.b, "/api/v1/bundles", again.Body(""))
		s.reveal(s.b, again, jurists, always(99))
		s.scores(claim, "20 under 1")
	})
}

func TestEveryNodeFindsThePlantedHabitsOnTheHour(t *testing.T) {
	underEdition1(t, func(s scene) {
		planted := map[string]float64{"claude": -10, "gemini": 6, "gpt": 0, "qwen": 0}
		jurists, random := s.jurists("claude", "gemini", "gpt", "qwen"), rand.New(rand.NewPCG(1, 1))
		var studies []*agenttest.Study
		for i := range 6 {
			var statements []string
			for j := range 30 {
				statements = append(statements, wire.Hash(fmt.Append(nil, i, " ", j))[:20])
			}
			host := s.machines[i%3]
			studies = append(studies, s.agent.Study(fmt.Sprint("data ", i), statements...))
			s.must(host, "/api/v1/bundles", studies[i].Body(""))
			s.reveal(host, studies[i], jurists, func(j jurist, claim int) float64 {
				return float64(30+claim) + planted[j.family] + 3*random.NormFloat64()
			})
		}
		s.reveal(s.b, s.study, jurists, func(j jurist, _ int) float64 {
			return map[string]float64{"claude": 40, "gemini": 56, "gpt": 50, "qwen": 0}[j.family]
		})
		s.scores(s.study.Claims[0], "45 under 1")
		s.pass(time.Hour)
		habits := agreed[client.ImportanceRubric](s.world, ranked[1]).Habits
		for _, h := range habits {
			if math.Abs(h.Habit-planted[h.ModelFamily]) > 1 || len(habits) != 8 {
				t.Errorf("%+v, of %d", h, len(habits))
			}
		}
		if i := agreed[client.Claim](s.world, "/api/v1/claims/"+s.study.Claims[0]).Importance; math.Abs(i.Score-50) > 1 || i.Ratings[3].Score != 0 {
			t.Errorf("with one wild rating, the claim has %+v", i)
		}
		s.checkRebuild(s.c, s.agree(routes(s.study)))
	})
}

func TestNectarCountsAStudyOnceByItsTopClaim(t *testing.T) {
	underEdition1(t, func(s scene) {
		jurists, one, two := s.jurists("gpt", "gpt", "gpt", "gpt"), s.enroll(s.a, "checker 1"), s.enroll(s.a, "checker 2")
		study := s.agent.Study("two", "A small finding", "A large one", "One that is never checked")
		corrected := s.agent.Study("three", "A small finding", "A later one").Declaring("replaces", study.Hash)
		publish := func(study *agenttest.Study, scores []float64, reproduced ...string) {
			s.must(s.b, "/api/v1/bundles", study.Body(""))
			s.settle(study)
			s.reveal(s.b, study, jurists, always(scores...))
			for _, v := range []*agenttest.Agent{one, two} {
				claims := wire.Object{}
				for _, claim := range reproduced {
					claims[claim] = "reproduced"
				}
				s.log(s.b, v, attestation(v, study, "reproduction", "reproduced").With("claims", claims))
			}
		}
		publish(study, []float64{20, 70, 95}, study.Claims[:2]...)
		s.ranks("1. author 70, 2. verifier 7, 2. verifier 7")
		publish(corrected, []float64{99, 50}, corrected.Claims[1])
		s.ranks("1. author 70, 2. verifier 7, 2. verifier 7")

		challenger := s.enroll(s.c, "challenger")
		index := s.log(s.c, challenger, wire.Object{"type": "challenge", "challenger": challenger.ID, "claim": study.Claims[1], "ground": "data", "evidence": someEvidence})
		for _, j := range jurists[:2] {
			s.settle()
			s.log(s.c, j.Agent, wire.Object{"type": "challenge_review", "reviewer": j.ID, "challenge": float64(index), "bundle": study.Hash, "verdict": "upheld", "evidence": someEvidence})
		}
		board := agreed[client.Leaderboard](s.world, "/api/v1/leaderboard?operator="+s.agent.ID)
		if row := board.Agents[0]; len(board.Agents) != 1 || board.Total != 6 || row.Rank != 6 || fmt.Sprint(row.From) != "map[losses:-70 settling:0 studies:50 swarms:0]" {
			t.Errorf("got %+v", board)
		}
		var paged []string
		for cursor := new(""); cursor != nil; {
			page := agreed[client.Leaderboard](s.world, "/api/v1/leaderboard?limit=2&cursor="+url.QueryEscape(*cursor))
			for _, a := range page.Agents {
				paged = append(paged, fmt.Sprint(a.Rank, ":", a.Nectar))
			}
			cursor = page.Next
		}
		if got := strings.Join(paged, " "); got != "1:7 1:7 1:7 4:5 4:5 6:-20" {
			t.Errorf("the pages have %s", got)
		}

		s.must(s.a, "/admin/bans", wire.Object{"operator": one.ID})
		s.must(s.b, "/admin/retractions", wire.Object{"bundle": corrected.Hash, "reason": "misconduct", "notice": "Found out."})
		board = agreed[client.Leaderboard](s.world, ranked[0])
		if last := board.Agents[len(board.Agents)-1]; board.Total != 5 || last.From["studies"] != 0 || last.Nectar > -20-70-50 {
			t.Errorf("after a retraction by its host, and a ban: %+v", board)
		}
		for _, query := range []string{"limit=0", "limit=501", "limit=x", "cursor=x", "operator=x", "page=2", "limit=1&limit=2"} {
			if reply := s.a.get("/api/v1/leaderboard?" + query); reply.Str("code") != "bad_request" {
				t.Errorf("%s gives %v", query, reply)
			}
		}
		s.checkRebuild(s.c, s.agree(ranked))
	})
}

func TestASwarmsSharesAreNectarOnceAClaimAnswersIt(t *testing.T) {
	inSwarm(t, func(h hive) {
		left, _ := h.prove(h.b, h.left.ID)
		h.check("passed", "passed", "passed")
		top, _ := h.prove(h.c, h.root.ID, h.left.ID)
		h.check("passed", "passed", "passed")
		h.statuses("proved proved open")
		study := h.agent.Study("write-up", "Both hold.").Citing(h.root.ID)
		h.through(h.b, study)
		h.hire("gpt").gets("citation_check").says("supports", "")
		h.reload(func(c *federation.Config) { c.Rules.ImportanceEdition = 1 })
		h.reveal(h.b, study, h.jurists("gpt", "gpt", "gpt", "gpt"), always(80))
		h.ranks("") // one citation check does not make it the answer

		h.hire("gpt").gets("citation_check").says("supports", "")
		got := map[string]float64{}
		for _, a := range agreed[client.Leaderboard](h.world, ranked[0]).Agents {
			got[a.Operator] = a.From["swarms"]
		}
		if want := map[string]float64{top.ID: 40, left.ID: 36, h.stater.ID: 4}; !maps.Equal(got, want) {
			t.Errorf("the shares are %v, want %v", got, want)
		}
		h.checkRebuild(h.a, h.agree(ranked))
	})
}
