package memory

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/floor"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	usualQueue, maxQueue = 50, 100
	maxCounted           = 5000
	// maxHolds leaves room for the decisions that end an item's review.
	maxHolds = rules.MaxDecisions - 2
)

// A Queue is what waits for this node's stewards, oldest first.
type Queue struct {
	Revisions   []QueuedRevision   `json:"revisions"`
	Annotations []QueuedAnnotation `json:"annotations"`
	More        bool               `json:"more" doc:"Whether either list was cut at the limit"`
	Notice      string             `json:"notice"`
}

// A QueuedRevision is a candidate, with what the gate saw in it.
type QueuedRevision struct {
	Revision
	GateFlags   []Flag `json:"gate_flags"`
	BaseIsStale bool   `json:"base_is_stale"`
}

// A QueuedAnnotation is a candidate, with enough of its revision to judge it by.
type QueuedAnnotation struct {
	Annotation
	GateFlags []Flag  `json:"gate_flags"`
	Target    Subject `json:"target"`
}

// A Subject is the revision that an annotation is about. Its texts are empty if this node lacks them.
type Subject struct {
	Title   string  `json:"title"`
	Summary string  `json:"summary"`
	Verify  *Verify `json:"verify"`
}

// Queue returns the candidates that this node decides on, less those with a decision under a rubric version.
func (d *Desk) Queue(ctx context.Context, query url.Values) (*Queue, error) {
	limit, err := number(query, "limit", 1, usualQueue, maxQueue)
	rubric := query.Get("rubric_version")
	if err != nil {
		return nil, err
	} else if query.Has("rubric_version") && len(wire.RubricVersion.Check(rubric)) > 0 {
		return nil, badParameter("query", "rubric_version", "write at most 40 lowercase letters, digits, dots and hyphens")
	}
	r, q := d.reading(), &Queue{Revisions: []QueuedRevision{}, Annotations: []QueuedAnnotation{}, Notice: noticeFor(true)}
	err = d.eachWaiting(ctx, "rev", rubric, func(m *rules.MemoryItem) (bool, error) {
		v, content, err := r.revision(m)
		if content == nil || err != nil || len(q.Revisions) == limit {
			q.More = content != nil
			return content == nil, err
		}
		flags, err := d.flags(m, content)
		q.Revisions = append(q.Revisions, QueuedRevision{*v, append(flags, nameFlags(v.AuthorDisplayName)...), m.Follows != r.records[m.Under].logged.Current()})
		return true, err
	})
	if err != nil {
		return nil, err
	}
	return q, d.eachWaiting(ctx, "ann", rubric, func(m *rules.MemoryItem) (bool, error) {
		a, content, err := r.annotation(m)
		if content == nil || err != nil || len(q.Annotations) == limit {
			q.More = q.More || content != nil
			return content == nil, err
		}
		queued := QueuedAnnotation{Annotation: *a, GateFlags: append(textFlags(content), nameFlags(a.AuthorDisplayName)...)}
		about, err := r.revisionByID(m.Under)
		if err == nil && !about.Withheld {
			queued.Target = Subject{about.Title, about.Summary, about.Verify}
		}
		q.Annotations = append(q.Annotations, queued)
		return true, err
	})
}

// A Backlog counts the candidates of one kind that this node decides on.
type Backlog struct{ New, Held int }

// Waiting returns the backlog of "revision" and of "annotation", as far as the oldest maxCounted of each.
func (d *Desk) Waiting(ctx context.Context) (map[string]Backlog, error) {
	all := map[string]Backlog{}
	for _, prefix := range []string{"rev", "ann"} {
		var b Backlog
		err := d.eachWaiting(ctx, prefix, "", func(m *rules.MemoryItem) (bool, error) {
			switch {
			case m.Withheld != "":
			case len(m.Decisions) > 0:
				b.Held++
			default:
				b.New++
			}
			return b.New+b.Held < maxCounted, nil
		})
		if err != nil {
			return nil, err
		}
		all[kindNames[prefix]] = b
	}
	return all, nil
}

