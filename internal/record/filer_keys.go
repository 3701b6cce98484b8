package record

import (
	"cmp"
	"errors"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

func adoptedKey(log, operator string) string {
	return rowAdopted + wire.Scope(log) + wire.Scope(operator)
}

// adoption notes that a log's key entry will be a copy. One that comes after
// the key entry changes nothing, or a home could hide its invitations.
func (f *filer) adoption(fact rules.Fact, operator string) error {
	_, registered, err := audit.KeyAt(f.ledger.Audit(fact.Log), operator, fact.Index)
	if err == nil && !registered {
		f.writes.Set(adoptedKey(fact.Log, operator), []byte{})
	}
	return err
}

// isStandIn reports whether a key or identity only follows the operator's home.
// Such entries have no authority, and are not filed.
func (f *filer) isStandIn(fact rules.Fact) (bool, error) {
	mark, err := f.writes.Get(adoptedKey(fact.Log, fact.Operator))
	return mark != nil, err
}

func (f *filer) key(fact rules.Fact, entry wire.Object) error {
	if standIn, err := f.isStandIn(fact); err != nil || standIn {
		return err
	}
	fact.Key, fact.Kind = wire.KeyDigest(entry.Str("key")), entry.Str("kind")
	if since := entry.Uint("since"); entry.Has("since") && since < fact.Index {
		first, err := f.ledger.Leaf(fact.Log, since)
		before, beforeErr := f.ledger.Leaf(fact.Log, fact.Index-1)
		if err := errors.Join(err, beforeErr); err != nil {
			return err
		}
		from, ok := wire.ParseTime(first.Str("timestamp"))
		if cut := before.Obj("entry"); cut.Type() == "x_disown" && cut.Str("operator") == fact.Operator {
			from, ok = wire.ParseTime(cut.Str("from"))
		}
		if !ok { // a leaf of an unknown type need have no time
			from = fact.Time
		}
		fact.Disowns = &rules.Window{Index: since, From: from}
		f.enqueue(f.Sanctions, fact.Operator)
		f.newEdition()
	}
	f.file(ofOperator, fact.Operator, fact)
	f.file(ofKey, fact.Key, fact)
	if fact.Disowns != nil {
		f.sanctionWords(fact.Operator)
	}
	f.enqueue(f.Operators, fact.Operator)
	return nil
}

func (f *filer) identity(fact rules.Fact, leaf wire.Object) error {
	if standIn, err := f.isStandIn(fact); err != nil || standIn {
		return err
	}
	entry := leaf.Obj("entry")
	fact.Kind, fact.Organization = entry.Str("kind"), leaf.Str("organization")
	if len(fact.Organization) > maxOrganization { // the audit allows any string for a domain's
		fact.Organization = wire.Digest(fact.Organization)
	}
	fact.Proof = cmp.Or(entry.Str("domain"), entry.Str("repository"), entry.Str("voucher"))
	if fact.Kind == "invited" {
		counter := rowInvitations + wire.Scope(fact.Log)
		before, err := kv.GetUint(f.writes, counter)
		if err != nil {
			return err
		}
		fact.Invitation = before + 1
		kv.SetUint(f.writes, counter, fact.Invitation)
	}
	f.file(ofOperator, fact.Operator, fact)
	f.file(ofOrganization, wire.Digest(fact.Organization), fact)
	if fact.Log == f.ledger.Own().ID() {
		f.enqueue(f.Regroups, fact.Operator)
	}
	f.enqueue(f.Operators, fact.Operator)
	return nil
}
