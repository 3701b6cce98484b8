package core

import (
	"context"
	"errors"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/fsck"
	"github.com/sjnode/sjnode/internal/ledger"
)

// Unopened returns as much of a node as can be checked before its ledger opens.
func Unopened(p Parts) *fsck.Node {
	n := &fsck.Node{
		Stored: ledger.Config{Store: p.State, Key: p.Key}, Federation: func() *federation.Config { return p.Federation },
		Transport: p.Transport, Disk: p.Disk,
	}
	if p.Role == SecondLog {
		n.Stored.Upstream = p.Federation.Members[0].Key
	}
	return n
}

// joinScrub needs every part that it checks.
func (c *Core) joinScrub(p Parts) {
	n := Unopened(p)
	n.Federation, n.Derived, n.Sealed = c.Federation.Config, p.Record, p.Sealed
	n.Ledger, n.Record, n.Archive, n.Rounds, n.Words = c.Ledger, c.Record, c.Archive, c.Rounds, c.Words
	n.Replace = func(ctx context.Context, digest string) error {
		return p.Floor.While(ctx, func(ctx context.Context) error { return p.Disk.Replace(ctx, digest) })
	}
	c.Fsck, c.Scrub = n, fsck.NewScrub(n, p.Scrub, p.Alarms, p.Logger)
	c.Ledger.OnDamage(c.Scrub.Suspect)
	if store, ok := p.Public.(interface{ OnDamage(func(digest string)) }); ok {
		store.OnDamage(c.Scrub.Suspect)
	}
	c.jobs = append(c.jobs, func(ctx context.Context) { c.Scrub.Run(ctx, c.Federation.WaitLevel) })
	if p.Disk.Stopped { // it is open only to be checked
		c.jobs = nil
		c.Ledger.Guard(func(context.Context) error { return errors.New("a stopped node signs nothing") })
	}
}
