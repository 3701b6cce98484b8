// Package witness is both sides of C2SP tlog-witness. A [Witness] cosigns the
// checkpoints of other logs, but never two that contradict each other. A
// [Collector] asks witnesses to cosign those of the node's own.
//
// Its rows start "witness/", and their store must sync each commit: a witness
// that forgets what it cosigned can be shown a second history.
package witness

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	latestRows   = "witness/latest/"   // origin hash → the last checkpoint cosigned, as a note
	evidenceRows = "witness/evidence/" // origin hash/kind/hash of the body → evidence
	lostRows     = "witness/lost/"     // origin hash → the vkey that may have cosigned more of it than a restore brought back
	cosignedRows = "witness/cosigned/" // log ID/hash of a witness's vkey → the last note that it cosigned
)

const (
	maxName = 255
	// rewriteAfter is how stale the stored cosignature of an unchanged checkpoint
	// may get. Anyone can replay one, and must not cause a sync each time.
	rewriteAfter = time.Minute
)

var emptyRoot = tlog.Hash(sha256.Sum256(nil))

// Config is what a [Witness] signs with, and for whom.
type Config struct {
	Name  string
	Seed  [32]byte // of an Ed25519 key that nothing else signs with
	Store kv.Store
	// Keys returns the keys that are trusted for a log, of type [wire.NoteLog].
	// None means that the origin is unknown. It is called concurrently.
	Keys   func(origin string) []wire.NoteKey
	Now    func() time.Time // nil means time.Now
	Logger *slog.Logger     // nil discards
}

// A Witness is safe for concurrent use. There must be only one on a store.
type Witness struct {
	config Config
	key    wire.NoteKey
	secret ed25519.PrivateKey

	// mu makes one step of comparing a checkpoint and storing it.
	mu sync.Mutex
	// synced is when each origin's row last committed. An origin is absent after
	// a failed commit, whose row may be readable and yet not durable.
	synced map[string]time.Time
}

// New returns a witness that goes on from what its store holds.
func New(config Config) (*Witness, error) {
	key, secret, err := newKey(config.Name, config.Seed)
	if err != nil {
		return nil, err
	}
	if config.Store == nil || config.Keys == nil {
		return nil, errors.New("a witness needs a store and the keys of its logs")
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	return &Witness{config: config, key: key, secret: secret, synced: map[string]time.Time{}}, nil
}

// VerifierKey returns the vkey that checks a witness's cosignatures.
func VerifierKey(name string, seed [32]byte) (string, error) {
	key, _, err := newKey(name, seed)
	if err != nil {
		return "", err
	}
	return key.String(), nil
}

func newKey(name string, seed [32]byte) (wire.NoteKey, ed25519.PrivateKey, error) {
	forbidden := func(r rune) bool { return r == '+' || unicode.IsSpace(r) || unicode.IsControl(r) }
	if name == "" || len(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, forbidden) {
		return wire.NoteKey{}, nil, fmt.Errorf(`%s cannot name a witness; use 1 to %d bytes without spaces or "+", such as "node.example.org/witness"`, wire.Quote(name), maxName)
	}
	if seed == [32]byte{} {
		return wire.NoteKey{}, nil, errors.New("the witness's seed is all zeros, so anyone could sign as it")
	}
	secret := ed25519.NewKeyFromSeed(seed[:])
	return wire.NoteKey{Name: name, Type: wire.NoteWitness, Public: secret.Public().(ed25519.PublicKey)}, secret, nil
}

func originHash(origin string) string { return wire.Hash([]byte(origin)) }

// addCheckpoint answers a request with a cosignature line, or a *refusal.
func (w *Witness) addCheckpoint(body string) (string, error) {
	r, err := parseRequest(body)
	if err != nil {
		return "", err
	}
	c, err := parseCheckpoint(r.note)
	if err != nil {
		return "", refuse(http.StatusBadRequest, "%v", err)
	}
	keys := w.config.Keys(c.origin)
	if len(keys) == 0 {
		return "", refuse(http.StatusNotFound, "this witness does not know the log %s; ask whoever runs it to add the log's key", wire.Quote(c.origin))
	}
	if err := c.verify(keys); err != nil {
		return "", err
	}
	if r.old > c.size {
		return "", refuse(http.StatusBadRequest, "the old size %d is above the checkpoint's size %d", r.old, c.size)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.checkRemembered(c.origin); err != nil {
		return "", err
	}
	held, err := w.latest(c.origin)
	if err != nil {
		return "", err
	}
	if err := w.checkExtends(held, c, r); err != nil {
		return "", err
	}
	now := w.config.Now()
	line, err := w.cosign(c.body, now)
	if err != nil {
		return "", err
	}
	if c.body == held.body && now.Sub(w.synced[c.origin]).Abs() < rewriteAfter {
		return line, nil
	}
	delete(w.synced, c.origin)
	if err := w.config.Store.Commit(map[string][]byte{latestRows + originHash(c.origin): []byte(c.note + line)}); err != nil {
		return "", err
	}
	w.synced[c.origin] = now
	return line, nil
}

// latest returns the last checkpoint cosigned, or else the empty tree.
func (w *Witness) latest(origin string) (checkpoint, error) {
	text, err := w.config.Store.Get(latestRows + originHash(origin))
	if err != nil || text == nil {
		return checkpoint{root: emptyRoot}, err
	}
	c, err := parseCheckpoint(string(text))
	if err != nil {
		return c, fmt.Errorf("the stored checkpoint of %s is damaged: %w", origin, err)
	}
	return c, nil
}

func (w *Witness) checkExtends(held, c checkpoint, r request) error {
	forked := c.size == held.size && c.root != held.root || c.size == 0 && c.root != emptyRoot
	if forked { // whatever old size came with it
		w.keep(kindFork, held, c, r)
	}
	switch {
	case r.old != held.size:
		return refuse(http.StatusConflict, "%d", held.size)
	case forked:
		return refuse(http.StatusUnprocessableEntity, "the tree of size %d has the root %s, not %s", held.size, held.root, c.root)
	case r.old == 0 || r.old == c.size: // tlog.CheckTree refuses the empty tree
		if len(r.proof) > 0 {
			return refuse(http.StatusUnprocessableEntity, "send no proof when the old size is 0 or the checkpoint's own")
		}
	case tlog.CheckTree(r.proof, c.size, c.root, held.size, held.root) != nil:
		w.keep(kindUnproven, held, c, r)
		return refuse(http.StatusUnprocessableEntity, "the proof does not show that the checkpoint extends the tree of size %d with the root %s", held.size, held.root)
	}
	return nil
}

func (w *Witness) cosign(body string, now time.Time) (string, error) {
	seconds := now.Unix()
	if seconds <= 0 {
		return "", fmt.Errorf("the clock reads %s; set it", now)
	}
	sig := ed25519.Sign(w.secret, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", seconds, body))
	return w.key.Line(append(binary.BigEndian.AppendUint64(nil, uint64(seconds)), sig...)), nil
}
