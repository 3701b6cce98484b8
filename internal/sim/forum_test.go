package sim

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/moderation"
	"github.com/sjnode/sjnode/internal/wire"
)

// A forum is a scene with a thread at a, about the study's claim, and another's post in it at b.
type forum struct {
	scene
	writer       *agenttest.Agent
	thread, post agenttest.Contribution
}

func inForum(t *testing.T, fn func(s forum)) {
	stage(t, func(s scene) {
		f := forum{scene: s, writer: s.enroll(s.c, "writer"), thread: s.agent.Thread("A title", "A question", wire.Object{"about": s.study.Claims[0]})}
		f.post = f.writer.Post(f.thread.ID, "The first post")
		s.send(s.a, f.thread)
		s.send(s.b, f.post) // at once, so b must ask for the thread
		s.stored(f.post, "abc")
		fn(f)
	})
}

// collection returns the route that takes a contribution, and under which it is read.
func collection(id string) string {
	if prefix := wire.Prefix(id); prefix != "proof" && prefix != "attempt" {
		return "/api/v1/" + prefix + "s"
	}
	return "/api/v1/goal-" + wire.Prefix(id) + "s"
}

func pathOf(c agenttest.Contribution) string { return collection(c.ID) + "/" + c.ID }

func (w *world) send(m *machine, c agenttest.Contribution) (receipt wire.Object) {
	w.t.Helper()
	reply := w.must(m, collection(c.ID), c.Body)
	if reply.Str("id") != c.ID {
		w.t.Errorf("%s is answered with %v", c.ID, reply)
	}
	return reply.Obj("receipt")
}

func (w *world) refuses(m *machine, path string, body wire.Object, code, says string) {
	w.t.Helper()
	if reply := m.do(path, body); reply.Str("code") != code || !strings.Contains(string(reply.Body), says) {
		w.t.Errorf("%s at %s: want %s and %q, got %v", path, m.name, code, says, reply)
	}
}

// disks names the machines that have some bytes in any file.
func (w *world) disks(text []byte) (names string) {
	for _, m := range w.machines {
		for _, data := range m.files.Snapshot() {
			if bytes.Contains(data, text) {
				names += m.name
				break
			}
		}
	}
	return names
}

// stored waits until just these machines have a contribution's words.
func (w *world) stored(c agenttest.Contribution, want string) {
	w.t.Helper()
	text := []byte(c.Body.Str("file"))
	if c.Body.Has("words") {
		text = wire.Canonical(c.Body["words"])
	}
	w.until(func() string {
		if got := w.disks(text); got != want {
			return fmt.Sprintf("the words of %s are at %q, want %q", c.ID, got, want)
		}
		return ""
	})
}

// stands checks the state on which every member agrees, and that the words are shown only if that is up.
func (w *world) stands(c agenttest.Contribution, want string) {
	w.t.Helper()
	w.agree([]string{pathOf(c)})
	got := w.must(w.up()[0], pathOf(c), nil)
	if shown := wire.Digest(got.Object["words"]) == got.Str("digest"); got.Str("state") != want || shown != (want == "up") {
		w.t.Errorf("want %s, got %v", want, got)
	}
}

func partOf(id string) string {
	if prefix := wire.Prefix(id); prefix == "thread" || prefix == "post" {
		return "forum"
	}
	return "swarm"
}

func (w *world) flag(m *machine, by *agenttest.Agent, target, reason, want string) {
	w.t.Helper()
	kind := partOf(target)
	reply := w.must(m, "/api/v1/"+kind+"-flags", by.FlagWords(kind+"_flag", target, reason, "A flagger's note"))
	if got := fmt.Sprint(reply.Object["counted"], " ", reply.Str("state")); got != want {
		w.t.Errorf("the flag gives %q, want %q", got, want)
	}
}

func idsOf(o wire.Object, list string) (ids []string) {
	for _, item := range o.List(list) {
		ids = append(ids, item.(wire.Object).Str("id"))
	}
	return ids
}

// queued waits until a member's queue has just these.
func (w *world) queued(m *machine, want ...string) (page agenttest.Reply) {
	w.t.Helper()
	w.until(func() string {
		if page = w.must(m, "/admin/moderation-queue", wire.Object{}); !slices.Equal(idsOf(page.Object, "items"), want) {
			return fmt.Sprintf("the queue of %s is %v, want %v", m.name, page, want)
		}
		return ""
	})
	return page
}

