package admit

import (
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/rules"
)

// A track record is read again after this long, and not for every request.
const (
	recordLife = 10 * time.Minute
	maxRecords = 1 << 14
)

type trackRecord struct {
	heldUp int
	read   time.Time
}

// panelist reports whether an operator may sit on panels: a member invited it, or it has
// a track record.
func (d *Door) panelist(o *rules.Operator) (bool, error) {
	now, needed := d.Ledger.Now(), d.Federation.Config().Rules.TrackRecord
	if o.IdentityOf("invited") != nil {
		return true, nil
	}
	if !slices.ContainsFunc(o.Identities, func(f rules.Fact) bool { return now.Sub(f.Time) >= rules.PanelistAge }) {
		return false, nil
	}
	known, _ := d.records.Get(o.ID)
	if now.Sub(known.read) >= recordLife {
		heldUp, err := d.Record.HeldUp(o.ID, needed, now)
		if err != nil {
			return false, err
		}
		known = trackRecord{heldUp, now}
		d.records.Add(o.ID, known)
	}
	return known.heldUp >= needed, nil
}
