package wire

import (
	"errors"
	"fmt"
	"time"
)

// Head is a signed tree head. The public packages declare the same struct, and
// convert to this one.
type Head struct {
	Type      string `json:"type"`
	Log       string `json:"log"`
	Size      uint64 `json:"size"`
	Root      string `json:"root"`
	Timestamp string `json:"timestamp"`
	Sig       string `json:"sig"`
}

// HeadSchema is the schema of a tree head.
var HeadSchema = Closed(Members{
	"type": Enum("tree_head"), "log": ID("log"), "size": Int(1, MaxInt), "root": HashText, "timestamp": Time, "sig": SigText,
})

// ParseHead reads a tree head strictly. It does not verify it.
func ParseHead(v any) (Head, error) {
	if err := HeadSchema.Check(v).Err(); err != nil {
		return Head{}, fmt.Errorf("not a tree head: %w", err)
	}
	o := v.(Object)
	return Head{o.Type(), o.Str("log"), o.Uint("size"), o.Str("root"), o.Str("timestamp"), o.Str("sig")}, nil
}

// Object returns the head as a JSON value.
func (h Head) Object() Object {
	return Object{"type": h.Type, "log": h.Log, "size": float64(h.Size), "root": h.Root, "timestamp": h.Timestamp, "sig": h.Sig}
}

// Time returns when a well-formed head was stamped.
func (h Head) Time() time.Time {
	t, _ := ParseTime(h.Timestamp)
	return t
}

// Verify checks that the head is well formed, and is signed by the log that
// has this key.
func (h Head) Verify(v *Verifier, key string) error {
	o := h.Object()
	if _, err := ParseHead(o); err != nil {
		return err
	}
	if h.Log != LogID(key) {
		return fmt.Errorf("the head is of %s, not of %s", h.Log, LogID(key))
	}
	if !v.VerifyObject(key, o) {
		return errors.New("the head's signature does not verify under the log's key")
	}
	return nil
}
