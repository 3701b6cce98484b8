package people

import (
	"context"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/internal/ledger"
)

// Delete erases a person's name, address, passkeys and sessions, and lists their agents no more.
// What they signed stays on the log under their ID, and groups stay merged.
func (d *Desk) Delete(ctx context.Context, s *Session) error {
	if err := s.recent(); err != nil {
		return err
	}
	return d.locked(ctx, s.Handle, func() error {
		p, err := load(d.Ledger.State(), s.Handle)
		if p == nil {
			return err
		}
		err = d.Ledger.Do(ctx, func(tx *ledger.Tx) error { return d.erase(tx, p) })
		return errors.Join(err, d.tidy(p.Handle, holderOf(p.Handle, p.Profile)))
	})
}

func (d *Desk) erase(tx *ledger.Tx, p *Person) (err error) {
	for _, key := range slices.Clone(p.Passkeys) {
		err = errors.Join(err, d.drop(tx, p, key.Key))
	}
	for _, agent := range p.Agents {
		tx.Set(rowAgent+agent, nil)
	}
	tx.Set(rowObserver+p.Observer, nil)
	tx.Set(rowPerson+p.Handle, nil)
	return err
}
