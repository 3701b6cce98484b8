package swarm

import (
	"math/rand/v2"
	"sync"

	"github.com/sjnode/sjnode/internal/credit"
)

// Funded is a swarm whose pool has credit.
type Funded struct {
	Swarm     string `json:"swarm"`
	Available int64  `json:"available"`
	// Weight is what it stands for in a draw: the credit in all of its host's pools.
	Weight int64 `json:"weight"`
}

// fundedList spares every job request a scan.
type fundedList struct {
	mu    sync.Mutex
	known bool
	pools []Funded
}

// forgetFunded follows every change to a pool.
func (d *Desk) forgetFunded() {
	d.funded.mu.Lock()
	defer d.funded.mu.Unlock()
	d.funded.known = false
}

// Funded returns the open pools at this host, each with its own credit as its weight. The caller
// must not change them.
func (d *Desk) Funded() ([]Funded, error) {
	d.funded.mu.Lock()
	defer d.funded.mu.Unlock()
	if !d.funded.known {
		swarms, amounts, err := scan[int64](d.Ledger.State(), rowFunded, "", 2*maxPools)
		if err != nil {
			return nil, err
		}
		d.funded.known, d.funded.pools = true, make([]Funded, len(swarms))
		for i, swarm := range swarms {
			d.funded.pools[i] = Funded{swarm, amounts[i], amounts[i]}
		}
	}
	return d.funded.pools, nil
}

// Draw picks a pool in proportion to its weight, and gives it the weight of all. The result is nil
// if none has any.
func Draw(pools []Funded, random func() *rand.Rand) *Funded {
	var drawn Funded
	var total int64
	for _, p := range pools {
		if weight := min(p.Weight, maxPools*maxStakes*credit.MaxAmount); weight > 0 && p.Available > 0 { // another member may say anything
			if total += weight; random().Int64N(total) < weight {
				drawn = p
			}
		}
	}
	if drawn.Weight = total; total == 0 {
		return nil
	}
	return &drawn
}
