package record

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A subject's facts share one row, its shelf, since reading a row costs far less than
// scanning for some. Those that do not fit have a row each, under the shelf's key.
//
// A shelf is a byte that says whether there are any such, and then each fact after its place.

const (
	maxShelf = 4 << 10
	refSize  = wire.ScopeSize + 8 // a log and an index
)

// shelved is a fact as it is stored.
type shelved struct{ place, fact string }

func (s shelved) log() string { return s.place[:wire.ScopeSize] }

func parseShelf(row []byte) (facts []shelved, overflows bool, err error) {
	if row == nil {
		return nil, false, nil
	}
	r := reader{rest: string(row)}
	for overflows = r.uint() != 0; r.rest != ""; {
		facts = append(facts, shelved{r.take(refSize), r.text()})
	}
	if r.short {
		return nil, false, errDamagedRow
	}
	return facts, overflows, nil
}

// shelve stores a fact, in place of any from the same entry.
func (f *filer) shelve(t topic, subject string, fact rules.Fact) {
	key, place, encoded := t.prefix(subject), wire.Scope(fact.Log)+kv.Uint(fact.Index), encodeFact(fact)
	row, err := f.writes.Get(key)
	facts, overflows, parseErr := parseShelf(row)
	if f.err = errors.Join(f.err, err, parseErr); f.err != nil {
		return
	}
	i := slices.IndexFunc(facts, func(s shelved) bool { return s.place == place })
	switch {
	case i >= 0:
		facts[i].fact = string(encoded)
	case !overflows && len(row)+len(encoded) <= maxShelf:
		facts = append(facts, shelved{place, string(encoded)})
	default:
		if f.writes.Set(key+place, encoded); !overflows {
			f.writes.Set(key, append([]byte{1}, row[min(1, len(row)):]...))
		}
		return
	}
	next := make([]byte, 1, len(row)+len(encoded)+refSize+4)
	copy(next, row)
	for _, s := range facts {
		next = appendText(append(next, s.place...), s.fact)
	}
	f.writes.Set(key, next)
}

// unshelve returns a subject's facts from the members' logs, by log and index, and of each
// log only the first most.
func (r *Record) unshelve(t topic, subject string, most int, members map[string]string) ([]shelved, error) {
	key := t.prefix(subject)
	row, err := r.store.Get(key)
	facts, more, parseErr := parseShelf(row)
	for from := "\x00"; more && err == nil; {
		more = false
		log, count := "", 0
		err = r.store.Scan(key, from, func(place string, value []byte) bool {
			if place[:wire.ScopeSize] != log {
				log, count = place[:wire.ScopeSize], 0
			}
			if count++; count > most || members[log] == "" {
				from, more = log+"\xff", true // on to the next log
				return false
			}
			facts = append(facts, shelved{place, string(value)})
			return true
		})
	}
	slices.SortFunc(facts, func(a, b shelved) int { return strings.Compare(a.place, b.place) })
	log, count := "", 0
	return slices.DeleteFunc(facts, func(s shelved) bool {
		if s.log() != log {
			log, count = s.log(), 0
		}
		count++
		return count > most || members[log] == ""
	}), cmp.Or(err, parseErr)
}

func (s shelved) decode(members map[string]string, fact *rules.Fact) error {
	fact.Ref = rules.Ref{Log: members[s.log()], Index: kv.ParseUint(s.place[wire.ScopeSize:])}
	return decodeFact(s.fact, fact)
}
