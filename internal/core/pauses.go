package core

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/floor"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/stall"
	"github.com/sjnode/sjnode/internal/wake"
)

// A node pauses for two reasons. Below its floor of free space it takes nothing that needs room.
// After a restore it only replicates, until its administrator has chosen.

// pausable returns parts that refuse what a paused node must not do.
func (c *Core) pausable(p Parts) Parts {
	c.floor, c.unfloored = p.Floor, p.Sealed
	fetch := p.Fetch
	p.Fetch = func(ctx context.Context, likely string, maxSize int64, digests ...string) error {
		return c.floor.While(ctx, func(ctx context.Context) error { return fetch(ctx, likely, maxSize, digests...) })
	}
	p.Sealed, p.Transport = flooredSealed{p.Sealed, c.floor}, withheldRelays{p.Transport, c.Ledger}
	return p
}

// unwilling returns the reason for a pause, or "".
func (c *Core) unwilling() string {
	switch restored := c.Ledger.Restored(); {
	case restored != nil:
		return `it signs and serves nothing until its administrator chooses, with "sjnode restore status", since ` + restored.Reason
	case c.floor.Err() != nil:
		return "it is short of disk space, and goes on by itself once there is room"
	}
	return ""
}

// joinPauses comes last, since it takes over the workers and wraps the handlers.
func (c *Core) joinPauses(p Parts) {
	d := &c.recovery
	d.Ledger, d.Record, d.Federation, d.Archive, d.Rounds, d.Credit = c.Ledger, c.Record, c.Federation, c.Archive, c.Rounds, c.Credit
	d.People, d.Signs, d.Logger = c.People, p.Role != Follower, p.Logger
	c.Public, c.Local = d.Withhold(c.floored(c.Public)), d.Local(c.floored(c.Local))
	if acting := c.jobs; acting != nil { // a node that is opened only to be read has none
		c.jobs = []func(context.Context){c.Federation.Run, c.Record.Run, c.Record.Index, c.watchFloor, func(ctx context.Context) { c.act(ctx, acting, p.Alarms) }}
	}
}

// act runs the workers that fetch, erase or sign, except while the node waits after a restore.
func (c *Core) act(ctx context.Context, jobs []func(context.Context), alarms *alarm.Board) {
	await := func(waiting bool) bool {
		for changed := c.Ledger.Changed(); (c.Ledger.Restored() != nil) != waiting; changed = c.Ledger.Changed() {
			if !wake.Sleep(ctx, wake.Never, changed) {
				return false
			}
		}
		return ctx.Err() == nil
	}
	for {
		if c.Ledger.Restored() != nil {
			alarms.Raise(alarm.Stopped, "restore", c.unwilling())
		}
		if !await(false) {
			return
		}
		alarms.Clear(alarm.Stopped, "restore")
		var workers sync.WaitGroup
		running, stop := context.WithCancel(ctx)
		for _, job := range jobs {
			workers.Go(func() { job(running) })
		}
		await(true)
		stop()
		workers.Wait()
	}
}

// watchFloor keeps a read-only spell from counting against any verifier.
func (c *Core) watchFloor(ctx context.Context) {
	for changed := c.floor.Changed(); wake.Sleep(ctx, wake.Never, changed); {
		changed = c.floor.Changed()
		c.Rounds.RenewLeases()
		c.Rounds.Sweep()
	}
}

// urgently lets a worker that takes content down sign below the floor.
func urgently(job func(context.Context)) func(context.Context) {
	return func(ctx context.Context) { job(floor.Urgent(ctx)) }
}

var takedowns = []string{"/admin/withdrawals", "/admin/bans", "/admin/word-removals", "/admin/moderation", "/admin/memory/accounts"}

func (c *Core) floored(rest http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case slices.Contains(takedowns, r.URL.Path):
			r = r.WithContext(floor.Urgent(r.Context()))
		case r.URL.Path == "/witness/add-checkpoint" && c.floor.Err() != nil:
			httpjson.Refuse(w, r, floor.ErrLow)
			return
		}
		rest.ServeHTTP(w, r)
	})
}

type withheldRelays struct {
	federation.Transport
	ledger *ledger.Ledger
}

func (t withheldRelays) Handle(protocol string, maxRequest int, fn func(context.Context, string, []byte) ([]byte, error)) {
	relayed := strings.HasPrefix(protocol, "/sjnode/relay/")
	t.Transport.Handle(protocol, maxRequest, func(ctx context.Context, from string, request []byte) ([]byte, error) {
		if relayed && t.ledger.Restored() != nil {
			return nil, ledger.ErrRestored
		}
		return fn(ctx, from, request)
	})
}

type flooredSealed struct {
	files.Sealed
	floor *floor.Floor
}

func (s flooredSealed) Put(holder string, contents ...[]byte) error {
	if err := s.floor.Err(); err != nil {
		return err
	}
	return s.Sealed.Put(holder, contents...)
}

func (s flooredSealed) Append(holder, digest string, size, offset int64, r io.Reader) (int64, error) {
	if err := s.floor.Err(); err != nil {
		return offset, err
	}
	return s.Sealed.Append(holder, digest, size, offset, stall.OnRead(r, func(int) error { return s.floor.Err() }))
}
