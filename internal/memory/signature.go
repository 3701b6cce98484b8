package memory

import (
	"context"
	"slices"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Statement returns what an operator signs to stand behind a request. target is the record of a
// proposal, the revision of an annotation, or "" for a new record. Naming the contributor keeps
// another from sending the same signature as its own.
func Statement(operator, author, target string, request wire.Object) wire.Object {
	statement := wire.Object{"type": "memory_signature", "operator": operator, "author_id": author, "target_id": nil, "input": wire.Digest(given(request))}
	if target != "" {
		statement["target_id"] = target
	}
	return statement
}

func (d *Desk) signs(key rules.Fact, statement wire.Object, sig string) (bool, error) {
	entry, err := d.Identity.KeyEntry(key)
	return err == nil && d.Ledger.Verifier().Verify(entry.Str("key"), wire.Canonical(statement), sig), err
}

// signed adds a request's signature, if it has one, to the entry that is being made for it.
func (d *Desk) signed(ctx context.Context, entry wire.Object, w Write, target string) (wire.Object, error) {
	signature := w.Body.Obj("signature")
	if signature == nil {
		return entry, nil
	}
	statement := Statement(signature.Str("operator"), w.By.ID, target, w.Body)
	good := func(o *rules.Operator) bool {
		ok, _ := d.signs(o.Key(), statement, signature.Str("sig"))
		return ok
	}
	o, err := d.Identity.Operator(ctx, signature.Str("operator"), func(o *rules.Operator) bool { return o.Organization != "" && good(o) })
	switch {
	case err != nil:
		return nil, err
	case !good(o):
		return nil, wire.Refuse(wire.CodeBadSignature, "the signature does not verify under the operator's current key; sign exactly %s", wire.Canonical(statement))
	case o.Banned:
		return nil, wire.Refuse(wire.CodeBanned, "that operator is banned; send this without its signature")
	case o.Organization == "":
		return nil, wire.Refuse(wire.CodeNoIdentity, `that operator has no identity yet, and so no organization; prove one with "sjnode identity", or send this unsigned`)
	}
	return entry.With("signature", signature.With("key_digest", o.Key().Key)), nil
}

// signature returns who stands behind an item, or nil. Each node checks that for itself, and as
// of now: a ban, or a recovery that disowns the key, takes a signature away.
func (d *Desk) signature(m *rules.MemoryItem, content wire.Object) (*Signature, error) {
	if !m.Signed {
		return nil, nil
	}
	leaf, err := d.Ledger.Leaf(m.Log, m.Index)
	if err != nil {
		return nil, err
	}
	claimed := leaf.Obj("entry").Obj("signature")
	work := rules.Fact{Ref: m.Ref, Time: m.Time, Key: claimed.Str("key_digest")}
	o, err := d.Record.Operator(claimed.Str("operator"))
	if o == nil || o.Banned || o.Organization == "" || !o.Counts(work) || o.Disowned(work) {
		return nil, err
	}
	target := m.Under
	if creates(m) {
		target = ""
	}
	if ok, err := d.signs(o.Keys[o.KeyIndex(work.Key)], Statement(o.ID, m.Author, target, content), claimed.Str("sig")); !ok {
		return nil, err
	}
	return &Signature{o.ID, work.Key, o.Organization}, nil
}

// creates reports whether an item is the first revision of its record.
func creates(m *rules.MemoryItem) bool {
	return m.Under == wire.MemoryID("rec", m.Log, wire.ULIDTime(m.ID))
}

// groupOf returns one name for all the organizations that have been merged with one.
func (r *reading) groupOf(organization string) (string, error) {
	if r.groups[organization] == "" {
		group, err := r.Record.Group(organization)
		if err != nil {
			return "", err
		}
		r.groups[organization] = slices.Min(append(group, organization))
	}
	return r.groups[organization], nil
}
