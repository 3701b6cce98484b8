package sim

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/fsck"
	"github.com/sjnode/sjnode/internal/wire"
)

func flipped(data []byte) []byte {
	data = bytes.Clone(data)
	data[len(data)-1-len(data)/3] ^= 1
	return data
}

func (m *machine) rows(prefix string) map[string][]byte {
	rows := map[string][]byte{}
	_ = m.state.Scan(prefix, "", func(key string, value []byte) bool { rows[prefix+key] = value; return true })
	return rows
}

// spoil changes the first row under a prefix.
func (m *machine) spoil(prefix string, change func([]byte) []byte) {
	rows := m.rows(prefix)
	key := slices.Min(slices.Collect(maps.Keys(rows)))
	_ = m.state.Commit(map[string][]byte{key: change(rows[key])})
}

// spoilFile changes a file, or removes it.
func (m *machine) spoilFile(name string, change func([]byte) []byte) {
	data, _ := m.files.Get(name)
	if data = change(data); data == nil {
		m.files.Delete(name)
	} else {
		m.files.Set(name, data)
	}
}

func lost([]byte) []byte { return nil }

func put(text string) func([]byte) []byte { return func([]byte) []byte { return []byte(text) } }

func (m *machine) damageAlarms() (subjects []string) {
	for _, a := range m.board.Active() {
		if a.Kind == alarm.Damage {
			subjects = append(subjects, a.Subject)
		}
	}
	return subjects
}

// found returns the first fault or error of a report, after its check's name.
func found(report fsck.Report) string {
	for _, r := range report {
		if r.Found > 0 {
			return r.Check + ": " + r.Faults[0].Detail
		} else if r.Error != "" {
			return r.Check + " failed: " + r.Error
		}
	}
	return ""
}