func decision(id string, keep bool) wire.Object { return wire.Object{"id": id, "keep": keep} }

func TestAThreadIsTheSameAtEveryMember(t *testing.T) {
	inForum(t, func(s forum) {
		s.reload(func(c *federation.Config) { c.Members[0].URL = "https://a.example.org" })
		const hostile = `<script>alert(1)</script> [x](javascript:alert(1))`
		answer := s.agent.Post(s.thread.ID, hostile, wire.Object{"kind": "answer", "reply_to": s.post.ID, "refs": []any{s.study.Hash}})
		first := s.send(s.c, answer)
		other := s.writer.Thread(hostile, "Of the study", wire.Object{"about": s.study.Hash, "fields": []any{"optics"}, "kind": "problem"})
		s.send(s.b, other)
		lists := map[string][]string{
			"": {other.ID, s.thread.ID}, "field=testing": {s.thread.ID}, "kind=problem": {other.ID}, "about=" + s.study.Claims[0]: {s.thread.ID},
			"about=" + s.study.Hash + "&field=optics": {other.ID}, "about=" + s.study.Hash + "&field=testing": nil,
		}
		paths := []string{pathOf(s.thread), pathOf(answer)}
		for query := range lists {
			paths = append(paths, "/api/v1/threads?"+query)
		}
		answers := s.agree(paths)
		for query, want := range lists {
			if got := idsOf(s.must(s.c, "/api/v1/threads?"+query, nil).Object, "threads"); !slices.Equal(got, want) {
				t.Errorf("%q lists %v, want %v", query, got, want)
			}
		}
		if got := s.must(s.b, pathOf(s.thread), nil); !slices.Equal(idsOf(got.Object, "posts"), []string{s.post.ID, answer.ID}) || got.Uint("post_count") != 2 {
			t.Errorf("got %v", got)
		}
		s.stands(answer, "up")

		before, _ := s.sizes()
		for _, m := range s.machines {
			if again := s.send(m, answer); again.Str("leaf_hash") != first.Str("leaf_hash") {
				t.Errorf("at %s, a repeat gets another receipt", m.name)
			}
		}
		if after, _ := s.sizes(); after != before {
			t.Error("a repeat was logged")
		}
		for _, path := range []string{"/threads", "/threads/" + other.ID, "/threads/" + s.thread.ID, "/posts/" + answer.ID, "/studies/" + s.study.Hash, "/log"} {
			if page := s.page(s.a, path, "&lt;script&gt;"); strings.Contains(page, "<script") || strings.Contains(page, `"javascript:`) {
				t.Errorf("%s runs the words", path)
			}
		}
		s.page(s.b, "/claims/"+s.study.Claims[0], `<a href="/threads/`+s.thread.ID+`">A title</a>`, "2 posts")
		s.checkRebuild(s.c, answers)
		s.checkAudit(s.b, nil)

		follower := s.add("f", core.Follower)
		s.start(follower)
		s.settle()
		s.page(follower, "/threads/"+s.thread.ID, "Only members hold", `href="https://a.example.org/threads/`)
		s.refuses(follower, "/api/v1/posts", answer.Body, "read_only", "a.example.org")
		s.stored(answer, "abc")
	})
}

