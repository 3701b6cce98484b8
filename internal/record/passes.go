package record

import (
	"slices"
	"strconv"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// pass files an "x_qualification". Passes have a topic of their own, so that many cannot crowd
// out an operator's keys or its ban.
func (f *filer) pass(fact rules.Fact, entry wire.Object) {
	fact.Operator, fact.Family, fact.Kind, fact.Job = entry.Str("operator"), entry.Str("model_family"), entry.Str("model"), strconv.FormatUint(entry.Uint("level"), 10)
	f.file(ofPasses, fact.Operator, fact)
	f.enqueue(f.Grants, fact.Operator)
}

// Passes returns an operator's first pass of each level with each model, in record order. Only
// those count that its home logged, or a home before it that has retired. strays reports
// whether any other log has one.
func (r *Record) Passes(o *rules.Operator) (passes []rules.Pass, strays bool, err error) {
	facts, err := whole(r, func() ([]rules.Fact, error) { return r.facts(ofPasses, o.ID) })
	homes, seen := r.Homes(o), map[[3]string]bool{}
	for _, f := range facts {
		if what := [3]string{f.Family, f.Kind, f.Job}; !slices.Contains(homes, f.Log) {
			strays = true
		} else if !seen[what] {
			level, _ := strconv.Atoi(f.Job)
			seen[what], passes = true, append(passes, rules.Pass{Fact: f, Model: f.Kind, Level: level})
		}
	}
	return passes, strays, err
}

// Homes returns the log that an operator registered at, and that log's successors. The last
// is its home.
func (r *Record) Homes(o *rules.Operator) []string { return r.policy.Load().lineage(o.Keys[0].Log) }
