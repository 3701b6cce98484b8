package gossip

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
)

// A call is one frame each way, on a stream that has no other under way:
//
//	uint32 tag | uint32 length | body
//
// in network byte order. A request's tag is how many milliseconds the caller
// will wait. A reply's is replyOK, or replyError with text as the body. The
// caller keeps its side open until it has the reply or gives up.
//
// A request with the bit mayReuse may get replyAgain in place of replyOK, and
// the stream can then carry another call. Only configured peers get that.
const (
	headerSize = 8
	mayReuse   = 1 << 31
	replyOK    = 0
	replyError = 1
	replyAgain = 2
)

const (
	defaultCallTimeout = 30 * time.Second // when the caller's context has no deadline
	maxCallTimeout     = 10 * time.Minute // whatever its deadline
	headerTimeout      = 10 * time.Second // for a new stream to say what it wants
	maxErrorSize       = 1024

	// Handlers running at once for one peer and protocol. More calls wait.
	configuredHandlers = 64
	strangerHandlers   = 8

	// smallBody fits a new stream's window, so writing it waits for no reader.
	smallBody = 64 << 10
)

// Handle serves calls on a protocol, from any connected peer, configured or
// not. A request over maxRequest bytes is refused unread. The text of fn's
// error, cut to 1 KiB, goes to the caller. fn's context ends when the caller
// gives up or the host closes.
//
// At most 64 calls from a configured peer run at once, or 8 from any other.
// The rest wait their turn, as do those that are a little over its rate.
func (h *Host) Handle(proto string, maxRequest int, fn func(ctx context.Context, from string, request []byte) ([]byte, error)) {
	srv := &server{h: h, maxRequest: maxRequest, fn: fn, turns: make(map[peer.ID]*turns)}
	h.host.SetStreamHandler(protocol.ID(proto), func(s network.Stream) {
		if !h.enter() {
			_ = s.Reset()
			return
		}
		defer h.running.Done()
		if err := srv.serve(s); err != nil {
			h.log.Debug("call abandoned", "peer", s.Conn().RemotePeer(), "protocol", proto, "err", err)
			_ = s.Reset()
		}
	})
}

// A server answers one protocol.
type server struct {
	h          *Host
	maxRequest int
	fn         func(ctx context.Context, from string, request []byte) ([]byte, error)

	mu    sync.Mutex
	turns map[peer.ID]*turns // only peers with a call in progress
}

type turns struct {
	slots chan struct{}
	calls int // running or waiting; guarded by server.mu
}

// A header is the start of a request, or the reason why none came.
type header struct {
	tag  uint32
	size int64
	err  error
}

func (srv *server) serve(s network.Stream) error {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer func() { _ = s.CloseRead() }() // releases the watcher

	var next header
	if next.err = s.SetDeadline(time.Now().Add(headerTimeout)); next.err == nil {
		next.tag, next.size, next.err = readHeader(s)
	}
	for next.err == nil {
		again, err := srv.answer(s, next, func(left func()) {
			watcher.Go(func() {
				// Nothing follows a request until it is answered, so this returns if the caller leaves.
				next.tag, next.size, next.err = readHeader(s)
				left()
			})
		})
		if err != nil {
			return err
		} else if !again {
			return s.Close()
		}
		if err := s.SetDeadline(time.Now().Add(headerTimeout)); err != nil {
			return err
		}
		if watcher.Wait(); errors.Is(next.err, io.EOF) {
			return s.Close()
		}
	}
	return next.err
}

// answer takes one call, and reports whether the stream may have another. It calls watch once it
// has read the request.
func (srv *server) answer(s network.Stream, h header, watch func(left func())) (again bool, err error) {
	millis, size := h.tag&^mayReuse, h.size
	if size > int64(srv.maxRequest) {
		return false, respondError(s, fmt.Errorf("a request of %d bytes is over the limit of %d", size, srv.maxRequest))
	}
	deadline := time.Now().Add(min(time.Duration(millis)*time.Millisecond, maxCallTimeout))
	if err := srv.h.pace(s.Conn()); err != nil {
		return false, respondError(s, err)
	}
	if err := s.SetDeadline(deadline); err != nil {
		return false, err
	}
	ctx, cancel := context.WithDeadline(srv.h.ctx, deadline)
	defer cancel()

	from := s.Conn().RemotePeer()
	release, err := srv.wait(ctx, from)
	if err != nil {
		return false, err
	}
	defer release()
	request, err := readBody(s, int(size))
	if err != nil {
		return false, err
	}
	watch(cancel)
	reply, err := srv.run(ctx, from, request)
	if err != nil {
		return false, respondError(s, err)
	}
	if configured, _ := srv.h.standing(from); configured && h.tag&mayReuse != 0 {
		return true, writeFrame(s, replyAgain, reply)
	}
	return false, writeFrame(s, replyOK, reply)
}

// wait blocks until a handler may run for the peer.
func (srv *server) wait(ctx context.Context, from peer.ID) (release func(), err error) {
	limit := strangerHandlers
	if configured, _ := srv.h.standing(from); configured {
		limit = configuredHandlers
	}
	srv.mu.Lock()
	t := srv.turns[from]
	if t == nil {
		t = &turns{slots: make(chan struct{}, limit)}
		srv.turns[from] = t
	}
	t.calls++
	srv.mu.Unlock()

	leave := func() {
		srv.mu.Lock()
		defer srv.mu.Unlock()
		if t.calls--; t.calls == 0 {
			delete(srv.turns, from)
		}
	}
	select {
	case t.slots <- struct{}{}:
		return func() { <-t.slots; leave() }, nil
	case <-ctx.Done():
		leave()
		return nil, ctx.Err()
	}
}

