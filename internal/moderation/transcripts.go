package moderation

import (
	"context"

	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// transcripts is [Queue.Contributions], except that keeping one never takes the place of its screens.
func (q *Queue) transcripts() Kind {
	return Kind{Text: q.textOf, Decide: func(ctx context.Context, d Decision, done func(*ledger.Tx) error) error {
		_, origin, err := q.own(ctx, d.ID)
		switch {
		case err != nil:
			return err
		case !d.Keep || origin.State != rules.Waiting:
			return q.decideOn(ctx, d, done)
		case d.Item == nil:
			return wire.Refuse(wire.CodeConflict, "it is waiting for its screens, and is shown when they pass it")
		}
		return q.Ledger.Do(ctx, done)
	}}
}
