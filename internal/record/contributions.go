package record

import (
	"encoding/hex"
	"errors"
	"math"
	"slices"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/priority"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	ofContribution topic = "I" // entries that have an ID of their own, under it
	ofModeration   topic = "M" // "x_moderation", under its target

	rowRoll = "roll/" // <a roll>, a time, <log>, index: the ID of a contribution

	// maxPassedOver is how many rows that show nothing one page reads.
	maxPassedOver = 200
)

// contribution files an entry that has an ID of its own, and returns it as it was filed.
func (f *filer) contribution(fact rules.Fact, entry wire.Object) rules.Fact {
	fact.ID = wire.ContentID(rules.Worded[fact.Type].Prefix, entry) // which leaves out the one member that its leaf changes
	fact.Digest = entry.Str(rules.Worded[fact.Type].Member)
	f.file(ofContribution, fact.ID, fact)
	f.worded(fact, entry)
	return fact
}

func (f *filer) moderation(fact rules.Fact, entry wire.Object) {
	fact.ID, fact.Verdict, fact.Reason = entry.Str("target"), entry.Str("state"), entry.Str("reason")
	f.file(ofModeration, fact.ID, fact)
	f.enqueue(f.Words, fact.ID)
	f.moderated(fact.ID)
	f.decided(fact.ID)
}

// moderated has a contribution looked at again, or all that an operator has made.
func (f *filer) moderated(subject string) {
	f.enqueue(f.Moderated, subject)
	if !wire.IsID("thread", subject) && !wire.IsID("post", subject) {
		f.enqueue(f.Goals, subject)
	}
}

// Contribution returns the one with an ID, or nil unless an entry of it counts.
func (r *Record) Contribution(id string) (*rules.Contribution, error) {
	return whole(r, func() (*rules.Contribution, error) { return r.contribution(id) })
}

func (r *Record) contribution(id string) (*rules.Contribution, error) {
	entries, disowned, err := r.entriesOf(id)
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	rivals := make([]rules.Timed, len(entries))
	for i, f := range entries {
		if rivals[i].Fact = f; len(entries) > 1 { // with no rival, the times cannot matter
			if rivals[i], err = r.timed(f); err != nil {
				return nil, err
			}
		}
	}
	c, entries := new(rules.Contribution), rules.Origins(rivals)
	if rules.Worded[entries[0].Type].Screened { // or a copy could show what the original's log still hides
		entries = entries[:1]
	}
	for _, f := range entries {
		origin, err := r.origin(f)
		if err != nil {
			return nil, err
		}
		c.Origins = append(c.Origins, origin)
	}
	mildest := rules.Mildest(c.Origins)
	c.Notice = rules.Notice{Fact: entries[0], Words: entries[0].Digest, State: mildest.State}
	leaf, err := r.ledger.Leaf(c.Log, c.Index)
	if c.Entry, c.Reason = leaf.Obj("entry"), mildest.Reason; err == nil && c.Operator != "" {
		c.Writer, err = r.operator(c.Operator)
	}
	if disowned || c.Writer != nil && c.Writer.Banned {
		c.State = rules.Removed
	}
	return c, err
}

// entriesOf returns each log's first entry of a contribution that counts. Those that a recovery
// has disowned are left out, unless there are no others.
func (r *Record) entriesOf(id string) (entries []rules.Fact, disowned bool, err error) {
	facts, err := r.facts(ofContribution, id)
	var lost []rules.Fact
	for _, f := range slices.DeleteFunc(facts, func(f rules.Fact) bool { return f.ID != id }) { // the same digits under another prefix
		switch o, err := r.counted(f); {
		case err != nil:
			return nil, false, err
		case o != nil && o.Disowned(f):
			lost = append(lost, f)
		case o != nil || f.Operator == "":
			entries = append(entries, f)
		}
	}
	if len(entries) == 0 {
		entries, disowned = lost, true
	}
	return firstOfEachLog(entries), disowned, err
}

// origin returns what an entry's own log, and its successors, have decided about its words.
func (r *Record) origin(f rules.Fact) (rules.Origin, error) {
	onWords, err := r.facts(ofRulings, panelOf(f.Ref))
	rulings, rulingsErr := r.facts(ofModeration, f.ID)
	o := rules.Origin{Ref: f.Ref, Logs: r.policy.Load().lineage(f.Log), State: rules.WordsState(f.Type, onWords)}
	o.Moderate(slices.DeleteFunc(rulings, func(ruling rules.Fact) bool { return ruling.ID != f.ID }))
	return o, errors.Join(err, rulingsErr)
}

