// Package recovery takes a node from a restore to its administrator's choice: to resume its log, or to
// retire it. Until then the node takes its log back from its peers, and signs and serves nothing.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/archive"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/people"
	"github.com/sjnode/sjnode/internal/qualify"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/internal/witness"
)

// maxAsking is how long the peers have to say again what they hold.
const maxAsking = 10 * time.Second

// A Desk is safe for concurrent use.
type Desk struct {
	Ledger     *ledger.Ledger
	Record     *record.Record
	Federation *federation.Federation
	Archive    *archive.Archive
	Rounds     *rounds.Rounds
	Credit     *credit.Bank     // nil unless the node is a member
	People     *people.Desk     // likewise
	Witness    *witness.Witness // may be nil
	Witnessed  []wire.NoteKey   // the logs that it witnesses besides the members'
	// Signs is false for a follower, whose log stays empty.
	Signs  bool
	Logger *slog.Logger

	choosing sync.Mutex
}

// Chosen is what came of a choice.
type Chosen struct {
	Standing
	Rounds rounds.Mended `json:"rounds"`
	// Renounced are the origins of the logs that the node's witness key cosigns no more.
	Renounced []string `json:"renounced"`
}

// Choose ends the wait, having made the rest of the node's state agree with its log. It refuses
// while there is an obstacle, unless forced. If it fails, the node is still waiting.
func (d *Desk) Choose(ctx context.Context, retire, force bool) (*Chosen, error) {
	if !d.choosing.TryLock() {
		return nil, wire.Refuse(wire.CodeConflict, "another choice is being carried out; wait for it")
	}
	defer d.choosing.Unlock()
	c := &Chosen{Standing: *d.Standing(ctx), Renounced: []string{}}
	restored := d.Ledger.Restored()
	if restored == nil {
		return nil, wire.Refuse(wire.CodeConflict, "this node is not waiting after a restore, so there is nothing to choose")
	}
	if err := c.allows(retire, force); err != nil {
		return nil, err
	}
	if err := d.mend(ctx, restored, c); err != nil {
		d.Logger.Error("cannot end the wait after a restore", "error", err)
		return nil, wire.Refuse(wire.CodeUnavailable, "the node is still waiting, since it could not bring its state up to date: %v", err)
	}
	if err := d.Ledger.Release(c.Size, retire); err != nil {
		return nil, err
	}
	d.Logger.Warn("the administrator has ended the wait after a restore", "retired", retire, "size", c.Size, "despite", c.Obstacles)
	c.Waiting = false
	return c, nil
}

func (d *Desk) mend(ctx context.Context, restored *ledger.Restored, c *Chosen) (err error) {
	err = wake.Poll(ctx, func() (bool, error) { // until a rebuild has ended, too
		if err := d.Record.CatchUp(ctx); err != nil {
			return false, err
		}
		progress, err := d.Record.Progress()
		return !progress.Rebuilding, err
	})
	if err != nil {
		return err
	}
	if c.Rounds, err = d.Rounds.Mend(ctx, restored.From, c.Size); err != nil {
		return fmt.Errorf("its rounds: %w", err)
	}
	if d.Credit != nil {
		if err := d.Ledger.Mend(d.Credit.Distrust); err != nil {
			return fmt.Errorf("its credit book: %w", err)
		}
		if err := d.Ledger.Mend(qualify.Distrust); err != nil {
			return fmt.Errorf("its qualification tests: %w", err)
		}
		if err := d.People.Mend(ctx, restored.From, c.Size); err != nil {
			return fmt.Errorf("its people's accounts: %w", err)
		}
	}
	if err := d.Archive.Purge(ctx); err != nil {
		return fmt.Errorf("erasing what is withdrawn: %w", err)
	}
	return d.mendWitness(c)
}

// mendWitness goes on with the logs of which the node has a sound replica, and gives up the rest.
func (d *Desk) mendWitness(c *Chosen) (err error) {
	if d.Witness == nil {
		return nil
	}
	sound := map[string]bool{}
	renounce := func(origin string) {
		if _, seen := sound[origin]; !seen {
			sound[origin], c.Renounced, err = false, append(c.Renounced, origin), errors.Join(err, d.Witness.Renounce(origin))
		}
	}
	for _, log := range d.Ledger.Logs() {
		if halt, _ := d.Ledger.Halted(log.ID()); halt != "" {
			renounce(wire.Origin(log.ID()))
		} else {
			sound[wire.Origin(log.ID())], err = true, errors.Join(err, d.Witness.CatchUp(log))
		}
	}
	for _, key := range d.Witnessed {
		renounce(key.Name)
	}
	return err
}
