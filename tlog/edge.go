package tlog

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

// Stored hashes are trusted only as far as they lead to a signed head.

var errTree = fmt.Errorf("the stored tree does not match its signed head: %w", ErrDamaged)

// An edge is all that a tree needs to grow: the hash of the complete subtree for each bit
// that is set in its size. It is a value, so a copy grows apart.
type edge struct {
	size   uint64
	levels [64]tlog.Hash
}

// add appends a leaf's hash, and calls made for each hash that a tree stores with it.
func (e *edge) add(hash tlog.Hash, made func(index int64, hash tlog.Hash)) {
	first := tlog.StoredHashIndex(0, int64(e.size))
	for level := 0; ; level++ {
		if made != nil {
			made(first+int64(level), hash)
		}
		if e.size>>level&1 == 0 {
			e.levels[level] = hash
			e.size++
			return
		}
		hash = tlog.NodeHash(e.levels[level], hash)
	}
}

func (e *edge) root() string {
	if e.size == 0 {
		return wire.EmptyRoot
	}
	root := e.levels[bits.TrailingZeros64(e.size)]
	for rest := e.size & (e.size - 1); rest != 0; rest &= rest - 1 {
		root = tlog.NodeHash(e.levels[bits.TrailingZeros64(rest)], root)
	}
	return wire.FormatHash(root)
}

func (t tree) node(level int, n uint64) (tlog.Hash, error) {
	hashes, err := t.ReadHashes([]int64{tlog.StoredHashIndex(level, int64(n))})
	if err != nil {
		return tlog.Hash{}, err
	}
	return hashes[0], nil
}

func (t tree) leafHash(index uint64) (tlog.Hash, error) { return t.node(0, index) }

func (t tree) edge(size uint64) (e edge, err error) {
	e.size = size
	for rest := size; rest != 0 && err == nil; rest &= rest - 1 {
		level := bits.TrailingZeros64(rest)
		e.levels[level], err = t.node(level, size>>level-1)
	}
	return e, err
}

// signedEdge returns the stored edge of a head's tree, if it gives that head's root.
func (t tree) signedEdge(h Head) (edge, error) {
	e, err := t.edge(h.Size)
	if err == nil && h.Size > 0 && e.root() != h.Root {
		err = errTree
	}
	return e, err
}

// prefixOf returns the root at first, which is not 0, and the proof that leads from it to the
// known root at second.
func (t tree) prefixOf(first, second uint64, known tlog.Hash) (tlog.Hash, tlog.TreeProof, error) {
	if first == second {
		return known, nil, nil
	}
	root, err := tlog.TreeHash(int64(first), t)
	proof, proofErr := tlog.ProveTree(int64(second), int64(first), t)
	if err = cmp.Or(err, proofErr); err == nil && tlog.CheckTree(proof, int64(second), known, int64(first), root) != nil {
		return tlog.Hash{}, nil, errTree
	}
	return root, proof, err
}

func (l *Log) provenRoot(size uint64) (root tlog.Hash, err error) {
	defer l.report(&err)
	head := l.Head()
	switch {
	case size > head.Size:
		return root, ErrRange
	case size == 0:
		head.Size, head.Root = 0, wire.EmptyRoot
	}
	root, _, err = l.tree(l.storage).prefixOf(size, head.Size, rootOf(head))
	return root, err
}

// rootOf is for a head that has been verified.
func rootOf(h Head) (root tlog.Hash) {
	_, _ = hex.Decode(root[:], []byte(h.Root))
	return root
}

// unsigned is a failure before anything was signed or written, so signing may go on once
// its cause has been repaired.
type unsigned struct{ error }

func (u unsigned) Unwrap() error { return u.error }

// rootToSign works the new root out a second time, from the last signed root and the rows that
// are about to be written. A bit that has flipped, on the disk or in memory, would otherwise be
// signed for good.
func (l *Log) rootToSign(writes *kv.Overlay, size uint64) (string, error) {
	t := l.tree(writes)
	e, err := t.signedEdge(l.Head())
	for err == nil && e.size < size {
		var leaf []byte
		if leaf, err = l.rowIn(writes, rowLeaf, e.size); err != nil {
			break
		}
		e.add(tlog.RecordHash(leaf), func(index int64, hash tlog.Hash) {
			if !bytes.Equal(writes.Writes()[t.hashKey(index)], hash[:]) {
				err = fmt.Errorf("a new entry does not give its hashes, so this machine's memory may be faulty, or %w", ErrDamaged)
			}
		})
	}
	if err != nil {
		l.report(&err)
		return "", unsigned{err}
	}
	return e.root(), nil
}
