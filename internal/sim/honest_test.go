package sim

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

func TestIdleLogsDoNotGrow(t *testing.T) {
	stage(t, func(s scene) {
		s.settle()
		before, _ := s.sizes()
		s.pass(time.Hour)
		s.stop(s.machines...)
		s.start(s.machines...)
		s.pass(time.Hour)
		if after, _ := s.sizes(); before == "" || after != before {
			t.Error("a log grew with nothing to log")
		}
	})
}

func TestCrossLogsAreBatchedAndPrecedeCopies(t *testing.T) {
	stage(t, func(s scene) {
		before, start := len(s.entriesOf(s.c, "x_cross_log")), time.Now()
		for i := range 100 {
			s.must(s.a, "/api/v1/entries", agenttest.Entry(agenttest.New(string(rune(i))).KeyEntry()))
			s.pass(20 * time.Millisecond)
		}
		if made := len(s.entriesOf(s.c, "x_cross_log")) - before; made < 2 || made > 1+int(4*time.Since(start).Seconds()) {
			t.Errorf("%d cross-logs in %v of virtual time", made, time.Since(start))
		}
		agent := s.enroll(s.a, "adopted")
		identity := s.a.Ledger.Own().Size() - 1
		s.settle()
		var covered uint64
		for i := range s.c.Ledger.Own().Size() {
			leaf, _ := s.c.Ledger.Leaf(s.c.log, i)
			for _, head := range leaf.Obj("entry").List("heads") {
				if head := head.(wire.Object); head.Str("log") == s.a.log {
					covered = head.Uint("size")
				}
			}
			if leaf.Str("operator") == agent.ID {
				if covered <= identity {
					t.Errorf("entry %d copies the operator before its receipt", i)
				}
				return
			}
		}
		t.Error("the operator was not adopted")
	})
}

func TestLodgingKeepsPriorityForADay(t *testing.T) {
	stage(t, func(s scene) {
		// A day of polling would cost seconds, so every clock jumps instead.
		jump := func(d time.Duration) {
			s.stop(s.machines...)
			s.pass(d)
			s.start(s.machines...)
		}
		kept, lapsed := s.agent.Study("kept", "Sealed in time"), s.agent.Study("lapsed", "Sealed too late")
		lodged := map[*agenttest.Study]string{}
		for _, study := range []*agenttest.Study{lapsed, kept} {
			call := s.agent.Call("lodge_request", time.Now(), wire.Object{"commitment": study.Commitment(saltA), "log": s.c.log})
			lodged[study] = s.must(s.c, "/api/v1/commitments", call).Obj("leaf").Str("timestamp")
			s.settle()
			jump(13 * time.Hour)
		}
		for study, counts := range map[*agenttest.Study]bool{kept: true, lapsed: false} {
			s.must(s.b, "/api/v1/bundles", study.Body(saltA))
			s.settle(study)
			if proof := s.proof(s.a, study.Hash); (proof.Claimed == lodged[study]) != counts {
				t.Errorf("%s: claimed %s, lodged %s", study.Content["data/notes.txt"], proof.Claimed, lodged[study])
			}
		}
	})
}

func TestFastClockSignsNothing(t *testing.T) {
	stage(t, func(s scene) {
		s.settle()
		size, entry := s.c.Ledger.Own().Size(), agenttest.Entry(agenttest.New("early").KeyEntry())
		s.c.skew.Store(int64(24 * time.Hour))
		refused := func(when string) {
			if reply := s.c.do("/api/v1/entries", entry); reply.Status != 503 || !strings.Contains(reply.Str("error"), "clock") {
				t.Errorf("%s: %v", when, reply)
			}
		}
		refused("at once")
		s.stop(s.c)
		s.enroll(s.a, "something to cross-log")
		s.start(s.c)
		refused("after a restart")
		s.pass(time.Minute)
		if s.c.Ledger.Own().Size() != size || s.a.view("c").Str("state") != "read_only" || s.a.view("a").Str("state") != "ok" {
			t.Errorf("c is %v", s.a.view("c").Without("public_key"))
		}
		s.c.skew.Store(int64(29 * time.Second))
		s.must(s.c, "/api/v1/entries", entry)

		// One slow peer of several stops nobody.
		s.c.skew.Store(int64(-time.Hour))
		s.pass(time.Minute)
		s.enroll(s.a, "unhindered")
	})
}

