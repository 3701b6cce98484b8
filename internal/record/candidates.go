package record

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A claim is indexed under some pairs of its stems, each the first in two random orders of all
// stems (MinHash). Claims that are alike tend to have one in common, and pairs stay rare in a
// record where every single stem is common.
const (
	indexedPairs = 16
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
	// A bundle is named by the start of its scope, which is too long to be matched on purpose.
	shortSize  = 16
	sketchBits = 256
	sketchSize = shortSize + 1 + sketchBits/8
)

func shortOf(hash string) string { return wire.Scope(hash)[:shortSize] }

func sketchOf(short string, stems rules.Stems) []byte {
	sketch := make([]byte, sketchSize)
	sketch[copy(sketch, short)] = byte(len(stems))
	for _, stem := range stems {
		sketch[shortSize+1+stem%sketchBits/8] |= 1 << (stem % 8)
	}
	return sketch
}

// mayBeAlike is never false for a claim that is alike.
func mayBeAlike(sketch []byte, stems rules.Stems) bool {
	count, shared := int(sketch[shortSize]), 0
	for _, stem := range stems {
		shared += int(sketch[shortSize+1+stem%sketchBits/8] >> (stem % 8) & 1)
	}
	return rules.Alike(min(shared, count), count, len(stems))
}

// pairs returns the keys of a claim's pairs.
func pairs(stems rules.Stems) []string {
	if len(stems) < rules.MinShared {
		return nil
	}
	lowest := func(order uint64) (found uint32) {
		rank := uint64(math.MaxUint64)
		for _, stem := range stems {
			x := (order<<32 | uint64(stem)) * 0x9e3779b97f4a7c15
			if x = (x ^ x>>32) * 0xd6e8feb86659fd93; x < rank {
				rank, found = x, stem
			}
		}
		return found
	}
	keys := make([]string, indexedPairs)
	for i := range uint64(indexedPairs) {
		a, b := lowest(2*i), lowest(2*i+1)
		keys[i] = rowPair + kv.Uint(uint64(min(a, b))<<32|uint64(max(a, b)))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// encodeStems writes a bundle's scope and then, for each claim, its scope and its stems.
func encodeStems(hash string, claims []stemmed) []byte {
	row := []byte(wire.Scope(hash))
	for _, c := range claims {
		row = binary.AppendUvarint(append(row, wire.Scope(c.Claim)...), uint64(len(c.Stems)))
		for _, stem := range c.Stems {
			row = binary.AppendUvarint(row, uint64(stem))
		}
	}
	return row
}

// index writes a bundle's rows of the index, or with drop deletes them.
func (f *filer) index(hash string, claims []stemmed, drop bool) {
	short := shortOf(hash)
	if drop {
		f.writes.Set(rowStems+short, nil)
	} else if len(claims) > 0 {
		f.writes.Set(rowStems+short, encodeStems(hash, claims))
	}
	for _, c := range claims {
		own := sketchOf(short, c.Stems)
		for _, key := range pairs(c.Stems) {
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

// indexed returns the bundle that has a short name, and its claims.
func (r *Record) indexed(short string) (hash string, claims []stemmed, err error) {
	row, err := r.store.Get(rowStems + short)
	if row == nil {
		return "", nil, err
	}
	in := reader{rest: string(row)}
	for hash = wire.DigestPrefix + unscope(in.take(wire.ScopeSize)); in.rest != ""; {
		c := stemmed{"claim:" + unscope(in.take(wire.ScopeSize)), make(rules.Stems, min(in.uint(), math.MaxUint8))}
		for i := range c.Stems {
			c.Stems[i] = uint32(in.uint())
		}
		claims = append(claims, c)
	}
	if in.short {
		return "", nil, errDamagedRow
	}
	return hash, claims, nil
}

// Candidates returns up to most readable claims that share enough word stems with a
// statement to be worth a duplicate check, the most alike first. If the statement's own
// bundle has opened, its claims can be among them.
//
// The search is a sample, and can miss a loose paraphrase.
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
	for _, key := range pairs(stems) {
		row, err := r.store.Get(key)
		if err != nil {
			return nil, err
		}
		for sketch := range slices.Chunk(row, sketchSize) {
			if len(sketch) == sketchSize && mayBeAlike(sketch, stems) {
				hits[string(sketch[:shortSize])]++
			}
		}
	}
	bundles := slices.SortedFunc(maps.Keys(hits), func(a, b string) int { return cmp.Or(hits[b]-hits[a], cmp.Compare(a, b)) })
	for _, short := range bundles[:min(len(bundles), maxCompared)] {
		hash, claims, err := r.indexed(short)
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
