package web

import (
	"cmp"
	"fmt"
	"net/url"

	"github.com/sjnode/sjnode/client"
)

type swarmsPage struct {
	*client.Swarms
	Field, Older string
}

func (v *visit) swarms() (any, error) {
	query := v.request.URL.Query()
	swarms, err := v.reader.Swarms(v.request.Context(), client.SwarmQuery{Field: query.Get("field"), Cursor: query.Get("cursor")})
	p := swarmsPage{Swarms: swarms, Field: query.Get("field")}
	if err == nil && swarms.Next != nil {
		p.Older = withQuery("/swarms", url.Values{"field": {p.Field}, "cursor": {*swarms.Next}})
	}
	return p, err
}

type swarmPage struct {
	*client.Swarm
	Tree goalTree
}

func (v *visit) swarm() (any, error) {
	s, err := v.reader.Swarm(v.request.Context(), v.request.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return swarmPage{s, drawTree(s.Goals)}, nil
}

func (v *visit) goal() (any, error) {
	return v.reader.Goal(v.request.Context(), v.request.PathValue("id"), client.GoalQuery{})
}

func (v *visit) goalProof() (any, error) {
	return v.reader.GoalProof(v.request.Context(), v.request.PathValue("id"))
}

func (v *visit) deadEnd() (any, error) {
	return v.reader.DeadEnd(v.request.Context(), v.request.PathValue("id"))
}

// A goalTree has the root at its top left, and each goal's parts to its right, so that it grows downward.
type goalTree struct {
	Width, Height int
	Boxes         []goalBox
	Branches      []string
}

type goalBox struct {
	client.GoalHead
	X, Y  int
	Lines []string
}

// drawTree takes the root first.
func drawTree(goals []client.GoalHead) (t goalTree) {
	beneath := map[string][]client.GoalHead{}
	for _, g := range goals[1:] {
		beneath[g.Parent] = append(beneath[g.Parent], g)
	}
	var place func(g client.GoalHead, x int)
	place = func(g client.GoalHead, x int) {
		y := t.Height + 2
		t.Boxes, t.Width = append(t.Boxes, goalBox{g, x, y, wrap(cmp.Or(g.Statement, short(g.ID)))}), max(t.Width, x+boxWidth+2)
		for _, part := range beneath[g.ID] {
			t.Branches = append(t.Branches, fmt.Sprintf("M%d %dh%dV%dh%d", x+boxWidth, y+boxHeight/2, gapY/2, t.Height+2+boxHeight/2, gapY/2))
			place(part, x+boxWidth+gapY)
		}
		if len(beneath[g.ID]) == 0 {
			t.Height += boxHeight + gapX
		}
	}
	place(goals[0], 2)
	return t
}
