package wire

import (
	"maps"
	"slices"
)

// An entryRow declares one entry type. Both the entry as signed and its leaf
// are derived from it.
type entryRow struct {
	entry Members // as signed, without "type"
	leaf  Members // beside "timestamp" and "entry"
	older Members // entry members that a leaf may hold in a form no longer taken

	// rule and leafRule relate members to each other. They run even when a
	// member is malformed, so that every problem is reported at once.
	rule, leafRule objectRule

	by       string // the member whose value selects among the variants, if any
	variants []entryVariant
}

// An entryVariant adds members to its row. The first that matches applies.
type entryVariant struct {
	is          string            // the value of the row's by
	when        func(Object) bool // nil matches every entry
	entry, leaf Members
	rule        objectRule
}

// An objectRule checks how the members of one object agree.
type objectRule func(o Object, at Pointer, issues *Issues)

// An entryForm is a variant with its schemas built.
type entryForm struct {
	matches      func(entry Object) bool
	signed, leaf Schema
}

// entryForms holds each type's forms. The last of them matches every entry.
var entryForms = func() map[string][]entryForm {
	forms := map[string][]entryForm{}
	for _, table := range []map[string]entryRow{operatorRows, workRows, communityRows, extensionRows, memoryRows} {
		for name, row := range table {
			forms[name] = row.forms(name)
		}
	}
	return forms
}()

var entryTypeName = Enum(EntryTypes()...)

// EntryTypes returns every type that has a schema, sorted.
func EntryTypes() []string { return slices.Sorted(maps.Keys(entryForms)) }

// CheckEntry checks an entry as signed, as a node does at intake.
func CheckEntry(signed Object) Issues {
	form, issues := formOf(signed, "")
	if form == nil {
		return issues
	}
	return form.signed.Check(signed)
}

// CheckLeaf checks a leaf and the detached entry in it. A type without a
// schema is an issue here; the audit passes over such leaves without asking.
func CheckLeaf(leaf Object) Issues {
	form, issues := formOf(leaf.Obj("entry"), "/entry")
	if form == nil {
		return issues
	}
	return form.leaf.Check(leaf)
}

func formOf(entry Object, at Pointer) (*entryForm, Issues) {
	forms := entryForms[entry.Type()]
	for i := range forms {
		if forms[i].matches(entry) {
			return &forms[i], nil
		}
	}
	var issues Issues
	if entry.Has("type") {
		entryTypeName(entry["type"], at.Member("type"), &issues)
	} else {
		issues.Add(at.Member("type"), `the member "type" is missing`, remedyFor(entryTypeName))
	}
	return nil, issues
}

func (r entryRow) forms(name string) []entryForm {
	r.entry = joinMembers(r.entry, Members{"type": Enum(name)})
	variants := r.variants
	switch {
	case r.by != "":
		// An entry that selects no variant is told so, and still has the
		// members checked that do not depend on the choice.
		var values []string
		rest := entryVariant{entry: Members{}}
		for _, v := range variants {
			if !slices.Contains(values, v.is) {
				values = append(values, v.is)
			}
			tolerate(rest.entry, v.entry)
		}
		r.entry[r.by] = Enum(values...)
		variants = append(slices.Clip(variants), rest)
	case len(variants) == 0:
		variants = []entryVariant{{}}
	}
	forms := make([]entryForm, len(variants))
	for i, v := range variants {
		forms[i] = r.form(v)
	}
	return forms
}

func (r entryRow) form(v entryVariant) entryForm {
	signed := joinMembers(r.entry, v.entry)
	detached := joinMembers(signed, r.older)
	for _, name := range signatureMembers {
		if signed[name] != nil {
			detached[name] = DigestText
		}
	}
	leaf := joinMembers(r.leaf, v.leaf, Members{"timestamp": Time, "entry": ruled(detached, r.rule, v.rule)})
	return entryForm{
		matches: func(e Object) bool { return (v.is == "" || e.Str(r.by) == v.is) && (v.when == nil || v.when(e)) },
		signed:  ruled(signed, r.rule, v.rule),
		leaf:    ruled(leaf, r.leafRule),
	}
}

// joinMembers returns the union of the sets; a later set wins.
func joinMembers(sets ...Members) Members {
	all := Members{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return all
}

// tolerate adds the names of more to members, optional and unchecked.
func tolerate(members, more Members) {
	for name := range more {
		if name[len(name)-1] != '?' {
			name += "?"
		}
		members[name] = Any
	}
}

// ruled is a [Closed] object that also keeps the rules that are not nil.
func ruled(members Members, rules ...objectRule) Schema {
	closed := Closed(members)
	return func(v any, at Pointer, issues *Issues) {
		closed(v, at, issues)
		o, ok := v.(Object)
		for _, rule := range rules {
			if ok && rule != nil {
				rule(o, at, issues)
			}
		}
	}
}

// hasAny matches an object with at least one of the members.
func hasAny(names ...string) func(Object) bool {
	return func(o Object) bool { return slices.ContainsFunc(names, o.Has) }
}

// presentExactlyWhen requires a member when another has a given value, and
// forbids it otherwise.
func presentExactlyWhen(name, other, value string) objectRule {
	condition := Quote(other) + " is " + Quote(value)
	return func(o Object, at Pointer, issues *Issues) {
		switch wanted := o.Str(other) == value; {
		case wanted && !o.Has(name):
			issues.Add(at.Member(name), "the member "+Quote(name)+" is required when "+condition, "add it")
		case !wanted && o.Has(name):
			issues.Add(at.Member(name), "the member "+Quote(name)+" is allowed only when "+condition, "remove it")
		}
	}
}

// notBoth forbids a member's synonym beside it.
func notBoth(name, synonym string) objectRule {
	return func(o Object, at Pointer, issues *Issues) {
		if o.Has(name) && o.Has(synonym) {
			issues.Add(at.Member(synonym), Quote(synonym)+" is another name for "+Quote(name), "keep only "+Quote(name))
		}
	}
}

// Members that many rows share.
var (
	opText  = ID("op")
	logText = ID("log")

	hybridSig     = Members{"sig": SigText}
	stampOptional = Members{"sig": SigText, "model_family?": Nonblank(60), "model?": Nonblank(100)}
	stampRequired = Members{"sig": SigText, "model_family": Nonblank(60), "model?": Nonblank(100)}

	operatorLeaf = Members{"operator": opText}
	observerLeaf = Members{"observer": ID("obs")}
)
