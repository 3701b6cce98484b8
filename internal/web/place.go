package web

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/wire"
)

// A place is where a list that merges logs, newest first, goes on: below an index in each.
type place struct {
	logs   []string // in the order of the federation file, which is that of a cursor
	before map[string]uint64
}

// place reads the parameter "before", for one log or, given "", for all.
func (v *visit) place(only string) (*place, error) {
	p, given := &place{before: map[string]uint64{}}, v.request.URL.Query().Get("before")
	cursor := strings.Split(given, ".")
	for _, m := range v.Federation.Members {
		if only != "" && only != m.Log {
			continue
		}
		if p.before[m.Log] = m.Size; given != "" && len(p.logs) < len(cursor) {
			var ok bool
			if p.before[m.Log], ok = httpjson.Uint(cursor[len(p.logs)]); !ok {
				return nil, wire.Refuse(wire.CodeBadRequest, "that is no place in the log; start again from the newest entries")
			}
		}
		p.logs = append(p.logs, m.Log)
	}
	if len(p.logs) == 0 && only != "" {
		return nil, errNoPage
	}
	return p, nil
}

// cursor is "" at the start of every log.
func (p *place) cursor() string {
	var indexes []string
	for _, log := range p.logs {
		indexes = append(indexes, strconv.FormatUint(p.before[log], 10))
	}
	if !slices.ContainsFunc(indexes, func(index string) bool { return index != "0" }) {
		return ""
	}
	return strings.Join(indexes, ".")
}
