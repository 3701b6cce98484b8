package wire

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"

	"github.com/cloudflare/circl/sign/mldsa/mldsa44"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hdevalence/ed25519consensus"
)

const (
	cachedKeys       = 1024 // an unpacked key takes 22 KB
	cachedSignatures = 16384
)

// A Verifier checks hybrid signatures and remembers the recent good ones. That
// lets a node verify on every core before an append, and have the audit, which
// runs serially, repeat the check for the price of a hash.
//
// It is safe for concurrent use. A nil Verifier works and remembers nothing.
type Verifier struct {
	keys *lru.Cache[string, *publicKey]
	good *lru.Cache[[sha256.Size]byte, struct{}]
}

// NewVerifier returns a Verifier with empty caches.
func NewVerifier() *Verifier { return NewVerifierSize(cachedKeys, cachedSignatures) }

// NewVerifierSize is like NewVerifier, with caches of the given positive sizes.
func NewVerifierSize(keys, signatures int) *Verifier {
	v := new(Verifier)
	v.keys, _ = lru.New[string, *publicKey](keys)
	v.good, _ = lru.New[[sha256.Size]byte, struct{}](signatures)
	return v
}

// Verify reports whether both halves of sig sign message under key. Malformed
// input does not verify. Hex of either case does: intake checks [IsSig] too.
func (v *Verifier) Verify(key string, message []byte, sig string) bool {
	if v == nil {
		return unpack(key).verify(message, sig)
	}
	public, known := v.keys.Get(key)
	var keyHash [sha256.Size]byte
	if known {
		keyHash = public.hash
	} else {
		keyHash = sha256.Sum256(bytesOf(key))
	}
	id := signatureID(keyHash, message, sig)
	if v.good.Contains(id) {
		return true
	}
	if !known {
		if public = unpack(key); public == nil {
			return false
		}
		public.hash = keyHash
		v.keys.Add(key, public)
	}
	if !public.verify(message, sig) {
		return false
	}
	v.good.Add(id, struct{}{})
	return true
}

// VerifyObject reports whether o's "sig" signs the rest of it under key.
func (v *Verifier) VerifyObject(key string, o Object) bool {
	return v.Verify(key, Payload(o), o.Str("sig"))
}

func signatureID(keyHash [sha256.Size]byte, message []byte, sig string) (id [sha256.Size]byte) {
	h := sha256.New()
	h.Write(binary.AppendUvarint(keyHash[:], uint64(len(sig))))
	h.Write(bytesOf(sig))
	h.Write(message)
	h.Sum(id[:0])
	return id
}

type publicKey struct {
	hash [sha256.Size]byte // of its text, once it is in a Verifier
	ed   ed25519.PublicKey
	ml   mldsa44.PublicKey
}

func unpack(key string) *publicKey {
	data, ok := decodeHybrid(key, publicKeySize)
	if !ok {
		return nil
	}
	public := &publicKey{ed: data[:ed25519.PublicKeySize]}
	public.ml.Unpack((*[mldsa44.PublicKeySize]byte)(data[ed25519.PublicKeySize:]))
	clearRegisters()
	return public
}

func (k *publicKey) verify(message []byte, sig string) bool {
	data, ok := decodeHybrid(sig, signatureSize)
	return k != nil && ok &&
		VerifyMLDSA(&k.ml, message, data[ed25519.SignatureSize:]) &&
		VerifyEd25519(k.ed, message, data[:ed25519.SignatureSize])
}

// VerifyMLDSA checks the other half of a signature, which has no context.
func VerifyMLDSA(key *mldsa44.PublicKey, message, sig []byte) bool {
	defer clearRegisters()
	return mldsa44.Verify(key, message, nil, sig)
}

// VerifyEd25519 follows ZIP-215, as the protocol does. The standard library
// refuses some signatures that other nodes accept.
func VerifyEd25519(key ed25519.PublicKey, message, sig []byte) bool {
	return ed25519consensus.Verify(key, message, sig)
}
