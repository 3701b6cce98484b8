package admit

import (
	"cmp"
	"context"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

var (
	roundsBody   = callSchema("rounds_request", wire.Members{"log": wire.ID("log"), "before?": wire.Uint, "bundle?": wire.DigestText})
	addendumBody = wire.Closed(wire.Members{"entry": entryOf("addendum"), "words": wire.Words(wire.MaxAddendum)})

	addenda = service[protocol.Receipt]{"addenda", (*Door).addendum}
)

// Hosted takes a "rounds_request", and shows its signer its own bundles at this host. It
// is never relayed, since the relay would see them too.
func (d *Door) Hosted(ctx context.Context, body wire.Object) (*rounds.Hosted, error) {
	call, o, err := d.callerHere(ctx, roundsBody, body)
	if err != nil {
		return nil, err
	}
	before := uint64(wire.MaxInt)
	if call.Has("before") {
		before = call.Uint("before")
	}
	return d.Rounds.Hosted(o.ID, call.Str("bundle"), before)
}

func (d *Door) void(ctx context.Context, body wire.Object) (rules.Ref, error) {
	entry := body.Obj("entry")
	o, err := d.adopted(ctx, entry.Str("author"), entry)
	if err != nil {
		return rules.Ref{}, err
	}
	host := body.Str("log")
	if host != "" && d.Ledger.Log(host) == nil {
		return rules.Ref{}, wire.Refuse(wire.CodeNotFound, "that is not a member's log; send one of those at /api/v1/federation")
	}
	if host == "" || d.here(host) == nil {
		relayed := d.here(d.sender(ctx)) != nil // by a member that has made its guess
		if ref, err := d.Rounds.Void(ctx, o.ID, entry); host != "" || relayed || !wire.RefusedAs(err, wire.CodeNotFound) {
			return ref, err
		} else if host = d.onlyWaiting(ctx, entry.Uint("sealed")); host == "" {
			return ref, err
		}
	}
	return rules.Ref{}, d.here(host)
}

// onlyWaiting returns the one other log on which the entry at an index is a commitment
// that has not ended, or "". A void names no log.
func (d *Door) onlyWaiting(ctx context.Context, index uint64) (only string) {
	d.Identity.Refresh(ctx)
	for _, log := range d.Ledger.Logs() {
		if waiting, _ := audit.Waiting(d.Ledger.Audit(log.ID()), index); waiting && d.here(log.ID()) != nil {
			if only != "" {
				return ""
			}
			only = log.ID()
		}
	}
	return only
}

// Addendum takes an author's {entry, words}, and returns the entry's receipt from its host.
func (d *Door) Addendum(ctx context.Context, body wire.Object) (*protocol.Receipt, error) {
	return d.receipted(ctx, addenda, body)
}

func (d *Door) addendum(ctx context.Context, body wire.Object) (*protocol.Receipt, error) {
	issues, entry := addendumBody.Check(body), body.Obj("entry")
	if digest := wire.Digest(body["words"]); len(issues) == 0 && digest != entry.Str("words") {
		issues.Add("/entry/words", "this is not the digest of the words", "write "+digest+", and sign the entry again")
	}
	if len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeInvalidEntry, "the addendum", issues)
	}
	o, err := d.adopted(ctx, cmp.Or(entry.Str("author"), entry.Str("publisher")), entry)
	if err != nil {
		return nil, err
	}
	b, err := d.hosted(ctx, entry.Str("bundle"), o)
	if err != nil {
		return nil, err
	}
	ref, err := d.Rounds.Addendum(ctx, b, entry, body.Obj("words"))
	if err != nil {
		return nil, err
	}
	return d.Ledger.Receipt(ref.Log, ref.Index)
}
