package wire

import (
	"encoding/base64"
	"errors"
	"fmt"
)

// The kinds of "x_evidence".
const (
	// EvidenceFork is two extensions with no entries, one start and different
	// roots. It needs nothing else to be checked.
	EvidenceFork = "fork"
	// EvidenceAudit is one extension whose entries fail the audit when they
	// follow the accused log's first Start entries.
	EvidenceAudit = "audit"
)

// Evidence is the content of an "x_evidence" entry.
type Evidence struct {
	Key        string // of the accused log
	Kind       string
	Reason     string
	Extensions []Exhibit
}

// An Exhibit is a range of the accused log, tied to a head that it signed. Root
// is that of the tree that ends with Entries, and Proof leads from it to Head.
type Exhibit struct {
	Head       Head
	Checkpoint string
	Start      uint64
	Entries    []RawEntry
	Root       string
	Proof      []string
}

// RawEntry is bytes, since the fault may be that they are not canonical JSON.
type RawEntry struct{ Leaf, Signed []byte }

var base64Text = Value("standard, padded base64", func(s string) bool {
	_, ok := canonicalBase64(s)
	return ok
})

var evidenceMembers = Members{
	"log": ID("log"), "key": KeyText, "kind": Enum(EvidenceFork, EvidenceAudit), "reason": Text(1000),
	"extensions": Array(Closed(Members{
		"tree_head": HeadSchema, "checkpoint?": Text(MaxCheckpoint), "start": Uint, "root": HashText, "proof": Array(HashText, 0, 128),
		"entries": Array(Closed(Members{"leaf": base64Text, "signed": base64Text}), 0, 256),
	}), 1, 2),
}

// Entry returns the evidence as an entry.
func (e Evidence) Entry() Object {
	var extensions []any
	for _, x := range e.Extensions {
		entries := []any{}
		for _, entry := range x.Entries {
			entries = append(entries, Object{"leaf": base64.StdEncoding.EncodeToString(entry.Leaf), "signed": base64.StdEncoding.EncodeToString(entry.Signed)})
		}
		o := Object{"tree_head": x.Head.Object(), "start": float64(x.Start), "entries": entries, "root": x.Root, "proof": Strings(x.Proof)}
		if x.Checkpoint != "" {
			o["checkpoint"] = x.Checkpoint
		}
		extensions = append(extensions, o)
	}
	return Object{
		"type": "x_evidence", "log": LogID(e.Key), "key": e.Key, "kind": e.Kind,
		"reason": fmt.Sprintf("%.1000s", Printable(e.Reason)), "extensions": extensions,
	}
}

// ParseEvidence reads an "x_evidence" entry that fits its schema.
func ParseEvidence(entry Object) Evidence {
	e := Evidence{Key: entry.Str("key"), Kind: entry.Str("kind"), Reason: entry.Str("reason")}
	for _, item := range entry.List("extensions") {
		o, _ := item.(Object)
		x := Exhibit{Checkpoint: o.Str("checkpoint"), Start: o.Uint("start"), Root: o.Str("root"), Proof: o.Strs("proof")}
		x.Head, _ = ParseHead(o["tree_head"])
		for _, item := range o.List("entries") {
			texts, _ := item.(Object)
			leaf, _ := canonicalBase64(texts.Str("leaf"))
			signed, _ := canonicalBase64(texts.Str("signed"))
			x.Entries = append(x.Entries, RawEntry{leaf, signed})
		}
		e.Extensions = append(e.Extensions, x)
	}
	return e
}

// Verify checks all that needs no copy of the accused log, which for a fork is
// everything.
func (e Evidence) Verify(v *Verifier) error {
	for _, x := range e.Extensions {
		if err := x.Head.Verify(v, e.Key); err != nil {
			return err
		}
		if !VerifyConsistency(x.Start+uint64(len(x.Entries)), x.Head.Size, x.Root, x.Head.Root, x.Proof) {
			return errors.New("a proof does not lead to its head")
		}
	}
	switch x := e.Extensions; {
	case e.Kind == EvidenceAudit && (len(x) != 1 || len(x[0].Entries) == 0):
		return errors.New("it does not have one extension, with entries")
	case e.Kind == EvidenceFork && (len(x) != 2 || len(x[0].Entries)+len(x[1].Entries) > 0 || x[0].Start != x[1].Start || x[0].Root == x[1].Root):
		return errors.New("it does not show two roots for one size")
	}
	return nil
}
