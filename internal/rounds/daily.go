package rounds

import (
	"errors"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

const day = 24 * time.Hour

// A daily counts something over the last day, at this host.
type daily struct {
	what, whose string
	most        int
}

// An hour is what was counted from Start on. It is forgotten a day after that, so a row
// stays small however high its limit is.
type hour struct {
	Start time.Time
	Count float64
}

func (r *Rounds) handBacks(organization string) daily {
	return daily{"jobs handed back or left to lapse", organization, r.Rules().HandBacks}
}

func (r *Rounds) attestations(operator string) daily {
	return daily{"attestations", operator, r.Rules().DailyAttestations}
}

func (d daily) row() string { return rowDaily + wire.Hash([]byte(d.what+"\n"+d.whose)) }

func (d daily) read(rows kv.Getter, now time.Time) (hours []hour, total float64, err error) {
	stored, err := kv.GetJSON[[]hour](rows, d.row())
	if stored != nil {
		hours = slices.DeleteFunc(*stored, func(h hour) bool { return now.Sub(h.Start) >= day })
	}
	for _, h := range hours {
		total += h.Count
	}
	return hours, total, err
}

func (d daily) count(tx *ledger.Tx, now time.Time, amount float64) error {
	hours, _, err := d.read(tx, now)
	if len(hours) == 0 || now.Sub(hours[len(hours)-1].Start) >= time.Hour {
		hours = append(hours, hour{Start: now})
	}
	hours[len(hours)-1].Count += amount
	kv.SetJSON(tx, d.row(), hours)
	return err
}

// check refuses if the limit has been reached.
func (d daily) check(rows kv.Getter, now time.Time) error {
	hours, total, err := d.read(rows, now)
	if err != nil || total < float64(d.most) {
		return err
	}
	next := hours[0].Start.Add(day)
	return wire.Refuse(wire.CodeRateLimited, "%s has reached this host's limit of %d %s in a day; try again at %s", d.whose, d.most, d.what, wire.FormatTime(next)).
		After(1 + int(next.Sub(now).Seconds()))
}

func (d daily) take(tx *ledger.Tx, now time.Time) error {
	return errors.Join(d.check(tx, now), d.count(tx, now, 1))
}
