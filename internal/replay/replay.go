// Package replay gives tests the logs that the reference implementation
// recorded, and serves them on loopback as a node would. It shares no code with
// the node's own read API, so that each can check the other.
package replay

import (
	"encoding/hex"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/vectors"
	"github.com/sjnode/sjnode/internal/wire"
)

// A Recording is a log and the reference monitor's verdict on it. A test may
// change its own copy before it serves it.
type Recording struct {
	Name           string
	Log, PublicKey string      `json:"-"`
	CheckpointKeys wire.Object `json:"-"` // nil serves none
	Entries        []Entry
	Heads          []wire.Head `json:"tree_heads"` // ascending

	Checkpoint  string // the default one at the last head
	Checkpoints []Checkpoint
	Proofs      []Proof `json:"consistency_proofs"`

	Files     []Listing
	Withdrawn []struct {
		At      uint64 `json:"withdrawn_at"`
		Listing Listing
	} `json:"withdrawn_files"`
	Blobs map[string][]byte
	// Copies are those of each entry's receipt.
	Copies map[uint64][]Copy `json:"-"`

	// Before is the same node at an earlier visit, if the fault needs two.
	Before  *Recording
	Monitor struct {
		Trusted   []string `json:"trusted_log_keys"`
		Witnesses []string
	}
	Expect               Expect
	ProblemsWithoutTrust []Problem `json:"problems_without_trust"`
	Comparisons          []Comparison
	CopyOf               struct {
		Indexes []struct{ First, Second uint64 }
	} `json:"copy_of"`
	Secrets []Secret `json:"-"`
}

// Entry is one entry of a recording.
type Entry struct {
	Index        uint64
	Leaf, Signed wire.Object
	LeafHash     string
	Note         string // what it exercises
}

// UnmarshalJSON reads the leaf and the entry as the protocol's values.
func (e *Entry) UnmarshalJSON(data []byte) error {
	o, err := wire.ParseObject(data)
	*e = Entry{o.Uint("index"), o.Obj("leaf"), o.Obj("signed"), o.Str("leaf_hash"), o.Str("note")}
	return err
}

// Checkpoint is the checkpoint of one head.
type Checkpoint struct {
	Size uint64
	Text string
}

// Proof is a recorded consistency proof.
type Proof struct {
	First, Second uint64
	Proof         []string
}

// Listing is an item of the file list.
type Listing struct {
	Index   uint64            `json:"index"`
	Bundle  string            `json:"bundle,omitempty"`
	Files   map[string]string `json:"files,omitzero"`
	Digests []string          `json:"digests,omitzero"`
}

// Copy says where another log holds an entry.
type Copy struct {
	Log   string `json:"log"`
	Index uint64 `json:"index"`
}

// Problem is a broken rule. Index is nil if no entry is to blame.
type Problem struct {
	Check string
	Index *uint64
}

// Expect is the reference monitor's verdict. Only a log that passes has more
// than OK and Problems.
type Expect struct {
	OK                   bool
	Problems             []Problem
	Size                 uint64
	Types                map[string]int
	OpenCommitments      []uint64 `json:"open_commitments"`
	Withdrawn, Retracted []string
	Operators            map[string]Operator
	Cosigned             []struct {
		Witness         string
		Size, Timestamp uint64
	}
}

// Operator is what a log holds of an operator.
type Operator struct {
	Keys       []OperatorKey
	Identities []Identity
}

// OperatorKey is one of an operator's keys.
type OperatorKey struct {
	Index     uint64
	KeyDigest string `json:"key_digest"`
}

// Identity is one of an operator's identities.
type Identity struct {
	Index              uint64
	Kind, Organization string
}

// Comparison is the reference's comparison of two logs at one time.
type Comparison struct {
	Now             string
	Matched         int
	WaitingOnFirst  int      `json:"waiting_on_first"`
	WaitingOnSecond int      `json:"waiting_on_second"`
	NotOnSecond     []uint64 `json:"not_on_second"`
	NotOnFirst      []uint64 `json:"not_on_first"`
	CopiesDiffer    []uint64 `json:"copies_differ"`
	FalseCopy       []uint64 `json:"false_copy"`
}

// Secret is a published test key.
type Secret struct{ Label, Kind, ID, Secret string }

// UnmarshalJSON flattens the members that the file nests.
func (r *Recording) UnmarshalJSON(data []byte) error {
	type plain Recording
	file := struct {
		*plain
		Described json.RawMessage         `json:"log"`
		Test      struct{ Keys []Secret } `json:"test_secrets"`
		Receipts  []struct {
			Index  uint64
			Copies []Copy
		}
	}{plain: (*plain)(r)}
	if err := json.Unmarshal(data, &file); err != nil {
		return err
	}
	r.Secrets, r.Copies = file.Test.Keys, map[uint64][]Copy{}
	for _, receipt := range file.Receipts {
		r.Copies[receipt.Index] = receipt.Copies
	}
	log, err := wire.ParseObject(file.Described)
	r.Log, r.PublicKey, r.CheckpointKeys = log.Str("log"), log.Str("public_key"), log.Obj("checkpoint_keys")
	return err
}

// Names returns the names of all the recordings.
func Names(t testing.TB) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(vectors.Path(t, "ledgers"), "*.json"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no recordings: %v", err)
	}
	for i, path := range paths {
		paths[i] = strings.TrimSuffix(filepath.Base(path), ".json")
	}
	return paths
}

// Load reads a recording, such as "honest".
func Load(t testing.TB, name string) *Recording {
	t.Helper()
	r := new(Recording)
	vectors.Load(t, "ledgers/"+name+".json", r)
	return r
}

// Secret returns the bytes of the secret with a label, such as "log/checkpoint".
func (r *Recording) Secret(t testing.TB, label string) []byte {
	t.Helper()
	i := slices.IndexFunc(r.Secrets, func(s Secret) bool { return s.Label == label })
	if i < 0 {
		t.Fatalf("%s has no secret %q", r.Name, label)
	}
	secret, err := hex.DecodeString(r.Secrets[i].Secret)
	if err != nil {
		t.Fatal(err)
	}
	return secret
}

// Key returns the hybrid key with a label, such as "log" or "alice/2".
func (r *Recording) Key(t testing.TB, label string) *wire.Key {
	t.Helper()
	key, err := wire.NewKey(r.Secret(t, label))
	if err != nil {
		t.Fatal(err)
	}
	return key
}
