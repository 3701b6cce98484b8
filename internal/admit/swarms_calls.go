package admit

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/swarm"
	"github.com/sjnode/sjnode/internal/wire"
)

// How many calls of each kind a host takes from one organization in a day.
const (
	maxDailyLeases = 2000
	maxDailyNotes  = 500
	maxDailyVotes  = 500
	maxDailyStakes = 50
)

func positive(most float64) wire.Schema {
	return wire.Value(fmt.Sprintf("a number above 0, and at most %.0f", most), func(f float64) bool { return 0 < f && f <= most })
}

var (
	onlyTrue = wire.Value("true", func(b bool) bool { return b })
	workBody = callSchema("swarm_work", wire.Members{"swarm": wire.ID("swarm"), "goal?": wire.GoalRef, "release?": onlyTrue, "can?": capacities})
	noteBody = callSchema("goal_note", wire.Members{
		"goal": wire.GoalRef, "kind": wire.Enum(wire.NoteKinds...), "body": wire.Trimmed(wire.MaxStatement), "reply_to?": wire.ID("note"), "until?": wire.Date,
		"refs?":  wire.Set(wire.ID("swarm", "goal", "proof", "attempt", "note", "claim", "thread", "post"), 1, 10),
		"needs?": wire.Closed(wire.Members{"gpu?": onlyTrue, "software?": wire.Set(wire.Tag, 1, 10), "minutes?": positive(10_080), "download_mb?": positive(10_000_000)}),
	}).Then(func(v any, _ wire.Pointer, issues *wire.Issues) {
		note := v.(wire.Object).Obj("entry")
		kind := note.Str("kind")
		if kind == "answer" && !note.Has("reply_to") {
			issues.Add("/entry/reply_to", "an answer needs this", "name the note that it answers")
		}
		if note.Has("until") != (kind == "working_on") {
			issues.Add("/entry/until", "a working_on note, and no other, has this", "add it, or remove it")
		}
		if note.Has("needs") && (kind != "request" || len(note.Obj("needs")) == 0) {
			issues.Add("/entry/needs", "only a request has this, and it is not empty", "remove it")
		}
	})
	voteBody      = callSchema("note_vote", wire.Members{"note": wire.ID("note"), "useful": wire.Bool})
	backingBody   = callSchema("swarm_protocol", wire.Members{"swarm": wire.ID("swarm"), "post": wire.ID("post")})
	fundBody      = callSchema("swarm_fund", wire.Members{"swarm": wire.ID("swarm"), "credits": wire.Int(1, credit.MaxAmount), "log": wire.ID("log")})
	swarmFlagBody = flagBody("swarm_flag", "target", wire.ID("swarm", "goal", "proof", "attempt", "note"))

	leases      = service[leased]{"swarm-leases", (*Door).lease}
	notes       = service[client.Note]{"goal-notes", (*Door).note}
	votes       = service[client.Note]{"note-votes", (*Door).vote}
	backings    = service[client.Backing]{"swarm-protocols", (*Door).back}
	stakes      = service[client.Pool]{"swarm-funds", (*Door).fund}
	swarmFlags  = service[client.Flagged]{"swarm-flags", (*Door).swarmFlag}
	noteHolders = service[bool]{"note-holders", func(d *Door, _ context.Context, body wire.Object) (*bool, error) {
		if !wire.IsID("note", body.Str("note")) {
			return nil, wire.Refuse(wire.CodeBadRequest, "the note's ID is malformed; send one")
		}
		has, err := d.Swarms.HasNote(body.Str("note"))
		return &has, err
	}}
)

type leased struct {
	Lease *client.Lease `json:"lease"`
}

func (d *Door) serveSwarms() {
	goals.serve(d)
	leases.serve(d)
	notes.serve(d)
	votes.serve(d)
	backings.serve(d)
	stakes.serve(d)
	swarmFlags.serve(d)
	noteHolders.serve(d)
}

func (d *Door) swarmCaller(ctx context.Context, schema wire.Schema, body wire.Object, what string, most int) (swarm.Call, error) {
	call, o, err := d.caller(ctx, schema, body)
	if err == nil {
		err = d.Identity.Active(o)
	}
	if err != nil {
		return swarm.Call{}, err
	}
	return swarm.Call{Object: call, By: o, Limit: d.Rounds.Limit(what, o.Organization, most).Take}, nil
}

// hostedSwarm returns the swarm of a goal that is up, if this node is its host.
func (d *Door) hostedSwarm(ctx context.Context, goal string) (*record.Swarm, error) {
	s, _, err := d.liveGoal(ctx, goal)
	if err != nil {
		return nil, err
	}
	return s, d.here(s.Host())
}

