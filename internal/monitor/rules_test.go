package monitor

import (
	"crypto/ed25519"
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/replay"
	"github.com/sjnode/sjnode/internal/wire"
)

// written is a log with heads of sizes 3 and 6. Its history follows from text.
func written(text string) *replay.Writer {
	return replay.Write("a").Fill(3, text).Sign().Fill(3, text).Sign()
}

// answer makes a server give one body for a path.
func answer(s *replay.Server, path, body string) {
	s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == path {
			_, _ = io.WriteString(w, body)
		}
		return r.URL.Path == path
	})
}

func TestHeadRules(t *testing.T) {
	restamp := func(w *replay.Writer, size, at uint64) {
		w.Heads = []wire.Head{w.SignHead(size, w.Root(size), replay.Time(at))}
	}
	for name, tc := range map[string]struct {
		change func(*replay.Writer)
		want   string
	}{
		"1: another ID":        {func(w *replay.Writer) { w.Log = replay.Write("b").Log }, "log_id"},
		"2: another log":       {func(w *replay.Writer) { *w = *replay.Write("b").Fill(4, "x").Sign() }, "log_changed"},
		"3: empty":             {func(w *replay.Writer) { w.Heads = nil }, "shrank"},
		"4: a changed head":    {func(w *replay.Writer) { w.Heads[1].Timestamp = replay.Time(9) }, "head"},
		"4: another's head":    {func(w *replay.Writer) { w.Heads = replay.Write("b").Fill(6, "x").Sign().Heads }, "head"},
		"5: smaller":           {func(w *replay.Writer) { restamp(w, 2, 2) }, "shrank"},
		"6: two roots":         {func(w *replay.Writer) { *w = *replay.Write("a").Fill(3, "y").Sign() }, "fork"},
		"7: larger, earlier":   {func(w *replay.Writer) { restamp(w, 6, 2) }, "timestamp"},
		"7: equal, earlier":    {func(w *replay.Writer) { restamp(w, 3, 2) }, "timestamp"},
		"8: another history":   {func(w *replay.Writer) { *w = *written("y") }, "consistency"},
		"9: a wrong leaf hash": {func(w *replay.Writer) { w.Entries[4].LeafHash = wire.EmptyRoot }, "leaf@4"},
		"46: other leaves":     {func(w *replay.Writer) { w.Entries[4] = written("y").Entries[4]; w.Proofs = proofs(written("x")) }, "root"},
		"47: a leaf after its head": {func(w *replay.Writer) {
			w.Append(wire.Object{"type": "x_later"}, wire.Object{"timestamp": replay.Time(8)}).Sign()
		}, "timestamp"},
	} {
		t.Run(name, func(t *testing.T) {
			w, store := written("x"), newStore(t)
			s := w.Serve(t)
			s.SetSize(3)
			expect(t, check(t, s, store, Options{}).Outcome)
			tc.change(w)
			s.Show(w.Recording)
			expect(t, check(t, s, store, Options{Trusted: []string{replay.Write("b").PublicKey}}).Outcome, tc.want)
			if state := readState(t, store); state.Head.Size != 3 || state.Audit.Size != 3 {
				t.Error("the state moved")
			}
		})
	}
}

func proofs(w *replay.Writer) []replay.Proof {
	return []replay.Proof{{First: 3, Second: 6, Proof: w.Consistency(3, 6)}}
}

func TestAPartialRunProvesItsPrefix(t *testing.T) {
	w := written("x")
	w.Entries[1] = written("y").Entries[1]
	expect(t, check(t, w.Serve(t), newStore(t), Options{MaxEntries: new(uint64(2))}).Outcome, "root")
}

func TestPinning(t *testing.T) {
	for _, store := range []Store{newStore(t), {Dir: t.TempDir()}} {
		s := written("x").Serve(t)
		expect(t, check(t, s, store, Options{}).Outcome)
		s.Show(replay.Write("b").Fill(1, "x").Sign().Recording)
		expect(t, check(t, s, store, Options{}).Outcome, "log_changed")
		expect(t, Check(t.Context(), dial(s.URL), store, true, Options{}).Outcome)
		expect(t, check(t, s, store, Options{}).Outcome)
		s.After()
		expect(t, check(t, s, store, Options{}).Outcome, "log_changed")
	}
}

func TestAnAddressMayTrail(t *testing.T) {
	ahead, behind, forked, store := written("x").Serve(t), written("x").Serve(t), written("y").Serve(t), newStore(t)
	behind.SetSize(3)
	forked.SetSize(3)
	expect(t, check(t, ahead, store, Options{MaxEntries: new(uint64(1))}).Outcome)
	r := check(t, behind, store, Options{})
	if expect(t, r.Outcome); !r.Trailing || r.Size != 1 || readState(t, store).Head.Size != 6 {
		t.Errorf("got %+v", r)
	}
	expect(t, check(t, forked, store, Options{}).Outcome, "consistency")
	ahead.SetSize(3)
	if r := check(t, behind, store, Options{}); r.Result != Failed {
		t.Errorf("with no proof to be had, the result is %s", r.Result)
	}
}

type witness struct {
	Witness
	secret ed25519.PrivateKey
}

