package memory

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

// The index is in memory alone, has hashes and no text, and is read from the words again at each
// start. It only suggests: whatever it finds is looked up before it is shown.
const (
	maxDocumentTerms = 4096
	// Beyond half of maxTerms, which take 8 bytes each, bodies are left out; beyond all, revisions are.
	maxTerms = 32 << 20
	// maxAwaited bounds the revisions whose text has not arrived, and maxRetried those that one search looks for.
	maxAwaited, maxRetried = 65_536, 64
	indexBatch             = 256
	stemmedBytes           = 4096 // which is as much as rules.IndexedWords reads
)

// The fields, in the order of their bits in a term.
var (
	fields  = []string{"title", "summary", "tags", "body_markdown"}
	weights = []float64{10, 5, 3, 1}
)

// A term is the hash of a stem, whose lowest bits say which fields have it.
type term uint64

const fieldBits term = 1<<4 - 1

var termSeed = maphash.MakeSeed()

func termOf(stem string) term { return term(maphash.String(termSeed, stem)) &^ fieldBits }

// A document is a revision that is a candidate, or is current.
type document struct {
	terms     []term // sorted
	candidate bool
}

// weight returns that of the fields that have a term.
func (d document) weight(t term) (sum float64) {
	if i, _ := slices.BinarySearch(d.terms, t); i < len(d.terms) && d.terms[i]&^fieldBits == t {
		for bit, weight := range weights {
			sum += weight * float64(d.terms[i]>>bit&1)
		}
	}
	return sum
}

// An index is guarded by the desk's lock of that name.
type index struct {
	epoch     uint64
	read      map[string]uint64 // by log
	documents map[string]document
	awaited   map[string]bool
	terms     int
}

func termsOf(content wire.Object, withBody bool) []term {
	found := map[term]term{}
	for bit, field := range fields {
		text := content.Str(field) + strings.Join(content.Strs(field), " ")
		for text != "" && (withBody || field != "body_markdown") {
			end := len(text)
			if end > stemmedBytes {
				if end = strings.LastIndexAny(text[:stemmedBytes], " \n") + 1; end == 0 {
					for end = stemmedBytes; !utf8.RuneStart(text[end]); {
						end--
					}
				}
			}
			for _, stem := range rules.IndexedWords(text[:end]) {
				if t := termOf(stem); found[t] != 0 || len(found) < maxDocumentTerms {
					found[t] |= t | 1<<bit
				}
			}
			text = text[end:]
		}
	}
	return slices.Sorted(maps.Values(found))
}

// Run reads the index in, so that the first search need not.
func (d *Desk) Run(ctx context.Context) {
	for d.On() == nil && d.indexed(ctx, func(*index) {}) != nil && wake.Sleep(ctx, time.Minute, nil) {
		d.Logger.Debug("reading the shared memory's index again")
	}
}

// indexed calls use once the index has all that the record does. What it has read by the time that
// ctx ends is kept.
func (d *Desk) indexed(ctx context.Context, use func(*index)) error {
	unlock, err := d.locks.Lock(ctx, "index")
	if err != nil {
		return err
	}
	defer unlock()
	x := &d.index
	if epoch := d.Record.Epoch(); x.read == nil || x.epoch != epoch {
		*x = index{epoch: epoch, read: map[string]uint64{}, documents: map[string]document{}, awaited: map[string]bool{}}
	}
	var retried []string
	for id := range x.awaited { // in no fixed order, so that none is starved
		if retried = append(retried, id); len(retried) == maxRetried {
			break
		}
	}
	if err := d.examine(x, retried...); err != nil {
		return err
	}
	for _, log := range d.Ledger.Logs() {
		for more := true; more; {
			ids, next, err := d.Record.MemoryChanges(log.ID(), x.read[log.ID()], indexBatch)
			if err == nil {
				err = d.examine(x, ids...)
			}
			if err != nil {
				return err
			}
			if x.read[log.ID()], more = next, len(ids) == indexBatch; more && ctx.Err() != nil {
				return ctx.Err()
			}
		}
	}
	use(x)
	return nil
}

// examine has the index agree with the record on some revisions, and on those that they displace.
func (d *Desk) examine(x *index, ids ...string) error {
	for _, id := range ids {
		m, err := d.Record.MemoryItem(id)
		if err != nil {
			return err
		}
		known, indexed := x.documents[id]
		x.drop(id)
		if m == nil {
			x.await(id)
			continue
		}
		if slices.ContainsFunc(m.Decisions, func(d *rules.MemoryItem) bool { return d.Review == rules.MemoryReviewed }) {
			x.drop(m.Follows)
		}
		rec, err := d.Record.MemoryRecord(m.Under)
		if err != nil {
			return err
		}
		if known.candidate = m.Review == rules.MemoryCandidate; m.Erased || rec == nil || !known.candidate && rec.Current() != id || x.terms >= maxTerms {
			continue
		}
		if !indexed {
			content, _, _ := d.text(m) // one damaged file must not stop every search
			if content == nil {
				x.await(id)
				continue
			}
			known.terms = termsOf(content, x.terms < maxTerms/2)
		}
		x.documents[id], x.terms = known, x.terms+len(known.terms)
	}
	return nil
}

func (x *index) drop(id string) {
	x.terms -= len(x.documents[id].terms)
	delete(x.documents, id)
	delete(x.awaited, id)
}

func (x *index) await(id string) {
	if len(x.awaited) < maxAwaited {
		x.awaited[id] = true
	}
}
