package wire

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/cloudflare/circl/sign/mldsa/mldsa44"
)

// Scheme starts every hybrid public key and signature.
const Scheme = "ed25519-ml-dsa-44:"

// Sizes in bytes. In each, the Ed25519 part comes first.
const (
	SecretSize    = ed25519.SeedSize + mldsa44.SeedSize
	publicKeySize = ed25519.PublicKeySize + mldsa44.PublicKeySize
	signatureSize = ed25519.SignatureSize + mldsa44.SignatureSize
)

// Key is the secret hybrid key of an operator or a log.
type Key struct {
	secret []byte
	ed     ed25519.PrivateKey
	ml     *mldsa44.PrivateKey
	public string
	told   *Verifier
}

// NewKey expands a secret of [SecretSize] bytes.
func NewKey(secret []byte) (*Key, error) {
	if len(secret) != SecretSize {
		return nil, fmt.Errorf("a secret key has %d bytes, not %d", SecretSize, len(secret))
	}
	k := &Key{secret: slices.Clone(secret), ed: ed25519.NewKeyFromSeed(secret[:ed25519.SeedSize])}
	var public *mldsa44.PublicKey
	public, k.ml = mldsa44.NewKeyFromSeed((*[mldsa44.SeedSize]byte)(secret[ed25519.SeedSize:]))
	clearRegisters()
	k.public = Scheme + hex.EncodeToString(k.ed[ed25519.SeedSize:]) + hex.EncodeToString(public.Bytes())
	return k, nil
}

// GenerateKey draws a new key.
func GenerateKey() *Key {
	secret := make([]byte, SecretSize)
	rand.Read(secret)
	k, _ := NewKey(secret)
	return k
}

// Secret returns the bytes that [NewKey] takes.
func (k *Key) Secret() []byte { return slices.Clone(k.secret) }

// Public returns the public key as written.
func (k *Key) Public() string { return k.public }

// Derive returns a seed for another purpose, so that one secret is all there
// is to keep.
func (k *Key) Derive(purpose string) [32]byte {
	sum := sha512.Sum512(append([]byte(purpose+":"), k.secret...))
	return [32]byte(sum[:32])
}

// Sign signs a message. It is deterministic, so a call that is repeated gives
// the same entry, the same commitment and the same receipt.
func (k *Key) Sign(message []byte) string {
	sig := make([]byte, signatureSize)
	copy(sig, ed25519.Sign(k.ed, message))
	if err := mldsa44.SignTo(k.ml, message, nil, false, sig[ed25519.SignatureSize:]); err != nil {
		panic(err) // only a long context or a failing random source, and we use neither
	}
	clearRegisters()
	text := Scheme + hex.EncodeToString(sig)
	if k.told != nil {
		k.told.good.Add(signatureID(sha256.Sum256(bytesOf(k.public)), message, text), struct{}{})
	}
	return text
}

// Telling returns the same key, whose signatures v then knows to be good without checking. It is
// for an experiment, in which one process is both the signer and everyone else.
func (k *Key) Telling(v *Verifier) *Key {
	telling := *k
	telling.told = v
	return &telling
}

// Signed returns a copy of o with its "sig".
func (k *Key) Signed(o Object) Object { return o.With("sig", k.Sign(Payload(o))) }

// Payload returns the bytes that an object's "sig" signs.
func Payload(o Object) []byte { return Canonical(o.Without("sig")) }

// IsKey reports whether s is a well-formed public key.
func IsKey(s string) bool { return isHybrid(s, publicKeySize) }

// IsSig reports whether s is a well-formed signature.
func IsSig(s string) bool { return isHybrid(s, signatureSize) }

func isHybrid(s string, size int) bool {
	digits, ok := strings.CutPrefix(s, Scheme)
	return ok && IsHex(digits, 2*size)
}

// decodeHybrid takes hex of either case, as the audit does.
func decodeHybrid(s string, size int) ([]byte, bool) {
	digits, ok := strings.CutPrefix(s, Scheme)
	if !ok || len(digits) != 2*size {
		return nil, false
	}
	data, err := hex.DecodeString(digits)
	return data, err == nil
}
