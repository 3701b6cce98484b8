package tlog

import (
	"errors"

	"golang.org/x/crypto/cryptobyte"
)

// Limits of one extension. Its last entry may take it past the byte limit.
const (
	MaxExtensionEntries = 256
	maxExtensionBytes   = 2 << 20
	maxProof            = 128
	// MaxExtensionSize bounds an encoded extension.
	MaxExtensionSize = maxExtensionBytes + 2*MaxEntrySize + 512<<10
)

// An Extension is a range of a log's entries, with the proof that they belong
// under a signed head. Any holder of the log can make one, and needs no trust.
type Extension struct {
	Head       Head
	Checkpoint string // of Head; "" if the log has none
	// CheckpointKeys may be left out for a replica that has them.
	CheckpointKeys []byte

	Start   uint64
	Entries []Entry
	// Root is that of the tree that ends with Entries, and Proof is its
	// consistency proof with Head.
	Root  string
	Proof []string
}

// End returns the index after the extension's last entry.
func (x *Extension) End() uint64 { return x.Start + uint64(len(x.Entries)) }

// Extension returns up to count entries from start, under the log's head. With
// a count of 0 it only proves the root at start.
func (l *Log) Extension(start uint64, count int) (*Extension, error) {
	st := l.state.Load()
	if st.Head.Size == 0 || start > st.Head.Size {
		return nil, ErrRange
	}
	x := &Extension{Head: st.Head, CheckpointKeys: st.keys, Start: start}
	var err error
	for bytes := 0; x.End() < st.Head.Size && len(x.Entries) < min(count, MaxExtensionEntries) && bytes < maxExtensionBytes; {
		var e Entry
		if e.Leaf, err = l.Leaf(x.End()); err != nil {
			return nil, err
		}
		if e.Signed, err = l.Signed(x.End()); err != nil {
			return nil, err
		}
		x.Entries = append(x.Entries, e)
		bytes += len(e.Leaf) + len(e.Signed)
	}
	if x.Checkpoint, err = l.Checkpoint(st.Head.Size); err != nil {
		return nil, err
	}
	if x.Root, err = l.Root(x.End()); err != nil {
		return nil, err
	}
	x.Proof, err = l.ProveConsistency(x.End(), st.Head.Size)
	return x, err
}

// MarshalBinary encodes the extension. Leaves travel as the bytes that are
// hashed, which a JSON encoder would not promise.
func (x *Extension) MarshalBinary() ([]byte, error) {
	var b cryptobyte.Builder
	field := func(data []byte) { b.AddUint24LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes(data) }) }
	b.AddUint64(x.Head.Size)
	b.AddUint64(x.Start)
	for _, text := range x.texts() {
		field([]byte(*text))
	}
	field(x.CheckpointKeys)
	b.AddUint16(uint16(len(x.Proof)))
	for _, hash := range x.Proof {
		field([]byte(hash))
	}
	b.AddUint16(uint16(len(x.Entries)))
	for _, e := range x.Entries {
		field(e.Leaf)
		field(e.Signed)
	}
	return b.Bytes()
}

func (x *Extension) texts() []*string {
	return []*string{&x.Head.Log, &x.Head.Root, &x.Head.Timestamp, &x.Head.Sig, &x.Checkpoint, &x.Root}
}

// UnmarshalBinary decodes an extension, and verifies nothing.
func (x *Extension) UnmarshalBinary(data []byte) error {
	*x = Extension{Head: Head{Type: "tree_head"}}
	s := cryptobyte.String(data)
	ok := len(data) <= MaxExtensionSize && s.ReadUint64(&x.Head.Size) && s.ReadUint64(&x.Start)
	field := func() []byte {
		var value cryptobyte.String
		ok = ok && s.ReadUint24LengthPrefixed(&value)
		return append([]byte(nil), value...)
	}
	count := func(most uint16) (n uint16) {
		if ok = ok && s.ReadUint16(&n) && n <= most; !ok {
			return 0
		}
		return n
	}
	for _, text := range x.texts() {
		*text = string(field())
	}
	x.CheckpointKeys = field()
	for range count(maxProof) {
		x.Proof = append(x.Proof, string(field()))
	}
	for range count(MaxExtensionEntries) {
		x.Entries = append(x.Entries, Entry{Leaf: field(), Signed: field()})
	}
	if !ok || !s.Empty() {
		return errors.New("malformed extension")
	}
	return nil
}
