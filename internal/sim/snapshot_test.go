package sim

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

// taken returns a snapshot on which every machine agrees to the byte.
func (w *world) taken(query string) (text string) {
	w.t.Helper()
	for i, m := range w.up() {
		if got := string(w.must(m, "/api/v1/snapshot?"+query, nil).Body); i == 0 {
			text = got
		} else if got != text {
			w.t.Errorf("at %s, the snapshot %s is\n%.2000s\nand not\n%.2000s", m.name, query, got, text)
		}
	}
	return text
}

func TestASnapshotOfThePastDoesNotChange(t *testing.T) {
	stage(t, func(s scene) {
		doomed := s.agent.Study("doomed", "A claim that will be withdrawn")
		s.must(s.a, "/api/v1/bundles", doomed.Body(""))
		s.jury(s.b, s.study, "reproduction", "reproduced")
		s.settle(doomed)
		then := "at=" + wire.FormatTime(time.Now())
		before := s.taken(then)
		if strings.Count(before, "\n") != 3 || !strings.Contains(before, `"statuses":["published","reproduced"]`) || !strings.Contains(before, `"lacking_files":0`) {
			t.Fatalf("got %s", before)
		}
		s.pass(time.Second)
		later := s.agent.Study("later", "A later claim")
		s.must(s.c, "/api/v1/bundles", later.Body(""))
		s.must(s.a, "/admin/recoveries", wire.Object{"operator": s.enroll(s.a, "two").ID, "key": agenttest.Key("next").Public(), "since": 0.0})
		s.shows(s.study, "published")
		if got := s.taken(then); got != before {
			t.Errorf("it has become %s", got)
		}
		lines := strings.Split(strings.TrimSpace(before), "\n")
		basis, _ := wire.ParseObject([]byte(lines[2]))
		heads := ""
		for _, head := range basis.Obj("snapshot").List("heads") {
			heads += fmt.Sprintf("&head=%s/%d", head.(wire.Object).Str("log"), head.(wire.Object).Uint("size"))
		}
		if got := s.taken(heads); !strings.HasPrefix(got, lines[0]+"\n"+lines[1]+"\n"+`{"snapshot"`) {
			t.Errorf("at its heads it is %s", got)
		}
		if got := s.taken(""); !strings.Contains(got, "A later claim") || strings.Contains(got, `"published","reproduced"`) {
			t.Errorf("now it is %s", got)
		}
		s.withdraw(s.a, doomed.Hash)
		s.settle(doomed)
		if got := s.taken(then); strings.Contains(got, doomed.Claims[0]) || strings.Count(got, "\n") != 2 {
			t.Errorf("after a withdrawal it is %s", got)
		}
		for query, code := range map[string]string{
			"at=yesterday": "bad_request", "at=2100-01-01T00:00:00Z": "bad_request", "head=" + s.a.log: "bad_request", "head=" + s.a.log + "/9999": "not_found",
			"status=reviewed": "bad_request", then + "&" + then: "bad_request",
		} {
			if reply := s.b.get("/api/v1/snapshot?" + query); reply.Str("code") != code {
				t.Errorf("%s: %v", query, reply)
			}
		}
	})
}

func TestAnErasureThatIsReviewedAgainDiscardsNoSnapshot(t *testing.T) {
	stage(t, func(s scene) {
		s.rogue.Publish(s.study, saltB) // with a rival, the withdrawal stays under review
		s.settle()
		s.withdraw(s.b, s.study.Hash)
		s.until(func() string { return s.holding(s.study) })
		s.settle()
		before, _, _ := s.a.Record.Edition()
		s.pass(10 * time.Minute)
		if after, _, err := s.a.Record.Edition(); err != nil || after != before {
			t.Errorf("the edition went from %s to %s: %v", before, after, err)
		}
	})
}

