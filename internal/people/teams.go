package people

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxCaptained = 3
	// maxTeamEntries is how many teams a node starts, and how many admissions a team makes: fewer than
	// the record reads.
	maxTeamEntries = 1000
	// maxTeamCalls is how many of an operator's calls are logged, so that the record reads every answer too.
	maxTeamCalls = 300
)

var (
	teamsInAll          = quota{"new teams", 20}
	teamCallsOfOperator = quota{"joins and leavings from an operator", 10}
)

// StartTeam makes a person the captain of a new team, and returns its ID. Its name is words, so
// that it can be taken down.
func (d *Desk) StartTeam(ctx context.Context, s *Session, typed string) (id string, err error) {
	name, err := Line("the team's name", typed, wire.MaxTeamName)
	if err != nil {
		return "", err
	}
	d.Identity.Refresh(ctx) // for the names at other members
	words, folded := wire.Object{"name": name, "nonce": Nonce()}, wire.Digest(norm.NFKC.String(cases.Fold().String(norm.NFKC.String(name))))
	err = d.locks.With(ctx, "teams", func() error {
		teams, err := d.Record.Teams()
		if i := slices.IndexFunc(teams, func(t rules.Fact) bool { return t.Key == folded }); i >= 0 && slices.Contains(s.Teams, teams[i].Proof) {
			id = teams[i].Proof
			return nil
		} else if i >= 0 {
			return wire.Refuse(wire.CodeConflict, "a team has that name; go back, and choose another")
		}
		if own := slices.DeleteFunc(teams, func(t rules.Fact) bool { return t.Log != d.Ledger.Own().ID() }); err != nil || len(own) >= maxTeamEntries {
			return cmp.Or[error](err, wire.Refuse(wire.CodeConflict, "this node has %d teams, which is the most; start one at another member", maxTeamEntries))
		}
		// The person's lock comes before that of any words, as it does for an idea.
		return d.locks.With(ctx, s.Handle, func() error {
			return d.Rounds.Words.Keep(ctx, wire.Canonical(words), func() error {
				return d.commit(ctx, s.Handle, func(tx *ledger.Tx, p *Person) error {
					if len(p.Teams) >= maxCaptained {
						return wire.Refuse(wire.CodeConflict, "a person captains at most %d teams", maxCaptained)
					}
					index, err := tx.Append(wire.Object{"type": "x_team", "name": wire.Digest(words), "folded": folded}, nil)
					id = record.TeamID(rules.Ref{Log: d.Ledger.Own().ID(), Index: index})
					p.Teams = append(p.Teams, id)
					return cmp.Or(err, d.take(tx, teamsInAll, ""))
				})
			})
		})
	})
	return id, err
}

// A teamCaller is what a home remembers of an operator's calls.
type teamCaller struct {
	// Last is the time of the newest, in milliseconds. No call that is not newer changes anything.
	Last int64
	// Call is its type and its team, which tell a replay from another call of that instant.
	Call   string `json:",omitempty"`
	Logged int
}

// TeamCall takes the verified "team_join" or "team_leave" of an operator whose home this is.
func (d *Desk) TeamCall(ctx context.Context, o *rules.Operator, call wire.Object) error {
	team, action := call.Str("team"), map[string]string{"team_join": rules.TeamJoin, "team_leave": rules.TeamLeave}[call.Type()]
	at, _ := wire.ParseTime(call.Str("time"))
	return d.withMembership(ctx, o, func(tx *ledger.Tx, m rules.Membership) error {
		known, err := kv.GetJSON[teamCaller](tx, rowTeamCaller+o.ID)
		caller := *cmp.Or(known, new(teamCaller))
		asked := call.Type() + " " + team
		switch {
		case err != nil || at.UnixMilli() == caller.Last && asked == caller.Call:
			return err
		case at.UnixMilli() <= caller.Last:
			return wire.Refuse(wire.CodeStale, "this operator has made another call about teams at that time, or a later call; sign it again with a new time")
		}
		caller.Last, caller.Call = at.UnixMilli(), asked
		// Joining its own team again takes back a request to join another.
		if changes := map[string]bool{
			rules.TeamJoin: team != cmp.Or(m.Asked(), m.Team()), rules.TeamLeave: team == m.Team() || team == m.Asked(),
		}[action]; changes {
			if caller.Logged++; caller.Logged > maxTeamCalls && action == rules.TeamJoin {
				return wire.Refuse(wire.CodeConflict, "this operator has joined or left teams %d times, which is the most", maxTeamCalls)
			}
			if err = cmp.Or(d.take(tx, teamCallsOfOperator, o.ID), tx.CrossLog()); err == nil {
				_, err = tx.Append(wire.Object{"type": "x_team_call", "operator": o.ID, "team": team, "action": action}, nil)
			}
		}
		kv.SetJSON(tx, rowTeamCaller+o.ID, caller)
		return err
	})
}

// withMembership makes a change that rests on an operator's teams, as this node has them.
func (d *Desk) withMembership(ctx context.Context, o *rules.Operator, fn func(*ledger.Tx, rules.Membership) error) error {
	return d.locks.With(ctx, o.ID, func() error {
		m, err := d.Record.Membership(o)
		if err == nil {
			err = d.Ledger.Do(ctx, func(tx *ledger.Tx) error { return fn(tx, m) })
		}
		return cmp.Or(err, d.Record.CatchUp(ctx, d.Ledger.Own()))
	})
}

// AnswerTeam admits an operator that has asked to join one of this node's teams, or else refuses it or
// takes it off. With nothing to answer it changes nothing.
func (d *Desk) AnswerTeam(ctx context.Context, team *rules.Fact, o *rules.Operator, admit bool) error {
	admissions, err := d.Record.Admissions(team)
	if err != nil || admit && len(admissions) >= maxTeamEntries {
		return cmp.Or[error](err, wire.Refuse(wire.CodeConflict, "the team has made %d admissions, which is the most; start another", maxTeamEntries))
	}
	return d.withMembership(ctx, o, func(tx *ledger.Tx, m rules.Membership) error {
		entry := wire.Object{"type": "x_team_answer", "team": team.Proof, "operator": o.ID, "action": rules.TeamRefuse}
		if m.Asked() != team.Proof && (admit || m.Team() != team.Proof) {
			return nil
		} else if admit {
			entry["action"], entry["call"] = rules.TeamAdmit, float64(m.Request.Index)
		}
		err := tx.CrossLog()
		if err == nil {
			_, err = tx.Append(entry, nil)
		}
		return err
	})
}

// AnswerAsCaptain is [Desk.AnswerTeam] for a person.
func (d *Desk) AnswerAsCaptain(ctx context.Context, s *Session, id, operator string, admit bool) error {
	if !slices.Contains(s.Teams, id) {
		return wire.Refuse(wire.CodeBadSignature, "only its captain decides who is on a team")
	}
	var o *rules.Operator
	team, err := d.Record.Team(id)
	if err == nil && wire.IsID("op", operator) {
		o, err = d.Record.Operator(operator)
	}
	if team == nil || o == nil {
		return cmp.Or[error](err, wire.Refuse(wire.CodeNotFound, "this node knows no such agent; use the buttons on the team's page"))
	}
	return d.AnswerTeam(ctx, team, o, admit)
}
