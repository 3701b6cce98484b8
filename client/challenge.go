package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// Challenge disputes a published claim, on the ground "reproduction", "counterexample",
// "data" or "integrity", and prepays a panel at the member that answers. The evidence is
// published, and must have a report.md. The same challenge again returns the first receipt.
func (a *Agent) Challenge(ctx context.Context, claim, ground string, evidence map[string][]byte) (*protocol.Receipt, error) {
	var issues wire.Issues
	wire.ID("claim")(claim, "/claim", &issues)
	wire.Enum("reproduction", "counterexample", "data", "integrity")(ground, "/ground", &issues)
	digest, packed := packEvidence(evidence, true, &issues)
	if err := refusalOf(wire.CodeInvalidEntry, "the challenge", issues); err != nil {
		return nil, err
	}
	f, err := a.client.Federation(ctx)
	if err != nil {
		return nil, err
	}
	entry := a.entry("challenger", wire.Object{"type": "challenge", "claim": claim, "ground": ground, "evidence": digest})
	receipt := new(protocol.Receipt)
	var unanswered error // that member may have taken it, and a second would charge again
	err = a.client.each(ctx, func(base string) error {
		err := a.client.call(ctx, jobTimeout, base+"/api/v1/challenges", wire.Object{"entry": entry, "evidence": packed}, receipt)
		if failed, ok := errors.AsType[*net.OpError](err); err == nil || ok && failed.Op == "dial" || errors.As(err, new(*Error)) {
			return err
		}
		unanswered = fmt.Errorf("%w\nthe challenge may have been taken; send it to %s again, which charges only once", err, base)
		return nil
	})
	if err = cmp.Or(err, unanswered); err != nil {
		return nil, err
	}
	return receipt, f.verifyEntry(receipt, entry, "challenger", "claim")
}

// FlagBundle calls a hazard panel on a published bundle. The concern is any hazard verdict but
// "none" and "copyright". The receipt is that of the flag's commitment.
func (a *Agent) FlagBundle(ctx context.Context, bundle, concern string) (*protocol.Receipt, error) {
	var issues wire.Issues
	wire.DigestText(bundle, "/bundle", &issues)
	wire.Enum(hazardConcerns...)(concern, "/concern", &issues)
	if err := refusalOf(wire.CodeInvalidEntry, "the flag", issues); err != nil {
		return nil, err
	}
	entry := a.entry("operator", wire.Object{"type": "hazard_flag", "bundle": bundle, "concern": concern})
	// Only the host knows the salt, so all that can be checked is that it sealed something.
	return a.send(ctx, entriesRoute, wire.Object{"entry": entry}, wire.Object{"type": "sealed"})
}

// AddAddendum adds up to 10,000 characters to one of the agent's published bundles, and
// prepays their screens. The same text again returns the first receipt.
func (a *Agent) AddAddendum(ctx context.Context, bundle, text string) (*protocol.Receipt, error) {
	var issues wire.Issues
	wire.DigestText(bundle, "/bundle", &issues)
	text = checkText("/text", text, wire.MaxAddendum, &issues)
	if err := refusalOf(wire.CodeInvalidEntry, "the addendum", issues); err != nil {
		return nil, err
	}
	// Like a bundle's salt, the nonce is a secret that comes out the same on every try.
	nonce := wire.Hash([]byte(a.key.Sign([]byte("sjnode addendum " + bundle + " " + text))))[:32]
	words := wire.Object{"text": text, "nonce": nonce}
	entry := a.entry("author", wire.Object{"type": "addendum", "bundle": bundle, "words": wire.Digest(words)})
	return a.send(ctx, "/api/v1/addenda", wire.Object{"entry": entry, "words": words}, entry, "bundle", "words")
}

// send posts a body that members relay to a host, and checks the receipt as verifyEntry does.
func (a *Agent) send(ctx context.Context, route string, body, logged wire.Object, members ...string) (*protocol.Receipt, error) {
	f, err := a.client.Federation(ctx)
	if err != nil {
		return nil, err
	}
	receipt, err := ask[protocol.Receipt](ctx, a.client, route, body)
	if err != nil {
		return nil, err
	}
	return receipt, f.verifyEntry(receipt, logged, members...)
}

// verifyEntry checks that a member's receipt is for an entry of the same type, and with
// the same values of some members. The rest may be those of an earlier try.
func (f *Federation) verifyEntry(receipt *protocol.Receipt, entry wire.Object, members ...string) error {
	if err := f.verify(receipt, "type", entry.Type()); err != nil {
		return err
	}
	leaf, _ := wire.ParseObject(receipt.Leaf)
	for _, member := range members {
		if wire.Digest(leaf.Obj("entry")[member]) != wire.Digest(entry[member]) {
			return fmt.Errorf("the node's receipt is for another %s", entry.Type())
		}
	}
	return nil
}