// run contains a handler's panic, as net/http does, since anyone may call.
func (srv *server) run(ctx context.Context, from peer.ID, request []byte) (reply []byte, err error) {
	defer func() {
		if v := recover(); v != nil {
			srv.h.log.Error("handler panicked", "peer", from, "panic", v, "stack", string(debug.Stack()))
			err = errors.New("internal error")
		}
	}()
	return srv.fn(ctx, from.String(), request)
}

func respondError(s network.Stream, failure error) error {
	text := failure.Error()
	return writeFrame(s, replyError, []byte(text[:min(len(text), maxErrorSize)]))
}

// Call sends request to a peer's handler for a protocol, and returns a reply
// of at most maxReply bytes. It never dials, and fails at once unless the peer
// is connected. It waits until ctx's deadline, but at most ten minutes, or for
// 30 seconds if there is none.
func (h *Host) Call(ctx context.Context, peerID, proto string, request []byte, maxReply int) ([]byte, error) {
	id, err := peer.Decode(peerID)
	if err != nil {
		return nil, fmt.Errorf("gossip: %q is not a peer ID: %w", peerID, err)
	}
	timeout := defaultCallTimeout
	if _, ok := ctx.Deadline(); ok {
		timeout = maxCallTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := h.call(ctx, id, protocol.ID(proto), request, maxReply)
	if err != nil {
		// The handler's deadline is ours, so its reset may beat our own timer.
		if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
			err = context.DeadlineExceeded
		} else if ctx.Err() != nil {
			err = ctx.Err()
		}
		return nil, fmt.Errorf("calling %s at %s: %w", proto, peerID, err)
	}
	return reply, nil
}

func (h *Host) call(ctx context.Context, id peer.ID, proto protocol.ID, request []byte, maxReply int) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if h.host.Network().Connectedness(id) != network.Connected {
		return nil, errors.New("the peer is not connected")
	}
	to := route{id, proto}
	s := h.idle.take(to)
	if s == nil {
		var err error
		if s, err = h.host.NewStream(network.WithNoDial(ctx, "calls never dial"), id, proto); err != nil {
			return nil, err
		}
	}
	stop := context.AfterFunc(ctx, func() { _ = s.Reset() })
	defer stop()

	deadline, _ := ctx.Deadline()
	millis := uint32(max(time.Until(deadline).Milliseconds(), 0) + 1)
	send := func() {
		if err := writeFrame(s, millis, request); err != nil {
			_ = s.Reset() // fails the read below
		}
	}
	if len(request) <= smallBody {
		millis |= mayReuse
		send()
	} else {
		// The peer may refuse a large request without reading it.
		var sender sync.WaitGroup
		sender.Go(send)
		defer sender.Wait()
	}
	reply, again, err := readReply(s, maxReply)
	if err != nil {
		_ = s.Reset()
		return nil, err
	}
	if !again || millis&mayReuse == 0 || !stop() || !h.idle.keep(to, s) {
		s.Close()
	}
	return reply, nil
}

func readReply(r io.Reader, maxReply int) (reply []byte, again bool, err error) {
	tag, size, err := readHeader(r)
	switch ok := tag == replyOK || tag == replyAgain; {
	case err != nil:
		return nil, false, err
	case ok && size > int64(maxReply):
		return nil, false, fmt.Errorf("a reply of %d bytes is over the limit of %d", size, maxReply)
	case ok:
		reply, err = readBody(r, int(size))
		return reply, tag == replyAgain, err
	case tag != replyError || size > maxErrorSize:
		return nil, false, errors.New("the reply is malformed")
	}
	text, err := readBody(r, int(size))
	if err != nil {
		return nil, false, err
	}
	// The text is the peer's, and ends up in logs and on terminals.
	return nil, false, errors.New(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, string(text)))
}

func writeFrame(w io.Writer, tag uint32, body []byte) error {
	if int64(len(body)) > math.MaxUint32 {
		return fmt.Errorf("%d bytes do not fit a frame", len(body))
	}
	n := min(len(body), smallBody)
	first := make([]byte, headerSize, headerSize+n)
	binary.BigEndian.PutUint32(first, tag)
	binary.BigEndian.PutUint32(first[4:], uint32(len(body)))
	_, err := w.Write(append(first, body[:n]...))
	if err == nil && n < len(body) {
		_, err = w.Write(body[n:])
	}
	return err
}

func readHeader(r io.Reader) (tag uint32, size int64, err error) {
	var header [headerSize]byte
	_, err = io.ReadFull(r, header[:])
	return binary.BigEndian.Uint32(header[:]), int64(binary.BigEndian.Uint32(header[4:])), err
}

// readBody grows its buffer as bytes arrive, so that merely announcing a large
// body takes no memory.
func readBody(r io.Reader, size int) ([]byte, error) {
	var body []byte
	for len(body) < size {
		have := len(body)
		more := min(size-have, max(smallBody, 3*have))
		body = slices.Grow(body, more)[:have+more]
		if _, err := io.ReadFull(r, body[have:]); err != nil {
			return nil, err
		}
	}
	return body, nil
}