func TestLeafFromTheFutureWaits(t *testing.T) {
	stage(t, func(s scene) {
		s.rogue.Time = time.Now().Add(10 * time.Minute)
		s.rogue.Claim(agenttest.New("from the future"))
		s.pass(9 * time.Minute)
		if view := s.a.view("rogue"); view.Uint("size") != 0 || view.Str("state") != "behind" || !strings.Contains(view.Str("problem"), "clock") {
			t.Errorf("early: %v", view.Without("public_key"))
		}
		s.settle()
		proof := s.must(s.b, "/logs/"+s.rogue.ID()+"/api/v1/log/entries/0/receipts", nil)
		if claimed := wire.FormatTime(s.rogue.Time); proof.Str("claimed") != claimed || proof.Str("corroborated") <= claimed {
			t.Errorf("receipts are not strictly later than the leaf: %s, %s", proof.Str("claimed"), proof.Str("corroborated"))
		}
	})
}

func TestAMemberThatMostHaveRetiredSignsNothing(t *testing.T) {
	stage(t, func(s scene) {
		s.reload(func(c *federation.Config) {
			c.Members = slices.DeleteFunc(c.Members, func(m federation.Member) bool { return m.Name == "rogue" })
		})
		s.agree(nil)
		head, without := s.b.Ledger.Own().Head(), &federation.Config{Rules: s.config.Rules, Members: slices.Clone(s.config.Members)}
		without.Members[1].Until = &federation.Until{Size: head.Size, Root: head.Root}
		for i, step := range []struct {
			at     *machine
			config *federation.Config
			signs  bool
		}{{s.a, without, true}, {s.c, without, false}, {s.a, s.config, true}} {
			must(0, step.at.Reload(step.config))
			s.pass(time.Minute)
			reply := s.b.do("/api/v1/entries", agenttest.New(fmt.Sprint("newcomer ", i)).Registration(s.b.log))
			seen := s.b.view("b")
			if reply.OK() != step.signs || (seen.Str("state") == "stopped") == step.signs || seen.Has("suggested_until") || s.b.get("/api/health").OK() != step.signs {
				t.Errorf("step %d: it is %v, and answers %v", i, seen.Without("public_key"), reply)
			}
		}
	})
}

func TestStaleDatabaseStopsSigningBeforeItCanFork(t *testing.T) {
	stage(t, func(s scene) {
		backup := map[string][]byte{}
		_ = s.b.state.Scan("", "", func(key string, value []byte) bool { backup[key] = value; return true })
		s.must(s.b, "/api/v1/bundles", s.agent.Study("later", "After the backup").Body(""))
		s.settle()
		s.stop(s.b)
		s.b.state = kv.NewMemory()
		_ = s.b.state.Commit(backup)
		for range 2 {
			s.start(s.b)
			if reply := s.b.do("/api/v1/entries", agenttest.Entry(agenttest.New("too soon").KeyEntry())); reply.Status != 503 || s.b.get("/api/health").OK() {
				t.Errorf("got %v", reply)
			}
			s.stop(s.b)
			s.split(s.b) // it stays stopped with no peer to remind it
		}
	})
}

func TestSuccessorInheritsHomesAndBundles(t *testing.T) {
	stage(t, func(s scene) {
		hosted, bare, next := s.agent.Study("hosted at a", "Hosted at a"), agenttest.New("uninvited"), agenttest.Key("second")
		s.must(s.a, "/api/v1/bundles", hosted.Body(""))
		s.must(s.a, "/api/v1/entries", agenttest.Entry(bare.KeyEntry()))
		s.must(s.b, "/api/v1/entries", agenttest.Entry(s.agent.Rotation(next)))
		s.agent.Key = next
		s.until(func() string { return s.lacking(hosted) })
		s.settle()
		head := s.a.Ledger.Own().Head()
		s.retire("a", head.Size, head.Root, "")
		third := agenttest.Key("third")
		if reply := s.b.do("/api/v1/entries", agenttest.Entry(s.agent.Rotation(third))); reply.Str("code") != "wrong_node" {
			t.Errorf("with no successor: %v", reply)
		}
		if reply := s.a.do("/api/v1/entries", agenttest.Entry(agenttest.New("late").KeyEntry())); reply.Status != 503 {
			t.Errorf("the retired node signs: %v", reply)
		}
		s.stop(s.a)
		s.retire("a", head.Size, head.Root, "c")

		if receipt := s.must(s.b, "/api/v1/entries", agenttest.Entry(s.agent.Rotation(third))); receipt.Str("log") != s.c.log {
			t.Errorf("the rotation went to %s", receipt.Str("log"))
		}
		s.agent.Key = third
		s.must(s.c, "/admin/invitations", wire.Object{"operator": bare.ID})
		s.must(s.c, "/admin/withdrawals", wire.Object{"bundle": hosted.Hash, "reason": "rights"})
		later := []*agenttest.Study{s.agent.Study("third key", "Under the third key"), bare.Study("invited", "Invited by the successor")}
		for _, study := range later {
			s.must(s.b, "/api/v1/bundles", study.Body(""))
		}
		s.machines = s.machines[1:]
		answers := s.agree(routes(append(later, hosted)...), func() string { return s.holding(hosted) + s.lacking(later[0]) + s.lacking(later[1]) })
		if o := s.b.get("/api/v1/operators/" + s.agent.ID); o.Str("home") != s.c.log || len(o.List("keys")) != 3 || len(o.List("identities")) != 1 {
			t.Errorf("got %v", o.Without("key"))
		}
		s.checkAudit(s.b, nil)
		s.checkAudit(s.c, nil)
		s.checkRebuild(s.b, answers)
	})
}

