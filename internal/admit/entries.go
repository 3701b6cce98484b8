package admit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/ratelimit"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

var entryBody = wire.Closed(wire.Members{"entry": entrySchema, "home?": entryOf("x_home"), "from?": wire.Time, "log?": wire.ID("log")})

// entryTypes are the entries that need nothing beside them. Each function says
// where its entry is logged.
var entryTypes = map[string]func(d *Door, ctx context.Context, body wire.Object) (rules.Ref, error){
	"key":          (*Door).key,
	"key_rotation": (*Door).rotation,
	"key_recovery": (*Door).recovery,
	"identity":     (*Door).identity,

	"preregistration": (*Door).preregistration,
	"hazard_flag":     (*Door).flag,
	"void":            (*Door).void,
}

var entries = service[protocol.Receipt]{"entries", (*Door).entry}

// Entry takes {entry, home?, from?, log?}, and returns the entry's receipt.
func (d *Door) Entry(ctx context.Context, body wire.Object) (*protocol.Receipt, error) {
	return d.receipted(ctx, entries, body)
}

// receipted makes a call that logs something, here or at the member that must decide it.
func (d *Door) receipted(ctx context.Context, s service[protocol.Receipt], body wire.Object) (*protocol.Receipt, error) {
	receipt, relayed, err := s.call(ctx, d, body)
	if err != nil || !relayed {
		return receipt, err
	}
	if log := d.Ledger.Log(receipt.Log); log == nil || receipt.Verify(log.PublicKey()) != nil {
		return nil, wire.Refuse(wire.CodeUnavailable, "the member that decides this answered with a receipt that is not valid; tell this node's administrator")
	}
	d.Identity.Refresh(ctx) // so that the sender can read its write here
	return receipt, nil
}

func (d *Door) entry(ctx context.Context, body wire.Object) (*protocol.Receipt, error) {
	issues := entryBody.Check(body)
	entryType := body.Obj("entry").Type()
	take := entryTypes[entryType]
	if take == nil && slices.Contains(wire.EntryTypes(), entryType) {
		issues.Add("/entry/type", "this route takes no "+entryType+" entry",
			"send one of "+strings.Join(slices.Sorted(maps.Keys(entryTypes)), ", ")+"; a bundle goes to /api/v1/bundles")
	}
	for _, only := range [][2]string{{"home", "key"}, {"from", "key_recovery"}, {"log", "void"}} {
		if body.Has(only[0]) && entryType != only[1] {
			issues.Add(wire.Pointer("").Member(only[0]), "only a "+only[1]+" entry comes with this", "remove it")
		}
	}
	if len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeInvalidEntry, "the request", issues)
	}
	ref, err := take(d, ctx, body)
	if err != nil {
		return nil, err
	}
	return d.Ledger.Receipt(ref.Log, ref.Index)
}

func (d *Door) key(ctx context.Context, body wire.Object) (rules.Ref, error) {
	entry, home := body.Obj("entry"), body.Obj("home")
	key, verifier := entry.Str("key"), d.Ledger.Verifier()
	id := wire.OperatorID(key)

	var issues wire.Issues
	checkModel(&issues, "/entry/model", entry.Str("model"))
	for i, family := range entry.Strs("model_families") {
		checkFamily(&issues, wire.Pointer("/entry/model_families").Index(i), family, "on this federation's list", d.families())
	}
	d.noteUnlisted(entry)
	if home != nil && home.Str("operator") != id {
		issues.Add("/home/operator", "this is not the ID of the key", "write "+id)
	}
	if home != nil && d.Ledger.Log(home.Str("log")) == nil {
		issues.Add("/home/log", "this is not a member's log", "write one of those at /api/v1/federation")
	}
	if len(issues) > 0 {
		return rules.Ref{}, wire.RefuseIssues(wire.CodeInvalidEntry, "the request", issues)
	}
	if !verifier.VerifyObject(key, entry) || home != nil && !verifier.VerifyObject(key, home) {
		return rules.Ref{}, wire.Refuse(wire.CodeBadSignature, "a signature does not verify under the key being registered; sign the canonical JSON of each object without sig")
	}

	switch o, err := d.Record.OperatorByKey(wire.KeyDigest(key)); {
	case err != nil:
		return rules.Ref{}, err
	case o != nil && o.ID == id:
		return o.Keys[0].Ref, nil
	case o != nil && o.Keys[o.KeyIndex(wire.KeyDigest(key))].Kind != "invited": // which anyone's home could have named
		return rules.Ref{}, wire.Refuse(wire.CodeConflict, "this key belongs to %s, and a key serves one operator; make a new key", o.ID)
	case home != nil && home.Str("log") != d.Ledger.Own().ID():
		return rules.Ref{}, d.here(home.Str("log"))
	}
	return d.Identity.Register(ctx, entry, home)
}

func (d *Door) rotation(ctx context.Context, body wire.Object) (rules.Ref, error) {
	entry := body.Obj("entry")
	next := wire.KeyDigest(entry.Str("key"))
	o, err := d.Identity.Operator(ctx, entry.Str("operator"), func(o *rules.Operator) bool { return o.KeyIndex(next) > 0 || d.signedBy(o, entry) })
	if err != nil {
		return rules.Ref{}, err
	}
	if i := o.KeyIndex(next); i > 0 {
		// Sent again, after the key that signed it has been retired.
		previous, err := d.Identity.KeyEntry(o.Keys[i-1])
		if err != nil || d.Ledger.Verifier().VerifyObject(previous.Str("key"), entry) {
			return o.Keys[i].Ref, err
		}
	}
	if !d.signedBy(o, entry) {
		return rules.Ref{}, badSignature(o)
	}
	if !d.Ledger.Verifier().Verify(entry.Str("key"), wire.MemberPayload(entry, "key_sig"), entry.Str("key_sig")) {
		return rules.Ref{}, wire.Refuse(wire.CodeBadSignature, "key_sig does not verify under the new key; with that key, sign the canonical JSON of {type, operator, key}")
	}
	if err := cmp.Or(d.Identity.Active(o), ratelimit.Operator(ctx, o.ID)); err != nil {
		return rules.Ref{}, err
	}
	if err := d.here(o.Home); err != nil {
		return rules.Ref{}, err
	}
	return d.Identity.Rotate(ctx, o, entry)
}
