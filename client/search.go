package client

import (
	"context"
	"errors"
	"iter"
	"net/url"
	"strconv"
	"time"

	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// StartCursor is the cursor before every claim.
	StartCursor = "start"
	// maxBusy is how many times in a row a feed waits for nodes that are busy.
	maxBusy = 5
)

// A SearchQuery matches the claims that have everything that it lists.
type SearchQuery struct {
	// Words are sought in statements and titles, whatever their case, accents or English endings.
	Words                                       string
	Fields, Types, Statuses, Authors, DependsOn []string
	// With a Cursor, results come oldest first, from there on. Without one they come newest
	// first, from Before if that is given.
	Cursor, Before string
	// Limit is 20 if it is 0, and 100 at most.
	Limit int
	// Wait is how long the node waits for a match if there is none: whole seconds, and 60 at most.
	Wait time.Duration
}

// SearchResults are one page of a search, in the order in which the node last saw each claim
// change. A claim comes again whenever its statuses or its text change.
type SearchResults struct {
	Claims []ClaimHead `json:"claims"`
	// Cursor gives what comes after this page. More is set if there is more to read there now.
	Cursor string `json:"cursor"`
	More   bool   `json:"more"`
	// Before gives older claims, and is nil when there are none. A page can be short, or
	// empty, and still not be the last.
	Before *string `json:"before"`
	// Restarted is set if the cursor was another node's, or from before a rebuild. The
	// search then starts again, so that nothing is missed.
	Restarted bool `json:"restarted"`
}

// ClaimHead is a claim in brief. Its text is empty unless the node has the files.
type ClaimHead struct {
	ID string `json:"claim_id"`
	// Statement is cut at 2,000 characters, and Title at 500.
	Statement string   `json:"statement"`
	Type      string   `json:"type"`
	Statuses  []string `json:"statuses"`
	Author    string   `json:"author"`
	// Timestamp is when its first publication opened.
	Timestamp string `json:"timestamp"`
	// The rest are those of the first bundle that holds it and can be read. That is another's
	// copy if BundleAuthor is not Author.
	Bundle       string   `json:"bundle"`
	BundleAuthor string   `json:"bundle_author"`
	Title        string   `json:"title"`
	Fields       []string `json:"fields"`
	FilesState   string   `json:"files_state"`
}

func (q SearchQuery) encode() string {
	values := url.Values{"field": q.Fields, "type": q.Types, "status": q.Statuses, "author": q.Authors, "depends_on": q.DependsOn}
	for name, value := range map[string]string{"q": q.Words, "cursor": q.Cursor, "before": q.Before} {
		if value != "" {
			values.Set(name, value)
		}
	}
	for name, n := range map[string]int{"limit": q.Limit, "wait": int((q.Wait + time.Second - 1) / time.Second)} {
		if n != 0 {
			values.Set(name, strconv.Itoa(n))
		}
	}
	return values.Encode()
}

// Search returns a page of the claims that match.
func (c *Client) Search(ctx context.Context, q SearchQuery) (results *SearchResults, err error) {
	err = c.each(ctx, func(base string) error {
		results = new(SearchResults)
		return c.call(ctx, callTimeout+max(0, q.Wait), base+"/api/v1/claims?"+q.encode(), nil, results)
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// Follow yields pages of matches as they come, from the query's cursor or else from now,
// until ctx ends or no node answers. It waits for a busy node a few times. Keep each page's
// cursor to go on from it later.
func (c *Client) Follow(ctx context.Context, q SearchQuery) iter.Seq2[*SearchResults, error] {
	return func(yield func(*SearchResults, error) bool) {
		q.Before, q.Wait = "", 0
		for busy := 0; ; {
			asked := time.Now()
			page, err := c.Search(ctx, q)
			if refusal, ok := errors.AsType[*Error](err); ok && refusal.RetryAfterSeconds > 0 && busy < maxBusy {
				busy++
				wake.Sleep(ctx, time.Duration(min(refusal.RetryAfterSeconds, int(wire.MaxWait/time.Second)))*time.Second, nil)
				continue
			}
			if busy = 0; err != nil {
				yield(nil, err)
				return
			}
			if q.Cursor == "" {
				page.Claims, page.Before = []ClaimHead{}, nil
			}
			if !yield(page, nil) {
				return
			}
			if q.Wait > 0 && len(page.Claims) == 0 && !page.More { // a proxy may answer without waiting
				wake.Sleep(ctx, time.Second-time.Since(asked), nil)
			}
			q.Cursor, q.Wait = page.Cursor, wire.MaxWait/2 // proxies often allow a minute
		}
	}
}
