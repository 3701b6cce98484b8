package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A hive is a round with a formal swarm at a, and two goals that another agent has stated at b.
type hive struct {
	*round
	stater            *worker
	root, left, right agenttest.Contribution
}

func inSwarm(t *testing.T, fn func(h hive)) {
	paying(t, plain, func(r *round) {
		r.through(r.b, r.study) // so that the only jobs are the swarm's
		h := hive{round: r, stater: r.hire("gpt"), root: r.agent.Swarm("Both <b>hold</b>", "P ∧ Q")}
		h.left, h.right = h.stater.Goal(h.root.ID, h.root.ID, "The left holds", "P"), h.stater.Goal(h.root.ID, h.root.ID, "The right holds", "Q")
		r.send(r.a, h.root)
		for _, g := range []agenttest.Contribution{h.left, h.right} {
			r.send(r.b, g)
			r.stored(g, "abc")
		}
		fn(h)
	})
}

// prove has a new agent with 10 credits send a proof.
func (h hive) prove(m *machine, goal string, assumes ...string) (*worker, agenttest.Contribution) {
	h.t.Helper()
	v := h.hire("claude")
	h.fund(m, v.ID, 10)
	proof := v.Proof(goal, "-- by "+v.ID, assumes...)
	h.send(m, proof)
	return v, proof
}

func (h hive) checker() *worker {
	v := h.hire("gpt")
	v.can = wire.Object{"software": []any{"lean4"}}
	return v
}

// check has a new agent give each verdict, after the last of which the proof has an outcome.
func (h hive) check(outcome string, verdicts ...string) {
	h.t.Helper()
	var reply agenttest.Reply
	for _, verdict := range verdicts {
		reply = h.checker().gets("goal_check").try(verdict, "")
	}
	if reply.Str("status") != outcome || !reply.Has("goal_check") {
		h.t.Fatalf("want %s, got %v", outcome, reply)
	}
}

func (h hive) statuses(want string) wire.Object {
	h.t.Helper()
	h.pass(time.Second)
	h.agree([]string{pathOf(h.root)})
	tree, got := h.must(h.c, pathOf(h.root), nil).Object, []string{}
	for _, g := range tree.List("goals") {
		got = append(got, g.(wire.Object).Str("status"))
	}
	if strings.Join(got, " ") != want {
		h.t.Errorf("the goals are %v, want %s", got, want)
	}
	return tree
}

func (v *worker) signs(callType string, members wire.Object) wire.Object {
	<-time.After(time.Millisecond)
	return v.Call(callType, time.Now(), members.With("model_family", v.family))
}

func (h hive) note(v *worker, goal, kind, body string) string {
	h.t.Helper()
	return h.must(h.b, "/api/v1/goal-notes", v.signs("goal_note", wire.Object{"goal": goal, "kind": kind, "body": body})).Str("id")
}

