package record

import (
	"bytes"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/postings"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// heldFiles is what this node has of a bundle's files.
type heldFiles struct {
	rules.Contents
	Complete bool
}

// cachedContents is how many bundles' rows are kept decoded. Each of a bundle's claims reads its row.
const (
	cachedContents = 512
	maxCachedRow   = 16 << 10
)

type decodedFiles struct {
	row  []byte
	held *heldFiles
}

// held returns what the caller must not change, or nil.
func (r *Record) held(hash string) (*heldFiles, error) {
	row, err := r.store.Get(rowContents + wire.Scope(hash))
	if row == nil {
		return nil, err
	}
	if known, ok := r.contents.Get(hash); ok && bytes.Equal(known.row, row) {
		return known.held, nil
	}
	held := new(heldFiles)
	if kv.DecodeJSON(row, held) != nil {
		return nil, errDamagedRow
	}
	if len(row) <= maxCachedRow {
		r.contents.Add(hash, decodedFiles{row, held})
	}
	return held, nil
}

// PutContents records what a bundle's files say, and whether this node has all
// of them. Only the IDs matter here: a rule of intake that its host did not
// apply must not make nodes disagree about a bundle that has opened.
func (r *Record) PutContents(hash string, b *bundle.Bundle, complete bool) error {
	held := heldFiles{contentsOf(b), complete}
	stems, terms := stem(b.Claims[:len(held.Claims)]), map[string][]postings.Term{}
	for _, c := range b.Claims[:len(held.Claims)] {
		terms[termsKey(hash, c.ID)] = termsOf(b, c)
	}
	r.filing.Lock()
	defer r.filing.Unlock()
	if before, err := r.held(hash); err != nil || before != nil && before.Complete {
		return err
	}
	openings, err := r.facts(ofBundle, hash)
	if err != nil {
		return err
	}
	f := r.filer()
	kv.SetJSON(f.writes, rowContents+wire.Scope(hash), held)
	f.index(hash, stems, false)
	for key, found := range terms {
		kv.SetJSON(f.writes, key, found)
	}
	f.touch(touchSubject, hash)
	for _, opening := range firstOfEachLog(openings) {
		f.read(opening, held.Contents)
	}
	for _, c := range b.Claims[:len(held.Claims)] {
		for _, dependency := range c.DependsOn { // which its ID fixes for good
			f.writes.Set(rowRests+wire.Scope(c.ID)+wire.Scope(dependency), []byte{})
		}
		for _, dependency := range first(slices.Sorted(slices.Values(c.DependsOn)), maxFoundations) {
			f.writes.Set(rowBears+wire.Scope(dependency)+wire.Scope(c.ID), []byte{})
		}
	}
	return f.commit()
}

func contentsOf(b *bundle.Bundle) rules.Contents {
	contents := rules.Contents{Key: b.KeyDigest}
	if slices.ContainsFunc(b.Claims, func(c bundle.Claim) bool { return c.ID == "" }) {
		return contents
	}
	contents.Replaces, contents.Evidence, contents.Replicates = b.Replaces, map[string]rules.Evidence{}, map[string][]string{}
	if contents.Plan = b.Files.Plan(); contents.Plan != "" {
		contents.Registrations = slices.DeleteFunc(slices.Clone(b.References), func(id string) bool { return !wire.IsID("prereg", id) })
		contents.Registrations = contents.Registrations[:min(len(contents.Registrations), bundle.MaxReferences)]
	}
	contents.Goals = goalsOf(b)
	contents.Posts = first(slices.DeleteFunc(slices.Sorted(slices.Values(b.References)), func(id string) bool { return !wire.IsID("post", id) }), maxFoundations)
	contents.Ideas = first(slices.DeleteFunc(slices.Sorted(slices.Values(b.References)), func(id string) bool { return !wire.IsID("idea", id) }), maxFoundations)
	for _, c := range b.Claims {
		has := func(member string) bool {
			return slices.ContainsFunc(c.Value.List("evidence"), func(item any) bool {
				o, _ := item.(wire.Object)
				return o.Has(member)
			})
		}
		contents.Claims = append(contents.Claims, c.ID)
		contents.Evidence[c.ID] = rules.Evidence{Computed: has("produced_by"), Measured: has("measured"), Proved: has("proof")}
		// Only those named by their claim IDs: a local one is of the same study.
		originals := slices.DeleteFunc(c.Value.Strs("depends_on"), func(id string) bool { return !wire.IsID("claim", id) })
		if c.Value.Type() == "replication" && len(originals) > 0 {
			contents.Replicates[c.ID] = originals[:min(len(originals), rules.MaxOriginals)]
		}
	}
	return contents
}

// PutComplete records that this node now has every file of a bundle whose
// contents it has put.
func (r *Record) PutComplete(hash string) error {
	r.filing.Lock()
	defer r.filing.Unlock()
	held, err := r.held(hash)
	if held == nil {
		return err
	}
	f := r.filer()
	kv.SetJSON(f.writes, rowContents+wire.Scope(hash), heldFiles{held.Contents, true})
	return f.commit()
}

// Bundle returns a bundle, or nil unless an opening of it counts.
func (r *Record) Bundle(hash string) (*rules.Bundle, error) {
	return whole(r, func() (*rules.Bundle, error) { return r.bundle(hash) })
}

func (r *Record) bundle(hash string) (*rules.Bundle, error) {
	facts, err := r.facts(ofBundle, hash)
	if err != nil || len(facts) == 0 {
		return nil, err
	}
	held, err := r.held(hash)
	if err != nil {
		return nil, err
	}
	erasures, err := r.facts(ofErasures, hash)
	if err != nil {
		return nil, err
	}
	b := &rules.Bundle{Hash: hash}
	if vouched := rules.Vouched(facts, erasures, len(r.ledger.Logs()) == 1); vouched != nil {
		b.Vouched, facts = true, vouched
	}
	if held != nil {
		b.Contents, b.Complete = &held.Contents, held.Complete
	}
	var openings []rules.Opening
	authors := map[string]*rules.Operator{} // by log; each log has one opening
	for _, fact := range facts {
		if authors[fact.Log] != nil || held != nil && !held.Fits(fact) {
			continue
		}
		if authors[fact.Log], err = r.counted(fact); err != nil {
			return nil, err
		}
		if authors[fact.Log] != nil {
			opening, err := r.opening(fact)
			if err != nil {
				return nil, err
			}
			openings = append(openings, opening)
		}
	}
	if len(openings) == 0 {
		return nil, nil
	}
	b.Host = rules.Host(openings)
	b.Author = authors[b.Host.Log]
	if b.Screened, err = r.screened(b); err != nil {
		return nil, err
	}
	return b, r.withdrawals(b, openings, len(facts) > 1)
}

// DropContents forgets what an erased bundle's files said.
func (r *Record) DropContents(hash string) error {
	r.filing.Lock()
	defer r.filing.Unlock()
	_, stems, err := r.indexed(shortOf(hash))
	held, heldErr := r.held(hash)
	dropped, droppedErr := r.store.Get(rowDropped + wire.Scope(hash))
	if err := errors.Join(err, heldErr, droppedErr); err != nil {
		return err
	}
	f := r.filer()
	if held != nil {
		for _, claim := range held.Claims {
			f.writes.Set(termsKey(hash, claim), nil)
		}
		f.touch(touchSubject, hash)
	}
	f.writes.Set(rowContents+wire.Scope(hash), nil)
	f.index(hash, stems, true)
	// A disputed bundle is erased again at each review, which must not cost a snapshot. The
	// first time counts even with nothing held, since a crash may have lost that row.
	if held != nil || dropped == nil {
		f.writes.Set(rowDropped+wire.Scope(hash), []byte{1})
		f.newEdition()
	}
	return f.commit()
}

func (r *Record) opening(fact rules.Fact) (rules.Opening, error) {
	timed, err := r.timed(fact)
	opening := rules.Opening{Timed: timed, Priority: timed.Times}
	if err != nil || fact.Seal == nil {
		return opening, err
	}
	entries, _, err := r.holders(fact.Seal.Commitment)
	if err != nil {
		return opening, err
	}
	held, err := r.hold(entries...)
	opening.Priority = held.times()
	return opening, err
}

func (r *Record) screened(b *rules.Bundle) (bool, error) {
	need := r.Screens()
	if need == 0 {
		return true, nil
	}
	facts, err := r.facts(ofScreens, b.Hash)
	if err != nil {
		return false, err
	}
	var screens []rules.Screen
	for _, fact := range facts {
		if fact.Log != b.Host.Log {
			continue
		}
		verifier, err := r.Operator(fact.Operator)
		if err != nil {
			return false, err
		}
		if verifier != nil {
			group, err := r.GroupAt(verifier.OrganizationAt(fact.Entered()), fact)
			answered, answeredErr := r.answered(fact)
			if err := errors.Join(err, answeredErr); err != nil {
				return false, err
			}
			screens = append(screens, rules.Screen{Fact: fact, Verifier: verifier, Group: group, Answered: answered})
		}
	}
	return rules.CleanScreens(b.Author, screens) >= need, nil
}

// Claims returns a bundle's claim IDs: from its files if they have been read,
// and until then from its host's leaf.
func (r *Record) Claims(b *rules.Bundle) ([]string, error) {
	if b.Contents != nil {
		return b.Contents.Claims, nil
	}
	leaf, err := r.ledger.Leaf(b.Host.Log, b.Host.Index)
	claims := leaf.Strs("claims")
	return claims[:min(len(claims), bundle.MaxClaims)], err
}

// Claim returns the bundles that hold a claim. The first gives it its author
// and priority. There are none for a claim that is unknown or sealed.
func (r *Record) Claim(id string) ([]*rules.Bundle, error) {
	return whole(r, func() ([]*rules.Bundle, error) { return r.claim(id) })
}

func (r *Record) claim(id string) ([]*rules.Bundle, error) {
	listed, err := r.pointedTo(ofClaim, id)
	var bundles []*rules.Bundle
	for _, b := range listed {
		claims, err := r.Claims(b)
		if err != nil {
			return nil, err
		}
		if slices.Contains(claims, id) {
			bundles = append(bundles, b)
		}
	}
	rules.RankAuthors(bundles)
	return bundles, err
}

// Lists reports whether a claim is on any log, without ranking its bundles.
func (r *Record) Lists(claim string) (bool, error) {
	facts, err := r.facts(ofClaim, claim)
	return len(facts) > 0, err
}
