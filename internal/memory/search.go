package memory

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/url"
	"slices"
	"unicode/utf8"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxQuery, maxOffset = 200, 1000
	usualResults        = 10
)

// Results are the best first.
type Results struct {
	Items      []Listing `json:"items"`
	Match      string    `json:"match" enum:"all,any" doc:"Whether these have all of the words or, since none does, any"`
	NextOffset *int      `json:"next_offset"`
	Notice     string    `json:"notice"`
}

type hit struct {
	id    string
	score float64
	all   bool
}

// Search finds current revisions, and if asked candidates, by their words.
func (d *Desk) Search(ctx context.Context, query url.Values) (*Results, error) {
	limit, limitErr := number(query, "limit", 1, usualResults, maxPage)
	offset, offsetErr := number(query, "offset", 0, 0, maxOffset)
	candidates, includeErr := withCandidates(query)
	q := query.Get("q")
	if err := cmp.Or(limitErr, offsetErr, includeErr); err != nil {
		return nil, err
	} else if q == "" || utf8.RuneCountInString(q) > maxQuery || !utf8.ValidString(q) {
		return nil, badParameter("query", "q", "write 1 to 200 characters of UTF-8")
	}
	leave, err := d.admit(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	var hits []hit
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := d.indexed(waiting, func(x *index) { hits = x.find(q, candidates) }); errors.Is(err, context.DeadlineExceeded) {
		return nil, wire.Refuse(wire.CodeUnavailable, "this node is still reading its index; try again shortly, or use another member").After(5)
	} else if err != nil {
		return nil, err
	}
	// Even "match" goes by what can be shown, or it would tell which words a withheld text had.
	r, results, seen := d.reading(), &Results{Items: []Listing{}, Match: "any", Notice: noticeFor(candidates)}, 0
	for _, h := range hits {
		if results.Match == "all" && !h.all {
			break
		}
		var listing *Listing
		m, err := d.Record.MemoryItem(h.id)
		if m != nil {
			listing, err = r.listing(m)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if listing == nil || !listing.IsCurrentPublished && (!candidates || listing.ReviewState != rules.MemoryCandidate) {
			continue
		}
		if h.all {
			results.Match = "all"
		}
		if seen == offset+limit {
			if seen <= maxOffset {
				results.NextOffset = &seen
			}
			break
		}
		if seen++; seen > offset {
			results.Items = append(results.Items, *listing)
		}
	}
	return results, nil
}

// find returns the documents with all of a query's stems, and then those with any but a stop word. A stem counts
// by the fields that have it, and for more the rarer it is.
func (x *index) find(query string, candidates bool) (hits []hit) {
	scores := map[string]float64{}
	for _, stem := range rules.SoughtWords(query) {
		t, weights, searched := termOf(stem), map[string]float64{}, 0
		for id, d := range x.documents {
			if candidates || !d.candidate {
				searched++
				if weight := d.weight(t); weight > 0 {
					weights[id] = weight
				}
			}
		}
		for id, weight := range weights {
			scores[id] += weight * math.Log(1+float64(searched)/float64(len(weights)))
		}
	}
	var all []term // with the stop words, since "not found" is not "found"
	for _, stem := range rules.IndexedWords(query) {
		all = append(all, termOf(stem))
	}
	for id, score := range scores {
		hits = append(hits, hit{id, score, !slices.ContainsFunc(all, func(t term) bool { return x.documents[id].weight(t) == 0 })})
	}
	rank := map[bool]int{true: 1}
	slices.SortFunc(hits, func(a, b hit) int {
		return cmp.Or(rank[b.all]-rank[a.all], cmp.Compare(b.score, a.score), cmp.Compare(b.id, a.id))
	})
	return hits
}
