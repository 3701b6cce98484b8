package record

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	ofGroup  topic = "G" // links to other organizations, under the digest of the name
	ofRights topic = "R" // under a bundle, one for each copyright finding that is answered
)

// link files an "x_group" under each of its organizations, as a way to the other. Operator is
// the agent on this side, and Proof the one on that.
func (f *filer) link(fact rules.Fact, entry wire.Object) {
	agents := entry.List("agents")
	for i := range agents {
		near, far := agents[i].(wire.Object), agents[1-i].(wire.Object)
		fact.Operator, fact.Proof, fact.Organization = near.Str("operator"), far.Str("operator"), far.Str("organization")
		f.file(ofGroup, wire.Digest(near.Str("organization")), fact)
	}
}

// Group returns the organizations that one has been merged with, by all that this node holds.
func (r *Record) Group(organization string) (rules.Group, error) {
	return r.group(organization, func(rules.Fact) (bool, error) { return true, nil })
}

// GroupAt is [Record.Group] as the log of some work knew it when it first took that work. So a
// link never reaches back, however early its own log stamps it.
func (r *Record) GroupAt(organization string, work rules.Fact) (rules.Group, error) {
	return r.group(organization, func(link rules.Fact) (bool, error) { return r.knew(work, link.Ref) })
}

// knew reports whether the log of some work had written or cross-logged an entry before it. It
// takes that log's word for the root, so that the answer rests on no later entry of any log.
func (r *Record) knew(work rules.Fact, entry rules.Ref) (knew bool, err error) {
	if entry.Log == work.Log {
		return entry.Index < work.Signed(), nil
	}
	scanErr := r.store.Scan(rowCover+wire.Scope(entry.Log)+wire.Scope(work.Log), kv.Uint(entry.Index+1), func(_ string, value []byte) bool {
		var first cover
		err = json.Unmarshal(value, &first)
		knew = first.Index < work.Signed()
		return false
	})
	return knew, errors.Join(err, scanErr)
}

func (r *Record) group(organization string, known func(link rules.Fact) (bool, error)) (rules.Group, error) {
	if organization == "" {
		return nil, nil
	}
	return whole(r, func() (rules.Group, error) {
		found := []string{organization}
		for i := 0; i < len(found); i++ {
			links, err := r.facts(ofGroup, wire.Digest(found[i]))
			if err != nil {
				return nil, err
			}
			for _, link := range links {
				if len(found) > rules.MaxGroup || slices.Contains(found, link.Organization) {
					continue
				}
				inTime, err := known(link)
				near, nearErr := r.vouches(link.Log, link.Operator, found[i])
				far, farErr := r.vouches(link.Log, link.Proof, link.Organization)
				if err := errors.Join(err, nearErr, farErr); err != nil {
					return nil, err
				}
				if inTime && near && far {
					found = append(found, link.Organization)
				}
			}
		}
		return slices.Sorted(slices.Values(found[1:])), nil
	})
}

// vouches reports whether a log can speak for an operator as one of an organization: it is or
// was its home, and the operator is or was of that organization.
func (r *Record) vouches(log, operator, organization string) (bool, error) {
	o, err := r.operator(operator)
	return o != nil && slices.Contains(r.Homes(o), log) && slices.ContainsFunc(o.Identities, func(identity rules.Fact) bool {
		return identity.Organization == organization || identity.Kind == "invited" && identity.Log == organization
	}), err
}

// rights files an "x_rights".
func (f *filer) rights(fact rules.Fact, entry wire.Object) {
	fact.Operator = entry.Str("screener")
	f.file(ofRights, entry.Str("bundle"), fact)
	f.enqueue(f.Contents, entry.Str("bundle"))
}

// answered reports whether the host of a sealed copyright finding says that the rights were confirmed.
func (r *Record) answered(finding rules.Fact) (bool, error) {
	if finding.Hazard != "copyright" || finding.Seal == nil {
		return false, nil
	}
	facts, err := r.facts(ofRights, finding.Bundle)
	return slices.ContainsFunc(facts, func(f rules.Fact) bool { return f.Log == finding.Log && f.Operator == finding.Operator }), err
}
