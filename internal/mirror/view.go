package mirror

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	merkle "golang.org/x/mod/sumdb/tlog"

	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

// A view is the mirror as one sync left it. It implements [readapi.Log].
type view struct {
	folder
	id, key        string
	node, syncedAt string
	served         served // zero for an empty log
	withdrawn      map[string]bool

	tree  tree
	lines *lineIndex // shared with the views before it
}

// load reads the folder, or returns nil if it has nothing to serve yet. It reads
// only the hashes that the previous view, which may be nil, does not have.
func (f folder) load(previous *view) (*view, error) {
	s, err := f.read()
	if err != nil || s == nil || s.Served == nil && s.Monitor.Head != nil {
		return nil, err
	}
	v := &view{
		folder: f, id: s.Monitor.Log, key: s.Monitor.PublicKey, node: s.Node, syncedAt: s.SyncedAt,
		withdrawn: map[string]bool{}, lines: &lineIndex{ends: map[uint64][]int64{}},
	}
	for _, bundle := range s.Withdrawn {
		v.withdrawn[bundle] = true
	}
	if s.Served == nil {
		return v, nil
	}
	v.served = *s.Served
	if previous != nil && previous.id == v.id && previous.served.Head.Size <= v.served.Head.Size {
		if v.tree, err = f.extend(previous.tree, previous.served.Head.Size, v.served.Head); err == nil {
			v.lines = previous.lines
			return v, nil
		}
	}
	if v.tree, err = f.extend(nil, 0, v.served.Head); err != nil {
		return nil, f.damaged(err)
	}
	return v, nil
}

// A tree is every hash that a proof can need: 64 bytes for each entry.
type tree []merkle.Hash

func (t tree) ReadHashes(indexes []int64) ([]merkle.Hash, error) {
	hashes := make([]merkle.Hash, len(indexes))
	for i, index := range indexes {
		hashes[i] = t[index]
	}
	return hashes, nil
}

// extend grows a tree of some size to a head. It only appends, so that readers
// of the smaller tree are not disturbed.
func (f folder) extend(t tree, size uint64, head wire.Head) (tree, error) {
	file, err := os.Open(f.hashes())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r := bufio.NewReader(io.NewSectionReader(file, int64(size)*merkle.HashSize, int64(head.Size-size)*merkle.HashSize))
	for ; size < head.Size; size++ {
		var leaf merkle.Hash
		if _, err := io.ReadFull(r, leaf[:]); err != nil {
			return nil, fmt.Errorf("reading %s: %w", file.Name(), err)
		}
		hashes, err := merkle.StoredHashesForRecordHash(int64(size), leaf, t)
		if err != nil {
			return nil, err
		}
		t = append(t, hashes...)
	}
	if root, err := merkle.TreeHash(int64(size), t); err != nil || wire.FormatHash(root) != head.Root {
		return nil, fmt.Errorf("%s does not give the root of the head", file.Name())
	}
	return t, nil
}

func (v *view) ID() string             { return v.id }
func (v *view) PublicKey() string      { return v.key }
func (v *view) Head() tlog.Head        { return tlog.Head(v.served.Head) }
func (v *view) CheckpointKeys() []byte { return v.served.CheckpointKeys }

func (v *view) Checkpoint(size uint64) (string, error) {
	if size == v.served.Head.Size && v.served.Checkpoint != nil {
		return *v.served.Checkpoint, nil
	}
	text, err := os.ReadFile(v.checkpoint(size))
	if errors.Is(err, os.ErrNotExist) {
		return "", nil
	}
	return string(text), err
}

func (v *view) ProveInclusion(index, size uint64) ([]string, error) {
	proof, err := merkle.ProveRecord(int64(size), int64(index), v.tree)
	return wire.FormatHashes(proof), err
}

func (v *view) ProveConsistency(first, second uint64) ([]string, error) {
	if first == 0 {
		return []string{}, nil
	}
	proof, err := merkle.ProveTree(int64(second), int64(first), v.tree)
	return wire.FormatHashes(proof), err
}

// Leaf returns the canonical bytes, which other mirrors do not write, once they
// are seen to be the leaf that the tree holds.
func (v *view) Leaf(index uint64) ([]byte, error) {
	l, err := v.line(index)
	if err != nil {
		return nil, err
	}
	leaf, err := wire.Parse(l.Leaf)
	if text := wire.Canonical(leaf); err == nil && merkle.RecordHash(text) == v.tree[merkle.StoredHashIndex(0, int64(index))] {
		return text, nil
	}
	return nil, v.damaged(fmt.Errorf("entry %d does not have its hash", index))
}

func (v *view) Signed(index uint64) ([]byte, error) {
	l, err := v.line(index)
	return l.Signed, err
}

func (v *view) line(index uint64) (l line, err error) {
	start, end, err := v.lines.find(v.folder, index)
	if err != nil {
		return l, err
	}
	file, err := os.Open(v.segment(index / segmentSize))
	if err != nil {
		return l, err
	}
	defer file.Close()
	text := make([]byte, end-start)
	if _, err = file.ReadAt(text, start); err == nil {
		err = json.Unmarshal(text, &l)
	}
	if err != nil || l.Index != index {
		v.lines.forget(index) // the folder may have been restored from another program's copy
		return l, v.damaged(errors.Join(fmt.Errorf("entry %d is not at its place in %s", index, file.Name()), err))
	}
	return l, nil
}

// A lineIndex remembers where the lines that were asked for end: at most 8
// bytes for each entry. Saved lines never move.
type lineIndex struct {
	mu   sync.Mutex
	ends map[uint64][]int64 // by segment, after a 0 for its start
}

func (x *lineIndex) find(f folder, index uint64) (start, end int64, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	segment, n := index/segmentSize, index%segmentSize
	ends := x.ends[segment]
	if ends == nil {
		ends = slices.Grow([]int64{0}, segmentSize)
	}
	if known := uint64(len(ends)) - 1; n >= known {
		err := f.scan(segment, ends[known], n+1-known, func(_ []byte, end int64) error {
			ends = append(ends, end)
			return nil
		})
		if err != nil {
			return 0, 0, err
		}
		x.ends[segment] = ends
	}
	return ends[n], ends[n+1], nil
}

func (x *lineIndex) forget(index uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.ends, index/segmentSize)
}
