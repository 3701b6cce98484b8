package record

import (
	"encoding/hex"
	"errors"
	"math"
	"slices"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	ofObserver topic = "1" // each log's entries of an observer's passkeys
	ofScreened topic = "2" // "x_idea", under the digest of the place that it is about

	rowVotes = "votes/" // <idea>: each log's last count
	rowRank  = "rank/"  // 8 bytes that put the most votes first, and <idea>
)

// Ideas is the roll of those in an area, or of an observer, or given "" of all.
func Ideas(areaOrObserver string) Roll { return Roll{"ideas " + areaOrObserver, true} }

// idea files one. Its Proof is its observer.
func (f *filer) idea(fact rules.Fact, leaf wire.Object) error {
	fact.Proof = leaf.Str("observer")
	fact = f.contribution(fact, leaf.Obj("entry"))
	f.enrol(Ideas(""), fact)
	f.enrol(Ideas(fact.Proof), fact)
	f.enrol(Swarms(""), fact)
	return f.rank(fact.ID, func(map[string]uint64) {})
}

// screen files an "x_idea". One that is not about an earlier idea of its log says nothing.
func (f *filer) screen(fact rules.Fact, entry wire.Object) error {
	about := rules.Fact{Ref: rules.Ref{Log: fact.Log, Index: entry.Uint("entry")}}
	if about.Index >= fact.Index {
		return nil
	}
	leaf, err := f.ledger.Leaf(about.Log, about.Index)
	if leaf.Obj("entry").Type() != "idea" {
		return err
	}
	fact.Verdict = entry.Str("status")
	f.file(ofScreened, panelOf(about.Ref), fact)
	about.ID = wire.ContentID("idea", leaf.Obj("entry"))
	about.Time, _ = wire.ParseTime(leaf.Str("timestamp"))
	for _, area := range entry.Strs("areas") {
		f.enrol(Ideas(area), about)
	}
	for _, field := range entry.Strs("fields") {
		f.enrol(Swarms(field), about)
	}
	return nil
}

// decided has an idea's round looked at, when something is decided about its words.
func (f *filer) decided(id string) {
	if wire.IsID("idea", id) {
		f.enqueue(f.Cases, id)
	}
}

// rank changes the logs' counts of an idea's votes, and moves it to the place of their sum.
func (f *filer) rank(id string, change func(byLog map[string]uint64)) error {
	counts, err := votesOf(f.writes, id)
	place := func() string {
		var total uint64
		for _, n := range counts {
			total += n
		}
		return rowRank + kv.Uint(math.MaxUint64-total) + wire.Scope(id)
	}
	f.writes.Set(place(), nil)
	change(counts)
	f.writes.Set(place(), []byte{})
	kv.SetJSON(f.writes, rowVotes+wire.Scope(id), counts)
	return err
}

func votesOf(rows kv.Getter, id string) (map[string]uint64, error) {
	counts, err := kv.GetJSON[map[string]uint64](rows, rowVotes+wire.Scope(id))
	if counts == nil {
		return map[string]uint64{}, err
	}
	return *counts, nil
}

// Idea returns the one with an ID, or nil.
func (r *Record) Idea(id string) (*rules.Idea, error) {
	c, err := r.Contribution(id)
	if c == nil || c.Type != "idea" {
		return nil, err
	}
	return r.IdeaOf(c)
}

// IdeaOf returns the idea that a contribution is.
func (r *Record) IdeaOf(c *rules.Contribution) (*rules.Idea, error) {
	return whole(r, func() (*rules.Idea, error) {
		idea := &rules.Idea{Contribution: c}
		screens, err := r.facts(ofScreened, panelOf(c.Ref))
		if len(screens) > 0 {
			idea.Screen = &screens[len(screens)-1]
		}
		counts, votesErr := votesOf(r.store, c.ID)
		for log, n := range counts {
			if r.ledger.Log(log) != nil {
				idea.Votes += n
			}
		}
		return idea, errors.Join(err, votesErr)
	})
}

// Ranked is [Record.Page] over all ideas, with the most votes first.
func (r *Record) Ranked(cursor string, most int, keep func(*rules.Contribution) bool) (page []*rules.Contribution, next string, err error) {
	from, err := hex.DecodeString(cursor)
	if err != nil || cursor != "" && len(from) != 8+wire.ScopeSize {
		return nil, "", wire.Refuse(wire.CodeBadRequest, `the cursor is malformed; send the "next" of the page before, or none`)
	}
	var places []string
	err = r.store.Scan(rowRank, string(from), func(place string, _ []byte) bool {
		places = append(places, place)
		return len(places) <= most+maxPassedOver
	})
	for i := 0; i < len(places) && err == nil; i++ {
		if len(page) == most || i == most+maxPassedOver {
			return page, hex.EncodeToString([]byte(places[i])), nil
		}
		var c *rules.Contribution
		if c, err = r.Contribution("idea:" + unscope(places[i][8:])); c != nil && keep(c) {
			page = append(page, c)
		}
	}
	return page, "", err
}

// TakenUp returns the studies that cite an idea and can be read, oldest first.
func (r *Record) TakenUp(id string) ([]*rules.Bundle, error) {
	return whole(r, func() ([]*rules.Bundle, error) {
		bundles, err := r.pointedTo(ofCiting, id)
		return slices.DeleteFunc(bundles, func(b *rules.Bundle) bool { return !b.Readable() || !slices.Contains(b.Contents.Ideas, id) }), err
	})
}

// ObserverHome returns the log of the node at which an observer's account is, or "". Other logs may
// hold copies of its passkeys, so that is the first to have had one.
func (r *Record) ObserverHome(id string) (string, error) {
	return whole(r, func() (string, error) {
		facts, err := r.firstFacts(ofObserver, id, 1)
		if len(facts) == 0 {
			return "", err
		}
		earliest, err := r.earliest(facts)
		return earliest.Log, err
	})
}

// earliest returns the first of some rivals to be corroborated. There is at least one.
func (r *Record) earliest(facts []rules.Fact) (_ rules.Fact, err error) {
	rivals := make([]rules.Timed, len(facts))
	for i := 0; i < len(facts) && err == nil; i++ {
		if rivals[i].Fact = facts[i]; len(facts) > 1 { // with no rival, the times cannot matter
			rivals[i], err = r.timed(facts[i])
		}
	}
	return rules.Origins(rivals)[0], err
}
