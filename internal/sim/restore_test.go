package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/simnet"
	"github.com/sjnode/sjnode/internal/wire"
)

// An image is a machine's state and files at one moment.
type image struct{ rows, files map[string][]byte }

func (w *world) backUp(m *machine) image {
	w.pass(time.Minute)
	i := image{map[string][]byte{}, m.files.Snapshot()}
	_ = m.state.Scan("", "", func(key string, value []byte) bool { i.rows[key] = value; return true })
	return i
}

// rollBack stops a machine once the others have all of its log, and puts an image back. With no
// files in that, it keeps those that it has.
func (w *world) rollBack(m *machine, i image) {
	w.agree(nil)
	w.stop(m)
	m.state, m.record = kv.NewMemory(), kv.NewMemory()
	if _ = m.state.Commit(i.rows); i.files != nil {
		m.files = simnet.NewDisk(i.files)
	}
}

func (w *world) restore(m *machine, i image) {
	w.rollBack(m, i)
	if _, err := ledger.MarkRestored(m.state, m.key.Public(), "it was restored", time.Now()); err != nil {
		w.t.Fatal(err)
	}
	w.start(m)
	w.pass(time.Minute)
}

// resume forces its way past the rogue, which holds nothing and never says so.
func (w *world) resume(m *machine) agenttest.Reply {
	w.t.Helper()
	for _, obstacle := range w.must(m, "/admin/restore/status", wire.Object{}).Strs("obstacles") {
		if !strings.Contains(obstacle, "rogue") {
			w.t.Errorf("%s cannot resume: %s", m.name, obstacle)
		}
	}
	return w.must(m, "/admin/restore/resume?force=true", wire.Object{})
}

func (w *world) unforked() {
	w.t.Helper()
	w.agree(nil)
	for _, m := range w.up() {
		for _, other := range w.machines {
			if halt, _ := m.Ledger.Halted(other.log); halt != "" {
				w.t.Errorf("%s has stopped the log of %s: %s", m.name, other.name, halt)
			}
		}
	}
}

func (w *world) balances(operators ...string) (all []int64) {
	for _, operator := range operators {
		var sum int64
		for _, m := range w.machines {
			a, _ := credit.AccountOf(m.state, operator)
			sum += a.Balance
		}
		all = append(all, sum)
	}
	return all
}

func TestRoundThatOpenedAfterTheBackupIsCountedAndPaidOnce(t *testing.T) {
	withCanary(t, func(r *round, genuine []*worker, canary *worker) {
		genuine[0].says("reproduced", "none")
		backup := r.backUp(r.b)
		canary.says("mismatch", "none")
		r.finish(genuine[1:])
		r.agree(nil)
		people := []string{r.agent.ID, genuine[0].ID, genuine[1].ID, canary.ID}
		balances, books, size := fmt.Sprint(r.balances(people...)), r.books(), r.b.Ledger.Own().Size()

		r.restore(r.b, backup)
		if reply := r.b.get("/api/v1/log"); reply.Status != 503 || r.b.Ledger.Own().Size() != size {
			t.Fatalf("while it waits, with %d of %d entries: %v", r.b.Ledger.Own().Size(), size, reply)
		}
		if mended := r.resume(r.b).Obj("rounds"); mended.Uint("opened") != 1 || mended.Uint("answers") != 5 || mended.Uint("unopenable") != 0 {
			t.Errorf("mended %v", mended)
		}
		r.until(func() string { return r.lacking(r.study) })
		r.hire("qwen").gets("")
		r.skip(48 * time.Hour)
		r.shows(r.study, "published reproduced reviewed")
		if got := fmt.Sprint(r.balances(people...)); got != balances || fmt.Sprint(r.books()) != fmt.Sprint(books) {
			t.Errorf("the balances are %s, and were %s; the books %+v, and were %+v", got, balances, r.books(), books)
		}
		for name := range r.b.files.Snapshot() {
			if strings.Contains(name, "/") {
				t.Errorf("%s is still sealed", name)
			}
		}
		if bundles, verdicts := len(r.entriesOf(r.b, "bundle")), len(r.entriesOf(r.b, "attestation")); bundles != 1 || verdicts != 6 {
			t.Errorf("the log has %d bundles and %d verdicts", bundles, verdicts)
		}
		r.unforked()
	})
}