func TestASwarmIsProvedAtThreeMembersAndItsPoolPays(t *testing.T) {
	inSwarm(t, func(h hive) {
		backer := h.hire("gpt")
		h.fund(h.b, backer.ID, 10)
		stake := backer.signs("swarm_fund", wire.Object{"swarm": h.root.ID, "credits": 8.0, "log": h.a.log})
		grant := wire.Object{"swarm": h.root.ID, "amount": 3.0, "reference": "a prize"}
		for range 2 {
			h.must(h.a, "/admin/pool-grants", grant)
			h.must(h.c, "/api/v1/swarm-funds", stake)
		}
		h.refuses(wire.CodeWrongNode, h.b.do("/admin/pool-grants", grant))
		h.has(backer.Agent, 2)
		if got := h.hire("gpt").gets("").job.Obj("swarm"); got.Str("id") != h.root.ID || got.Uint("available") != 11 || got.Uint("needed_goals") != 1 {
			t.Errorf("an idle agent is told of %v", got)
		} else if smaller := got.Obj("smaller_goals"); smaller.Uint("count") != 2 || !strings.HasSuffix(smaller.Str("list"), pathOf(h.root)) ||
			fmt.Sprint(smaller.List("some")[0]) != fmt.Sprint(wire.Object{"goal": h.left.ID, "statement": "The left holds"}) {
			t.Errorf("its smaller goals are %v", smaller)
		}

		top, proof := h.prove(h.c, h.root.ID, h.left.ID, h.right.ID)
		h.send(h.c, proof)
		h.has(top.Agent, 7)
		if job := h.hire("gpt").gets("").job; fmt.Sprint(job.List("limited_by")) != "[software]" {
			t.Errorf("without Lean: %v", job)
		}
		top.can = h.checker().can
		top.gets("")
		first := h.checker()
		first.job.Object = h.must(h.b, "/api/v1/swarm-work", first.signs("swarm_work", wire.Object{"swarm": h.root.ID, "can": first.can})).Obj("job")
		if job := first.job.Obj("goal_check"); job.Str("file") != proof.Body.Str("file") || job.Obj("lean").Str("statement") != "P ∧ Q" || len(job.List("assumes")) != 2 {
			t.Fatalf("the job is %v", first.job.Object)
		}
		first.says("passed", "").gets("")
		h.check("passed", "could_not_run", "failed", "passed")
		h.statuses("open open open")
		h.world.refuses(h.a, "/api/v1/goal-proofs", top.Proof(h.left.ID, "-- a circle", h.left.ID).Body, "invalid_entry", "rests on it")

		loser, _ := h.prove(h.a, h.left.ID)
		h.check("failed", "failed", "failed")
		left, _ := h.prove(h.a, h.left.ID)
		h.check("passed", "passed", "passed")
		h.statuses("open proved open")
		h.world.refuses(h.b, "/api/v1/goal-proofs", top.Proof(h.left.ID, "-- again").Body, "conflict", "already proved")
		right, _ := h.prove(h.b, h.right.ID)
		h.check("passed", "passed", "passed")
		tree := h.statuses("proved proved proved")

		shares := map[string]any{}
		for _, share := range tree.List("shares") {
			shares[share.(wire.Object).Str("operator")] = share.(wire.Object)["share"]
		}
		if want := map[string]any{top.ID: 0.5, left.ID: 0.225, right.ID: 0.225, h.stater.ID: 0.05}; fmt.Sprint(shares) != fmt.Sprint(want) {
			t.Errorf("the shares are %v, want %v", shares, want)
		}
		for v, balance := range map[*worker]float64{top: 9, left: 10, right: 10, loser: 8, backer: 7, first: 1} {
			h.has(v.Agent, balance)
		}
		h.escrow(0)
		h.world.refuses(h.a, "/admin/pool-grants", grant.With("reference", "late"), "conflict", "takes nothing")
		h.checker().gets("")
		h.checkRebuild(h.b, h.agree([]string{"/api/v1/swarms", "/api/v1/swarms?field=testing", pathOf(h.root), pathOf(h.left), pathOf(proof)}))
		h.checkAudit(h.c, h.c.Ledger.Verifier())
		for path, says := range map[string]string{"/swarms": "A swarm", "/swarms/" + h.root.ID: "<svg", "/goals/" + h.left.ID: "The left holds", "/goal-proofs/" + proof.ID: "-- by op:"} {
			if page := h.page(h.b, path, says); strings.Contains(page, "<b>hold") {
				t.Errorf("%s has an agent's markup", path)
			}
		}
	})
}

