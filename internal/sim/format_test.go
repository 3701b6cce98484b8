package sim

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/fsck"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/memory"
	"github.com/sjnode/sjnode/internal/simnet"
	"github.com/sjnode/sjnode/internal/wire"
)

// The samples stand for what released nodes have stored, so none is ever changed or removed. The
// databases and folders around such rows and files are in internal/node/testdata.
const samplesFile = "testdata/format1.gob.zst"

// A sample is what one machine held just after a commit, as a crash would have left it.
type sample struct {
	Story, Name, Role, Federation string
	Memory                        bool
	Time                          time.Time
	Rows, Files                   map[string][]byte
	Answers                       map[string][]byte // by path: a file's digest, or JSON without our own prose
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func readSamples() (samples []*sample) {
	if packed, err := os.ReadFile(samplesFile); err == nil {
		data := must(must(zstd.NewReader(nil)).DecodeAll(packed, nil))
		must(0, gob.NewDecoder(bytes.NewReader(data)).Decode(&samples))
	}
	for _, s := range samples { // gob reads an empty value as nil, which a commit would delete
		for key, value := range s.Rows {
			s.Rows[key] = append([]byte{}, value...)
		}
	}
	return samples
}

// storedKinds are the kinds of row, holder and entry that the code declares.
var storedKinds = sync.OnceValue(func() (kinds []string) {
	for line := range strings.Lines(string(must(os.ReadFile("../../promises/stored.txt")))) {
		if class, _, _ := strings.Cut(line, " "); slices.Contains([]string{"row", "holder", "entry"}, class) {
			kinds = append(kinds, strings.TrimSpace(line))
		}
	}
	return kinds
})

// kindOf relies on no kind of row or holder being the start of another.
func kindOf(name string) string {
	i, exact := slices.BinarySearch(storedKinds(), name)
	if exact {
		return name
	} else if i > 0 && strings.HasPrefix(name, storedKinds()[i-1]) {
		return storedKinds()[i-1]
	}
	return fmt.Sprintf("undeclared %.40q", name)
}

// withoutHex reads a leaf's row, whose parts are text and packed digits by turns, and drops the digits.
func withoutHex(row []byte) (text []byte) {
	for packed := false; len(row) > 0; packed = !packed {
		n, size := binary.Uvarint(row)
		if size <= 0 || n > uint64(len(row)-size) {
			return nil
		} else if !packed {
			text = append(text, row[size:][:n]...)
		}
		row = row[size:][n:]
	}
	return text
}

// kindsOf also counts each member of a row as a kind, so that rounds of every sort are among the samples.
func kindsOf(rows map[string][]byte, holders []string) map[string]bool {
	kinds := map[string]bool{}
	for key, value := range rows {
		if value == nil {
			continue
		}
		if strings.HasPrefix(key, "t/") || strings.HasPrefix(key, "a/") {
			key = key[:2] + "LOG/" + key[2+wire.ScopeSize:]
		}
		kind := kindOf("row " + key)
		kinds[kind] = true
		var leaf struct{ Entry struct{ Type string } }
		var members map[string]json.RawMessage
		if kind == "row t/LOG/l" && json.Unmarshal(withoutHex(value), &leaf) == nil {
			kinds["entry "+leaf.Entry.Type] = true
		} else if kind == "row rounds/round/" && json.Unmarshal(value, &members) == nil {
			for name := range members {
				kinds[kind+" "+name] = true
			}
		}
	}
	for _, holder := range holders {
		kinds[kindOf("holder "+holder)] = true
	}
	return kinds
}

func (s *sample) kinds() map[string]bool {
	_, sealed := simnet.NewDisk(s.Files).Stores(nil)
	return kindsOf(s.Rows, must(sealed.Holders()))
}

// open starts a machine on a sample, alone and at the sample's time.
func (s *sample) open(t *testing.T, fn func(w *world, m *machine)) {
	simulate(t, 0, 1, func(w *world) {
		w.machines, w.pull = nil, aDay
		m := w.add(s.Name, s.Role)
		w.config = &federation.Config{Rules: federation.DefaultRules()}
		must(0, conf.Decode("the sample", []byte(s.Federation), w.config))
		m.state, m.files = kv.NewMemory(), simnet.NewDisk(s.Files)
		m.memory = memory.Settings{Enabled: s.Memory, Limits: memory.DefaultLimits}
		must(0, m.state.Commit(s.Rows))
		m.alarm = func(line string) {
			if strings.Contains(line, "is damaged") {
				w.t.Error(line)
			}
		}
		w.split(m)
		w.pass(time.Until(s.Time))
		w.start(m)
		w.pass(10 * time.Second)
		fn(w, m)
	})
}

func (m *machine) said(path string) (status int, answer any) {
	reply := agenttest.Do(m.Local, path, nil)
	if strings.HasPrefix(path, "/api/v1/files/") || json.Unmarshal(reply.Body, &answer) != nil {
		answer = wire.DigestBytes(reply.Body)
	}
	return reply.Status, answer
}

// lacks says what an answer has lost. It may have gained members, and a null stands for anything.
func lacks(got, want any, at string) string {
	switch want := want.(type) {
	case nil:
	case map[string]any:
		members, _ := got.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(want)) {
			if reason := lacks(members[name], want[name], at+"/"+name); reason != "" {
				return reason
			}
		}
	case []any:
		items, _ := got.([]any)
		if len(items) != len(want) {
			return fmt.Sprintf("%s has %d items, and had %d", at, len(items), len(want))
		}
		for i := range want {
			if reason := lacks(items[i], want[i], fmt.Sprint(at, "/", i)); reason != "" {
				return reason
			}
		}
	default:
		if got != want {
			return fmt.Sprintf("%s is %.200v, and was %.200v", at, got, want)
		}
	}
	return ""
}

