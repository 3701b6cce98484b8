package record

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// An ID of the shared memory can be minted by one log only, so its entry has no rival, and a row to itself.
const (
	rowMemory       = "mem/"  // ID: a rules.MemoryEntry. A record has that of its first revision.
	rowMemoryAccess = "mema/" // <log>, ID: a credential or a contributor that the log has barred, or let back

	memoryOwner = "memory:" // see ownerOf
	// maxMintedAhead keeps a member from holding the top of a list with IDs from the future.
	maxMintedAhead = time.Minute
	// maxIdle is how many publications in a row that took no effect are looked past.
	maxIdle = 8
)

// memory files an entry of the shared memory. One whose ID is not its log's, or not new, says nothing.
func (f *filer) memory(fact rules.Fact, entry wire.Object) error {
	if fact.Type == "x_memory_access" {
		kv.SetJSON(f.writes, rowMemoryAccess+wire.Scope(fact.Log)+entry.Str("subject"), entry["allowed"])
		return nil
	}
	e := rules.MemoryEntry{
		Ref: fact.Ref, Time: fact.Time, Type: fact.Type, ID: entry.Str("id"), Words: entry.Str(rules.Worded[fact.Type].Member), Author: entry.Str("author"),
		Under: cmp.Or(entry.Str("record"), entry.Str("revision"), entry.Str("under")), Follows: cmp.Or(entry.Str("base"), entry.Str("supersedes")),
		Likeness: cmp.Or(entry.Str("text_hash"), entry.Str("slug_hash")), Target: entry.Str("target"), Action: entry.Str("action"),
		Rubric: entry.Str("rubric_version"), Steward: entry["steward"] == true, Signed: entry.Has("signature"),
	}
	if e.Target != "" && (rules.MemoryStep(e.Target, rules.MemoryCandidate, e.Action) == "" || wire.IsULID("rev", e.Target) != wire.IsULID("rec", e.Under)) {
		return nil // so that no list has an ID of another kind
	}
	if e.Under != "" && wire.ULIDTime(e.Under).Sub(e.Time) > maxMintedAhead {
		return nil
	}
	minted := wire.ULIDTime(e.ID)
	taken, err := f.writes.Get(rowMemory + e.ID)
	if taken != nil || err != nil || e.ID != wire.MemoryID(e.ID[:3], e.Log, minted) || minted.Sub(e.Time) > maxMintedAhead {
		return err
	}
	kv.SetJSON(f.writes, rowMemory+e.ID, e)
	if fact.Type == "x_memory_revision" && e.Under == wire.MemoryID("rec", e.Log, minted) {
		kv.SetJSON(f.writes, rowMemory+e.Under, e)
	}
	f.listMemory(e)
	fact.ID, fact.About = ownerOf(cmp.Or(e.Target, e.ID)), e.ID
	if f.worded(fact, entry); wire.IsULID("rev", e.Under) {
		f.file(ofWorded, ownerOf(e.Under), rules.Fact{Ref: fact.Ref, Digest: e.Words})
	}
	if strings.HasPrefix(e.Action, "quarantine") {
		f.enqueue(f.Words, fact.ID)
	}
	return nil
}

// ownerOf returns the name under which an item's words are reviewed, with all that would go with them.
func ownerOf(id string) string { return memoryOwner + wire.Hash([]byte(id)) }

// memoryWords works out the state of the words of an entry that [filer.memory] has filed.
func (r *Record) memoryWords(f rules.Fact) (rules.Notice, error) {
	m, err := r.memoryItem(f.About)
	if m == nil {
		return rules.Notice{Fact: f, Words: f.Digest}, err
	}
	return m.Notice(), err
}

func (r *Record) memoryEntry(id string) (*rules.MemoryEntry, error) {
	e, err := kv.GetJSON[rules.MemoryEntry](r.store, rowMemory+id)
	if e == nil || r.ledger.Log(e.Log) == nil {
		return nil, err
	}
	return e, nil
}

// memoryLogs returns the log that minted an ID and its successors, or nil if the ID is unknown.
func (r *Record) memoryLogs(id string) ([]string, error) {
	e, err := r.memoryEntry(id)
	if e == nil {
		return nil, err
	}
	return r.policy.Load().lineage(e.Log), nil
}

// MemoryItem returns a contributor, a revision, an annotation or a decision, or nil unless it counts.
// A revision counts only from its record's logs, an annotation from its author's, and a decision
// from its target's.
func (r *Record) MemoryItem(id string) (*rules.MemoryItem, error) {
	return whole(r, func() (*rules.MemoryItem, error) { return r.memoryItem(id) })
}

