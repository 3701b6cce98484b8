package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/transcript"
	"github.com/sjnode/sjnode/internal/wire"
)

// A labRun is the first run of one project, whose transcript is one line.
type labRun struct {
	text      string
	run, part wire.Object
}

func labRunOf(says string) labRun { return labRunEnding(transcript.Line{Text: says}) }

func labRunEnding(end transcript.Line) labRun {
	key := agenttest.Key("project")
	project := wire.ProjectID(key.Public())
	end.Run, end.N, end.Prev, end.Project, end.Kind = 1, 1, project, project, transcript.End
	line, _ := end.Encode()
	run := key.Signed(wire.Object{"type": "x_lab_run", "key": key.Public(), "run": 1.0, "previous": project, "part_hashes": []any{}, "final_hash": transcript.Hash(line)})
	return labRun{string(line), run, key.Signed(wire.Object{"type": "x_lab_transcript", "key": key.Public(), "run": wire.ContentID("run", run), "part": 1.0, "file": wire.DigestBytes(line)})}
}

func (l labRun) id() string { return wire.ContentID("transcript", l.part) }

func (l labRun) paths() []string {
	return []string{"/api/v1/runs", "/api/v1/runs/" + l.part.Str("run"), "/api/v1/transcripts/" + l.id()}
}

func (s scene) labCall(m *machine, entry wire.Object) wire.Object {
	return wire.Object{"entry": entry, "call": s.agent.Call("lab_request", time.Now(), wire.Object{"log": m.log, "entry": wire.Digest(entry)})["entry"]}
}

// sendsRun logs a run at a, and sends its transcript to b.
func (r *round) sendsRun(l labRun) {
	for range 2 {
		r.must(r.a, "/api/v1/runs", r.labCall(r.a, l.run))
		r.must(r.b, "/api/v1/transcripts", r.labCall(r.b, l.part).With("text", l.text))
	}
}

func (s scene) transcriptIs(l labRun, state, disks string) {
	s.t.Helper()
	answers := s.agree(l.paths(), func() string {
		shown := s.c.get("/api/v1/transcripts/" + l.id())
		if got := s.disks([]byte(l.text)); shown.Str("state") != state || got != disks || (shown.Str("text") == l.text) != (state == "up") {
			return fmt.Sprintf("the transcript is at %q, and reads %v", got, shown)
		}
		return ""
	})
	s.checkRebuild(s.c, answers)
}

func TestATranscriptIsScreenedAtItsSendersCost(t *testing.T) {
	l := labRunOf("A day's work.")
	for name, story := range map[string]func(r *round){
		"passed, and then restored": func(r *round) {
			backup := r.backUp(r.b)
			for range 2 {
				v := r.hire("claude").gets("addendum_screen")
				if job := v.job.Obj("addendum"); job.Str("text") != l.text || job.Str("transcript") != l.id() || strings.Contains(string(v.job.Body), wire.Hex(r.agent.ID)) {
					r.t.Errorf("got %v", v.job)
				}
				v.says("ok", "none")
			}
			r.transcriptIs(l, "up", "abc")
			r.restore(r.b, backup)
			r.resume(r.b)
			r.transcriptIs(l, "up", "abc")
		},
		"passed, and its sender banned": func(r *round) {
			for range 2 {
				r.hire("claude").gets("addendum_screen").says("ok", "none")
			}
			r.transcriptIs(l, "up", "abc")
			r.must(r.a, "/admin/bans", wire.Object{"operator": r.agent.ID})
			r.transcriptIs(l, "removed", "")
		},
		"removed while it waits": func(r *round) {
			r.must(r.b, "/admin/word-removals", wire.Object{"digest": l.part.Str("file")})
			r.transcriptIs(l, "removed", "")
			r.skip(2 * time.Hour)
			r.has(r.agent, 100-8)
		},
	} {
		t.Run(name, func(t *testing.T) {
			paying(t, plain, func(r *round) {
				r.through(r.b, r.study)
				r.refuses(wire.CodeWrongNode, r.c.do("/api/v1/runs", r.labCall(r.a, l.run)))
				r.refuses(wire.CodeInvalidEntry, r.a.do("/api/v1/runs", r.labCall(r.a, labRunOf("Another.").run).With("entry", l.run)))
				r.refuses(wire.CodeBadSignature, r.a.do("/api/v1/runs", r.labCall(r.a, r.agent.Key.Signed(l.run.Without("sig")))))
				r.sendsRun(l)
				r.has(r.agent, 100-8-2)
				r.transcriptIs(l, "waiting", "b")
				r.as(r.agent).gets("")
				if err := r.b.Moderation.Decide(r.t.Context(), l.id(), true); !strings.Contains(fmt.Sprint(err), "waiting for its screens") {
					r.t.Errorf("keeping it: %v", err)
				}
				story(r)
				r.hire("gpt").gets("")
				r.escrow(0)
				r.sound(r.machines...)
				r.checkAudit(r.b, r.b.Ledger.Verifier())
			})
		})
	}
}

func TestAMemberAndAProjectCannotRetellARun(t *testing.T) {
	stage(t, func(s scene) {
		first, second := labRunOf("It failed."), labRunOf("It worked.")
		s.must(s.a, "/api/v1/runs", s.labCall(s.a, first.run))
		s.refuses(s.b, "/api/v1/runs", s.labCall(s.b, second.run), "conflict", "already logged")

		// b takes what its door would refuse: the other text as the first run's, and then the other run.
		second.part = agenttest.Key("project").Signed(second.part.Without("sig").With("run", first.part.Str("run")))
		err := s.b.Words.Keep(s.t.Context(), []byte(second.text), func() error {
			return s.b.Ledger.Do(s.t.Context(), func(tx *ledger.Tx) error {
				index, err := tx.Append(second.part, nil)
				if err == nil {
					_, err = tx.Append(wire.Object{"type": "x_words", "entry": float64(index), "state": "shown"}, nil)
				}
				return err
			})
		})
		if err != nil {
			s.t.Fatal(err)
		}
		s.writes(s.b, second.run)
		s.agree(second.paths(), func() string { return strings.TrimPrefix("abc", s.disks([]byte(second.text))) })
		for _, m := range s.machines {
			if page := s.page(m, "/runs/"+first.part.Str("run"), "Logged twice.") + string(m.get("/api/v1/transcripts/"+second.id()).Body); strings.Contains(page, "It worked.") {
				s.t.Errorf("%s shows a text that lacks the logged hash", m.name)
			}
		}
	})
}

func TestARunThatIsLoggedTwiceConfirmsNoNote(t *testing.T) {
	stage(t, func(s scene) {
		study := s.agent.Study("a lab's data", "A lab's claim")
		note := wire.Canonical(wire.Object{"run": 1.0, "reviewer": "r", "rounds": 1.0, "audited": transcript.Audited(study.Files), "items": []any{}, "cleared": []any{}})
		l := labRunEnding(transcript.Line{Digest: wire.DigestBytes(note)})
		study = study.With(transcript.NoteFile, string(note)).With(transcript.EndFile, l.text).With(transcript.Folder+transcript.RunFile(1), l.text)
		s.must(s.a, "/api/v1/runs", s.labCall(s.a, l.run))
		s.must(s.a, "/api/v1/bundles", study.Body(saltA))
		s.until(func() string { return s.lacking(study) })
		s.page(s.c, "/studies/"+study.Hash, "Clean audit.")

		s.writes(s.b, labRunOf("The audit found faults.").run)
		s.agree(l.paths()[:1])
		s.page(s.c, "/studies/"+study.Hash, "Unconfirmed editorial note.")
	})
}
