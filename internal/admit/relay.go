package admit

import (
	"context"
	"errors"

	"github.com/sjnode/sjnode/internal/quickjson"
	"github.com/sjnode/sjnode/internal/wire"
)

// The sizes of relayed calls: an answer has its evidence with it.
const (
	maxRelayed       = 1 << 20
	maxRelayedAnswer = 16 << 20
	answersService   = "answers"
)

// elsewhere is the answer to a call that another member must decide.
type elsewhere struct{ log string }

func (e elsewhere) Error() string { return "the call is for " + e.log }

// here returns an [elsewhere] unless this node writes the log.
func (d *Door) here(log string) error {
	if log != d.Ledger.Own().ID() {
		return elsewhere{log}
	}
	return nil
}

// A service is a kind of call that members relay to one another. Each is safe to
// repeat, and is checked whole at both ends.
type service[T any] struct {
	name string
	take func(d *Door, ctx context.Context, body wire.Object) (*T, error)
}

type relayReply[T any] struct {
	Result  *T            `json:"result,omitempty"`
	Refusal *wire.Refusal `json:"refusal,omitempty"`
}

// call answers here, or has the right member answer.
func (s service[T]) call(ctx context.Context, d *Door, body wire.Object) (result *T, relayed bool, err error) {
	var other elsewhere
	if result, err = s.take(d, ctx, body); !errors.As(err, &other) {
		return result, false, err
	}
	result, err = s.at(ctx, d, other.log, body)
	return result, true, err
}

// at has the member that writes a log answer, which may be this one.
func (s service[T]) at(ctx context.Context, d *Door, log string, body wire.Object) (*T, error) {
	switch m, _ := d.Federation.Config().MemberByLog(log); {
	case log == d.Ledger.Own().ID():
		return s.take(d, ctx, body)
	case m.Until != nil:
		return nil, wire.Refuse(wire.CodeWrongNode, "%s would decide this, and is retired with no successor; if it is the operator's home, register a new key at a member", m.Name)
	case len(m.Addresses) == 0:
		return nil, wire.Refuse(wire.CodeWrongNode, "this must be sent to %s itself, which this federation only follows", d.Identity.Describe(log))
	}
	var reply relayReply[T]
	data, err := d.Federation.Relay(ctx, log, s.name, wire.Canonical(body))
	if err == nil {
		err = quickjson.Unmarshal(data, &reply)
	}
	switch {
	case err == nil && reply.Refusal != nil:
		return nil, reply.Refusal
	case err == nil && reply.Result != nil:
		return reply.Result, nil
	}
	d.Logger.Debug("cannot relay a call", "log", log, "error", err)
	return nil, wire.Refuse(wire.CodeUnavailable, "%s must decide this, and this node cannot reach it; try again later, or send it there", d.Identity.Describe(log)).After(5)
}

type senderKey struct{}

// sender returns the log of the member that made a call: this one, unless it was relayed.
func (d *Door) sender(ctx context.Context) string {
	if from, ok := ctx.Value(senderKey{}).(string); ok {
		return from
	}
	return d.Ledger.Own().ID()
}

// serve answers other members. It never relays in turn, so two members that
// disagree about a home cannot pass a call back and forth.
func (s service[T]) serve(d *Door) {
	limit := maxRelayed
	if s.name == answersService {
		limit = maxRelayedAnswer
	}
	d.Federation.Serve(s.name, limit, func(ctx context.Context, from string, request []byte) []byte {
		ctx = context.WithValue(ctx, senderKey{}, from)
		var reply relayReply[T]
		body, err := wire.ParseObject(request)
		if err != nil {
			err = wire.Refuse(wire.CodeBadRequest, "the relayed call is not an I-JSON object; send one")
		} else {
			reply.Result, err = s.take(d, ctx, body)
		}
		switch {
		case err == nil || errors.As(err, &reply.Refusal):
		case errors.As(err, new(elsewhere)):
			reply.Refusal = wire.Refuse(wire.CodeUnavailable, "the members do not agree yet on which of them decides this; try again shortly").After(5)
		default:
			d.Logger.Error("cannot take a relayed call", "error", err)
			reply.Refusal = wire.Refuse(wire.CodeUnavailable, "the member that decides this failed to take the call; try again later").After(5)
		}
		data, _ := quickjson.Marshal(reply)
		return data
	})
}
