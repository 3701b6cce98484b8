// Package words keeps the texts that entries name only by digest, so that they can be
// taken down while the log stays whole. They are plain files in the sealed store, and
// pass only between members, once they are visible.
//
// A state belongs to an entry and a file to a digest, which several entries may name: a
// file stays while any of them needs it. [rules.Worded] lists the types of entry.
package words

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/floor"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

// MaxBytes bounds one entry's words: their canonical JSON, or a proof's file.
const MaxBytes = wire.MaxProofBytes

const rowDropped = "words/dropped/" // <digest>: this node's administrator has removed them

// copyMark is a file beside words that came from another member. Without it, they are
// shown only for an entry of this node's own log: otherwise a member could draw out words
// that are hidden here by naming their digest in an entry that needs no screen.
var (
	copyMark       = []byte("These words came from another member.\n")
	copyMarkDigest = wire.DigestBytes(copyMark)
)

// Parts are what a store works with.
type Parts struct {
	Ledger     *ledger.Ledger
	Record     *record.Record
	Federation *federation.Federation
	Sealed     files.Sealed
	// Floor may be nil. Below it, only [floor.Urgent] work stores words.
	Floor *floor.Floor
	// Member is false for a node that peers would not give words to.
	Member bool
	Logger *slog.Logger
}

// A Store is safe for concurrent use.
type Store struct {
	Parts
	locks wake.Locks // by digest; held from storing words to logging them, and to erase them
}

// New returns a node's store, and starts answering other members.
func New(parts Parts) *Store {
	s := &Store{Parts: parts}
	if s.Member {
		s.Federation.Serve(service, maxRequest, s.serve)
	}
	return s
}

func holder(digest string) string { return files.HolderWords + wire.Hex(digest) }

// Keep durably stores the canonical JSON of some words, and then calls commit, which logs
// the entry that names them. If no entry comes of it, they are erased again.
func (s *Store) Keep(ctx context.Context, data []byte, commit func() error) error {
	if len(data) > MaxBytes {
		return wire.Refuse(wire.CodeTooLarge, "the words are over %d bytes; shorten them", MaxBytes)
	}
	digest := wire.DigestBytes(data)
	unlock, err := s.locks.Lock(ctx, digest)
	if err != nil {
		return err
	}
	defer unlock()
	if dropped, err := s.dropped(digest); err != nil {
		return err
	} else if dropped {
		return wire.Refuse(wire.CodeConflict, "this node's administrator has removed these words; write others")
	}
	// Its task waits for the lock, and so sees whatever commit did.
	if err := s.Record.Words.Add(digest); err != nil {
		return err
	}
	if err := s.store(ctx, digest, data); err != nil {
		return err
	}
	if err := commit(); err != nil {
		return err
	}
	return s.Record.CatchUp(ctx, s.Ledger.Own())
}

func (s *Store) store(ctx context.Context, digest string, contents ...[]byte) error {
	if err := s.Floor.Admit(ctx); err != nil {
		return err
	}
	return s.Sealed.Put(holder(digest), contents...)
}

// Read returns this node's copy of some words, visible or not, or
// [blockstore.ErrNotFound].
func (s *Store) Read(digest string) ([]byte, error) {
	f, err := s.Sealed.Open(holder(digest), digest)
	return files.Read(f, err, MaxBytes)
}

// Visible returns an entry's words if anyone may read them here, and otherwise nil.
func (s *Store) Visible(n rules.Notice) (wire.Object, error) {
	data, err := s.visible(n)
	words, _ := wire.ParseObject(data) // a member may have logged the digest of anything
	return words, err
}

// Bytes is [Store.Visible] for words that are a file.
func (s *Store) Bytes(n rules.Notice) ([]byte, error) { return s.visible(n) }

func (s *Store) visible(n rules.Notice) ([]byte, error) {
	if n.State != rules.Up {
		return nil, nil
	}
	notices := []rules.Notice{n}
	copied, err := s.has(n.Words, copyMarkDigest)
	if err == nil && !copied && !s.own(n) {
		notices, err = s.Record.Notices(n.Words)
	}
	if err != nil {
		return nil, err
	}
	return s.shown(n.Words, notices)
}

// shown returns the words that some entries name if those let them out, and otherwise nil.
func (s *Store) shown(digest string, notices []rules.Notice) ([]byte, error) {
	copied, err := s.has(digest, copyMarkDigest)
	dropped, droppedErr := s.dropped(digest)
	if err := errors.Join(err, droppedErr); err != nil || dropped {
		return nil, err
	}
	if !slices.ContainsFunc(notices, func(n rules.Notice) bool { return n.State == rules.Up && (copied || s.own(n)) }) {
		return nil, nil
	}
	data, err := s.Read(digest)
	if errors.Is(err, blockstore.ErrNotFound) {
		return nil, nil
	}
	return data, err
}

func (s *Store) own(n rules.Notice) bool { return n.Log == s.Ledger.Own().ID() }

// has reports whether the holder of some words has a file.
func (s *Store) has(digest, file string) (bool, error) {
	f, err := s.Sealed.Open(holder(digest), file)
	if errors.Is(err, blockstore.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, f.Close()
}

func (s *Store) dropped(digest string) (bool, error) {
	mark, err := s.Ledger.State().Get(rowDropped + wire.Scope(digest))
	return mark != nil, err
}
