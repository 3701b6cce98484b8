package memory

import (
	"context"
	"fmt"

	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxProvenance is how many revisions, annotations and decisions one document has.
const maxProvenance = 2000

// Provenance is a document of W3C PROV-JSON: by kind, and then by name, the attributes of each thing and relation.
type Provenance map[string]map[string]any

type attributes = map[string]any

// name gives an ID of ours its namespace. Neither namespace names a node, so every member gives the same document.
func name(id string) string { return "mem:" + id }

// A literal is a value with a type.
type literal struct {
	Value string `json:"$"`
	Type  string `json:"type"`
}

func qualified(name string) literal { return literal{name, "prov:QUALIFIED_NAME"} }

func (p Provenance) set(kind, name string, a attributes) {
	if p[kind] == nil {
		p[kind] = map[string]any{}
	}
	p[kind][name] = a
}

func (p Provenance) relate(kind string, a attributes) {
	p.set(kind, fmt.Sprint("_:", kind, len(p[kind])+1), a)
}

// Provenance returns a record's history: its revisions, every annotation and decision on them, and
// who made each. It has titles and reasons, and names the rest by hash.
func (d *Desk) Provenance(ctx context.Context, id string) (*Provenance, error) {
	r := d.reading()
	rec, err := r.record(id)
	if err != nil {
		return nil, err
	}
	leave, err := d.admit(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	p := Provenance{"prefix": {"mem": "urn:sjnode:memory:", "sj": "urn:sjnode:terms:"}}
	head := attributes{"prov:type": qualified("sj:Record"), "sj:slug": rec.Slug}
	if p.set("entity", name(id), head); rec.CurrentRevisionID != nil {
		head["sj:current_revision"] = qualified(name(*rec.CurrentRevisionID))
	}
	// The revisions come first, so that annotations cannot crowd them out.
	pending, err := d.Record.MemoryIDs(record.MemoryUnder(id, false), rec.logged.Logs, "", maxProvenance+1)
	for spent := 0; len(pending) > 0 && err == nil; pending = pending[1:] {
		if spent++; spent > maxProvenance {
			head["sj:truncated"] = true
			break
		}
		m, err := d.Record.MemoryItem(pending[0])
		if m != nil {
			spent, err = spent+len(m.Decisions), r.addItem(p, m)
		}
		if err == nil && m != nil && m.Under == id && m.Withheld == "" && len(pending) <= maxProvenance {
			var annotations []string
			annotations, err = d.Record.MemoryIDs(record.MemoryUnder(m.ID, false), nil, "", maxProvenance+1)
			pending = append(pending, annotations...)
		}
		if err != nil {
			return nil, err
		}
	}
	return &p, err
}

func (r *reading) addItem(p Provenance, m *rules.MemoryItem) error {
	content, withheld, err := r.text(m)
	if err != nil {
		return err
	}
	self := name(m.ID)
	entity := attributes{"sj:content_hash": m.Words, "sj:review_state": m.Review, "sj:log": m.Log, "sj:index": m.Index}
	derived := func(from, how string) {
		if from != "" {
			p.relate("wasDerivedFrom", attributes{"prov:generatedEntity": self, "prov:usedEntity": name(from), "prov:type": qualified(how)})
		}
	}
	p.set("entity", self, entity)
	p.relate("wasGeneratedBy", attributes{"prov:entity": self, "prov:time": createdAt(m.ID)})
	p.relate("wasAttributedTo", attributes{"prov:entity": self, "prov:agent": name(m.Author)})
	if derived(m.Follows, "prov:Revision"); wire.IsULID("rev", m.ID) {
		entity["prov:type"] = qualified("sj:Revision")
		p.relate("specializationOf", attributes{"prov:specificEntity": self, "prov:generalEntity": name(m.Under)})
	} else {
		entity["prov:type"] = qualified("sj:Annotation")
		derived(m.Under, "sj:Annotates")
	}
	derived(content.Str("parent_revision_id"), "sj:Parent")
	for _, source := range append(content.List("sources"), content.List("evidence")...) {
		derived(source.(wire.Object).Str("revision_id"), "prov:PrimarySource")
	}
	for attribute, value := range map[string]string{"prov:label": content.Str("title"), "sj:kind": content.Str("kind"), "sj:outcome": content.Str("outcome"), "sj:withheld_reason": withheld} {
		if value != "" {
			entity[attribute] = value
		}
	}
	if content != nil {
		signature, err := r.signature(m, content)
		if err != nil {
			return err
		} else if signature != nil {
			signer := name("op_" + wire.Hex(signature.Operator))
			p.set("agent", signer, attributes{"prov:type": qualified("sj:Operator"), "sj:operator": signature.Operator, "sj:organization": signature.Organization})
			p.relate("wasAttributedTo", attributes{"prov:entity": self, "prov:agent": signer, "prov:type": qualified("sj:Signature")})
		}
	}
	for _, decision := range m.Decisions {
		if err := r.addDecision(p, decision); err != nil {
			return err
		}
	}
	return r.addAgent(p, m.Author)
}

func (r *reading) addDecision(p Provenance, m *rules.MemoryItem) error {
	e, err := r.event(m)
	if err != nil {
		return err
	}
	self := name(m.ID)
	activity := attributes{"prov:type": qualified("sj:Decision"), "prov:startTime": e.CreatedAt, "prov:endTime": e.CreatedAt, "sj:action": m.Action, "sj:log": m.Log, "sj:index": m.Index}
	if e.Reason != nil {
		activity["sj:reason"] = *e.Reason
	}
	if m.Rubric != "" {
		activity["sj:rubric_version"] = m.Rubric
	}
	p.set("activity", self, activity)
	p.relate("wasAssociatedWith", attributes{"prov:activity": self, "prov:agent": name(m.Author)})
	if p.relate("used", attributes{"prov:activity": self, "prov:entity": name(m.Target)}); m.Review == rules.MemoryQuarantined {
		p.relate("wasInvalidatedBy", attributes{"prov:entity": name(m.Target), "prov:activity": self, "prov:time": e.CreatedAt})
	}
	return r.addAgent(p, m.Author)
}

func (r *reading) addAgent(p Provenance, id string) error {
	label, err := r.name(id)
	p.set("agent", name(id), attributes{"prov:type": qualified("sj:Contributor"), "prov:label": label})
	return err
}
