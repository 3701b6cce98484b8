package view

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	defaultLimit  = 20
	maxLimit      = 100
	maxQueryBytes = 1000
)

// ParseQuery reads a search from a URL. An empty parameter is like none, as a form sends
// it. An unknown one is refused, since ignoring it would give more than was asked for.
func ParseQuery(values url.Values) (q client.SearchQuery, err error) {
	var limit, wait string
	lists := map[string]*[]string{"field": &q.Fields, "type": &q.Types, "status": &q.Statuses, "author": &q.Authors, "depends_on": &q.DependsOn}
	singles := map[string]*string{"q": &q.Words, "cursor": &q.Cursor, "before": &q.Before, "limit": &limit, "wait": &wait}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		given := slices.DeleteFunc(slices.Clone(values[name]), func(v string) bool { return v == "" })
		switch {
		case lists[name] != nil:
			*lists[name] = given
		case singles[name] == nil:
			return q, wire.Refuse(wire.CodeBadRequest, "a search has no parameter %.40q; use q, field, type, status, author, depends_on, cursor, before, limit and wait", name)
		case len(given) > 1:
			return q, wire.Refuse(wire.CodeBadRequest, "give the parameter %s once", name)
		case len(given) == 1:
			*singles[name] = given[0]
		}
	}
	// What is no number is out of range, and is refused with the range.
	number := func(text string, least uint64) int {
		n, err := strconv.ParseUint(text, 10, 16)
		if text != "" && (err != nil || n < least) {
			return -1
		}
		return int(n)
	}
	q.Limit, q.Wait = number(limit, 1), time.Duration(number(wait, 0))*time.Second
	return q, nil
}

func queryOf(q client.SearchQuery) (record.Query, error) {
	query := record.Query{
		Words: strings.TrimSpace(q.Words), Cursor: q.Cursor, Before: q.Before, Limit: q.Limit,
		Filters: map[string][]string{"field": q.Fields, "type": q.Types, "status": q.Statuses, "author": q.Authors, "depends_on": q.DependsOn},
	}
	bad := func(format string, args ...any) (record.Query, error) {
		return query, wire.Refuse(wire.CodeBadRequest, format, args...)
	}
	every := func(values []string, ok func(string) bool) bool {
		return !slices.ContainsFunc(values, func(v string) bool { return !ok(v) })
	}
	switch {
	case len(q.Words) > maxQueryBytes:
		return bad("the search is over %d bytes; use fewer words", maxQueryBytes)
	case q.Limit < 0 || q.Limit > maxLimit:
		return bad("give a limit from 1 to %d", maxLimit)
	case q.Wait < 0 || q.Wait > wire.MaxWait:
		return bad("wait for 0 to %.0f seconds, and then ask again", wire.MaxWait.Seconds())
	case q.Cursor != "" && q.Before != "":
		return bad("give cursor to read on, or before to read back, and not both")
	case q.Wait > 0 && q.Before != "":
		return bad("nothing new comes before a page; leave out wait")
	case !every(q.Fields, func(f string) bool { return len(wire.Tag.Check(f)) == 0 }):
		return bad(`write a field as a manifest does, in lowercase with hyphens, such as "number-theory"`)
	case !every(q.Types, func(t string) bool { return slices.Contains(bundle.ClaimTypes, t) }):
		return bad("a type is one of %s", strings.Join(bundle.ClaimTypes, ", "))
	case !every(q.Statuses, func(s string) bool { return slices.Contains(rules.Statuses, s) }):
		return bad("a status is one of %s", strings.Join(rules.Statuses, ", "))
	case !every(q.Authors, func(id string) bool { return wire.IsID("op", id) }):
		return bad(`write an author as "op:" and 64 lowercase hex digits`)
	case !every(q.DependsOn, func(id string) bool { return wire.IsID("claim", id) }):
		return bad(`write depends_on as "claim:" and 64 lowercase hex digits`)
	case q.Limit == 0:
		query.Limit = defaultLimit
	}
	return query, nil
}

// eachOnce refuses a parameter that is given twice, or is not among some names.
func eachOnce(values url.Values, what string, names ...string) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if last := len(names) - 1; !slices.Contains(names, name) {
			return wire.Refuse(wire.CodeBadRequest, "%s has no parameter %.40q; use %s and %s", what, name, strings.Join(names[:last], ", "), names[last])
		} else if len(values[name]) > 1 {
			return wire.Refuse(wire.CodeBadRequest, "give the parameter %s once", name)
		}
	}
	return nil
}
