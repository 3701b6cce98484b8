package federation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sjnode/sjnode/internal/ratelimit"
)

const (
	maxRelayReply = 64 << 20 // a job, with its inline files
	relayTimeout  = 20 * time.Second
)

// ErrUnreachable means that a relayed call got no answer. It may or may not
// have been carried out, so what is relayed must be safe to repeat.
var ErrUnreachable = errors.New("the member cannot be reached")

func relayProtocol(service string) string { return "/sjnode/relay/" + service + "/1" }

// Serve answers other members' relayed calls to a service. Anyone else is
// refused. from is the caller's log ID.
func (f *Federation) Serve(service string, maxRequest int, fn func(ctx context.Context, from string, request []byte) []byte) {
	f.transport.Handle(relayProtocol(service), maxRequest, func(ctx context.Context, peer string, request []byte) ([]byte, error) {
		m := f.peer(peer)
		if m == nil {
			return nil, errors.New("only members may relay")
		}
		return fn(ctx, m.log, request), nil
	})
}

// Relay calls a service at the member that writes a log.
func (f *Federation) Relay(ctx context.Context, log, service string, request []byte) ([]byte, error) {
	m := f.member(log)
	if m == nil || m.peer == "" {
		return nil, fmt.Errorf("%w: it has left the federation", ErrUnreachable)
	}
	ctx, cancel := context.WithTimeout(ctx, relayTimeout)
	defer cancel()
	defer ratelimit.Aside(ctx)()
	reply, err := f.transport.Call(ctx, m.peer, relayProtocol(service), request, maxRelayReply)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	return reply, nil
}
