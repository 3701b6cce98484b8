package admit

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

var (
	retractionBody = wire.Closed(wire.Members{"entry": entryOf("retraction"), "words": wire.Words(wire.MaxNotice)})

	retractions = service[protocol.Receipt]{"retractions", func(d *Door, ctx context.Context, body wire.Object) (*protocol.Receipt, error) {
		return d.authorsRetraction(ctx, body, false)
	}}
)

// Retraction takes an author's {entry, words}, and returns the entry's receipt. It is the
// host's to log, so that a mirror of that log shows it. But an author's retraction counts
// on any log, and a host that is out of reach must not keep a study standing.
func (d *Door) Retraction(ctx context.Context, body wire.Object) (*protocol.Receipt, error) {
	receipt, relayed, err := retractions.call(ctx, d, body)
	if !relayed {
		return receipt, err
	}
	if err == nil && d.receipts(receipt, body.Obj("entry")) {
		d.Identity.Refresh(ctx) // so that the sender can read its write here
		return receipt, nil
	}
	// This node has checked it whole, so it need not take the host's word for a refusal
	// either. If the host knows of an earlier retraction, so will this node now.
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok && refusal.Code != wire.CodeUnavailable {
		d.Identity.Refresh(ctx)
	}
	return d.authorsRetraction(ctx, body, true)
}

// receipts reports whether a member's receipt is valid, and is for an entry.
func (d *Door) receipts(receipt *protocol.Receipt, entry wire.Object) bool {
	log := d.Ledger.Log(receipt.Log)
	leaf, _ := wire.ParseObject(receipt.Leaf)
	return log != nil && receipt.Verify(log.PublicKey()) == nil && bytes.Equal(wire.Payload(leaf.Obj("entry")), wire.Payload(entry))
}

// authorsRetraction logs one here if this is the host, or in any case with anywhere.
func (d *Door) authorsRetraction(ctx context.Context, body wire.Object, anywhere bool) (*protocol.Receipt, error) {
	issues, entry := retractionBody.Check(body), body.Obj("entry")
	author := cmp.Or(entry.Str("author"), entry.Str("publisher"))
	if len(issues) == 0 && author == "" {
		issues.Add("/entry/author", `the member "author" is missing`, "add your operator ID")
	}
	if digest := wire.Digest(body["words"]); len(issues) == 0 && digest != entry.Str("notice") {
		issues.Add("/entry/notice", "this is not the digest of the words", "write "+digest+", and sign the entry again")
	}
	if len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeInvalidEntry, "the request", issues)
	}
	b, err := d.opened(ctx, entry.Str("bundle"))
	if err != nil {
		return nil, err
	}
	// Before the signature, since its key may have been retired since.
	if receipt, err := d.retracted(b, entry); receipt != nil || err != nil {
		return receipt, err
	}
	o, err := d.worker(ctx, author, entry)
	if err != nil {
		return nil, err
	}
	if o.ID != b.Author.ID {
		return nil, wire.Refuse(wire.CodeConflict, "only the bundle's author, %s, can retract it; to dispute one of its claims, challenge that", b.Author.ID)
	}
	if !anywhere {
		if err := d.here(d.Record.Decider(b)); err != nil {
			return nil, err
		}
	}
	if err := d.Identity.Follow(ctx, o); err != nil {
		return nil, err
	}
	return d.retract(ctx, b, entry, wire.Object{"operator": o.ID}, body.Obj("words"))
}

// worker returns the operator that has signed and stamped an entry of work.
func (d *Door) worker(ctx context.Context, id string, entry wire.Object) (*rules.Operator, error) {
	o, err := d.verified(ctx, id, entry, hasIdentity)
	if err != nil {
		return nil, err
	}
	return o, cmp.Or(d.checkStamp(o, entry), d.requireIdentity(o))
}

// RetractAsHost logs this node's own retraction of a bundle that it hosts. The reason and
// the notice fit their schemas.
func (d *Door) RetractAsHost(ctx context.Context, hash, reason, notice string) (*protocol.Receipt, error) {
	b, err := d.opened(ctx, hash)
	if err != nil {
		return nil, err
	}
	if host := d.Record.Decider(b); host != d.Ledger.Own().ID() {
		return nil, wire.Refuse(wire.CodeWrongNode, "only the bundle's host, %s, can retract it; ask its administrator", d.Identity.Describe(host))
	}
	// The same notice gives the same entry, so that a repeat is known for one.
	words := wire.Object{"text": notice, "nonce": d.Ledger.Secret("notice " + hash + notice)[:32]}
	entry := d.Ledger.Sign(wire.Object{"type": "retraction", "bundle": hash, "reason": reason, "notice": wire.Digest(words)})
	if receipt, err := d.retracted(b, entry); receipt != nil || err != nil {
		return receipt, err
	}
	return d.retract(ctx, b, entry, nil, words)
}

// retracted returns the receipt of a bundle's retraction if that is this entry, and
// refuses if it is another. It returns neither for a bundle that stands.
func (d *Door) retracted(b *rules.Bundle, entry wire.Object) (*protocol.Receipt, error) {
	first, err := d.Record.Retraction(b)
	if err != nil || first == nil {
		return nil, err
	}
	if first.Words == entry.Str("notice") && first.Reason == entry.Str("reason") {
		return d.Ledger.Receipt(first.Log, first.Index)
	}
	return nil, wire.Refuse(wire.CodeConflict, "the bundle was already retracted, at %s, and a retraction cannot be changed; read it at /api/v1/bundles/%s", first.Place(), b.Hash)
}

func (d *Door) retract(ctx context.Context, b *rules.Bundle, entry, leaf, words wire.Object) (*protocol.Receipt, error) {
	var index uint64
	var spent bool
	err := d.Words.Keep(ctx, wire.Canonical(words), func() error {
		return d.Ledger.Do(ctx, func(tx *ledger.Tx) (err error) {
			if spent, err = audit.Retracted(tx.Audit(), b.Hash); spent || err != nil {
				return err
			}
			if err := tx.CrossLog(); err != nil { // the bundle may be on another log
				return err
			}
			index, err = tx.Append(entry, leaf)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	if !spent {
		return d.Ledger.Receipt(d.Ledger.Own().ID(), index)
	}
	if receipt, err := d.retracted(b, entry); receipt != nil || err != nil { // one that raced it
		return receipt, err
	}
	return nil, wire.Refuse(wire.CodeWrongNode, "this log holds a retraction of the bundle that no longer counts, and can take no other; send it to another member")
}