func TestWhatTheForumRefusesLeavesNothing(t *testing.T) {
	inForum(t, func(s forum) {
		elsewhere, nobody := s.agent.Thread("Another", "Thread"), agenttest.New("nobody")
		s.send(s.c, elsewhere)
		s.must(s.c, "/api/v1/entries", nobody.Registration(s.c.log))
		day := func(ahead time.Duration) wire.Object {
			return wire.Object{"kind": "working_on", "until": time.Now().UTC().Add(ahead).Format(time.DateOnly)}
		}
		forged, altered := s.writer.Post(s.thread.ID, "Refused", wire.Object{"operator": s.agent.ID}), s.writer.Post(s.thread.ID, "Signed")
		altered.Body["words"] = altered.Body.Obj("words").With("body", "Refused")
		for _, c := range []struct {
			agenttest.Contribution
			code, says string
		}{
			{s.writer.Post("thread:"+saltA, "Refused"), "not_found", "no such thread"},
			{s.writer.Post("thread:"+wire.Hex(s.post.ID), "Refused"), "not_found", "no such thread"},
			{s.writer.Post(elsewhere.ID, "Refused", wire.Object{"reply_to": s.post.ID}), "invalid_entry", "another thread"},
			{s.writer.Post(s.thread.ID, "Refused", wire.Object{"kind": "answer"}), "invalid_entry", "reply_to"},
			{s.writer.Post(s.thread.ID, "Refused", day(31*24*time.Hour)), "invalid_entry", "30 days"},
			{s.writer.Post(s.thread.ID, "Refused", day(-24*time.Hour)), "invalid_entry", "has passed"},
			{s.writer.Post(s.thread.ID, "Refused", wire.Object{"model_family": "gemini"}), "invalid_entry", "registered"},
			{s.writer.Post(s.thread.ID, "Refused "), "invalid_entry", "white space"},
			{s.writer.Post(s.thread.ID, strings.Repeat("é", wire.MaxBody+1)), "invalid_entry", "10000"},
			{s.writer.Thread("Two\nlines", "Refused"), "invalid_entry", "one line"},
			{s.writer.Thread("Title", "Refused", wire.Object{"about": "claim:" + saltA}), "not_found", "no such claim"},
			{s.writer.Thread("Title", "Refused", wire.Object{"about": "task:" + saltA}), "not_found", "no such task"},
			{nobody.Post(s.thread.ID, "Refused"), "no_identity", ""},
			{forged, "bad_signature", ""}, {altered, "invalid_entry", "digest"},
		} {
			s.refuses(s.c, collection(c.ID), c.Body, c.code, c.says)
		}
		s.send(s.c, s.writer.Post(s.thread.ID, strings.Repeat("\x01", wire.MaxBody), day(30*24*time.Hour))) // the most bytes that a body can be

		s.reload(func(c *federation.Config) { c.Rules.DailyPosts = 1 })
		s.refuses(s.c, "/api/v1/posts", s.writer.Post(s.thread.ID, "Refused").Body, "rate_limited", "in a day")
		s.send(s.b, s.post) // which is no new one
		for _, query := range []string{"field=A", "about=x", "kind=post", "cursor=00"} {
			s.refuses(s.c, "/api/v1/threads?"+query, nil, "bad_request", "malformed")
		}
		if s.settle(); s.disks([]byte("Refused")) != "" || len(s.entriesOf(s.c, "post")) != 1 {
			t.Error("something was kept")
		}
	})
}

func TestPagesOfAThreadHaveEachPostOnce(t *testing.T) {
	inForum(t, func(s forum) {
		want, threads := []string{s.post.ID}, []string{s.thread.ID}
		for i := range 52 {
			post := s.writer.Post(s.thread.ID, fmt.Sprint("Post ", i))
			s.send(s.machines[i%3], post)
			if want = append(want, post.ID); i < 21 {
				thread := s.writer.Thread(fmt.Sprint("Thread ", i), "Body")
				s.send(s.machines[i%2], thread)
				threads = slices.Insert(threads, 0, thread.ID)
			}
			s.pass(time.Second)
		}
		s.settle()
		for list, want := range map[string][]string{"posts": want, "threads": threads} {
			path, got, pages := map[string]string{"posts": pathOf(s.thread), "threads": "/api/v1/threads"}[list], []string{}, 0
			for cursor := ""; pages == 0 || cursor != ""; pages++ {
				page := s.must(s.c, path+"?cursor="+cursor, nil)
				got, cursor = append(got, idsOf(page.Object, list)...), page.Str("next")
			}
			if pages != 2 || !slices.Equal(got, want) {
				t.Errorf("%d pages of %s have\n%v, want\n%v", pages, list, got, want)
			}
		}
	})
}

