package monitor

import (
	"encoding/hex"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sjnode/sjnode/internal/wire"
)

// A Frontier is the right edge of a Merkle tree: all that is needed to extend it.
type Frontier struct {
	Size uint64 `json:"size"`
	// Range is the hashes of the perfect subtrees that cover it, largest first.
	Range []string `json:"range"`
}

func (f Frontier) valid() bool {
	return len(f.Range) == bits.OnesCount64(f.Size) && !slices.ContainsFunc(f.Range, func(h string) bool { return !wire.IsHex(h, 64) })
}

// with returns the frontier after one more leaf, and leaves f as it is.
func (f Frontier) with(leafHash string) Frontier {
	kept, h := len(f.Range)-bits.TrailingZeros64(^f.Size), hashOf(leafHash)
	for _, left := range slices.Backward(f.Range[kept:]) {
		h = tlog.NodeHash(hashOf(left), h)
	}
	return Frontier{f.Size + 1, append(f.Range[:kept:kept], wire.FormatHash(h))}
}

func (f Frontier) root() string {
	if f.Size == 0 {
		return wire.EmptyRoot
	}
	last := len(f.Range) - 1
	h := hashOf(f.Range[last])
	for _, left := range slices.Backward(f.Range[:last]) {
		h = tlog.NodeHash(hashOf(left), h)
	}
	return wire.FormatHash(h)
}

// rootThrough returns the root of the tree that ends with leaf index, given that
// leaf's verified inclusion proof in a tree of the given size. The siblings on
// the leaf's left are exactly the subtrees that cover the leaves before it.
func rootThrough(index, size uint64, leafHash string, proof []string) string {
	h, inner := hashOf(leafHash), bits.Len64(index^(size-1))
	for level, sibling := range proof {
		// Above the level at which the leaf's path meets the last leaf's, every sibling is on the left.
		if level >= inner || index>>level&1 == 1 {
			h = tlog.NodeHash(hashOf(sibling), h)
		}
	}
	return wire.FormatHash(h)
}

// hashOf decodes a hash that is known to be well formed.
func hashOf(text string) (h tlog.Hash) {
	_, _ = hex.Decode(h[:], []byte(text))
	return h
}
