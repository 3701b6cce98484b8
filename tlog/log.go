// Package tlog keeps one Merkle log of opaque leaves: a node's own, written by
// a [Sequencer], or a replica of another's, advanced by [Log.Extend].
//
// The tree is that of RFC 9162 over SHA-256, and hashes are lowercase hex. A
// log shows only what a signed head covers, and leaves are never rewritten, so
// everything that is read against one head is consistent without a snapshot.
//
// Begin with [Open], over a [Storage] of your own. [NewSequencer] then writes the log, and
// [Log.Extension] gives a replica what it lacks.
package tlog

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

// Storage holds logs under keys that start "t/", beside whatever state must
// change atomically with them. It must be safe for concurrent use. If it has a
// method Damaged(log string), that is called when a log finds [ErrDamaged].
type Storage interface {
	// Get returns a key's value, or nil if there is none.
	Get(key string) ([]byte, error)
	// Commit applies all the writes or none, and returns once they are
	// durable. A nil value deletes.
	Commit(writes map[string][]byte) error
}

// Entry is a leaf, and the entry as signed that the log keeps beside it. Only
// Leaf is hashed.
type Entry struct {
	Leaf, Signed []byte
}

// Head is a tree head, signed with the log's hybrid key.
type Head struct {
	Type      string `json:"type"`
	Log       string `json:"log"`
	Size      uint64 `json:"size"`
	Root      string `json:"root"`
	Timestamp string `json:"timestamp"`
	Sig       string `json:"sig"`
}

// ErrRange means that an index or a size lies beyond the log's head.
var ErrRange = errors.New("beyond the log's size")

// ErrDamaged means that storage no longer holds what was written to it. It says nothing
// against the log, and a [Check] may be able to repair it.
var ErrDamaged = errDamagedRows

// The same, so that a row that fails its own checksum is one of them.
var errDamagedRows = kv.ErrDamaged

// A Log is safe for concurrent use.
type Log struct {
	storage  Storage
	id, key  string
	prefix   string
	verifier *wire.Verifier

	writing sync.Mutex // held from reading state to replacing it
	state   atomic.Pointer[state]
	// unsure repeats a commit that failed, and may yet have reached the disk. Until it has
	// succeeded, the stored rows may be ahead of state. Guarded by writing.
	unsure func() error
}

// state is replaced whole after each commit.
type state struct {
	Head Head // of size 0 while the log is empty
	// A replica that is catching up holds leaves beyond Head, and shows them
	// once they reach Goal.
	Held           uint64
	Goal           *Head  `json:",omitempty"`
	GoalCheckpoint string `json:",omitempty"`

	keys     []byte // the checkpoint_keys object, stored apart as it seldom changes
	noteKeys []wire.NoteKey
}

// A log's rows, each after its prefix.
const (
	rowState      = "s"
	rowKeys       = "k"
	rowLeaf       = "l" // + index
	rowSigned     = "e" // + index
	rowHash       = "h" // + tlog.StoredHashIndex
	rowCheckpoint = "c" // + size
)

// Open opens the log with this public key, which is empty if storage has none
// of it. It checks that the stored tree still gives the stored head.
func Open(storage Storage, publicKey string) (*Log, error) {
	if !wire.IsKey(publicKey) {
		return nil, errors.New("the log's public key is malformed")
	}
	id := wire.LogID(publicKey)
	l := &Log{storage: storage, id: id, key: publicKey, prefix: "t/" + wire.Scope(id), verifier: wire.NewVerifierSize(1, 64)}
	if err := l.load(); err != nil {
		return nil, fmt.Errorf("opening %s: %w", id, err)
	}
	return l, nil
}

func (l *Log) load() error {
	st, err := kv.GetJSON[state](l.storage, l.prefix+rowState)
	if err != nil {
		return err
	}
	if st == nil {
		st = new(state)
	}
	keys, err := l.storage.Get(l.prefix + rowKeys)
	if err == nil && keys != nil {
		err = l.bindKeys(st, keys)
	}
	if err != nil {
		return err
	}
	l.state.Store(st)
	if st.Head.Size == 0 {
		return nil
	}
	if err := l.VerifyHead(st.Head); err != nil {
		return fmt.Errorf("%w: %w", err, ErrDamaged)
	}
	// Proving the last leaf reads the whole right edge, which appends build on.
	last := st.Head.Size - 1
	if _, err := l.Leaf(last); err != nil {
		return err
	}
	if _, err := l.ProveInclusion(last, st.Head.Size); err != nil {
		return err
	}
	_, err = l.tree(l.storage).signedEdge(st.Head)
	return err
}

