package admit

import (
	"context"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxDailyPlans is how many plans one member takes from an operator in a day, in UTC.
// They cost no credit, and every member keeps them for good.
const maxDailyPlans = 100

// Rows in the state database.
const (
	rowPlan      = "plans/entry/" // <pre-registration>: its index
	rowPlanQuota = "plans/quota/" // <operator>
)

type planQuota struct {
	Day   string
	Count int
}

// preregistration logs a plan at whichever member it is sent to.
func (d *Door) preregistration(ctx context.Context, body wire.Object) (rules.Ref, error) {
	entry := body.Obj("entry")
	id := wire.ContentID("prereg", entry)
	// First, since its date may have passed, or its key been retired, by now.
	if first, err := d.Record.Preregistration(id); err != nil {
		return rules.Ref{}, err
	} else if first != nil {
		return first.Ref, nil
	}
	o, err := d.worker(ctx, entry.Str("operator"), entry)
	if err != nil {
		return rules.Ref{}, err
	}
	now := d.Ledger.Now()
	today := now.UTC().Format(time.DateOnly)
	if !now.Before(rules.Deadline(entry.Str("report_by"))) {
		var issues wire.Issues
		issues.Add("/entry/report_by", "this day has passed", "write "+today+", which is today in UTC, or a later one")
		return rules.Ref{}, wire.RefuseIssues(wire.CodeInvalidEntry, "the request", issues)
	}
	if err := d.Identity.Follow(ctx, o); err != nil {
		return rules.Ref{}, err
	}
	ref := rules.Ref{Log: d.Ledger.Own().ID()}
	err = d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		if logged, err := tx.Get(rowPlan + wire.Scope(id)); logged != nil || err != nil {
			ref.Index = kv.ParseUint(logged)
			return err
		}
		quota, err := kv.GetJSON[planQuota](tx, rowPlanQuota+wire.Scope(o.ID))
		if err != nil {
			return err
		}
		if quota == nil || quota.Day != today {
			quota = &planQuota{Day: today}
		}
		if quota.Count++; quota.Count > maxDailyPlans {
			return wire.Refuse(wire.CodeRateLimited, "this node takes %d pre-registrations a day from an operator; send it tomorrow, in UTC", maxDailyPlans).
				After(1 + int(rules.Deadline(today).Sub(now).Seconds()))
		}
		ref.Index, err = tx.Append(entry, wire.Object{"operator": o.ID})
		kv.SetJSON(tx, rowPlanQuota+wire.Scope(o.ID), quota)
		kv.SetUint(tx, rowPlan+wire.Scope(id), ref.Index)
		return err
	})
	if err != nil {
		return rules.Ref{}, err
	}
	if err := d.Record.CatchUp(ctx, d.Ledger.Own()); err != nil {
		return rules.Ref{}, err
	}
	if first, err := d.Record.Preregistration(id); first != nil || err != nil {
		return ref, err
	}
	return rules.Ref{}, wire.Refuse(wire.CodeConflict, "this log has that very entry under a key that is disowned; register the plan with another date, or at another member")
}
