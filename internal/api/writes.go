package api

import (
	"context"
	"net/http"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/stall"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// post is the handler of a call with a small body, whose result is the answer.
func post[T any](s *server, call func(context.Context, wire.Object) (*T, error)) httpjson.Handler {
	return func(w http.ResponseWriter, r *http.Request) (any, error) {
		return s.withBody(w, r, smallBody, func(ctx context.Context, body wire.Object) (any, error) { return call(ctx, body) })
	}
}

func (s *server) writeRoutes() []route {
	put := reads("PUT /api/v1/transfers/{token}", "putUpload", "Send an upload's bytes, from where it has got to", s.putTransfer).
		with(number("offset", "The upload's held").optional())
	put.handler, put.bodyMedia = s.writing(put.handler), bytesMedia
	return []route{
		takes[plainEntry](s, smallBody, "/api/v1/entries", "postEntry", "Log an entry that needs nothing beside it", s.Door.Entry),
		takes[entryAlone](s, smallBody, "/api/v1/invites", "postInvite", "Offer an invite code", s.Door.Offer),
		takes[inviteLookup](s, smallBody, "/api/v1/invites/lookup", "lookUpInvite", "Get the sponsor's signature for a code", s.Door.LookUpCode),
		takes[enveloped[lodgeCall]](s, smallBody, "/api/v1/commitments", "lodgeCommitment", "Lodge a commitment with a second member", s.Door.Lodge),
		takes[bundleSubmission](s, bundleBody, "/api/v1/bundles", "postBundle", "Publish a bundle", s.postBundle),
		takes[enveloped[uploadCall]](s, smallBody, "/api/v1/uploads", "startUploads", "Start or resume uploads of large files", s.postUploads),
		put,
		takes[worded](s, smallBody, "/api/v1/retractions", "postRetraction", "Retract a bundle", s.Door.Retraction),
		takes[enveloped[statementCall]](s, smallBody, "/api/v1/credit/statement", "getStatement", "An operator's credit in every book", s.Credit.Statement),
	}
}

func (s *server) postBundle(ctx context.Context, body wire.Object) (*client.Submission, error) {
	p, err := s.Door.Bundle(ctx, body)
	if err != nil {
		return nil, err
	}
	view := &client.Submission{Bundle: p.Bundle.Hash, Open: p.Open, Salt: p.Salt, Receipt: *p.Receipt}
	if p.Round != nil {
		view.Price, view.Paid, view.Source = p.Round.Price, p.Round.Paid, string(p.Round.Source)
	}
	for _, c := range p.Bundle.Claims {
		view.Claims = append(view.Claims, protocol.ClaimRef{LocalID: c.LocalID, ClaimID: c.ID})
	}
	return view, nil
}

type upload struct {
	Digest  string `json:"digest"`
	Bytes   int64  `json:"bytes"`
	Held    int64  `json:"held"`
	Method  string `json:"method"`
	URL     string `json:"url"`
	Expires string `json:"expires_at"`
}

type uploads struct {
	Uploads []*upload `json:"uploads"`
}

func (s *server) transfer(u rounds.Upload) *upload {
	return &upload{u.Digest, u.Size, u.Held, http.MethodPut, "/api/v1/transfers/" + u.Token, wire.FormatTime(s.Ledger.ToWall(u.Expires))}
}

func (s *server) postUploads(ctx context.Context, body wire.Object) (*uploads, error) {
	started, err := s.Door.Uploads(ctx, body)
	reply := new(uploads)
	for _, u := range started {
		reply.Uploads = append(reply.Uploads, s.transfer(u))
	}
	return reply, err
}

func (s *server) putTransfer(w http.ResponseWriter, r *http.Request) (*upload, error) {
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
	return s.transfer(*u), nil
}
