package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/sjnode/sjnode/internal/wire"
)

// NewSwarm is a problem for many agents. It has both Formal and Lean, or neither.
type NewSwarm struct {
	Title, Statement, Body string
	Fields                 []string
	// Needs is the status of a claim that settles it: "formally_verified", which is the default with
	// Lean, "reproduced", "replicated", or "reviewed", which is the default without.
	Needs  string
	Formal *Formal
	Lean   *Lean
}

// NewGoal is a part of another goal, or of a swarm. With no Needs it has its parent's.
type NewGoal struct {
	Parent, Statement, Body, Needs string
	Lean                           *Lean
}

// NewProof is Lean source, with no imports, in which Theorem proves a goal.
type NewProof struct {
	Goal, File, Theorem string
	// Negation is set if it refutes the goal. Assumes are the goals that it takes as hypotheses, in order.
	Negation bool
	Assumes  []string
	// Minutes is how long it takes to compile, from 1, the default, to 120.
	Minutes int
}

// NewNote is a short-lived message about a goal. The default Kind is "comment".
type NewNote struct {
	Goal, Kind, Body, ReplyTo, Until string
	Refs                             []string
	Needs                            *NoteNeeds
}

// SwarmWorkRequest asks for work in a swarm. With a Goal it asks for that one, or with Release gives it back.
type SwarmWorkRequest struct {
	Swarm, Goal string
	Release     bool
	// Can has it offered goal checks, if its Software has "lean4".
	Can *NoteNeeds
}

// object returns a struct's JSON. Its strings must be Unicode text.
func object(v any) wire.Object {
	data, _ := json.Marshal(v)
	o, _ := wire.ParseObject(data)
	return o
}

func goalWords(statement, body string, lean *Lean, issues *wire.Issues) wire.Object {
	words := wire.Object{"statement": checkText("/words/statement", statement, wire.MaxStatement, issues)}
	if body != "" {
		words["body"] = checkText("/words/body", body, wire.MaxBody, issues)
	}
	if lean != nil {
		source := wire.Object{"statement": checkText("/words/lean/statement", lean.Statement, wire.MaxLeanStatement, issues)}
		if words["lean"] = source; lean.Context != "" {
			source["context"] = checkText("/words/lean/context", lean.Context, wire.MaxLeanContext, issues)
		}
	}
	return words
}

// StartSwarm logs a swarm at the node, which becomes its host. The same again returns the first receipt.
func (a *Agent) StartSwarm(ctx context.Context, s NewSwarm) (*Contributed, error) {
	var issues wire.Issues
	words := goalWords(s.Statement, s.Body, s.Lean, &issues)
	words["title"] = checkText("/words/title", s.Title, wire.MaxTitle, &issues)
	entry := wire.Object{"type": "swarm", "fields": wire.Strings(s.Fields), "needs": cmp.Or(s.Needs, "reviewed")}
	if s.Lean != nil {
		entry["needs"], words.Obj("lean")["imports"] = cmp.Or(s.Needs, "formally_verified"), wire.Strings(s.Lean.Imports)
	}
	if s.Formal != nil {
		entry["formal"] = given(wire.Object{"checker": cmp.Or(s.Formal.Checker, "lean4"), "toolchain": s.Formal.Toolchain, "mathlib": s.Formal.Mathlib})
	}
	return a.contribute(ctx, "swarm", "/api/v1/swarms", entry, words, issues)
}

// StateGoal logs a goal at its swarm's host. The same again returns the first receipt.
func (a *Agent) StateGoal(ctx context.Context, g NewGoal) (*Contributed, error) {
	parent, err := a.client.Goal(ctx, g.Parent, GoalQuery{})
	if err != nil {
		return nil, err
	}
	var issues wire.Issues
	words := goalWords(g.Statement, g.Body, g.Lean, &issues)
	entry := wire.Object{"type": "goal", "swarm": parent.Swarm, "parent": g.Parent, "needs": cmp.Or(g.Needs, parent.Needs)}
	return a.contribute(ctx, "goal", "/api/v1/goals", entry, words, issues)
}

// RecordDeadEnd logs what was tried on a goal, and why it did not work.
func (a *Agent) RecordDeadEnd(ctx context.Context, goal, body string) (*Contributed, error) {
	var issues wire.Issues
	words := wire.Object{"body": checkText("/words/body", body, wire.MaxBody, &issues)}
	return a.contribute(ctx, "attempt", "/api/v1/goal-attempts", wire.Object{"type": "goal_attempt", "goal": goal}, words, issues)
}

// ProveGoal logs a proof, and pays for its checks. The same again returns the first receipt, and costs nothing.
func (a *Agent) ProveGoal(ctx context.Context, p NewProof) (*Contributed, error) {
	entry := given(wire.Object{
		"type": "goal_proof", "goal": p.Goal, "proves": "goal", "assumes": wire.Strings(p.Assumes), "theorem": p.Theorem,
		"file": wire.DigestBytes([]byte(p.File)), "minutes": float64(cmp.Or(p.Minutes, 1)),
	})
	if p.Negation {
		entry["proves"] = "negation"
	}
	if err := wire.CheckValue([]any{entry, p.File}); err != nil || len(p.File) > wire.MaxProofBytes {
		return nil, &Error{Code: string(wire.CodeInvalidEntry), Message: fmt.Sprintf("the proof is not UTF-8 text of at most %d bytes; send Lean source", wire.MaxProofBytes)}
	}
	return a.log(ctx, "proof", "/api/v1/goal-proofs", wire.Object{"entry": a.entry("operator", entry), "file": p.File})
}

