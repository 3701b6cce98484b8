package view

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/archive"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/clip"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxWaiting = 4096 // feeds at once
	// A result shows so many characters of each.
	maxStatement = 2000
	maxTitle     = 500
	// A page of more results than this is read in two halves at once.
	minShare = 4
)

// Search returns a page of the claims that match. With a cursor it is a feed.
func (r *Reader) Search(ctx context.Context, q client.SearchQuery) (*client.SearchResults, error) {
	query, err := queryOf(q)
	if err != nil {
		return nil, err
	}
	leave, err := r.searches.admit()
	if err != nil {
		return nil, err
	}
	var page *client.SearchResults
	var listed <-chan struct{}
	if err = r.Record.AwaitIndex(ctx); err == nil {
		listed = r.Record.Listed()
		page, err = r.page(ctx, query)
	}
	if leave(); err == nil && q.Wait > 0 && idle(page) {
		return r.await(ctx, query, page, listed, q.Wait)
	}
	return page, err
}

func idle(page *client.SearchResults) bool {
	return len(page.Claims) == 0 && !page.More && !page.Restarted
}

// page reads one, in its turn.
func (r *Reader) page(ctx context.Context, q record.Query) (*client.SearchResults, error) {
	done, err := r.searches.turn(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	page, err := r.Record.Search(q)
	if err != nil {
		return nil, err
	}
	out := &client.SearchResults{Claims: []client.ClaimHead{}, Cursor: page.Cursor, More: page.More, Restarted: page.Restarted}
	if page.Before != "" {
		out.Before = &page.Before
	}
	results := make([]*client.ClaimHead, len(page.Hits))
	var readers errgroup.Group
	for share, start := max(minShare, (len(results)+1)/2), 0; start < len(results); start += share {
		readers.Go(func() (err error) {
			defer func() { // as the server would, on the request's own goroutine
				if p := recover(); p != nil {
					err = fmt.Errorf("reading a result: %v", p)
				}
			}()
			studies, titles := map[string]*archive.Study{}, r.Titles()
			for i := start; i < min(start+share, len(results)) && err == nil; i++ {
				results[i], err = r.result(page.Hits[i], studies, titles)
			}
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	for _, result := range results {
		if result != nil {
			out.Claims = append(out.Claims, *result)
		}
	}
	return out, nil
}

// await reads on from an empty page until a claim matches or the time is up. Every feed wakes
// at once, so none is refused for want of a turn: it keeps its place, and its reader asks again.
func (r *Reader) await(ctx context.Context, q record.Query, page *client.SearchResults, listed <-chan struct{}, wait time.Duration) (*client.SearchResults, error) {
	defer r.waiting.Add(-1)
	if r.waiting.Add(1) > maxWaiting {
		return nil, wire.Refuse(wire.CodeUnavailable, "this node has too many feeds waiting; try again shortly, or use another member").After(5)
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	defer context.AfterFunc(r.Closing, cancel)()
	for idle(page) && wake.Sleep(ctx, wake.Never, listed) {
		listed, q.Cursor = r.Record.Listed(), page.Cursor
		next, err := r.page(ctx, q)
		if errors.Is(err, errBusy) {
			break
		} else if err != nil {
			return nil, err
		}
		page = next
	}
	return page, nil
}

// result reads a hit's text from the files, so that nothing withdrawn is shown even while
// the index lags. It is nil for a claim that no longer counts.
func (r *Reader) result(hit record.Hit, studies map[string]*archive.Study, titles *Titles) (*client.ClaimHead, error) {
	bundles, err := r.Record.Claim(hit.Claim)
	if err != nil || len(bundles) == 0 {
		return nil, err
	}
	first, shown := bundles[0], record.Shown(bundles)
	out := &client.ClaimHead{
		ID: hit.Claim, Statuses: hit.Statuses, Author: first.Author.ID, Bundle: shown.Hash, BundleAuthor: shown.Author.ID, Fields: []string{},
		Timestamp: wire.FormatTime(first.Host.Time),
	}
	study, known := studies[shown.Hash]
	if !known && shown.Readable() {
		if study, err = r.Archive.Outline(shown); study != nil {
			study.Title, err = titles.fill(study.Title, study.Files)
		}
		if err != nil {
			return nil, err
		}
		clear(studies) // one can be large, and its claims mostly come together
		studies[shown.Hash] = study
	}
	if out.FilesState = filesState(shown); study != nil && shown.Readable() {
		claim := study.Claims[slices.Index(shown.Contents.Claims, hit.Claim)]
		out.Type, out.Title, out.Statement = claim.Type(), clip.Runes(study.Title, maxTitle), clip.Runes(claim.Str("statement"), maxStatement)
		fields := study.Manifest.Strs("fields") // its host may not have checked them
		for _, field := range fields[:min(len(fields), bundle.MaxFields)] {
			if len(wire.Tag.Check(field)) == 0 {
				out.Fields = append(out.Fields, field)
			}
		}
	}
	return out, nil
}
