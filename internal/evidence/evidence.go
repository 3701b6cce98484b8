// Package evidence acts on misbehaviour: it logs what this node has caught, and
// checks what the other members say that they have.
package evidence

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

const retry = 5 * time.Second

// Desk handles a node's evidence.
type Desk struct {
	Ledger *ledger.Ledger
	Record *record.Record
	Logger *slog.Logger
}

// Accuse logs evidence as logs are caught, until ctx ends. Being an entry, it
// reaches the other members like any other.
func (d Desk) Accuse(ctx context.Context) {
	for {
		changed, pause := d.Ledger.Changed(), wake.Never
		if err := d.Ledger.Accuse(ctx); err != nil && ctx.Err() == nil {
			d.Logger.Warn("cannot log evidence yet", "error", err)
			changed, pause = nil, retry
		}
		if !wake.Sleep(ctx, pause, changed) {
			return
		}
	}
}

// Weigh checks the other members' evidence as it arrives, until ctx ends.
func (d Desk) Weigh(ctx context.Context) {
	d.Record.Accusations.Work(ctx, 1, func(_ context.Context, subject string) record.Outcome {
		ref := rules.ParseRef(subject)
		leaf, err := d.Ledger.Leaf(ref.Log, ref.Index)
		if err != nil {
			return record.Later
		}
		accused := leaf.Obj("entry").Str("log")
		if reason, _ := d.Ledger.Halted(accused); reason != "" {
			return record.Done
		}
		switch proved, err := d.Ledger.Weigh(wire.ParseEvidence(leaf.Obj("entry"))); {
		case errors.Is(err, tlog.ErrGap):
			return record.Later
		case err != nil:
			d.Logger.Warn("cannot check evidence yet", "entry", subject, "error", err)
			return record.Soon
		case proved:
			reason, _ := d.Ledger.Halted(accused)
			d.Logger.Error("a log goes no further", "log", accused, "reason", reason, "evidence", subject)
		default:
			d.Logger.Info("a member's evidence changes nothing here", "entry", subject, "accused", accused)
		}
		return record.Done
	})
}
