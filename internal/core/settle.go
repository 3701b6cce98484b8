package core

import (
	"context"
	"errors"
	"time"

	"github.com/sjnode/sjnode/internal/record"
)

// queuePatience bounds the wait for tasks, which may be asking for files that no peer in reach has.
const queuePatience = 5 * time.Second

// Settle hears from the peers, and does now whatever is due by the node's clock, without waiting
// for the workers' timers. A testnet calls it when it has moved that clock, or mended a link.
func (c *Core) Settle(ctx context.Context) error {
	c.Federation.Sync(ctx)
	if err := c.Record.CatchUp(ctx); err != nil {
		return err
	}
	if c.unwilling() != "" { // its workers are paused
		return c.Record.IndexDue(ctx)
	}
	var err error
	if c.Role == Member && c.Ledger.Err() == nil {
		_, err = c.Fieldwork.CloseDue(ctx)
		err = errors.Join(err, c.Rounds.SweepNow(ctx), c.Swarms.Sweep(ctx))
	}
	err = errors.Join(err, c.Record.CatchUp(ctx), c.Record.Hurry())
	patience, cancel := context.WithTimeout(ctx, queuePatience)
	defer cancel()
	for _, q := range []*record.Queue{c.Record.Goals, c.Record.Cases, c.Record.Erasures, c.Record.Contents, c.Record.Grants} {
		if tried := q.Tried(patience); patience.Err() == nil {
			err = errors.Join(err, tried)
		}
	}
	return errors.Join(err, c.Record.CatchUp(ctx), c.Record.IndexDue(ctx), c.Snapshots.Renew(ctx))
}
