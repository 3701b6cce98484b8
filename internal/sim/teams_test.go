package sim

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/wire"
)

var teamID = regexp.MustCompile(`team:\d+`)

func (h *human) starts(name string) string {
	h.w.t.Helper()
	return string(teamID.Find(h.ok(h.Post("/teams", "name", name)).Body))
}

func (h *human) answers(team string, a *agenttest.Agent, admit string) agenttest.Reply {
	return h.Post("/teams/"+team+"/answer", "operator", a.ID, "admit", admit)
}

func teamCall(a *agenttest.Agent, action, team string) wire.Object {
	<-time.After(time.Millisecond) // each needs a time of its own
	return a.Call("team_"+action, time.Now(), wire.Object{"team": team})
}

// calls has an agent join or leave, by way of b.
func (s scene) calls(a *agenttest.Agent, action, team string) agenttest.Reply {
	s.t.Helper()
	return s.must(s.b, "/api/v1/team-calls", teamCall(a, action, team))
}

// roster checks who is on a team, and how many wait, at every node.
func (s scene) roster(id string, waiting int, want ...*agenttest.Agent) client.Team {
	s.t.Helper()
	team := agreed[client.Team](s.world, "/api/v1/teams/"+id)
	on := slices.DeleteFunc(slices.Clone(team.Members), func(m client.TeamMember) bool { return m.Until != "" })
	if len(team.Waiting) != waiting || !slices.EqualFunc(on, want, func(m client.TeamMember, a *agenttest.Agent) bool { return m.Operator == a.ID }) {
		s.t.Errorf("want %d on it and %d waiting, got %+v", len(want), waiting, team)
	}
	return team
}

func TestAgentsJoinTeamsAcrossMembers(t *testing.T) {
	stage(t, func(s scene) {
		own, first, second := s.enroll(s.a, "own"), s.enroll(s.c, "first"), s.enroll(s.c, "second")
		captain, other := s.person(s.a, "Captain").lists(own), s.person(s.c, "Other").lists(first, second)
		bees := captain.starts("The <b>Bees</b>")
		s.denies(other.Post("/teams", "name", "THE <B>ＢEES</B>"), 409, "has that name")
		s.denies(other.Post("/teams", "name", strings.Repeat("é", 41)), 400, "40")
		if s.roster(bees, 0).Name != "The <b>Bees</b>" || captain.starts("The <b>Bees</b>") != bees {
			t.Error("its name is lost, or a repeat made another")
		}
		s.denies(s.b.do("/api/v1/team-calls", teamCall(own, "join", "team:1")), 404, "no such team")
		s.denies(s.b.do("/api/v1/team-calls", teamCall(own, "join", "bees")), 400, "team")

		if s.calls(own, "join", bees).Str("team") != bees || s.calls(first, "join", bees).Str("asked") != bees {
			t.Error("the captain's agent waits, or a stranger does not")
		}
		s.roster(bees, 1, own)
		s.denies(other.answers(bees, first, "yes"), 403, "only its captain")
		captain.ok(captain.answers(bees, second, "yes")) // which never asked
		captain.ok(captain.answers(bees, first, "no"))
		s.roster(bees, 0, own)
		joined := teamCall(first, "join", bees)
		s.must(s.a, "/api/v1/team-calls", joined)
		s.must(s.b, "/api/v1/team-calls", joined)
		instant, _ := wire.ParseTime(joined.Obj("entry").Str("time"))
		s.denies(s.a.do("/api/v1/team-calls", first.Call("team_leave", instant, wire.Object{"team": bees})), 400, "with a new time")
		captain.ok(captain.Get("/teams/"+bees), "Admit", first.ID)
		captain.ok(captain.answers(bees, first, "yes"))
		s.roster(bees, 0, own, first)
		if s.calls(second, "join", bees).Str("team") != bees {
			t.Error("a second agent of a person on the team waits")
		}
		s.page(s.b, "/teams", "The &lt;b&gt;Bees")
		captain.ok(captain.Get("/account"), "The &lt;b&gt;Bees")

		ants := other.starts("Ants")
		s.calls(first, "join", ants)
		s.denies(s.b.do("/api/v1/team-calls", joined), 400, "later call")
		captain.ok(captain.answers(bees, second, "no"))
		s.roster(ants, 0, first)
		s.roster(bees, 0, own)

		// Nobody is put on a team, or taken off, by a node that is neither its home nor the team's.
		s.calls(own, "join", ants)
		asked := s.entriesOf(s.a, "x_team_call")
		s.writes(s.b, wire.Object{"type": "x_team_call", "operator": own.ID, "team": bees, "action": "leave"})
		s.writes(s.b, wire.Object{"type": "x_team_answer", "operator": first.ID, "team": ants, "action": "refuse"})
		s.writes(s.c, wire.Object{"type": "x_team_answer", "operator": s.agent.ID, "team": ants, "action": "admit", "call": 0.0})
		s.roster(ants, 1, first)
		s.roster(bees, 0, own)
		s.calls(own, "leave", ants)
		s.calls(own, "leave", ants)
		if s.roster(ants, 0, first); len(s.entriesOf(s.a, "x_team_call")) != len(asked)+1 {
			t.Error("leaving twice was logged twice")
		}

		captain.starts("Second")
		captain.starts("Third")
		s.denies(captain.Post("/teams", "name", "Fourth"), 409, "at most 3")
		s.must(s.a, "/admin/word-removals", wire.Object{"digest": s.roster(bees, 0, own).Digest})
		s.pass(time.Minute)
		s.onlyAt("<b>Bees")
		s.checkAudit(s.a, nil)
		s.checkRebuild(s.b, s.agree([]string{"/api/v1/teams", "/api/v1/teams/" + bees, "/api/v1/teams/" + ants}))
	})
}

func TestATeamKeepsWhatWasEarnedOnIt(t *testing.T) {
	underEdition1(t, func(s scene) {
		jurists, one, two := s.jurists("gpt", "gpt", "gpt", "gpt"), s.enroll(s.a, "checker 1"), s.enroll(s.a, "checker 2")
		h := s.person(s.a, "Captain").lists(s.agent)
		bees, ants := h.starts("Bees"), h.starts("Ants")
		earn := func(score float64) {
			s.pass(time.Second)
			study := s.agent.Study(fmt.Sprint(score), fmt.Sprint("A finding worth ", score))
			s.must(s.b, "/api/v1/bundles", study.Body(""))
			s.settle(study)
			s.reveal(s.b, study, jurists, always(score))
			for _, v := range []*agenttest.Agent{one, two} {
				s.log(s.b, v, attestation(v, study, "reproduction", "reproduced"))
			}
			s.pass(time.Second)
		}
		earn(10)
		s.calls(s.agent, "join", bees)
		earn(20)
		s.calls(s.agent, "join", ants)
		s.calls(one, "join", ants)
		h.ok(h.answers(ants, one, "yes"))
		earn(40)
		s.calls(s.agent, "leave", ants)
		earn(80)
		var got []string
		for _, team := range agreed[client.Teams](s.world, "/api/v1/teams").Teams {
			got = append(got, fmt.Sprint(team.Rank, ". ", team.Name, " ", team.Nectar))
		}
		if strings.Join(got, ", ") != "1. Ants 52, 2. Bees 20" || s.roster(ants, 0, one).Members[0].Nectar != 40 {
			t.Errorf("got %v", got)
		}
	})
}
