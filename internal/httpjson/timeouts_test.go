package httpjson

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// pipes is a listener in memory, so that its waits pass on a virtual clock.
type pipes chan net.Conn

func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Addr() net.Addr { return &net.UnixAddr{} }

func (p pipes) Accept() (net.Conn, error) {
	if c, ok := <-p; ok {
		return c, nil
	}
	return nil, net.ErrClosed
}

// The handler sets no deadline of its own.
func TestNoClientIsWaitedForForEver(t *testing.T) {
	for name, c := range map[string]struct {
		sends string
		reads bool
	}{
		"nothing":               {"", true},
		"half of the headers":   {"GET / HTTP/1.1\r\nHost:", true},
		"half of a body":        {"GET / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\nhalf", true},
		"half of a chunk":       {"POST / HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n9\r\nhalf", true},
		"no second request":     {"GET / HTTP/1.1\r\nHost: x\r\n\r\n", true},
		"the answer is ignored": {"GET / HTTP/1.1\r\nHost: x\r\n\r\n", false},
	} {
		synctest.Test(t, func(t *testing.T) {
			server := Server(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "answer") }), slog.New(slog.DiscardHandler))
			closed, listener := make(chan struct{}), make(pipes)
			server.ConnState = func(_ net.Conn, state http.ConnState) {
				if state == http.StateClosed {
					close(closed)
				}
			}
			go func() { _ = server.Serve(listener) }()
			defer server.Close()
			client, conn := net.Pipe()
			listener <- conn
			_, _ = io.WriteString(client, c.sends)
			if c.reads {
				go func() { _, _ = io.Copy(io.Discard, client) }()
			}
			select {
			case <-closed:
			case <-time.After(Patience + idleTimeout):
				t.Errorf("%s: the connection is still open", name)
			}
		})
	}
}
