package people

import (
	"context"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// Delete erases a person's name, address, passkeys and sessions, takes their votes back, and lists
// their agents no more.
// What they signed stays on the log under their ID, and groups stay merged.
func (d *Desk) Delete(ctx context.Context, s *Session) error {
	if err := s.recent(); err != nil {
		return err
	}
	return d.locks.With(ctx, s.Handle, func() error {
		p, err := load(d.Ledger.State(), s.Handle)
		if p == nil {
			return err
		}
		err = d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
			p, err := load(tx, s.Handle) // another account may just have taken one of its agents
			if p == nil {
				return err
			}
			counts, err := d.erase(tx, p)
			for _, entry := range counts {
				_, _ = tx.Append(entry, nil) // a failure fails the change
			}
			return err
		})
		return errors.Join(err, d.tidy(p.Handle, holderOf(p.Handle, p.Profile)))
	})
}

// erase returns the entries that give the new counts of votes.
func (d *Desk) erase(tx *ledger.Tx, p *Person) (counts []wire.Object, err error) {
	for _, idea := range p.Votes {
		entry, countErr := count(tx, idea, false)
		counts, err = append(counts, entry), errors.Join(err, countErr)
	}
	for _, key := range slices.Clone(p.Passkeys) {
		err = errors.Join(err, d.drop(tx, p, key.Key))
	}
	for _, agent := range p.Agents {
		tx.Set(rowAgent+agent, nil)
	}
	tx.Set(rowObserver+p.Observer, nil)
	tx.Set(rowPerson+p.Handle, nil)
	return counts, err
}
