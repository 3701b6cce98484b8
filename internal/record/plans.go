package record

import (
	"slices"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// reportsOf is the subject of an operator's bundles that carry a plan.
func reportsOf(operator, plan string) string { return wire.Digest(operator + plan) }

// Preregistration returns the first entry of the pre-registration with this ID, or nil.
func (r *Record) Preregistration(id string) (*rules.Fact, error) {
	facts, err := r.facts(ofPlan, id)
	for _, f := range facts {
		if o, err := r.counted(f); err != nil || o != nil && !o.Disowned(f) {
			return &f, err
		}
	}
	return nil, err
}

// Plan returns a pre-registration with the bundle that reports it, or nil.
func (r *Record) Plan(id string) (*rules.Plan, error) {
	return whole(r, func() (*rules.Plan, error) {
		registered, err := r.Preregistration(id)
		if err != nil || registered == nil {
			return nil, err
		}
		plan := &rules.Plan{Fact: *registered}
		bundles, err := r.pointedTo(ofReports, reportsOf(plan.Operator, plan.Plan))
		bundles = slices.DeleteFunc(bundles, func(b *rules.Bundle) bool { return !b.Reports(id, plan.Fact) })
		if len(bundles) > 0 {
			plan.Report = slices.MinFunc(bundles, rules.Precedence)
		}
		return plan, err
	})
}
