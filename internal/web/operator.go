package web

import "github.com/sjnode/sjnode/client"

type operatorPage struct {
	*client.Operator
	Record *client.OperatorRecord
}

func (v *visit) operator() (_ any, err error) {
	ctx, id, p := v.request.Context(), v.request.PathValue("id"), new(operatorPage)
	// The record goes first, since it refuses an unknown operator without asking other nodes.
	if p.Record, err = v.reader.OperatorRecord(ctx, id, v.request.URL.Query().Get("cursor")); err != nil {
		return nil, err
	}
	if p.Operator, err = v.reader.Operator(ctx, id); err != nil {
		return nil, err
	}
	p.Keys, p.Identities = p.Keys[max(0, len(p.Keys)-maxListed):], first(maxListed, p.Identities)
	return p, nil
}
