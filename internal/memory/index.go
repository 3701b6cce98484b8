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
	// Once a pool has its most terms, of 8 bytes each, a log with more than its share adds no revision, and
	// from half of that no body. So a member that floods it crowds out only itself. Candidates have a pool
	// of their own, since anyone can make them.
	maxCurrentTerms, maxCandidateTerms = 16 << 20, 4 << 20
	// documentTerms is about what a document takes up beside its terms.
	documentTerms = 32
	// maxAwaited bounds each log's revisions whose text has not arrived. A search looks for maxRetried
	// of them, and goes on while it finds any.
	maxAwaited, maxRetried = 65_536, 16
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
	terms       []term // sorted
	log, record string
	candidate   bool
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
	parts     map[string]*part // by log
	documents map[string]document

	current, candidates pool
}

func newIndex(epoch uint64) index {
	return index{epoch, map[string]*part{}, map[string]document{}, pool{maxCurrentTerms, 0, map[string]int{}}, pool{maxCandidateTerms, 0, map[string]int{}}}
}

// A pool counts the terms of one kind of document.
type pool struct {
	most, terms int
	byLog       map[string]int
}

func (x *index) pool(doc document) *pool {
	if doc.candidate {
		return &x.candidates
	}
	return &x.current
}

// A part is what the index has of one log.
type part struct {
	read    uint64
	awaited map[string]bool
}

func (x *index) part(log string) *part {
	if x.parts[log] == nil {
		x.parts[log] = &part{awaited: map[string]bool{}}
	}
	return x.parts[log]
}

// room reports whether there is room for a document, and for its body too.
func (x *index) room(doc document) (some, body bool) {
	p := x.pool(doc)
	under := func(most int) bool { return p.terms < most || p.byLog[doc.log] < most/len(x.parts) }
	return under(p.most), under(p.most / 2)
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
	if epoch := d.Record.Epoch(); x.parts == nil || x.epoch != epoch {
		*x = newIndex(epoch)
	}
	logs := d.Ledger.Logs()
	for _, log := range logs {
		x.part(log.ID())
	}
	for _, log := range logs {
		if err := d.follow(ctx, x, log.ID()); err != nil {
			return err
		}
	}
	use(x)
	return nil
}

func (d *Desk) follow(ctx context.Context, x *index, log string) error {
	p := x.part(log)
	for before := len(p.awaited) + 1; len(p.awaited) < before && ctx.Err() == nil; {
		before = len(p.awaited)
		var retried []string
		for id := range p.awaited { // in no fixed order, so that none is starved
			if retried = append(retried, id); len(retried) == maxRetried {
				break
			}
		}
		if err := d.examine(x, p, retried); err != nil {
			return err
		}
	}
	for ctx.Err() == nil {
		ids, next, err := d.Record.MemoryChanges(log, p.read, indexBatch)
		if err == nil {
			err = d.examine(x, p, ids)
		}
		if err != nil {
			return err
		}
		if p.read = next; len(ids) < indexBatch {
			return nil
		}
	}
	return ctx.Err()
}

// examine has the index agree with the record on some revisions that a log has named, and on those that they displace.
func (d *Desk) examine(x *index, p *part, ids []string) error {
	for _, id := range ids {
		settled, err := d.settle(x, id)
		if err != nil {
			return err
		}
		if delete(p.awaited, id); !settled && len(p.awaited) < maxAwaited {
			p.awaited[id] = true
		}
	}
	return nil
}

// settle reports false if the revision, or its text, has yet to arrive.
func (d *Desk) settle(x *index, id string) (bool, error) {
	m, err := d.Record.MemoryItem(id)
	if m == nil {
		return false, err
	}
	rec, err := d.Record.MemoryRecord(m.Under)
	if rec == nil || err != nil {
		return false, err
	}
	if x.documents[m.Follows].record == m.Under && !x.documents[m.Follows].candidate && rec.Current() != m.Follows {
		x.drop(m.Follows)
	}
	doc, indexed := x.documents[id]
	x.drop(id)
	candidate := m.Review == rules.MemoryCandidate
	if m.Withheld != "" || !candidate && rec.Current() != id {
		return true, nil
	}
	if !indexed || doc.candidate != candidate { // as a candidate, it may have had no room for its body
		doc = document{log: m.Log, record: m.Under, candidate: candidate}
		some, body := x.room(doc)
		if !some {
			return true, nil
		}
		content, _, _ := d.text(m) // one damaged file must not stop every search
		if content == nil {
			return false, nil
		}
		doc.terms = termsOf(content, body)
	}
	x.documents[id] = doc
	x.count(doc, 1)
	return true, nil
}

func (x *index) drop(id string) {
	if doc, indexed := x.documents[id]; indexed {
		x.count(doc, -1)
		delete(x.documents, id)
	}
}

func (x *index) count(doc document, sign int) {
	p, n := x.pool(doc), sign*(documentTerms+len(doc.terms))
	p.terms += n
	p.byLog[doc.log] += n
}
