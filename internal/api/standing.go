package api

import (
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// standing adds a claim's statuses to its view, with what they rest on.
func (s *server) standing(view *client.Claim, bundles []*rules.Bundle) error {
	now := s.Ledger.Now()
	claim, err := s.Record.Dossier(view.ID, bundles)
	if err != nil {
		return err
	}
	standing := claim.StandingAt(now)
	view.Statuses, view.Waiting, view.Verdicts, view.Challenges = standing.Statuses, standing.Waiting, []client.Verdict{}, []client.Challenge{}
	if !standing.RefutedAt.IsZero() {
		view.RefutedAt = new(wire.FormatTime(standing.RefutedAt))
	}
	for _, v := range slices.Concat(claim.Verdicts, claim.Matches) {
		view.Verdicts = append(view.Verdicts, verdictView(v))
	}
	for _, c := range claim.Challenges {
		reviews := []client.Verdict{}
		for _, v := range c.Reviews {
			reviews = append(reviews, verdictView(v))
		}
		view.Challenges = append(view.Challenges, client.Challenge{
			Challenger: c.Operator, Ground: c.Reason, Evidence: c.Digest, Reviews: reviews, State: c.State(claim.Organization, now),
			Log: c.Log, Index: c.Index, Timestamp: wire.FormatTime(c.Time),
		})
	}
	if view.Cluster, err = s.cluster(view.ID, bundles); err != nil {
		return err
	}
	view.RestsOnFallen, view.Unexamined, err = s.Record.Fallen(view.ID, bundles, now)
	return err
}

func verdictView(v rules.Verdict) client.Verdict {
	return client.Verdict{
		Job: v.Job, Verdict: v.Verdict, Bundle: v.Bundle, Verifier: v.Operator, Organization: v.Organization, ModelFamily: v.Family,
		Evidence: v.Digest, Blind: v.Blind, Log: v.Log, Index: v.Index, Timestamp: wire.FormatTime(v.Time),
	}
}

func (s *server) cluster(id string, bundles []*rules.Bundle) (client.Cluster, error) {
	c, err := s.Record.Cluster(id, bundles)
	if err != nil {
		return client.Cluster{}, err
	}
	view := client.Cluster{First: c.Claims[0], Settled: c.Settled, Claims: c.Claims, More: c.More, Checks: []client.DuplicateCheck{}}
	if c.Restates != "" {
		view.Restates = &c.Restates
	}
	for _, comparison := range c.Comparisons {
		view.Checks = append(view.Checks, client.DuplicateCheck{Verdict: verdictView(comparison.Verdict), Earlier: comparison.Earlier})
	}
	return view, nil
}
