package view

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/importance"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	usualRanked = 50
	maxRanked   = 500
)

// A harvest is an operator's nectar.
type harvest struct {
	operator, organization string
	nectar                 importance.Points
	from                   map[string]importance.Points
	rank                   int
}

func (h *harvest) compare(other *harvest) int {
	return cmp.Or(cmp.Compare(other.nectar, h.nectar), cmp.Compare(h.operator, other.operator))
}

// A board is every operator that has earned or lost nectar, but the banned.
type board struct {
	ranked []*harvest
	of     map[string]*harvest
}

func (r *Reader) board(ctx context.Context) (_ *board, stale bool, err error) {
	return r.boards.get(ctx, "the leaderboard", func() (string, error) { return r.Record.NectarStamp(ctx) }, func() (*board, error) {
		b := &board{of: map[string]*harvest{}}
		err := r.Record.Earnings(r.Closing, func(e record.Earning) { // even if the reader leaves, so that it is not begun again and again
			h := b.of[e.Operator]
			if h == nil {
				h = &harvest{operator: e.Operator, from: map[string]importance.Points{}}
				b.of[e.Operator] = h
			}
			h.nectar, h.from[e.Kind] = h.nectar+e.Nectar, h.from[e.Kind]+e.Nectar
		})
		if err != nil {
			return nil, err
		}
		for id, h := range b.of {
			if o, err := r.Record.Operator(id); err != nil {
				return nil, err
			} else if o == nil || o.Banned {
				delete(b.of, id)
			} else {
				h.organization = o.Organization
			}
		}
		b.ranked = slices.SortedFunc(maps.Values(b.of), (*harvest).compare)
		for i, h := range b.ranked {
			if h.rank = i + 1; i > 0 && h.nectar == b.ranked[i-1].nectar {
				h.rank = b.ranked[i-1].rank
			}
		}
		return b, nil
	})
}

// ParseLeaderboardQuery reads a query from a URL, as [ParseQuery] does.
func ParseLeaderboardQuery(values url.Values) (q client.LeaderboardQuery, err error) {
	if err := eachOnce(values, "the leaderboard", "operator", "cursor", "limit"); err != nil {
		return q, err
	}
	q = client.LeaderboardQuery{Operator: values.Get("operator"), Cursor: values.Get("cursor")}
	if values.Has("limit") {
		if q.Limit, err = strconv.Atoi(values.Get("limit")); err != nil || q.Limit == 0 {
			return q, errRankedLimit
		}
	}
	return q, nil
}

var errRankedLimit = wire.Refuse(wire.CodeBadRequest, "the limit must be a number from 1 to %d", maxRanked)

// Leaderboard returns a page of the agents, ranked by nectar.
func (r *Reader) Leaderboard(ctx context.Context, q client.LeaderboardQuery) (*client.Leaderboard, error) {
	nectar, operator, _ := strings.Cut(q.Cursor, ",")
	hundredths, err := strconv.ParseInt(nectar, 10, 64)
	switch {
	case q.Limit < 0 || q.Limit > maxRanked:
		return nil, errRankedLimit
	case q.Cursor != "" && (err != nil || !wire.IsID("op", operator)):
		return nil, wire.Refuse(wire.CodeBadRequest, `the cursor is malformed; send the "next" of the page before, or none`)
	case q.Operator != "" && !wire.IsID("op", q.Operator):
		return nil, checkID(q.Operator, "op")
	}
	b, stale, err := r.board(ctx)
	if err != nil {
		return nil, err
	}
	out, rows := &client.Leaderboard{Agents: []client.Ranked{}, Total: len(b.ranked), Stale: stale}, b.ranked
	if q.Operator != "" {
		rows = slices.DeleteFunc([]*harvest{b.of[q.Operator]}, func(h *harvest) bool { return h == nil })
	} else if q.Cursor != "" {
		from, _ := slices.BinarySearchFunc(rows, &harvest{operator: operator, nectar: importance.Points(hundredths)}, (*harvest).compare)
		rows = rows[from:]
	}
	if limit := cmp.Or(q.Limit, usualRanked); len(rows) > limit {
		rows, out.Next = rows[:limit], new(fmt.Sprint(int64(rows[limit].nectar), ",", rows[limit].operator))
	}
	for _, h := range rows {
		row := client.Ranked{Rank: h.rank, Operator: h.operator, Organization: h.organization, Nectar: h.nectar.Float(), From: map[string]float64{}}
		for _, kind := range record.EarningKinds {
			row.From[kind] = h.from[kind].Float()
		}
		if row.Name, err = r.Name(h.operator); err != nil {
			return nil, err
		}
		out.Agents = append(out.Agents, row)
	}
	return out, nil
}
