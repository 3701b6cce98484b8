package memory

import (
	"context"
	"errors"

	"github.com/sjnode/sjnode/internal/quickjson"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A member relays its own contributors' proposals to a record's host. No token leaves it: the host
// takes its word for who wrote one, and checks everything else again. The member takes the host's
// word for nothing but a refusal, and answers from its own copy of the host's log.
const (
	relayService = "memory-proposals"
	maxRelayed   = 4 * MaxBody // canonical numbers can be longer than they were sent
)

var relayedProposal = wire.Closed(wire.Members{"record": wire.MemoryRef("rec"), "author": wire.MemoryRef("ctr"), "key?": wire.DigestText, "body": wire.AnyObject})

type relayReply struct {
	Revision string        `json:"revision,omitempty"`
	Replayed bool          `json:"replayed,omitempty"`
	Refusal  *wire.Refusal `json:"refusal,omitempty"`
	Details  wire.Object   `json:"details,omitempty"`
}

// relay counts a proposal here, and remembers its key here too, which is what notices
// the key's use on a record of another host.
func (d *Desk) relay(ctx context.Context, host, record string, w Write, a attempt) (*Proposed, error) {
	if id, err := d.earlier(a); err != nil {
		return nil, err
	} else if id != "" {
		return d.proposed(id, true)
	}
	if m, _ := d.Federation.Config().MemberByLog(host); m.Until != nil || len(m.Addresses) == 0 {
		return nil, wire.Refuse(wire.CodeWrongNode, "the record's host, %s, is retired with no successor, or is only followed; create a record that links to this one", m.Name)
	}
	// Below the floor, the host's entry would not arrive.
	if err := d.inTurnFor(ctx, w.By, d.Words.Floor.Err); err != nil {
		return nil, err
	}
	var reply relayReply
	err := d.counted(d.writes(ctx, w.By), func() (err error) {
		reply, err = d.ask(ctx, host, record, w, a)
		return err
	})
	if err == nil || wire.RefusedAs(err, wire.CodeStaleBase) {
		d.Identity.Refresh(ctx) // so that the sender can read here what it has been told of
	}
	if err != nil {
		return nil, err
	}
	id := reply.Revision
	m, err := d.Record.MemoryItem(id)
	if err != nil {
		return nil, err
	}
	if m == nil || m.Under != record || m.Author != w.By.ID || m.Signed != w.Body.Has("signature") ||
		m.Words != wire.Digest(revisionContent(w.Body, id, record, w.By.ID, createdAt(id))) {
		return nil, wire.Refuse(wire.CodeUnavailable, "the record's host, %s, says that it took this as %s, but its log does not show that yet; "+
			"look for that revision later, and send this again if it is missing or differs", d.Identity.Describe(host), id).After(5)
	}
	if d.Words.Fetch(ctx, m.Words); a.Key != "" {
		_ = d.Ledger.Do(ctx, d.remember(a, id)) // without it, the host's row stops a repeat
		d.sweep(ctx)
	}
	return d.proposed(id, reply.Replayed)
}

// ask returns a host's reply if that names a revision.
func (d *Desk) ask(ctx context.Context, host, record string, w Write, a attempt) (reply relayReply, err error) {
	request := wire.Object{"record": record, "author": w.By.ID, "body": w.Body}
	if a.Key != "" {
		request["key"] = a.Key
	}
	data, err := d.Federation.Relay(ctx, host, relayService, wire.Canonical(request))
	switch {
	case err != nil || quickjson.Unmarshal(data, &reply) != nil:
	case reply.Refusal != nil:
		reply.Refusal.Message, reply.Refusal.Details = "the record's host, "+d.Identity.Describe(host)+", says: "+reply.Refusal.Message, reply.Details
		return reply, reply.Refusal
	case wire.IsULID("rev", reply.Revision):
		return reply, nil
	}
	return reply, wire.Refuse(wire.CodeUnavailable, "the record's host, %s, cannot be reached, and may or may not have taken this; send it again later, with an Idempotency-Key", d.Identity.Describe(host)).After(5)
}

// serveProposal never relays in turn, so two members that disagree about a host cannot pass a call back and forth.
func (d *Desk) serveProposal(ctx context.Context, from string, request []byte) []byte {
	var reply relayReply
	p, err := d.takeProposal(ctx, from, request)
	switch {
	case err == nil:
		reply.Revision, reply.Replayed = p.Revision.ID, p.Replayed
	case errors.As(err, &reply.Refusal):
		reply.Details = reply.Refusal.Details
	default:
		d.Logger.Error("cannot take a relayed proposal", "error", err)
		reply.Refusal = wire.Refuse(wire.CodeUnavailable, "this node failed to take it; try again later").After(5)
	}
	data, _ := quickjson.Marshal(reply)
	return data
}

func (d *Desk) takeProposal(ctx context.Context, from string, request []byte) (*Proposed, error) {
	call, _ := wire.ParseObject(request)
	if len(relayedProposal.Check(call)) > 0 {
		return nil, wire.Refuse(wire.CodeBadRequest, "the relayed call is malformed; send {record, author, key?, body}")
	}
	if !d.Enabled {
		return nil, wire.Refuse(wire.CodeWrongNode, "this node no longer serves the shared memory; create a record that links to this one")
	}
	f, record, body := &finder{Desk: d}, call.Str("record"), call.Obj("body")
	if err := accept(proposalInput, body); err != nil {
		return nil, err
	}
	author, err := find(ctx, f, func() (*rules.MemoryItem, error) { return d.item("ctr", call.Str("author")) })
	host, hostErr := f.hostOf(ctx, record)
	switch err = errors.Join(err, hostErr); {
	case wire.RefusedAs(err, wire.CodeNotFound) || err == nil && host != d.own():
		return nil, wire.Refuse(wire.CodeUnavailable, "the members do not agree yet on this record or its author; try again shortly").After(5)
	case err != nil:
		return nil, err
	case author.Host() != from:
		return nil, wire.Refuse(wire.CodeForbidden, "a member relays only for its own contributors")
	}
	d.Words.Fetch(ctx, author.Words)
	var a attempt
	if call.Has("key") { // under the author, so that no member can use up the keys of another's
		a = attempt{wire.Digest([]any{author.ID, call["key"]}), wire.Digest([]any{record, body})}
	}
	return d.revise(ctx, f, Write{By: &Caller{ID: author.ID, via: from}, Body: body}, a, record)
}