func (r *Record) memoryItem(id string) (*rules.MemoryItem, error) {
	e, err := r.memoryEntry(id)
	if e == nil || e.ID != id {
		return nil, err
	}
	if e.Target != "" {
		target, err := r.memoryItem(e.Target)
		if target != nil {
			if i := slices.IndexFunc(target.Decisions, func(d *rules.MemoryItem) bool { return d.ID == id }); i >= 0 {
				return target.Decisions[i], err
			}
		}
		return nil, err
	}
	m, err := r.ruled(e)
	if m.Logs = r.policy.Load().lineage(e.Log); err != nil || e.Under == "" {
		return m, err
	}
	owner := e.Under
	if e.Type == "x_memory_annotation" {
		revision, err := r.memoryItem(e.Under)
		if revision == nil {
			return nil, err
		}
		owner, m.Withheld = e.Author, cmp.Or(revision.Withheld, m.Withheld) // it may quote that
	}
	if logs, err := r.memoryLogs(owner); !slices.Contains(logs, e.Log) {
		return nil, err
	}
	var decisions []*rules.MemoryItem
	for _, log := range m.Logs {
		ids, err := r.memoryListed(decisionsOn(id), log, "", rules.MaxDecisions)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			e, err := r.memoryEntry(id)
			if e == nil {
				return nil, err
			}
			d, err := r.ruled(e)
			if err != nil {
				return nil, err
			}
			decisions = append(decisions, d)
		}
	}
	m.Replay(decisions)
	return m, nil
}

// ruled notes whether the operator of an entry's log has removed its words.
func (r *Record) ruled(e *rules.MemoryEntry) (*rules.MemoryItem, error) {
	rulings, err := r.facts(ofRulings, panelOf(e.Ref))
	m := &rules.MemoryItem{MemoryEntry: *e}
	if rules.WordsState(e.Type, rulings) != rules.Up {
		m.Withheld = rules.Removed
	}
	return m, err
}

// MemoryRecord returns a record of the shared memory, or nil.
func (r *Record) MemoryRecord(id string) (*rules.MemoryRecord, error) {
	return whole(r, func() (*rules.MemoryRecord, error) {
		first, err := r.memoryEntry(id)
		if first == nil || first.ID == id {
			return nil, err
		}
		m := &rules.MemoryRecord{ID: id, First: *first, Logs: r.policy.Load().lineage(first.Log)}
		for i := 0; i < len(m.Logs) && m.Earliest == nil && err == nil; i++ {
			m.Earliest, err = r.publication(publicationsOf(id, false), m.Logs[i])
		}
		for i := len(m.Logs) - 1; i >= 0 && m.Latest == nil && err == nil; i-- {
			m.Latest, err = r.publication(publicationsOf(id, true), m.Logs[i])
		}
		return m, err
	})
}

func (r *Record) publication(list MemoryList, log string) (found *rules.MemoryItem, err error) {
	ids, err := r.memoryListed(list, log, "", maxIdle)
	for i := 0; i < len(ids) && found == nil && err == nil; i++ {
		found, err = r.memoryItem(ids[i])
	}
	return found, err
}

// MemorySlugged returns the records that have asked for the slug with a digest. The first has it.
func (r *Record) MemorySlugged(digest string) ([]string, error) {
	return whole(r, func() (records []string, err error) {
		var rivals []rules.Fact
		for _, log := range r.ledger.Logs() {
			ids, err := r.memoryListed(slugged(digest), log.ID(), "", MaxFacts)
			for i := 0; i < len(ids) && err == nil; i++ {
				var e *rules.MemoryEntry
				if e, err = r.memoryEntry(ids[i]); e != nil && i == 0 {
					rivals = append(rivals, rules.Fact{Ref: e.Ref, Time: e.Time, ID: e.Under})
				}
				if e != nil {
					records = append(records, e.Under)
				}
			}
			if err != nil {
				return nil, err
			}
		}
		if len(rivals) == 0 {
			return nil, nil
		}
		first, err := r.earliest(rivals)
		return slices.Insert(slices.DeleteFunc(records, func(id string) bool { return id == first.ID }), 0, first.ID), err
	})
}

// MemoryBarred reports whether the last word of some logs on a credential or a contributor was to bar it.
func (r *Record) MemoryBarred(id string, logs []string) (bool, error) {
	return whole(r, func() (barred bool, err error) {
		for _, log := range logs {
			allowed, getErr := kv.GetJSON[bool](r.store, rowMemoryAccess+wire.Scope(log)+id)
			if err = errors.Join(err, getErr); allowed != nil {
				barred = !*allowed
			}
		}
		return barred, err
	})
}

// Epoch changes whenever the record is rebuilt, or read under another federation file.
func (r *Record) Epoch() uint64 { return r.epoch.Load() }
