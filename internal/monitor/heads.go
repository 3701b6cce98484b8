package monitor

import (
	"context"

	"github.com/sjnode/sjnode/internal/remote"
	"github.com/sjnode/sjnode/internal/wire"
)

// A prover gives the consistency proof between two sizes of a log.
type prover func(ctx context.Context, first, second uint64) ([]string, error)

// A Pin is the log that a monitor first saw, and its largest head since.
type Pin struct {
	Log       string     `json:"log"`
	PublicKey string     `json:"public_key"`
	Head      *wire.Head `json:"head"`
}

func (p Pin) valid() bool {
	return p.Log == wire.LogID(p.PublicKey) && (p.Head == nil || p.Head.Verify(nil, p.PublicKey) == nil)
}

func (p Pin) size() uint64 {
	if p.Head == nil {
		return 0
	}
	return p.Head.Size
}

// admit is rules 1 to 5, for an address that has served the given size before.
// A zero Pin admits any log.
func (p Pin) admit(d *remote.Description, served uint64) []Problem {
	switch {
	case d.Log != wire.LogID(d.PublicKey):
		return []Problem{Problemf("log_id", "the node calls its log %s, but the ID of its key is %s", d.Log, wire.LogID(d.PublicKey))}
	case p.Log != "" && p.Log != d.Log:
		return []Problem{Problemf("log_changed", "the node serves %s, but %s is pinned; if you expect that, pin anew", d.Log, p.Log)}
	case d.Head == nil && p.Head != nil:
		return []Problem{Problemf("shrank", "the log claims to be empty, but has signed a head of size %d", p.Head.Size).with(evidence{Heads: []*wire.Head{p.Head}})}
	case d.Head == nil:
		return nil
	}
	if err := d.Head.Verify(nil, d.PublicKey); err != nil {
		return []Problem{Problemf("head", "%v", err).with(evidence{Heads: []*wire.Head{d.Head}})}
	}
	if d.Head.Size < served {
		return []Problem{Problemf("shrank", "the head has size %d, but this address has served size %d", d.Head.Size, served).with(evidence{Heads: []*wire.Head{p.Head, d.Head}})}
	}
	return nil
}

// evidence is what the log signed, for others to check a problem by.
type evidence struct {
	Heads      []*wire.Head `json:"heads,omitempty"`
	Checkpoint string       `json:"checkpoint,omitempty"`
	Proof      []string     `json:"proof,omitempty"`
}

// joinHeads is rules 6 to 8, for two verified heads in the order they were read.
func joinHeads(ctx context.Context, earlier, later *wire.Head, prove prover) ([]Problem, error) {
	small, large := earlier, later
	if small.Size > large.Size {
		small, large = large, small
	}
	shown := evidence{Heads: []*wire.Head{small, large}}
	// A fork outranks the order of its two sides.
	if forked := small.Size == large.Size && small.Root != large.Root; !forked && large.Time().Before(small.Time()) {
		return []Problem{Problemf("timestamp", "the head of size %d is stamped %s, before the earlier head of size %d, stamped %s",
			large.Size, large.Timestamp, small.Size, small.Timestamp).with(shown)}, nil
	}
	return agree(ctx, treeOf(small), treeOf(large), prove, shown)
}

// A Tree names a log's first Size entries by their root.
type Tree struct {
	Size uint64 `json:"size"`
	Root string `json:"root"`
}

func treeOf(h *wire.Head) Tree { return Tree{h.Size, h.Root} }

// agree checks that two trees are of one history.
func agree(ctx context.Context, a, b Tree, prove prover, shown evidence) (problems []Problem, err error) {
	if a.Size > b.Size {
		a, b = b, a
	}
	if a.Size == b.Size {
		if a.Root != b.Root {
			problems = append(problems, Problemf("fork", "the log has two roots at size %d: %s and %s", a.Size, a.Root, b.Root).with(shown))
		}
		return problems, nil
	}
	if a.Size > 0 {
		if shown.Proof, err = prove(ctx, a.Size, b.Size); err != nil {
			return nil, err
		}
	}
	if !wire.VerifyConsistency(a.Size, b.Size, a.Root, b.Root, shown.Proof) {
		problems = append(problems, Problemf("consistency", "the node's proof does not show that the tree of size %d extends that of size %d", b.Size, a.Size).with(shown))
	}
	return problems, nil
}

// grow is rule 9. It calls each, if it is not nil, with every larger frontier.
func grow(f Frontier, entries []remote.Entry, each func(Frontier)) (_ Frontier, problems []Problem) {
	for _, e := range entries {
		hash := wire.LeafHash(wire.Canonical(e.Leaf))
		if hash != e.LeafHash {
			problems = append(problems, Problemf("leaf", "the leaf hashes to %s, but the node gives %s", hash, e.LeafHash).At(e.Index))
		}
		if f = f.with(hash); each != nil {
			each(f)
		}
	}
	return f, problems
}

// under is rule 46: the leaves read so far are the first ones under the head.
func under(ctx context.Context, f Frontier, head *wire.Head, prove prover) ([]Problem, error) {
	shown := evidence{Heads: []*wire.Head{head}}
	problems, err := agree(ctx, Tree{f.Size, f.root()}, treeOf(head), prove, shown)
	if len(problems) == 0 {
		return nil, err
	}
	return []Problem{Problemf("root", "the first %d leaves hash to %s, which is not what the head of size %d covers", f.Size, f.root(), head.Size).with(shown)}, nil
}
