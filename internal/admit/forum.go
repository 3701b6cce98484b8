package admit

import (
	"cmp"
	"context"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/moderation"
	"github.com/sjnode/sjnode/internal/ratelimit"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// maxWorkingOn is how far ahead anyone may say that it will be working on something.
	maxWorkingOn = 30 * 24 * time.Hour
	// maxDailyFlags is how many flags a member counts from one organization in a day.
	maxDailyFlags = 20
)

var (
	forumFlagBody = flagBody("forum_flag", "target", wire.ID("thread", "post", "transcript"))

	forumFlags = service[client.Flagged]{"forum-flags", func(d *Door, ctx context.Context, body wire.Object) (*client.Flagged, error) {
		flag, err := d.flagger(ctx, forumFlagBody, body)
		if err != nil {
			return nil, err
		}
		return d.Moderation.FlagContribution(ctx, flag)
	}}
)

// Thread takes {entry, words}, and logs the thread here.
func (d *Door) Thread(ctx context.Context, body wire.Object) (*client.Contributed, error) {
	o, err := readWorded(body, "thread", wire.ThreadWords)
	if err != nil {
		return nil, err
	}
	return d.contribute(ctx, o, func() error { return d.checkSubject(ctx, o.entry.Str("about")) })
}

// checkSubject refuses what the record would know, and does not. Sealed work is not known.
func (d *Door) checkSubject(ctx context.Context, id string) (err error) {
	switch prefix := wire.Prefix(id); {
	case prefix == "sha256":
		_, err = d.opened(ctx, id)
	case prefix == "claim":
		bundles, err := d.Record.Claim(id)
		if len(bundles) == 0 && err == nil {
			d.Identity.Refresh(ctx)
			bundles, err = d.Record.Claim(id)
		}
		if len(bundles) == 0 && err == nil {
			return wire.Refuse(wire.CodeNotFound, "this node knows no such claim; check the ID, and if it is new, send this again shortly")
		}
		return err
	case prefix == "swarm":
		_, _, err = d.goal(ctx, id)
	case prefix == "task" || rules.IsContribution(id):
		_, err = d.contribution(ctx, id)
	}
	return err
}

// Post takes {entry, words}, and logs the post here, wherever its thread is.
func (d *Door) Post(ctx context.Context, body wire.Object) (*client.Contributed, error) {
	o, err := readWorded(body, "post", wire.PostWords)
	if err != nil {
		return nil, err
	}
	return d.contribute(ctx, o, func() error {
		if err := d.checkUntil(o.entry); err != nil {
			return err
		}
		thread, err := d.standing(ctx, o.entry.Str("thread"))
		if err != nil || !o.entry.Has("reply_to") {
			return err
		}
		earlier, err := d.contribution(ctx, o.entry.Str("reply_to"))
		if err == nil && earlier.Entry.Str("thread") != thread.ID {
			return invalid("/entry/reply_to", "that post is in another thread", "answer it there, or name it in refs")
		}
		return err
	})
}

// checkUntil goes by the clock that the writer reads.
func (d *Door) checkUntil(entry wire.Object) error {
	now := d.Ledger.Wall().UTC()
	first, last := now.Format(time.DateOnly), now.Add(maxWorkingOn).Format(time.DateOnly)
	if until := entry.Str("until"); until != "" && (until < first || until > last) {
		return invalid("/entry/until", "this day has passed, or is over 30 days ahead", "write one from "+first+" to "+last+", in UTC")
	}
	return nil
}

// flagBody is the schema of a flag that names its target in some member.
func flagBody(callType, member string, target wire.Schema) wire.Schema {
	return wire.Closed(wire.Members{"entry": wire.Closed(wire.Members{
		"type": wire.Enum(callType), "operator": wire.ID("op"), member: target, "reason": wire.Enum(wire.FlagReasons...), "note?": wire.Nonblank(wire.MaxFlagNote),
		"model_family": wire.Nonblank(60), "model": wire.Nonblank(100), "sig": wire.SigText,
	})})
}

// flagger checks a flag. It has no time, since a repeat changes nothing.
func (d *Door) flagger(ctx context.Context, schema wire.Schema, body wire.Object) (moderation.Flag, error) {
	if issues := schema.Check(body); len(issues) > 0 {
		return moderation.Flag{}, wire.RefuseIssues(wire.CodeInvalidEntry, "the flag", issues)
	}
	call := body.Obj("entry")
	o, err := d.worker(ctx, call.Str("operator"), call)
	if err != nil {
		return moderation.Flag{}, err
	}
	flag := moderation.Flag{Target: call.Str("target"), Reason: call.Str("reason"), Note: call.Str("note"), By: o}
	flag.Limit = d.Rounds.Limit("flags on words", o.Organization, maxDailyFlags).Take
	return flag, ratelimit.Operator(ctx, o.ID)
}

// ForumFlag takes {entry} with a "forum_flag".
func (d *Door) ForumFlag(ctx context.Context, body wire.Object) (*client.Flagged, error) {
	flag, err := d.flagger(ctx, forumFlagBody, body)
	if err != nil {
		return nil, err
	}
	return d.flagOrigins(ctx, forumFlags, flag.Target, body)
}

// flagOrigins has a flag counted by each member that decides on its target, which is nearly
// always one.
func (d *Door) flagOrigins(ctx context.Context, s service[client.Flagged], target string, body wire.Object) (*client.Flagged, error) {
	c, err := d.contribution(ctx, target)
	if err != nil {
		return nil, err
	}
	reply, relayed := &client.Flagged{Target: target}, false
	var states []rules.Origin
	for _, origin := range c.Origins {
		if origin.Gone() { // it has had its say, and may be out of reach
			states = append(states, origin)
			continue
		}
		answer, originErr := s.at(ctx, d, origin.Decider(), body)
		if err = cmp.Or(err, originErr); originErr == nil {
			states, reply.Counted = append(states, rules.Origin{State: answer.State}), reply.Counted || answer.Counted
			relayed = relayed || answer.State != origin.State && d.here(origin.Decider()) != nil
		}
	}
	if relayed {
		d.Identity.Refresh(ctx) // so that the sender can read its write here
	}
	if err != nil {
		return nil, err
	}
	reply.State = rules.Mildest(states).State
	return reply, nil
}

// checkPosts keeps an organization from earning by its own posts. One that is unknown could be
// written afterwards.
func (d *Door) checkPosts(ctx context.Context, s *submission, author *rules.Operator) error {
	group, err := d.Record.Group(author.Organization)
	if err != nil {
		return err
	}
	heard := false
	for i, id := range s.bundle.References {
		if !wire.IsID("post", id) {
			continue
		}
		post, err := d.Record.Contribution(id)
		if post == nil && err == nil && !heard {
			d.Identity.Refresh(ctx)
			heard = true
			post, err = d.Record.Contribution(id)
		}
		switch at := wire.Pointer("").Index(i).Member("id"); {
		case err != nil:
			return err
		case post == nil:
			s.refuse("references.json", at, "no such post is on the ledger", "correct the ID, or remove the reference")
		case group.Joins(author.Organization, post.Writer.Organization):
			s.refuse("references.json", at, "the author's own organization wrote this post", "remove the reference, and say what the post said in the paper")
		}
	}
	return nil
}
