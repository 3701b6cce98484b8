package people

import (
	"context"
	"errors"
	"fmt"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// Mend brings the accounts level with the own log's entries from one index up to another, which
// have come back from peers after a restore. It ends every session, since the backup may have
// some that were signed out. It signs nothing, and may be repeated.
func (d *Desk) Mend(ctx context.Context, from, size uint64) error {
	for index := from; index < size; index++ {
		leaf, err := d.Ledger.Leaf(d.Ledger.Own().ID(), index)
		if entry := leaf.Obj("entry"); entry.Type() == "observer_key" || entry.Type() == "observer_key_removal" {
			err = d.Ledger.Mend(func(tx *ledger.Tx) error { return d.replay(tx, entry) })
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return fmt.Errorf("entry %d: %w", index, err)
		}
	}
	return d.Ledger.Mend(func(tx *ledger.Tx) error {
		epoch, err := kv.GetUint(tx, rowEpoch)
		kv.SetUint(tx, rowEpoch, epoch+1)
		return err
	})
}

func (d *Desk) replay(tx *ledger.Tx, entry wire.Object) error {
	p, err := by(tx, rowPasskey+entry.Str("key"))
	if p == nil {
		return err
	}
	if entry.Type() == "observer_key" {
		p.Observer = entry.Str("observer")
		tx.Set(rowObserver+p.Observer, []byte(p.Handle))
	} else if p.forget(tx, entry.Str("key")); len(p.Passkeys) == 0 { // nobody could sign in to it, and it was most likely deleted
		_, err := d.erase(tx, p) // the log has the counts
		return err
	}
	kv.SetJSON(tx, rowPerson+p.Handle, p)
	return nil
}
