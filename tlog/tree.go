package tlog

import (
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

// MaxEntrySize is the most bytes in a leaf, and in an entry as signed.
const MaxEntrySize = 1_000_000

// tree reads a log's stored hashes, from its storage or through pending writes.
type tree struct {
	rows   kv.Getter
	prefix string
}

func (l *Log) tree(rows kv.Getter) tree { return tree{rows, l.prefix} }

func (t tree) hashKey(index int64) string { return t.prefix + rowHash + kv.Uint(uint64(index)) }

func (t tree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		value, err := t.rows.Get(t.hashKey(index))
		if err != nil {
			return nil, err
		}
		if len(value) != tlog.HashSize {
			return nil, fmt.Errorf("stored hash %d is missing: %w", index, ErrDamaged)
		}
		hashes[i] = tlog.Hash(value)
	}
	return hashes, nil
}

func (t tree) root(size uint64) (string, error) {
	if size == 0 {
		return wire.EmptyRoot, nil
	}
	root, err := tlog.TreeHash(int64(size), t)
	return wire.FormatHash(root), err
}

// put adds the entry at index, which is the number of leaves so far.
func (l *Log) put(writes *kv.Overlay, index uint64, e Entry) error {
	if len(e.Leaf) > MaxEntrySize || len(e.Signed) > MaxEntrySize {
		return fmt.Errorf("%w: an entry has at most %d bytes", ErrTooLarge, MaxEntrySize)
	}
	t := l.tree(writes)
	hashes, err := tlog.StoredHashes(int64(index), e.Leaf, t)
	if err != nil {
		return err
	}
	first := tlog.StoredHashIndex(0, int64(index))
	for i := range hashes {
		writes.Set(t.hashKey(first+int64(i)), hashes[i][:])
	}
	writes.Set(l.prefix+rowLeaf+kv.Uint(index), squeeze(e.Leaf))
	writes.Set(l.prefix+rowSigned+kv.Uint(index), squeeze(e.Signed))
	return nil
}
