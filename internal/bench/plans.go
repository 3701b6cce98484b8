package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

// plansEach is how many pre-registrations a node takes from an operator in a day.
const plansEach = 100

// plans are the signed entries that are measured: pre-registrations, which need an identity,
// a quota, a signature and a place in the record, and no files.
type plans struct {
	*network
	last []plan // the last that were supplied
}

type plan struct {
	by   *operator
	body []byte
}

func (p *plans) supply(ctx context.Context, count int) (load, error) {
	signers := max((count+plansEach-1)/plansEach, len(p.Nodes))
	by, err := p.enroll(ctx, signers, authorFamily)
	if err != nil {
		return load{}, err
	}
	reportBy := time.Now().AddDate(1, 0, 0).Format(time.DateOnly)
	signed, err := presign(ctx, p.run, count, func(i int) plan {
		o := by[i%signers]
		return plan{o, wire.Canonical(wire.Object{"entry": o.sign(wire.Object{
			"type": "preregistration", "operator": o.id, "plan": wire.DigestBytes(fmt.Append(nil, o.id, i)), "report_by": reportBy,
			"model_family": authorFamily, "model": benchModel,
		})})}
	})
	p.last = signed
	return load{what: "entries", clients: clients, count: count, do: func(ctx context.Context, i int) error {
		return insist(ctx, signed[i].url(), signed[i].body, nil)
	}}, err
}

func (p plan) url() string { return p.by.home.URL + "/api/v1/entries" }
