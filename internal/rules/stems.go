package rules

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

const (
	maxStems = 64
	// MinShared is the fewest stems that two statements must share, so that a stock
	// phrase is not enough.
	MinShared = 4
)

// Stems are short hashes of a statement's word stems, sorted and distinct. A long one
// keeps only its lowest.
type Stems []uint32

// StemsOf ignores case, accents, punctuation, order and English stop words.
func StemsOf(statement string) (hashes Stems) {
	for stem, w := range stems(statement) {
		if w == telling {
			sum := sha256.Sum256([]byte(stem))
			hashes = append(hashes, binary.BigEndian.Uint32(sum[:]))
		}
	}
	slices.Sort(hashes)
	hashes = slices.Compact(hashes)
	return hashes[:min(len(hashes), maxStems)]
}

// Likeness is the share of two statements' stems that both have, in thousandths, or 0 if
// that is too little to be worth a duplicate check: under half, or under [MinShared].
func Likeness(a, b Stems) int {
	shared := len(filter(a, func(stem uint32) bool { return slices.Contains(b, stem) }))
	if !Alike(shared, len(a), len(b)) {
		return 0
	}
	return 2000 * shared / (len(a) + len(b))
}

// Alike reports whether statements of a and b stems, which share so many, have a [Likeness].
func Alike(shared, a, b int) bool { return shared >= MinShared && 4*shared >= a+b }
