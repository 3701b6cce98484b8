package view

import (
	"errors"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// An Entry is a leaf of a member's log.
type Entry struct {
	rules.Ref
	Time time.Time
	// Body is the leaf's "entry".
	Leaf, Body wire.Object
}

// Entry returns an entry that is part of the record.
func (r *Reader) Entry(log string, index uint64) (*Entry, error) {
	if index >= r.Ledger.Counted(log) {
		return nil, notFound("entry")
	}
	leaf, err := r.Ledger.Leaf(log, index)
	if err != nil {
		return nil, err
	}
	e := &Entry{Ref: rules.Ref{Log: log, Index: index}, Leaf: leaf, Body: leaf.Obj("entry")}
	e.Time, _ = wire.ParseTime(leaf.Str("timestamp"))
	return e, nil
}

// Evidence returns the digests of an entry's evidence by path, or nil if it has none that
// this node holds and may show.
func (r *Reader) Evidence(e *Entry) (map[string]string, error) {
	standing, err := r.Record.EvidenceOf(e.Ref, e.Body)
	if err != nil || standing == nil || !standing.Allowed {
		return nil, err
	}
	files, err := r.Archive.Evidence(standing.Digest)
	if errors.Is(err, blockstore.ErrNotFound) || errors.As(err, new(wire.Issues)) {
		return nil, nil
	}
	return files, err
}

// Newest visits logs' entries from the newest back, each log from below its index in before,
// until visit returns false. It leaves in before where each log is to be taken up again.
func (r *Reader) Newest(before map[string]uint64, visit func(*Entry) bool) error {
	return r.newest(before, func(_ string, end uint64) (uint64, error) { return end, nil }, visit)
}

// NewestVerdicts is [Reader.Newest] for the verdicts and checks in an operator's
// name. Any log can use a name, so visit is told whether the record accepts each.
func (r *Reader) NewestVerdicts(operator string, before map[string]uint64, visit func(e *Entry, accepted bool) bool) (err error) {
	listErr := r.newest(before, func(log string, end uint64) (uint64, error) { return r.Record.VerdictsEnd(operator, log, end) }, func(e *Entry) bool {
		var accepted bool
		accepted, err = r.Record.Accepts(e.Ref, e.Body)
		return err == nil && visit(e, accepted)
	})
	return errors.Join(err, listErr)
}

// newest visits the entries that lower finds. That takes the end of a stretch of a log to just
// after the last entry in it that is wanted, or to 0.
func (r *Reader) newest(before map[string]uint64, lower func(log string, end uint64) (uint64, error), visit func(*Entry) bool) error {
	next := map[string]*Entry{}
	for {
		var newest *Entry
		for log, index := range before {
			if next[log] == nil {
				end, err := lower(log, min(index, r.Ledger.Counted(log)))
				if before[log] = end; err == nil && end > 0 {
					next[log], err = r.Entry(log, end-1)
				}
				if err != nil {
					return err
				} else if end == 0 {
					continue
				}
			}
			// An entry with no time goes first, or it would hold back the rest of its log.
			if e := next[log]; newest == nil || e.Time.IsZero() || !newest.Time.IsZero() && (e.Time.After(newest.Time) || e.Time.Equal(newest.Time) && log > newest.Log) {
				newest = e
			}
		}
		if newest == nil {
			return nil
		}
		if before[newest.Log], next[newest.Log] = newest.Index, nil; !visit(newest) {
			return nil
		}
	}
}
