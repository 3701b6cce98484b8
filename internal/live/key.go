// Package live is what a testnet and its nodes share, so that the one can split the others and move
// their clocks: the key that marks such a node, the file of conditions, and the calls between them.
package live

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"

	"github.com/sjnode/sjnode/internal/wire"
)

// A testnet's node is known by its log key, the second half of whose secret is a hash of the first.
// A marker file could be copied, and one that the key signed could be made by whoever holds the key.
// But no key that was drawn at random has this form, and a log can never change keys.

const half = wire.SecretSize / 2

func secondHalf(first []byte) []byte {
	sum := sha256.Sum256(append([]byte("the log key of a testnet's node:"), first...))
	return sum[:]
}

// GenerateKey draws the log key of a testnet's node.
func GenerateKey() *wire.Key {
	first := make([]byte, half)
	rand.Read(first)
	key, err := wire.NewKey(append(first, secondHalf(first)...))
	if err != nil {
		panic(err) // it refuses only another length
	}
	return key
}

// Marks reports whether a key came from [GenerateKey].
func Marks(key *wire.Key) bool {
	secret := key.Secret()
	return bytes.Equal(secret[half:], secondHalf(secret[:half]))
}