func TestMistypedUntilLosesNothing(t *testing.T) {
	stage(t, func(s scene) {
		s.settle()
		head := s.b.Ledger.Own().Head()
		s.stop(s.b)
		s.retire("b", head.Size, saltA, "")
		s.pass(time.Minute)
		if view := s.c.view("b"); view.Str("state") != "behind" || !strings.Contains(view.Str("problem"), "until") {
			t.Errorf("got %v", view.Without("public_key"))
		}
		s.retire("b", head.Size, head.Root, "")
		s.unharmed()
	})
}

func TestOnlyTheHostsWithdrawalErasesEverywhere(t *testing.T) {
	stage(t, func(s scene) {
		sibling := s.agent.Study("its own data", "It shares the paper and the manifest")
		s.must(s.c, "/api/v1/bundles", sibling.Body(""))
		withdrawal, notes := wire.Object{"bundle": s.study.Hash, "reason": "unlawful"}, "/api/v1/files/"+s.study.Files["data/notes.txt"]
		s.must(s.c, "/admin/withdrawals", withdrawal)
		s.pass(time.Minute)
		if s.c.get(notes).OK() || !s.a.get(notes).OK() || !s.b.get(notes).OK() {
			t.Error("a withdrawal by a member that is not the host must bind it alone")
		}
		late := s.add("late", "follower")
		s.must(s.b, "/admin/withdrawals", withdrawal)
		s.start(late)
		s.agree(routes(s.study), func() string { return s.holding(s.study) + s.lacking(sibling) })
		claim, b := late.get("/api/v1/claims/"+s.study.Claims[0]), late.get("/api/v1/bundles/"+s.study.Hash)
		if strings.Join(claim.Strs("statuses"), " ") != "published unavailable" || claim.Object["claim"] != nil || b.Object["withdrawn_entry"] == nil || b.Str("title") != "" {
			t.Errorf("got %v\n%v", claim, b)
		}
		if reply := s.a.do("/api/v1/bundles", s.study.Body(saltB)); reply.Str("code") != "conflict" {
			t.Errorf("a withdrawn bundle is taken again: %v", reply)
		}
	})
}

func TestAReplicaErasesWhatItsMemberWithdraws(t *testing.T) {
	stage(t, func(s scene) {
		notes := "/api/v1/files/" + s.study.Files["data/notes.txt"]
		holds := func(m *machine, want bool) {
			t.Helper()
			s.pass(10 * time.Minute)
			stored := slices.ContainsFunc(slices.Collect(maps.Values(m.files.Snapshot())), func(data []byte) bool { return bytes.Equal(data, s.study.Content["data/notes.txt"]) })
			if served, state := m.get(notes).OK(), m.get("/api/v1/bundles/"+s.study.Hash).Str("files_state"); stored != want || served != want || (state == "withdrawn") == want {
				t.Errorf("the replica of %q has the files %s; stored: %v, served: %v", m.replicaOf, state, stored, served)
			}
		}
		replica, other := s.add("replica", "follower"), s.add("other", "follower")
		replica.replicaOf, other.replicaOf = "c", "a"
		s.start(replica, other)
		holds(replica, true)
		s.must(s.c, "/admin/withdrawals", wire.Object{"bundle": s.study.Hash, "reason": "unlawful"}) // b is the host
		holds(replica, false)
		holds(other, true)

		s.stop(replica, other)
		replica.replicaOf, other.replicaOf = "", "c"
		s.start(replica, other)
		holds(other, false)
		holds(replica, true)

		s.stop(replica, s.a)
		replica.replicaOf = "a"
		s.start(replica)
		holds(replica, true)
		head := s.b.Ledger.Log(s.a.log).Head()
		s.retire("a", head.Size, head.Root, "c")
		holds(replica, false)
	})
}

