package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/clip"
	"github.com/sjnode/sjnode/internal/view"
)

const (
	graphColumns = 4
	graphDepth   = 3 // rows beneath the claim

	boxWidth, boxHeight, gapX, gapY = 204, 88, 16, 44
	boxLines, boxLetters            = 3, 28
)

// A graph has the claims that rest on one above it, and those that it rests on below.
type graph struct {
	Width, Height int
	Boxes         []box
	Arrows        []string
	// Direct is what the claim itself rests on, of which only some may be drawn.
	Direct []string
	More   bool
}

type box struct {
	view.Brief
	X, Y        int
	Lines       []string
	Label, Tone string
	Self        bool
}

// graph returns nil for a claim that stands alone.
func (v *visit) graph(claim view.Brief) (*graph, error) {
	above, err := v.reader.Search(v.request.Context(), client.SearchQuery{DependsOn: []string{claim.ID}, Limit: graphColumns})
	if err != nil {
		return nil, err
	}
	g := &graph{More: above.Before != nil && len(above.Claims) == graphColumns, Direct: first(maxListed, claim.DependsOn)}
	rows, seen := [][]view.Brief{{claim}}, map[string]bool{claim.ID: true}
	for {
		var ids []string
		for _, b := range rows[len(rows)-1] {
			for _, id := range b.DependsOn {
				if !seen[id] && (len(ids) == graphColumns || len(rows) > graphDepth) {
					g.More = true
				} else if !seen[id] {
					seen[id], ids = true, append(ids, id)
				}
			}
		}
		if len(ids) == 0 {
			break
		}
		row, err := v.reader.Briefs(ids...)
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	var top []view.Brief
	for _, c := range above.Claims {
		top = append(top, view.Brief{ID: c.ID, Statuses: c.Statuses, DependsOn: []string{claim.ID}, Claim: map[string]any{"statement": c.Statement}})
	}
	if len(top) > 0 {
		rows = slices.Insert(rows, 0, top)
	}
	if len(rows) == 1 {
		return nil, nil
	}
	g.place(rows, claim.ID)
	return g, nil
}

func (g *graph) place(rows [][]view.Brief, self string) {
	for _, row := range rows {
		g.Width = max(g.Width, len(row)*(boxWidth+gapX)+gapX)
	}
	g.Height = len(rows)*(boxHeight+gapY) - gapY + 4
	for y, row := range rows {
		for x, b := range row {
			statuses := standing(b.Statuses)
			if len(statuses) == 0 {
				statuses = []string{"not on the record"}
			}
			g.Boxes = append(g.Boxes, box{
				Brief: b, Self: b.ID == self, Lines: wrap(cmp.Or(b.Claim.Str("statement"), short(b.ID))),
				Label: clip.After(words(strings.Join(statuses, ", ")), boxLetters), Tone: tone(statuses[len(statuses)-1]),
				X: (g.Width-len(row)*(boxWidth+gapX)+gapX)/2 + x*(boxWidth+gapX), Y: 2 + y*(boxHeight+gapY),
			})
		}
	}
	for _, from := range g.Boxes {
		for _, to := range g.Boxes {
			if !slices.Contains(from.DependsOn, to.ID) {
				continue
			}
			x1, y1, x2, y2, bend := from.X+boxWidth/2, from.Y+boxHeight, to.X+boxWidth/2, to.Y-3, -gapY*2/3
			if to.Y <= from.Y { // it comes up from beneath
				y2, bend = to.Y+boxHeight+3, gapY*2/3
			}
			g.Arrows = append(g.Arrows, fmt.Sprintf("M%d %dC%d %d %d %d %d %d", x1, y1, x1, y1+gapY*2/3, x2, y2+bend, x2, y2))
		}
	}
}

// wrap breaks a statement into a box's lines, which SVG does not do.
func wrap(text string) (lines []string) {
	rest := []rune(strings.Join(strings.Fields(clip.After(text, 4*boxLetters)), " "))
	for len(rest) > 0 && len(lines) < boxLines {
		end, space := 0, 0
		for room := boxLetters; end < len(rest) && room > 0; end, room = end+1, room-1 {
			if rest[end] == ' ' {
				space = end
			} else if width.LookupRune(rest[end]).Kind() == width.EastAsianWide {
				room--
			}
		}
		if end < len(rest) && rest[end] != ' ' && space > 0 {
			end = space
		}
		lines, rest = append(lines, strings.TrimSpace(string(rest[:end]))), rest[end:]
	}
	if len(rest) > 0 {
		lines[boxLines-1] += "…"
	}
	return lines
}
