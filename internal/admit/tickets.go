package admit

import (
	"context"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sjnode/sjnode/internal/wire"
)

// A "job_request" names no node, and every member is shown it. So that none can present
// it again and be given the verifier's sealed files, the member that received it first
// reserves it at each host, by a ticket from which the request cannot be worked out. A host
// then takes the request from that member alone.

// maxTickets is how many of each member's are remembered, so that a flood displaces only
// its sender's own.
const maxTickets = 1 << 16

var reservations = service[bool]{"job-tickets", (*Door).reserve}

type tickets struct {
	mu sync.Mutex
	by map[string]*lru.Cache[string, struct{}] // by the member's log
	// since is when this node started. It has forgotten any ticket from before.
	since time.Time
}

func ticket(host string, request wire.Object) string {
	return wire.Digest(wire.Object{"log": host, "request": request})
}

// take gives a ticket to a member, and reports whether nobody had it.
func (t *tickets) take(member, ticket string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, held := range t.by {
		if held.Contains(wire.Scope(ticket)) {
			return false
		}
	}
	if t.by[member] == nil {
		t.by[member], _ = lru.New[string, struct{}](maxTickets)
	}
	t.by[member].Add(wire.Scope(ticket), struct{}{})
	return true
}

func (t *tickets) has(member, ticket string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.by[member] != nil && t.by[member].Contains(wire.Scope(ticket))
}

// checkKnown refuses a request that may have been used before this node started.
func (t *tickets) checkKnown(request wire.Object) error {
	if at, _ := wire.ParseTime(request.Str("time")); at.Before(t.since.Truncate(time.Second)) {
		return wire.Refuse(wire.CodeStale, "the request is older than this node's start, at %s; check your clock, and sign it again", wire.FormatTime(t.since))
	}
	return nil
}

func usedRequest() error {
	return wire.Refuse(wire.CodeStale, "this request has been used, and works only once; sign it again with a new time")
}

func (d *Door) reserve(ctx context.Context, body wire.Object) (*bool, error) {
	if !wire.IsDigest(body.Str("ticket")) {
		return nil, wire.Refuse(wire.CodeBadRequest, "the ticket is malformed; send one")
	}
	return new(d.tickets.take(d.sender(ctx), body.Str("ticket"))), nil
}

// reserveAll returns the members, this one among them, that will take a request from this node.
func (d *Door) reserveAll(ctx context.Context, request wire.Object) ([]string, error) {
	if err := d.tickets.checkKnown(request); err != nil {
		return nil, err
	}
	own := d.Ledger.Own().ID()
	if !d.tickets.take(own, ticket(own, request)) {
		return nil, usedRequest()
	}
	hosts := []string{own}
	reserved, _ := survey(ctx, d, reservations, d.members(), func(log string) wire.Object { return wire.Object{"ticket": ticket(log, request)} })
	for log, granted := range reserved {
		if *granted && log != own {
			hosts = append(hosts, log)
		}
	}
	return hosts, nil
}
