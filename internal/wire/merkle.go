package wire

import (
	"encoding/hex"

	"golang.org/x/mod/sumdb/tlog"
)

// EmptyRoot is the root of a tree with no leaves.
var EmptyRoot = Hash(nil)

// LeafHash returns the hash of a leaf's bytes.
func LeafHash(leaf []byte) string { return FormatHash(tlog.RecordHash(leaf)) }

// FormatHash writes a tree hash as the protocol does.
func FormatHash(h tlog.Hash) string { return hex.EncodeToString(h[:]) }

// FormatHashes writes a proof. The result is never nil.
func FormatHashes(hashes []tlog.Hash) []string {
	out := make([]string, len(hashes))
	for i, h := range hashes {
		out[i] = FormatHash(h)
	}
	return out
}

func parseHashes(texts ...string) ([]tlog.Hash, bool) {
	out := make([]tlog.Hash, len(texts))
	for i, text := range texts {
		if !IsHex(text, 2*tlog.HashSize) {
			return nil, false
		}
		_, _ = hex.Decode(out[i][:], []byte(text))
	}
	return out, true
}

// VerifyInclusion reports whether proof places leafHash at index in the tree
// of the given size and root.
func VerifyInclusion(index, size uint64, leafHash, root string, proof []string) bool {
	h, ok := parseHashes(append([]string{root, leafHash}, proof...)...)
	return ok && index < size && size <= MaxInt && tlog.CheckRecord(h[2:], int64(size), h[0], int64(index), h[1]) == nil
}

// VerifyConsistency reports whether proof shows that the second tree extends
// the first.
func VerifyConsistency(first, second uint64, firstRoot, secondRoot string, proof []string) bool {
	h, ok := parseHashes(append([]string{secondRoot, firstRoot}, proof...)...)
	switch {
	case !ok || first > second || second > MaxInt:
		return false
	case first == 0: // tlog.CheckTree refuses the empty tree
		return len(proof) == 0 && firstRoot == EmptyRoot && (second > 0 || secondRoot == EmptyRoot)
	}
	return tlog.CheckTree(h[2:], int64(second), h[0], int64(first), h[1]) == nil
}
