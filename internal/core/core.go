// Package core joins a node's parts over stores, a network and a clock that it
// is handed, so that the same code runs on real ones and in a simulation.
package core

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/admit"
	"github.com/sjnode/sjnode/internal/api"
	"github.com/sjnode/sjnode/internal/archive"
	"github.com/sjnode/sjnode/internal/identity"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/wire"
)

// Parts are a node's surroundings. The caller closes them after the Core.
type Parts struct {
	Key        *wire.Key
	Federation *federation.Config
	State      kv.Store
	// Record opens the record's store; with fresh, it empties it first.
	Record    func(fresh bool) (kv.Store, error)
	Public    *blockstore.Public
	Sealed    *blockstore.Sealed
	Transport federation.Transport
	Fetch     archive.Fetch
	Now       func() time.Time // nil means time.Now
	Logger    *slog.Logger

	NoGossip     bool
	PullInterval time.Duration
}

// A Core is a running node, less its listeners.
type Core struct {
	api.Parts
	Public, Local http.Handler

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// New opens the ledger and the record, and starts the workers.
func New(p Parts) (*Core, error) {
	l, err := ledger.Open(ledger.Config{Store: p.State, Key: p.Key, Now: p.Now})
	if err != nil {
		return nil, err
	}
	c := &Core{Parts: api.Parts{Ledger: l, Logger: p.Logger}}
	if err := c.join(p); err != nil {
		l.Close()
		return nil, err
	}
	if err := l.Err(); err != nil {
		p.Logger.Error("this node only serves what it has", "reason", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	for _, run := range []func(context.Context){c.Federation.Run, c.Record.Run, c.Archive.Run, c.Identity.Run, c.Rounds.Run} {
		c.workers.Go(func() { run(ctx) })
	}
	return c, nil
}

func (c *Core) join(p Parts) (err error) {
	if err := c.Ledger.Track(p.Federation.Keys()); err != nil {
		return err
	}
	if c.Record, err = c.openRecord(p, false); errors.Is(err, record.ErrStale) {
		p.Logger.Warn("rebuilding the record from the logs", "reason", err)
		c.Record, err = c.openRecord(p, true)
	}
	if err != nil {
		return err
	}
	c.Federation, err = federation.New(p.Federation, federation.Options{
		Ledger: c.Ledger, Transport: p.Transport, NoGossip: p.NoGossip, PullInterval: p.PullInterval, Logger: p.Logger,
	})
	if err != nil {
		return err
	}
	c.Archive = archive.New(c.Ledger, c.Record, p.Public, p.Fetch, p.Logger)
	c.Identity = identity.New(c.Ledger, c.Record, c.Federation, p.Logger)
	c.Rounds = rounds.New(c.Ledger, c.Record, p.Sealed, p.Public, p.Logger)
	c.Door = admit.New(admit.Parts{
		Ledger: c.Ledger, Record: c.Record, Federation: c.Federation, Identity: c.Identity, Rounds: c.Rounds, Logger: p.Logger,
	})
	c.Public, c.Local = api.New(c.Parts)
	return nil
}

func (c *Core) openRecord(p Parts, fresh bool) (*record.Record, error) {
	store, err := p.Record(fresh)
	if err != nil {
		return nil, err
	}
	return record.Open(store, c.Ledger, policy(p.Federation), p.Logger)
}

func policy(config *federation.Config) record.Policy {
	p := record.Policy{Screens: config.Rules.Screens, Invitations: map[string]int{}}
	for _, m := range config.Members {
		p.Invitations[m.Log()] = m.Cap()
	}
	return p
}

// Reload takes a new federation file.
func (c *Core) Reload(config *federation.Config) error {
	if err := c.Federation.Reload(config); err != nil {
		return err
	}
	c.Record.SetPolicy(policy(config))
	c.Rounds.Sweep()
	return nil
}

// Close stops the workers and the ledger.
func (c *Core) Close() {
	c.stop()
	c.workers.Wait()
	c.Ledger.Close()
}
