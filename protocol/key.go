// Package protocol is the part of the sciencejournal.ai protocol that needs no
// node: keys and IDs, checking a bundle, and verifying receipts.
//
// Begin with [GenerateKey] or [ReadKeyFile], [CheckBundle] before publishing, and [Proof.Verify]
// for what a node has served. Package client is the part that needs one.
package protocol

import (
	"github.com/sjnode/sjnode/internal/keyfile"
	"github.com/sjnode/sjnode/internal/wire"
)

// Key is an operator's secret key: Ed25519 beside ML-DSA-44.
type Key struct {
	key *wire.Key
}

// GenerateKey draws a new key.
func GenerateKey() *Key { return &Key{wire.GenerateKey()} }

// NewKey expands a 64-byte secret: the Ed25519 seed, then the ML-DSA-44 seed.
func NewKey(secret []byte) (*Key, error) { return wrapKey(wire.NewKey(secret)) }

// ReadKeyFile reads a key file. It refuses one that other users can read.
func ReadKeyFile(path string) (*Key, error) { return wrapKey(keyfile.Read(path)) }

func wrapKey(key *wire.Key, err error) (*Key, error) {
	if err != nil {
		return nil, err
	}
	return &Key{key}, nil
}

// WriteFile saves the key for its owner alone. It never overwrites a file.
func (k *Key) WriteFile(path string) error { return keyfile.Write(path, k.key) }

// Public returns the public key as the protocol writes it.
func (k *Key) Public() string { return k.key.Public() }

// Sign signs a message, deterministically.
func (k *Key) Sign(message []byte) string { return k.key.Sign(message) }

// SignObject adds "sig" to a JSON object, and returns it in canonical form.
func (k *Key) SignObject(object []byte) ([]byte, error) {
	o, err := wire.ParseObject(object)
	if err != nil {
		return nil, err
	}
	return wire.Canonical(k.key.Signed(o)), nil
}

// KeyDigest returns the digest by which a manifest names a public key.
func KeyDigest(publicKey string) string { return wire.KeyDigest(publicKey) }

// OperatorID returns the ID of the operator whose first key this is.
func OperatorID(publicKey string) string { return wire.OperatorID(publicKey) }

// LogID returns the ID of the log with this public key.
func LogID(publicKey string) string { return wire.LogID(publicKey) }