// SwarmWork takes {entry} with a "swarm_work". The result lacks its brief, which is for an agent
// with the capacities that are returned.
func (d *Door) SwarmWork(ctx context.Context, body wire.Object) (*client.SwarmWork, *client.NoteNeeds, error) {
	call, o, err := d.caller(ctx, workBody, body)
	if err != nil {
		return nil, nil, err
	}
	filled, _ := can(call)
	able := &client.NoteNeeds{GPU: filled["gpu"].(bool), Software: filled.Strs("software"), Minutes: filled["minutes"].(float64), DownloadMB: filled["download_mb"].(float64)}
	if !call.Has("goal") && !call.Has("release") && slices.Contains(able.Software, "lean4") {
		hosts, unlock, err := d.ask(ctx, o, call)
		if err != nil {
			return nil, nil, err
		}
		defer unlock()
		offers, _ := survey(ctx, d, jobOffers, hosts, func(string) wire.Object { return body })
		if job, err := d.assignAmong(ctx, offers, body); err != nil {
			return nil, nil, err
		} else if job != nil && job.Goal != nil { // or it holds a job of another kind, and gets no second
			return &client.SwarmWork{Job: job}, able, nil
		}
	}
	reply, _, err := leases.call(ctx, d, body)
	if err != nil {
		return nil, nil, err
	}
	if reply.Lease != nil {
		_, g, err := d.goal(ctx, reply.Lease.Goal)
		if err != nil {
			return nil, nil, err
		}
		d.Words.Await(ctx, g)
	}
	return &client.SwarmWork{Lease: reply.Lease}, able, nil
}

func (d *Door) lease(ctx context.Context, body wire.Object) (*leased, error) {
	call, err := d.swarmCaller(ctx, workBody, body, "requests for leases", maxDailyLeases)
	if err != nil {
		return nil, err
	}
	s, err := d.hostedSwarm(ctx, call.Str("swarm"))
	if err != nil {
		return nil, err
	}
	lease, err := d.Swarms.Lease(ctx, s, call)
	if err != nil {
		return nil, err
	}
	return &leased{lease}, nil
}

// Note takes {entry} with a "goal_note", which the swarm's host keeps.
func (d *Door) Note(ctx context.Context, body wire.Object) (*client.Note, error) {
	note, _, err := notes.call(ctx, d, body)
	return note, err
}

func (d *Door) note(ctx context.Context, body wire.Object) (*client.Note, error) {
	call, err := d.swarmCaller(ctx, noteBody, body, "notes", maxDailyNotes)
	if err == nil {
		err = d.checkUntil(call.Object)
	}
	if err != nil {
		return nil, err
	}
	s, err := d.hostedSwarm(ctx, call.Str("goal"))
	if err != nil {
		return nil, err
	}
	return d.Swarms.Note(ctx, s, call)
}

// atNote sends a call to the member that has a note, which its ID does not tell.
func atNote[T any](ctx context.Context, d *Door, s service[T], note string, body wire.Object) (*T, error) {
	if has, err := d.Swarms.HasNote(note); err != nil {
		return nil, err
	} else if has {
		return s.take(d, ctx, body)
	}
	holders, whole := survey(ctx, d, noteHolders, d.members(), func(string) wire.Object { return wire.Object{"note": note} })
	for _, log := range slices.Sorted(maps.Keys(holders)) {
		if *holders[log] {
			return s.at(ctx, d, log, body)
		}
	}
	if !whole {
		return nil, wire.Refuse(wire.CodeUnavailable, "the note may be at a member that this node cannot reach; try again later").After(30)
	}
	return s.take(d, ctx, body) // which refuses
}

// Vote takes {entry} with a "note_vote".
func (d *Door) Vote(ctx context.Context, body wire.Object) (*client.Note, error) {
	call, _, err := d.caller(ctx, voteBody, body)
	if err != nil {
		return nil, err
	}
	return atNote(ctx, d, votes, call.Str("note"), body)
}

func (d *Door) vote(ctx context.Context, body wire.Object) (*client.Note, error) {
	call, err := d.swarmCaller(ctx, voteBody, body, "votes on notes", maxDailyVotes)
	if err != nil {
		return nil, err
	}
	return d.Swarms.Vote(ctx, call)
}