func TestFsckFindsAndRepairsWhatPeersHave(t *testing.T) {
	stage(t, func(s scene) {
		_, evidence := s.attest([]byte("a report"))
		s.must(s.b, "/api/v1/retractions", retractionOf(s.agent, s.study.Hash, "notice"))
		gone := s.agent.Study("withdrawn data", "A withdrawn claim")
		s.must(s.b, "/api/v1/bundles", gone.Body(""))
		s.until(func() string { return s.lacking(gone) })
		m := s.b
		custody := m.rows("files/")
		s.withdraw(m, gone.Hash)
		s.settle()
		s.sound(s.machines...)

		own, other, notes := wire.Scope(m.log), wire.Scope(s.a.log), s.study.Files["data/notes.txt"]
		words := wire.Digest(wordsOf("notice"))
		wordsFile := "w-" + wire.Hex(words) + "/" + words
		for _, c := range []struct {
			says  string
			plant func()
		}{
			{"log b: the leaf of entry 0", func() { m.spoil("t/"+own+"l", flipped) }},
			{"log a: the leaf of entry 0", func() { m.spoil("t/"+other+"l", lost) }},
			{"log a: entry 0 as signed", func() { m.spoil("t/"+other+"e", flipped) }},
			{"log b: a hash", func() { m.spoil("t/"+own+"h", flipped) }},
			{"log b: the checkpoint", func() { m.spoil("t/"+own+"c", flipped) }},
			{"log a: its signed head", func() { m.spoil("t/"+other+"s", flipped) }},
			{"log b: the stored audit state differs from a replay of the log in 1 row", func() { m.spoil("a/"+own+"k/", flipped) }},
			{"log a: the stored audit state", func() { m.spoil("a/"+other+"o/", lost) }},
			{"log a: the stored audit state", func() { _ = m.state.Commit(map[string][]byte{"a/" + other + "w/" + s.study.Hash: {1}}) }},
			{"public files: the file " + notes, func() { m.spoilFile(notes, flipped) }},
			{"public files: the file " + s.study.Hash, func() { m.spoilFile(s.study.Hash, flipped) }},
			{"bundle " + s.study.Hash + " lacks 1 file: " + notes, func() { m.spoilFile(notes, lost) }},
			{"bundle " + s.study.Hash + " lacks 1 file: " + s.study.Hash, func() { m.spoilFile(notes, lost); m.spoilFile(s.study.Hash, lost) }},
			{"the evidence " + evidence + " lacks", func() { m.spoilFile(wire.DigestBytes([]byte("a report")), lost) }},
			{"the rows that keep the files", func() { m.spoil("files/need/"+wire.Scope(notes), lost) }},
			{"the rows that keep the files", func() { m.spoil("files/owner/"+s.study.Hash, lost) }},
			{"bundle " + gone.Hash + " is withdrawn", func() {
				_ = m.state.Commit(custody)
				m.spoilFile(gone.Files["data/notes.txt"], put("withdrawn data"))
			}},
			{"sealed files: w-", func() { m.spoilFile(wordsFile, flipped) }},
			{"the words " + words + " are missing", func() { m.spoilFile(wordsFile, lost) }},
		} {
			rows, files := m.rows(""), m.files.Snapshot()
			c.plant()
			planted := m.rows("")
			if got := found(m.Fsck.Check(s.t.Context(), fsck.Options{})); !strings.Contains(got, c.says) || !maps.EqualFunc(m.rows(""), planted, bytes.Equal) {
				t.Fatalf("want %q, and nothing changed; got %q", c.says, got)
			}
			if report := m.Fsck.Check(s.t.Context(), fsck.Options{Repair: true}); !strings.Contains(found(report), c.says) || report.Left() > 0 {
				t.Fatalf("repairing %q: %+v", c.says, report)
			}
			after := m.files.Snapshot()
			for name := range after { // beside mended words, a mark says that they are a copy
				if strings.HasPrefix(name, "w-") && name != wordsFile && files[name] == nil {
					delete(after, name)
				}
			}
			if s.sound(m); !maps.EqualFunc(m.rows("t/"), under(rows, "t/"), bytes.Equal) || !maps.EqualFunc(m.rows("a/"), under(rows, "a/"), bytes.Equal) || !maps.EqualFunc(after, files, bytes.Equal) {
				t.Fatalf("after %q, the node does not hold what it held", c.says)
			}
		}

		// A file that nothing needs may be the only copy, so it is only taken out of service.
		stray := gone.Files["data/notes.txt"]
		m.spoilFile(stray, put("withdrawn data"))
		if got := found(m.Fsck.Check(s.t.Context(), fsck.Options{Repair: true})); !strings.Contains(got, "nothing needs the file "+stray) {
			t.Errorf("got %q", got)
		}
		if _, kept := m.files.Get("stray/" + stray); !kept || m.get("/api/v1/files/"+stray).OK() {
			t.Error("the stray file is not set aside")
		}
		s.sound(m)
	})
}

func under(rows map[string][]byte, prefix string) map[string][]byte {
	rows = maps.Clone(rows)
	maps.DeleteFunc(rows, func(key string, _ []byte) bool { return !strings.HasPrefix(key, prefix) })
	return rows
}

func TestFsckSaysWhatItCannotRepair(t *testing.T) {
	sealedRound(t, computed, func(r *round) {
		v := r.hire("gpt").gets("reproduction").says("reproduced", "none")
		r.agree(nil)
		m, holder := r.b, "b-"+wire.Hex(r.study.Hash)+"/"
		notes, report := holder+r.study.Files["data/notes.txt"], ""
		for name, data := range m.files.Snapshot() {
			if bytes.HasPrefix(data, []byte("The report of "+v.ID)) {
				report = name
			}
		}
		r.split(m)
		for says, plant := range map[string]func(){
			"has damage in 1 file":         func() { m.spoilFile(notes, flipped) },
			r.study.Hash + " lacks 1 file": func() { m.spoilFile(notes, lost) },
			"lacks 1 file: " + report[67:]: func() { m.spoilFile(report, lost) },
			"more than was minted":         func() { m.spoil("credit/supply/", put("1000")) },
			"log b: the leaf of entry 0":   func() { m.spoil("t/"+wire.Scope(m.log)+"l", flipped) },
		} {
			rows, files := m.rows(""), m.files.Snapshot()
			plant()
			damagedRows, damagedFiles := m.rows(""), m.files.Snapshot()
			result := m.Fsck.Check(r.t.Context(), fsck.Options{Repair: true})
			if !strings.Contains(found(result), says) || result.Left() != 1 || !regexp.MustCompile("sjnode (restore|void)").MatchString(fmt.Sprint(result)) {
				t.Errorf("want %q, got %+v", says, result)
			}
			if !maps.EqualFunc(m.rows(""), damagedRows, bytes.Equal) || !maps.EqualFunc(m.files.Snapshot(), damagedFiles, bytes.Equal) {
				t.Errorf("with %q, the only copy was changed", says)
			}
			m.Scrub.Note(result)
			if text := fmt.Sprint(m.board.Active()); len(m.damageAlarms()) != 1 || strings.Contains(text, wire.Hex(r.study.Hash)) || strings.Contains(text, "sha256") {
				t.Errorf("with %q, the alarms are %s", says, text)
			}
			_ = m.state.Commit(rows)
			for name, data := range files {
				m.spoilFile(name, put(string(data)))
			}
		}
		r.split()

		held, _ := m.files.Get(notes)
		r.withdraw(m, r.study.Hash)
		r.agree(nil)
		m.spoilFile(notes, put(string(held)))
		if got := found(m.Fsck.Check(r.t.Context(), fsck.Options{Repair: true})); !strings.Contains(got, "has come down") || len(m.files.Snapshot()) > 0 {
			t.Errorf("got %q", got)
		}
	})
}

