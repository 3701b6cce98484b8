package record

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A claim is indexed under each pair of its lowest stems, which is ten rows. Pairs stay
// rare in a record where every single stem is common.
const (
	indexedStems = 5
	soughtStems  = 12 // more, since a restatement may add words
	maxPerPair   = 32 // claims in its row
	maxCompared  = 128
)

// stemmed is a claim in the index.
type stemmed struct {
	Claim string
	Stems rules.Stems
}

func stem(claims []bundle.Claim) (all []stemmed) {
	for _, c := range claims {
		if stems := rules.StemsOf(c.Value.Str("statement")); len(stems) >= rules.MinShared {
			all = append(all, stemmed{c.ID, stems})
		}
	}
	return all
}

// A sketch is a claim in a pair's row: its bundle, how many stems it has, and a bit for each.
// It rules out nearly every claim that shares the pair by chance, with no further read.
const (
	sketchBits = 128
	sketchSize = wire.ScopeSize + 1 + sketchBits/8
)

func sketchOf(scope string, stems rules.Stems) []byte {
	sketch := make([]byte, sketchSize)
	sketch[copy(sketch, scope)] = byte(len(stems))
	for _, stem := range stems {
		sketch[wire.ScopeSize+1+stem%sketchBits/8] |= 1 << (stem % 8)
	}
	return sketch
}

// mayBeAlike is never false for a claim that is alike.
func mayBeAlike(sketch []byte, stems rules.Stems) bool {
	count, shared := int(sketch[wire.ScopeSize]), 0
	for _, stem := range stems {
		shared += int(sketch[wire.ScopeSize+1+stem%sketchBits/8] >> (stem % 8) & 1)
	}
	return rules.Alike(min(shared, count), count, len(stems))
}

// pairs returns the key of each pair of the lowest stems.
func pairs(stems rules.Stems, lowest int) (prefixes []string) {
	for i, high := range stems[:min(len(stems), lowest)] {
		for _, low := range stems[:i] {
			prefixes = append(prefixes, string(binary.BigEndian.AppendUint64([]byte(rowPair), uint64(low)<<32|uint64(high))))
		}
	}
	return prefixes
}

// index writes a bundle's rows of the index, or with drop deletes them.
func (f *filer) index(hash string, claims []stemmed, drop bool) {
	scope := wire.Scope(hash)
	if drop {
		f.writes.Set(rowStems+scope, nil)
	} else if len(claims) > 0 {
		kv.SetJSON(f.writes, rowStems+scope, claims)
	}
	for _, c := range claims {
		own := sketchOf(scope, c.Stems)
		for _, key := range pairs(c.Stems, indexedStems) {
			row, err := f.writes.Get(key)
			f.err = errors.Join(f.err, err)
			// The lowest stay, which is a fair sample whenever they came.
			sketches := slices.Collect(slices.Chunk(row, sketchSize))
			switch i, found := slices.BinarySearchFunc(sketches, own, bytes.Compare); {
			case drop && found:
				f.writes.Set(key, slices.Concat(slices.Delete(sketches, i, i+1)...))
			case !drop && !found && i < maxPerPair:
				f.writes.Set(key, slices.Concat(first(slices.Insert(sketches, i, own), maxPerPair)...))
			}
		}
	}
}

func (r *Record) indexed(hash string) ([]stemmed, error) {
	claims, err := kv.GetJSON[[]stemmed](r.store, rowStems+wire.Scope(hash))
	if claims == nil {
		return nil, err
	}
	return *claims, nil
}

// Candidates returns up to most readable claims that share enough word stems with a
// statement to be worth a duplicate check, the most alike first. If the statement's own
// bundle has opened, its claims can be among them.
//
// The search is a sample. It finds a claim if the statement keeps two of its five lowest
// stems, and so can miss a loose paraphrase.
func (r *Record) Candidates(statement string, most int) ([]string, error) {
	return whole(r, func() ([]string, error) {
		matches, err := r.alike(rules.StemsOf(statement))
		ids := []string{}
		for _, m := range matches {
			if len(ids) >= most {
				break
			}
			b, err := r.bundle(m.bundle)
			if err != nil {
				return nil, err
			}
			if b != nil && b.Readable() && !slices.Contains(ids, m.claim) {
				ids = append(ids, m.claim)
			}
		}
		return ids, err
	})
}

type match struct {
	claim, bundle string
	likeness      int
}

func (r *Record) alike(stems rules.Stems) (matches []match, err error) {
	hits := map[string]int{} // by bundle
	for _, key := range pairs(stems, soughtStems) {
		row, err := r.store.Get(key)
		if err != nil {
			return nil, err
		}
		for sketch := range slices.Chunk(row, sketchSize) {
			if len(sketch) == sketchSize && mayBeAlike(sketch, stems) {
				hits[wire.DigestPrefix+unscope(string(sketch[:wire.ScopeSize]))]++
			}
		}
	}
	bundles := slices.SortedFunc(maps.Keys(hits), func(a, b string) int { return cmp.Or(hits[b]-hits[a], cmp.Compare(a, b)) })
	for _, hash := range bundles[:min(len(bundles), maxCompared)] {
		claims, err := r.indexed(hash)
		if err != nil {
			return nil, err
		}
		for _, c := range claims {
			if likeness := rules.Likeness(stems, c.Stems); likeness > 0 {
				matches = append(matches, match{c.Claim, hash, likeness})
			}
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Or(b.likeness-a.likeness, cmp.Compare(a.claim, b.claim)) })
	return matches[:min(len(matches), maxCompared)], nil
}