func TestACorrectionHasTheJobsThatALostRoundLacked(t *testing.T) {
	for name, lose := range map[string]func(*round, image) (host *machine){
		"restored": func(r *round, backup image) *machine {
			r.restore(r.b, backup)
			if mended := r.resume(r.b).Obj("rounds"); mended.Uint("unattended") != 1 {
				r.t.Errorf("mended %v", mended)
			}
			return r.b
		},
		"retired": func(r *round, _ image) *machine {
			head := r.b.Ledger.Own().Head()
			r.stop(r.b)
			r.retire("b", head.Size, head.Root, "")
			return r.c
		},
	} {
		t.Run(name, func(t *testing.T) {
			sealedUnder(t, func(rules *federation.Rules) { rules.Screens = 0 }, computed, func(r *round) {
				r.reproduced("reproduced", "reproduced")
				r.reviewed("sound")
				backup, lost := r.backUp(r.b), r.agent.Study("later data", "A later claim").Computed()
				r.must(r.b, "/api/v1/bundles", lost.Body(""))
				r.opened(lost)
				r.agree(nil)
				host := lose(r, backup)
				r.pass(time.Minute)
				r.hire("gpt").gets("")
				r.must(host, "/api/v1/bundles", r.agent.Study("later data", "A later claim").Computed().Declaring("replaces", lost.Hash).Body(""))
				r.reproduced("reproduced", "reproduced")
				r.shows(lost, "published reproduced")

				settled := r.agent.Study("the author's data", "The author's claim").Computed().Declaring("replaces", r.study.Hash)
				r.must(host, "/api/v1/bundles", settled.Body(""))
				if round := must(host.Rounds.Find(settled.Hash)); round.Left("reproduction") > 0 {
					t.Errorf("what was settled is bought again: %+v", round.Prepaid)
				}
			})
		})
	}
}

func TestRoundThatWasVoidedAfterTheBackupIsErased(t *testing.T) {
	sealedRound(t, computed, func(r *round) {
		verifier := r.hire("gpt").gets("reproduction")
		backup := r.backUp(r.b)
		r.must(r.b, "/api/v1/entries", r.agent.Void(r.sealed.Obj("receipt")))
		books := r.books()
		r.restore(r.b, backup)
		verifier.call(r.a, "/api/v1/jobs", "job_request", wire.Object{"can": verifier.can})
		if reply := verifier.try("reproduced", "none"); reply.OK() {
			t.Errorf("a waiting host took an answer: %v", reply)
		}
		r.resume(r.b)
		verifier.gets("")
		r.pass(time.Minute)
		if len(r.b.files.Snapshot()) > 0 || r.books().Escrow != books.Escrow || r.progress(r.study).Str("reason") != "voided" {
			t.Errorf("it holds %d files, with the books %+v and the round %v", len(r.b.files.Snapshot()), r.books(), r.progress(r.study))
		}
		r.unforked()
	})
}

func TestRoundThatIsStillSealedGoesOnAfterARestore(t *testing.T) {
	for name, filesGone := range map[string]bool{"with its files": false, "sent again": true} {
		t.Run(name, func(t *testing.T) {
			sealedRound(t, computed, func(r *round) {
				first := r.hire("gpt").gets("reproduction")
				backup := r.backUp(r.b)
				if first.says("reproduced", "none"); filesGone {
					backup.files = map[string][]byte{}
				}
				r.restore(r.b, backup)
				r.pass(2 * time.Hour) // longer than the lease
				if mended := r.resume(r.b).Obj("rounds"); mended.Uint("leases") != 1 || mended.Uint("unopenable") != 1 || (mended.Uint("lost") == 1) != filesGone {
					t.Errorf("mended %v", mended)
				}
				if filesGone {
					r.must(r.b, "/api/v1/bundles", r.study.Body(""))
				}
				r.finish([]*worker{first.gets("reproduction"), r.hire("qwen").gets("reproduction")})
				r.shows(r.study, "published reproduced reviewed")
				r.unforked()
			})
		})
	}
}

