// Package fieldwork hosts the field tasks that this node takes. It holds each for the node's administrator
// to approve, logs its observations in turn with their records secret, and reveals those when it closes.
package fieldwork

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/identity"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/moderation"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/internal/words"
)

const (
	rowDeclined = "fieldwork/declined/" // <task>
	rowDue      = "fieldwork/due/"      // 8 bytes of time, and a task with secret records that closes then
)

// Parts are what a desk works with.
type Parts struct {
	Ledger     *ledger.Ledger
	Record     *record.Record
	Identity   *identity.Service
	Words      *words.Store
	Moderation *moderation.Queue
	Sealed     files.Sealed
	Logger     *slog.Logger
}

// A Desk is safe for concurrent use.
type Desk struct {
	Parts
	locks   wake.Locks // by task, from reading it to logging
	changed wake.Signal
}

// New returns a member's desk, which the moderation queue then knows.
func New(parts Parts) *Desk {
	d := &Desk{Parts: parts}
	d.Moderation.Register("task", moderation.Kind{Text: d.textOf, Decide: d.decide})
	return d
}

// with runs fn on a task as the record has it, or on nil, while nothing else can change it.
func (d *Desk) with(ctx context.Context, id string, fn func(*record.Fieldwork) error) error {
	unlock, err := d.locks.Lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	if err := d.Record.CatchUp(ctx, d.Ledger.Own()); err != nil {
		return err
	}
	work, err := d.Record.Fieldwork(id)
	if err == nil {
		err = fn(work)
	}
	return errors.Join(err, d.Record.CatchUp(ctx, d.Ledger.Own()))
}

// Run reveals the records of tasks whose time has run out, until ctx ends. It first erases any
// proposal that a crash left.
func (d *Desk) Run(ctx context.Context) {
	swept := false
	for failures := 1; ; failures++ {
		changed, sleep := d.changed.Next(), wake.Sleep
		pause, err := d.CloseDue(ctx)
		if !swept && err == nil {
			err = d.sweep(ctx)
			swept = err == nil
		}
		if err == nil {
			failures = 0
		} else if sleep, pause = wake.Rest, wake.Backoff(failures, time.Second, time.Hour); ctx.Err() == nil && !errors.As(err, new(*wire.Refusal)) {
			d.Logger.Error("cannot close the field tasks that are due", "error", err)
		}
		if !sleep(ctx, pause, changed) {
			return
		}
	}
}

// CloseDue makes one pass of [Desk.Run], and says how long it is until the next task is due.
func (d *Desk) CloseDue(ctx context.Context) (time.Duration, error) {
	for {
		var next string
		if err := d.Ledger.State().Scan(rowDue, "", func(rest string, _ []byte) bool { next = rest; return false }); err != nil || next == "" {
			return wake.Never, err
		}
		if wait := time.UnixMilli(int64(kv.ParseUint(next))).Sub(d.Ledger.Now()); wait > 0 {
			return min(wait, time.Hour), nil // in case the clock is set
		}
		err := d.with(ctx, next[8:], func(work *record.Fieldwork) error {
			var secrets []secret
			var err error
			if work != nil && work.Log == d.Ledger.Own().ID() && !work.Revealed {
				secrets, err = d.secrets(work)
			}
			if err != nil {
				return err
			}
			return d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
				tx.Set(rowDue+next, nil)
				return reveal(tx, work, secrets)
			})
		})
		if err != nil {
			return 0, err
		}
	}
}