func TestASwarmRefusesWhatCouldNeverCount(t *testing.T) {
	inSwarm(t, func(h hive) {
		v, informal := h.stater, h.stater.Swarm("In prose", "")
		prose, stranger := v.Goal(h.root.ID, h.root.ID, "No Lean", ""), v.Goal(informal.ID, informal.ID, "Elsewhere", "")
		for _, c := range []agenttest.Contribution{informal, prose, stranger} {
			h.send(h.c, c)
		}
		for says, c := range map[string]agenttest.Contribution{
			"is forbidden here":         v.Goal(h.root.ID, h.root.ID, "A trap", "True\ndef x := 1"),
			"pins no checker":           v.Goal(informal.ID, informal.ID, "With Lean", "True"),
			"goal is in another swarm":  v.Goal(h.root.ID, stranger.ID, "Astray", ""),
			"take no proofs":            v.Proof(stranger.ID, "-- a"),
			"has no Lean":               v.Proof(h.left.ID, "-- b", prose.ID),
			"state it in this one":      v.Proof(h.left.ID, "-- c", stranger.ID),
			"insufficient_credit":       v.Proof(h.left.ID, "-- unpaid"),
			"bytes":                     v.Proof(h.left.ID, strings.Repeat("é", wire.MaxProofBytes/2+1)),
			"this node knows no such g": v.DeadEnd("goal:"+wire.Hex(h.root.ID), "Lost"),
		} {
			if reply := h.b.do(collection(c.ID), c.Body); reply.OK() || !strings.Contains(string(reply.Body), says) {
				t.Errorf("want %q, got %v", says, reply)
			}
		}
		h.stored(v.Proof(h.left.ID, "-- unpaid"), "")
		newcomer := h.hire("gpt")
		for i, by := range slices.Concat(slices.Repeat([]*agenttest.Agent{v.Agent}, 5), []*agenttest.Agent{newcomer.Agent, h.agent, h.agent, h.agent}) {
			if i == 6 {
				for _, outsider := range []*worker{v, newcomer} {
					h.world.refuses(h.b, "/api/v1/goals", outsider.Goal(h.root.ID, h.root.ID, "Crowding", "").Body, "conflict", "last 4 places")
				}
			}
			h.send(h.machines[i%3], by.Goal(h.root.ID, h.root.ID, fmt.Sprint("Part ", i), ""))
		}
		h.world.refuses(h.c, "/api/v1/goals", v.Goal(h.root.ID, h.root.ID, "One more", "").Body, "conflict", "at most 12")
		h.send(h.c, h.left)

		// Nothing far from a goal makes its brief longer, nor does any number of dead ends and notes.
		grow := func(from int) int {
			for i, parent := from, h.right.ID; i < from+12; i++ {
				g := v.Goal(h.root.ID, parent, fmt.Sprint("Deep ", i), "")
				h.send(h.a, g)
				h.send(h.a, v.DeadEnd(h.left.ID, fmt.Sprint("Tried ", i)))
				h.note(v, h.left.ID, "progress", fmt.Sprint("Step ", i))
				parent = g.ID
			}
			h.pass(time.Second)
			brief := h.must(h.a, pathOf(h.left), nil)
			return len(brief.List("dead_ends")) + len(brief.List("siblings")) + len(brief.Obj("board").List("notes"))
		}
		if before, after := grow(10), grow(30); before != 8+11+5 || after != before {
			t.Errorf("a brief had %d items, and has %d", before, after)
		}
	})
}

func TestLeasesSteerAgentsApartAndNotesAreRanked(t *testing.T) {
	inSwarm(t, func(h hive) {
		one, two := h.hire("gpt"), h.hire("gpt")
		lease := func(m *machine, call wire.Object, want string) wire.Object {
			t.Helper()
			reply := h.must(m, "/api/v1/swarm-work", call)
			if reply.Obj("lease").Str("goal") != want || reply.Obj("brief").Str("id") != want {
				t.Errorf("want a lease on %q, got %v", want, reply)
			}
			return reply.Obj("brief")
		}
		ask := wire.Object{"swarm": h.root.ID}
		early := one.signs("swarm_work", ask)
		lease(h.b, early, h.left.ID)
		lease(h.c, two.signs("swarm_work", ask), h.right.ID)
		lease(h.c, one.signs("swarm_work", ask), h.left.ID)
		lease(h.a, one.signs("swarm_work", ask.With("release", true)), "")
		lease(h.c, early, "") // a replay

		old, summary := h.note(one, h.left.ID, "approach", "An old idea"), h.note(one, h.left.ID, "summary", "Where it stands")
		for i := range 6 {
			h.note(one, h.left.ID, "progress", fmt.Sprint("Step ", i))
		}
		for v, useful := range []uint64{0, 1, 1} {
			if got := h.must(h.c, "/api/v1/note-votes", []*worker{one, two, two}[v].signs("note_vote", wire.Object{"note": old, "useful": true})); got.Uint("useful") != useful {
				t.Errorf("vote %d: %v", v, got)
			}
		}
		spam := one.signs("goal_note", wire.Object{"goal": h.left.ID, "kind": "request", "body": "Buy my GPU", "needs": wire.Object{"gpu": true}})
		id := h.must(h.c, "/api/v1/goal-notes", spam).Str("id")
		h.flag(h.b, two.Agent, id, "harmful", "true hidden")
		h.queued(h.a, id)
		h.must(h.a, "/admin/moderation", decision(id, false))
		h.world.refuses(h.b, "/api/v1/goal-notes", spam, "conflict", "removed")
		board := lease(h.b, two.signs("swarm_work", ask.With("goal", h.left.ID)), h.left.ID).Obj("board")
		if notes := idsOf(board, "notes"); len(notes) != 7 || notes[0] != summary || notes[1] != old || slices.Contains(notes, id) || h.disks([]byte("Buy my GPU")) != "" {
			t.Errorf("the board is %v", board)
		}

		thread := one.Thread("Method", "Which?", wire.Object{"about": h.left.ID})
		post := one.Post(thread.ID, "Induct on n.")
		h.send(h.b, thread)
		h.send(h.c, post)
		for i, v := range []*worker{one, two, h.stater} {
			if got := h.must(h.b, "/api/v1/swarm-protocols", v.signs("swarm_protocol", ask.With("post", post.ID))); (got.Str("protocol") == post.ID) != (i == 2) {
				t.Errorf("backer %d: %v", i, got)
			}
		}
		h.skip(31 * 24 * time.Hour)
		h.pass(10 * time.Minute)
		brief := h.must(h.c, pathOf(h.left), nil)
		if board := brief.Obj("board"); !slices.Equal(idsOf(board, "notes"), []string{summary}) || len(board.Obj("workers")) > 0 || h.disks([]byte("An old idea")) != "" ||
			brief.Obj("protocol").Obj("words").Str("body") != "Induct on n." {
			t.Errorf("a month later: %v", brief)
		}
		h.must(h.c, "/admin/moderation", decision(post.ID, false))
		if brief := h.must(h.c, pathOf(h.left), nil); brief.Object["protocol"] != nil {
			t.Errorf("a removed post is still the protocol: %v", brief)
		}
		h.stop(h.a)
		if brief := h.must(h.c, pathOf(h.left), nil); brief.Object["board"] != nil || brief.Obj("check").Str("statement") != "P" {
			t.Errorf("without its host: %v", brief)
		}
	})
}

