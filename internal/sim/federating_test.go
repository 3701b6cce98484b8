package sim

import (
	"bytes"
	"context"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

// Ways in which other federated systems have failed.

func (m *machine) basis(path string) []string {
	recorder := httptest.NewRecorder()
	m.Public.ServeHTTP(recorder, httptest.NewRequest("GET", path, nil))
	return strings.Split(recorder.Header().Get("Sjnode-Record"), ", ")
}

func basisOf(log *tlog.Log) string {
	return fmt.Sprintf("%.20s/%d/%.16s", log.ID(), log.Size(), log.Head().Root)
}

func TestAnAnswerSaysWhichTreesItReflects(t *testing.T) {
	stage(t, func(s scene) {
		s.settle()
		path, old := "/api/v1/claims/"+s.study.Claims[0], basisOf(s.a.Ledger.Own())
		s.split(s.c)
		s.enroll(s.a, "unheard of")
		s.pass(time.Minute)
		if near, far := s.b.basis(path), s.c.basis(path); len(near) != 4 || !slices.Contains(near, basisOf(s.a.Ledger.Own())) || slices.Contains(near, old) || !slices.Contains(far, old) {
			t.Errorf("b says %v, and c %v", near, far)
		}
		if got := s.b.basis("/api/v1/claims/claim:" + saltA); got[0] != "" {
			t.Errorf("a refusal says %v", got)
		}
	})
}

func TestABundleThatRacesItsAuthorsBanComesDownEverywhere(t *testing.T) {
	stage(t, func(s scene) {
		s.settle()
		s.split(s.a)
		s.must(s.a, "/admin/bans", wire.Object{"operator": s.agent.ID})
		raced := s.agent.Study("raced data", "It was sent as the ban was")
		receipt := s.must(s.b, "/api/v1/bundles", raced.Body("")).Obj("receipt")
		s.pass(time.Minute)
		s.must(s.c, "/api/v1/files/"+raced.Files["data/notes.txt"], nil)
		s.split()
		s.agree(routes(raced), func() string { return s.holding(raced) })
		logged := slices.ContainsFunc(s.entriesOf(s.b, "withdrawal"), func(e wire.Object) bool { return e.Str("bundle") == raced.Hash && e.Str("reason") == "banned" })
		if kept := s.must(s.b, fmt.Sprint("/api/v1/log/entries/", receipt.Uint("index")), nil); !logged || kept.Str("leaf_hash") != receipt.Str("leaf_hash") {
			t.Errorf("the host's log has %v, and the withdrawal: %v", kept, logged)
		}
		s.sound(s.machines...)
	})
}

func TestWithdrawnFilesAreNeverAskedForThoughACopySurvives(t *testing.T) {
	stage(t, func(s scene) {
		s.settle()
		notes, asked := s.study.Files["data/notes.txt"], false
		s.offer(s.study) // the rogue keeps its copy
		s.withdraw(s.b, s.study.Hash)
		s.until(func() string { return s.holding(s.study) })
		s.net.Change(func() {
			s.net.Tap = func(_, protocol string, data []byte) {
				asked = asked || protocol == "files" && (bytes.Contains(data, []byte(notes)) || bytes.Contains(data, []byte(s.study.Hash)))
			}
		})
		s.stop(s.machines...)
		s.pass(10 * 365 * 24 * time.Hour)
		s.c.record = kv.NewMemory()
		s.add("late", "follower")
		s.start(s.machines...)
		s.settle()
		if s.net.Change(func() { s.net.Tap = nil }); asked || s.holding(s.study) != "" {
			t.Errorf("the files were asked for: %v; %s", asked, s.holding(s.study))
		}
	})
}

func TestPagingLosesNoClaimOfTheSameInstant(t *testing.T) {
	stage(t, func(s scene) {
		s.settle()
		times := map[string]bool{}
		for i := range 5 {
			receipt := s.must(s.b, "/api/v1/bundles", s.agent.Study(fmt.Sprint(i), fmt.Sprint("Simultaneous ", i)).Body("")).Obj("receipt")
			times[receipt.Obj("leaf").Str("timestamp")] = true
		}
		s.settle()
		if len(times) > 2 {
			t.Fatalf("they were stamped %v", times)
		}
		for next, from := range map[string]string{"cursor": "&cursor=start", "before": ""} {
			seen := map[string]bool{}
			for range 5 {
				page := s.must(s.c, "/api/v1/claims?q=simultaneous&limit=1"+from, nil)
				for _, claim := range page.List("claims") {
					seen[claim.(wire.Object).Str("claim_id")] = true
				}
				from = "&" + next + "=" + page.Str(next)
			}
			if len(seen) != 5 {
				t.Errorf("paging by %s gave %d claims", next, len(seen))
			}
		}
	})
}

func TestASmallerHeadIsStaleAndARecordAheadOfItsLogsIsRebuilt(t *testing.T) {
	stage(t, func(s scene) {
		s.settle()
		stale, _ := s.b.Ledger.Own().Extension(0, 1)
		follower := s.add("follower", "follower")
		s.start(follower)
		s.settle()
		before := follower.rows("")
		later := s.agent.Study("later", "A later claim")
		s.must(s.b, "/api/v1/bundles", later.Body(""))
		s.settle(later)

		head := s.c.Ledger.Log(s.b.log).Head()
		if err := s.c.Ledger.Apply(stale); err != nil || s.c.Ledger.Log(s.b.log).Head() != head || s.c.view("b").Str("state") != "ok" {
			t.Errorf("an old head gave %v, and %v", err, s.c.view("b").Without("public_key"))
		}

		s.stop(follower)
		follower.state = kv.NewMemory()
		_ = follower.state.Commit(before)
		s.split(follower)
		s.start(follower)
		if reply := follower.get("/api/v1/claims/" + later.Claims[0]); reply.Status != 404 {
			t.Errorf("the record answers from entries that its logs lack: %v", reply)
		}
		s.split()
		s.settle(later)
	})
}

func TestAPeerThatAlwaysFailsIsAskedOnceASecondAndHoldsUpNoLookup(t *testing.T) {
	stage(t, func(s scene) {
		var asked atomic.Int64
		s.roguePort.Handle("/sjnode/status/1", 1<<20, func(_ context.Context, from string, _ []byte) ([]byte, error) {
			if from == s.a.peer {
				asked.Add(1)
			}
			return []byte("junk"), nil
		})
		s.pass(2 * time.Minute)
		s.stop(s.b, s.c)
		before, start := asked.Load(), time.Now()
		for range 200 {
			s.a.Federation.Sync(t.Context())
			s.pass(50 * time.Millisecond)
		}
		if n, virtual := asked.Load()-before, time.Since(start); n < 2 || n > 11 || virtual != 10*time.Second {
			t.Errorf("it was asked %d times, in %v", n, virtual)
		}
	})
}