// eachWaiting visits candidates with a prefix until visit returns false.
func (d *Desk) eachWaiting(ctx context.Context, prefix, rubric string, visit func(*rules.MemoryItem) (bool, error)) error {
	decided := func(m *rules.MemoryItem) bool { return rubric != "" && m.Rubric == rubric }
	for after := ""; ctx.Err() == nil; {
		ids, err := d.Record.MemoryIDs(record.MemoryUndecided(prefix), d.Record.Inherited(d.own()), after, maxQueue)
		if len(ids) == 0 || err != nil {
			return err
		}
		for _, after = range ids[:min(len(ids), maxQueue)] {
			m, err := d.Record.MemoryItem(after)
			more := true
			if m != nil && m.Review == rules.MemoryCandidate && !slices.ContainsFunc(m.Decisions, decided) {
				more, err = visit(m)
			}
			if !more || err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// Decide logs a steward's decision on something that this node logged, or has inherited.
func (d *Desk) Decide(ctx context.Context, w Write) (*Decided, error) {
	if credential.MatchString(w.Body.Str("reason")) {
		w.Body = w.Body.With("reason", reasonWithSecret)
	}
	if err := accept(decisionInput, w.Body); err != nil {
		return nil, err
	}
	a, err := attemptOf(w, "decide", "")
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(w.Body.Str("action"), "quarantine") {
		ctx = floor.Urgent(ctx)
	}
	id, replayed, err := d.once(ctx, w.By, a, func() (string, error) {
		entry, reason, err := d.decision(w.Body)
		if err != nil {
			return "", err
		}
		id, err := d.mint("mod")
		if err != nil {
			return "", err
		}
		words := d.salted(wire.Object{"reason": reason})
		entry["id"], entry["author"], entry["words"] = id, w.By.ID, wire.Digest(words)
		return id, d.log(ctx, entry, words, d.remember(a, id))
	})
	if err != nil {
		return nil, err
	}
	m, err := d.item("mod", id)
	if err != nil {
		return nil, err
	}
	e, err := d.reading().event(m)
	return &Decided{Written{API + "/moderation-events?target_id=" + m.Target, replayed}, *e, m.Review}, err
}

// decision checks that one applies, and returns the start of its entry, and its public reason.
func (d *Desk) decision(body wire.Object) (entry wire.Object, reason string, err error) {
	action, target, reason := body.Str("action"), body.Str("target_id"), body.Str("reason")
	if !strings.HasSuffix(action, kindNames[target[:3]]) {
		return nil, "", invalid("/target_id", "this action is for another kind of item", "name a revision for an action on revisions, and an annotation for the rest")
	}
	m, err := d.item(target[:3], target)
	if err != nil {
		return nil, "", err
	}
	next := rules.MemoryStep(m.ID, m.Review, action)
	switch {
	case m.Host() != d.own():
		return nil, "", wire.Refuse(wire.CodeWrongNode, `only the stewards of %s decide on this; to erase it here alone, this node's administrator can run "sjnode admin remove-words %s"`, d.Identity.Describe(m.Host()), m.Words)
	case next == "":
		refusal := wire.Refuse(wire.CodeNotCandidate, "it is %s, so this action no longer applies", m.Review)
		refusal.Details = wire.Object{"review_state": m.Review}
		return nil, "", refusal
	case next == rules.MemoryCandidate && len(m.Decisions) >= maxHolds:
		return nil, "", wire.Refuse(wire.CodeConflict, "it has been held %d times, which is the most; decide on it", maxHolds)
	}
	content, _, err := d.text(m)
	if err != nil {
		return nil, "", err
	} else if content == nil && next == rules.MemoryReviewed {
		return nil, "", wire.Refuse(wire.CodeConflict, "this node cannot show its text, so it cannot be published; reject it")
	}
	entry = wire.Object{"type": "x_memory_decision", "action": action, "target": target, "under": m.Under}
	if body.Has("rubric_version") {
		entry["rubric_version"] = body["rubric_version"]
	}
	switch {
	case next == rules.MemoryQuarantined && content == nil:
		reason = reasonUnchecked
	case next == rules.MemoryQuarantined:
		reason = unquoted(reason, content)
	case action == "publish_revision" || action == "supersede_revision":
		err = d.compare(entry, m, content)
	}
	return entry, reason, err
}

// compare is the first half of the pointer's compare-and-set. Logging the entry is the second.
func (d *Desk) compare(entry wire.Object, m *rules.MemoryItem, content wire.Object) error {
	rec, err := d.reading().record(m.Under)
	if err != nil {
		return err
	}
	switch current, publishing := rec.logged.Current(), entry.Str("action") == "publish_revision"; {
	case publishing && m.Follows != current:
		return staleBase(current)
	case !publishing && m.Follows == current:
		return wire.Refuse(wire.CodeBaseIsCurrent, "its base is still the record's current revision; publish, hold or reject it")
	case publishing && current == "" && slugOf(content.Str("title")) != "":
		entry["slug_hash"] = wire.Digest(slugOf(content.Str("title")))
	}
	return nil
}
