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
	out.Statuses, out.Waiting, out.Verdicts, out.Challenges = standing.Statuses, standing.Waiting, []client.Verdict{}, []client.Challenge{}
	if !standing.RefutedAt.IsZero() {
		out.RefutedAt = new(wire.FormatTime(standing.RefutedAt))
	}
	for _, v := range slices.Concat(claim.Verdicts, claim.Matches) {
		out.Verdicts = append(out.Verdicts, verdictView(v))
	}
	for _, c := range claim.Challenges {
		reviews := []client.Verdict{}
		for _, v := range c.Reviews {
			reviews = append(reviews, verdictView(v))
		}
		out.Challenges = append(out.Challenges, client.Challenge{
			Challenger: c.Operator, Ground: c.Reason, Evidence: c.Digest, Reviews: reviews, State: c.State(claim.Organization, now),
			Log: c.Log, Index: c.Index, Timestamp: wire.FormatTime(c.Time),
		})
	}
	if out.Cluster, err = r.cluster(out.ID, bundles); err != nil {
		return err
	}
	out.RestsOnFallen, out.Unexamined, err = r.Record.Fallen(out.ID, bundles, now)
	return err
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
	for _, comparison := range c.Comparisons {
		out.Checks = append(out.Checks, client.DuplicateCheck{Verdict: verdictView(comparison.Verdict), Earlier: comparison.Earlier})
	}
	return out, nil
}