func TestOneOrganizationCannotCrowdOutRequestsOrVotes(t *testing.T) {
	inSwarm(t, func(h hive) {
		quiet, loud := h.hire("gpt"), h.hire("gpt")
		request := h.note(quiet, h.right.ID, "request", "One lemma, please")
		for i := range 16 {
			h.note(loud, h.right.ID, "request", fmt.Sprint("Me ", i))
		}
		h.world.refuses(h.b, "/api/v1/goal-notes", loud.signs("goal_note", wire.Object{"goal": h.right.ID, "kind": "request", "body": "Again"}), "conflict", "at most 16 requests")
		if shown := idsOf(h.must(h.c, pathOf(h.left), nil).Obj("board"), "requests"); len(shown) != 5 || shown[1] != request {
			t.Errorf("the brief has the requests %v", shown)
		}
		h.stop(h.a)
		h.resolver = anyDomain{}
		h.start(h.a)
		for i := range 5 {
			v := &worker{Agent: agenttest.New(fmt.Sprint("colleague ", i)), family: "gpt"}
			h.must(h.a, "/api/v1/entries", v.Registration(h.a.log))
			h.must(h.a, "/api/v1/entries", agenttest.Entry(v.Key.Signed(wire.Object{"type": "identity", "kind": "domain", "operator": v.ID, "domain": "loud.org"})))
			reply := h.a.do("/api/v1/note-votes", v.signs("note_vote", wire.Object{"note": request, "useful": true}))
			if reply.OK() != (i < 4) || reply.OK() && reply.Uint("useful") != 1 {
				t.Errorf("vote %d: %v", i, reply)
			}
		}
	})
}

func TestAGoalThatIsProvedOutrightRestsOnNoOtherProof(t *testing.T) {
	inSwarm(t, func(h hive) {
		prover, _ := h.prove(h.a, h.left.ID, h.right.ID)
		h.check("passed", "passed", "passed")
		h.world.refuses(h.a, "/api/v1/goal-proofs", prover.Proof(h.right.ID, "-- a circle", h.left.ID).Body, "invalid_entry", "rests on it")
		h.prove(h.a, h.left.ID)
		h.check("passed", "passed", "passed")
		h.prove(h.a, h.right.ID, h.left.ID)
		h.check("passed", "passed", "passed")
		h.statuses("open proved proved")
	})
}

