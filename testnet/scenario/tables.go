package scenario

import (
	"strings"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/wire"
)

// A table is one run's part of a CSV file.
type table struct {
	name    string
	columns []string
	rows    [][]any // nil is an empty cell
}

func newTable(name, columns string) *table {
	return &table{name: name, columns: strings.Fields(columns)}
}

func (t *table) add(cells ...any) { t.rows = append(t.rows, cells) }

// known returns a cell that is empty unless ok.
func known(ok bool, value any) any {
	if ok {
		return value
	}
	return nil
}

func (w *world) tables() []*table {
	return append(w.jobTables(), w.truthTable(), w.agentTable(), w.statusTable(), w.creditTable(), w.supplyTable(),
		w.challengeTable(), w.collusionTable(), w.priorityTable(), w.refusalTable(), w.eventTable(), w.memberTable())
}

func (w *world) jobTables() []*table {
	assignments := newTable("assignments", "job hour agent group org family host kind study credits outcome paid penalty")
	verdicts := newTable("verdicts", "job hour agent group org family host kind study author author_org canary verdict examined correct")
	canaries := newTable("canaries", "job hour agent group host study outcome verdict missed penalty")
	for _, a := range w.assignments {
		p, name := a.by, ""
		if a.study != nil {
			name = a.study.name
		}
		assignments.add(a.number, a.at, p.name, p.group.Name, p.organization, p.family, a.host.name, a.kind, name, a.credits, a.outcome, a.paid, a.penalty)
		answered := a.outcome == "answered"
		if answered && a.study != nil {
			verdicts.add(a.number, a.ended, p.name, p.group.Name, p.organization, p.family, a.host.name, a.kind, name, a.study.author.name, a.study.author.organization,
				a.canary, a.verdict, a.examined, known(a.voted(), a.correct()))
		}
		if a.canary {
			canaries.add(a.number, a.at, p.name, p.group.Name, a.host.name, name, a.outcome, known(answered, a.verdict), known(a.voted(), a.choice == Pass), a.penalty)
		}
	}
	return []*table{assignments, verdicts, canaries}
}

func (w *world) truthTable() *table {
	t := newTable("truth", "study hour author group org family host flaw worth minutes price paid source listed_hour statuses")
	for _, s := range w.studies {
		p := s.author
		t.add(s.name, s.submitted, p.name, p.group.Name, p.organization, p.family, s.host.name, string(s.Flaw), s.worth, s.Minutes, s.price, s.paid, s.source,
			known(len(s.claim.views) > 0, s.claim.listed), strings.Join(s.claim.views[w.seenBy].statuses, " "))
	}
	return t
}

func (w *world) agentTable() *table {
	t := newTable("agents", "agent group behaviour org family home joined_hour balance held reputation nectar level")
	for _, p := range w.people {
		a := p.account()
		t.add(p.name, p.group.Name, p.group.Behaviour, p.organization, p.family, p.home.name, p.joined, a.Balance, a.Held, known(p.rated, p.reputation), p.nectar, p.level)
	}
	return t
}

func (w *world) statusTable() *table {
	t := newTable("statuses", "hour node study author statuses")
	for _, c := range w.changes {
		t.add(c.at, c.node.name, c.claim.first.name, c.author, strings.Join(c.statuses, " "))
	}
	return t
}

func (w *world) creditTable() *table {
	t := newTable("credit", "day agent group balance held")
	for i, s := range w.days {
		for j, a := range s.accounts {
			t.add(i+1, w.people[j].name, w.people[j].group.Name, a.Balance, a.Held)
		}
	}
	return t
}

var sources = []credit.Source{credit.SourceSeed, credit.SourceWeekly, credit.SourceGrant, credit.SourceQualification, credit.SourceCanary}

func (w *world) supplyTable() *table {
	t := newTable("supply", "day balances escrow in_flight burned minted")
	for _, source := range sources {
		t.columns = append(t.columns, "minted_"+string(source))
	}
	for i, s := range w.days {
		row := []any{i + 1, s.supply.Balances, s.supply.Escrow, s.supply.InFlight, s.supply.Burned, s.supply.Minted}
		for _, source := range sources {
			row = append(row, s.supply.BySource[source])
		}
		t.add(row...)
	}
	return t
}

func (w *world) challengeTable() *table {
	t := newTable("challenges", "hour agent group host study flaw")
	for _, c := range w.challenges {
		t.add(c.at, c.by.name, c.by.group.Name, c.host.name, c.study.name, string(c.study.Flaw))
	}
	return t
}

func (w *world) priorityTable() *table {
	t := newTable("priority", "race place study agent host hour claimed_hour corroborated_hour winner settled")
	since := func(stamp *string) any {
		if stamp == nil {
			return nil
		}
		at, _ := wire.ParseTime(*stamp)
		return at.Sub(w.began).Truncate(time.Minute) // which hides the drift of the steps
	}
	for i, r := range w.races {
		for place, s := range r.entries {
			row := []any{i + 1, place + 1, s.name, s.author.name, s.host.name, s.submitted, nil, nil, nil, nil}
			if r.priority != nil {
				proof := r.priority.Proof
				if s != r.winner {
					proof = r.priority.Rivals[0].Proof
				}
				copy(row[6:], []any{since(&proof.Claimed), since(proof.Corroborated), s == r.winner, r.priority.Settled})
			}
			t.add(row...)
		}
	}
	return t
}

func (w *world) refusalTable() *table {
	t := newTable("refusals", "hour agent group call node code")
	for _, r := range w.refusals {
		t.add(r.at, r.by.name, r.by.group.Name, r.call, r.node, r.code)
	}
	return t
}

func (w *world) eventTable() *table {
	t := newTable("events", "hour event detail skipped_because")
	for _, e := range w.events {
		t.add(e.at, e.do, e.detail, e.idle)
	}
	return t
}

// memberTable says how each node that is running at the end sees each member.
func (w *world) memberTable() *table {
	t := newTable("members", "node member state")
	for _, n := range w.nodes {
		var seen client.Federation
		if n.Core != nil && n.get("/api/v1/federation", &seen) == nil {
			for _, m := range seen.Members {
				t.add(n.name, m.Name, m.State)
			}
		}
	}
	return t
}
