package admit

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

const entriesService = "entries"

type relayReply struct {
	Receipt *protocol.Receipt `json:"receipt,omitempty"`
	Refusal *wire.Refusal     `json:"refusal,omitempty"`
}

// relay has a member decide an entry. That member checks it all again.
func (d *Door) relay(ctx context.Context, log string, body wire.Object) (*protocol.Receipt, error) {
	var reply relayReply
	data, err := d.Federation.Relay(ctx, log, entriesService, wire.Canonical(body))
	if err == nil {
		err = json.Unmarshal(data, &reply)
	}
	switch {
	case err != nil:
	case reply.Refusal != nil:
		return nil, reply.Refusal
	case reply.Receipt == nil || d.Ledger.Log(reply.Receipt.Log) == nil:
		err = errors.New("it gave no member's receipt")
	default:
		err = reply.Receipt.Verify(d.Ledger.Log(reply.Receipt.Log).PublicKey())
	}
	if err != nil {
		d.Logger.Debug("cannot relay an entry", "log", log, "error", err)
		return nil, wire.Refuse(wire.CodeUnavailable, "this entry must be logged at %s, which this node cannot reach; try again later, or send it there", d.Identity.Describe(log)).After(5)
	}
	d.Identity.Refresh(ctx) // so that the sender can read its write here
	return reply.Receipt, nil
}

// serveRelay never relays in turn, so two members that disagree about a home
// cannot pass a call back and forth.
func (d *Door) serveRelay(ctx context.Context, _ string, request []byte) []byte {
	var reply relayReply
	var result outcome
	body, err := wire.ParseObject(request)
	if err == nil {
		result, err = d.entry(ctx, body)
	}
	switch {
	case err != nil:
	case result.relayTo != "":
		err = wire.Refuse(wire.CodeUnavailable, "the members do not agree yet on this operator's home; try again shortly").After(5)
	default:
		reply.Receipt, err = d.Ledger.Receipt(result.logged.Log, result.logged.Index)
	}
	if err != nil && !errors.As(err, &reply.Refusal) {
		d.Logger.Error("cannot take a relayed entry", "error", err)
		reply.Refusal = wire.Refuse(wire.CodeUnavailable, "the operator's home failed to take the entry; try again later").After(5)
	}
	data, _ := json.Marshal(reply)
	return data
}
