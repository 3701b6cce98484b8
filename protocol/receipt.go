package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

// TreeHead is a log's signed statement of its size and root.
type TreeHead struct {
	Type      string `json:"type"`
	Log       string `json:"log"`
	Size      uint64 `json:"size"`
	Root      string `json:"root"`
	Timestamp string `json:"timestamp"`
	Sig       string `json:"sig"`
}

// A Receipt proves that a log holds a leaf.
type Receipt struct {
	Log            string          `json:"log"`
	Index          uint64          `json:"index"`
	Leaf           json.RawMessage `json:"leaf"`
	LeafHash       string          `json:"leaf_hash"`
	TreeHead       TreeHead        `json:"tree_head"`
	InclusionProof []string        `json:"inclusion_proof"`
	// Covers is set when this is a member's receipt for another log's entry.
	// Leaf is then the member's "x_cross_log".
	Covers *Covered `json:"covers,omitempty"`
}

// Covered is an entry of another log, with its inclusion proof in the tree
// that an "x_cross_log" names.
type Covered struct {
	Log            string          `json:"log"`
	Index          uint64          `json:"index"`
	Leaf           json.RawMessage `json:"leaf"`
	InclusionProof []string        `json:"inclusion_proof"`
}

// Verify checks the receipt under its log's public key.
func (r *Receipt) Verify(logKey string) error {
	if r.Log != r.TreeHead.Log {
		return errors.New("the receipt's head is of another log")
	}
	if err := wire.Head(r.TreeHead).Verify(nil, logKey); err != nil {
		return err
	}
	leaf, err := wire.ParseObject(r.Leaf)
	if err != nil {
		return fmt.Errorf("the leaf is malformed: %w", err)
	}
	if wire.LeafHash(wire.Canonical(leaf)) != r.LeafHash {
		return errors.New("the leaf does not hash to leaf_hash")
	}
	if !wire.VerifyInclusion(r.Index, r.TreeHead.Size, r.LeafHash, r.TreeHead.Root, r.InclusionProof) {
		return errors.New("the inclusion proof does not lead to the head's root")
	}
	if r.Covers != nil {
		return r.Covers.verify(r.Log, leaf.Obj("entry"))
	}
	return nil
}

func (c *Covered) verify(by string, crossLog wire.Object) error {
	if crossLog.Type() != "x_cross_log" || c.Log == by {
		return errors.New("the receipt covers an entry, but is not another log's x_cross_log")
	}
	leaf, err := wire.ParseObject(c.Leaf)
	if err != nil {
		return fmt.Errorf("the covered leaf is malformed: %w", err)
	}
	hash := wire.LeafHash(wire.Canonical(leaf))
	for _, item := range crossLog.List("heads") {
		head, _ := item.(wire.Object)
		if head.Str("log") == c.Log && wire.VerifyInclusion(c.Index, head.Uint("size"), hash, head.Str("root"), c.InclusionProof) {
			return nil
		}
	}
	return errors.New("the covered entry is not in the tree that the x_cross_log names")
}

// Time returns when the receipt's log says that it took the leaf, or the zero
// time if the leaf has none.
func (r *Receipt) Time() time.Time {
	leaf, _ := wire.ParseObject(r.Leaf)
	return stampOf(leaf)
}

func stampOf(leaf wire.Object) time.Time {
	t, _ := wire.ParseTime(leaf.Str("timestamp"))
	return t
}

// subject returns the entry that the receipt is for.
func (r *Receipt) subject() (log string, index uint64, leaf wire.Object) {
	log, index, text := r.Log, r.Index, r.Leaf
	if c := r.Covers; c != nil {
		log, index, text = c.Log, c.Index, c.Leaf
	}
	leaf, _ = wire.ParseObject(text)
	return log, index, leaf
}