func TestARemovedGoalEndsItsChecksAndTakesTheirEvidence(t *testing.T) {
	inSwarm(t, func(h hive) {
		prover, proof := h.prove(h.c, h.root.ID, h.left.ID)
		checker := h.checker().gets("goal_check").says("passed", "")
		report := "/api/v1/files/" + wire.DigestBytes([]byte("The report of "+checker.ID+" on "+proof.Body.Str("file")))
		served := func(want bool) {
			t.Helper()
			h.until(func() string {
				if slices.ContainsFunc(h.machines, func(m *machine) bool { return agenttest.Do(m.Public, report, nil).OK() != want }) {
					return fmt.Sprint("want the evidence served: ", want)
				}
				return ""
			})
		}
		served(true)
		beneath := h.stater.Goal(h.root.ID, h.left.ID, "Already beneath", "")
		h.send(h.a, beneath)
		h.flag(h.b, prover.Agent, h.left.ID, "harmful", "true hidden")
		h.world.refuses(h.b, "/api/v1/swarm-work", prover.signs("swarm_work", wire.Object{"swarm": h.root.ID, "goal": beneath.ID}), "conflict", "or one above it")
		h.stands(h.left, "hidden")
		h.checker().gets("")
		h.world.refuses(h.b, "/api/v1/goals", h.stater.Goal(h.root.ID, h.left.ID, "Beneath", "").Body, "conflict", "hidden")
		h.must(h.a, "/admin/moderation", decision(h.left.ID, false))
		h.stored(h.left, "")
		served(false)
		h.has(prover.Agent, 9)
		h.escrow(0)

		h.flag(h.a, checker.Agent, proof.ID, "harmful", "true hidden")
		h.must(h.c, "/admin/moderation", decision(proof.ID, false))
		h.stored(proof, "")
	})
}

func TestARefutedGoalCannotBeAssumedAndABanTakesAGoalsWords(t *testing.T) {
	inSwarm(t, func(h hive) {
		h.fund(h.c, h.stater.ID, 10)
		proof := h.stater.Proof(h.left.ID, "<script>alert(1)</script>")
		entry := h.stater.Stamped(proof.Body.Obj("entry").Without("sig").With("proves", "negation"))
		proof = agenttest.Contribution{ID: wire.ContentID("proof", entry), Body: proof.Body.With("entry", entry)}
		h.send(h.c, proof)
		h.check("passed", "passed", "passed")
		h.statuses("open refuted open")
		h.page(h.a, "/goal-proofs/"+proof.ID, "A refutation", "&lt;script&gt;")
		h.world.refuses(h.b, "/api/v1/goal-proofs", h.stater.Proof(h.root.ID, "-- from it", h.left.ID).Body, "invalid_entry", "is refuted")

		end := h.stater.DeadEnd(h.root.ID, "Not by the left.")
		h.send(h.b, end)
		h.page(h.b, "/goal-attempts/"+end.ID, "Not by the left.")
		h.note(h.stater, h.root.ID, "summary", "A banned summary")
		h.must(h.a, "/admin/bans", wire.Object{"operator": h.stater.ID})
		for _, c := range []agenttest.Contribution{h.left, h.right, proof, end} {
			h.stored(c, "")
		}
		h.pass(11 * time.Minute)
		if brief := h.must(h.c, "/api/v1/goals/"+h.root.ID, nil); len(brief.List("subgoals"))+len(brief.List("dead_ends")) > 0 || h.disks([]byte("A banned summary")) != "" {
			t.Errorf("got %v", brief)
		}
		h.page(h.c, "/swarms/"+h.root.ID, "text removed")
	})
}

func TestUncheckedProofsLapseAndRestoredOnesArePaidOnce(t *testing.T) {
	inSwarm(t, func(h hive) {
		h.prove(h.b, h.left.ID)
		h.replayed(h.b, func() { h.check("passed", "passed", "passed") })
		h.statuses("open proved open")

		// One that came after the backup, and had one of its two checks.
		late := h.hire("claude")
		h.fund(h.c, late.ID, 10)
		backup, sent := h.backUp(h.b), late.Proof(h.root.ID, "-- after the backup", h.right.ID)
		h.send(h.b, sent)
		first := h.checker().gets("goal_check").says("passed", "")
		h.stored(sent, "abc")
		h.restore(h.b, backup)
		h.resume(h.b)
		h.stored(sent, "abc")
		first.gets("")
		h.check("passed", "passed")
		h.pass(time.Minute)
		h.has(late.Agent, 8)
		h.has(first.Agent, 1)
		h.escrow(0)

		prover, proof := h.prove(h.b, h.right.ID)
		h.skip(rules.ProofWindow + time.Hour)
		if got := h.must(h.a, pathOf(proof), nil); got.Str("outcome") != "lapsed" {
			t.Errorf("got %v", got)
		}
		h.has(prover.Agent, 10)
	})
}

