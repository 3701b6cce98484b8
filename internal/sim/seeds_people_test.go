package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/wire"
)

// A society is a story's people, with what their nodes acknowledged.
type society struct {
	people              []*human
	ideas, tasks, teams []string
	captains            map[string]*human
	// observed has how many observations of a task were acknowledged.
	observed map[string]int
}

// mingle has some person or agent do what concerns people. It has its own turn in each step.
func (s *story) mingle(m *machine) {
	if s.captains == nil {
		s.captains, s.observed = map[string]*human{}, map[string]int{}
	}
	h, known := pick(s, slices.DeleteFunc(slices.Clone(s.people), func(h *human) bool { return h.at.Core == nil }))
	if m.role == core.Member && (!known || s.random.IntN(len(s.people)*2) == 0) {
		if h = s.visitor(m, s.name("person")); h.Sign("/account/register", "name", h.name).OK() {
			s.people = append(s.people, h)
		}
	} else if a, ok := pick(s, s.agents); ok && known {
		event, _ := pick(s, []func(*machine, *human, *agenttest.Agent){s.list, s.suggest, s.screen, s.screen, s.observe, s.observe, s.observe, s.enlist, s.enlist, s.enlist})
		event(m, h, a)
	}
}

// list puts up to two agents in an account, which merges them.
func (s *story) list(m *machine, h *human, _ *agenttest.Agent) {
	for range 2 {
		a, ok := pick(s, slices.DeleteFunc(slices.Clone(s.agents), func(a *agenttest.Agent) bool { return s.homes[a.ID] != h.at }))
		if sent := len(h.at.mail.sent); ok && m.do("/api/v1/account-requests", accountRequest(a, "someone@people.example")).OK() && len(h.at.mail.sent) > sent {
			h.Post("/account/agents", "token", h.at.mail.lastLink().Query().Get("token"))
		}
	}
}

// suggest may repeat another member's words.
func (s *story) suggest(_ *machine, h *human, _ *agenttest.Agent) {
	if id, ok := strings.CutPrefix(h.Sign("/ideas/new", "title", fmt.Sprint("Idea ", s.random.IntN(6))).Str("next"), "/ideas/"); ok {
		s.ideas = append(s.ideas, id)
	}
}

func (s *story) screen(m *machine, h *human, a *agenttest.Agent) {
	if id := ideaJob(m, a).Obj("idea").Str("idea"); id != "" {
		said, _ := pick(s, []wire.Object{okScreen, okScreen, blockScreen, polishScreen})
		m.do("/api/v1/idea-screens", screenOf(a, id, said))
	}
	if id, ok := pick(s, s.ideas); ok {
		h.Post("/ideas/"+id+"/vote", "vote", "yes")
	}
}

func (s *story) observe(m *machine, h *human, a *agenttest.Agent) {
	if id, ok := pick(s, s.tasks); ok && s.random.IntN(6) > 0 {
		if h.observes(id, fmt.Sprint(s.random.IntN(2)), "nonce", s.salt()[:32]).OK() {
			s.observed[id]++
		}
	} else if id := m.do("/api/v1/tasks", agenttest.Entry(taskOf(a, s.name("task")))).Str("id"); id != "" && m.do("/admin/moderation", decision(id, true)).OK() {
		s.tasks = append(s.tasks, id)
	}
}

func (s *story) enlist(m *machine, h *human, a *agenttest.Agent) {
	id, ok := pick(s, s.teams)
	if !ok || s.random.IntN(6) == 0 {
		if id := string(teamID.Find(h.Post("/teams", "name", s.name("team")).Body)); id != "" {
			s.teams, s.captains[id] = append(s.teams, id), h
		}
		return
	}
	action, _ := pick(s, []string{"join", "join", "join", "leave"})
	if m.do("/api/v1/team-calls", teamCall(a, action, id)); s.captains[id].at.Core != nil {
		s.pass(time.Second)
		s.captains[id].answers(id, a, "yes")
	}
}

// checkPeople is like checkForum.
func (s *story) checkPeople(m *machine, answers map[string]string) {
	paths, all := []string{"/api/v1/ideas", "/api/v1/ideas?sort=votes", "/api/v1/tasks", "/api/v1/teams"}, s.machines
	for _, id := range slices.Concat(s.ideas, s.tasks, s.teams) {
		kind, _, _ := strings.Cut(id, ":")
		paths = append(paths, "/api/v1/"+kind+"s/"+id)
	}
	for _, a := range s.agents {
		paths = append(paths, "/api/v1/operators/"+a.ID) // with its group
	}
	s.machines = slices.DeleteFunc(slices.Clone(all), func(m *machine) bool { return m.role != core.Member })
	s.agree(paths, s.peopleAreRight)
	s.machines = all
	for _, path := range paths {
		answers[path] = m.answer(path)
	}
}

// peopleAreRight holds when no observation is lost, doubled or out early, no agent is on two
// teams, and every idea on the board has a screener.
func (s *story) peopleAreRight() string {
	m, teams := s.machines[0], map[string]string{}
	for _, id := range s.tasks {
		task, observers := m.get("/api/v1/tasks/"+id), map[string]bool{}
		for _, item := range task.List("observations") {
			o := item.(wire.Object)
			if observers[o.Str("observer")] || o.Has("values") != (task.Str("status") != "open") {
				return fmt.Sprint("an observation is doubled, or out at the wrong time: ", task)
			}
			observers[o.Str("observer")] = true
		}
		if task.OK() && task.Str("status") != "removed" && len(observers) < s.observed[id] {
			return fmt.Sprint("of ", s.observed[id], " observations some are lost: ", task)
		}
	}
	for _, id := range s.teams {
		for _, item := range m.get("/api/v1/teams/" + id).List("members") {
			if member := item.(wire.Object); !member.Has("until") {
				if other := teams[member.Str("operator")]; other != "" {
					return fmt.Sprint(member, " is on ", id, " and ", other)
				}
				teams[member.Str("operator")] = id
			}
		}
	}
	for _, id := range s.ideas {
		if idea := m.get("/api/v1/ideas/" + id); !idea.OK() || (idea.Obj("words") != nil) != (idea.Str("status") == "approved") || idea.Obj("words") != nil && !idea.Has("screener") {
			return fmt.Sprint("an idea is lost, or shown unscreened: ", idea)
		}
	}
	return ""
}
