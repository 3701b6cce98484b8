package admit

import (
	"context"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

var (
	lodgeBody  = callSchema("lodge_request", wire.Members{"commitment": wire.DigestText, "log": wire.ID("log")})
	uploadBody = callSchema("upload_request", wire.Members{
		"files": wire.Array(wire.Closed(wire.Members{"digest": wire.DigestText, "bytes": wire.Int(1, bundle.MaxFileBytes)}), 1, 100).Then(wire.Distinct("digest")),
	})
)

// Lodge takes a "lodge_request", and returns the receipt of the commitment.
func (d *Door) Lodge(ctx context.Context, body wire.Object) (*protocol.Receipt, error) {
	call, o, err := d.callerHere(ctx, lodgeBody, body)
	if err != nil {
		return nil, err
	}
	index, err := d.Rounds.Lodge(ctx, o.ID, call.Str("commitment"))
	if err != nil {
		return nil, err
	}
	return d.Ledger.Receipt(d.Ledger.Own().ID(), index)
}

// Uploads takes an "upload_request", and returns where to send each file.
func (d *Door) Uploads(ctx context.Context, body wire.Object) ([]rounds.Upload, error) {
	call, o, err := d.caller(ctx, uploadBody, body)
	if err != nil {
		return nil, err
	}
	var uploads []rounds.Upload
	for _, item := range call.List("files") {
		file := item.(wire.Object)
		uploads = append(uploads, rounds.Upload{Digest: file.Str("digest"), Size: int64(file.Uint("bytes"))})
	}
	return uploads, d.Rounds.Reserve(ctx, o.ID, uploads)
}
