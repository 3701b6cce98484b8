package monitor

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/remote"
	"github.com/sjnode/sjnode/internal/replay"
	"github.com/sjnode/sjnode/internal/wire"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func dial(url string) *remote.Client { return must(remote.New(url, remote.Options{Tries: 1})) }

func newStore(t *testing.T) Store { return Store{File: filepath.Join(t.TempDir(), "state.json")} }

func check(t *testing.T, s *replay.Server, store Store, opts Options) *Report {
	return Check(t.Context(), dial(s.URL), store, false, opts)
}

func label(check string, index *uint64) string {
	if index == nil {
		return check
	}
	return fmt.Sprintf("%s@%d", check, *index)
}

// expect checks that a run finished with exactly these problems, as "check" or "check@index".
func expect(t *testing.T, o Outcome, want ...string) {
	t.Helper()
	var got []string
	for _, p := range o.Problems {
		got = append(got, label(p.Check, p.Index))
	}
	if !slices.Equal(got, want) || o.Error != nil || (o.Result == OK) != (len(want) == 0) {
		o.Problems = slices.Clone(o.Problems)
		for i := range o.Problems {
			o.Problems[i].Evidence = nil
		}
		t.Fatalf("want %v, got %s", want, must(json.Marshal(o)))
	}
}

func expectNote(t *testing.T, o Outcome, text string) {
	t.Helper()
	if !strings.Contains(strings.Join(o.Unchecked, "\n"), text) {
		t.Errorf("no note says %q: %q", text, o.Unchecked)
	}
}

func labels(problems []replay.Problem) (out []string) {
	for _, p := range problems {
		out = append(out, label(p.Check, p.Index))
	}
	return out
}

func settings(rec *replay.Recording) Options {
	opts := Options{Trusted: rec.Monitor.Trusted}
	for _, vkey := range rec.Monitor.Witnesses {
		opts.Witnesses = append(opts.Witnesses, must(ParseWitness(vkey)))
	}
	return opts
}

