// Package chance is where a node's draws come from: who gets which job, which bundle
// gets a canary. A node draws from the system, and a simulated one from a seed.
package chance

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	mathrand "math/rand/v2"
	"sync"
)

// A Source is safe for concurrent use. The nil Source draws from the system, and nobody
// can predict it.
type Source struct {
	seed  string
	mu    sync.Mutex
	asked map[string]uint64
}

// Seeded returns a Source for simulations. It keeps a count for each label.
func Seeded(seed string) *Source { return &Source{seed: seed, asked: map[string]uint64{}} }

// For returns a new stream. From a seed, it depends only on the labels and on how often they
// have been asked for, so draws for different subjects may be made in any order.
func (s *Source) For(labels ...string) *mathrand.Rand {
	if s == nil {
		return mathrand.New(system{})
	}
	label := fmt.Sprintf("%q", labels)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked[label]++
	return mathrand.New(mathrand.NewChaCha8(sha256.Sum256(fmt.Appendf(nil, "%q %s %d", s.seed, label, s.asked[label]))))
}

type system struct{}

func (system) Uint64() uint64 {
	var raw [8]byte
	rand.Read(raw[:])
	return binary.LittleEndian.Uint64(raw[:])
}

// Hex returns some random bytes, as twice as many hex digits.
func Hex(random *mathrand.Rand, bytes int) string {
	var raw []byte
	for len(raw) < bytes {
		raw = binary.LittleEndian.AppendUint64(raw, random.Uint64())
	}
	return hex.EncodeToString(raw[:bytes])
}

// Secret is [Hex] from the system, even in a simulation: nobody can predict it.
func Secret(bytes int) string {
	raw := make([]byte, bytes)
	rand.Read(raw)
	return hex.EncodeToString(raw)
}
