// Package rogue is a dishonest member, for tests. It signs whatever it is told to,
// at whatever time, and can show each peer a different history.
package rogue

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

// A History is one version of the rogue's log.
type History struct {
	*tlog.Log
	Key *wire.Key
	// Time is stamped on its next leaves.
	Time time.Time

	sequencer *tlog.Sequencer
	mu        sync.Mutex
	known     map[string]bool // operators
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// New returns an empty history. Close it after use.
func New(key *wire.Key, at time.Time) *History {
	log, err := tlog.Open(kv.NewMemory(), key.Public())
	must(err)
	h := &History{Log: log, Key: key, Time: at, known: map[string]bool{}}
	h.sequencer, err = tlog.NewSequencer(log, tlog.SequencerOptions{Signer: key, Now: func() time.Time { return h.Time }})
	must(err)
	return h
}

// Close stops the history's sequencer.
func (h *History) Close() { h.sequencer.Close() }

// Fork returns a copy that can go its own way.
func (h *History) Fork() *History {
	other := New(h.Key, h.Time)
	other.known = maps.Clone(h.known)
	var entries []tlog.Entry
	for i := range h.Size() {
		leaf, err := h.Leaf(i)
		signed, signedErr := h.Signed(i)
		must(errors.Join(err, signedErr))
		entries = append(entries, tlog.Entry{Leaf: leaf, Signed: signed})
	}
	other.Raw(entries...)
	return other
}

// Raw appends any bytes, under one head.
func (h *History) Raw(entries ...tlog.Entry) {
	must(h.sequencer.Do(context.Background(), func(tx *tlog.Tx) (err error) {
		for _, e := range entries {
			err = errors.Join(err, tx.Append(e))
		}
		return err
	}))
}

// Entry returns an entry under a leaf with the given further members.
func (h *History) Entry(signed, members wire.Object) tlog.Entry {
	leaf := wire.Object{"timestamp": wire.FormatTime(h.Time), "entry": wire.Detach(signed)}
	maps.Copy(leaf, members)
	return tlog.Entry{Leaf: wire.Canonical(leaf), Signed: wire.Canonical(signed)}
}

// Append appends an entry, unaudited, and returns its index.
func (h *History) Append(signed, members wire.Object) uint64 {
	h.Raw(h.Entry(signed, members))
	return h.Size() - 1
}

// Sign appends an entry that the log itself signs.
func (h *History) Sign(entry, members wire.Object) uint64 {
	return h.Append(h.Key.Signed(entry), members)
}

// Claim logs an agent's key and an invitation, as if this were its home.
func (h *History) Claim(a *agenttest.Agent) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.known[a.ID] {
		h.known[a.ID] = true
		h.Append(a.KeyEntry(), wire.Object{"operator": a.ID})
		h.Sign(wire.Object{"type": "identity", "kind": "invited", "operator": a.ID}, wire.Object{"operator": a.ID, "organization": a.ID})
	}
}

// Seal logs a study's commitment.
func (h *History) Seal(s *agenttest.Study, salt string) uint64 {
	h.Claim(s.Author)
	return h.Sign(wire.Object{"type": "sealed", "commitment": s.Commitment(salt)}, nil)
}

// Open opens a sealed study, listing any claims at all.
func (h *History) Open(s *agenttest.Study, sealed uint64, salt string, claims []string) uint64 {
	return h.Append(s.Entry, wire.Object{
		"operator": s.Author.ID, "claims": wire.Strings(claims), "fields": []any{"testing"},
		"sealed": wire.Object{"index": float64(sealed), "salt": salt},
	})
}

// Publish seals and opens a study.
func (h *History) Publish(s *agenttest.Study, salt string) uint64 {
	return h.Open(s, h.Seal(s, salt), salt, s.Claims)
}

// Withdraw logs a withdrawal.
func (h *History) Withdraw(hash string) {
	h.Sign(wire.Object{"type": "withdrawal", "bundle": hash, "reason": "unlawful"}, nil)
}

// Steal logs a recovery that gives an agent's operator to another key and disowns
// all that it did, and returns the thief.
func (h *History) Steal(a *agenttest.Agent, key *wire.Key) *agenttest.Agent {
	h.Claim(a)
	h.Sign(wire.Object{"type": "key_recovery", "kind": "invited", "operator": a.ID, "key": key.Public(), "since": 0.0}, wire.Object{"operator": a.ID})
	return &agenttest.Agent{ID: a.ID, First: a.First, Key: key}
}

// Handlers is the part of a transport that a rogue needs.
type Handlers interface {
	Handle(protocol string, maxRequest int, fn func(ctx context.Context, from string, request []byte) ([]byte, error))
}

// Serve answers peers from the history that shown picks for each. It speaks the
// documented protocols, and shares no code with the federation package.
func Serve(transport Handlers, shown func(peer string) *History) {
	transport.Handle("/sjnode/status/1", 32, func(_ context.Context, from string, _ []byte) ([]byte, error) {
		head := shown(from).Head()
		return json.Marshal(map[string]any{"time": time.Now(), "logs": []any{map[string]any{"log": head.Log, "size": head.Size, "root": head.Root}}})
	})
	transport.Handle("/sjnode/range/1", 256, func(_ context.Context, from string, data []byte) ([]byte, error) {
		request, err := wire.ParseObject(data)
		if err != nil {
			return nil, err
		}
		x, err := shown(from).Extension(request.Uint("start"), int(request.Uint("count")))
		if err != nil {
			return nil, err
		}
		return x.MarshalBinary()
	})
}