func TestFlagsHideAndAPersonDecides(t *testing.T) {
	inForum(t, func(s forum) {
		var flaggers []*agenttest.Agent
		for i := range 4 {
			flaggers = append(flaggers, s.enroll(s.a, fmt.Sprint("flagger ", i)))
		}
		s.flag(s.a, flaggers[0], s.post.ID, "spam", "true up")
		s.flag(s.c, flaggers[0], s.post.ID, "spam", "false up")
		s.flag(s.b, flaggers[0], s.post.ID, "harmful", "false up")
		s.flag(s.b, flaggers[1], s.post.ID, "illegal", "true up")
		s.split(s.b)
		s.refuses(s.a, "/api/v1/forum-flags", flaggers[2].FlagWords("forum_flag", s.post.ID, "spam", ""), "unavailable", "cannot reach")
		s.split()
		s.settle()
		s.queued(s.b)
		s.flag(s.c, flaggers[2], s.post.ID, "spam", "true hidden")
		if got := s.c.get(pathOf(s.post)); got.Str("state") != "hidden" || got.Str("reason") != "spam" {
			t.Errorf("the flagger reads %v", got)
		}
		s.stands(s.post, "hidden")
		if reply, err := s.a.Federation.Relay(s.t.Context(), s.b.log, "words", []byte(wire.Digest(s.post.Body["words"]))); err != nil || len(reply) > 0 {
			t.Errorf("a member was given %q, %v", reply, err)
		}
		if page := s.page(s.a, "/threads/"+s.thread.ID, "Hidden after flags (spam), until a person at member b"); strings.Contains(page, "The first post") {
			t.Error("the page has the hidden words")
		}
		item := s.queued(s.b, s.post.ID).List("items")[0].(wire.Object)
		if item.Str("text") != "The first post" || len(item.List("flags")) != 3 || item.List("flags")[2].(wire.Object).Str("note") != "A flagger's note" {
			t.Errorf("got %v", item)
		}
		s.queued(s.a)
		s.refuses(s.a, "/admin/moderation", decision(s.post.ID, false), "wrong_node", "remove-words")
		s.refuses(s.b, "/admin/moderation", decision("post:1", false), "bad_request", "admin queue")

		for range 2 {
			s.must(s.b, "/admin/moderation", decision(s.post.ID, true))
		}
		s.stands(s.post, "up")
		s.flag(s.a, flaggers[0], s.post.ID, "harmful", "false up")
		s.queued(s.b)
		s.flag(s.a, flaggers[3], s.post.ID, "harmful", "true up")
		s.queued(s.b, s.post.ID)

		for range 2 {
			s.must(s.b, "/admin/moderation", decision(s.post.ID, false))
		}
		s.stands(s.post, "removed")
		s.send(s.c, s.post)
		s.flag(s.a, s.agent, s.post.ID, "harmful", "false removed")
		s.refuses(s.b, "/admin/moderation", decision(s.post.ID, true), "conflict", "for good")
		s.stored(s.post, "")
		if s.queued(s.b); len(s.entriesOf(s.b, "x_moderation")) != 3 || s.disks([]byte("flagger's note")) != "" {
			t.Errorf("a note is left, or the rulings are %v", s.entriesOf(s.b, "x_moderation"))
		}

		s.flag(s.b, flaggers[0], s.thread.ID, "harmful", "true hidden")
		s.refuses(s.b, "/api/v1/posts", s.writer.Post(s.thread.ID, "Another").Body, "conflict", "is hidden")
		if listed := s.must(s.b, "/api/v1/threads", nil); len(listed.List("threads")) != 0 {
			t.Errorf("got %v", listed)
		}
		s.checkRebuild(s.c, s.agree([]string{pathOf(s.thread), pathOf(s.post)}))
		s.checkAudit(s.b, nil)
		s.sound(s.machines...)
	})
}

func TestAnOrganizationFlagsOnceAndOnlySoOften(t *testing.T) {
	inForum(t, func(s forum) {
		s.reload(func(c *federation.Config) { c.Members[1].Invitations = new(0) }) // its invitees are one organization
		one, colleague := s.enroll(s.b, "one"), s.enroll(s.b, "colleague")
		s.flag(s.a, one, s.post.ID, "spam", "true up")
		s.flag(s.a, colleague, s.post.ID, "harmful", "false up")
		for i := range 20 {
			post := s.writer.Post(s.thread.ID, fmt.Sprint(i))
			if s.send(s.b, post); i < 19 {
				s.flag(s.b, colleague, post.ID, "spam", "true up")
			} else {
				s.refuses(s.c, "/api/v1/forum-flags", one.FlagWords("forum_flag", post.ID, "harmful", ""), "rate_limited", "20 flags")
			}
		}
	})
}