func TestWithdrawalsSinceTheBackupComeBeforeAnythingIsServed(t *testing.T) {
	for name, newerFiles := range map[string]bool{"old files": false, "files newer than the state": true} {
		t.Run(name, func(t *testing.T) {
			stage(t, func(s scene) {
				backup, later := s.backUp(s.c), s.agent.Study("later", "After the backup")
				s.must(s.b, "/api/v1/bundles", later.Body(""))
				s.until(func() string { return s.lacking(later) })
				if newerFiles {
					backup.files = s.c.files.Snapshot()
				}
				s.withdraw(s.b, s.study.Hash)
				s.withdraw(s.b, later.Hash)
				s.restore(s.c, backup)
				if reply := s.c.get("/api/v1/files/" + s.study.Files["claims.json"]); reply.Status != 503 || len(s.c.files.Snapshot()) == 0 {
					t.Errorf("while it waits: %v", reply)
				}
				s.resume(s.c)
				if held := len(s.c.files.Snapshot()); held > 0 {
					t.Errorf("it serves again, and holds %d files", held)
				}
				s.unforked()
			})
		})
	}
}

func TestCreditThatMovedAfterTheBackupIsNotSpentTwice(t *testing.T) {
	stage(t, func(s scene) {
		saver, earner, visitor := s.agent.ID, s.enroll(s.a, "earner").ID, s.enroll(s.a, "visitor").ID
		draw := func(m *machine, payer string, price int64) error {
			bill := credit.Bill{Name: "x", Payer: payer, Price: price, For: func(uint64) string { return "x" }}
			return m.Credit.Prepay(s.t.Context(), bill, func(tx *ledger.Tx, _ credit.Escrow) error { return m.Credit.In(tx).Close("x") })
		}
		s.fund(s.b, saver, 30)
		s.fund(s.c, visitor, 9)
		backup := s.backUp(s.b)
		s.fund(s.b, earner, 7)
		for _, err := range []error{draw(s.a, saver, 12), draw(s.a, earner, 7), draw(s.b, visitor, 9), draw(s.a, visitor, 9)} {
			if err != nil {
				t.Fatal(err)
			}
		}
		s.restore(s.b, backup)
		s.split(s.a)
		s.must(s.b, "/admin/restore/resume?force=true", wire.Object{})
		s.split()
		s.until(func() string {
			if got := fmt.Sprint(s.balances(saver, earner, visitor)); got != "[30 7 9]" {
				return "the balances are " + got
			}
			return ""
		})
		if books := s.books(); books.InFlight != 0 || books.BySource[credit.SourceRestore] != 7 {
			t.Errorf("the books are %+v", books)
		}
		if draw(s.a, saver, 31) == nil || draw(s.a, saver, 30) != nil {
			t.Error("the saver cannot spend exactly what it has")
		}
	})
}

func TestOldCopyOfTheDirectoryRefillsAndResumes(t *testing.T) {
	stage(t, func(s scene) {
		backup, later := s.backUp(s.b), s.agent.Study("later", "After the copy")
		lodging := func() agenttest.Reply {
			return s.must(s.b, "/api/v1/commitments", s.agent.Call("lodge_request", time.Now(), wire.Object{"log": s.b.log, "commitment": later.Commitment(saltA)}))
		}
		lodged := lodging()
		s.must(s.b, "/api/v1/bundles", later.Body(saltA))
		s.must(s.a, "/api/v1/entries", agenttest.Entry(agenttest.New("cross-logged").KeyEntry()))
		s.agree(nil)
		head := s.b.Ledger.Own().Head()
		s.rollBack(s.b, backup)
		s.start(s.b)
		s.pass(time.Minute)
		if view := s.b.view("b"); view.Str("state") != "read_only" || !strings.Contains(view.Str("problem"), "an old copy") || s.a.view("b").Str("state") != "read_only" {
			t.Errorf("it shows as %v", view)
		}
		s.resume(s.b)
		s.until(func() string { return s.lacking(later) })
		s.must(s.b, "/api/v1/bundles", later.Body(saltA))
		if again := lodging(); again.Uint("index") != lodged.Uint("index") || s.b.Ledger.Own().Head() != head {
			t.Errorf("it has logged something again: %v", again)
		}
		s.must(s.b, "/api/v1/bundles", s.agent.Study("next", "After the resume").Body(""))
		s.unforked()
	})
}

