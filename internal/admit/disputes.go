package admit

import (
	"context"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

var (
	challengeBody = withEvidence("challenge")
	appealBody    = callSchema("appeal_request", wire.Members{"bundle": wire.DigestText})

	appeals = service[client.Appeal]{"appeals", (*Door).appeal}
)

// Challenge takes {entry, evidence}, hosts the challenge, and returns its receipt.
func (d *Door) Challenge(ctx context.Context, body wire.Object) (*protocol.Receipt, error) {
	entry, issues := body.Obj("entry"), challengeBody.Check(body)
	var evidence [][]byte
	if len(issues) == 0 {
		evidence = decodeEvidence(entry, body.Obj("evidence").Obj("files"), &issues)
	}
	if len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeInvalidEntry, "the challenge", issues)
	}
	o, err := d.adopted(ctx, entry.Str("challenger"), entry)
	if err != nil {
		return nil, err
	}
	d.Identity.Refresh(ctx) // another member may have just taken this very one
	ref, err := d.Rounds.Challenge(ctx, o, entry, evidence)
	if err != nil {
		return nil, err
	}
	return d.Ledger.Receipt(ref.Log, ref.Index)
}

// adopted is [Door.worker] for an entry that is to go on this log.
func (d *Door) adopted(ctx context.Context, id string, entry wire.Object) (*rules.Operator, error) {
	o, err := d.worker(ctx, id, entry)
	if err != nil {
		return nil, err
	}
	return o, d.Identity.Follow(ctx, o)
}

// hosted returns an opened bundle, and an [elsewhere] unless this node decides for it. If
// author is not nil, the bundle must be its own.
func (d *Door) hosted(ctx context.Context, hash string, author *rules.Operator) (*rules.Bundle, error) {
	b, err := d.opened(ctx, hash)
	if err != nil {
		return nil, err
	}
	if author != nil && author.ID != b.Author.ID {
		return nil, wire.Refuse(wire.CodeConflict, "only the bundle's author, %s, can do this; to dispute one of its claims, challenge that", b.Author.ID)
	}
	return b, d.here(d.Record.Decider(b))
}

// opened refuses a bundle that is unknown or sealed, alike.
func (d *Door) opened(ctx context.Context, hash string) (*rules.Bundle, error) {
	b, err := lookUp(ctx, d, d.Record.Bundle, hash)
	if b == nil && err == nil {
		err = wire.Refuse(wire.CodeNotFound, "this node knows no opened bundle with that hash; check it. An author can only void one that is still sealed")
	}
	return b, err
}

func (d *Door) flag(ctx context.Context, body wire.Object) (rules.Ref, error) {
	entry := body.Obj("entry")
	o, err := d.adopted(ctx, entry.Str("operator"), entry)
	if err != nil {
		return rules.Ref{}, err
	}
	b, err := d.hosted(ctx, entry.Str("bundle"), nil)
	if err != nil {
		return rules.Ref{}, err
	}
	return d.Rounds.Flag(ctx, o, b, entry)
}

// Appeal takes an "appeal_request", bare or as {entry}.
func (d *Door) Appeal(ctx context.Context, body wire.Object) (*client.Appeal, error) {
	if !body.Has("entry") {
		appeal, err := d.Appeal(ctx, wire.Object{"entry": body})
		return appeal, bare(err)
	}
	appeal, _, err := appeals.call(ctx, d, body)
	return appeal, err
}

func (d *Door) appeal(ctx context.Context, body wire.Object) (*client.Appeal, error) {
	call, o, err := d.caller(ctx, appealBody, body)
	if err != nil {
		return nil, err
	}
	b, err := d.hosted(ctx, call.Str("bundle"), o)
	if err != nil {
		return nil, err
	}
	return d.Rounds.Appeal(ctx, b)
}
