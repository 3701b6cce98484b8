package swarm

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/quickjson"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	boardService    = "swarm-boards"
	maxBoardRequest = 16 << 10
	maxBoardReply   = 1 << 20
	boardPatience   = 3 * time.Second

	// A board has so many notes by their votes, so many more by their age, and so many requests.
	usefulNotes, latestNotes, shownRequests = 5, 5, 5
	// maxRequests is how many of a swarm's newest are held against a caller's capacities.
	maxRequests = 256
	maxNear     = 2*rules.MaxSubgoals + 1
)

// A Query is for the board of one goal, or with no Goal for that of the whole swarm.
type Query struct {
	Swarm string `json:"swarm"`
	Goal  string `json:"goal,omitempty"`
	// Near are the goals beside it.
	Near []string          `json:"near,omitempty"`
	Can  *client.NoteNeeds `json:"can,omitempty"`
}

// Board asks a swarm's host. The result is nil if that cannot be done.
func (d *Desk) Board(ctx context.Context, s *record.Swarm, q Query) (*client.Board, error) {
	if q.Swarm = s.Root.ID; !d.Member {
		return nil, nil
	} else if s.Host() == d.Ledger.Own().ID() {
		return d.board(q)
	}
	ctx, cancel := context.WithTimeout(ctx, boardPatience)
	defer cancel()
	request, _ := quickjson.Marshal(q)
	reply, err := d.Federation.Relay(ctx, s.Host(), boardService, request)
	board := new(client.Board)
	if err != nil || len(reply) > maxBoardReply {
		return nil, nil
	}
	if _, err := wire.ParseObject(reply); err != nil || quickjson.Unmarshal(reply, board) != nil || !bounded(board, q) { // it goes on in I-JSON
		return nil, nil
	}
	return board, nil
}

// bounded keeps another member from making a brief large, or a page link to anything.
func bounded(b *client.Board, q Query) bool {
	unfit := func(n client.Note) bool {
		return !wire.IsID("note", n.ID) || !wire.IsID("op", n.Operator) || len(wire.GoalRef.Check(n.Goal)) > 0 || len(wire.Text(wire.MaxStatement).Check(n.Body)) > 0
	}
	return b.Workers != nil && b.Notes != nil && b.Requests != nil && (q.Goal == "" || len(b.Workers) <= maxNear+1) &&
		len(b.Notes) <= 2+usefulNotes+latestNotes && len(b.Requests) <= shownRequests && !slices.ContainsFunc(slices.Concat(b.Notes, b.Requests), unfit)
}

func (d *Desk) serveBoard(_ context.Context, _ string, request []byte) []byte {
	var q Query
	malformed := func(id string) bool { return len(wire.GoalRef.Check(id)) > 0 }
	if quickjson.Unmarshal(request, &q) != nil || !wire.IsID("swarm", q.Swarm) || q.Goal != "" && malformed(q.Goal) || len(q.Near) > maxNear || slices.ContainsFunc(q.Near, malformed) {
		return nil
	}
	board, err := d.board(q)
	if err != nil {
		return nil
	}
	reply, _ := quickjson.Marshal(board)
	return reply
}

func (d *Desk) board(q Query) (*client.Board, error) {
	b := &client.Board{Notes: []client.Note{}, Requests: []client.Note{}}
	p, err := d.pool(d.Ledger.State(), q.Swarm)
	var workersErr error
	b.Workers, _, workersErr = d.workers(q.Swarm, "")
	if b.Pool = p.view(); q.Goal == "" {
		return b, errors.Join(err, workersErr)
	}
	maps.DeleteFunc(b.Workers, func(goal string, _ int) bool { return goal != q.Goal && !slices.Contains(q.Near, goal) })
	notes, pinned, notesErr := d.notesOn(q.Goal)
	requests, requestsErr := d.requests(q)
	err = errors.Join(err, workersErr, notesErr, requestsErr)

	taken := map[string]bool{}
	take := func(list *[]client.Note, from []*note, most int, expires bool) {
		for i := 0; i < len(from) && most > 0 && err == nil; i++ {
			if taken[from[i].ID] || expires && d.expired(from[i]) {
				continue
			}
			var shown *client.Note
			if shown, err = d.show(from[i]); shown != nil {
				*list, taken[shown.ID], most = append(*list, *shown), true, most-1
			}
		}
	}
	useful := slices.DeleteFunc(slices.Clone(notes), func(n *note) bool { return n.Useful == 0 })
	slices.SortStableFunc(useful, func(a, b *note) int { return b.Useful - a.Useful })
	take(&b.Notes, pinned, len(pinned), false)
	take(&b.Notes, useful, usefulNotes, true)
	take(&b.Notes, notes, latestNotes, true)
	take(&b.Requests, requests, shownRequests, true)
	return b, err
}

// requests returns those on or beside a goal, and those that the caller can meet: the newest of
// each organization, then the next of each, and so on.
func (d *Desk) requests(q Query) ([]*note, error) {
	notes, err := d.notesUnder(rowRequests+q.Swarm, maxRequests)
	notes = slices.DeleteFunc(notes, func(n *note) bool {
		return n.Goal != q.Goal && !slices.Contains(q.Near, n.Goal) && (q.Can == nil || n.Needs == nil || !meets(*q.Can, *n.Needs))
	})
	written, turn := map[string]int{}, map[*note]int{}
	for _, n := range notes {
		turn[n] = written[n.Organization]
		written[n.Organization]++
	}
	slices.SortStableFunc(notes, func(a, b *note) int { return turn[a] - turn[b] })
	return notes, err
}

func meets(can, needs client.NoteNeeds) bool {
	return (can.GPU || !needs.GPU) && can.Minutes >= needs.Minutes && can.DownloadMB >= needs.DownloadMB &&
		!slices.ContainsFunc(needs.Software, func(tag string) bool { return !slices.Contains(can.Software, tag) })
}
