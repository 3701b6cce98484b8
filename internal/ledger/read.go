package ledger

import (
	"errors"
	"fmt"

	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
	"github.com/sjnode/sjnode/tlog"
)

// Leaf returns a leaf of a member's log.
func (l *Ledger) Leaf(id string, index uint64) (wire.Object, error) {
	return l.object(id, index, (*tlog.Log).Leaf)
}

// Signed returns an entry of a member's log, as signed.
func (l *Ledger) Signed(id string, index uint64) (wire.Object, error) {
	leaf, err := l.Leaf(id, index)
	if err != nil {
		return nil, err
	}
	signed, err := l.object(id, index, (*tlog.Log).Signed)
	if err != nil || !wire.Holds(leaf, signed) {
		return nil, errors.Join(fmt.Errorf("entry %d of %s as signed is not the one in its leaf: %w", index, id, tlog.ErrDamaged), err)
	}
	return signed, nil
}

func (l *Ledger) object(id string, index uint64, read func(*tlog.Log, uint64) ([]byte, error)) (wire.Object, error) {
	log, err := l.readable(id)
	if err != nil {
		return nil, err
	}
	text, err := read(log.Log, index)
	if err != nil {
		return nil, err
	}
	return wire.ParseObject(text)
}

// Receipt returns an entry's receipt under its log's current head.
func (l *Ledger) Receipt(id string, index uint64) (*protocol.Receipt, error) {
	log, err := l.readable(id)
	if err != nil {
		return nil, err
	}
	head := log.Head() // read once: the proof must be for this very head
	proof, err := log.ProveInclusion(index, head.Size)
	if err != nil {
		return nil, err
	}
	leaf, err := log.Leaf(index)
	if err != nil {
		return nil, err
	}
	return &protocol.Receipt{
		Log: id, Index: index, Leaf: leaf, LeafHash: wire.LeafHash(leaf), TreeHead: protocol.TreeHead(head), InclusionProof: proof,
	}, nil
}

// Covered returns an entry with its proof in the tree of the given size, which
// another log has cross-logged.
func (l *Ledger) Covered(id string, index, size uint64) (*protocol.Covered, error) {
	log, err := l.readable(id)
	if err != nil {
		return nil, err
	}
	proof, err := log.ProveInclusion(index, size)
	if err != nil {
		return nil, err
	}
	leaf, err := log.Leaf(index)
	return &protocol.Covered{Log: id, Index: index, Leaf: leaf, InclusionProof: proof}, err
}
