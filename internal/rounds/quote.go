package rounds

import (
	"maps"
	"slices"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A Quote is what a bundle would prepay, as far as its files can tell: Least at an idle
// host, and Most at the busiest, with its duplicate checks. A correction may cost less.
type Quote struct {
	Least int64       `json:"least"`
	Most  int64       `json:"most"`
	Jobs  []QuotedJob `json:"jobs"`
}

// A QuotedJob is the jobs of one kind, at an idle host.
type QuotedJob struct {
	Kind  string `json:"kind"`
	Count int    `json:"count"`
	Each  int64  `json:"each"`
}

// QuoteFor prices a bundle that has passed its checks.
func QuoteFor(b *bundle.Bundle, figures *federation.Rules) Quote {
	round, q := outline(b), Quote{Most: int64(figures.DuplicateChecks * figures.Pay["duplicate_check"])}
	round.Screens, round.Cites = figures.Screens, slices.ContainsFunc(b.References, checkable)
	round.Edition, round.Rated = figures.ImportanceEdition, figures.ImportanceEdition
	for _, c := range b.Claims {
		if len(originalsOf(c)) > 0 {
			round.Originals = append(round.Originals, rules.Pair{Claim: c.ID})
		}
	}
	possible := round.Possible(time.Time{})
	for _, kind := range slices.Sorted(maps.Keys(possible)) {
		job := QuotedJob{kind, possible[kind], round.tariff(figures, kind, 1)}
		q.Jobs, q.Least = append(q.Jobs, job), q.Least+int64(job.Count)*job.Each
		q.Most += int64(job.Count) * round.tariff(figures, kind, credit.MaxRate)
	}
	return q
}

// tariff returns what a kind of job is worth at some rate.
func (round *Round) tariff(figures *federation.Rules, kind string, rate int64) int64 {
	switch pay := int64(figures.Pay[kind]); kind {
	case "reproduction", "canary", "proof_check", "goal_check":
		return credit.Hourly(round.Needs.Minutes, rate)
	case "replication":
		return credit.Hourly(round.Hours*60, pay)
	default:
		return pay
	}
}

// originalsOf returns the claims on the ledger that one says it replicates.
func originalsOf(c bundle.Claim) []string {
	if c.Value.Type() != "replication" {
		return nil
	}
	return slices.DeleteFunc(c.Value.Strs("depends_on"), func(id string) bool { return !wire.IsID("claim", id) })
}
