package gossip

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/protocol"
)

// streamsOf returns the IDs of a host's open streams of a protocol.
func streamsOf(h *Host, proto protocol.ID) (ids []string) {
	for _, conn := range h.host.Network().Conns() {
		for _, s := range conn.GetStreams() {
			if s.Protocol() == proto {
				ids = append(ids, s.ID())
			}
		}
	}
	return ids
}

func TestOnlyAConfiguredPeerKeepsItsStream(t *testing.T) {
	a, b := pair(t)
	b.Handle("/which", 0, echo)
	// kept returns the stream that a call has left open.
	kept := func(caller *Host) []string {
		_, err := caller.Call(t.Context(), b.ID(), "/which", nil, 0)
		must(t, err)
		return streamsOf(caller, "/which")
	}
	eventually(t, "a call takes the stream of the last", func() bool {
		first := kept(a)
		return len(first) == 1 && slices.Equal(kept(a), first)
	})
	if left := kept(stranger(t, b)); len(left) > 0 {
		t.Errorf("a stranger kept %v", left)
	}
	eventually(t, "idle streams are closed", func() bool { return len(streamsOf(a, "/which"))+len(streamsOf(b, "/which")) == 0 })
}

func TestGivingUpOnAKeptStreamCancelsOnlyThatCall(t *testing.T) {
	a, b := pair(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	ended := make(chan error, 1)
	b.Handle("/wait", 10, func(ctx context.Context, _ string, request []byte) ([]byte, error) {
		if string(request) == "wait" {
			cancel()
			<-ctx.Done()
			ended <- ctx.Err()
		}
		return request, ctx.Err()
	})
	echoes := func(text string) {
		if reply, err := a.Call(t.Context(), b.ID(), "/wait", []byte(text), 10); err != nil || string(reply) != text {
			t.Fatalf("%q was answered with %q: %v", text, reply, err)
		}
	}
	echoes("first")
	echoes("second")
	if _, err := a.Call(ctx, b.ID(), "/wait", []byte("wait"), 10); !errors.Is(err, context.Canceled) {
		t.Errorf("the caller got %v", err)
	}
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("the handler got %v", err)
	}
	echoes("after")
}