func readState(t *testing.T, store Store) (file stateFile) {
	t.Helper()
	if err := ReadJSON(store.File, &file); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestRecordings(t *testing.T) {
	for _, name := range replay.Names(t) {
		t.Run(name, func(t *testing.T) {
			rec := replay.Load(t, name)
			s, store := rec.Serve(t), newStore(t)
			if rec.Before != nil {
				s.Before()
				expect(t, check(t, s, store, settings(rec)).Outcome)
				s.After()
			}
			before, _ := os.ReadFile(store.File)
			r := check(t, s, store, settings(rec))
			expect(t, r.Outcome, labels(rec.Expect.Problems)...)
			if rec.Expect.OK {
				expectFindings(t, r, readState(t, store), rec.Expect)
				return
			}
			if after, _ := os.ReadFile(store.File); !slices.Equal(before, after) {
				t.Error("a run with a problem changed the state")
			}
			// Small steps save what is sound, and the fault still fails every run.
			for range 2 {
				expect(t, check(t, s, store, Options{Step: 1}).Outcome, labels(rec.Expect.Problems)...)
			}
		})
	}
}

func expectFindings(t *testing.T, r *Report, file stateFile, want replay.Expect) {
	t.Helper()
	a := file.Audit
	got := replay.Expect{
		OK: true, Problems: want.Problems, Size: r.Size, Types: r.Types, Operators: map[string]replay.Operator{}, Cosigned: want.Cosigned[:0:0],
		OpenCommitments: append([]uint64{}, slices.Sorted(maps.Keys(a.Commitments))...), Withdrawn: a.Withdrawn, Retracted: a.Retracted,
	}
	for _, list := range [][]string{got.Withdrawn, got.Retracted, want.Withdrawn, want.Retracted} {
		slices.Sort(list)
	}
	for _, c := range r.Cosigned {
		got.Cosigned = append(got.Cosigned, struct {
			Witness         string
			Size, Timestamp uint64
		}(c))
	}
	for id, keys := range a.Operators {
		o := replay.Operator{Identities: []replay.Identity{}}
		for _, key := range keys {
			o.Keys = append(o.Keys, replay.OperatorKey{Index: key.Index, KeyDigest: wire.KeyDigest(key.Key)})
		}
		for _, i := range a.Identities[id] {
			o.Identities = append(o.Identities, replay.Identity{Index: i.Index, Kind: i.Kind, Organization: i.Organization})
		}
		got.Operators[id] = o
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestWithoutTrust(t *testing.T) {
	rec := replay.Load(t, "only-logs")
	for _, step := range []uint64{0, 5} {
		expect(t, check(t, rec.Serve(t), newStore(t), Options{Step: step}).Outcome, labels(rec.ProblemsWithoutTrust)...)
	}
}

func TestGrowthEndsWhereOneRunDoes(t *testing.T) {
	for _, name := range []string{"honest", "only-logs"} {
		rec := replay.Load(t, name)
		s, whole, grown := rec.Serve(t), newStore(t), newStore(t)
		expect(t, check(t, s, whole, settings(rec)).Outcome)
		if want := len(rec.Entries) + 5; s.Requests() > want || s.Peak() > 8 {
			t.Errorf("%s took %d requests, %d at once", name, s.Requests(), s.Peak())
		}
		var size uint64
		for _, head := range append([]wire.Head{{}}, rec.Heads...) {
			s.SetSize(head.Size)
			r := check(t, s, grown, settings(rec))
			if expect(t, r.Outcome); r.From != size || r.Size != head.Size {
				t.Errorf("%s: read %d to %d of %d", name, r.From, r.Size, head.Size)
			}
			size = head.Size
		}
		if !reflect.DeepEqual(readState(t, whole), readState(t, grown)) {
			t.Errorf("%s: the states differ", name)
		}
	}
}

func TestStateHasTheSharedShape(t *testing.T) {
	rec := replay.Load(t, "honest")
	s, dir := rec.Serve(t), t.TempDir()
	expect(t, check(t, s, Store{Dir: dir}, Options{}).Outcome)
	if names := must(os.ReadDir(dir)); len(names) != 1 {
		t.Errorf("the directory holds %v", names)
	}
	state := must(wire.ParseObject(must(os.ReadFile(filepath.Join(dir, "log_"+wire.Hex(rec.Log)+".json")))))
	list := func(item wire.Schema) wire.Schema { return wire.Array(item, 0, wire.Unbounded) }
	by := func(name, value wire.Schema) wire.Schema { return wire.Map(name, value, 0, wire.Unbounded) }
	op, digest, text, decimal := wire.ID("op"), wire.DigestText, wire.AnyString, wire.Pattern("an index", `0|[1-9][0-9]*`)
	act := wire.Closed(wire.Members{"operator": op, "index": wire.Uint})
	issues := wire.Closed(wire.Members{
		"log": wire.ID("log"), "public_key": wire.KeyText, "head": wire.HeadSchema, "nodes": by(wire.Enum(s.URL), wire.Int(87, 87)),
		"audit": wire.Closed(wire.Members{
			"size": wire.Uint, "timestamp": wire.Enum(rec.Entries[86].Leaf.Str("timestamp")), "range": list(wire.HashText),
			"operators": by(op, list(wire.Closed(wire.Members{"index": wire.Uint, "key": wire.KeyText}))),
			"identities": by(op, list(wire.Closed(wire.Members{
				"index": wire.Uint, "kind": text, "domain?": text, "repository?": text, "voucher?": text, "organization?": text,
			}))),
			"observers":   by(wire.ID("obs"), list(wire.Closed(wire.Members{"index": wire.Uint, "key": text, "removed?": wire.Uint}))),
			"commitments": by(decimal, digest), "voids": by(decimal, act), "challenges": list(wire.Uint),
			"withdrawn": list(digest), "retracted": list(digest), "pairings": list(digest), "invites": list(text),
			"retractedBy": by(digest, act), "authors": by(digest, op), "corrections": by(digest, digest),
		}),
	}).Check(state)
	if len(issues) > 0 {
		t.Error(issues)
	}
}

func TestRootThroughEveryLeaf(t *testing.T) {
	w := replay.Write("a").Fill(33, "x")
	for size := uint64(1); size <= 33; size++ {
		w.Heads = append(w.Heads, wire.Head{Size: size})
	}
	node := dial(w.Serve(t).URL)
	var f Frontier
	for _, e := range w.Entries {
		if f = f.with(e.LeafHash); f.root() != w.Root(f.Size) || !f.valid() {
			t.Fatalf("the frontier of size %d is wrong", f.Size)
		}
		for size := f.Size; size <= 33; size++ {
			if rootThrough(e.Index, size, e.LeafHash, must(node.Inclusion(t.Context(), e.Index, size))) != f.root() {
				t.Fatalf("the root through %d of %d is wrong", e.Index, size)
			}
		}
	}
}
