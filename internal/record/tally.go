package record

import (
	"fmt"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	rowTally   = "tally/"   // quarter, <log>, name: a count
	rowUnknown = "unknown/" // <log>: how many of its entries are of types that the audit does not know
	rowNews    = "news/"    // <log>: its size at its last entry that calls for a cross-log

	ofAccusations topic = "E" // "x_evidence", under the accused log
)

// A Quarter is three months of UTC, counted from the year 0.
type Quarter int

// QuarterOf returns the quarter that holds a time.
func QuarterOf(t time.Time) Quarter { return Quarter(t.UTC().Year()*4 + int(t.UTC().Month()-1)/3) }

// Start returns the quarter's first instant.
func (q Quarter) Start() time.Time {
	return time.Date(int(q)/4, time.Month(q%4*3+1), 1, 0, 0, 0, 0, time.UTC)
}

func (q Quarter) String() string { return fmt.Sprintf("%04d-Q%d", q/4, q%4+1) }

// tally counts an entry in its log's quarter. Every name comes from a closed list, so no
// log can make a quarter costly to read.
func (f *filer) tally(fact rules.Fact, leaf wire.Object) error {
	entry := leaf.Obj("entry")
	if fact.Type != "x_cross_log" {
		kv.SetUint(f.writes, rowNews+wire.Scope(fact.Log), fact.Index+1)
	}
	if !audit.Knows(fact.Type) {
		if err := f.countUnknown(fact); err != nil {
			return err
		}
	}
	counts := map[string]uint64{"entries": 1}
	switch fact.Type {
	case "key":
		if standIn, err := f.isStandIn(fact); err != nil {
			return err
		} else if !standIn {
			counts["operators"] = 1
		}
	case "bundle":
		if counts["studies"] = 1; leaf.Has("replaces") {
			counts["corrections"] = 1
		}
	case "attestation":
		family, claims := bundle.Family(entry.Str("model_family")), entry.Obj("claims")
		if !slices.Contains(bundle.Families, family) {
			family = "other"
		}
		for claim := range claims {
			counts["verdicts"]++
			counts["family/"+family]++
			counts[entry.Str("job")+"/"+claims.Str(claim)]++
		}
	case "challenge":
		counts["challenges"], counts["challenge/"+entry.Str("ground")] = 1, 1
	case "challenge_review":
		counts["challenge_review/"+entry.Str("verdict")] = 1
	case "retraction", "withdrawal":
		counts[fact.Type+"s"], counts[fact.Type+"/"+entry.Str("reason")] = 1, 1
	case "x_words", "x_moderation":
		counts["words/"+entry.Str("state")] = 1
	case "x_evidence":
		f.shelve(ofAccusations, entry.Str("log"), fact)
		fallthrough
	case "canary", "hazard_flag", "x_ban", "preregistration", "addendum":
		counts[fact.Type] = 1
	}
	if fact.Time.IsZero() { // a leaf of an unknown type need have no time
		return nil
	}
	quarter := QuarterOf(fact.Time)
	counts[fmt.Sprint("week/", int(fact.Time.Sub(quarter.Start()).Hours())/(7*24))] = 1
	for name, n := range counts {
		key := rowTally + quarter.String() + wire.Scope(fact.Log) + name
		before, err := kv.GetUint(f.writes, key)
		if err != nil {
			return err
		}
		kv.SetUint(f.writes, key, before+n)
	}
	return nil
}

func (f *filer) countUnknown(fact rules.Fact) error {
	key := rowUnknown + wire.Scope(fact.Log)
	before, err := kv.GetUint(f.writes, key)
	if kv.SetUint(f.writes, key, before+1); before == 0 {
		f.logger.Warn("a log has a type of entry that this sjnode does not know; it is kept, and has no effect here", "entry", fact.Place(), "type", wire.Quote(fact.Type))
	}
	return err
}

// Unknown returns how many of a log's entries, of those filed so far, are of types that the audit does not know.
func (r *Record) Unknown(log string) (uint64, error) {
	return kv.GetUint(r.store, rowUnknown+wire.Scope(log))
}

// Tally returns a quarter's counts of entries, by member's log and then by name.
func (r *Record) Tally(q Quarter) (map[string]map[string]uint64, error) {
	return whole(r, func() (map[string]map[string]uint64, error) {
		members, counts := r.ledger.Scopes(), map[string]map[string]uint64{}
		err := r.store.Scan(rowTally+q.String(), "", func(rest string, value []byte) bool {
			if log := members[rest[:wire.ScopeSize]]; log != "" {
				if counts[log] == nil {
					counts[log] = map[string]uint64{}
				}
				counts[log][rest[wire.ScopeSize:]] = kv.ParseUint(value)
			}
			return true
		})
		return counts, err
	})
}

// Lag returns how many entries of a log a member has yet to cross-log. The cross-logs at
// the log's end are left out, since nobody answers those.
func (r *Record) Lag(log, member string) (uint64, error) {
	return whole(r, func() (uint64, error) {
		news, err := kv.GetUint(r.store, rowNews+wire.Scope(log))
		if err != nil || log == member {
			return 0, err
		}
		covered, err := kv.GetUint(r.store, rowCoverMost+wire.Scope(log)+wire.Scope(member))
		return news - min(news, covered), err
	})
}

// Accusers returns each member's first entry with evidence against a log.
func (r *Record) Accusers(log string) ([]rules.Fact, error) {
	return whole(r, func() ([]rules.Fact, error) { return r.firstFacts(ofAccusations, log, 1) })
}