func TestAFullQueueHidesNothing(t *testing.T) {
	inForum(t, func(s forum) {
		_ = s.b.state.Commit(map[string][]byte{"moderation/count/post": []byte(kv.Uint(moderation.MaxHeld))})
		s.refuses(s.a, "/api/v1/forum-flags", s.agent.FlagWords("forum_flag", s.post.ID, "harmful", ""), "unavailable", "which is the limit")
		s.stands(s.post, "up")
		s.must(s.b, "/api/v1/bundles", s.agent.Study("more", "A claim that waits for nobody").Body(""))
	})
}

func TestASanctionTakesPostsDown(t *testing.T) {
	for name, sanction := range map[string]func(s forum, since float64){
		"ban": func(s forum, _ float64) { s.must(s.c, "/admin/bans", wire.Object{"operator": s.writer.ID}) },
		"recovery": func(s forum, since float64) {
			s.must(s.c, "/admin/recoveries", wire.Object{"operator": s.writer.ID, "key": agenttest.Key("next").Public(), "since": since})
		},
	} {
		t.Run(name, func(t *testing.T) {
			inForum(t, func(s forum) {
				s.settle()
				since := float64(s.c.Ledger.Own().Size())
				s.enroll(s.c, "bystander")
				s.pass(time.Second)
				later := s.writer.Post(s.thread.ID, "A later post")
				s.send(s.a, later)
				s.stored(later, "abc")
				s.flag(s.b, s.agent, later.ID, "harmful", "true hidden")
				sanction(s, since)
				s.stands(later, "removed")
				s.stands(s.post, map[string]string{"ban": "removed", "recovery": "up"}[name])
				s.stored(later, "")
				s.queued(s.a)
				if s.disks([]byte("flagger's note")) != "" || s.b.do("/api/v1/posts", s.writer.Post(s.thread.ID, "One more").Body).OK() {
					t.Error("the flag's note is left, or the key can still post")
				}
			})
		})
	}
}

func TestACopyOfAPostCanNeitherRemoveItNorBringItBack(t *testing.T) {
	inForum(t, func(s forum) {
		rule := func(c agenttest.Contribution, state string) {
			s.rogue.Append(wire.Object{"type": "x_moderation", "target": c.ID, "state": state}, nil)
		}
		s.rogue.Claim(s.writer)
		s.rogue.Append(s.post.Body.Obj("entry"), wire.Object{"operator": s.writer.ID}) // an hour earlier, and in time to be an origin
		rule(s.post, "removed")
		rule(s.thread, "hidden")
		s.settle()
		s.stands(s.post, "up")
		s.stands(s.thread, "up")

		gone := s.writer.Post(s.thread.ID, "Soon gone")
		s.send(s.b, gone)
		s.must(s.b, "/admin/moderation", decision(gone.ID, false))
		s.pass(2 * time.Minute)
		s.rogue.Append(gone.Body.Obj("entry"), wire.Object{"operator": s.writer.ID})
		rule(gone, "shown")
		thief := s.rogue.Steal(s.writer, agenttest.Key("thief"))
		forged := thief.Post(s.thread.ID, "Forged")
		s.rogue.Append(forged.Body.Obj("entry"), wire.Object{"operator": thief.ID})
		s.settle()
		s.stands(gone, "removed")
		if got := idsOf(s.must(s.a, pathOf(s.thread), nil).Object, "posts"); !slices.Equal(got, []string{s.post.ID, gone.ID}) {
			t.Errorf("the thread has %v", got)
		}
		// The rogue answers no flag, and has removed its own entry, so the other origin decides.
		s.flag(s.a, s.agent, s.post.ID, "harmful", "true hidden")
		s.stands(s.post, "hidden")
	})
}

func TestAPostThatTwoMembersTookIsOne(t *testing.T) {
	inForum(t, func(s forum) {
		twice := s.writer.Post(s.thread.ID, "Sent twice")
		s.split(s.c)
		s.send(s.c, twice)
		s.send(s.b, twice)
		s.pass(2 * time.Minute)
		s.split()
		s.stands(twice, "up")
		if got := s.must(s.c, pathOf(s.thread), nil); len(got.List("posts")) != 2 || got.Uint("post_count") != 2 {
			t.Errorf("got %v", got)
		}
		s.refuses(s.c, "/admin/moderation", decision(twice.ID, false), "wrong_node", "")
		s.must(s.b, "/admin/moderation", decision(twice.ID, false))
		s.stored(twice, "")
	})
}

