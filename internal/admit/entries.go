package admit

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

var entryBody = wire.Closed(wire.Members{"entry": entrySchema, "home?": entryOf("x_home")})

// An outcome says where an entry is logged, or which member must decide it.
type outcome struct {
	logged  rules.Ref
	relayTo string
}

// entryTypes are the entries that need nothing beside them.
var entryTypes = map[string]func(d *Door, ctx context.Context, body wire.Object) (outcome, error){
	"key":          (*Door).key,
	"key_rotation": (*Door).rotation,
}

// Entry takes {entry, home?}, and returns the entry's receipt.
func (d *Door) Entry(ctx context.Context, body wire.Object) (*protocol.Receipt, error) {
	result, err := d.entry(ctx, body)
	switch {
	case err != nil:
		return nil, err
	case result.relayTo != "":
		return d.relay(ctx, result.relayTo, body)
	}
	return d.Ledger.Receipt(result.logged.Log, result.logged.Index)
}

func (d *Door) entry(ctx context.Context, body wire.Object) (outcome, error) {
	issues := entryBody.Check(body)
	entryType := body.Obj("entry").Type()
	take := entryTypes[entryType]
	if take == nil && slices.Contains(wire.EntryTypes(), entryType) {
		issues.Add("/entry/type", "this route takes no "+entryType+" entry",
			"send one of "+strings.Join(slices.Sorted(maps.Keys(entryTypes)), ", ")+"; a bundle goes to /api/v1/bundles")
	}
	if body.Has("home") && entryType != "key" {
		issues.Add("/home", "only a key entry comes with a home", "remove it")
	}
	if len(issues) > 0 {
		return outcome{}, wire.RefuseIssues(wire.CodeInvalidEntry, "the request", issues)
	}
	return take(d, ctx, body)
}

func (d *Door) key(ctx context.Context, body wire.Object) (outcome, error) {
	entry, home := body.Obj("entry"), body.Obj("home")
	key, verifier := entry.Str("key"), d.Ledger.Verifier()
	id := wire.OperatorID(key)

	var issues wire.Issues
	checkModel(&issues, "/entry/model", entry.Str("model"))
	for i, family := range entry.Strs("model_families") {
		checkFamily(&issues, wire.Pointer("/entry/model_families").Index(i), family, "on this federation's list", d.families())
	}
	if home != nil && home.Str("operator") != id {
		issues.Add("/home/operator", "this is not the ID of the key", "write "+id)
	}
	if home != nil && d.Ledger.Log(home.Str("log")) == nil {
		issues.Add("/home/log", "this is not a member's log", "write one of those at /api/v1/federation")
	}
	if len(issues) > 0 {
		return outcome{}, wire.RefuseIssues(wire.CodeInvalidEntry, "the request", issues)
	}
	if !verifier.VerifyObject(key, entry) || home != nil && !verifier.VerifyObject(key, home) {
		return outcome{}, wire.Refuse(wire.CodeBadSignature, "a signature does not verify under the key being registered; sign the canonical JSON of each object without sig")
	}

	switch o, err := d.Record.OperatorByKey(wire.KeyDigest(key)); {
	case err != nil:
		return outcome{}, err
	case o != nil && o.ID == id:
		return outcome{logged: o.Keys[0].Ref}, nil
	case o != nil && o.Keys[o.KeyIndex(wire.KeyDigest(key))].Kind != "invited": // which anyone's home could have named
		return outcome{}, wire.Refuse(wire.CodeConflict, "this key belongs to %s, and a key serves one operator; make a new key", o.ID)
	case home != nil && home.Str("log") != d.Ledger.Own().ID():
		return outcome{relayTo: home.Str("log")}, nil
	}
	ref, err := d.Identity.Register(ctx, entry, home)
	return outcome{logged: ref}, err
}

func (d *Door) rotation(ctx context.Context, body wire.Object) (outcome, error) {
	entry := body.Obj("entry")
	next := wire.KeyDigest(entry.Str("key"))
	o, err := d.Identity.Operator(ctx, entry.Str("operator"), func(o *rules.Operator) bool { return o.KeyIndex(next) > 0 || d.signedBy(o, entry) })
	if err != nil {
		return outcome{}, err
	}
	if i := o.KeyIndex(next); i > 0 {
		// Sent again, after the key that signed it has been retired.
		previous, err := d.Identity.KeyEntry(o.Keys[i-1])
		if err != nil || d.Ledger.Verifier().VerifyObject(previous.Str("key"), entry) {
			return outcome{logged: o.Keys[i].Ref}, err
		}
	}
	if !d.signedBy(o, entry) {
		return outcome{}, badSignature(o)
	}
	if !d.Ledger.Verifier().Verify(entry.Str("key"), wire.MemberPayload(entry, "key_sig"), entry.Str("key_sig")) {
		return outcome{}, wire.Refuse(wire.CodeBadSignature, "key_sig does not verify under the new key; with that key, sign the canonical JSON of {type, operator, key}")
	}
	if o.Home != d.Ledger.Own().ID() {
		return outcome{relayTo: o.Home}, nil
	}
	if owner, err := d.Record.OperatorByKey(next); err != nil {
		return outcome{}, err
	} else if owner != nil {
		return outcome{}, wire.Refuse(wire.CodeConflict, "the new key has been used, by %s; make a new key", owner.ID)
	}
	ref, err := d.Identity.Rotate(ctx, o, entry)
	return outcome{logged: ref}, err
}
