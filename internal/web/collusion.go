package web

import (
	"cmp"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/view"
)

const pairRows = 200

type collusionPage struct {
	*client.Collusion
	All bool
	// More is set if there are pairs beyond those shown.
	More bool
}

func (v *visit) collusion() (any, error) {
	q, err := view.ParseCollusionQuery(v.request.URL.Query())
	if err != nil {
		return nil, err
	}
	audit, err := v.reader.Collusion(v.request.Context(), q)
	if err != nil {
		return nil, err
	}
	least := func(p client.CollusionPair) float64 { return min(p.PFavours, p.PDisfavours, p.PTooOften) }
	slices.SortStableFunc(audit.Pairs, func(a, b client.CollusionPair) int { return cmp.Compare(least(a), least(b)) })
	more := len(audit.Pairs) > pairRows || audit.Next != nil
	audit.Pairs = first(pairRows, audit.Pairs)
	return collusionPage{audit, q.All, more}, nil
}
