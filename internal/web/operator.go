package web

import (
	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/view"
)

const (
	verdictRows     = 20
	maxVerdictsRead = 100 // for one page, shown or not
)

type operatorPage struct {
	*client.Operator
	Record   *client.OperatorRecord
	Verdicts []event
	// Before is the cursor of older verdicts, or "".
	Before string
}

func (v *visit) operator() (_ any, err error) {
	ctx, id, p := v.request.Context(), v.request.PathValue("id"), new(operatorPage)
	// The record goes first, since it refuses an unknown operator without asking other nodes.
	if p.Record, err = v.reader.OperatorRecord(ctx, id, client.RecordQuery{Cursor: v.request.URL.Query().Get("cursor")}); err != nil {
		return nil, err
	}
	if p.Operator, err = v.reader.Operator(ctx, id); err != nil {
		return nil, err
	}
	p.Keys, p.Identities = p.Keys[max(0, len(p.Keys)-maxListed):], first(maxListed, p.Identities)
	return p, v.listVerdictsBy(p)
}

func (v *visit) listVerdictsBy(p *operatorPage) error {
	at, err := v.place("")
	if err != nil {
		return err
	}
	read := 0
	return v.reader.NewestVerdicts(p.ID, at.before, func(e *view.Entry, accepted bool) bool {
		if read++; len(p.Verdicts) == verdictRows || read > maxVerdictsRead {
			at.before[e.Log]++ // the next page starts with it
			p.Before = at.cursor()
			return false
		}
		if accepted {
			shown := eventOf(e)
			shown.Operator = "" // which the page is about
			p.Verdicts = append(p.Verdicts, shown)
		}
		return true
	})
}