func TestRetiredKeyCountsForAMinute(t *testing.T) {
	stage(t, func(s scene) {
		s.split(s.c)
		s.must(s.a, "/api/v1/entries", agenttest.Entry(s.agent.Rotation(agenttest.Key("next"))))
		counts := map[*agenttest.Study]bool{}
		for _, inTime := range []bool{true, false} {
			s.pass(55 * time.Second)
			study := s.agent.Study(time.Now().String(), time.Now().String())
			s.must(s.c, "/api/v1/bundles", study.Body(""))
			counts[study] = inTime
		}
		s.split()
		for study, want := range counts {
			if s.settle(study); s.c.get("/api/v1/bundles/"+study.Hash).OK() != want {
				t.Errorf("want the study to count: %v", want)
			}
		}
	})
}

func TestAdoptionIsRateLimitedAndLosesNobody(t *testing.T) {
	stage(t, func(s scene) {
		s.reload(func(c *federation.Config) { c.Rules.AdoptionsPerMinute = 2 })
		for _, name := range []string{"1", "2", "3", "4", "5", "6"} {
			s.enroll(s.a, name)
		}
		s.pass(20 * time.Second)
		if adopted := len(s.entriesOf(s.b, "x_adoption")); adopted != 1+2 {
			t.Errorf("%d adoptions", adopted)
		}
		s.until(func() string {
			if len(s.entriesOf(s.b, "x_adoption")) != 1+6 {
				return "some are not adopted"
			}
			return ""
		})
	})
}

