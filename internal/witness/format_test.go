package witness

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/tlog"
)

// The fixture stands for the rows of released witnesses and collectors, so it never changes.
const fixture = "testdata/format1.json"

var makeFixture = flag.Bool("make-fixture", false, "write "+fixture+", if it is not there")

type stored struct {
	Rows              [][2][]byte // a key may be any bytes
	LogKey            string
	Witness           Remote
	Served, Collected string
}

func writeFixture(t *testing.T) {
	s := newSource(t)
	a := s.witness("a")
	c := s.collector(connect(a), 0, a.Remote)
	s.growTo(3)
	stop := run(t, c)
	s.await(c, 3, a.Remote)
	stop()
	r := newRig(s.store)
	r.add(t, honest.request(0, 5), 200)
	r.add(t, forked.request(5, 5), 422)
	must(0, r.Renounce("a renounced log"))

	f := stored{LogKey: signer.Public(), Witness: a.Remote, Served: r.served(), Collected: c.Cosigned()}
	must(0, s.store.Scan("", "", func(key string, value []byte) bool {
		f.Rows = append(f.Rows, [2][]byte{[]byte(key), append([]byte{}, value...)})
		return true
	}))
	must(0, os.MkdirAll(filepath.Dir(fixture), 0o755))
	must(0, os.WriteFile(fixture, must(json.Marshal(f)), 0o644))
}

func TestFormat1(t *testing.T) {
	if _, err := os.Stat(fixture); err != nil && *makeFixture {
		writeFixture(t)
	}
	var f stored
	must(0, json.Unmarshal(must(os.ReadFile(fixture)), &f))
	s := &source{t: t, store: kv.NewMemory()}
	for _, row := range f.Rows {
		must(0, s.store.Commit(map[string][]byte{string(row[0]): row[1]}))
	}
	s.Log = must(tlog.Open(s.store, f.LogKey))
	if got := s.collector(connect(), 0, f.Witness).Cosigned(); got != f.Collected {
		t.Errorf("the collector serves\n%s", got)
	}

	r := newRig(s.store)
	if got := r.served(); got != f.Served {
		t.Errorf("the witness serves\n%s", got)
	}
	if r.add(t, forked.request(5, 5), 422); strings.Contains(r.String(), kindFork.message) {
		t.Error("it has lost its evidence of the fork")
	}
	if r.checkRemembered("a renounced log") == nil {
		t.Error("it would cosign a log that it had renounced")
	}
	r.add(t, honest.request(5, 9), 200)
}
