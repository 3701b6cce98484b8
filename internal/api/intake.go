package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/stall"
	"github.com/sjnode/sjnode/internal/wire"
)

// A bodyLimit is enforced while the body is read.
type bodyLimit struct {
	bytes int64
	time  time.Duration
	wire.Bounds
}

var (
	smallBody = bodyLimit{256 << 10, httpjson.Patience, wire.Bounds{Values: 10_000, Members: 1000}}
	// The inline files in base64, and room for their paths. One of the members
	// may be the signature.
	bundleBody = bodyLimit{
		bundle.MaxInlineBytes/3*4 + bundle.MaxMapBytes + 1<<20, 5 * time.Minute,
		wire.Bounds{Values: 2*bundle.MaxFiles + 100, Members: bundle.MaxFiles + 1},
	}
)

const (
	// maxHeldBodies bounds the bytes of all the requests that are in memory at once.
	maxHeldBodies = 256 << 20
	// maxWorking is how many requests with a body are worked on at once. More would only
	// wait longer, and take memory while they did.
	maxWorking = 256
	// maxWhole is the largest body that is read before it is parsed, which is faster.
	maxWhole = 256 << 10
)

// overloaded spreads the retries, or the crowd would return together.
func overloaded() error {
	return wire.Refuse(wire.CodeUnavailable, "the node is overloaded; try again shortly, or use another member").After(1 + rand.IntN(4))
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func readBody(r io.Reader, length int64, bounds wire.Bounds) (wire.Object, error) {
	if length < 0 || length > maxWhole {
		return wire.ReadObject(r, bounds)
	}
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	if _, err := buffer.ReadFrom(r); err != nil {
		return nil, err
	}
	return wire.ParseBounded(buffer.Bytes(), bounds)
}

// withBody reads a JSON object, and holds its share of memory while fn runs.
func (s *server) withBody(w http.ResponseWriter, r *http.Request, limit bodyLimit, fn func(context.Context, wire.Object) (any, error)) (any, error) {
	tooLarge := wire.Refuse(wire.CodeTooLarge, "the body is over %d bytes; send less, and upload large files ahead at /api/v1/uploads", limit.bytes)
	if r.ContentLength > limit.bytes {
		return nil, tooLarge
	}
	if s.working.Taken() >= maxWorking { // before its body costs anything
		return nil, overloaded()
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(limit.time))
	held := int64(0)
	defer func() { s.bodies.Release(held) }()
	// Counted as it arrives, so that an idle connection reserves nothing.
	body, err := readBody(stall.OnRead(http.MaxBytesReader(w, r.Body, limit.bytes), func(n int) error {
		if !s.bodies.TryAcquire(int64(n)) {
			return wire.Refuse(wire.CodeUnavailable, "the node is taking too many large requests; try again shortly").After(2)
		}
		held += int64(n)
		return nil
	}), r.ContentLength, limit.Bounds)
	var issues wire.Issues
	switch {
	case errors.As(err, &issues):
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the body", issues)
	case errors.As(err, new(*http.MaxBytesError)):
		return nil, tooLarge
	case errors.As(err, new(*wire.Refusal)):
		return nil, err
	case err != nil:
		return nil, wire.Refuse(wire.CodeBadRequest, "the body did not arrive whole within %v; send it again", limit.time)
	}
	_ = control.SetReadDeadline(time.Time{}) // or it would cancel the request while fn works
	// Counted only now, so that slow senders cannot take up every place.
	ctx, leave, ok := s.working.Take(r.Context(), maxWorking)
	if !ok {
		return nil, overloaded()
	}
	defer leave()
	return fn(ctx, body)
}
