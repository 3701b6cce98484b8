package rounds

import (
	"context"

	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// stillFair takes a job back, and refuses its answer, if a merger of organizations means that
// the verdict would not count. That is held against nobody. The caller holds the round's lock.
func (r *Rounds) stillFair(ctx context.Context, round *Round, lease rules.Lease) error {
	if err := r.Record.CatchUp(ctx); err != nil { // with all that this log may have cross-logged
		return err
	}
	group, err := r.Record.Group(lease.Organization)
	if err != nil || !round.Conflicted(lease, group) {
		return err
	}
	if err := r.change(ctx, round, func(tx *ledger.Tx) error { return r.endLease(tx, round, lease) }); err != nil {
		return err
	}
	return wire.Refuse(wire.CodeNoAssignment, "since this job was given, a person's account has merged your organization with another that has a part in the work, so the job is taken back; ask for another")
}
