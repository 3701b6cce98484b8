package view

import (
	"context"
	"errors"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
)

// reputation adds an operator's reputation and its limits. It leaves them out while they
// cannot be had, since a client that is about to sign needs the rest.
func (r *Reader) reputation(ctx context.Context, out *client.Operator) error {
	merits, err := r.Record.Merits(ctx, out.ID)
	if errors.As(err, new(*wire.Refusal)) {
		return nil
	} else if err != nil {
		return err
	}
	figures := &r.Members.Config().Rules
	reputation := merits.Reputation(figures.Reputation)
	out.Reputation = &client.Reputation{Points: reputation.Points}
	for _, line := range reputation.Lines {
		out.Reputation.Items = append(out.Reputation.Items, client.ReputationItem(line))
	}
	out.DailyLimits = &client.DailyLimits{Bundles: reputation.Limit(figures.DailyBundles), Attestations: reputation.Limit(figures.DailyAttestations)}
	return nil
}
