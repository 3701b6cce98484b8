package tlog

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

// CheckpointKeys returns the JSON of the signed object that binds the log's
// checkpoint keys to it, or nil if it has none.
func (l *Log) CheckpointKeys() []byte { return l.state.Load().keys }

// Checkpoint returns the C2SP checkpoint of the given size. There is one for
// each size that [Log.Head] has had; for any other the result is "".
func (l *Log) Checkpoint(size uint64) (string, error) {
	if size > l.Size() {
		return "", nil
	}
	text, err := l.storage.Get(l.prefix + rowCheckpoint + kv.Uint(size))
	if err != nil || text == nil {
		return "", err
	}
	// Its signature is left to the reader, and to a Check.
	root, err := l.Root(size)
	if err != nil {
		return "", err
	} else if !bytes.HasPrefix(text, []byte(wire.Checkpoint{Origin: wire.Origin(l.id), Size: size, Root: root}.Body())) {
		return "", fmt.Errorf("the checkpoint of size %d of %s is not of its tree: %w", size, l.id, ErrDamaged)
	}
	return string(text), nil
}

// show makes h the head of st.
func (l *Log) show(writes *kv.Overlay, st *state, h Head, checkpoint string) {
	st.Head = h
	if checkpoint != "" {
		writes.Set(l.prefix+rowCheckpoint+kv.Uint(h.Size), []byte(checkpoint))
	}
}

// bindKeys verifies a checkpoint_keys object and puts it in st.
func (l *Log) bindKeys(st *state, text []byte) error {
	v, err := wire.Parse(text)
	if err != nil {
		return err
	}
	if st.noteKeys, err = wire.ParseCheckpointKeys(l.verifier, l.key, v); err != nil {
		return err
	}
	st.keys = wire.Canonical(v)
	return nil
}

// verifyCheckpoint checks a replica's checkpoint against its head, and returns
// it with only the log's own lines: anyone can add others.
func (l *Log) verifyCheckpoint(st *state, h Head, text string) (string, error) {
	switch {
	case st.keys == nil && text == "":
		return "", nil
	case st.keys == nil:
		return "", errors.New("the checkpoint came without the keys that sign it")
	}
	c, err := wire.ParseCheckpoint(text)
	if err != nil {
		return "", err
	}
	if c.Origin != wire.Origin(l.id) || c.Size != h.Size || c.Root != h.Root {
		return "", errors.New("the checkpoint is not of the head that it came with")
	}
	kept := c.Body() + "\n"
	for _, key := range st.noteKeys {
		sig, err := c.Verify(key)
		if err != nil {
			return "", err
		}
		kept += key.Line(sig)
	}
	return kept, nil
}

type checkpointSigner struct {
	key    wire.NoteKey
	secret ed25519.PrivateKey
}

func newCheckpointSigner(logID string, seed [32]byte) checkpointSigner {
	secret := ed25519.NewKeyFromSeed(seed[:])
	return checkpointSigner{wire.NoteKey{Name: wire.Origin(logID), Type: wire.NoteLog, Public: secret.Public().(ed25519.PublicKey)}, secret}
}

func (s checkpointSigner) sign(h Head) string {
	body := wire.Checkpoint{Origin: s.key.Name, Size: h.Size, Root: h.Root}.Body()
	return body + "\n" + s.key.Line(ed25519.Sign(s.secret, []byte(body)))
}

// binding returns the checkpoint_keys object for this key.
func (s checkpointSigner) binding(logID string, signer Signer) []byte {
	o := wire.Object{"type": "checkpoint_keys", "log": logID, "origin": s.key.Name, "keys": []any{s.key.String()}}
	return wire.Canonical(o.With("sig", signer.Sign(wire.Payload(o))))
}
