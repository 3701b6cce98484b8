package sim

import (
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A merger is one of two organizations, with when each host was first seen to know of it.
type merger struct {
	one, other *person
	known      map[*machine]time.Time
}

// account has somebody make one, and list agents whose home is there. It returns nil if any of that fails.
func (e *economy) account(agents ...*person) *human {
	h := e.visitor(agents[0].home, e.name("human"))
	if h.at.Core == nil || !h.Sign("/account/register", "name", h.name).OK() {
		return nil
	}
	for _, p := range agents {
		if e.call(h.at, p.name+" asks to be listed", "/api/v1/account-requests", accountRequest(p.Agent, wire.Hash([]byte(h.name))[:8]+"@people.example")).Str("status") != "mailed" {
			return nil
		}
		if !h.Post("/account/agents", "token", h.at.mail.lastLink().Query().Get("token")).OK() {
			return nil
		}
	}
	return h
}

// merge lists two agents in one account. Whether that worked is for learn to see. One of them then
// publishes, and the other asks for work, since chance alone would seldom bring the two together.
func (e *economy) merge() {
	one := e.somebody()
	other := among(e, e.people, func(p *person) bool { return p.home == one.home && p.organization != one.organization })
	if other == nil {
		return
	}
	m := &merger{one, other, map[*machine]time.Time{}}
	e.mergers = append(e.mergers, m)
	e.note("%s and %s share an account", one.name, other.name)
	e.account(one, other)
	e.call(one.home, "a grant to "+one.name, "/admin/grants", wire.Object{"operator": one.ID, "amount": 50.0, "reference": e.name("grant")})
	p := e.draft(one)
	e.send(p)
	e.pass(time.Second)
	e.learn()
	e.pass(time.Second)
	for range 12 { // until that is all the work there is
		if other.job == nil && !e.ask(other, oneOf(e, families...), everything) {
			if slices.ContainsFunc(e.accounts.of(p), func(r *hostedRound) bool { return !m.known[r.host].IsZero() && r.Wanted(time.Now())["screen"] > 0 }) {
				e.happened["merger: refused its own work"] = true
			}
			return
		}
		e.answer(other, "honest")
	}
}

func (e *economy) learn() {
	for _, merger := range e.mergers {
		for _, m := range e.up() {
			if !merger.known[m].IsZero() {
				continue
			}
			if other := m.get("/api/v1/operators/" + merger.other.ID).Str("organization"); slices.Contains(m.get("/api/v1/operators/"+merger.one.ID).Strs("group"), other) {
				merger.known[m], e.happened["merger"] = time.Now(), true
			}
		}
	}
}

// together reports whether two people are of one organization, or of two that some mergers join.
func (e *economy) together(a, b *person, counts func(*merger) bool) bool {
	group := map[string]bool{a.organization: true}
	for range e.mergers {
		for _, m := range e.mergers {
			if counts(m) && group[m.one.organization] != group[m.other.organization] {
				group[m.one.organization], group[m.other.organization] = true, true
			}
		}
	}
	return group[b.organization]
}

// takenBack reports whether a job left its holder unanswered and unbarred, after a merger with another party to the round.
func (e *economy) takenBack(r *hostedRound, s *seat) bool {
	if slices.Contains(r.Barred, s.Operator) || slices.ContainsFunc(r.Seats(), func(held rules.Seat) bool { return held.Job == s.Job }) {
		return false
	}
	return slices.ContainsFunc(e.mergers, func(m *merger) bool {
		return !m.known[r.host].Before(s.Assigned) && e.together(e.person(s.Operator), m.one, func(*merger) bool { return true })
	})
}

// mergedIn reports whether two who took part in a round may since have become one, which can cost a verdict its vote.
func (e *economy) mergedIn(r *hostedRound) bool {
	parties := []*person{e.paperOf(r.Bundle).by}
	if r.Challenge != nil {
		parties = append(parties, e.person(r.Challenge.Challenger))
	}
	for _, a := range r.Answers {
		parties = append(parties, e.person(a.Operator))
	}
	return slices.ContainsFunc(parties, func(a *person) bool {
		return slices.ContainsFunc(parties, func(b *person) bool {
			return a.organization != b.organization && e.together(a, b, func(*merger) bool { return true })
		})
	})
}

// suggest has the person of some agent suggest an idea, which is then a paper with no study.
func (e *economy) suggest() {
	p := &paper{name: e.name("idea"), by: e.somebody(), flawed: e.oneIn(3)}
	if h := e.account(p.by); h != nil {
		e.ideas[wire.Hex(wire.ContentID("idea", wire.Object{"type": "idea", "text": wire.Digest(wire.Object{"title": p.name})}))] = p
		e.note("the person of %s suggests %s: %d", p.by.name, p.name, h.Sign("/ideas/new", "title", p.name).Status)
	}
}

// about returns the paper or the idea that a round is about.
func (e *economy) about(r *hostedRound) *paper {
	if r.Idea != nil {
		return e.ideas[r.ID]
	}
	return e.paperOf(r.Bundle)
}
