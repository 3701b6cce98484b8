package memory

import (
	"context"
	"errors"
	"strings"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A finder looks up what one write names. It hears from the other members once, if something is unknown.
type finder struct {
	*Desk
	heard bool
}

func find[T any](ctx context.Context, f *finder, look func() (T, error)) (T, error) {
	found, err := look()
	if wire.RefusedAs(err, wire.CodeNotFound) && !f.heard {
		f.heard = true
		f.Identity.Refresh(ctx)
		return look()
	}
	return found, err
}

// named refuses a request that names a revision which does not exist.
func (f *finder) named(ctx context.Context, body wire.Object) error {
	var issues wire.Issues
	var failure error
	eachText(body.Without("base_revision_id").Without("conditions"), "", func(at wire.Pointer, id string) {
		if !strings.HasSuffix(string(at), "revision_id") {
			return
		}
		if _, err := find(ctx, f, func() (*rules.MemoryItem, error) { return f.item("rev", id) }); wire.RefusedAs(err, wire.CodeNotFound) {
			issues.Add(at, "there is no such revision", "check the ID")
		} else if err != nil {
			failure = err
		}
	})
	if failure == nil && len(issues) > 0 {
		return wire.RefuseIssues(wire.CodeBadRequest, "the request", issues)
	}
	return failure
}

// Create makes a record, which this node hosts, and its first revision.
func (d *Desk) Create(ctx context.Context, w Write) (*Created, error) {
	if err := accept(recordInput, w.Body); err != nil {
		return nil, err
	}
	a, err := attemptOf(w, "create", "")
	if err != nil {
		return nil, err
	}
	p, err := d.revise(ctx, &finder{Desk: d}, w, a, "")
	if err != nil {
		return nil, err
	}
	v := p.Revision
	p.Location = API + "/records/" + v.RecordID
	return &Created{p.Written, Record{v.RecordID, v.RecordSlug, w.By.ID, v.CreatedAt, v.CreatedAt, nil}, v, p.Gate}, nil
}

// Propose adds a candidate to a record, at whichever member hosts that.
func (d *Desk) Propose(ctx context.Context, id string, w Write) (*Proposed, error) {
	if err := accept(proposalInput, w.Body); err != nil {
		return nil, err
	}
	a, err := attemptOf(w, "propose", id)
	if err != nil {
		return nil, err
	}
	f := &finder{Desk: d}
	host, err := f.hostOf(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case host != d.own():
		return d.relay(ctx, host, id, w, a)
	}
	return d.revise(ctx, f, w, a, id)
}

func (f *finder) hostOf(ctx context.Context, id string) (string, error) {
	rec, err := find(ctx, f, func() (*shownRecord, error) { return f.reading().record(id) })
	if err != nil {
		return "", err
	}
	return rec.logged.Host(), nil
}

// revise logs a revision of one of this node's records or, given none, of a new one.
func (d *Desk) revise(ctx context.Context, f *finder, w Write, a attempt, record string) (*Proposed, error) {
	var entry wire.Object
	id, replayed, err := d.prepared(ctx, w.By, a, func() (err error) {
		if err = f.named(ctx, w.Body); err == nil {
			entry, err = d.signed(ctx, wire.Object{"type": "x_memory_revision", "author": w.By.ID}, w, record)
		}
		return err
	}, func() (string, error) {
		id, err := d.mint("rev")
		if err == nil && record != "" {
			err = d.checkBase(record, w.Body)
		}
		if err != nil {
			return "", err
		}
		if entry["id"], entry["record"] = id, record; record == "" {
			entry["record"] = wire.MemoryID("rec", d.own(), wire.ULIDTime(id))
		}
		if base := w.Body.Str("base_revision_id"); base != "" {
			entry["base"] = base
		}
		content := revisionContent(w.Body, id, entry.Str("record"), w.By.ID, createdAt(id))
		entry["content_hash"], entry["text_hash"] = wire.Digest(content), likeness(content)
		return id, d.log(ctx, entry, content, d.remember(a, id))
	})
	if err != nil {
		return nil, err
	}
	return d.proposed(id, replayed)
}

// prepared is [Desk.once] for a write with checks that may call peers, and so come before its turn. A
// replay is spared them, since its signer's key may have changed.
func (d *Desk) prepared(ctx context.Context, by *Caller, a attempt, check func() error, write func() (string, error)) (string, bool, error) {
	if id, err := d.earlier(a); id != "" || err != nil {
		return id, true, errors.Join(err, d.Record.CatchUp(ctx, d.Ledger.Own()))
	}
	if err := check(); err != nil {
		return "", false, err
	}
	return d.once(ctx, by, a, write)
}

func (d *Desk) checkBase(record string, body wire.Object) error {
	rec, err := d.reading().record(record)
	if err != nil {
		return err
	}
	if id := body.Str("parent_revision_id"); id != "" {
		if parent, err := d.item("rev", id); err != nil {
			return err
		} else if parent.Under != record {
			return invalid("/parent_revision_id", "that is a revision of another record", "name one of this record, or none")
		}
	}
	if current := rec.logged.Current(); body.Str("base_revision_id") != current {
		return staleBase(current)
	}
	return nil
}

func staleBase(current string) error {
	refusal := wire.Refuse(wire.CodeStaleBase, "the base is not the record's current revision; read that, and propose again from it")
	if refusal.Details = (wire.Object{"current_revision_id": nil}); current != "" {
		refusal.Details["current_revision_id"] = current
	}
	return refusal
}

// proposed answers with a revision as it was when it was taken, so that a replay is the same, unless
// the text has been withheld since.
func (d *Desk) proposed(id string, replayed bool) (*Proposed, error) {
	m, err := d.item("rev", id)
	if err != nil {
		return nil, err
	}
	v, content, err := d.reading().revision(m)
	if err != nil {
		return nil, err
	}
	if content != nil {
		v.ReviewState, v.IsCurrentPublished, v.CurrentRevisionID, v.Moderation = rules.MemoryCandidate, false, v.BaseRevisionID, []Event{}
	}
	if m.Follows == "" {
		v.RecordSlug = strings.ToLower(m.Under)
	}
	flags, err := d.flags(m, content)
	return &Proposed{Written{API + "/revisions/" + id, replayed}, *v, gateOf(flags)}, err
}

// Annotate logs an annotation here, wherever its revision is. So this node's stewards decide on it, and
// a record's host cannot keep a report of failure from being seen.
func (d *Desk) Annotate(ctx context.Context, revision string, w Write) (*Annotated, error) {
	if err := accept(annotationInput, w.Body); err != nil {
		return nil, err
	}
	a, err := attemptOf(w, "annotate", revision)
	if err != nil {
		return nil, err
	}
	var entry wire.Object
	id, replayed, err := d.prepared(ctx, w.By, a, func() (err error) {
		if err = (&finder{Desk: d}).checkAnnotation(ctx, revision, w); err == nil {
			entry, err = d.signed(ctx, wire.Object{"type": "x_memory_annotation", "revision": revision, "author": w.By.ID}, w, revision)
		}
		return err
	}, func() (string, error) {
		_, err := d.annotatable(revision)
		id, mintErr := d.mint("ann")
		if err := errors.Join(err, mintErr); err != nil {
			return "", err
		}
		content := annotationContent(w.Body, id, revision, w.By.ID, createdAt(id))
		if entry["id"], entry["content_hash"] = id, wire.Digest(content); w.Body.Has("supersedes_annotation_id") {
			entry["supersedes"] = w.Body["supersedes_annotation_id"]
		}
		return id, d.log(ctx, entry, content, d.remember(a, id))
	})
	if err != nil {
		return nil, err
	}
	m, err := d.item("ann", id)
	if err != nil {
		return nil, err
	}
	v, content, err := d.reading().annotation(m)
	if err != nil {
		return nil, err
	} else if v == nil {
		return nil, wire.Refuse(wire.CodeNotFound, "this was logged as %s, and has been withheld since", id)
	}
	v.ReviewState, v.SupersededBy, v.Moderation = rules.MemoryCandidate, nil, []Event{}
	return &Annotated{Written{API + "/annotations/" + id, replayed}, *v, gateOf(textFlags(content))}, nil
}

func (f *finder) checkAnnotation(ctx context.Context, revision string, w Write) error {
	m, err := find(ctx, f, func() (*rules.MemoryItem, error) { return f.annotatable(revision) })
	if err != nil {
		return err
	}
	if id := w.Body.Str("supersedes_annotation_id"); id != "" {
		if earlier, err := f.Record.MemoryItem(id); err != nil {
			return err
		} else if earlier == nil || earlier.Author != w.By.ID || earlier.Under != revision {
			return invalid("/supersedes_annotation_id", "that is not your own annotation on this revision", "name one that is, or none")
		}
	}
	if w.Body.Obj("check").Has("stated") {
		f.Words.Fetch(ctx, m.Words)
		switch content, _, err := f.text(m); {
		case err != nil:
			return err
		case content == nil:
			return errNoText
		case !content.Has("verify"):
			return invalid("/check/stated", `the revision has no "verify"`, "leave this out")
		}
	}
	return f.named(ctx, w.Body)
}

var errNoText = wire.Refuse(wire.CodeUnavailable, "this node does not have the text that this is about; try again shortly").After(5)
