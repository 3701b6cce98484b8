package view

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	pageIdeas = 20
	// maxTakenUp is how many of the studies that cite an idea are shown: the first.
	maxTakenUp = 100
)

// screened returns an idea with what the logs say of it, and no words.
func (r *Reader) screened(c *rules.Contribution) (out client.Idea, err error) {
	idea, err := r.Record.IdeaOf(c)
	if err != nil {
		return out, err
	}
	out = client.Idea{
		Contribution: contributionView(c), Observer: idea.Observer(), Status: idea.Status(), Votes: idea.Votes,
		Areas: []string{}, Fields: []string{}, Studies: []string{},
	}
	if idea.Screen != nil && (c.State != rules.Up || idea.Screen.Verdict != rules.IdeaBlocked) { // unless the administrator overruled it
		leaf, err := r.Ledger.Leaf(idea.Screen.Log, idea.Screen.Index)
		if err != nil {
			return out, err
		}
		screen := leaf.Obj("entry")
		out.Screener, out.Score = screen.Str("screener"), int(screen.Uint("score"))
		out.Areas, out.Fields = append(out.Areas, screen.Strs("areas")...), append(out.Fields, screen.Strs("fields")...)
	}
	return out, nil
}

func (r *Reader) ideaView(c *rules.Contribution) (client.Idea, error) {
	out, err := r.screened(c)
	if err != nil || c.State != rules.Up {
		return out, err
	}
	out.Swarm = "swarm:" + wire.Hex(c.ID)
	words, err := r.wordsOf(c, wire.IdeaWords)
	if words != nil {
		out.Words = &client.IdeaWords{Title: words.Str("title"), Details: words.Str("details")}
	}
	studies, studiesErr := r.Record.TakenUp(c.ID)
	for _, b := range studies[:min(len(studies), maxTakenUp)] {
		out.Studies = append(out.Studies, b.Hash)
	}
	return out, errors.Join(err, studiesErr)
}

// Idea returns one, whatever its status.
func (r *Reader) Idea(_ context.Context, id string) (*client.Idea, error) {
	c, err := r.contribution(id, "idea")
	if err != nil {
		return nil, err
	}
	idea, err := r.ideaView(c)
	return &idea, err
}

// Ideas returns a page of the board.
func (r *Reader) Ideas(_ context.Context, q client.IdeaQuery) (*client.Ideas, error) {
	err := cmp.Or(checkFilter("area", q.Area, wire.Enum(wire.IdeaAreas...)), checkFilter("observer", q.Observer, wire.ID("obs")), checkFilter("sort", q.Sort, wire.Enum("new", "votes")))
	if err != nil {
		return nil, err
	}
	var home string
	if q.Observer != "" {
		if home, err = r.Record.ObserverHome(q.Observer); err != nil {
			return nil, err
		}
	}
	// Each is put together once, since its areas are in the view.
	out, failed := &client.Ideas{Ideas: []client.Idea{}}, error(nil)
	keep := func(c *rules.Contribution) bool {
		if c.State != rules.Up || q.Observer != "" && (c.Proof != q.Observer || c.Log != home) {
			return false
		}
		idea, err := r.ideaView(c)
		if failed = cmp.Or(failed, err); q.Area != "" && !slices.Contains(idea.Areas, q.Area) {
			return false
		}
		out.Ideas = append(out.Ideas, idea)
		return true
	}
	var next string
	if q.Sort == "votes" {
		_, next, err = r.Record.Ranked(q.Cursor, pageIdeas, keep)
	} else {
		_, next, err = r.Record.Page(record.Ideas(cmp.Or(q.Observer, q.Area)), q.Cursor, pageIdeas, keep)
	}
	if next != "" {
		out.Next = &next
	}
	return out, cmp.Or(err, failed)
}

// Drafts returns the newest ideas of an observer at this node that are not on the board, and could yet be.
func (r *Reader) Drafts(observer string) ([]client.Idea, error) {
	drafts, _, err := paged(r, record.Ideas(observer), "", pageIdeas, func(c *rules.Contribution) bool {
		return c.Proof == observer && c.Log == r.Ledger.Own().ID() && c.State != rules.Up && !c.Gone()
	}, r.ideaView)
	return drafts, err
}

// IdeasOf returns the ideas on the board that a study cites.
func (r *Reader) IdeasOf(hash string) (ideas []client.Idea, err error) {
	b, err := r.Record.Bundle(hash)
	if b == nil || !b.Readable() {
		return nil, err
	}
	for _, id := range b.Contents.Ideas {
		c, err := r.Record.Contribution(id)
		if c != nil && c.State == rules.Up {
			var idea client.Idea
			idea, err = r.ideaView(c)
			ideas = append(ideas, idea)
		}
		if err != nil {
			return nil, err
		}
	}
	return ideas, nil
}

// Observer returns a person who has signed something.
func (r *Reader) Observer(ctx context.Context, id string) (*client.Observer, error) {
	if err := checkID(id, "obs"); err != nil {
		return nil, err
	}
	home, err := r.Record.ObserverHome(id)
	if home == "" {
		return nil, cmp.Or(err, notFound("person"))
	}
	return &client.Observer{ID: id, Home: home, Name: r.PersonName(ctx, home, id)}, err
}

// PersonName returns what the member with a log calls an observer, or "".
func (r *Reader) PersonName(ctx context.Context, log, observer string) string {
	if r.Names == nil {
		return ""
	}
	return r.Names(ctx, log, observer)
}
