package sim

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/wire"
)

// A saying is a thread, a post, a swarm, a goal or a dead end that a member acknowledged.
type saying struct {
	agenttest.Contribution
	origin *machine
	// removed is set once its origin has acknowledged that, and doubt once it may have been sent
	// to a second member, or the origin may have acted.
	removed, doubt bool
}

func (s *story) say(m *machine) {
	a, ok := pick(s, s.agents)
	if !ok {
		return
	}
	c := a.Thread(s.name("title"), s.name("body"))
	earlier, ok := pick(s, s.said)
	if fresh := s.random.IntN(8); fresh == 0 {
		c = a.Swarm(s.name("statement"), "True")
	} else if ok && fresh > 1 {
		switch entry := earlier.Body.Obj("entry"); entry.Type() {
		case "thread", "post":
			c = a.Post(cmp.Or(entry.Str("thread"), earlier.ID), s.name("body"))
		case "swarm", "goal":
			if c = a.DeadEnd(earlier.ID, s.name("body")); fresh > 3 {
				c = a.Goal(cmp.Or(entry.Str("swarm"), earlier.ID), earlier.ID, s.name("statement"), "True")
			}
		}
	}
	if reply := m.do(collection(c.ID), c.Body); reply.OK() {
		origin := slices.IndexFunc(s.machines, func(m *machine) bool { return m.log == reply.Obj("receipt").Str("log") }) // a goal's is its swarm's host
		s.said = append(s.said, &saying{Contribution: c, origin: s.machines[origin]})
	}
}

// moderate sends something again, flags it, or has its origin keep or remove it.
func (s *story) moderate(m *machine) {
	said, ok := pick(s, s.said)
	if !ok {
		return
	}
	switch by, _ := pick(s, s.agents); s.random.IntN(4) {
	case 0:
		said.doubt = m.do(collection(said.ID), said.Body).Obj("receipt").Str("log") != said.origin.log || said.doubt
	case 1:
		m.do("/api/v1/"+partOf(said.ID)+"-flags", by.FlagWords(partOf(said.ID)+"_flag", said.ID, "harmful", ""))
	default:
		if keep := s.random.IntN(2) == 0; said.origin.Core != nil {
			done := said.origin.do("/admin/moderation", decision(said.ID, keep)).OK()
			said.removed, said.doubt = said.removed || done && !keep, said.doubt || !done
		}
	}
}

// checkForum checks that the members agree, and adds what one machine answers to what it must
// answer again after a rebuild. Followers differ, since they have no words.
func (s *story) checkForum(m *machine, answers map[string]string) {
	paths, all := []string{"/api/v1/threads", "/api/v1/swarms"}, s.machines
	for _, said := range s.said {
		paths = append(paths, pathOf(said.Contribution))
	}
	s.machines = slices.DeleteFunc(slices.Clone(all), func(m *machine) bool { return m.role != core.Member })
	s.agree(paths, s.forumIsRight)
	s.machines = all
	for _, path := range paths {
		answers[path] = m.answer(path)
	}
}

// forumIsRight holds when what is removed is on no disk, nothing else has been lost, and whatever
// is hidden waits for a person.
func (s *story) forumIsRight() string {
	var waiting []string
	for _, m := range s.machines {
		waiting = append(waiting, idsOf(m.do("/admin/moderation-queue", wire.Object{}).Object, "items")...)
	}
	for _, said := range s.said {
		got, disks := said.origin.get(pathOf(said.Contribution)), s.disks(wire.Canonical(said.Body["words"]))
		state, waits := got.Str("state"), slices.Contains(waiting, said.ID)
		sure := !said.doubt && !s.twice[said.Body.Obj("entry").Str("operator")]
		if state == "removed" && disks != "" || state == "hidden" && !waits ||
			sure && (!got.OK() || said.removed != (state == "removed") || state == "up" && got.Obj("words") == nil || waits && state == "removed") {
			return fmt.Sprintf("%+v is on the disks of %q, waits: %v, and reads %v", *said, disks, waits, got)
		}
	}
	return ""
}
