package replay

import (
	"crypto/ed25519"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

// epoch is when a written log starts.
var epoch = time.Date(2026, 10, 1, 0, 0, 0, 0, time.UTC)

// A Writer makes the logs that no recording holds. It checks nothing, so that
// it can write faults.
type Writer struct {
	*Recording
	Key *wire.Key
}

// Write starts an empty log whose key follows from its name.
func Write(name string) *Writer {
	seed := sha256.Sum256([]byte(name))
	key, _ := wire.NewKey(slices.Concat(seed[:], seed[:])) // it has the right length
	w := &Writer{&Recording{Name: name, Log: wire.LogID(key.Public()), PublicKey: key.Public()}, key}
	_, public := w.checkpointKey()
	w.CheckpointKeys = key.Signed(wire.Object{"type": "checkpoint_keys", "log": w.Log, "origin": wire.Origin(w.Log), "keys": []any{public.String()}})
	return w
}

func (w *Writer) checkpointKey() (ed25519.PrivateKey, wire.NoteKey) {
	seed := w.Key.Derive("checkpoint")
	secret := ed25519.NewKeyFromSeed(seed[:])
	return secret, wire.NoteKey{Name: wire.Origin(w.Log), Type: wire.NoteLog, Public: secret.Public().(ed25519.PublicKey)}
}

// Time returns the stamp of a written log's entry at an index, and of its head of that size.
func Time(index uint64) string { return wire.FormatTime(epoch.Add(time.Duration(index) * time.Second)) }

// Append adds an entry, in a leaf that has these members besides, which may be nil.
func (w *Writer) Append(signed, members wire.Object) *Writer {
	index := uint64(len(w.Entries))
	leaf := wire.Object{"timestamp": Time(index), "entry": wire.Detach(signed)}
	for name, value := range members {
		leaf[name] = value
	}
	w.Entries = append(w.Entries, Entry{Index: index, Leaf: leaf, Signed: signed, LeafHash: wire.LeafHash(wire.Canonical(leaf))})
	return w
}

// Fill appends n entries of a type that no audit knows, each with the text.
func (w *Writer) Fill(n int, text string) *Writer {
	for range n {
		w.Append(wire.Object{"type": "filler", "text": text}, nil)
	}
	return w
}

// Sign adds a head and a checkpoint for the entries so far.
func (w *Writer) Sign() *Writer {
	size := uint64(len(w.Entries))
	head := w.SignHead(size, w.Root(size), Time(size))
	w.Heads, w.Checkpoints = append(w.Heads, head), append(w.Checkpoints, Checkpoint{size, w.SignCheckpoint(size, head.Root)})
	return w
}

// SignHead signs any head, true or not.
func (w *Writer) SignHead(size uint64, root, timestamp string) wire.Head {
	head := wire.Head{Type: "tree_head", Log: w.Log, Size: size, Root: root, Timestamp: timestamp}
	head.Sig = w.Key.Sign(wire.Payload(head.Object()))
	return head
}

// SignCheckpoint signs any checkpoint, true or not.
func (w *Writer) SignCheckpoint(size uint64, root string) string {
	secret, public := w.checkpointKey()
	body := wire.Checkpoint{Origin: public.Name, Size: size, Root: root}.Body()
	return body + "\n" + public.Line(ed25519.Sign(secret, []byte(body)))
}
