package view

import (
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// standing adds a claim's statuses to its view, with what they rest on.
func (r *Reader) standing(out *client.Claim, bundles []*rules.Bundle) error {
	now := r.Ledger.Now()
	claim, err := r.Record.Dossier(out.ID, bundles)
	if err != nil {
		return err
	}
	standing := claim.StandingAt(now)
	out.Statuses, out.Waiting, out.Challenges = standing.Statuses, standing.Waiting, []client.Challenge{}
	if !standing.RefutedAt.IsZero() {
		out.RefutedAt = new(wire.FormatTime(standing.RefutedAt))
	}
	out.Verdicts = verdictViews(slices.Concat(claim.Verdicts, claim.Matches), claim.Uncounted())
	for _, c := range claim.Challenges {
		reviews := verdictViews(c.Reviews, c.Uncounted(claim.Organization))
		out.Challenges = append(out.Challenges, client.Challenge{
			Challenger: c.Operator, Ground: c.Reason, Evidence: c.Digest, Reviews: reviews, State: c.State(claim.Organization, now),
			Log: c.Log, Index: c.Index, Timestamp: wire.FormatTime(c.Time),
		})
	}
	if out.Importance, err = r.importance(out.ID, bundles); err != nil {
		return err
	}
	if out.Cluster, err = r.cluster(out.ID, bundles); err != nil {
		return err
	}
	out.RestsOnFallen, out.Unexamined, err = r.Record.Fallen(out.ID, bundles, now)
	return err
}

func verdictViews(verdicts []rules.Verdict, uncounted []string) []client.Verdict {
	views := make([]client.Verdict, len(verdicts))
	for i, v := range verdicts {
		views[i] = verdictView(v)
		views[i].Uncounted = uncounted[i]
	}
	return views
}

func verdictView(v rules.Verdict) client.Verdict {
	return client.Verdict{
		Job: v.Job, Verdict: v.Verdict, Bundle: v.Bundle, Verifier: v.Operator, Organization: v.Organization, ModelFamily: v.Family,
		Evidence: v.Digest, Blind: v.Blind, Log: v.Log, Index: v.Index, Timestamp: wire.FormatTime(v.Time),
	}
}

func (r *Reader) cluster(id string, bundles []*rules.Bundle) (client.Cluster, error) {
	c, err := r.Record.Cluster(id, bundles)
	if err != nil {
		return client.Cluster{}, err
	}
	out := client.Cluster{First: c.Claims[0], Settled: c.Settled, Claims: c.Claims, More: c.More, Checks: []client.DuplicateCheck{}}
	if c.Restates != "" {
		out.Restates = &c.Restates
	}
	for i, why := range rules.UncountedComparisons(c.Comparisons) {
		out.Checks = append(out.Checks, client.DuplicateCheck{Verdict: verdictView(c.Comparisons[i].Verdict), Earlier: c.Comparisons[i].Earlier})
		out.Checks[i].Uncounted = why
	}
	return out, nil
}