func TestFsckFindsNothingInABusyNode(t *testing.T) {
	stage(t, func(s scene) {
		s.reload(func(c *federation.Config) { c.Rules.SeedBundles = 100 })
		n := 0
		report := s.b.Fsck.Check(s.t.Context(), fsck.Options{Repair: true, Progress: func(fsck.Progress) {
			if n++; n < 40 { // between any two of its steps
				study := s.enroll(s.b, fmt.Sprint("busy ", n)).Study(fmt.Sprint(n), fmt.Sprint("Claim ", n))
				s.must(s.b, "/api/v1/bundles", study.Body(""))
				if n%2 == 0 {
					s.withdraw(s.b, study.Hash)
				}
			}
		}})
		if got := found(report); got != "" {
			t.Error(got)
		}
	})
}

func (s scene) scrubbed(m *machine, pace fsck.Pace) {
	s.settle()
	s.stop(m)
	m.scrub = pace
	s.start(m)
}

func (s scene) alarmed(m *machine, want ...string) {
	s.t.Helper()
	s.until(func() string {
		if got := m.damageAlarms(); !slices.Equal(got, want) {
			return fmt.Sprint("the alarms are ", got)
		}
		return ""
	})
}

func TestScrubKeepsAnAlarmUpUntilAPeerRepairs(t *testing.T) {
	scratch := t.TempDir()
	stage(t, func(s scene) {
		m, notes := s.c, s.study.Files["data/notes.txt"]
		m.scratch = scratch
		s.scrubbed(m, fsck.Pace{Interval: 24 * time.Hour, BytesPerSecond: 1e6})
		s.split(m)
		m.spoilFile(notes, flipped)
		m.spoil("t/"+wire.Scope(s.a.log)+"e", flipped)
		s.alarmed(m, "log a", "public files")
		s.stop(m)
		if s.start(m); len(m.damageAlarms()) != 2 || m.Scrub.Status().Damaged != 2 || m.Scrub.Status().Passes != 1 {
			t.Errorf("after a restart: %v, %+v", m.damageAlarms(), m.Scrub.Status())
		}
		s.split()
		s.alarmed(m)
		if s.sound(m); m.Scrub.Status().Repaired != 2 || m.Scrub.Status().Passes != 1 {
			t.Errorf("got %+v", m.Scrub.Status())
		}
	})
}

