package fsck

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

// Rebuild empties the record, and fills it again. In a running node the workers go on with that
// even if ctx ends, and in a stopped one they do at its next start.
func (n *Node) Rebuild(ctx context.Context, progress func(Progress)) error {
	if err := n.Record.Rebuild(); err != nil {
		return err
	}
	return n.Refill(ctx, progress)
}

// Refill returns once the record has the logs' entries and the claims of the files that are here,
// and its search index has followed. progress may be nil.
func (n *Node) Refill(ctx context.Context, progress func(Progress)) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	r := &run{Node: n, Options: Options{Progress: progress}, ctx: ctx}

	filled := make(chan struct{})
	workers.Go(func() {
		if err := n.Record.Fill(ctx); err != nil {
			fail(err)
		}
		close(filled)
	})
	r.result.Check = "entries"
	for done := false; !done; {
		select {
		case <-filled:
			done = true
		case <-time.After(100 * time.Millisecond):
		}
		p, _ := n.Record.Progress()
		if r.progress(0, p.Filed, p.Entries) != nil {
			return context.Cause(ctx)
		}
	}

	r.result.Check = "bundles"
	err := r.eachEntry("", func(_ rules.Ref, entry wire.Object) error {
		if entry.Type() != "bundle" {
			return nil
		}
		return n.Archive.Reread(ctx, entry.Str("bundle"))
	})
	goal, goalErr := n.Record.Progress()
	if err = errors.Join(err, goalErr); err != nil {
		return err
	}

	r.result.Check = "search index"
	if n.Stopped {
		workers.Go(func() { n.Record.Index(ctx) })
	}
	var indexed uint64
	moved := time.Now()
	return wake.Poll(ctx, func() (bool, error) {
		p, err := n.Record.Progress()
		if p.Indexed != indexed {
			indexed, moved = p.Indexed, time.Now()
		} else if time.Since(moved) > maxStall {
			return false, fmt.Errorf("the search index has not moved for %v; the node's log says why", maxStall)
		}
		return p.Indexed >= min(goal.Changes, p.Changes), errors.Join(err, r.progress(0, min(p.Indexed, goal.Changes), goal.Changes))
	})
}

// Rebuilt is the outcome of a rebuild.
type Rebuilt struct {
	Running bool   `json:"running"`
	Logs    int    `json:"logs"`
	Entries uint64 `json:"entries"`
}

// Rebuilt says what the record holds.
func (n *Node) Rebuilt() (Rebuilt, error) {
	p, err := n.Record.Progress()
	return Rebuilt{!n.Stopped, len(n.Ledger.Logs()), p.Filed}, err
}

// maxStall allows for the one change that has every claim examined.
const maxStall = time.Hour
