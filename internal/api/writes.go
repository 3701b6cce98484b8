package api

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/stall"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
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

// maxHeldBodies bounds the bytes of all the requests that are in memory at once.
const maxHeldBodies = 256 << 20

// withBody reads a JSON object, and holds its share of memory while fn runs.
func (s *server) withBody(w http.ResponseWriter, r *http.Request, limit bodyLimit, fn func(wire.Object) (any, error)) (any, error) {
	tooLarge := wire.Refuse(wire.CodeTooLarge, "the body is over %d bytes; send less, and upload large files ahead at /api/v1/uploads", limit.bytes)
	if r.ContentLength > limit.bytes {
		return nil, tooLarge
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(limit.time))
	held := int64(0)
	defer func() { s.bodies.Release(held) }()
	// Counted as it arrives, so that an idle connection reserves nothing.
	body, err := wire.ReadObject(stall.OnRead(http.MaxBytesReader(w, r.Body, limit.bytes), func(n int) error {
		if !s.bodies.TryAcquire(int64(n)) {
			return wire.Refuse(wire.CodeUnavailable, "the node is taking too many large requests; try again shortly").After(2)
		}
		held += int64(n)
		return nil
	}), limit.Bounds)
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
	return fn(body)
}

// post is the handler of a call with a small body, whose result is the answer.
func post[T any](s *server, call func(context.Context, wire.Object) (*T, error)) httpjson.Handler {
	return func(w http.ResponseWriter, r *http.Request) (any, error) {
		return s.withBody(w, r, smallBody, func(body wire.Object) (any, error) { return call(r.Context(), body) })
	}
}

func (s *server) postBundle(w http.ResponseWriter, r *http.Request) (any, error) {
	return s.withBody(w, r, bundleBody, func(body wire.Object) (any, error) {
		p, err := s.Door.Bundle(r.Context(), body)
		if err != nil {
			return nil, err
		}
		view := client.Submission{Bundle: p.Bundle.Hash, Open: p.Open, Salt: p.Salt, Receipt: *p.Receipt}
		if p.Round != nil {
			view.Price, view.Paid, view.Source = p.Round.Price, p.Round.Paid, string(p.Round.Source)
		}
		for _, c := range p.Bundle.Claims {
			view.Claims = append(view.Claims, protocol.ClaimID{LocalID: c.LocalID, ClaimID: c.ID})
		}
		return view, nil
	})
}

func transfer(u rounds.Upload) map[string]any {
	return map[string]any{
		"digest": u.Digest, "bytes": u.Size, "held": u.Held,
		"method": http.MethodPut, "url": "/api/v1/transfers/" + u.Token, "expires_at": wire.FormatTime(u.Expires),
	}
}

func (s *server) postUploads(w http.ResponseWriter, r *http.Request) (any, error) {
	return s.withBody(w, r, smallBody, func(body wire.Object) (any, error) {
		uploads, err := s.Door.Uploads(r.Context(), body)
		views := make([]any, len(uploads))
		for i, u := range uploads {
			views[i] = transfer(u)
		}
		return map[string]any{"uploads": views}, err
	})
}

func (s *server) putTransfer(w http.ResponseWriter, r *http.Request) (any, error) {
	offset := []uint64{0}
	if r.URL.Query().Has("offset") {
		var err error
		if offset, err = httpjson.Params(r, "offset"); err != nil {
			return nil, err
		}
	}
	control := http.NewResponseController(w)
	u, err := s.Rounds.Receive(r.PathValue("token"), int64(offset[0]), stall.OnRead(r.Body, func(int) error {
		_ = control.SetReadDeadline(time.Now().Add(httpjson.Patience))
		return nil
	}))
	if err != nil {
		return nil, err
	}
	return transfer(*u), nil
}
