package wire

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/mod/sumdb/note"
)

// Types of note keys.
const (
	NoteLog     = 0x01 // Ed25519 over the body
	NoteWitness = 0x04 // a time, then Ed25519 over the time and the body
)

const (
	maxNoteLines = 64
	// MaxCheckpoint bounds a note: its most lines, each with an ML-DSA signature.
	MaxCheckpoint = 256 << 10
)

// Origin returns a log's name in its checkpoints, whoever hosts it.
func Origin(logID string) string { return "sciencejournal.ai/log/" + Hex(logID) }

// NoteKey is a C2SP verifier key.
type NoteKey struct {
	Name   string
	Type   byte
	Public ed25519.PublicKey
}

func (k NoteKey) id() uint32 {
	sum := sha256.Sum256(slices.Concat([]byte(k.Name), []byte{'\n', k.Type}, k.Public))
	return binary.BigEndian.Uint32(sum[:])
}

func (k NoteKey) String() string {
	return fmt.Sprintf("%s+%08x+%s", k.Name, k.id(), base64.StdEncoding.EncodeToString(append([]byte{k.Type}, k.Public...)))
}

// Line returns the key's line of a note, for a signature that it made.
func (k NoteKey) Line(sig []byte) string {
	return "— " + k.Name + " " + base64.StdEncoding.EncodeToString(append(binary.BigEndian.AppendUint32(nil, k.id()), sig...)) + "\n"
}

// ParseNoteKey reads a verifier key of the given type.
func ParseNoteKey(vkey string, keyType byte) (NoteKey, error) {
	if parts := strings.SplitN(vkey, "+", 3); len(parts) == 3 && parts[0] != "" && !strings.ContainsFunc(parts[0], unicode.IsSpace) {
		if data, ok := canonicalBase64(parts[2]); ok && len(data) == 1+ed25519.PublicKeySize {
			k := NoteKey{Name: parts[0], Type: data[0], Public: data[1:]}
			switch {
			case k.String() != vkey:
				return NoteKey{}, fmt.Errorf("the ID in the verifier key %s is not that of its name and key", Quote(vkey))
			case k.Type != keyType:
				return NoteKey{}, fmt.Errorf("the verifier key %s has type 0x%02x, not 0x%02x", Quote(vkey), k.Type, keyType)
			}
			return k, nil
		}
	}
	return NoteKey{}, fmt.Errorf("%s is not a verifier key of the form name+id+base64", Quote(vkey))
}

func canonicalBase64(s string) ([]byte, bool) {
	data, err := base64.StdEncoding.DecodeString(s)
	return data, err == nil && base64.StdEncoding.EncodeToString(data) == s
}

// Checkpoint is a C2SP checkpoint whose signatures are not yet verified.
type Checkpoint struct {
	Origin string
	Size   uint64
	Root   string // in hex, like a head's
	lines  []noteLine
}

type noteLine struct {
	name string
	id   uint32
	sig  []byte
}

// Body returns the text that is signed.
func (c Checkpoint) Body() string {
	root, _ := hex.DecodeString(c.Root)
	return fmt.Sprintf("%s\n%d\n%s\n", c.Origin, c.Size, base64.StdEncoding.EncodeToString(root))
}

