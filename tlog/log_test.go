package tlog

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/vectors"
	"github.com/sjnode/sjnode/internal/wire"
)

var testKey = wire.GenerateKey()

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func start(t *testing.T, storage Storage, config SequencerOptions) (*Log, *Sequencer) {
	t.Helper()
	if config.Signer == nil {
		config.Signer = testKey
	}
	l := must(Open(storage, config.Signer.Public()))
	s := must(NewSequencer(l, config))
	t.Cleanup(s.Close)
	return l, s
}

func appending(leaves ...string) func(*Tx) error {
	return func(tx *Tx) error {
		for _, leaf := range leaves {
			if err := tx.Append(Entry{Leaf: []byte(leaf), Signed: []byte("signed " + leaf)}); err != nil {
				return err
			}
		}
		return nil
	}
}

func add(t *testing.T, s *Sequencer, leaves ...string) {
	t.Helper()
	if err := s.Do(t.Context(), appending(leaves...)); err != nil {
		t.Fatal(err)
	}
}

func numbered(prefix string, n int) []string {
	leaves := make([]string, n)
	for i := range leaves {
		leaves[i] = fmt.Sprint(prefix, i)
	}
	return leaves
}

type proofCase struct {
	Name, Root                 string
	Index, Size, First, Second uint64
	LeafHash                   string `json:"leaf_hash"`
	FirstRoot                  string `json:"first_root"`
	SecondRoot                 string `json:"second_root"`
	Proof                      []string
}

func TestLogVectors(t *testing.T) {
	var file struct {
		EmptyRoot                     string `json:"empty_root"`
		Leaves                        []string
		Trees, Inclusion, Consistency []proofCase
		BadInclusion                  []json.RawMessage `json:"invalid_inclusion"`
		BadConsistency                []json.RawMessage `json:"invalid_consistency"`
		Examples                      []struct {
			Signed json.RawMessage `json:"signed_entry"`
			Leaf   json.RawMessage
			Hash   string `json:"leaf_hash"`
		} `json:"leaf_examples"`
	}
	vectors.Load(t, "conformance/log-vectors.json", &file)
	if len(file.Trees)*len(file.Inclusion)*len(file.Consistency)*len(file.BadInclusion)*len(file.BadConsistency)*len(file.Examples) == 0 {
		t.Fatal("a group of vectors is missing")
	}
	l, s := start(t, kv.NewMemory(), SequencerOptions{})
	for _, leaf := range file.Leaves {
		add(t, s, string(must(hex.DecodeString(leaf))))
	}
	for _, c := range append(file.Trees, proofCase{Root: file.EmptyRoot}) {
		if got := must(l.Root(c.Size)); got != c.Root {
			t.Errorf("root of %d: %s", c.Size, got)
		}
	}
	for _, c := range file.Inclusion {
		if !slices.Equal(must(l.ProveInclusion(c.Index, c.Size)), c.Proof) ||
			!wire.VerifyInclusion(c.Index, c.Size, wire.LeafHash(must(l.Leaf(c.Index))), must(l.Root(c.Size)), c.Proof) {
			t.Errorf("inclusion of %d in %d", c.Index, c.Size)
		}
	}
	for _, c := range file.Consistency {
		if !slices.Equal(must(l.ProveConsistency(c.First, c.Second)), c.Proof) ||
			!wire.VerifyConsistency(c.First, c.Second, must(l.Root(c.First)), must(l.Root(c.Second)), c.Proof) {
			t.Errorf("consistency of %d with %d", c.First, c.Second)
		}
	}
	for _, raw := range append(file.BadInclusion, file.BadConsistency...) {
		var c proofCase
		if json.Unmarshal(raw, &c) == nil && (wire.VerifyInclusion(c.Index, c.Size, c.LeafHash, c.Root, c.Proof) ||
			wire.VerifyConsistency(c.First, c.Second, c.FirstRoot, c.SecondRoot, c.Proof)) {
			t.Errorf("%s verifies", c.Name)
		}
	}
	for _, c := range file.Examples {
		leaf := must(wire.ParseObject(c.Leaf))
		if wire.LeafHash(wire.Canonical(leaf)) != c.Hash || !reflect.DeepEqual(wire.Detach(must(wire.ParseObject(c.Signed))), leaf.Obj("entry")) {
			t.Errorf("leaf %s", c.Hash)
		}
	}
}