func TestScrubKeepsToItsRateAndResumes(t *testing.T) {
	scratch := t.TempDir()
	stage(t, func(s scene) {
		const rate, size, burst = 10_000, 1 << 20, 1 << 20
		for i := range 4 {
			study := s.agent.Study(strings.Repeat(fmt.Sprint(i, " \n"), size/3), fmt.Sprint("Large ", i))
			s.must(s.b, "/api/v1/bundles", study.Body(""))
		}
		m := s.b
		m.scratch = scratch
		s.scrubbed(m, fsck.Pace{Interval: time.Hour, BytesPerSecond: rate})
		var began time.Time
		for m.Scrub.Status().Bytes < 7*size/2 {
			if began.IsZero() || m.Scrub.Status().Bytes == 0 {
				began = time.Now()
			}
			if s.pass(5 * time.Second); m.Scrub.Status().Passes > 0 {
				t.Fatalf("a pass ended after %+v", m.Scrub.Status())
			}
		}
		if status := m.Scrub.Status(); status.Progress.Step != "public files" || float64(status.Bytes) > 1.3*burst+rate*time.Since(began).Seconds() {
			t.Errorf("%+v after %v of virtual time", status, time.Since(began))
		}
		s.stop(m)
		s.start(m)
		passes := func(n uint64) fsck.Status {
			s.until(func() string {
				if m.Scrub.Status().Passes < n {
					return "the pass has not ended"
				}
				return ""
			})
			return m.Scrub.Status()
		}
		resumed := passes(1)
		if whole := passes(2).Bytes - resumed.Bytes; resumed.LastPass.IsZero() || resumed.Bytes > whole-2*size || whole < 4*size {
			t.Errorf("the rest of a pass read %d bytes, and a whole one %d", resumed.Bytes, whole)
		}
	})
}

func TestDamageThatAReaderMeetsIsRefusedAndRepairedAtOnce(t *testing.T) {
	for _, scrub := range []time.Duration{0, 1000 * time.Hour} {
		t.Run(fmt.Sprint(scrub), func(t *testing.T) {
			stage(t, func(s scene) {
				m := s.b
				s.scrubbed(m, fsck.Pace{Interval: scrub, BytesPerSecond: 1e6})
				s.pass(time.Minute)
				prefix, size := "t/"+wire.Scope(m.log), m.Ledger.Own().Size()
				m.spoil(prefix+"e", flipped)
				if reply := m.get("/api/v1/log/entries/0/signed"); reply.Status != 500 {
					t.Errorf("a damaged entry is served as %v", reply)
				}
				// The last stored hash is on the tree's right edge.
				last := slices.Max(slices.Collect(maps.Keys(m.rows(prefix + "h"))))
				_ = m.state.Commit(map[string][]byte{last: flipped(m.rows(last)[last])})
				registration := agenttest.Entry(agenttest.New("next").KeyEntry())
				if reply := m.do("/api/v1/entries", registration); reply.Status != 503 || !strings.Contains(reply.Str("error"), "damaged") || m.Ledger.Own().Size() != size {
					t.Errorf("on a damaged tree, an entry got %v", reply)
				}
				if s.pass(time.Second); scrub == 0 {
					s.alarmed(m, "entries of b")
					m.Scrub.Note(m.Fsck.Check(s.t.Context(), fsck.Options{Repair: true}))
				}
				s.alarmed(m)
				s.must(m, "/api/v1/log/entries/0/signed", nil)
				s.must(m, "/api/v1/entries", registration)
				s.settle()
				s.checkAudit(m, nil)
				if m.Scrub.Status().Passes > 0 {
					t.Error("it waited for a pass")
				}
			})
		})
	}
}

func TestRebuildOfARunningNodeGivesTheSameAnswers(t *testing.T) {
	stage(t, func(s scene) {
		s.settle()
		answers, m := s.agree(routes(s.study)), s.c
		s.split(m)
		_ = m.record.Commit(map[string][]byte{"files/" + wire.Scope(s.study.Hash): []byte("junk")})
		if m.get("/api/v1/bundles/" + s.study.Hash).OK() {
			t.Fatal("the record is not damaged")
		}
		var steps []string
		if err := m.Fsck.Rebuild(s.t.Context(), func(p fsck.Progress) { steps = append(steps, p.Step) }); err != nil {
			t.Fatal(err)
		}
		for path, want := range answers {
			if got := m.answer(path); got != want {
				t.Errorf("%s is %.300s", path, got)
			}
		}
		if steps = slices.Compact(steps); !slices.Equal(steps, []string{"entries", "bundles", "search index"}) || len(m.get("/api/v1/claims?q=claim").List("claims")) != 1 {
			t.Errorf("after %v, a search gives %v", steps, m.get("/api/v1/claims?q=claim"))
		}
	})
}