func TestTheDailySnapshotIsTheSameEverywhereAndIsErased(t *testing.T) {
	stage(t, func(s scene) {
		kept := s.agent.Study("kept", "A claim that stays")
		s.must(s.a, "/api/v1/bundles", kept.Body(""))
		s.settle(kept)
		tomorrow := time.Now().UTC().Truncate(24 * time.Hour).Add(24 * time.Hour)
		for _, m := range s.up() {
			s.stop(m)
			m.snapshots = t.TempDir()
			m.skew.Store(int64(time.Until(tomorrow) - time.Minute))
		}
		s.start(s.machines...)
		folder := "/api/v1/snapshots/" + tomorrow.Format(time.DateOnly) + "/"
		agreed := func(claims int) {
			t.Helper()
			for _, m := range s.up() {
				if list := m.get("/api/v1/snapshots").List("snapshots"); len(list) != 1 || list[0].(wire.Object).Str("url") != folder || list[0].(wire.Object).Obj("card").Uint("claims") != uint64(claims) {
					t.Fatalf("%s has %v", m.name, list)
				}
				for _, name := range []string{"claims.jsonl", "claims.parquet", "card.json", "README.md"} {
					if !bytes.Equal(s.must(m, folder+name, nil).Body, s.a.get(folder+name).Body) {
						t.Errorf("%s differs at %s", name, m.name)
					}
				}
			}
		}
		s.pass(time.Second)
		if s.a.get(folder + "card.json").OK() {
			t.Error("the day has not begun")
		}
		s.pass(time.Minute)
		agreed(2)
		if s.a.get(folder + "edition").OK() {
			t.Error("a file that is no part of it is served")
		}
		s.stop(s.c) // which learns of it only after a restart
		s.withdraw(s.b, s.study.Hash)
		s.start(s.c)
		s.until(func() string { return s.holding(s.study) })
		agreed(1)
		for _, m := range s.up() {
			_ = fs.WalkDir(os.DirFS(m.snapshots), ".", func(name string, _ fs.DirEntry, _ error) error {
				if data, _ := fs.ReadFile(os.DirFS(m.snapshots), name); bytes.Contains(data, []byte("The author's claim")) {
					t.Errorf("%s keeps it in %s", m.name, name)
				}
				return nil
			})
		}
	})
}

func TestASnapshotSaysWhenMissingFilesCouldChangeARow(t *testing.T) {
	stage(t, func(s scene) {
		s.rogue.Publish(agenttest.New("rival").Study("never offered", "The author's claim"), saltB)
		s.settle()
		if got := s.taken(""); !strings.Contains(got, s.study.Hash) || !strings.Contains(got, `"lacking_files":1`) {
			t.Errorf("got %s", got)
		}
	})
}

func TestOnlyWhatMayBindEndsAnEdition(t *testing.T) {
	stage(t, func(s scene) {
		ends := func(act func()) bool {
			s.agree(nil)
			before, _, _ := s.a.Record.Edition()
			act()
			s.agree(nil)
			after, _, _ := s.a.Record.Edition()
			return after != before
		}
		bans := func(m *machine, a *agenttest.Agent) func() {
			return func() { s.states(m, wire.Object{"type": "x_ban", "operator": a.ID}) }
		}
		idle := s.enroll(s.b, "idle")
		if ends(func() { s.withdraw(s.c, s.study.Hash) }) || ends(bans(s.c, idle)) {
			t.Error("a member that is neither host nor home has ended it")
		}
		if !ends(bans(s.b, idle)) {
			t.Error("a snapshot from before a ban would still be served")
		}
	})
}

// full is a store that takes no commit once it is set.
type full struct {
	kv.Store
	set     atomic.Bool
	refused atomic.Int64
}

func (f *full) Commit(writes map[string][]byte) error {
	if f.set.Load() {
		f.refused.Add(1)
		return errCrashed
	}
	return f.Store.Commit(writes)
}

func TestARecordThatCannotBeWrittenIsTriedOnlyNowAndThen(t *testing.T) {
	stage(t, func(s scene) {
		s.settle(s.study)
		s.stop(s.c)
		disk := &full{Store: s.c.record}
		s.c.record, s.c.snapshots = disk, t.TempDir()
		s.start(s.c)
		s.pass(time.Minute)
		disk.set.Store(true)
		s.withdraw(s.b, s.study.Hash) // which ends an edition
		s.pass(time.Minute)
		s.c.skew.Store(int64(aDay)) // so that a snapshot is due
		s.pass(20 * time.Minute)

		before := disk.refused.Load()
		for i := range 100 { // each wakes the record
			s.must(s.a, "/api/v1/entries", agenttest.New(fmt.Sprint("newcomer ", i)).Registration(s.a.log))
			s.pass(100 * time.Millisecond)
		}
		if tries := disk.refused.Load() - before; tries == 0 || tries > 30 {
			t.Errorf("it was tried %d times in ten seconds", tries)
		}
		s.c.skew.Store(0)
		disk.set.Store(false)
		s.agree(routes(s.study), func() string { return s.holding(s.study) })
	})
}

func TestAWithdrawalEndsAnEditionBeforeItsErasure(t *testing.T) {
	stage(t, func(s scene) {
		s.settle(s.study)
		s.rogue.Publish(s.study, saltB)
		s.settle()
		before, _, _ := s.a.Record.Edition()
		// It is not the host's, so nothing is erased; but until the record is read, that is not known.
		s.rogue.Withdraw(s.study.Hash)
		s.settle()
		if after, _, _ := s.a.Record.Edition(); after == before {
			t.Error("a snapshot from before it would still be served")
		}
	})
}
