package admit

import (
	"math/rand/v2"
	"testing"

	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/rules"
)

func TestHostsAreDrawnByUrgencyAndThenByTheirJobs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	has := func(tier, jobs int) *offer { return &offer{Offer: rounds.Offer{Tier: tier, Jobs: jobs}} }
	offers := map[string]*offer{"few": has(rules.TierSealed, 1), "many": has(rules.TierSealed, 3), "public": has(rules.TierPublic, 100), "idle": has(rules.TierPanel, 0)}
	drawn := map[string]int{}
	for range 4000 {
		drawn[draw(offers, random)]++
	}
	if len(drawn) != 2 || drawn["few"] < 900 || drawn["few"] > 1100 || drawn["few"]+drawn["many"] != 4000 {
		t.Errorf("got %v", drawn)
	}
	for _, next := range []struct {
		host  string
		offer *offer
	}{{"challenge", has(rules.TierChallenge, 1)}, {"panel", has(rules.TierPanel, 1)}, {"held", &offer{Offer: rounds.Offer{Held: true}}}} {
		if offers[next.host] = next.offer; draw(offers, random) != next.host {
			t.Errorf("%s does not come first", next.host)
		}
	}
}
