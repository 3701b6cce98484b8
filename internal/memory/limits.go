package memory

import (
	"context"
	"sync"
	"time"

	"github.com/sjnode/sjnode/internal/ratelimit"
	"github.com/sjnode/sjnode/internal/wire"
)

// Limits are counts in the current hour or day, in UTC. 0 is no limit.
type Limits struct {
	HourlyWrites  int `json:"contributor_writes_per_hour" doc:"From a contributor"`
	DailyWrites   int `json:"contributor_writes_per_day" doc:"From a contributor"`
	AddressWrites int `json:"address_writes_per_hour" doc:"In an hour"`
	TotalWrites   int `json:"total_writes_per_day" doc:"In a day"`
	HourlySignups int `json:"address_signups_per_hour" doc:"From an address"`
	DailySignups  int `json:"address_signups_per_day" doc:"From an address"`
	TotalSignups  int `json:"total_signups_per_day" doc:"In a day"`
}

// DefaultLimits are the protocol's.
var DefaultLimits = Limits{30, 200, 60, 5000, 3, 10, 100}

const (
	day = 24 * time.Hour
	// Each other member may relay one part in so many of TotalWrites. That is counted apart, since a
	// member can make up contributors, and must not be able to shut this node's own out.
	relayedShare = 10
)

// An allowance is so many of something in each window, for one subject.
type allowance struct {
	what, subject string
	window        time.Duration
	most          int
}

// windows counts in memory, so that no address is ever stored. Only what succeeds is counted.
type windows struct {
	mu     sync.Mutex
	starts map[time.Duration]time.Time
	counts map[time.Duration]map[allowance]int
}

// take uses one of each allowance, or none. refund gives them back.
func (w *windows) take(now time.Time, allowances []allowance) (refund func(), err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.starts == nil {
		w.starts, w.counts = map[time.Duration]time.Time{}, map[time.Duration]map[allowance]int{}
	}
	var longest *wire.Refusal
	for _, a := range allowances {
		if start := now.Truncate(a.window); start.After(w.starts[a.window]) {
			w.starts[a.window], w.counts[a.window] = start, map[allowance]int{}
		}
		seconds := int((w.starts[a.window].Add(a.window).Sub(now) + time.Second - 1) / time.Second)
		if a.most > 0 && w.counts[a.window][a] >= a.most && (longest == nil || seconds > longest.RetryAfter) {
			longest = wire.Refuse(wire.CodeRateLimited, "this node takes %d %s; wait for %d seconds", a.most, a.what, seconds).After(seconds)
		}
	}
	if longest != nil {
		return nil, longest
	}
	counted := map[allowance]map[allowance]int{} // in the window of the moment, which may have ended by a refund
	for _, a := range allowances {
		if a.most > 0 {
			w.counts[a.window][a]++
			counted[a] = w.counts[a.window]
		}
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for a, counts := range counted {
			if counts[a]--; counts[a] == 0 {
				delete(counts, a)
			}
		}
	}, nil
}

// counted runs a write if there is room for it, and counts it if it succeeds.
func (d *Desk) counted(allowances []allowance, write func() error) error {
	refund, err := d.windows.take(d.Ledger.Now(), allowances)
	if err != nil {
		return err
	}
	if err = write(); err != nil {
		refund()
	}
	return err
}

func (d *Desk) writes(ctx context.Context, by *Caller) []allowance {
	if by.Steward {
		return nil
	}
	all := []allowance{{"writes an hour from a contributor", by.ID, time.Hour, d.HourlyWrites}, {"writes a day from a contributor", by.ID, day, d.DailyWrites}}
	if by.via != "" {
		return append(all, allowance{"proposals a day through another member", by.via, day, (d.TotalWrites + relayedShare - 1) / relayedShare})
	}
	all = append(all, allowance{"writes a day in all", "", day, d.TotalWrites})
	if site, limited := ratelimit.SiteOf(ctx); limited {
		all = append(all, allowance{"writes an hour from an address", site.String(), time.Hour, d.AddressWrites})
	}
	return all
}

func (d *Desk) signups(ctx context.Context) []allowance {
	all := []allowance{{"sign-ups a day in all", "", day, d.TotalSignups}}
	if site, limited := ratelimit.SiteOf(ctx); limited {
		all = append(all, allowance{"sign-ups an hour from an address", site.String(), time.Hour, d.HourlySignups},
			allowance{"sign-ups a day from an address", site.String(), day, d.DailySignups})
	}
	return all
}
