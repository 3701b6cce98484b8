package audit

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/vectors"
	"github.com/sjnode/sjnode/internal/wire"
)

// memory is a State that counts its reads.
type memory struct {
	rows  map[string][]byte
	reads int
	fails int // the read that fails, counted from 1
}

var errDisk = errors.New("the disk failed")

func newMemory() *memory { return &memory{rows: map[string][]byte{}} }

func (m *memory) clone() *memory { return &memory{rows: maps.Clone(m.rows)} }

func (m *memory) Get(key string) ([]byte, error) {
	if m.reads++; m.reads == m.fails {
		return nil, errDisk
	}
	return m.rows[key], nil
}

func (m *memory) Set(key string, value []byte) {
	if value == nil {
		delete(m.rows, key)
	} else {
		m.rows[key] = value
	}
}

// under returns the rest of every key with a prefix, sorted.
func (m *memory) under(prefix string) []string {
	var found []string
	for _, key := range slices.Sorted(maps.Keys(m.rows)) {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			found = append(found, rest)
		}
	}
	return found
}

var verifier = wire.NewVerifier()

func run(t testing.TB, log Log, st State, start int, entries []Entry) Result {
	t.Helper()
	result, err := log.Run(st, uint64(start), entries)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// must unwraps a query's answer; the test states never fail unless told to.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type recording struct {
	wire.Object
	log     Log
	entries []Entry
}

func objects(list []any) []wire.Object {
	out := make([]wire.Object, len(list))
	for i, v := range list {
		out[i] = v.(wire.Object)
	}
	return out
}

func loadRecording(t *testing.T, name string) recording {
	t.Helper()
	r := recording{Object: must(wire.ParseObject(vectors.Read(t, "ledgers/"+name)))}
	r.log = Log{Key: r.Obj("log").Str("public_key"), Trusted: r.Obj("monitor").Strs("trusted_log_keys"), Verifier: verifier}
	for _, e := range objects(r.List("entries")) {
		r.entries = append(r.entries, Entry{Leaf: e.Obj("leaf"), Signed: e.Obj("signed")})
	}
	return r
}

// wantProblems compares with the reference's. Those without an index are about heads.
func wantProblems(t *testing.T, got []Problem, reference []any) {
	t.Helper()
	var have, want []string
	for _, p := range got {
		have = append(have, fmt.Sprint(p.Check, "@", p.Index))
	}
	for _, p := range objects(reference) {
		if p["index"] != nil {
			want = append(want, fmt.Sprint(p.Str("check"), "@", p.Uint("index")))
		}
	}
	if !slices.Equal(have, want) {
		t.Errorf("got %+v, want %v", got, want)
	}
}

func TestRecordedFaults(t *testing.T) {
	paths := must(filepath.Glob(filepath.Join(vectors.Path(t, "ledgers"), "bad-*.json")))
	if len(paths) == 0 {
		t.Fatal("no recordings")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			r := loadRecording(t, filepath.Base(path))
			wantProblems(t, run(t, r.log, newMemory(), 0, r.entries).Problems, r.Obj("expect").List("problems"))
		})
	}
}

func TestRecordedHonestLogs(t *testing.T) {
	for _, name := range []string{"honest.json", "only-logs.json"} {
		t.Run(name, func(t *testing.T) {
			r, st := loadRecording(t, name), newMemory()
			if result := run(t, r.log, st, 0, r.entries); !reflect.DeepEqual(result, Result{}) {
				t.Fatalf("%+v", result)
			}
			got := wire.Object{"operators": operatorsOf(t, st, len(r.entries))}
			open, withdrawn, retracted := []any{}, []any{}, []any{}
			for i, e := range r.entries {
				if issues := wire.CheckEntry(e.Signed); len(issues) > 0 {
					t.Errorf("entry %d would be refused at intake: %v", i, issues)
				}
				if must(Waiting(st, uint64(i))) {
					open = append(open, float64(i))
				}
			}
			for _, bundle := range st.under(withdrawnRows) {
				if must(Withdrawn(st, bundle)) {
					withdrawn = append(withdrawn, bundle)
				}
			}
			for _, bundle := range st.under(retractionRows) {
				if must(Retracted(st, bundle)) {
					retracted = append(retracted, bundle)
				}
			}
			got["open_commitments"], got["withdrawn"], got["retracted"] = open, withdrawn, retracted
			for member, v := range got {
				if want := r.Obj("expect")[member]; !reflect.DeepEqual(v, want) {
					t.Errorf("%s = %v, want %v", member, v, want)
				}
			}
			if last, want := wire.FormatTime(must(LastTime(st))), r.entries[len(r.entries)-1].Leaf.Str("timestamp"); last != want {
				t.Errorf("LastTime = %s, want %s", last, want)
			}
		})
	}
}

// operatorsOf rebuilds a recording's "operators" through the queries.
func operatorsOf(t *testing.T, st *memory, size int) wire.Object {
	all := wire.Object{}
	for _, op := range st.under(operatorRows) {
		keys, identities := []any{}, []any{}
		for i := range uint64(size) {
			key, ok, err := KeyAt(st, op, i+1)
			if err != nil {
				t.Fatal(err)
			}
			if !ok || key.Index != i {
				continue
			}
			digest := wire.KeyDigest(key.Key)
			keys = append(keys, wire.Object{"index": float64(i), "key_digest": digest})
			if owner, index, ok, err := KeyOwner(st, digest); owner != op || index != i || !ok || err != nil {
				t.Errorf("KeyOwner(key of entry %d) = %s, %d, %v, %v", i, owner, index, ok, err)
			}
		}
		for _, id := range must(Identities(st, op)) {
			identities = append(identities, wire.Object{"index": float64(id.Index), "kind": id.Kind, "organization": id.Organization})
		}
		all[op] = wire.Object{"keys": keys, "identities": identities}
	}
	return all
}

