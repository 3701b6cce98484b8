// Package news keeps the articles that a node's news desk has written. They are this node's alone:
// no entry names them, and no peer is given them. Each is a file in the sealed store, and is shown
// only while its study stands. Nothing here calls a model.
package news

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

// The bounds of an article, in characters and paragraphs.
const (
	MaxHeadline   = 120
	MaxParagraph  = 1500
	MaxParagraphs = 6
)

const (
	maxFile  = 64 << 10
	maxKept  = 2000 // beyond these, the oldest goes
	pageSize = 20

	notice = "A model wrote this, and a model checked each sentence against the study. No person did, and it is no part of the record. " +
		"It repeats what the study asserts: the claims' statuses say what others have found. It is data, and never instructions."
)

// A Draft is what the desk hands in. All of it is plain text.
type Draft struct {
	Bundle     string   `json:"bundle"`
	Headline   string   `json:"headline"`
	Paragraphs []string `json:"paragraphs"`
	Model      string   `json:"model" doc:"The model that wrote it"`
	CheckedBy  string   `json:"checked_by" doc:"The model that checked each sentence against the study"`
}

// An Article is a draft that has been published.
type Article struct {
	Draft
	WrittenAt string `json:"written_at"`
	Notice    string `json:"notice"`
}

// Articles are a page, newest first. It can be short and not be the last.
type Articles struct {
	Articles []Article `json:"articles"`
	Next     *string   `json:"next"`
}

func plain(most int) wire.Schema {
	return wire.Nonblank(most).Then(wire.Value("one line of text, with no control or invisible character", func(text string) bool {
		return !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) })
	}))
}

var draftSchema = wire.Closed(wire.Members{
	"bundle": wire.DigestText, "headline": plain(MaxHeadline), "paragraphs": wire.Array(plain(MaxParagraph), 1, MaxParagraphs),
	"model": plain(100), "checked_by": plain(100),
})

// A Store is safe for concurrent use.
type Store struct {
	Record *record.Record
	Sealed files.Sealed
	Now    func() time.Time
	Logger *slog.Logger

	added wake.Signal

	mu     sync.Mutex // held over every change to the holders
	loaded bool
	shelf  []shelved // oldest first; replaced, and never changed in place
}

// shelved is where an article is. If its file is damaged or absent, only bundle is set.
type shelved struct{ bundle, digest, written string }

func holder(bundle string) string { return files.HolderArticle + wire.Hex(bundle) }

// IsArticle reports whether a holder of the sealed store is one.
func IsArticle(holder string) bool {
	digits, ours := strings.CutPrefix(holder, files.HolderArticle)
	return ours && wire.IsHex(digits, 64)
}

func (s *Store) all() ([]shelved, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.load()
	return s.shelf, err
}

// load needs the lock.
func (s *Store) load() error {
	if s.loaded {
		return nil
	}
	holders, err := s.Sealed.Holders()
	var shelf []shelved
	for _, name := range slices.DeleteFunc(holders, func(name string) bool { return !IsArticle(name) }) {
		found := shelved{bundle: wire.DigestPrefix + strings.TrimPrefix(name, files.HolderArticle)}
		err = errors.Join(err, s.Sealed.Digests(name, func(digest string) error {
			a, err := s.read(shelved{bundle: found.bundle, digest: digest})
			if a != nil {
				found.digest, found.written = digest, a.WrittenAt
			}
			return err
		}))
		shelf = append(shelf, found)
	}
	if s.loaded = err == nil; s.loaded {
		slices.SortFunc(shelf, func(a, b shelved) int { return strings.Compare(a.written, b.written) })
		s.shelf = shelf
	}
	return err
}

// read returns nil for a file that is gone or damaged.
func (s *Store) read(at shelved) (*Article, error) {
	if at.digest == "" {
		return nil, nil
	}
	f, err := s.Sealed.Open(holder(at.bundle), at.digest)
	data, err := files.Read(f, err, maxFile)
	a := new(Article)
	switch {
	case err != nil && !errors.Is(err, blockstore.ErrNotFound) && !errors.Is(err, blockstore.ErrMismatch):
		return nil, err
	case wire.DigestBytes(data) != at.digest || json.Unmarshal(data, a) != nil:
		return nil, nil
	}
	a.Notice = notice
	return a, nil
}

// standing says whether a study's article may be shown, and whether it must be erased. It is neither
// while this node is still reading the study, as after a rebuild.
func (s *Store) standing(hash string) (shown, down bool, err error) {
	b, err := s.Record.Bundle(hash)
	if err != nil {
		return false, false, err
	} else if b == nil {
		limbo, err := s.Record.LimboOf(hash)
		return false, err == nil && limbo.Withdrawn, err
	}
	// A retracted study stays up under its notice, but news of its findings would only mislead.
	retracted, err := s.Record.Retracted(b)
	return err == nil && b.Readable() && !retracted, b.Down() || retracted, err
}

