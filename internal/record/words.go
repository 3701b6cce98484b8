package record

import (
	"errors"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// worded files an entry that names words.
func (f *filer) worded(fact rules.Fact, entry wire.Object) {
	fact.Bundle, fact.Digest = entry.Str("bundle"), entry.Str(rules.Worded[fact.Type].Member)
	f.file(ofWords, fact.Digest, fact)
	for _, owner := range []string{fact.Bundle, fact.Operator, fact.ID} {
		if owner != "" {
			f.file(ofWorded, owner, rules.Fact{Ref: fact.Ref, Digest: fact.Digest, ID: fact.ID})
		}
	}
	f.enqueue(f.Words, fact.Digest)
	switch fact.Type {
	case "addendum":
		f.file(ofAddenda, fact.Bundle, fact)
	case "retraction":
		fact.Reason = entry.Str("reason")
		f.file(ofRetractions, fact.Bundle, fact)
		f.enqueue(f.Cases, fact.Bundle)
	}
}

// ruling files an "x_words". One about an entry that names no words says nothing.
func (f *filer) ruling(fact rules.Fact, entry wire.Object) error {
	about := rules.Ref{Log: fact.Log, Index: entry.Uint("entry")}
	leaf, err := f.ledger.Leaf(about.Log, about.Index) // an earlier one, by the audit
	if kind, ok := rules.Worded[leaf.Obj("entry").Type()]; ok {
		fact.Verdict = entry.Str("state")
		f.file(ofRulings, panelOf(about), fact)
		f.enqueue(f.Words, leaf.Obj("entry").Str(kind.Member))
		if strings.HasPrefix(leaf.Obj("entry").Type(), "x_memory_") {
			f.enqueue(f.Words, ownerOf(leaf.Obj("entry").Str("id")))
		}
		if kind.Prefix != "" {
			id := wire.ContentID(kind.Prefix, leaf.Obj("entry"))
			f.moderated(id)
			f.decided(id)
		}
	}
	return err
}

// sanctionWords has all that an operator wrote looked at again.
func (f *filer) sanctionWords(operator string) {
	f.enqueue(f.Words, operator)
	f.moderated(operator)
}

// ReviewWords queues the words of a bundle, a contribution or an operator whose standing has changed.
func (r *Record) ReviewWords(owner string) error {
	return r.each(ofWorded, owner, func(f rules.Fact) error { return r.Words.Add(f.Digest) })
}

// Notices returns the entries that name some words, in record order. One has no State
// while it does not count, or while its bundle's withdrawal is in doubt.
func (r *Record) Notices(digest string) ([]rules.Notice, error) {
	return whole(r, func() (notices []rules.Notice, err error) {
		facts, err := r.facts(ofWords, digest)
		for _, f := range facts {
			n, err := r.wordsOf(f)
			if err != nil {
				return nil, err
			}
			notices = append(notices, n)
		}
		return notices, err
	})
}

func (r *Record) wordsOf(f rules.Fact) (rules.Notice, error) {
	if strings.HasPrefix(f.ID, memoryOwner) {
		return r.memoryWords(f)
	}
	if f.ID != "" {
		return r.contributed(f)
	}
	b, err := r.bundle(f.Bundle)
	if err != nil {
		return rules.Notice{}, err
	}
	return r.notice(f, b)
}

// notice works out the state of an entry's words. b is its bundle, or nil.
func (r *Record) notice(f rules.Fact, b *rules.Bundle) (rules.Notice, error) {
	rulings, err := r.facts(ofRulings, panelOf(f.Ref))
	n := rules.Notice{Fact: f, Words: f.Digest, State: rules.WordsState(f.Type, rulings)}
	switch {
	case n.Gone() || err != nil:
	case b == nil:
		var limbo Limbo
		if limbo, err = r.LimboOf(f.Bundle); limbo.Withdrawn {
			n.State = rules.Removed
		} else {
			n.State = ""
		}
	case b.Down() && !b.Doubtful && !b.Unsure, f.Operator == b.Author.ID && b.Author.KeyIndex(f.Key) >= 0 && b.Author.Disowned(f):
		n.State = rules.Removed
	case b.Down() || !b.Screened || !r.speaksFor(f, b):
		n.State = ""
	}
	return n, err
}

// speaksFor reports whether an entry about a bundle is its author's or its host's.
func (r *Record) speaksFor(f rules.Fact, b *rules.Bundle) bool {
	if f.Operator == "" {
		return r.hosts(f.Log, b)
	}
	return f.Operator == b.Author.ID && b.Author.Counts(f) && (!rules.Worded[f.Type].AtHost || r.hosts(f.Log, b))
}

// noticesOf returns the entries under a topic that speak for a bundle, in record order.
func (r *Record) noticesOf(t topic, b *rules.Bundle) ([]rules.Notice, error) {
	return whole(r, func() (notices []rules.Notice, err error) {
		facts, err := r.facts(t, b.Hash)
		for _, f := range slices.DeleteFunc(facts, func(f rules.Fact) bool { return !r.speaksFor(f, b) }) {
			n, noticeErr := r.notice(f, b)
			if err = errors.Join(err, noticeErr); n.State == "" {
				n.State = rules.Waiting
			}
			notices = append(notices, n)
		}
		return notices, err
	})
}

// Addenda returns those that a bundle's author has signed at its host, oldest first.
func (r *Record) Addenda(b *rules.Bundle) ([]rules.Addendum, error) { return r.noticesOf(ofAddenda, b) }

// Retraction returns the first retraction of a bundle by its author, on any log, or by its
// host, or nil. It stands even when its notice has been removed.
func (r *Record) Retraction(b *rules.Bundle) (*rules.Notice, error) {
	notices, err := r.noticesOf(ofRetractions, b)
	if i := slices.IndexFunc(notices, func(n rules.Notice) bool { return n.Operator == "" || !b.Author.Disowned(n.Fact) }); i >= 0 {
		return &notices[i], err
	}
	return nil, err
}

// Retracted reports whether a bundle has a [Record.Retraction].
func (r *Record) Retracted(b *rules.Bundle) (bool, error) {
	n, err := r.Retraction(b)
	return n != nil, err
}
