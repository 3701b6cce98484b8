package swarm

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A backing is an operator's support for one post.
type backing struct {
	Post   string
	Called time.Time
}

// Back takes a "swarm_protocol" whose post is in a thread about the swarm. If that gives the swarm
// another protocol, it logs so.
func (d *Desk) Back(ctx context.Context, s *record.Swarm, call Call) (reply *client.Backing, err error) {
	err = d.locks.With(ctx, s.Root.ID, func() error {
		operators, backings, err := scan[backing](d.Ledger.State(), rowBacking+s.Root.ID, "", maxAgents)
		if err := errors.Join(err, d.Record.CatchUp(ctx, d.Ledger.Own())); err != nil {
			return err
		}
		mine, at := backing{call.Str("post"), call.signed()}, slices.Index(operators, call.By.ID)
		replay := at >= 0 && !mine.Called.After(backings[at].Called)
		switch {
		case replay:
			mine = backings[at]
		case at >= 0:
			backings[at] = mine
		case len(operators) >= maxAgents:
			return wire.Refuse(wire.CodeConflict, "%d operators back this swarm's protocols, which is the limit", maxAgents)
		default:
			operators, backings = append(operators, call.By.ID), append(backings, mine)
		}
		support, err := d.support(operators, backings)
		current, currentErr := s.Protocol()
		reply = &client.Backing{Post: mine.Post, Organizations: support[mine.Post], Protocol: current}
		if err := errors.Join(err, currentErr); err != nil || replay {
			return err
		}
		for _, post := range slices.Sorted(maps.Keys(support)) {
			if support[post] >= rules.Quorum && support[post] > support[reply.Protocol] {
				reply.Protocol = post
			}
		}
		return cmp.Or(d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
			kv.SetJSON(tx, rowBacking+s.Root.ID+call.By.ID, mine)
			if err := call.Limit(tx); err != nil || reply.Protocol == current {
				return err
			}
			if err := tx.CrossLog(); err != nil { // the post may be on another log
				return err
			}
			_, err := tx.Append(wire.Object{"type": "x_swarm_protocol", "swarm": s.Root.ID, "post": reply.Protocol}, nil)
			return err
		}), d.Record.CatchUp(ctx, d.Ledger.Own()))
	})
	if err != nil {
		return nil, err
	}
	return reply, nil
}

// support counts, for each post that is up, the groups but its writer's that back it.
func (d *Desk) support(operators []string, backings []backing) (map[string]int, error) {
	support, posts, counted := map[string]int{}, map[string]*rules.Contribution{}, map[[2]string]bool{}
	groups := d.groups()
	for i, b := range backings {
		o, err := d.Record.Operator(operators[i])
		if _, known := posts[b.Post]; !known && err == nil {
			posts[b.Post], err = d.Record.Contribution(b.Post)
		}
		if err != nil {
			return nil, err
		}
		post := posts[b.Post]
		if o == nil || o.Banned || post == nil || post.State != rules.Up {
			continue
		}
		if group := groups.of(o.Organization); group != groups.of(post.Writer.Organization) && !counted[[2]string{b.Post, group}] {
			support[b.Post]++
			counted[[2]string{b.Post, group}] = true
		}
	}
	return support, groups.err
}
