package tlog

import "golang.org/x/mod/sumdb/tlog"

// Hashes returns the tree's hashes at a level, from start up to end, as bytes.
// Level 0 has the leaf hashes, and hash i at level n is the root of the 2^n
// leaves from i·2^n on. Only subtrees that are complete have one.
func (l *Log) Hashes(level uint, start, end uint64) ([][32]byte, error) {
	if start > end || end > l.Size()>>level {
		return nil, ErrRange
	}
	indexes := make([]int64, end-start)
	for i := range indexes {
		indexes[i] = tlog.StoredHashIndex(int(level), int64(start)+int64(i))
	}
	stored, err := l.tree(l.storage).ReadHashes(indexes)
	if err != nil {
		return nil, err
	}
	hashes := make([][32]byte, len(stored))
	for i, hash := range stored {
		hashes[i] = hash
	}
	return hashes, nil
}