func newWitness() witness {
	secret := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	return witness{Witness{Key: wire.NoteKey{Name: "w.example", Type: wire.NoteWitness, Public: secret.Public().(ed25519.PublicKey)}}, secret}
}

// line returns the witness's cosignature of a checkpoint.
func (w witness) line(text string) string {
	sig := ed25519.Sign(w.secret, []byte(must(wire.ParseCheckpoint(text)).CosignedBody(77)))
	return w.Key.Line(append(binary.BigEndian.AppendUint64(nil, 77), sig...))
}

func TestCheckpointRules(t *testing.T) {
	cosigner, fork, other := newWitness(), written("y"), replay.Write("b").Fill(6, "x").Sign()
	small, large := written("x").Checkpoints[0].Text, written("x").Checkpoints[1].Text
	for name, tc := range map[string]struct {
		change func(*replay.Writer)
		want   []string
	}{
		"48: no keys":        {func(w *replay.Writer) { w.CheckpointKeys, w.Checkpoints = nil, nil }, nil},
		"49: another's keys": {func(w *replay.Writer) { w.CheckpointKeys = other.CheckpointKeys }, []string{"checkpoint"}},
		"49: a witness's key": {func(w *replay.Writer) {
			w.CheckpointKeys = w.Key.Signed(w.CheckpointKeys.With("keys", []any{cosigner.Key.String()}))
		}, []string{"checkpoint"}},
		"50: none":            {func(w *replay.Writer) { w.Checkpoints = nil }, []string{"checkpoint"}},
		"50: another size":    {func(w *replay.Writer) { w.Checkpoints[1].Text = small }, []string{"checkpoint"}},
		"50: another root":    {func(w *replay.Writer) { w.Checkpoints = fork.Checkpoints }, []string{"checkpoint"}},
		"50: another origin":  {func(w *replay.Writer) { w.Checkpoints = other.Checkpoints }, []string{"checkpoint"}},
		"51: cosigned":        {func(w *replay.Writer) { w.Checkpoint = small + cosigner.line(small) }, nil},
		"51: no note":         {func(w *replay.Writer) { w.Checkpoint = "text" }, []string{"checkpoint"}},
		"51: only cosigned":   {func(w *replay.Writer) { w.Checkpoint = small[:strings.Index(small, "—")] + cosigner.line(small) }, []string{"checkpoint"}},
		"51: a bad line":      {func(w *replay.Writer) { w.Checkpoint = small + cosigner.line(large) }, []string{"checkpoint"}},
		"51: a repeated line": {func(w *replay.Writer) { w.Checkpoint = small + cosigner.line(small) + cosigner.line(small) }, []string{"checkpoint"}},
		"51: a fork":          {func(w *replay.Writer) { w.Checkpoint = fork.Checkpoints[1].Text }, []string{"fork"}},
		"51: another history": {func(w *replay.Writer) { w.Checkpoint = fork.Checkpoints[0].Text }, []string{"consistency"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := written("x")
			tc.change(w)
			expect(t, check(t, w.Serve(t), newStore(t), Options{Witnesses: []Witness{cosigner.Witness}}).Outcome, tc.want...)
		})
	}
	w := written("x")
	s := w.Serve(t)
	described := wire.Object{"log": w.Log, "public_key": w.PublicKey, "tree_head": w.Heads[0].Object(), "checkpoint_keys": nil}
	answer(s, "/api/v1/log", string(wire.Canonical(described)))
	expect(t, check(t, s, newStore(t), Options{}).Outcome, "checkpoint")
	// The log grew during the run, so its default checkpoint is larger than the head.
	answer(s, "/api/v1/log", string(wire.Canonical(described.With("checkpoint_keys", w.CheckpointKeys))))
	expect(t, check(t, s, newStore(t), Options{}).Outcome)
}

func TestRule52(t *testing.T) {
	w, fork, cosigner := written("x"), written("y"), newWitness()
	cosigned := func(text string) string { return text + cosigner.line(text) }
	w.CheckpointKeys = nil // the rule needs none
	s := w.Serve(t)
	for _, tc := range []struct {
		text     string
		want     []string
		cosigned int
	}{
		{cosigned(w.Checkpoints[0].Text), nil, 1},
		{cosigned(fork.Checkpoints[1].Text), []string{"fork"}, 0},
		{cosigned(fork.Checkpoints[0].Text), []string{"consistency"}, 0},
		{fork.Checkpoints[1].Text, nil, 0},
		{cosigned(replay.Write("b").Fill(6, "y").Sign().Checkpoints[0].Text), nil, 0},
		{"", nil, 0},
	} {
		mux := http.NewServeMux()
		mux.HandleFunc("/w/"+wire.Hash([]byte(wire.Origin(w.Log)))+"/checkpoint", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, tc.text) })
		server := httptest.NewServer(mux)
		r := check(t, s, newStore(t), Options{Witnesses: []Witness{must(ParseWitness(cosigner.Key.String() + " " + server.URL + "/w"))}})
		server.Close()
		if expect(t, r.Outcome, tc.want...); len(r.Cosigned) != tc.cosigned {
			t.Errorf("cosigned: %v", r.Cosigned)
		} else if tc.want == nil && tc.cosigned == 0 {
			expectNote(t, r.Outcome, "gave no checkpoint")
		}
	}
}
