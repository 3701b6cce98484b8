package record

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Each log has its own part of a list, so that a member that floods one crowds out only itself.
const rowMemoryList = "meml/" // <list>, <log>, a ULID or an index: an ID

// A MemoryList is a list of IDs of the shared memory. It has whatever a log has said, so
// a reader asks whether each counts.
type MemoryList struct {
	name        string
	newestFirst bool
}

// The lists that are about no one subject.
var (
	MemoryPublished = MemoryList{"records", true}
	MemoryDecisions = MemoryList{"decisions", true}
	memoryChanges   = MemoryList{name: "changes"}
)

// MemoryUnder lists a record's revisions, or a revision's annotations.
func MemoryUnder(id string, newestFirst bool) MemoryList {
	return MemoryList{"under " + id, newestFirst}
}

// MemoryApproved lists the annotations of a revision that have been approved.
func MemoryApproved(revision string) MemoryList { return MemoryList{name: "approved " + revision} }

// MemorySuperseding lists the annotations that supersede one.
func MemorySuperseding(annotation string) MemoryList {
	return MemoryList{name: "superseding " + annotation}
}

// MemoryAlike lists the revisions whose title and body have a digest.
func MemoryAlike(digest string) MemoryList { return MemoryList{name: "alike " + digest} }

// MemoryUndecided lists the candidates with a prefix, and those that only a successor has decided on.
func MemoryUndecided(prefix string) MemoryList { return MemoryList{name: "undecided " + prefix} }

// These are in the order of their log, which a member cannot change by the IDs that it mints.
func decisionsOn(id string) MemoryList { return MemoryList{name: "decisions " + id} }
func slugged(digest string) MemoryList { return MemoryList{name: "slug " + digest} }
func publicationsOf(record string, newestFirst bool) MemoryList {
	return MemoryList{"publications " + record, newestFirst}
}

func (l MemoryList) prefix(log string) string {
	return rowMemoryList + wire.Scope(wire.Digest([]any{l.name, l.newestFirst})) + wire.Scope(log)
}

// key returns what sorts a place into the list's order.
func (l MemoryList) key(place string) string {
	key := []byte(place)
	for i := 0; l.newestFirst && i < len(key); i++ {
		key[i] = ^key[i]
	}
	return string(key)
}

func (f *filer) listMemory(e rules.MemoryEntry) {
	byID := func(l MemoryList, id string) { f.writes.Set(l.prefix(e.Log)+l.key(id), []byte(id)) }
	byIndex := func(l MemoryList, id string) { f.writes.Set(l.prefix(e.Log)+l.key(kv.Uint(e.Index)), []byte(id)) }
	switch e.Type {
	case "x_memory_revision":
		byID(MemoryUnder(e.Under, false), e.ID)
		byID(MemoryUnder(e.Under, true), e.ID)
		byID(MemoryAlike(e.Likeness), e.ID)
		byID(MemoryUndecided("rev"), e.ID)
		byIndex(memoryChanges, e.ID)
	case "x_memory_annotation":
		byID(MemoryUnder(e.Under, false), e.ID)
		if byID(MemoryUndecided("ann"), e.ID); e.Follows != "" {
			byID(MemorySuperseding(e.Follows), e.ID)
		}
	case "x_memory_decision":
		byID(MemoryDecisions, e.ID)
		if byIndex(decisionsOn(e.Target), e.ID); wire.IsULID("rev", e.Target) {
			byIndex(memoryChanges, e.Target)
		}
		if !strings.HasPrefix(e.Action, "hold") {
			f.writes.Set(MemoryUndecided(e.Target[:3]).prefix(e.Log)+e.Target, nil)
		}
	}
	switch e.Action {
	case "approve_annotation":
		byID(MemoryApproved(e.Under), e.Target)
	case "publish_revision":
		byID(MemoryPublished, e.Under)
		byIndex(publicationsOf(e.Under, false), e.ID)
		if byIndex(publicationsOf(e.Under, true), e.ID); e.Likeness != "" {
			byIndex(slugged(e.Likeness), e.ID)
		}
	}
}

func (r *Record) memoryListed(l MemoryList, log, from string, most int) (ids []string, err error) {
	if r.ledger.Log(log) == nil {
		return nil, nil
	}
	err = r.store.Scan(l.prefix(log), from, func(_ string, id []byte) bool {
		ids = append(ids, string(id))
		return len(ids) < most
	})
	return ids, err
}

// MemoryIDs returns, in a list's order, up to most IDs from each of some logs, or given none from
// each member's. They follow the ID after, unless that is "". Only the first most have no gaps.
func (r *Record) MemoryIDs(l MemoryList, logs []string, after string, most int) ([]string, error) {
	if logs == nil {
		for _, log := range r.ledger.Logs() {
			logs = append(logs, log.ID())
		}
	}
	return whole(r, func() (all []string, err error) {
		for _, log := range logs {
			ids, listErr := r.memoryListed(l, log, l.key(after)+"\x00", most)
			all, err = append(all, ids...), cmp.Or(err, listErr)
		}
		if slices.Sort(all); l.newestFirst {
			slices.Reverse(all)
		}
		return slices.Compact(all), err
	})
}

// MemoryChanges returns up to most revisions that a log has taken or decided on from an index on,
// and the index to go on from.
func (r *Record) MemoryChanges(log string, from uint64, most int) (ids []string, next uint64, err error) {
	next = from
	ids, err = whole(r, func() (ids []string, err error) {
		err = r.store.Scan(memoryChanges.prefix(log), kv.Uint(from), func(index string, id []byte) bool {
			ids, next = append(ids, string(id)), kv.ParseUint(index)+1
			return len(ids) < most
		})
		return ids, err
	})
	return ids, next, err
}

// Inherited returns the logs for which one speaks now: itself and its predecessors.
func (r *Record) Inherited(log string) []string {
	logs := []string{log}
	for _, other := range r.ledger.Logs() {
		if lineage := r.policy.Load().lineage(other.ID()); len(lineage) > 1 && lineage[len(lineage)-1] == log {
			logs = append(logs, other.ID())
		}
	}
	return logs
}
