package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"sync"
	"unsafe"
)

// DigestPrefix starts every digest.
const DigestPrefix = "sha256:"

// Hash returns the lowercase hex SHA-256 of data.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// DigestBytes returns the digest of a file's bytes.
func DigestBytes(data []byte) string { return DigestPrefix + Hash(data) }

// Digest returns the digest of a value's canonical JSON.
func Digest(v any) string {
	buffer := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	return DigestBytes(appendValue((*buffer)[:0], v))
}

// scratch has room for an entry with its signatures. Anything larger outgrows it, and is not kept.
var scratch = sync.Pool{New: func() any { return new(make([]byte, 0, 16<<10)) }}

// bytesOf lends a text to a function that only reads, which spares copying a key or a signature.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// KeyDigest returns the digest of a public key as written.
func KeyDigest(key string) string { return DigestBytes(bytesOf(key)) }

// OperatorID returns the ID of the operator whose first key this is.
func OperatorID(key string) string { return "op:" + Hash(bytesOf(key)) }

// LogID returns the ID of the log with this key.
func LogID(key string) string { return "log:" + Hash(bytesOf(key)) }

// ObserverID returns the ID of the observer whose first passkey this is.
func ObserverID(passkey string) string { return "obs:" + Hash([]byte(passkey)) }

// ContentID returns the ID of a signed object, such as a pre-registration:
// prefix, a colon, and the hash of its payload.
func ContentID(prefix string, signed Object) string { return prefix + ":" + Hash(Payload(signed)) }

// IsID reports whether s is prefix, a colon and 64 lowercase hex digits.
func IsID(prefix, s string) bool {
	name, digits, _ := strings.Cut(s, ":")
	return name == prefix && IsHex(digits, 64)
}

// IsDigest reports whether s is a digest.
func IsDigest(s string) bool { return IsID("sha256", s) }

// Hex returns the digits of an ID or digest.
func Hex(id string) string { return id[strings.IndexByte(id, ':')+1:] }

// ScopeSize is the length of a [Scope].
const ScopeSize = sha256.Size

// Scope returns the bytes that stand for a well-formed ID in database keys. It is
// the whole hash: anyone can write an ID that starts like another.
func Scope(id string) string {
	raw, _ := hex.AppendDecode(make([]byte, 0, ScopeSize), bytesOf(Hex(id)))
	return string(raw)
}

var notHex = func() (table [256]byte) {
	for c := range table {
		if !strings.ContainsRune("0123456789abcdef", rune(c)) {
			table[c] = 1
		}
	}
	return table
}()

// IsHex reports whether s is exactly n lowercase hex digits.
func IsHex(s string, n int) bool {
	if len(s) != n {
		return false
	}
	var bad byte
	for i := range len(s) {
		bad |= notHex[s[i]]
	}
	return bad == 0
}
