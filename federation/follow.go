package federation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sjnode/sjnode/internal/remote"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

// A followed member is somebody else's server, with no stake in this federation.
const (
	followRequests = 4 // in flight at once
	followPage     = 100
	maxFollowPause = 30 * time.Minute
)

// followHTTP keeps a replica level with a member that only has the read API.
func (f *Federation) followHTTP(ctx context.Context, m *member) {
	c, err := remote.New(m.url, remote.Options{InFlight: followRequests})
	if err != nil {
		f.logger.Error("cannot follow a member", "url", m.url, "error", err)
		return
	}
	for failures := 0; ; {
		var err error
		if halt, _ := f.ledger.Halted(m.log); halt == "" {
			err = f.copyLog(ctx, m, c)
		}
		if ctx.Err() != nil {
			return
		}
		f.mu.Lock()
		if failures++; err == nil {
			failures, m.problem = 0, ""
		} else if m.problem != err.Error() {
			m.problem = err.Error()
			f.logger.Warn("cannot follow a member", "url", m.url, "error", err)
		}
		m.reached = err == nil
		f.mu.Unlock()
		if !wake.Sleep(ctx, wake.Backoff(failures+1, f.opts.FollowInterval, max(maxFollowPause, f.opts.FollowInterval)), nil) {
			return
		}
	}
}

// copyLog makes extensions of what the member serves, and applies them like any
// peer's.
func (f *Federation) copyLog(ctx context.Context, m *member, c *remote.Client) error {
	log := f.ledger.Log(m.log)
	if log == nil || m.until != nil && log.Size() >= m.until.Size {
		return nil
	}
	d, err := c.Describe(ctx)
	switch {
	case err != nil:
		return err
	case d.PublicKey != log.PublicKey():
		return fmt.Errorf("the URL serves the log %s; correct the member's key or URL", wire.Quote(d.Log))
	case d.Head == nil || *d.Head == wire.Head(log.Head()):
		return nil
	}
	base := tlog.Extension{Head: tlog.Head(*d.Head), Start: d.Head.Size, Root: d.Head.Root}
	if d.HasCheckpointKeys && d.Head.Size > log.Size() {
		base.CheckpointKeys = wire.Canonical(d.CheckpointKeys)
		if base.Checkpoint, err = c.Checkpoint(ctx, d.Head.Size); err != nil {
			return err
		}
	}
	if m.until != nil {
		probe := base
		probe.Start, probe.Root = m.until.Size, m.until.Root
		if probe.Proof, err = c.Consistency(ctx, probe.Start, d.Head.Size); err != nil {
			return err
		}
		if err := f.apply(&probe); err != nil {
			return err
		}
	}
	for count := uint64(followPage); log.Held() < d.Head.Size; {
		err := f.copyRange(ctx, c, log, base, count)
		switch {
		case errors.Is(err, tlog.ErrTooLarge) && count > 1:
			count /= 2
		case err != nil:
			return err
		case m.until != nil && log.Size() >= m.until.Size:
			return nil
		}
	}
	return f.apply(&base) // shows what is held, or catches a fork at a size that we have
}

func (f *Federation) copyRange(ctx context.Context, c *remote.Client, log *tlog.Log, x tlog.Extension, count uint64) error {
	x.Start = min(log.Held(), x.Head.Size)
	served, err := c.Entries(ctx, x.Start, min(x.Start+count, x.Head.Size))
	if err != nil {
		return err
	}
	for _, e := range served {
		x.Entries = append(x.Entries, tlog.Entry{Leaf: wire.Canonical(e.Leaf), Signed: wire.Canonical(e.Signed)})
	}
	if x.Root, err = log.RootAfter(x.Start, x.Entries); err != nil {
		return err
	}
	if x.End() < x.Head.Size {
		if x.Proof, err = c.Consistency(ctx, x.End(), x.Head.Size); err != nil {
			return err
		}
	}
	if err = f.apply(&x); errors.Is(err, tlog.ErrInvalid) {
		// No signature covers these answers, so they prove nothing against the log.
		return fmt.Errorf("what it serves from entry %d on does not continue our copy to its head: %w", x.Start, err)
	}
	return err
}
