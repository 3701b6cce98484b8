package rounds

import (
	"context"

	"golang.org/x/time/rate"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// Each operator may lodge one commitment a second, and a minute's worth at once.
const (
	lodgingRate  = 1
	lodgingBurst = 60
	maxLodgers   = 16384 // whose rates are remembered
)

// Lodge logs a commitment that another member is to seal, so that the host
// cannot sit on the submission. The entry names nobody. It returns the entry's
// index, which is that of the first if it has been lodged before.
func (r *Rounds) Lodge(ctx context.Context, operator, commitment string) (index uint64, err error) {
	r.lodgers.ContainsOrAdd(operator, rate.NewLimiter(lodgingRate, lodgingBurst))
	if limiter, ok := r.lodgers.Get(operator); ok && !limiter.Allow() {
		return 0, wire.Refuse(wire.CodeRateLimited, "an operator may lodge %d commitments a minute; wait and try again", lodgingBurst).After(1)
	}
	err = r.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		row := rowLodged + wire.Hex(commitment)
		value, err := tx.Get(row)
		if index = kv.ParseUint(value); err != nil || value != nil {
			return err
		}
		index, err = tx.Append(wire.Object{"type": "x_commitment", "commitment": commitment}, nil)
		kv.SetUint(tx, row, index)
		return err
	})
	return index, err
}