// ID returns the log's ID.
func (l *Log) ID() string { return l.id }

// PublicKey returns the key that signs the log's heads.
func (l *Log) PublicKey() string { return l.key }

// Head returns the newest head whose every leaf is held. Its Size is 0, and it
// has no signature, while the log is empty.
func (l *Log) Head() Head { return l.state.Load().Head }

// Size returns the size of [Log.Head].
func (l *Log) Size() uint64 { return l.state.Load().Head.Size }

// VerifyHead checks that this log signed h.
func (l *Log) VerifyHead(h Head) error { return wire.Head(h).Verify(l.verifier, l.key) }

// Leaf returns the leaf at index, if it still gives its stored hash.
func (l *Log) Leaf(index uint64) (_ []byte, err error) {
	defer l.report(&err)
	leaf, err := l.row(rowLeaf, index)
	if err != nil {
		return nil, err
	}
	if hash, err := l.tree(l.storage).leafHash(index); err != nil {
		return nil, err
	} else if hash != tlog.RecordHash(leaf) {
		return nil, fmt.Errorf("entry %d of %s does not give its hash: %w", index, l.id, ErrDamaged)
	}
	return leaf, nil
}

// Signed returns the entry as signed at index.
func (l *Log) Signed(index uint64) (_ []byte, err error) {
	defer l.report(&err)
	return l.row(rowSigned, index)
}

func (l *Log) report(err *error) {
	if *err == nil || !errors.Is(*err, ErrDamaged) {
		return
	}
	if s, ok := l.storage.(interface{ Damaged(log string) }); ok {
		s.Damaged(l.id)
	}
}

func (l *Log) row(kind string, index uint64) ([]byte, error) {
	if index >= l.Size() {
		return nil, ErrRange
	}
	return l.rowIn(l.storage, kind, index)
}

func (l *Log) rowIn(rows kv.Getter, kind string, index uint64) ([]byte, error) {
	value, err := rows.Get(l.prefix + kind + kv.Uint(index))
	if err != nil {
		return nil, err
	} else if value == nil {
		return nil, fmt.Errorf("entry %d of %s is missing: %w", index, l.id, ErrDamaged)
	}
	if value, err = unsqueeze(value); err != nil {
		return nil, fmt.Errorf("entry %d of %s cannot be read, as %w: %w", index, l.id, err, ErrDamaged)
	}
	return value, nil
}

// Root returns the root of the log's first size leaves. Like every proof, it is
// checked against the signed head first.
func (l *Log) Root(size uint64) (string, error) {
	root, err := l.provenRoot(size)
	if err != nil {
		return "", err
	}
	return wire.FormatHash(root), nil
}

// ProveInclusion returns the proof of the leaf at index in the tree of the
// given size.
func (l *Log) ProveInclusion(index, size uint64) (_ []string, err error) {
	defer l.report(&err)
	if index >= size || size > l.Size() {
		return nil, ErrRange
	}
	t := l.tree(l.storage)
	proof, err := tlog.ProveRecord(int64(size), int64(index), t)
	hash, hashErr := t.leafHash(index)
	root, rootErr := l.provenRoot(size)
	if err := cmp.Or(err, hashErr, rootErr); err != nil {
		return nil, err
	}
	if tlog.CheckRecord(proof, int64(size), root, int64(index), hash) != nil {
		return nil, errTree
	}
	return wire.FormatHashes(proof), nil
}

// ProveConsistency returns the proof that the tree of size second extends that
// of size first.
func (l *Log) ProveConsistency(first, second uint64) (_ []string, err error) {
	defer l.report(&err)
	switch {
	case first > second || second > l.Size():
		return nil, ErrRange
	case first == 0:
		return []string{}, nil
	}
	root, err := l.provenRoot(second)
	if err != nil {
		return nil, err
	}
	_, proof, err := l.tree(l.storage).prefixOf(first, second, root)
	return wire.FormatHashes(proof), err
}

// commit makes the writes and the new state durable, and only then visible.
func (l *Log) commit(writes *kv.Overlay, next *state) error {
	kv.SetJSON(writes, l.prefix+rowState, next)
	if err := l.storage.Commit(writes.Writes()); err != nil {
		if !errors.Is(err, kv.ErrFull) { // which writes nothing
			l.unsure = func() error { return l.commit(writes, next) }
		}
		return err
	}
	l.unsure = nil
	l.state.Store(next)
	return nil
}