// contributed works out the state of the words of one entry of a contribution.
func (r *Record) contributed(f rules.Fact) (rules.Notice, error) {
	own, err := r.origin(f)
	n := rules.Notice{Fact: f, Words: f.Digest, State: own.State}
	if err != nil || n.Gone() {
		return n, err
	}
	c, err := r.contribution(f.ID)
	if n.State = ""; c == nil {
		return n, err
	}
	if rules.Worded[f.Type].Screened && own.State != rules.Up && !c.Gone() { // only its own log's word lets its own copy out
		n.State = own.State
		return n, err
	}
	n.State = c.State
	entries, factsErr := r.facts(ofContribution, f.ID)
	if len(entries) > 1 || n.Gone() { // which entries are origins, and which log is the writer's home, go by receipts
		n.Disputed, err = r.awaited(entries...)
	}
	if n.Gone() && c.DecidedBy(own.Decider()) == nil && err == nil {
		var may bool
		if may, err = r.mayYetOriginate(f, c); may {
			n.State = ""
		}
	}
	return n, errors.Join(err, factsErr)
}

// mayYetOriginate reports whether an entry that seems a late copy could prove to be an origin, once
// more of its receipts arrive. Erasure cannot be undone, so it waits for them.
func (r *Record) mayYetOriginate(f rules.Fact, c *rules.Contribution) (bool, error) {
	late, err := r.timed(f)
	first, firstErr := r.timed(c.Fact)
	if err := errors.Join(err, firstErr); err != nil || late.Corroborated.IsZero() {
		return true, err
	}
	if !priority.InTime(priority.Times{Corroborated: f.Time}, first.Times) || r.ledger.Now().Sub(late.Corroborated) > maxDoubt {
		return false, nil
	}
	return r.awaited(f)
}

// EachContribution visits the ID of all that is in an operator's name, or else the ID itself.
func (r *Record) EachContribution(subject string, visit func(id string) error) error {
	if !wire.IsID("op", subject) {
		return visit(subject)
	}
	return r.each(ofWorded, subject, func(f rules.Fact) error {
		if f.ID == "" {
			return nil
		}
		return visit(f.ID)
	})
}

// A Roll is a list of contributions in the order of their times.
type Roll struct {
	Name        string
	NewestFirst bool
}

func (roll Roll) prefix() string { return rowRoll + wire.Scope(wire.Digest(roll.Name)) }

func (f *filer) enrol(roll Roll, fact rules.Fact) {
	at, index := uint64(math.MaxInt64/2+fact.Time.UnixMilli()), fact.Index
	if roll.NewestFirst {
		at, index = math.MaxUint64-at, math.MaxUint64-index
	}
	f.writes.Set(roll.prefix()+kv.Uint(at)+wire.Scope(fact.Log)+kv.Uint(index), []byte(fact.ID))
}

// Page returns up to most of a roll that keep accepts, from the start if cursor is "", and the
// cursor of the next page, or "". A page can be short and not be the last.
func (r *Record) Page(roll Roll, cursor string, most int, keep func(*rules.Contribution) bool) (page []*rules.Contribution, next string, err error) {
	from, err := hex.DecodeString(cursor)
	if err != nil || cursor != "" && len(from) != placeSize {
		return nil, "", wire.Refuse(wire.CodeBadRequest, `the cursor is malformed; send the "next" of the page before, or none`)
	}
	page, err = whole(r, func() (page []*rules.Contribution, err error) {
		places, ids, err := r.rolled(roll, string(from), most+maxPassedOver+1)
		for i := 0; i < len(places) && err == nil; i++ {
			if len(page) == most || i == most+maxPassedOver {
				next = hex.EncodeToString([]byte(places[i]))
				break
			}
			at := rules.Ref{Log: "log:" + unscope(places[i][8:8+wire.ScopeSize]), Index: kv.ParseUint(places[i][8+wire.ScopeSize:])}
			if roll.NewestFirst {
				at.Index = math.MaxUint64 - at.Index
			}
			var c *rules.Contribution
			if c, err = r.contribution(ids[i]); c != nil && c.Ref == at && keep(c) { // of several logs' entries, only the first
				page = append(page, c)
			}
		}
		return page, err
	})
	return page, next, err
}

func (r *Record) rolled(roll Roll, from string, most int) (places, ids []string, err error) {
	members := r.ledger.Scopes()
	err = r.store.Scan(roll.prefix(), from, func(place string, id []byte) bool {
		if members[place[8:8+wire.ScopeSize]] != "" {
			places, ids = append(places, place), append(ids, string(id))
		}
		return len(places) < most
	})
	return places, ids, err
}

// Count returns how many contributions the first most entries of a roll are, in whatever state.
func (r *Record) Count(roll Roll, most int) (int, error) {
	return whole(r, func() (int, error) {
		_, ids, err := r.rolled(roll, "", most)
		slices.Sort(ids)
		return len(slices.Compact(ids)), err
	})
}