func TestOldCopyThatHasSignedStopsForGood(t *testing.T) {
	for name, restart := range map[string]bool{"while it runs": false, "after a restart": true} {
		t.Run(name, func(t *testing.T) {
			stage(t, func(s scene) {
				backup := s.backUp(s.b)
				for i := range 3 {
					s.must(s.b, "/api/v1/bundles", s.agent.Study(fmt.Sprint(i), "After the copy").Body(""))
				}
				s.rollBack(s.b, backup)
				s.split(s.b)
				s.start(s.b)
				s.must(s.b, "/api/v1/entries", agenttest.Entry(agenttest.New("forked").KeyEntry()))
				if restart {
					s.stop(s.b)
				}
				s.split()
				s.start(s.b)
				s.pass(time.Minute)
				if view := s.b.view("b"); view.Str("state") != "stopped" || !strings.Contains(view.Str("problem"), "never made") {
					t.Errorf("it shows as %v", view)
				}
				if reply := s.b.do("/admin/restore/resume?force=true", wire.Object{}); reply.Status != 409 || s.b.Ledger.Err() == nil {
					t.Errorf("resuming: %v", reply)
				}
			})
		})
	}
}

func TestResumeRefusesWhileTheKeyMayBeInUse(t *testing.T) {
	stage(t, func(s scene) {
		backup, restoredAt := s.backUp(s.b), time.Now()
		s.pass(time.Hour)
		s.must(s.b, "/api/v1/bundles", s.agent.Study("later", "By the old node, after the restore").Body(""))
		s.rollBack(s.b, backup)
		if _, err := ledger.MarkRestored(s.b.state, s.b.key.Public(), "it was restored", restoredAt); err != nil {
			t.Fatal(err)
		}
		s.start(s.b)
		if reply := s.b.do("/admin/restore/resume", wire.Object{}); reply.Status != 409 || !strings.Contains(reply.Str("error"), "another node has run with this key") {
			t.Errorf("got %v", reply)
		}
	})
}

// replayed makes a change after a backup of m, and checks that a restore arrives at the same
// books, with nothing left to do and nothing logged again.
func (r *round) replayed(m *machine, change func()) {
	r.t.Helper()
	backup := r.backUp(m)
	change()
	r.pass(time.Minute)
	r.agree(nil)
	books, head := r.books(), m.Ledger.Own().Head()
	r.restore(m, backup)
	r.resume(m)
	r.skip(3 * time.Hour)
	if fmt.Sprint(r.books()) != fmt.Sprint(books) || m.Ledger.Own().Head() != head {
		r.t.Errorf("the books are %+v, and were %+v; the log has %d entries, and had %d", r.books(), books, m.Ledger.Own().Size(), head.Size)
	}
	r.hire("qwen").gets("")
	r.unforked()
}

func TestCasesThatWereDecidedAfterTheBackupStayDecided(t *testing.T) {
	t.Run("a challenge", func(t *testing.T) {
		challenged(t, func(r *round, challenger *worker) {
			r.hire("gpt").gets("challenge_review").finds("upheld", "open")
			r.replayed(r.c, func() {
				r.hire("gpt").gets("challenge_review").finds("upheld", "upheld")
			})
			r.shows(r.study, "published refuted")
			r.has(challenger.Agent, 10)
		})
	})
	t.Run("an addendum", func(t *testing.T) {
		sealedRound(t, plain, func(r *round) {
			r.through(r.b, r.study)
			r.fund(r.b, r.agent.ID, 10)
			r.must(r.a, "/api/v1/addenda", r.agent.Addendum(r.study.Hash, "A remark."))
			backup := r.backUp(r.b)
			for range 2 {
				r.hire("gpt").gets("addendum_screen").says("ok", "none")
			}
			r.restore(r.b, backup)
			r.resume(r.b)
			r.hire("gpt").gets("")
			r.escrow(0)
		})
	})
	for _, verdict := range []string{"none", "cyber"} {
		t.Run("a flag that a panel finds to be "+verdict, func(t *testing.T) {
			sealedRound(t, plain, func(r *round) {
				r.through(r.b, r.study)
				r.must(r.a, "/api/v1/entries", r.hire("gpt").Flag(r.study.Hash, "cyber"))
				r.replayed(r.b, func() { r.panel(verdict) })
			})
		})
	}
	t.Run("a concern about sealed work", func(t *testing.T) {
		sealedRound(t, plain, func(r *round) {
			r.replayed(r.b, func() {
				r.hire("gpt").gets("screen").says("", "cyber")
				r.panel("cyber")
			})
			if holder := r.holding(r.study); holder != "" {
				t.Error(holder)
			}
		})
	})
}