func TestCheckpointsMatchTheReferenceLog(t *testing.T) {
	var file struct {
		Entries     []struct{ Leaf json.RawMessage }
		Heads       []Head `json:"tree_heads"`
		Checkpoints []struct{ Text string }
		Secrets     struct{ Keys []struct{ Secret string } } `json:"test_secrets"`
	}
	vectors.Load(t, "ledgers/honest.json", &file)
	key := must(wire.NewKey(must(hex.DecodeString(file.Secrets.Keys[0].Secret))))
	l, s := start(t, kv.NewMemory(), SequencerOptions{Signer: key, CheckpointSeed: [32]byte(must(hex.DecodeString(file.Secrets.Keys[1].Secret)))})
	for _, e := range file.Entries {
		add(t, s, string(wire.Canonical(must(wire.Parse(e.Leaf)))))
	}
	for i, h := range file.Heads {
		ours := must(l.Checkpoint(h.Size))
		if err := l.VerifyHead(h); err != nil || must(l.Root(h.Size)) != h.Root || ours == "" || !strings.HasPrefix(file.Checkpoints[i].Text, ours) {
			t.Errorf("size %d: %v\n%s", h.Size, err, ours)
		}
	}
}

func TestEveryProofOfSmallTrees(t *testing.T) {
	l, s := start(t, kv.NewMemory(), SequencerOptions{})
	add(t, s, numbered("leaf", 33)...)
	for size := range uint64(34) {
		root := must(l.Root(size))
		for i := range size {
			hash, proof := wire.LeafHash(must(l.Leaf(i))), must(l.ProveInclusion(i, size))
			if !wire.VerifyInclusion(i, size, hash, root, proof) || wire.VerifyInclusion(i+1, size, hash, root, proof) {
				t.Fatalf("inclusion of %d in %d", i, size)
			}
			proof = must(l.ProveConsistency(i, size))
			if !wire.VerifyConsistency(i, size, must(l.Root(i)), root, proof) || wire.VerifyConsistency(i, size, root, root, proof) {
				t.Fatalf("consistency of %d with %d", i, size)
			}
		}
	}
}

func TestCheckpointOpensWithTheStandardVerifier(t *testing.T) {
	l, s := start(t, kv.NewMemory(), SequencerOptions{})
	add(t, s, "a", "b")
	vkey := must(wire.ParseObject(l.CheckpointKeys())).Strs("keys")[0]
	text := must(l.Checkpoint(2))
	if _, err := note.Open([]byte(text), note.VerifierList(must(note.NewVerifier(vkey)))); err != nil {
		t.Error(err)
	}
	key := must(wire.ParseNoteKey(vkey, wire.NoteLog))
	line := text[strings.Index(text, "—"):]
	for name, bad := range map[string]string{
		"a repeated line": text + line,
		"a padded size":   strings.Replace(text, "\n2\n", "\n02\n", 1),
		"another size":    strings.Replace(text, "\n2\n", "\n3\n", 1),
		"an extra line":   strings.Replace(text, "\n\n", "\nmore\n\n", 1),
		"no signature":    strings.TrimSuffix(text, line),
	} {
		if c, err := wire.ParseCheckpoint(bad); err == nil && c.VerifyLog(l.ID(), []wire.NoteKey{key}) == nil {
			t.Errorf("a checkpoint with %s verifies", name)
		}
	}
}

func TestOpenRefusesADamagedRightEdge(t *testing.T) {
	for _, row := range []string{rowLeaf + kv.Uint(4), rowHash + kv.Uint(6), rowHash + kv.Uint(7)} {
		store := kv.NewMemory()
		l, s := start(t, store, SequencerOptions{})
		add(t, s, numbered("leaf", 5)...)
		if err := store.Commit(map[string][]byte{l.prefix + row: make([]byte, 32)}); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(store, testKey.Public()); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("row %q: got %v", row, err)
		}
	}
}
