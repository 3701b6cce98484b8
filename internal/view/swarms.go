package view

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/swarm"
	"github.com/sjnode/sjnode/internal/wire"
)

// These bound a brief, with the limits of a tree.
const (
	headCharacters    = 300
	briefProofs       = 8
	briefChecks       = 8
	briefDeadEnds     = 8
	deadEndCharacters = 2000
)

func cut(text string, most int) (string, bool) {
	for i := range text {
		if most--; most < 0 {
			return strings.TrimRightFunc(text[:i], wire.IsSpace) + "…", true
		}
	}
	return text, false
}

// swarm returns a goal, and the swarm that has it.
func (r *Reader) swarm(id string) (*record.Swarm, *rules.Goal, error) {
	if len(wire.GoalRef.Check(id)) > 0 {
		return nil, nil, wire.Refuse(wire.CodeBadRequest, `the ID is malformed; write "goal:" or "swarm:", and 64 lowercase hex digits`)
	}
	s, g, err := r.Record.Swarm(id)
	if g == nil && err == nil {
		err = notFound(wire.Prefix(id))
	}
	return s, g, err
}

func statedView(g *rules.Goal) client.Contribution {
	c := contributionView(g.Stated)
	c.ID = g.ID
	return c
}

func (r *Reader) swarmHead(s *record.Swarm) (head client.SwarmHead, err error) {
	entry := s.Root.Stated.Entry
	head = client.SwarmHead{Contribution: statedView(s.Root), Host: s.Host(), Fields: append([]string{}, entry.Strs("fields")...), Needs: s.Root.Needs}
	if s.Root.Stated.Type == "idea" {
		idea, err := r.screened(s.Root.Stated)
		if err != nil {
			return head, err
		}
		head.Idea, head.Fields = idea.ID, idea.Fields
	}
	if formal := entry.Obj("formal"); formal != nil {
		head.Formal = &client.Formal{Checker: formal.Str("checker"), Toolchain: formal.Str("toolchain"), Mathlib: formal.Str("mathlib")}
	}
	if err = s.Read(s.Root); err == nil {
		head.Status = s.Root.Status
		head.Words, err = r.Words.Goal(s.Root)
	}
	return head, err
}

// goalHeads takes goals that have been read.
func (r *Reader) goalHeads(goals []*rules.Goal) ([]client.GoalHead, error) {
	heads := make([]client.GoalHead, len(goals))
	for i, g := range goals {
		words, err := r.Words.Goal(g)
		if err != nil {
			return nil, err
		}
		if heads[i] = (client.GoalHead{ID: g.ID, Status: g.Status, State: g.Stated.State}); g.Parent != nil {
			heads[i].Parent = g.Parent.ID
		}
		if words != nil {
			heads[i].Statement, _ = cut(words.Statement, headCharacters)
		}
		if g.Proof != nil {
			heads[i].Assumes = g.Proof.Assumes
		}
	}
	return heads, nil
}

// Swarms returns a page of those that are up, newest first: all of them, or those in a field.
func (r *Reader) Swarms(_ context.Context, q client.SwarmQuery) (out *client.Swarms, err error) {
	if err := checkFilter("field", q.Field, wire.Tag); err != nil {
		return nil, err
	}
	out = new(client.Swarms)
	out.Swarms, out.Next, err = paged(r, record.Swarms(q.Field), q.Cursor, pageThreads, isUp, func(c *rules.Contribution) (client.SwarmHead, error) {
		s, _, err := r.swarm("swarm:" + wire.Hex(c.ID)) // which may be an idea's
		if err != nil {
			return client.SwarmHead{}, err
		}
		return r.swarmHead(s)
	})
	return out, err
}

func isUp(c *rules.Contribution) bool { return c.State == rules.Up }

// Swarm returns a swarm with its whole tree.
func (r *Reader) Swarm(ctx context.Context, id string) (*client.Swarm, error) {
	if err := checkID(id, "swarm"); err != nil {
		return nil, err
	}
	s, _, err := r.swarm(id)
	if err == nil {
		err = r.whole(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	out := &client.Swarm{Shares: []client.Share{}, Backers: []client.Backer{}}
	for _, share := range s.Shares() {
		out.Shares = append(out.Shares, client.Share{Operator: share.Operator, Share: float64(share.Parts) / rules.WholeShare})
	}
	backers, err := s.Backers()
	for _, item := range backers {
		backer, _ := item.(wire.Object)
		out.Backers = append(out.Backers, client.Backer{Observer: backer.Str("observer"), Credits: int64(backer.Uint("credits"))})
	}
	goals := slices.Clone(s.Goals)
	slices.SortStableFunc(goals, func(a, b *rules.Goal) int { return len(a.Path()) - len(b.Path()) })
	var errs [4]error
	out.SwarmHead, errs[0] = r.swarmHead(s)
	out.Goals, errs[1] = r.goalHeads(goals)
	out.Protocol, errs[2] = r.protocol(s)
	out.Board, errs[3] = r.Desk.Board(ctx, s, swarm.Query{})
	return out, errors.Join(append(errs[:], err)...)
}

// whole reads all of a swarm, in turn with the searches, since a large one costs as much.
func (r *Reader) whole(ctx context.Context, s *record.Swarm) error {
	done, err := r.searches.turn(ctx)
	if err != nil {
		return err
	}
	defer done()
	return s.Whole()
}

func (r *Reader) protocol(s *record.Swarm) (*client.Post, error) {
	id, err := s.Protocol()
	if id == "" {
		return nil, err
	}
	c, err := r.Record.Contribution(id)
	if c == nil || c.Gone() {
		return nil, err
	}
	post, err := r.postView(c)
	return &post, err
}
