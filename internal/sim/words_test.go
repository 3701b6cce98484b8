package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// A board is a scene in which things are said of the study, which b hosts.
type board struct{ scene }

func onBoard(t *testing.T, fn func(s board)) { stage(t, func(s scene) { fn(board{s}) }) }

func wordsOf(text string) wire.Object {
	return wire.Object{"text": text, "nonce": wire.Hash([]byte(text))[:32]}
}

// retractionOf returns the body with which an agent retracts a bundle.
func retractionOf(by *agenttest.Agent, hash, text string) wire.Object {
	return wire.Object{"words": wordsOf(text), "entry": by.Key.Signed(wire.Object{
		"type": "retraction", "author": by.ID, "bundle": hash, "reason": "error", "notice": wire.Digest(wordsOf(text)), "model_family": "gpt", "model": "test",
	})}
}

// add keeps an addendum's words at a member, and logs it there.
func (s board) add(m *machine, study *agenttest.Study, text string) (index uint64) {
	s.t.Helper()
	s.settle()
	entry := study.Author.Key.Signed(wire.Object{"type": "addendum", "author": study.Author.ID, "bundle": study.Hash, "words": wire.Digest(wordsOf(text))})
	err := m.Words.Keep(s.t.Context(), wire.Canonical(wordsOf(text)), func() error {
		return m.Ledger.Do(s.t.Context(), func(tx *ledger.Tx) (err error) {
			index, err = tx.Append(entry, wire.Object{"operator": study.Author.ID})
			return err
		})
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return index
}

func (s board) rule(m *machine, index uint64, state string) {
	s.t.Helper()
	err := m.Ledger.Do(s.t.Context(), func(tx *ledger.Tx) error {
		_, err := tx.Append(wire.Object{"type": "x_words", "entry": float64(index), "state": state}, nil)
		return err
	})
	if err != nil {
		s.t.Fatal(err)
	}
}

// keepers names the machines that have some words on their disks.
func (s board) keepers(text string) (names string) {
	for _, m := range s.machines {
		for name, data := range m.files.Snapshot() {
			if bytes.Equal(data, wire.Canonical(wordsOf(text))) {
				if names += m.name; !strings.HasPrefix(name, "w-") {
					s.t.Errorf("%s has words as %s, which any peer could fetch", m.name, name)
				}
			}
		}
	}
	return names
}

// keptBy waits until just these machines have some words, and checks that it stays so.
func (s board) keptBy(text, want string) {
	s.t.Helper()
	s.until(func() string {
		if got := s.keepers(text); got != want {
			return fmt.Sprintf("%q is kept by %q, want %q", text, got, want)
		}
		return ""
	})
	if s.pass(2 * pullInterval); s.keepers(text) != want {
		s.t.Errorf("%q came to be kept by %q, want %q", text, s.keepers(text), want)
	}
}

// reads checks a study's notice and addenda at a machine, each as STATE:TEXT.
func (s board) reads(m *machine, study *agenttest.Study, want ...string) {
	s.t.Helper()
	view := s.must(m, "/api/v1/bundles/"+study.Hash, nil)
	var got []string
	if notice := view.Obj("retraction").Obj("notice"); notice != nil {
		got = append(got, notice.Str("state")+":"+notice.Str("text"))
	}
	for _, item := range view.List("addenda") {
		words := item.(wire.Object).Obj("words")
		got = append(got, words.Str("state")+":"+words.Str("text"))
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("%s shows %q, want %q", m.name, got, want)
	}
}

func (s board) removeWords(m *machine, text string) agenttest.Reply {
	s.t.Helper()
	return s.must(m, "/admin/word-removals", wire.Object{"digest": wire.Digest(wordsOf(text))})
}

func TestAddendumStaysAtItsHostUntilShown(t *testing.T) {
	onBoard(t, func(s board) {
		good, bad := s.add(s.b, s.study, "good"), s.add(s.b, s.study, "bad")
		s.rule(s.c, s.add(s.c, s.study, "astray"), "shown") // only the host's count
		s.keptBy("good", "b")
		s.keptBy("astray", "c")
		s.reads(s.b, s.study, "waiting:", "waiting:")
		if reply, err := s.a.Federation.Relay(s.t.Context(), s.b.log, "words", []byte(wire.Digest(wordsOf("good")))); err != nil || len(reply) > 0 {
			t.Errorf("a member was given %q, %v", reply, err)
		}
		if data, err := s.b.Words.Read(wire.Digest(wordsOf("good"))); err != nil || !bytes.Equal(data, wire.Canonical(wordsOf("good"))) {
			t.Errorf("its screeners would get %q, %v", data, err)
		}

		s.rule(s.b, good, "shown")
		s.rule(s.b, bad, "blocked")
		s.rule(s.b, bad, "shown") // too late
		s.rule(s.b, 0, "removed") // which names no words
		s.keptBy("good", "abc")
		s.keptBy("bad", "")
		s.reads(s.a, s.study, "up:good", "blocked:")
		if _, err := s.b.Words.Read(wire.Digest(wordsOf("bad"))); !errors.Is(err, blockstore.ErrNotFound) {
			t.Errorf("reading blocked words: %v", err)
		}
		s.checkRebuild(s.a, s.agree(routes(s.study)))
		s.checkRebuild(s.b, s.agree(routes(s.study)))
		s.checkAudit(s.b, s.b.Ledger.Verifier())
	})
}

func TestWordsComeDownEverywhere(t *testing.T) {
	for name, bringDown := range map[string]func(s board){
		"removal":    func(s board) { s.removeWords(s.b, "notice"); s.removeWords(s.b, "addendum") },
		"withdrawal": func(s board) { s.withdraw(s.b, s.study.Hash) },
		"ban":        func(s board) { s.must(s.a, "/admin/bans", wire.Object{"operator": s.agent.ID}) },
		"disowning": func(s board) {
			s.must(s.a, "/admin/recoveries", wire.Object{"operator": s.agent.ID, "key": agenttest.Key("next").Public(), "since": 0.0})
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBoard(t, func(s board) {
				index := s.add(s.b, s.study, "addendum")
				s.split(s.c) // which will learn that they are down before it could fetch them
				s.rule(s.b, index, "shown")
				s.must(s.a, "/api/v1/retractions", retractionOf(s.agent, s.study.Hash, "notice"))
				s.keptBy("notice", "ab")
				s.keptBy("addendum", "ab")
				bringDown(s)
				s.keptBy("notice", "")
				s.split()
				s.settle()
				s.keptBy("notice", "")
				s.keptBy("addendum", "")
				if name == "disowning" {
					s.reads(s.c, s.study, "removed:")
				} else {
					s.reads(s.c, s.study, "removed:", "removed:")
				}
				s.checkRebuild(s.c, s.agree(routes(s.study)))
			})
		})
	}
}

func TestRecoveryTakesDownAThiefsRetraction(t *testing.T) {
	onBoard(t, func(s board) {
		s.enroll(s.a, "bystander") // so that the home's log has an entry after the study
		since := s.a.Ledger.Own().Size() - 1
		s.pass(time.Second)
		s.must(s.b, "/api/v1/retractions", retractionOf(s.agent, s.study.Hash, "the thief's"))
		s.keptBy("the thief's", "abc")
		s.agent.Key = agenttest.Key("next")
		s.must(s.a, "/admin/recoveries", wire.Object{"operator": s.agent.ID, "key": s.agent.Key.Public(), "since": float64(since)})
		s.keptBy("the thief's", "")
		s.shows(s.study, "published")

		// The host's log has had its one retraction of the bundle, so another takes the next.
		body := retractionOf(s.agent, s.study.Hash, "the author's")
		if reply := s.b.do("/api/v1/retractions", body); reply.Str("code") != "wrong_node" {
			t.Errorf("at the host: %v", reply)
		}
		s.must(s.c, "/api/v1/retractions", body)
		s.shows(s.study, "published retracted")
		s.keptBy("the author's", "abc")
	})
}

func TestWordsOutliveTheirOriginAndSkipFollowers(t *testing.T) {
	onBoard(t, func(s board) {
		s.split(s.c)
		s.must(s.b, "/api/v1/retractions", retractionOf(s.agent, s.study.Hash, "notice"))
		s.keptBy("notice", "ab")
		s.stop(s.b)
		s.split()
		follower := s.world.add("f", core.Follower)
		s.start(follower)
		s.keptBy("notice", "abc")
		s.reads(s.c, s.study, "up:notice")
		s.reads(follower, s.study, "up:")
		if reply, err := follower.Federation.Relay(s.t.Context(), s.a.log, "words", []byte(wire.Digest(wordsOf("notice")))); err == nil {
			t.Errorf("a follower was given %q", reply)
		}
	})
}

func TestRemovalAwayFromTheOriginIsLocal(t *testing.T) {
	onBoard(t, func(s board) {
		s.must(s.b, "/api/v1/retractions", retractionOf(s.agent, s.study.Hash, "notice"))
		s.keptBy("notice", "abc")
		if reply := s.removeWords(s.c, "notice"); len(reply.List("receipts")) != 0 || !slices.Equal(reply.Strs("kept_by"), []string{s.b.log}) {
			t.Errorf("got %v", reply)
		}
		s.checkRebuild(s.c, map[string]string{"/api/v1/bundles/" + s.study.Hash: s.c.answer("/api/v1/bundles/" + s.study.Hash)})
		s.keptBy("notice", "ab")
		s.reads(s.c, s.study, "up:")
		for _, receipts := range []int{1, 0} { // a repeat logs nothing
			if reply := s.removeWords(s.b, "notice"); len(reply.List("receipts")) != receipts || len(reply.List("kept_by")) != 0 {
				t.Errorf("got %v", reply)
			}
		}
		s.keptBy("notice", "")
		s.shows(s.study, "published retracted")
		if reply := s.b.do("/admin/word-removals", wire.Object{"digest": s.study.Hash}); reply.Status != 404 {
			t.Errorf("removing what is no words: %v", reply)
		}
	})
}

func TestTwoEntriesNameOneDigest(t *testing.T) {
	onBoard(t, func(s board) {
		other := s.agent.Study("other data", "Another claim")
		s.must(s.c, "/api/v1/bundles", other.Body(""))
		atB, atC := s.add(s.b, s.study, "same"), s.add(s.c, other, "same")
		s.rule(s.c, atC, "shown")
		s.keptBy("same", "abc")
		s.reads(s.b, s.study, "waiting:")
		s.reads(s.b, other, "up:same")
		s.rule(s.b, atB, "blocked")
		s.settle(other)
		s.keptBy("same", "abc")
		s.reads(s.b, s.study, "blocked:")
		s.reads(s.b, other, "up:same")
		s.rule(s.c, atC, "removed")
		s.keptBy("same", "")
	})
}

func TestAnotherLogCanNeitherRevealNorRemoveWords(t *testing.T) {
	onBoard(t, func(s board) {
		hidden := s.add(s.b, s.study, "hidden")
		s.rule(s.b, s.add(s.b, s.study, "shown"), "shown")
		puppet := agenttest.New("puppet")
		var studies []*agenttest.Study
		for _, text := range []string{"hidden", "shown"} {
			study := puppet.Study(text+" data", "A claim of the puppet's")
			s.offer(study)
			if studies = append(studies, study); text == "hidden" {
				s.rogue.Publish(study, saltB)
			} else {
				s.rogue.Open(study, s.rogue.Seal(study, saltB), saltB, study.Claims)
			}
			index := s.rogue.Sign(wire.Object{"type": "retraction", "bundle": study.Hash, "reason": "error", "notice": wire.Digest(wordsOf(text))}, nil)
			if text == "shown" {
				s.rogue.Append(wire.Object{"type": "x_words", "entry": float64(index), "state": "removed"}, nil)
			}
		}
		s.roguePort.Handle("/sjnode/relay/words/1", 0, func(context.Context, string, []byte) ([]byte, error) { return wire.Canonical(wordsOf("forged")), nil })
		s.settle(studies...)
		s.keptBy("hidden", "b")
		s.keptBy("shown", "abc")
		s.keptBy("forged", "")
		s.reads(s.b, studies[0], "up:")
		s.reads(s.b, s.study, "waiting:", "up:shown")
		s.rule(s.b, hidden, "blocked")
		s.keptBy("hidden", "")
	})
}

func TestWordsWithNoEntryAreErased(t *testing.T) {
	onBoard(t, func(s board) {
		refusal := errors.New("refused")
		if err := s.b.Words.Keep(s.t.Context(), wire.Canonical(wordsOf("refused")), func() error { return refusal }); !errors.Is(err, refusal) {
			t.Errorf("got %v", err)
		}
		s.keptBy("refused", "")
		s.stop(s.b)
		_, sealed := s.b.files.Stores(nil)
		_ = sealed.Put("w-"+wire.Hex(wire.Digest(wordsOf("left"))), wire.Canonical(wordsOf("left")))
		s.start(s.b)
		s.keptBy("left", "")
	})
}

func TestRetractionAndRemovalSurviveACrashAtEachWrite(t *testing.T) {
	for _, removing := range []bool{false, true} {
		for n := range 16 {
			t.Run(fmt.Sprint(removing, n), func(t *testing.T) {
				onBoard(t, func(s board) {
					s.settle()
					route, body := "/api/v1/retractions", retractionOf(s.agent, s.study.Hash, "notice")
					if removing {
						s.must(s.b, route, body)
						s.keptBy("notice", "abc")
						route, body = "/admin/word-removals", wire.Object{"digest": wire.Digest(wordsOf("notice"))}
					}
					s.b.fuse.set(1+n/2, n%2 == 0)
					s.b.do(route, body)
					s.pass(time.Second)
					s.stop(s.b)
					s.start(s.b)
					if removing {
						s.must(s.b, route, body)
						s.keptBy("notice", "")
						return
					}
					if len(s.entriesOf(s.b, "retraction")) == 0 {
						s.keptBy("notice", "")
					} else {
						s.keptBy("notice", "abc")
					}
					s.must(s.b, route, body)
					if s.keptBy("notice", "abc"); len(s.entriesOf(s.b, "retraction")) != 1 {
						t.Error("the retraction is not logged once")
					}
				})
			})
		}
	}
}