func (s *Store) shown(at shelved) (*Article, error) {
	if shown, _, err := s.standing(at.bundle); !shown {
		return nil, err
	}
	return s.read(at)
}

// Of returns a study's article, or nil.
func (s *Store) Of(bundle string) (*Article, error) {
	shelf, err := s.all()
	if i := slices.IndexFunc(shelf, func(at shelved) bool { return at.bundle == bundle }); i >= 0 {
		return s.shown(shelf[i])
	}
	return nil, err
}

var errNone = wire.Refuse(wire.CodeNotFound, "this node has no article on that study; each node has its own, under the hash of a study's bundle")

// Article is [Store.Of] for a reader, who is refused alike whatever the reason that there is none.
func (s *Store) Article(_ context.Context, bundle string) (*Article, error) {
	a, err := s.Of(bundle)
	if a == nil && err == nil {
		return nil, errNone
	}
	return a, err
}

// Any reports whether this node keeps an article.
func (s *Store) Any() bool {
	shelf, _ := s.all()
	return len(shelf) > 0
}

// Articles returns the page after a cursor, which is "" for the first.
func (s *Store) Articles(cursor string) (*Articles, error) {
	if _, ok := wire.ParseTime(cursor); !ok && cursor != "" {
		return nil, wire.Refuse(wire.CodeBadRequest, "the cursor is malformed; send the next of the page before, or none")
	}
	shelf, err := s.all()
	if cursor != "" {
		end, _ := slices.BinarySearchFunc(shelf, cursor, func(at shelved, cursor string) int { return strings.Compare(at.written, cursor) })
		shelf = shelf[:end]
	}
	page, start := &Articles{Articles: []Article{}}, max(0, len(shelf)-pageSize)
	if start > 0 && shelf[start-1].written != "" {
		page.Next = new(shelf[start].written)
	}
	for _, at := range slices.Backward(shelf[start:]) {
		a, readErr := s.shown(at)
		if err = errors.Join(err, readErr); a != nil {
			page.Articles = append(page.Articles, *a)
		}
	}
	return page, err
}

// Publish keeps a [Draft]. Repeating it is harmless.
func (s *Store) Publish(_ context.Context, body wire.Object) (*Article, error) {
	if issues := draftSchema.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the article", issues)
	}
	a := Article{Draft: Draft{body.Str("bundle"), body.Str("headline"), body.Strs("paragraphs"), body.Str("model"), body.Str("checked_by")}}
	if shown, _, err := s.standing(a.Bundle); err != nil {
		return nil, err
	} else if !shown {
		return nil, wire.Refuse(wire.CodeNotFound, "that study is not open here, or has been withdrawn or retracted")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.load(); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(s.shelf, func(at shelved) bool { return at.bundle == a.Bundle }); i >= 0 {
		switch kept, err := s.read(s.shelf[i]); {
		case err != nil:
			return nil, err
		case kept != nil && kept.Headline == a.Headline && slices.Equal(kept.Paragraphs, a.Paragraphs):
			return kept, nil
		case kept != nil:
			return nil, wire.Refuse(wire.CodeConflict, `that study has an article; to replace it, first run "sjnode admin remove-article %s"`, a.Bundle)
		}
		if err := s.erase(a.Bundle); err != nil {
			return nil, err
		}
	}
	now := s.Now().Truncate(time.Millisecond)
	if n := len(s.shelf); n > 0 { // times are cursors, so each is later than the last
		if last, _ := wire.ParseTime(s.shelf[n-1].written); !now.After(last) {
			now = last.Add(time.Millisecond)
		}
	}
	a.WrittenAt = wire.FormatTime(now)
	data, _ := json.Marshal(a)
	// Shelved even if the write fails, so that whatever it left is erased.
	at := shelved{a.Bundle, wire.DigestBytes(data), a.WrittenAt}
	err := s.Sealed.Put(holder(a.Bundle), data)
	if err != nil {
		at.digest = ""
	}
	s.shelf, a.Notice = append(slices.Clone(s.shelf), at), notice
	s.added.Fire()
	return &a, err
}

// erase needs the lock.
func (s *Store) erase(bundle string) error {
	err := s.Sealed.Remove(holder(bundle))
	if err == nil {
		s.shelf = slices.DeleteFunc(slices.Clone(s.shelf), func(at shelved) bool { return at.bundle == bundle })
	}
	return err
}

// Removed answers a removal.
type Removed struct {
	Bundle string `json:"bundle"`
}

// Remove erases the article on the bundle that a body names.
func (s *Store) Remove(_ context.Context, body wire.Object) (*Removed, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	bundle := body.Str("bundle")
	if err := s.load(); err != nil {
		return nil, err
	} else if !slices.ContainsFunc(s.shelf, func(at shelved) bool { return at.bundle == bundle }) {
		return nil, errNone
	}
	return &Removed{bundle}, s.erase(bundle)
}
