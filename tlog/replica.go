package tlog

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxExtendBytes keeps an extension and its audit inside one transaction.
const maxExtendBytes = 8 << 20

// Errors of [Log.Extend] that say nothing against the log itself.
var (
	// ErrGap means that the extension starts beyond [Log.Held].
	ErrGap = errors.New("the extension starts beyond the replica")
	// ErrInvalid means that whoever sent the extension made or damaged it.
	ErrInvalid = errors.New("invalid extension")
	// ErrMismatch means that the entries do not continue the replica to the
	// head. Either the sender lied or the log forked; an extension of no entries
	// from [Log.Size] tells which.
	ErrMismatch = errors.New("the entries do not hash to the signed head")
)

// A Prefix shows what a signed head commits to at some smaller size.
type Prefix struct {
	Head  Head     `json:"tree_head"`
	Root  string   `json:"root"`
	Proof []string `json:"proof"`
}

// A ForkError means that the log signed two histories, which differ within
// their first Size leaves.
type ForkError struct {
	Size uint64
	// Together these prove it to anyone. They are nil when the difference lies
	// among leaves that the replica holds but does not show yet.
	Ours, Theirs *Prefix
}

// Error says where the histories differ.
func (e *ForkError) Error() string {
	return fmt.Sprintf("the log signed two different trees of size %d", e.Size)
}

// Held returns how many leaves the log holds, where its next extension starts.
// It is above [Log.Size] only while a replica is catching up.
func (l *Log) Held() uint64 { return l.state.Load().Held }

// Extend advances a replica by those entries of x that it lacks, if they hash
// to x's head and audit accepts them. What audit writes commits with them. If
// anything fails, the log does not change, though a commit that failed is repeated
// by the next call. Before audit runs, x's checkpoint is cut down to the log's
// own lines.
func (l *Log) Extend(x *Extension, audit func(st State, start uint64, entries []Entry) error) error {
	if err := l.verify(x); err != nil {
		return err
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	// To audit the same entries again, on top of their own rows, would convict an honest log.
	if l.unsure != nil {
		if err := l.unsure(); err != nil {
			return err
		}
	}
	if err := l.compare(x); err != nil {
		return err
	}
	next := *l.state.Load()
	switch {
	case x.Start > next.Held:
		return ErrGap
	case x.End() <= next.Held && (x.Head.Size > next.Held || x.Head.Size <= next.Head.Size):
		return nil // no new leaf, and no head for those waiting
	}

	writes := kv.NewOverlay(l.storage)
	checkpoint, err := l.takeCheckpoint(writes, &next, x)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	x.Checkpoint = checkpoint
	start := next.Held
	fresh := x.Entries[min(start, x.End())-x.Start:]
	for _, e := range fresh {
		if err := l.put(writes, next.Held, e); err != nil {
			return err
		}
		next.Held++
	}
	if root, err := l.tree(writes).root(x.End()); err != nil {
		return err
	} else if root != x.Root {
		return ErrMismatch
	}
	if err := l.advance(writes, &next, x.Head, checkpoint); err != nil {
		return err
	}
	st := State{writes}
	if err := audit(st, start, fresh); err != nil {
		return err
	}
	if err := st.check(maxExtendBytes); err != nil {
		return err
	}
	return l.commit(writes, &next)
}

// RootAfter returns the root that the log would have if entries followed its
// first start leaves. It is for making an extension from a source that gives
// proofs but no roots.
func (l *Log) RootAfter(start uint64, entries []Entry) (string, error) {
	if start > l.Held() {
		return "", ErrGap
	}
	writes := kv.NewOverlay(l.storage)
	for i, e := range entries {
		if err := l.put(writes, start+uint64(i), e); err != nil {
			return "", err
		}
	}
	return l.tree(writes).root(start + uint64(len(entries)))
}

// Compare checks an extension's head against what the log holds, and changes
// nothing. It returns a [*ForkError] if they cannot both be true.
func (l *Log) Compare(x *Extension) error {
	if err := l.verify(x); err != nil {
		return err
	}
	return l.compare(x)
}

// verify checks what an extension says of itself.
func (l *Log) verify(x *Extension) error {
	if err := l.VerifyHead(x.Head); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if x.Start > x.Head.Size || !wire.VerifyConsistency(x.End(), x.Head.Size, x.Root, x.Head.Root, x.Proof) {
		return fmt.Errorf("%w: its proof does not lead to its head", ErrInvalid)
	}
	return nil
}

// compare looks for a fork at the two sizes whose roots x proves.
func (l *Log) compare(x *Extension) error {
	st := l.state.Load()
	prefixes := []*Prefix{{x.Head, x.Root, x.Proof}, {x.Head, x.Head.Root, []string{}}}
	for i, size := range []uint64{x.End(), x.Head.Size} {
		theirs := prefixes[i]
		if size > st.Held {
			break
		}
		root, err := l.Root(size) // which fails if our own hashes are wrong, and so accuses nobody
		if size > st.Head.Size {
			root, err = l.tree(l.storage).root(size)
		}
		switch {
		case err != nil:
			return err
		case root == theirs.Root:
			continue
		case size > st.Head.Size:
			return &ForkError{Size: size}
		}
		proof, err := l.ProveConsistency(size, st.Head.Size)
		if err != nil {
			return err
		}
		return &ForkError{Size: size, Ours: &Prefix{st.Head, root, proof}, Theirs: theirs}
	}
	return nil
}

func (l *Log) takeCheckpoint(writes *kv.Overlay, next *state, x *Extension) (string, error) {
	if len(x.CheckpointKeys) > 0 && !bytes.Equal(x.CheckpointKeys, next.keys) {
		if err := l.bindKeys(next, x.CheckpointKeys); err != nil {
			return "", err
		}
		writes.Set(l.prefix+rowKeys, next.keys)
	}
	return l.verifyCheckpoint(next, x.Head, x.Checkpoint)
}

// advance shows the newest head that the held leaves reach. A head beyond them
// becomes the goal, and stays it until reached, so that a replica shows
// progress even while the log grows faster than it can follow.
func (l *Log) advance(writes *kv.Overlay, next *state, h Head, checkpoint string) error {
	if goal := next.Goal; goal != nil && goal.Size <= next.Held {
		root, err := l.tree(writes).root(goal.Size)
		if err != nil {
			return err
		}
		if root != goal.Root {
			return &ForkError{Size: goal.Size}
		}
		l.show(writes, next, *goal, next.GoalCheckpoint)
		next.Goal, next.GoalCheckpoint = nil, ""
	}
	switch {
	case h.Size > next.Held && (next.Goal == nil || h.Size < next.Goal.Size):
		next.Goal, next.GoalCheckpoint = &h, checkpoint
	case h.Size <= next.Held && h.Size > next.Head.Size:
		l.show(writes, next, h, checkpoint)
	}
	return nil
}
