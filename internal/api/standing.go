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
		view.Verdicts = append(view.Verdicts, client.Verdict{
			Job: v.Job, Verdict: v.Verdict, Bundle: v.Bundle, Verifier: v.Operator, Organization: v.Organization, ModelFamily: v.Family,
			Blind: v.Blind, Log: v.Log, Index: v.Index, Timestamp: wire.FormatTime(v.Time),
		})
	}
	for _, c := range claim.Challenges {
		view.Challenges = append(view.Challenges, client.Challenge{
			Challenger: c.Operator, Ground: c.Reason, State: c.State(claim.Organization, now), Log: c.Log, Index: c.Index, Timestamp: wire.FormatTime(c.Time),
		})
	}
	view.RestsOnFallen, view.Unexamined, err = s.Record.Fallen(view.ID, bundles, now)
	return err
}