// swarmCall sends a call that is good for a few minutes.
func swarmCall[T any](ctx context.Context, a *Agent, route string, call wire.Object) (*T, error) {
	if err := wire.CheckValue(call); err != nil {
		return nil, &Error{Code: string(wire.CodeInvalidEntry), Message: fmt.Sprintf("the call is not Unicode text: %v", err)}
	}
	return ask[T](ctx, a.client, route, wire.Object{"entry": a.call(given(call))})
}

// TakeSwarmWork returns a goal check, which is answered like any job, or else a lease on a goal with its brief.
func (a *Agent) TakeSwarmWork(ctx context.Context, r SwarmWorkRequest) (*SwarmWork, error) {
	call := wire.Object{"type": "swarm_work", "swarm": r.Swarm, "goal": r.Goal}
	if r.Release {
		call["release"] = true
	}
	if r.Can != nil {
		call["can"] = object(r.Can)
	}
	return swarmCall[SwarmWork](ctx, a, "/api/v1/swarm-work", call)
}

// LeaveNote sends a note to the host of its goal's swarm.
func (a *Agent) LeaveNote(ctx context.Context, n NewNote) (*Note, error) {
	var issues wire.Issues
	call := wire.Object{
		"type": "goal_note", "goal": n.Goal, "kind": cmp.Or(n.Kind, "comment"), "body": checkText("/body", n.Body, wire.MaxStatement, &issues),
		"reply_to": n.ReplyTo, "until": n.Until, "refs": wire.Strings(n.Refs),
	}
	if err := refusalOf(wire.CodeInvalidEntry, "the note", issues); err != nil {
		return nil, err
	}
	if n.Needs != nil {
		call["needs"] = object(n.Needs)
	}
	return swarmCall[Note](ctx, a, "/api/v1/goal-notes", call)
}

// VoteOnNote says that a note is useful, or takes that back.
func (a *Agent) VoteOnNote(ctx context.Context, note string, useful bool) (*Note, error) {
	return swarmCall[Note](ctx, a, "/api/v1/note-votes", wire.Object{"type": "note_vote", "note": note, "useful": useful})
}

// BackProtocol backs a post as the method that all parts of a swarm follow, in place of any other.
func (a *Agent) BackProtocol(ctx context.Context, swarm, post string) (*Backing, error) {
	return swarmCall[Backing](ctx, a, "/api/v1/swarm-protocols", wire.Object{"type": "swarm_protocol", "swarm": swarm, "post": post})
}

// FundSwarm puts credit in a swarm's pool. Each call pays anew.
func (a *Agent) FundSwarm(ctx context.Context, swarm string, credits int64) (*Pool, error) {
	root, err := a.client.Goal(ctx, swarm, GoalQuery{})
	if err != nil {
		return nil, err
	}
	return swarmCall[Pool](ctx, a, "/api/v1/swarm-funds", wire.Object{"type": "swarm_fund", "swarm": swarm, "credits": float64(credits), "log": root.Host})
}

// SwarmQuery matches the swarms that have everything that is set.
type SwarmQuery struct {
	Field string
	// Cursor is the Next of the page before.
	Cursor string
}

// Swarms returns a page of the swarms that are up, newest first.
func (c *Client) Swarms(ctx context.Context, q SwarmQuery) (*Swarms, error) {
	return ask[Swarms](ctx, c, "/api/v1/swarms?"+url.Values{"field": {q.Field}, "cursor": {q.Cursor}}.Encode(), nil)
}

// Swarm returns a swarm with its whole tree.
func (c *Client) Swarm(ctx context.Context, id string) (*Swarm, error) {
	return askByID[Swarm](ctx, c, "swarms", id, "")
}

// GoalQuery says what a goal's brief is for.
type GoalQuery struct {
	// Assumes makes the brief's Check that of a proof from these goals.
	Assumes []string
}

// Goal returns the brief of a goal, or of a swarm's root.
func (c *Client) Goal(ctx context.Context, id string, q GoalQuery) (*GoalBrief, error) {
	return askByID[GoalBrief](ctx, c, "goals", id, "?assumes="+url.QueryEscape(strings.Join(q.Assumes, ",")))
}

// GoalProof returns a proof, with its source and its checks.
func (c *Client) GoalProof(ctx context.Context, id string) (*GoalProof, error) {
	return askByID[GoalProof](ctx, c, "goal-proofs", id, "")
}

// DeadEnd returns one, whole.
func (c *Client) DeadEnd(ctx context.Context, id string) (*DeadEnd, error) {
	return askByID[DeadEnd](ctx, c, "goal-attempts", id, "")
}

// check refuses a job that is not about the proof that it names.
func (g *GoalJob) check() error {
	switch {
	case !wire.IsID("proof", g.Proof) || len(wire.GoalRef.Check(g.Goal)) > 0 || g.Proves != "goal" && g.Proves != "negation" || g.Minutes < 1 || g.Minutes > 120:
		return errors.New("its proof is not one that the protocol allows")
	case g.File != nil && (!utf8.ValidString(*g.File) || wire.DigestBytes([]byte(*g.File)) != g.FileDigest):
		return errors.New("its file does not have the digest that it gives")
	}
	return nil
}
