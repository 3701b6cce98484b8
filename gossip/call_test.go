package gossip

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

func echo(_ context.Context, _ string, request []byte) ([]byte, error) { return request, nil }

func TestCallSizes(t *testing.T) {
	const limit = 1 << 20
	a, b := pair(t)
	b.Handle("/echo", limit, echo)
	data := make([]byte, 4*limit)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for _, n := range []int{0, 1, smallBody, smallBody + 1, 4*smallBody + 1, limit} {
		reply, err := a.Call(t.Context(), b.ID(), "/echo", data[:n], n)
		if err != nil || !bytes.Equal(reply, data[:n]) {
			t.Fatalf("%d bytes: got %d back, %v", n, len(reply), err)
		}
	}
	for _, n := range []int{limit + 1, len(data)} {
		_, err := a.Call(t.Context(), b.ID(), "/echo", data[:n], n)
		wantError(t, err, "bytes is over the limit of 1048576")
	}
	_, err := a.Call(t.Context(), b.ID(), "/echo", data[:10], 9)
	wantError(t, err, "a reply of 10 bytes is over the limit of 9")
}

func TestCallErrors(t *testing.T) {
	a, b := pair(t)
	b.Handle("/fail", 0, func(_ context.Context, from string, _ []byte) ([]byte, error) {
		return nil, errors.New("no,\n" + from + strings.Repeat("!", 1<<20))
	})
	b.Handle("/panic", 0, func(context.Context, string, []byte) ([]byte, error) { panic("secret") })

	_, err := a.Call(t.Context(), b.ID(), "/fail", nil, 0)
	wantError(t, err, "no, "+a.ID())
	if len(err.Error()) > 2*maxErrorSize {
		t.Errorf("the error has %d bytes", len(err.Error()))
	}
	for _, c := range []struct{ peer, proto, text string }{
		{b.ID(), "/panic", "internal error"},
		{b.ID(), "/unknown", "not supported"},
		{PeerID(seed("nobody")), "/fail", "not connected"},
		{"nonsense", "/fail", "not a peer ID"},
	} {
		_, err := a.Call(t.Context(), c.peer, c.proto, nil, 0)
		wantError(t, err, c.text)
	}
}

func TestMalformedReplies(t *testing.T) {
	for _, reply := range []string{
		"", "\x00\x00\x00",
		"\x00\x00\x00\x00\x00\x00\x00\x02x", // cut short
		"\x00\x00\x00\x00\xff\xff\xff\xff",
		"\x00\x00\x00\x01\xff\xff\xff\xff",
		"\x00\x00\x00\x02\xff\xff\xff\xff",
		"\x00\x00\x00\x03\x00\x00\x00\x00", // unknown tag
	} {
		if got, _, err := readReply(strings.NewReader(reply), 100); err == nil {
			t.Errorf("%q was read as %q", reply, got)
		}
	}
}

func TestCallerGivesUp(t *testing.T) {
	a, b := pair(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	ended := make(chan error, 2)
	b.Handle("/wait", 0, func(ctx context.Context, _ string, _ []byte) ([]byte, error) {
		cancel()
		<-ctx.Done()
		ended <- ctx.Err()
		return nil, ctx.Err()
	})
	if _, err := a.Call(ctx, b.ID(), "/wait", nil, 0); !errors.Is(err, context.Canceled) {
		t.Errorf("the caller got %v", err)
	}
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("the handler got %v", err)
	}
	brief, stop := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer stop()
	if _, err := a.Call(brief, b.ID(), "/wait", nil, 0); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("past its deadline, the caller got %v", err)
	}
}

func TestBusyPeerWaitsItsTurn(t *testing.T) {
	a, b := pair(t)
	b.Handle("/echo", 0, echo)
	for _, c := range []struct {
		caller       *Host
		calls, limit int
	}{
		{a, 1000, configuredHandlers},
		{stranger(t, b), 100, strangerHandlers},
	} {
		var running atomic.Int64
		release := make(chan struct{})
		b.Handle("/busy", 0, func(context.Context, string, []byte) ([]byte, error) {
			defer running.Add(-1)
			if running.Add(1) > int64(c.limit) {
				return nil, errors.New("too many handlers")
			}
			<-release
			return nil, nil
		})
		var calls errgroup.Group
		for range c.calls {
			calls.Go(func() error {
				_, err := c.caller.Call(t.Context(), b.ID(), "/busy", nil, 0)
				return err
			})
		}
		eventually(t, "every call has arrived", func() bool {
			streams := 0
			for _, conn := range b.host.Network().ConnsToPeer(c.caller.host.ID()) {
				streams += len(conn.GetStreams())
			}
			return streams >= c.calls && running.Load() == int64(c.limit)
		})
		_, err := c.caller.Call(t.Context(), b.ID(), "/echo", nil, 0)
		close(release)
		must(t, err) // another protocol is not held up
		must(t, calls.Wait())
	}
}

func BenchmarkCall(b *testing.B) {
	client, server := pair(b)
	server.Handle("/echo", 1024, echo)
	request := make([]byte, 1024)
	for b.Loop() {
		_, err := client.Call(b.Context(), server.ID(), "/echo", request, len(request))
		must(b, err)
	}
}
