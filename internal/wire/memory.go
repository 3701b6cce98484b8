package wire

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"strings"
	"time"
)

const ulidDigits = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"

var crockford = base32.NewEncoding(ulidDigits)

// ULID returns a prefix, "_" and a ULID that ends with the first ten bytes of tail.
func ULID(prefix string, at time.Time, tail []byte) string {
	var raw [20]byte // 32 digits, of which the first six are 0
	binary.BigEndian.PutUint64(raw[2:], uint64(at.UnixMilli()))
	copy(raw[10:], tail)
	return prefix + "_" + crockford.EncodeToString(raw[:])[6:]
}

// IsULID reports whether s is what [ULID] gives for a prefix.
func IsULID(prefix, s string) bool {
	digits, ok := strings.CutPrefix(s, prefix+"_")
	return ok && len(digits) == 26 && digits[0] <= '7' && strings.Trim(digits, ulidDigits) == ""
}

// ULIDTime returns the time in a well-formed ID.
func ULIDTime(id string) time.Time {
	raw, _ := crockford.DecodeString("000000" + id[len(id)-26:])
	return time.UnixMilli(int64(binary.BigEndian.Uint64(raw[2:]))).UTC()
}

// MemoryID returns the one ID of the shared memory that a log can mint with a prefix at a time. Its
// last 80 bits are a hash of the three, so no member can take another's ID, even by backdating.
func MemoryID(prefix, log string, at time.Time) string {
	tail := sha256.Sum256(fmt.Appendf(nil, "%s %s %d", log, prefix, at.UnixMilli()))
	return ULID(prefix, at, tail[:])
}

// MemoryRef is an ID of the shared memory, with one of some prefixes.
func MemoryRef(prefixes ...string) Schema {
	return Value(`an ID: "`+strings.Join(prefixes, `_" or "`)+`_" and the 26 characters of a ULID`, func(s string) bool {
		for _, prefix := range prefixes {
			if IsULID(prefix, s) {
				return true
			}
		}
		return false
	})
}

// Schemas that the shared memory's requests and its entries have in common.
var (
	MemoryAction = Enum(
		"publish_revision", "reject_revision", "hold_revision", "supersede_revision", "quarantine_revision",
		"approve_annotation", "reject_annotation", "hold_annotation", "quarantine_annotation",
	)
	RubricVersion = Pattern("at most 40 lowercase letters, digits, dots and hyphens, starting with a letter or a digit", `[a-z0-9][a-z0-9.-]{0,39}`)

	memorySignature = Closed(Members{"operator": opText, "key_digest": DigestText, "sig": SigText})
)

// memoryRows are the shared memory's entries. None has any of its text.
var memoryRows = map[string]entryRow{
	// The node has a new contributor, whose name is in these words.
	"x_memory_contributor": {entry: Members{"id": MemoryRef("ctr"), "steward": Bool, "words": DigestText}},
	// The node has revoked one of its credentials, or disabled or enabled one of its contributors.
	"x_memory_access": {entry: Members{"subject": MemoryRef("cred", "ctr"), "allowed": Bool}},
	// The node has taken a revision of one of its records. The first has the time of the record's ID.
	"x_memory_revision": {entry: Members{
		"id": MemoryRef("rev"), "record": MemoryRef("rec"), "author": MemoryRef("ctr"), "base?": MemoryRef("rev"),
		"content_hash": DigestText, "text_hash": DigestText, "signature?": memorySignature,
	}},
	// One of the node's contributors has annotated a revision, on whichever log.
	"x_memory_annotation": {entry: Members{
		"id": MemoryRef("ann"), "revision": MemoryRef("rev"), "author": MemoryRef("ctr"), "supersedes?": MemoryRef("ann"),
		"content_hash": DigestText, "signature?": memorySignature,
	}},
	// One of the node's stewards has decided on a revision of this record, or an annotation of this revision.
	"x_memory_decision": {entry: Members{
		"id": MemoryRef("mod"), "action": MemoryAction, "target": MemoryRef("rev", "ann"), "under": MemoryRef("rec", "rev"), "author": MemoryRef("ctr"),
		"rubric_version?": RubricVersion, "slug_hash?": DigestText, "words": DigestText,
	}},
}