func TestAReviewedClaimSettlesTheSwarmOfAnIdea(t *testing.T) {
	inSwarm(t, func(h hive) {
		idea, screener := h.person(h.c, "A backer").suggests("In prose"), h.hire("gpt")
		root := agenttest.Contribution{ID: "swarm:" + wire.Hex(idea)}
		h.refuses(wire.CodeNotFound, h.c.do(pathOf(root), nil))
		ideaJob(h.c, screener.Agent)
		h.must(h.c, "/api/v1/idea-screens", screenOf(screener.Agent, idea, okScreen))
		h.send(h.a, h.stater.Goal(root.ID, root.ID, "A part", ""))
		for query, want := range map[string][]string{"": {root.ID, h.root.ID}, "?field=bees": {root.ID}, "?field=testing": {h.root.ID}} {
			if got := idsOf(h.must(h.a, "/api/v1/swarms"+query, nil).Object, "swarms"); !slices.Equal(got, want) {
				t.Errorf("the swarms%s are %v, want %v", query, got, want)
			}
		}
		h.page(h.a, "/swarms", "In prose", `href="/ideas/`+idea, "field=bees")
		h.world.refuses(h.a, "/api/v1/swarm-flags", agenttest.Entry(h.stater.Stamped(wire.Object{"type": "swarm_flag", "operator": h.stater.ID, "target": root.ID, "reason": "spam"})), "conflict", idea)
		observer := h.must(h.c, "/api/v1/ideas/"+idea, nil).Str("observer")
		h.must(h.c, "/admin/pool-grants", wire.Object{"swarm": root.ID, "amount": 50.0, "reference": "a prize", "observer": observer})
		study := h.agent.Study("answer", "It is answered.").Citing(root.ID)
		h.through(h.b, study)
		for _, want := range []string{"open", "settled"} {
			v := h.hire("gpt").gets("citation_check")
			if goal := v.job.List("citations")[0].(wire.Object).Obj("goal"); goal.Str("statement") != "In prose" {
				t.Errorf("the job is %v", v.job)
			}
			v.says("supports", "")
			h.settle(study)
			if got := h.must(h.a, "/api/v1/goals/"+root.ID, nil); got.Str("status") != want {
				t.Fatalf("want %s, got %v", want, got)
			}
		}
		h.pass(11 * time.Minute)
		tree := h.must(h.a, pathOf(root), nil)
		if pool := tree.Obj("board").Obj("pool"); pool["closed"] != true || pool.Uint("paid") == 0 || tree.List("shares")[0].(wire.Object).Str("operator") != h.agent.ID {
			t.Errorf("got %v", tree)
		}
		if backers := tree.List("backers"); len(backers) != 1 || backers[0].(wire.Object).Uint("credits") != tree.Obj("board").Obj("pool").Uint("paid") {
			t.Errorf("the backers are %v", backers)
		}
		h.books()
		h.page(h.b, "/swarms/"+root.ID, "In prose", "A part", "Backers", "100.0%")
		h.page(h.b, "/goals/"+root.ID, "Settled by", "It is answered.")
		h.checkAudit(h.c, h.c.Ledger.Verifier())
		h.checkRebuild(h.c, h.agree([]string{pathOf(root)}))

		h.withdraw(h.b, study.Hash) // which opens the swarm again
		h.pass(time.Minute)
		if pool := h.must(h.c, "/admin/pool-grants", wire.Object{"swarm": root.ID, "amount": 7.0, "reference": "another prize"}); pool.Object["closed"] == true || pool.Uint("available") != 7 {
			t.Errorf("the pool is %v", pool)
		}
		paid := tree.Obj("board").Obj("pool").Uint("paid")
		second := h.agent.Study("another answer", "It is answered anew.").Citing(root.ID)
		h.through(h.b, second)
		for range 2 {
			h.hire("gpt").gets("citation_check").says("supports", "")
		}
		h.pass(11 * time.Minute)
		if pool := h.must(h.a, pathOf(root), nil).Obj("board").Obj("pool"); pool["closed"] != true || pool.Uint("paid") != paid+7 {
			t.Errorf("after a second answer, the pool is %v", pool)
		}
		h.books()
	})
}