func TestUnscreenedFilesAreNotFetched(t *testing.T) {
	simulate(t, 0, 2, func(w *world) {
		w.config.Rules.Screens = 2
		w.start(w.machines...)
		a, author := w.machines[0], agenttest.New("author")
		study := author.Study("unscreened data", "A claim")
		w.offer(study)
		w.rogue.Publish(study, saltA)
		statuses := func(want string) {
			t.Helper()
			if got := strings.Join(a.get("/api/v1/claims/"+study.Claims[0]).Strs("statuses"), " "); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		for _, screener := range []*agenttest.Agent{author, agenttest.New("one"), agenttest.New("one"), agenttest.New("two")} {
			w.pass(time.Minute)
			if b := a.get("/api/v1/bundles/" + study.Hash); b.Str("files_state") != "unscreened" || w.holding(study) != "" {
				t.Fatalf("got %v", b)
			}
			statuses("published unavailable")
			w.rogue.Claim(screener)
			review := screener.Key.Signed(wire.Object{"type": "hazard_review", "reviewer": screener.ID, "bundle": study.Hash, "verdict": "none"})
			sealed := w.rogue.Sign(wire.Object{"type": "sealed", "commitment": wire.Commitment(wire.Detach(review), saltA)}, nil)
			w.rogue.Append(review, wire.Object{"operator": screener.ID, "sealed": wire.Object{"index": float64(sealed), "salt": saltA}})
		}
		w.until(func() string { return w.lacking(study) })
		statuses("published")

		// What a member sealed opens if the federation drops its screens.
		mine := w.enroll(a, "sealing").Study("sealed data", "A sealed claim")
		if reply := w.must(a, "/api/v1/bundles", mine.Body("")); reply.Object["open"] != false {
			t.Errorf("got %v", reply)
		}
		w.reload(func(c *federation.Config) { c.Rules.Screens = 0 })
		w.until(func() string { return w.lacking(mine) })
	})
}

func TestALogThatCannotFollowAnOperatorNamesItsHome(t *testing.T) {
	stage(t, func(s scene) {
		s.settle()
		other := agenttest.New("other")
		s.split(s.b)
		s.must(s.b, "/api/v1/entries", other.Registration(s.b.log))
		s.must(s.a, "/api/v1/entries", agenttest.Entry(s.agent.Rotation(other.Key))) // a log takes a key once
		s.split()
		s.settle()
		rotated := &agenttest.Agent{ID: s.agent.ID, First: s.agent.First, Key: other.Key}
		thread := rotated.Thread("A title", "A body").Body
		s.refuses(s.b, "/api/v1/threads", thread, "wrong_node", "send its work to its home, a")
		s.must(s.a, "/api/v1/threads", thread)
	})
}

func TestAnInviteeRegistersAtItsSponsorsHome(t *testing.T) {
	stage(t, func(s scene) {
		invitee := agenttest.New("invitee")
		s.must(s.b, "/api/v1/entries", invitee.Registration(s.b.log))
		entry := wire.Object{"type": "identity", "kind": "sponsored", "operator": invitee.ID, "sponsor": s.agent.ID, "code": "invite:" + strings.Repeat("a", 32), "sponsor_sig": s.study.Entry["sig"]}
		s.refuses(s.b, "/api/v1/entries", agenttest.Entry(invitee.Key.Signed(entry)), "wrong_node", "register it at a")
	})
}

func TestEntriesOfUnknownTypesAreKeptAndCounted(t *testing.T) {
	stage(t, func(s scene) {
		s.rogue.Claim(agenttest.New("known"))
		for _, entryType := range []string{"x_from_a_later_version", "from_a_later_protocol"} {
			s.rogue.Append(wire.Object{"type": entryType}, nil)
		}
		s.settle()
		if seen := s.a.view("rogue"); seen.Uint("unknown_entries") != 2 || seen.Has("problem") || s.a.view("b").Has("unknown_entries") {
			t.Errorf("got %v, and %v", seen, s.a.view("b"))
		}
	})
}

func TestWithdrawalDoesNotHandTheClaimToACopier(t *testing.T) {
	stage(t, func(s scene) {
		s.settle()
		s.must(s.c, "/api/v1/bundles", s.enroll(s.c, "copier").Study("copied", "The author's claim").Body(""))
		for _, m := range []*machine{s.a, s.b} { // first by a member alone, and then by its host
			s.withdraw(m, s.study.Hash)
			s.agree(routes(s.study)[:1])
			for _, m := range s.machines {
				if claim := m.get("/api/v1/claims/" + s.study.Claims[0]); claim.Str("author") != s.agent.ID || len(claim.List("statuses")) != 1 {
					t.Errorf("at %s: %v", m.name, claim)
				}
			}
		}
		s.checkRebuild(s.c, s.agree(routes(s.study)))
	})
}

func TestLaggingPeersHeadDoesNotHaltALogThatIsCatchingUp(t *testing.T) {
	stage(t, func(s scene) {
		s.split(s.c)
		own, start := s.a.Ledger.Own(), s.c.Ledger.Log(s.a.log).Size()
		s.enroll(s.a, "early")
		lagging, _ := own.Extension(start, 100)
		for _, name := range []string{"later", "last"} {
			s.pass(time.Second)
			s.enroll(s.a, name)
		}
		partial, _ := own.Extension(start, int(own.Size()-start-1))
		for _, x := range []*tlog.Extension{partial, lagging} {
			if err := s.c.Ledger.Apply(x); err != nil {
				t.Fatal(err)
			}
		}
		if size := s.c.Ledger.Log(s.a.log).Size(); size != lagging.Head.Size {
			t.Errorf("it shows %d entries", size)
		}
	})
}

func TestRecoveryCutsAtItsTimeOnLogsThatTheHomeHasNotSeen(t *testing.T) {
	stage(t, func(s scene) {
		s.settle()
		s.split(s.c)
		kept, stolen := s.agent.Study("kept", "Before the theft"), s.agent.Study("stolen", "After the theft")
		s.must(s.c, "/api/v1/bundles", kept.Body(""))
		s.pass(time.Minute)
		theft := time.Now()
		s.must(s.c, "/api/v1/bundles", stolen.Body(""))
		s.pass(time.Minute)
		recovery := wire.Object{"operator": s.agent.ID, "key": agenttest.Key("next").Public(), "since": float64(s.a.Ledger.Own().Size())}
		if reply := s.a.do("/admin/recoveries", recovery.With("from", wire.FormatTime(theft.Add(-time.Hour)))); reply.Str("code") != "conflict" {
			t.Errorf("a time before the entry that precedes since: %v", reply)
		}
		last := s.a.Ledger.Own().Size() - 1
		stamp, _ := wire.ParseTime(must(s.a.Ledger.Leaf(s.a.log, last)).Str("timestamp"))
		if reply := s.a.do("/admin/recoveries", recovery.With("since", float64(last)).With("from", wire.FormatTime(stamp.Add(time.Millisecond)))); !strings.Contains(reply.Str("error"), "old copy") {
			t.Errorf("an entry from just before the time: %v", reply)
		}
		s.must(s.a, "/admin/recoveries", recovery.With("from", wire.FormatTime(theft)))
		s.split()
		s.agree(routes(kept, stolen), func() string { return s.lacking(kept) + s.lacking(s.study) + s.holding(stolen) })
		if withdrawals := s.entriesOf(s.c, "withdrawal"); len(withdrawals) != 1 || withdrawals[0].Str("reason") != "disowned" {
			t.Errorf("the host logged %v", withdrawals)
		}
	})
}