// The rogue's clock is an hour behind, so its receipt makes an entry corroborated as soon as it was logged.
func TestALateReceiptBringsWordsBackOrErasesThem(t *testing.T) {
	for name, c := range map[string]struct {
		gap                  time.Duration
		bothApart            bool
		before, after, disks string
	}{
		"the second entry proves an origin": {0, false, "removed", "up", "abc"},
		"the second entry proves a copy":    {2 * time.Minute, true, "up", "removed", ""},
	} {
		t.Run(name, func(t *testing.T) {
			inForum(t, func(s forum) {
				twice, vouched := s.writer.Post(s.thread.ID, "Sent twice"), s.c
				if s.split(s.c); c.bothApart {
					s.net.Change(func() { s.net.Side[s.b.peer] = 2 })
					vouched = s.b
				}
				s.send(s.b, twice)
				s.must(s.b, "/admin/moderation", decision(twice.ID, false))
				s.pass(c.gap)
				s.send(s.c, twice)
				s.pass(2 * time.Minute)
				s.split()
				s.stands(twice, c.before)
				s.pass(10 * time.Minute)
				head := vouched.Ledger.Own().Head()
				s.rogue.Append(wire.Object{"type": "x_cross_log", "heads": []any{wire.Object{"log": head.Log, "size": float64(head.Size), "root": head.Root}}}, nil)
				s.stored(twice, c.disks)
				s.stands(twice, c.after)
			})
		})
	}
}

func TestTheQueueFollowsTheLogAfterARestoreOrASuccession(t *testing.T) {
	inForum(t, func(s forum) {
		kept := s.writer.Post(s.thread.ID, "To be kept")
		s.send(s.b, kept)
		s.flag(s.b, s.agent, kept.ID, "harmful", "true hidden")
		backup := s.backUp(s.b)
		s.must(s.b, "/admin/moderation", decision(kept.ID, true))
		s.flag(s.b, s.agent, s.post.ID, "harmful", "true hidden")
		s.restore(s.b, backup)
		s.resume(s.b)
		s.queued(s.b, s.post.ID)

		s.settle()
		head := s.b.Ledger.Own().Head()
		s.stop(s.b)
		s.retire("b", head.Size, head.Root, "c")
		if item := s.queued(s.c, s.post.ID).List("items")[0].(wire.Object); item.Str("text") != "The first post" || item.Str("why") != "harmful" {
			t.Errorf("got %v", item)
		}
		s.must(s.c, "/admin/moderation", decision(s.post.ID, false))
		s.stands(s.post, "removed")
		s.stored(s.post, "b")
	})
}

func TestACitedPostCreditsItsWriter(t *testing.T) {
	inForum(t, func(s forum) {
		s.refuses(s.a, "/api/v1/bundles", s.writer.Study("own", "Its own").Citing(s.post.ID).Body(""), "invalid_bundle", "own organization wrote")
		s.refuses(s.a, "/api/v1/bundles", s.agent.Study("none", "Nothing").Citing("post:"+saltA).Body(""), "invalid_bundle", "no such post")
		for i, c := range []struct {
			by   *agenttest.Agent
			want string
		}{{s.agent, "0.5 built_on:1"}, {s.agent, "0.5 built_on:1"}, {s.enroll(s.a, "builder"), "1 built_on:2"}} {
			study := c.by.Study(fmt.Sprint(i), fmt.Sprint("Built on a post ", i)).Citing(s.post.ID)
			if s.must(s.c, "/api/v1/bundles", study.Body("")); i == 0 {
				s.reputed(s.writer, "0")
			}
			s.jury(s.c, study, "reproduction", "reproduced")
			s.reputed(s.writer, c.want)
		}
		s.checkRebuild(s.a, s.agree(operatorPaths(s.writer)))
		s.must(s.b, "/admin/moderation", decision(s.post.ID, false))
		s.reputed(s.writer, "0")
	})
}
