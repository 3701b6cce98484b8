package web

import (
	"net/url"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/view"
)

const (
	homeClaims, homeStudies, homeClaimsEach = 60, 10, 3
	homeFields                              = 20
)

type homePage struct {
	// Studies are the newest claims, grouped by study.
	Studies [][]client.ClaimHead
	Fields  []string
	Quarter record.Quarter
	Counts  map[string]uint64
}

func (v *visit) home() (any, error) {
	found, err := v.reader.Search(v.request.Context(), client.SearchQuery{Limit: homeClaims})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(found.Claims, func(a, b client.ClaimHead) int { return strings.Compare(b.Timestamp, a.Timestamp) })
	p := &homePage{Quarter: record.QuarterOf(v.reader.Ledger.Now())}
	for _, c := range found.Claims {
		p.Fields = append(p.Fields, c.Fields...)
		switch i := slices.IndexFunc(p.Studies, func(s []client.ClaimHead) bool { return s[0].Bundle == c.Bundle }); {
		case c.Statement == "":
		case i < 0 && len(p.Studies) < homeStudies:
			p.Studies = append(p.Studies, []client.ClaimHead{c})
		case i >= 0 && len(p.Studies[i]) < homeClaimsEach:
			p.Studies[i] = append(p.Studies[i], c)
		}
	}
	slices.Sort(p.Fields)
	p.Fields = first(homeFields, slices.Compact(p.Fields))
	byLog, err := v.reader.Record.Tally(p.Quarter)
	p.Counts = total(byLog)
	return p, err
}

type searchPage struct {
	*client.SearchResults
	Query           client.SearchQuery
	Types, Statuses []string
	Older, Feed     string
}

func (v *visit) search() (any, error) {
	values := v.request.URL.Query()
	// A page is no feed, and must not hold its place among those being made.
	values.Del("wait")
	values.Del("cursor")
	q, err := view.ParseQuery(values)
	if err != nil {
		return nil, err
	}
	p := &searchPage{Query: q, Types: bundle.ClaimTypes, Statuses: rules.Statuses}
	if p.SearchResults, err = v.reader.Search(v.request.Context(), q); err != nil {
		return nil, err
	}
	values.Del("before")
	if p.Feed = withQuery("/api/v1/claims", values); p.Before != nil {
		values.Set("before", *p.Before)
		p.Older = withQuery("/search", values)
	}
	return p, nil
}

func withQuery(path string, values url.Values) string {
	return (&url.URL{Path: path, RawQuery: values.Encode()}).String()
}