// ParseCheckpoint reads a signed note that holds a checkpoint.
func ParseCheckpoint(text string) (Checkpoint, error) {
	if len(text) > MaxCheckpoint {
		return Checkpoint{}, fmt.Errorf("the checkpoint is longer than %d bytes", MaxCheckpoint)
	}
	var unverified *note.UnverifiedNoteError
	if _, err := note.Open([]byte(text), nil); !errors.As(err, &unverified) {
		return Checkpoint{}, errors.New("the checkpoint is not a signed note")
	}
	body := unverified.Note.Text
	fields := strings.Split(body, "\n")
	if len(fields) != 4 || fields[0] == "" || len(fields[0]) > 255 {
		return Checkpoint{}, errors.New("the checkpoint's body is not an origin, a size and a root")
	}
	size, _ := strconv.ParseUint(fields[1], 10, 53)
	root, _ := canonicalBase64(fields[2])
	c := Checkpoint{Origin: fields[0], Size: size, Root: hex.EncodeToString(root)}
	if len(root) != sha256.Size || c.Body() != body {
		return Checkpoint{}, errors.New("the checkpoint's size or root is malformed")
	}
	// note.Open drops repeated lines, which must fail here.
	for line := range strings.Lines(text[len(body)+1:]) {
		name, encoded, _ := strings.Cut(strings.TrimPrefix(line[:len(line)-1], "— "), " ")
		data, ok := canonicalBase64(encoded)
		if !ok || len(c.lines) == maxNoteLines {
			return Checkpoint{}, fmt.Errorf("the checkpoint has a malformed signature line, or more than %d", maxNoteLines)
		}
		c.lines = append(c.lines, noteLine{name, binary.BigEndian.Uint32(data), data[4:]})
	}
	return c, nil
}

// ErrUnsigned means that a checkpoint has no line of some key.
var ErrUnsigned = errors.New("the checkpoint is not signed")

// Verify checks the one line of a key, and returns its signature.
func (c Checkpoint) Verify(k NoteKey) ([]byte, error) {
	var found []byte
	id := k.id()
	for _, line := range c.lines {
		if line.name == k.Name && line.id == id {
			if found != nil {
				return nil, fmt.Errorf("the checkpoint has two lines of %s", k.Name)
			}
			found = line.sig
		}
	}
	if found == nil {
		return nil, fmt.Errorf("%w by %s", ErrUnsigned, k.Name)
	}
	message, sig := c.Body(), found
	if k.Type == NoteWitness {
		if len(sig) < 8 || sig[0] >= 0x80 {
			return nil, fmt.Errorf("the cosignature of %s has no valid time", k.Name)
		}
		message, sig = c.CosignedBody(binary.BigEndian.Uint64(sig)), sig[8:]
	}
	if !VerifyEd25519(k.Public, []byte(message), sig) {
		return nil, fmt.Errorf("the checkpoint's signature by %s does not verify", k.Name)
	}
	return found, nil
}

// CosignedBody returns what a witness signs at a time in Unix seconds.
func (c Checkpoint) CosignedBody(seconds uint64) string {
	return fmt.Sprintf("cosignature/v1\ntime %d\n%s", seconds, c.Body())
}

// VerifyLog checks that the checkpoint is of this log and signed by every one
// of its checkpoint keys.
func (c Checkpoint) VerifyLog(logID string, keys []NoteKey) error {
	if c.Origin != Origin(logID) {
		return fmt.Errorf("the checkpoint's origin is %s, not %s", Quote(c.Origin), Origin(logID))
	}
	for _, k := range keys {
		if _, err := c.Verify(k); err != nil {
			return err
		}
	}
	return nil
}

var checkpointKeysSchema = Closed(Members{
	"type": Enum("checkpoint_keys"), "log": ID("log"), "origin": AnyString, "keys": Array(AnyString, 1, 8), "sig": SigText,
})

// ParseCheckpointKeys verifies a "checkpoint_keys" object under a log's key,
// and returns the keys that it binds.
func ParseCheckpointKeys(v *Verifier, logKey string, value any) ([]NoteKey, error) {
	if err := checkpointKeysSchema.Check(value).Err(); err != nil {
		return nil, fmt.Errorf("checkpoint_keys is malformed: %w", err)
	}
	o, id := value.(Object), LogID(logKey)
	if o.Str("log") != id || o.Str("origin") != Origin(id) || !v.VerifyObject(logKey, o) {
		return nil, errors.New("checkpoint_keys is not this log's, or its signature does not verify")
	}
	var keys []NoteKey
	for _, vkey := range o.Strs("keys") {
		k, err := ParseNoteKey(vkey, NoteLog)
		if err != nil {
			return nil, err
		}
		if k.Name != Origin(id) {
			return nil, fmt.Errorf("the checkpoint key %s is not named as the log's origin", Quote(k.Name))
		}
		keys = append(keys, k)
	}
	return keys, nil
}