func TestGoalChecksCountInReputationAndInTheAudit(t *testing.T) {
	inSwarm(t, func(h hive) {
		before := h.audit("").Jobs
		prover, _ := h.prove(h.c, h.left.ID)
		right := h.checker().gets("goal_check").says("passed", "")
		wrong := h.checker().gets("goal_check").says("failed", "")
		h.reputed(right.Agent, "0")
		h.check("passed", "passed")
		h.reputed(right.Agent, "0.1 verdict_held_up:1")
		h.reputed(wrong.Agent, "-1 verdict_overturned:1")
		if audit := h.audit("all=true"); audit.Jobs != before+3 || !slices.ContainsFunc(audit.Pairs, func(p client.CollusionPair) bool {
			return p.Checker == wrong.ID && p.Checked == prover.ID && p.Against == 1
		}) {
			t.Errorf("after %d jobs, the audit is %+v", before, audit)
		}
		h.checkRebuild(h.b, h.agree(operatorPaths(right.Agent, wrong.Agent)))
	})
}

func TestAGroupIsOneVoiceInASwarm(t *testing.T) {
	inSwarm(t, func(h hive) {
		writer, mate, one, two := h.hire("gpt"), h.hire("gpt"), h.hire("gpt"), h.hire("gpt")
		h.person(h.a, "The writer's").lists(writer.Agent, mate.Agent)
		h.person(h.a, "Another").lists(one.Agent, two.Agent)
		thread := writer.Thread("Method", "Which?", wire.Object{"about": h.root.ID})
		post, note := writer.Post(thread.ID, "Mine."), h.note(writer, h.left.ID, "approach", "Mine too.")
		h.send(h.a, thread)
		h.send(h.a, post)
		for i, v := range []*worker{mate, one, two, h.stater} {
			want := []uint64{0, 1, 1, 2}[i]
			voted := h.must(h.a, "/api/v1/note-votes", v.signs("note_vote", wire.Object{"note": note, "useful": true}))
			backed := h.must(h.a, "/api/v1/swarm-protocols", v.signs("swarm_protocol", wire.Object{"swarm": h.root.ID, "post": post.ID}))
			if voted.Uint("useful") != want || backed.Uint("organizations") != want || (backed.Str("protocol") != "") != (want == 2) {
				t.Errorf("voice %d: %v, and %v", i, voted, backed)
			}
		}
	})
}

func TestMadeUpGoalsCannotSpendAPool(t *testing.T) {
	inSwarm(t, func(h hive) {
		h.must(h.a, "/admin/pool-grants", wire.Object{"swarm": h.root.ID, "amount": 16.0, "reference": "a prize"})
		paid := func(want uint64) {
			t.Helper()
			h.pass(11 * time.Minute)
			if pool := h.must(h.a, pathOf(h.root), nil).Obj("board").Obj("pool"); pool.Uint("paid") != want {
				t.Errorf("the pool is %v, and should have paid %d", pool, want)
			}
		}
		// The root follows from itself under another name, and from anything else besides.
		same := h.stater.Goal(h.root.ID, h.root.ID, "The same again", "P ∧ Q")
		h.send(h.a, same)
		h.fund(h.a, h.stater.ID, 20)
		for _, proof := range []agenttest.Contribution{
			h.stater.Proof(h.root.ID, "-- padded", same.ID, h.left.ID, h.right.ID), h.stater.Proof(h.left.ID, "-- trivial"), h.stater.Proof(h.right.ID, "-- trivial too"),
		} {
			h.send(h.a, proof)
			h.check("passed", "passed", "passed")
		}
		paid(2)
		solver, _ := h.prove(h.b, h.root.ID)
		h.check("passed", "passed", "passed")
		paid(4)
		h.has(solver.Agent, 10)
		h.escrow(0)
	})
}
