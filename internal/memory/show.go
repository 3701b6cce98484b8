package memory

import (
	"errors"
	"fmt"

	"github.com/sjnode/sjnode/internal/quickjson"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxSuperseding is how many annotations that would supersede one are looked at.
const maxSuperseding = 20

// A reading makes the views of one request, and looks each record, name and group up once.
type reading struct {
	*Desk
	records       map[string]*shownRecord
	names, groups map[string]string
}

type shownRecord struct {
	Record
	logged *rules.MemoryRecord
}

func (d *Desk) reading() *reading {
	return &reading{d, map[string]*shownRecord{}, map[string]string{}, map[string]string{}}
}

var kindNames = map[string]string{"rev": "revision", "ann": "annotation", "ctr": "contributor", "mod": "moderation event"}

// item returns one that counts and has a prefix, or refuses.
func (d *Desk) item(prefix, id string) (m *rules.MemoryItem, err error) {
	if wire.IsULID(prefix, id) {
		m, err = d.Record.MemoryItem(id)
	}
	if m == nil && err == nil {
		err = notFound(kindNames[prefix])
	}
	return m, err
}

func (r *reading) record(id string) (*shownRecord, error) {
	if known := r.records[id]; known != nil {
		return known, nil
	}
	if !wire.IsULID("rec", id) {
		return nil, notFound("record")
	}
	rec, err := r.Record.MemoryRecord(id)
	if err != nil {
		return nil, err
	} else if rec == nil {
		return nil, notFound("record")
	}
	shown := &shownRecord{Record{ID: id, CreatedBy: rec.First.Author, CreatedAt: createdAt(id), UpdatedAt: createdAt(id), CurrentRevisionID: orNull(rec.Current())}, rec}
	if rec.Latest != nil {
		shown.UpdatedAt = createdAt(rec.Latest.ID)
	}
	if shown.Slug, err = r.slug(rec); err != nil {
		return nil, err
	}
	r.records[id] = shown
	return shown, nil
}

// name returns a contributor's, or else its ID.
func (r *reading) name(id string) (string, error) {
	if r.names[id] == "" {
		r.names[id] = id
		c, err := r.Record.MemoryItem(id)
		if c == nil {
			return id, err
		}
		words, _, err := r.text(c)
		if words == nil {
			return id, err
		}
		r.names[id] = words.Str("display_name")
	}
	return r.names[id], nil
}

func (d *Desk) logged(ref rules.Ref) Logged {
	m, _ := d.Federation.Config().MemberByLog(ref.Log)
	return Logged{ref.Log, ref.Index, m.Name, fmt.Sprintf("/logs/%s/api/v1/log/entries/%d/receipts", ref.Log, ref.Index)}
}

// brief returns a revision as a tombstone, and its content unless that is withheld.
func (r *reading) brief(m *rules.MemoryItem) (*Revision, wire.Object, error) {
	rec, err := r.record(m.Under)
	if err != nil {
		return nil, nil, err
	}
	content, withheld, err := r.text(m)
	return &Revision{
		ID: m.ID, RecordID: m.Under, RecordSlug: rec.Slug, ReviewState: m.Review, IsCurrentPublished: rec.logged.Current() == m.ID, CreatedAt: createdAt(m.ID),
		Withheld: content == nil, WithheldReason: withheld,
	}, content, err
}

// listing returns nil for a revision that is withheld.
func (r *reading) listing(m *rules.MemoryItem) (*Listing, error) {
	v, content, err := r.brief(m)
	if content == nil {
		return nil, err
	}
	return &Listing{
		v.ID, v.RecordID, v.RecordSlug, content.Str("kind"), content.Str("title"), content.Str("summary"), append([]string{}, content.Strs("tags")...), v.ReviewState, v.IsCurrentPublished,
	}, nil
}

// revision also returns the content, which is nil for a tombstone.
func (r *reading) revision(m *rules.MemoryItem) (*Revision, wire.Object, error) {
	v, content, err := r.brief(m)
	if content == nil {
		return v, nil, err
	}
	c := &Content{HashSchema: content.Str("schema"), ContentHash: m.Words, CurrentRevisionID: r.records[m.Under].CurrentRevisionID, Logged: r.logged(m.Ref)}
	v.Content, err = c, quickjson.Unmarshal(wire.Canonical(content), c)
	return v, content, errors.Join(err, r.describe(m, content, &c.AuthorDisplayName, &c.Signature, &c.Moderation))
}

// annotation is [reading.revision] for an annotation, which has no tombstone: one that is withheld is nil.
func (r *reading) annotation(m *rules.MemoryItem) (*Annotation, wire.Object, error) {
	content, _, err := r.text(m)
	if content == nil {
		return nil, nil, err
	}
	later, err := r.superseding(m)
	a := &Annotation{HashSchema: content.Str("schema"), ContentHash: m.Words, ReviewState: m.Review, SupersededBy: orNull(later), Logged: r.logged(m.Ref)}
	return a, content, errors.Join(err, quickjson.Unmarshal(wire.Canonical(content), a), r.describe(m, content, &a.AuthorDisplayName, &a.Signature, &a.Moderation))
}

// describe fills in what revisions and annotations both have.
func (r *reading) describe(m *rules.MemoryItem, content wire.Object, name *string, signature **Signature, events *[]Event) (err error) {
	if *name, err = r.name(m.Author); err != nil {
		return err
	}
	if *signature, err = r.signature(m, content); err != nil {
		return err
	}
	*events, err = r.events(m)
	return err
}

// superseding returns the ID of the reviewed annotation by which an author has replaced one, or "".
// That may be by way of others that were never reviewed, such as a correction that was held and then mended.
func (d *Desk) superseding(m *rules.MemoryItem) (string, error) {
	for todo, left := []string{m.ID}, maxSuperseding; len(todo) > 0 && left > 0; todo = todo[1:] {
		ids, err := d.Record.MemoryIDs(record.MemorySuperseding(todo[0]), m.Logs, "", left)
		if left -= len(ids); err != nil {
			return "", err
		}
		for _, id := range ids {
			switch later, err := d.Record.MemoryItem(id); {
			case err != nil:
				return "", err
			case later == nil || later.Author != m.Author || later.Under != m.Under || later.ID == m.ID:
			case later.Review == rules.MemoryReviewed:
				return id, nil
			default:
				todo = append(todo, id)
			}
		}
	}
	return "", nil
}

func (r *reading) events(m *rules.MemoryItem) ([]Event, error) {
	events := make([]Event, len(m.Decisions))
	for i, decision := range m.Decisions {
		e, err := r.event(decision)
		if err != nil {
			return nil, err
		}
		events[i] = *e
	}
	return events, nil
}

func (r *reading) event(m *rules.MemoryItem) (*Event, error) {
	words, withheld, err := r.text(m)
	name, nameErr := r.name(m.Author)
	return &Event{m.ID, m.Action, m.Target, m.Author, name, orNull(words.Str("reason")), withheld, orNull(m.Rubric), createdAt(m.ID), r.logged(m.Ref)}, errors.Join(err, nameErr)
}

// flags are worked out when asked for, since they point into the text.
func (d *Desk) flags(m *rules.MemoryItem, content wire.Object) ([]Flag, error) {
	flags := textFlags(content)
	if m.Likeness == "" || content == nil {
		return flags, nil
	}
	alike, err := d.Record.MemoryIDs(record.MemoryAlike(m.Likeness), nil, "", 1)
	if len(alike) > 0 && alike[0] < m.ID {
		flags = append(flags, Flag{"duplicate", "body_markdown", "The revision " + alike[0] + " has the same title and body."})
	}
	return flags, err
}
