package people

import (
	"context"
	"errors"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/ratelimit"
	"github.com/sjnode/sjnode/internal/wire"
)

const day = 24 * time.Hour

// A quota is how many of something this node takes in a UTC day.
type quota struct {
	what string
	most uint64
}

var (
	accountsInAll     = quota{"new accounts", 1000}
	accountsOfSite    = quota{"new accounts from an address", 10}
	mailsToAddress    = quota{"messages for an e-mail address", 10}
	mailsOfSite       = quota{"account requests from an address", 20}
	mailsOfStrangers  = quota{"account requests from operators with no identity", 200}
	mailsOfOrg        = quota{"account requests from an organization", 100}
	passkeysOfPerson  = quota{"new passkeys from a person", 20}
	consentsOfSite    = quota{"requests for a vouch from an address", 50}
	listingsOfPerson  = quota{"new agents from a person", 100}
	profilesOfPerson  = quota{"changes of name from a person", 20}
	rightsOfOperators = quota{"requests about rights from an operator", 20}
)

func dayOf(t time.Time) string { return kv.Uint(uint64(t.Unix() / int64(day.Seconds()))) }

// take counts one against whoever is named. The row does not say who that is.
func (d *Desk) take(tx *ledger.Tx, q quota, whose string) error {
	now := d.Ledger.Now()
	row := rowQuota + dayOf(now) + d.Ledger.Secret("quota " + q.what + "\n" + whose)[:32]
	taken, err := kv.GetUint(tx, row)
	if err == nil && taken >= q.most {
		next := now.Truncate(day).Add(day)
		return wire.Refuse(wire.CodeRateLimited, "this node takes %d %s in a day; try again at %s", q.most, q.what, wire.FormatTime(next)).After(1 + int(next.Sub(now).Seconds()))
	}
	kv.SetUint(tx, row, taken+1)
	return err
}

// takeFromSite counts one against the network address of a request, unless that is exempt.
func (d *Desk) takeFromSite(ctx context.Context, tx *ledger.Tx, q quota) error {
	if site, limited := ratelimit.SiteOf(ctx); limited {
		return d.take(tx, q, site.String())
	}
	return nil
}

func (d *Desk) sweepQuotas(ctx context.Context) error {
	const batch = 10_000
	for today := dayOf(d.Ledger.Now()); ; {
		var old []string
		err := d.Ledger.State().Scan(rowQuota, "", func(rest string, _ []byte) bool {
			if rest < today {
				old = append(old, rowQuota+rest)
			}
			return rest < today && len(old) < batch
		})
		if len(old) > 0 {
			err = errors.Join(err, d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
				for _, row := range old {
					tx.Set(row, nil)
				}
				return nil
			}))
		}
		if err != nil || len(old) < batch {
			return err
		}
	}
}
