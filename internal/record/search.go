package record

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/postings"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// MaxTerms is how many words and filters one search may have.
	MaxTerms = 32
	// Start is the cursor before every claim.
	Start = "start"
	// indexPatience is how long a search waits for the index to reach what is already filed.
	indexPatience = time.Second
)

// A Query matches the claims that have all of it.
type Query struct {
	Words string
	// Filters has the values of "field", "type", "status", "author" and "depends_on".
	Filters map[string][]string
	// With a Cursor it reads on from there. Otherwise it reads back from Before, or the newest.
	Cursor, Before string
	Limit          int
}

// A Hit is a claim that matched, with the statuses that it had then.
type Hit struct {
	Claim    string
	Statuses []string
}

// Hits are one page of a search.
type Hits struct {
	Hits []Hit
	// Cursor is where to read on from, and More is set if there is already more there.
	Cursor string
	More   bool
	// Before is where to read further back from, or "" at the oldest.
	Before string
	// Restarted is set if the place given was not this index's, and so it began anew.
	Restarted bool
}

func (q Query) terms() ([]postings.Term, error) {
	var terms []postings.Term
	for _, word := range rules.SoughtWords(q.Words) {
		terms = append(terms, postings.TermOf("word", word))
	}
	if q.Words != "" && len(terms) == 0 {
		return nil, wire.Refuse(wire.CodeBadRequest, "the search has no letters or digits; give a word, or leave it empty")
	}
	for kind, values := range q.Filters {
		for _, value := range values {
			terms = append(terms, postings.TermOf(kind, value))
		}
	}
	if len(terms) > MaxTerms {
		return nil, wire.Refuse(wire.CodeBadRequest, "the search has %d words and filters, and the most is %d; use fewer", len(terms), MaxTerms)
	} else if len(terms) == 0 {
		terms = append(terms, everyClaim)
	}
	return terms, nil
}

// Listed returns a channel that closes when the index next changes.
func (r *Record) Listed() <-chan struct{} { return r.listed.Next() }

// AwaitIndex waits, for a moment at most, until the index has what is filed now. It is how
// a writer finds its own claim.
func (r *Record) AwaitIndex(ctx context.Context) error { return r.awaitIndex(ctx, 0) }

func (r *Record) awaitIndex(ctx context.Context, slack uint64) error {
	want, err := kv.GetUint(r.store, rowTouches)
	for end := time.Now().Add(indexPatience); err == nil && r.epoch.Load()%2 == 0 && time.Now().Before(end); {
		listed := r.Listed()
		var done uint64
		if done, err = kv.GetUint(r.store, rowTouchesDone); done+slack >= want || !wake.Sleep(ctx, time.Until(end), listed) {
			break
		}
	}
	return err
}

// Search reads one page of the claims that match, in the order in which this node last
// saw each change.
func (r *Record) Search(q Query) (*Hits, error) {
	terms, err := q.terms()
	if err != nil {
		return nil, err
	}
	return whole(r, func() (*Hits, error) {
		r.numbering.RLock()
		defer r.numbering.RUnlock()
		head, err := kv.GetUint(r.store, rowNumber)
		if err != nil {
			return nil, err
		}
		page := &Hits{Cursor: r.place(head)}
		var numbers []uint64
		if q.Cursor != "" {
			numbers, err = r.readOn(page, terms, q, head)
		} else {
			numbers, err = r.readBack(page, terms, q, head)
		}
		for _, number := range numbers {
			id, l, listingErr := r.numbered(number)
			if err = errors.Join(err, listingErr); l != nil {
				page.Hits = append(page.Hits, Hit{id, l.Statuses})
			}
		}
		return page, err
	})
}

func (r *Record) readOn(page *Hits, terms []postings.Term, q Query, head uint64) ([]uint64, error) {
	var after uint64
	if q.Cursor != Start {
		number, kept, known, err := r.find(q.Cursor)
		if err != nil {
			return nil, err
		}
		after, page.Restarted = min(number, kept), !known
	}
	numbers, reached, err := r.postings().After(terms, after, head, q.Limit)
	page.Cursor, page.More = r.place(reached), reached < head
	return numbers, err
}

func (r *Record) readBack(page *Hits, terms []postings.Term, q Query, head uint64) ([]uint64, error) {
	before := head + 1
	if q.Before != "" {
		number, kept, known, err := r.find(q.Before)
		if err != nil {
			return nil, err
		}
		if page.Restarted = !known; known && number <= kept {
			before = number
		}
	}
	numbers, reached, err := r.postings().Before(terms, before, q.Limit)
	if reached > 0 {
		page.Before = r.place(reached)
	}
	return numbers, err
}

// A place is a number in the sequence, behind the name of the run that gave it out. The
// record is not synced, so a crash can lose the end of a run and give its numbers again.
// Each run's row says how far it is kept; that of another node, or of a record that has been
// rebuilt, has no row.
func (r *Record) place(number uint64) string { return fmt.Sprintf("%s-%d", *r.run.Load(), number) }

var placeForm = regexp.MustCompile(`\A([0-9a-f]{16})-(0|[1-9][0-9]{0,15})\z`)

func (r *Record) find(place string) (number, kept uint64, known bool, err error) {
	parts := placeForm.FindStringSubmatch(place)
	if parts == nil {
		return 0, 0, false, wire.Refuse(wire.CodeBadRequest, `the cursor is malformed; send one from an earlier answer, or %q`, Start)
	}
	number, _ = strconv.ParseUint(parts[2], 10, 64)
	row, err := r.store.Get(rowRun + parts[1])
	return number, kv.ParseUint(row), row != nil, err
}
