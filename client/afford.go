package client

import (
	"context"
	"slices"
)

// affordable returns those of the hosts that might take a bundle which its author could
// not pay for at another. Each try shows one more member the work and who wrote it, and
// sends its large files again, so a host that would only say the same is left out.
func (p *publishing) affordable(ctx context.Context, refuser Member, hosts []Member) []Member {
	if len(hosts) == 0 || p.author == nil {
		return nil
	}
	// An earlier try may have come this way, and had a host's last free bundle.
	if a, err := p.agentOf(p.author, p.key, Stamp{}); err == nil {
		for _, host := range hosts {
			if rounds, _ := a.roundsAt(ctx, host, p.bundle.Hash); len(rounds) > 0 {
				return []Member{host}
			}
		}
	}
	pool := "cpu"
	if p.bundle.Manifest.Obj("compute")["gpu"] == true {
		pool = "gpu"
	}
	invited := slices.ContainsFunc(p.author.Identities, func(i Identity) bool { return i.Kind == "invited" })
	dear, _ := p.only(refuser.URL).Prices(ctx)
	var free, cheaper []Member
	for _, host := range hosts {
		switch prices, err := p.only(host.URL).Prices(ctx); {
		case err != nil:
		case invited && prices.SeedBundles > 0:
			free = append(free, host)
		case dear != nil && prices.Rates[pool] < dear.Rates[pool]:
			cheaper = append(cheaper, host)
		}
	}
	return append(free, cheaper...)
}
