package replay

import (
	"golang.org/x/mod/sumdb/tlog"

	"github.com/sjnode/sjnode/internal/wire"
)

// A tree is the stored hashes of a recording's leaves. Reading them cannot
// fail, and callers keep sizes within it, so the errors of tlog are dropped.
type tree []tlog.Hash

func (r *Recording) tree() tree {
	var t tree
	for i, e := range r.Entries {
		hashes, _ := tlog.StoredHashes(int64(i), wire.Canonical(e.Leaf), t)
		t = append(t, hashes...)
	}
	return t
}

func (t tree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		hashes[i] = t[index]
	}
	return hashes, nil
}

func (t tree) consistency(first, second uint64) []string {
	if first == 0 {
		return []string{}
	}
	proof, _ := tlog.ProveTree(int64(second), int64(first), t)
	return wire.FormatHashes(proof)
}

func (t tree) inclusion(index, size uint64) []string {
	proof, _ := tlog.ProveRecord(int64(size), int64(index), t)
	return wire.FormatHashes(proof)
}

// Root returns the root of the first size leaves.
func (r *Recording) Root(size uint64) string {
	root, _ := tlog.TreeHash(int64(size), r.tree())
	return wire.FormatHash(root)
}

// Consistency computes the proof between two sizes of the recording's leaves.
func (r *Recording) Consistency(first, second uint64) []string {
	return r.tree().consistency(first, second)
}