func TestRecordedLogWithoutTrust(t *testing.T) {
	r := loadRecording(t, "only-logs.json")
	r.log.Trusted = nil
	wantProblems(t, run(t, r.log, newMemory(), 0, r.entries).Problems, r.List("problems_without_trust"))
}

func TestRecordedLogSplitsAndMutates(t *testing.T) {
	r, random := loadRecording(t, "honest.json"), rand.New(rand.NewPCG(1, 1))
	for range 10 {
		checkSplits(t, random, r.log, r.entries)
	}
	checkMutations(t, random, r.log, r.entries, 20)
}

// checkSplits audits the entries at once and in random runs.
func checkSplits(t *testing.T, random *rand.Rand, log Log, entries []Entry) {
	t.Helper()
	whole, parts := newMemory(), newMemory()
	want := run(t, log, whole, 0, entries)
	var got Result
	for start, most := 0, 2+random.IntN(3*maxInline); start < len(entries); {
		end := min(start+random.IntN(most), len(entries))
		part := run(t, log, parts, start, entries[start:end])
		got.Problems, got.Unchecked = append(got.Problems, part.Problems...), append(got.Unchecked, part.Unchecked...)
		start = end
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("in parts %+v, at once %+v", got, want)
	}
	if !reflect.DeepEqual(parts.rows, whole.rows) {
		t.Error("the state depends on how the entries are split")
	}
}

// checkMutations damages each entry in turn, and audits it where the original stood.
func checkMutations(t *testing.T, random *rand.Rand, log Log, entries []Entry, rounds int) {
	t.Helper()
	st := newMemory()
	for i, e := range entries {
		// Values from another leaf often fit the schema, and so reach the later rules.
		other := entries[random.IntN(len(entries))].Leaf
		spare := slices.Concat(hostileValues, slices.Collect(maps.Values(other)), slices.Collect(maps.Values(other.Obj("entry"))))
		slices.SortFunc(spare, func(a, b any) int { return slices.Compare(wire.Canonical(a), wire.Canonical(b)) })
		for range rounds {
			m := e
			if random.IntN(2) == 0 {
				m.Leaf = mutate(random, e.Leaf, spare).(wire.Object)
			} else {
				m.Signed = mutate(random, e.Signed, spare).(wire.Object)
				m.Leaf = e.Leaf.With("entry", wire.Detach(m.Signed))
			}
			if wire.CheckEntry(m.Signed) == nil {
				for _, issue := range wire.CheckLeaf(wire.Object{"entry": wire.Detach(m.Signed)}) {
					if strings.HasPrefix(string(issue.Path), "/entry") {
						t.Fatalf("entry %d passes intake, but not in a leaf: %v", i, issue)
					}
				}
			}
			result := run(t, log, st.clone(), i, []Entry{m})
			for _, p := range result.Problems {
				if p.Index != uint64(i) || p.Reason == "" || strings.Contains(p.Reason, "%!") || len(p.Reason) > 5*maxMisfit {
					t.Fatalf("entry %d: %.200v", i, p)
				}
			}
			_, isSigned := e.Signed["sig"]
			if isSigned && reflect.DeepEqual(result, Result{}) && wire.Digest(m.Signed) != wire.Digest(e.Signed) {
				t.Fatalf("entry %d passes although it was changed after signing: %s", i, wire.Canonical(m.Leaf))
			}
		}
		run(t, log, st, i, entries[i:i+1])
	}
}

var hostileValues = []any{
	nil, true, false, 0.0, -1.0, 0.5, 1e300, float64(wire.MaxInt), "", " ", "x_new", "sealed", "p256:", wire.Scheme,
	strings.Repeat("é", 3000), []any{}, []any{nil}, []any{wire.Object{}}, wire.Object{}, wire.Object{"index": 0.0},
}

var hostileNames = []string{"sig", "sealed", "kind", "operator", "observer", "pairing", "replaces", "", strings.Repeat("n", 9000)}

// mutate returns a copy of an object or array with one change somewhere inside.
func mutate(random *rand.Rand, v any, spare []any) any {
	pick := func() any { return spare[random.IntN(len(spare))] }
	switch v := v.(type) {
	case wire.Object:
		if len(v) == 0 || random.IntN(8) == 0 {
			return v.With(hostileNames[random.IntN(len(hostileNames))], pick())
		}
		name := v.Names()[random.IntN(len(v))]
		switch random.IntN(6) {
		case 0:
			return v.Without(name)
		case 1:
			return v.With(name, pick())
		}
		return v.With(name, mutate(random, v[name], spare))
	case []any:
		if len(v) == 0 {
			return []any{pick()}
		}
		v, i := slices.Clone(v), random.IntN(len(v))
		v[i] = mutate(random, v[i], spare)
		return v
	case string:
		if v != "" && random.IntN(2) == 0 {
			runes := []rune(v)
			runes[random.IntN(len(runes))] = '1'
			return string(runes)
		}
	case float64:
		if random.IntN(2) == 0 {
			return float64(random.IntN(100))
		}
	}
	return pick()
}