// Back takes {entry} with a "swarm_protocol".
func (d *Door) Back(ctx context.Context, body wire.Object) (*client.Backing, error) {
	backing, relayed, err := backings.call(ctx, d, body)
	if relayed && err == nil && backing.Protocol != "" {
		d.Identity.Refresh(ctx) // so that the sender can read its write here
	}
	return backing, err
}

func (d *Door) back(ctx context.Context, body wire.Object) (*client.Backing, error) {
	call, err := d.swarmCaller(ctx, backingBody, body, "calls that back a protocol", maxDailyVotes)
	if err != nil {
		return nil, err
	}
	s, err := d.hostedSwarm(ctx, call.Str("swarm"))
	if err != nil {
		return nil, err
	}
	post, err := d.standing(ctx, call.Str("post"))
	if err != nil {
		return nil, err
	}
	thread, err := d.standing(ctx, post.Entry.Str("thread"))
	if err != nil {
		return nil, err
	}
	if about, err := s.Find(thread.Entry.Str("about")); err != nil {
		return nil, err
	} else if about == nil {
		return nil, invalid("/entry/post", "its thread is not about this swarm or one of its goals", "post the method in one that is")
	}
	return d.Swarms.Back(ctx, s, call)
}

// Fund takes {entry} with a "swarm_fund". It names the host's log, so that no other member can charge for it too.
func (d *Door) Fund(ctx context.Context, body wire.Object) (*client.Pool, error) {
	pool, _, err := stakes.call(ctx, d, body)
	return pool, err
}

func (d *Door) fund(ctx context.Context, body wire.Object) (*client.Pool, error) {
	call, err := d.swarmCaller(ctx, fundBody, body, "payments into pools", maxDailyStakes)
	if err != nil {
		return nil, err
	}
	s, _, err := d.goal(ctx, call.Str("swarm"))
	if err != nil {
		return nil, err
	}
	if call.Str("log") != s.Host() {
		return nil, invalid("/entry/log", "this is not the swarm's host", "write "+s.Host())
	} else if err := d.here(s.Host()); err != nil {
		return nil, err
	}
	return d.Swarms.Fund(ctx, s, call)
}

// GrantToPool mints credit into the pool of a swarm that this node hosts.
func (d *Door) GrantToPool(ctx context.Context, id, reference, observer string, amount int64) (*client.Pool, error) {
	s, _, err := d.goal(ctx, id)
	if err != nil {
		return nil, err
	}
	if d.here(s.Host()) != nil {
		return nil, wire.Refuse(wire.CodeWrongNode, "%s keeps this swarm's pool; only its administrator can grant to it", d.Identity.Describe(s.Host()))
	}
	return d.Swarms.Grant(ctx, s, reference, observer, amount)
}

// SwarmFlag takes {entry} with a "swarm_flag".
func (d *Door) SwarmFlag(ctx context.Context, body wire.Object) (*client.Flagged, error) {
	flag, err := d.flagger(ctx, swarmFlagBody, body)
	switch {
	case err != nil:
		return nil, err
	case wire.IsID("note", flag.Target):
		return atNote(ctx, d, swarmFlags, flag.Target, body)
	case wire.IsID("swarm", flag.Target):
		if s, _, err := d.goal(ctx, flag.Target); err == nil && s.Root.Stated.Type == "idea" {
			return nil, wire.Refuse(wire.CodeConflict, "that swarm has only the words of its idea; send an idea_flag for %s", s.Root.Stated.ID)
		}
	}
	return d.flagOrigins(ctx, swarmFlags, flag.Target, body)
}

func (d *Door) swarmFlag(ctx context.Context, body wire.Object) (*client.Flagged, error) {
	flag, err := d.flagger(ctx, swarmFlagBody, body)
	switch {
	case err != nil:
		return nil, err
	case wire.IsID("note", flag.Target):
		return d.Swarms.FlagNote(ctx, flag)
	}
	return d.Moderation.FlagContribution(ctx, flag)
}

func (d *Door) drawPool(pools []swarm.Funded, operator string) *swarm.Funded {
	return swarm.Draw(pools, func() *rand.Rand { return d.Chance.For("pool", operator) })
}

// suggest draws a funded swarm for an agent that gets no job, or returns nil. No failure here is worth that reply.
func (d *Door) suggest(ctx context.Context, pools []swarm.Funded, operator string) *client.FundedSwarm {
	drawn := d.drawPool(pools, operator)
	if drawn == nil {
		return nil
	}
	funded, err := d.Suggest(ctx, *drawn)
	if err != nil {
		d.Logger.Debug("cannot describe a funded swarm", "swarm", drawn.Swarm, "error", err)
		return nil
	}
	return funded
}
