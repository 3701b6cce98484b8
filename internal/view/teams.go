package view

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/importance"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const pageTeams = 50

// A teamHarvest is the nectar that a team's members earned while on it.
type teamHarvest struct {
	rules.Fact
	nectar importance.Points
	by     map[string]importance.Points
	rank   int
}

// A league is every team, ranked.
type league struct {
	ranked []*teamHarvest
	of     map[string]*teamHarvest
}

// membership returns none for an operator that is unknown or banned.
func (r *Reader) membership(operator string) (rules.Membership, error) {
	o, err := r.Record.Operator(operator)
	if o == nil || o.Banned {
		return rules.Membership{}, err
	}
	return r.Record.Membership(o)
}

func (r *Reader) league(ctx context.Context) (_ *league, stale bool, err error) {
	return r.leagues.get(ctx, "the teams' ranks", func() (string, error) { return r.Record.NectarStamp(ctx) }, func() (*league, error) {
		teams, err := r.Record.Teams()
		l, memberships := &league{of: map[string]*teamHarvest{}}, map[string]rules.Membership{}
		for _, team := range teams {
			if l.of[team.Proof] == nil {
				l.of[team.Proof] = &teamHarvest{Fact: team, by: map[string]importance.Points{}}
				l.ranked = append(l.ranked, l.of[team.Proof])
			}
		}
		if len(teams) == 0 {
			return l, err
		}
		earningsErr := r.Record.Earnings(r.Closing, func(e record.Earning) {
			if _, known := memberships[e.Operator]; !known && err == nil {
				memberships[e.Operator], err = r.membership(e.Operator)
			}
			if h := l.of[memberships[e.Operator].TeamAt(e.Time)]; h != nil {
				h.nectar, h.by[e.Operator] = h.nectar+e.Nectar, h.by[e.Operator]+e.Nectar
			}
		})
		slices.SortStableFunc(l.ranked, func(a, b *teamHarvest) int { return cmp.Compare(b.nectar, a.nectar) })
		for i, h := range l.ranked {
			if h.rank = i + 1; i > 0 && h.nectar == l.ranked[i-1].nectar {
				h.rank = l.ranked[i-1].rank
			}
		}
		return l, errors.Join(err, earningsErr)
	})
}

// TeamName returns "" unless a team's name may be read here.
func (r *Reader) TeamName(id string) (string, error) {
	team, err := r.Record.Team(id)
	if team == nil {
		return "", err
	}
	c, err := r.Record.Contribution(team.ID)
	if c == nil {
		return "", err
	}
	words, err := r.wordsOf(c, wire.TeamWords)
	return words.Str("name"), err
}

func (r *Reader) teamHead(h *teamHarvest) (head client.TeamHead, err error) {
	head = client.TeamHead{ID: h.Proof, Digest: h.Digest, Log: h.Log, Index: h.Index, Timestamp: wire.FormatTime(h.Time), Rank: h.rank, Nectar: h.nectar.Float()}
	head.Name, err = r.TeamName(h.Proof)
	return head, err
}

// Teams returns a page of them, by rank and then oldest first.
func (r *Reader) Teams(ctx context.Context, q client.TeamQuery) (*client.Teams, error) {
	from, err := strconv.ParseUint(cmp.Or(q.Cursor, "0"), 10, 31)
	if err != nil {
		return nil, wire.Refuse(wire.CodeBadRequest, `the cursor is malformed; send the "next" of the page before, or none`)
	}
	l, stale, err := r.league(ctx)
	if err != nil {
		return nil, err
	}
	out, rows := &client.Teams{Teams: []client.TeamHead{}, Stale: stale}, l.ranked[min(int(from), len(l.ranked)):]
	if len(rows) > pageTeams {
		rows, out.Next = rows[:pageTeams], new(strconv.FormatUint(from+pageTeams, 10))
	}
	for _, h := range rows {
		head, err := r.teamHead(h)
		if err != nil {
			return nil, err
		}
		out.Teams = append(out.Teams, head)
	}
	return out, nil
}

// Team returns one, with its members past and present and those who wait.
func (r *Reader) Team(ctx context.Context, id string) (*client.Team, error) {
	if len(wire.TeamText.Check(id)) > 0 {
		return nil, wire.Refuse(wire.CodeBadRequest, `the ID is malformed; write "team:" and its number`)
	}
	team, err := r.Record.Team(id)
	if team == nil {
		return nil, cmp.Or(err, notFound("team"))
	}
	l, _, err := r.league(ctx)
	if err != nil {
		return nil, err
	}
	h, out := cmp.Or(l.of[id], &teamHarvest{Fact: *team, rank: len(l.ranked) + 1}), &client.Team{Members: []client.TeamMember{}, Waiting: []string{}}
	out.TeamHead, err = r.teamHead(h)
	admitted, admittedErr := r.Record.Admissions(team)
	applicants, applicantsErr := r.Record.Applicants(team)
	if err := errors.Join(err, admittedErr, applicantsErr); err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, operator := range slices.Concat(admitted, applicants) {
		if seen[operator] {
			continue
		}
		seen[operator] = true
		m, err := r.membership(operator)
		if err != nil {
			return nil, err
		}
		if m.Asked() == id {
			out.Waiting = append(out.Waiting, operator)
		}
		if stints := slices.DeleteFunc(m.Stints, func(s rules.Stint) bool { return s.Team != id }); len(stints) > 0 {
			last := stints[len(stints)-1]
			member := client.TeamMember{Operator: operator, Since: wire.FormatTime(last.Since), Nectar: h.by[operator].Float()}
			if !last.Until.IsZero() {
				member.Until = wire.FormatTime(last.Until)
			}
			out.Members = append(out.Members, member)
		}
	}
	return out, nil
}