// unsound says what a machine that was opened on the sample has lost, then or in the next 40 days.
func (s *sample) unsound(w *world, m *machine) string {
	for _, path := range slices.Sorted(maps.Keys(s.Answers)) {
		var want any
		must(0, json.Unmarshal(s.Answers[path], &want))
		if _, got := m.said(path); lacks(got, want, "") != "" {
			return lacks(got, want, path+" ")
		}
	}
	if s.Rows["ledger/restored"] != nil { // fsck waits, as the node does
		if m.Ledger.Restored() == nil {
			return "it no longer waits for its administrator's choice"
		}
		return ""
	}
	before := found(m.Fsck.Check(w.t.Context(), fsck.Options{}))
	w.pass(40 * aDay)
	return before + found(m.Fsck.Check(w.t.Context(), fsck.Options{}))
}

func TestFormat1(t *testing.T) {
	t.Parallel()
	var witness struct{ Rows [][2][]byte } // no story has one, so its package has the sample
	must(0, json.Unmarshal(must(os.ReadFile("../witness/testdata/format1.json")), &witness))
	held := map[string]bool{
		"row files/spared/": true, // in the directory of internal/node/testdata
		"holder stray":      true, // never read again
	}
	for _, row := range witness.Rows {
		maps.Copy(held, kindsOf(map[string][]byte{string(row[0]): row[1]}, nil))
	}
	for i, s := range readSamples() {
		maps.Copy(held, s.kinds())
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			s.open(t, func(w *world, m *machine) {
				if reason := s.unsound(w, m); reason != "" || len(s.Answers) == 0 && m.Ledger.Restored() == nil {
					t.Errorf("%s of %s, with %d answers: %s", s.Name, s.Story, len(s.Answers), reason)
				}
			})
		})
	}
	for _, kind := range storedKinds() {
		if !held[kind] {
			t.Errorf("no sample has a %s; have a story store one, and run go test ./internal/sim -sample", kind)
		}
	}
	for kind := range held {
		if strings.HasPrefix(kind, "undeclared") {
			t.Errorf("a sample has the %s, which nothing would read", kind)
		}
	}
}

func TestAChangedAnswerIsALoss(t *testing.T) {
	for answer, want := range map[string]string{
		`{"a": [1, {"b": "x", "new": 2}], "prose": "any"}`: "",
		`{"a": [1, {"b": "y"}]}`:                           "/a/1/b is y, and was x",
		`{"a": [1]}`:                                       "/a has 1 items, and had 2",
		`{"error": "not found"}`:                           "/a has 0 items, and had 2",
	} {
		var got, had any
		must(0, json.Unmarshal([]byte(answer), &got))
		must(0, json.Unmarshal([]byte(`{"a": [1, {"b": "x"}], "prose": null}`), &had))
		if reason := lacks(got, had, ""); reason != want {
			t.Errorf("%s: %q", answer, reason)
		}
	}
}
