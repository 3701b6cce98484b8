package mirror

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/monitor"
	"github.com/sjnode/sjnode/internal/remote"
	"github.com/sjnode/sjnode/internal/replay"
	"github.com/sjnode/sjnode/internal/wire"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func syncAs(t *testing.T, result, url string, f folder, opts Options) *Report {
	t.Helper()
	opts.Remote.Tries = 1
	r := Sync(t.Context(), url, string(f), opts)
	if r.Result != result {
		t.Fatalf("want %s, got %.1000s", result, must(json.Marshal(r.Outcome)))
	}
	return r
}

func synced(t *testing.T, url string, f folder) *Report {
	t.Helper()
	return syncAs(t, monitor.OK, url, f, Options{})
}

func newFolder(t *testing.T) folder { return folder(filepath.Join(t.TempDir(), "mirror")) }

// contents returns the digest of each file of the log and of each listed file.
func contents(f folder) map[string]string {
	all := map[string]string{}
	for _, path := range must(fs.Glob(os.DirFS(f.path()), "[lf]*/*")) {
		all[path] = wire.DigestBytes(must(os.ReadFile(f.path(path))))
	}
	return all
}

// expectFiles checks that the folder holds exactly the files that a node lists.
func expectFiles(t *testing.T, f folder, url string) {
	t.Helper()
	want, got := map[string]string{}, contents(f)
	for _, l := range must(dial(url).Listings(t.Context(), 0, 100)) {
		for _, digest := range digests(l) {
			want["files/"+wire.Hex(digest)] = digest
		}
	}
	maps.DeleteFunc(got, func(path, _ string) bool { return strings.HasPrefix(path, "log/") })
	if len(want) == 0 || !maps.Equal(got, want) {
		t.Errorf("the folder holds %d files, and the node lists %d", len(got), len(want))
	}
}

func dial(url string) *remote.Client { return must(remote.New(url, remote.Options{Tries: 1})) }

func TestSyncErasesWhatIsWithdrawn(t *testing.T) {
	rec := replay.Load(t, "honest")
	s, f, direct := rec.Serve(t), newFolder(t), newFolder(t)
	s.SetSize(64)
	first := synced(t, s.URL, f)
	expectFiles(t, f, s.URL)
	s.After()
	second := synced(t, s.URL, f)
	expectFiles(t, f, s.URL)
	if first.Serving != 64 || second.Serving != 87 || second.From != 64 || second.Files.Erased == 0 {
		t.Errorf("got %+v, then %+v", first, second)
	}
	before := s.Requests()
	if r := synced(t, s.URL, f); r.Files.Fetched != 0 || s.Requests()-before > 4 {
		t.Errorf("an idle sync took %d requests", s.Requests()-before)
	}
	if synced(t, s.URL, direct); !reflect.DeepEqual(must(f.read()).Monitor, must(direct.read()).Monitor) {
		t.Error("two syncs and one leave different states")
	}

	// The folder has the protocol's format.
	state := must(wire.ParseObject(must(os.ReadFile(f.state()))))
	if issues := wire.Closed(wire.Members{
		"node": wire.Enum(s.URL), "withdrawn": wire.Array(wire.DigestText, 2, 2), "skipped": wire.Closed(nil), "synced_at": wire.Time,
		"monitor": wire.Closed(wire.Members{"log": wire.Any, "public_key": wire.Any, "head": wire.HeadSchema, "audit": wire.AnyObject}),
		"served": wire.Closed(wire.Members{
			"head": wire.HeadSchema, "checkpoint_keys": wire.AnyObject, "checkpoint": wire.Enum(rec.Checkpoints[11].Text), "witnessed": wire.Enum(rec.Checkpoint),
		}),
	}).Check(state); len(issues) > 0 {
		t.Error(issues)
	}
	hashes := must(os.ReadFile(f.path("log", "leaf-hashes")))
	lines := slices.Collect(bytes.Lines(must(os.ReadFile(f.path("log", "000000.jsonl")))))
	if len(lines) != 87 || len(hashes) != 87*32 {
		t.Fatalf("%d lines, %d bytes of hashes", len(lines), len(hashes))
	}
	for i, e := range rec.Entries {
		got, want := must(wire.ParseObject(lines[i])), wire.Object{"index": float64(i), "leaf": e.Leaf, "leaf_hash": e.LeafHash, "signed": e.Signed}
		if !reflect.DeepEqual(got.Without("files"), want) || fmt.Sprintf("%x", hashes[32*i:][:32]) != e.LeafHash {
			t.Errorf("entry %d differs", i)
		}
	}
	if _, err := os.Stat(f.path("sync.lock")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the lock is left: %v", err)
	}
}

func TestSyncStoresNothingOfABadStep(t *testing.T) {
	for _, name := range slices.DeleteFunc(replay.Names(t), func(name string) bool { return name == "honest" }) {
		rec := replay.Load(t, name)
		s, f := rec.Serve(t), newFolder(t)
		if rec.Before != nil {
			s.Before()
			synced(t, s.URL, f)
			s.After()
		}
		before := contents(f)
		r := syncAs(t, monitor.Misbehaved, s.URL, f, Options{})
		if want := append(rec.Expect.Problems, rec.ProblemsWithoutTrust...); len(r.Problems) != len(want) || r.Problems[0].Check != want[0].Check {
			t.Errorf("%s: got %v", name, r.Problems)
		}
		if !maps.Equal(before, contents(f)) || (must(f.read()) == nil) != (rec.Before == nil) {
			t.Errorf("%s: the folder changed", name)
		}
	}
}

func TestBadListings(t *testing.T) {
	honest := replay.Load(t, "honest")
	bundle, evidence := honest.Files[0], honest.Files[1]
	with := func(l replay.Listing, path string) replay.Listing {
		l.Files = maps.Clone(l.Files)
		l.Files[path] = wire.Digest("more")
		return l
	}
	for want, l := range map[string]replay.Listing{
		"names none":       {Index: 0, Digests: []string{}},
		"does not say so":  {Index: evidence.Index, Files: evidence.Files},
		"is about bundle":  {Index: bundle.Index, Bundle: wire.Digest("other"), Files: bundle.Files},
		`"../x", breaks`:   with(evidence, "../x"),
		`"stray", breaks`:  with(bundle, "stray"),
		"files hash to":    with(bundle, "data/more"),
		"the entry names":  with(evidence, "signature"),
		"have that digest": {Index: bundle.Index, Bundle: bundle.Bundle, Digests: []string{wire.Digest("false")}},
	} {
		rec := *honest
		rec.Files, rec.Blobs = []replay.Listing{l}, map[string][]byte{wire.Digest("false"): []byte("other bytes")}
		s, f := rec.Serve(t), newFolder(t)
		s.SetSize(33)
		r := syncAs(t, monitor.Misbehaved, s.URL, f, Options{})
		if p := r.Problems[0]; len(r.Problems) != 1 || p.Check != "files" || *p.Index != l.Index || !strings.Contains(p.Reason, want) {
			t.Errorf("want %q, got %+v", want, r.Problems)
		}
		if must(f.read()) != nil || len(must(os.ReadDir(f.path("files")))) > 0 {
			t.Errorf("%s: the step was stored", want)
		}
	}
}

func TestSkippedFilesComeLater(t *testing.T) {
	rec := replay.Load(t, "honest")
	s, f := rec.Serve(t), newFolder(t)
	absent, unsized := rec.Files[0].Files["code/run.py"], rec.Files[0].Files["paper.md"]
	s.SetSize(64)
	s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		switch filepath.Base(r.URL.Path) {
		case absent:
			http.NotFound(w, r)
		case unsized:
			_, _ = w.Write(make([]byte, 1<<20)) // too long to be sent with a length
		default:
			return false
		}
		return true
	})
	r := syncAs(t, monitor.OK, s.URL, f, Options{MaxFileBytes: new(uint64(100))})
	skipped, claims := must(f.read()).Skipped, rec.Files[0].Files["claims.json"]
	if size, listed := skipped[absent]; !listed || size != nil || *skipped[unsized] != 101 || *skipped[claims] != int64(len(rec.Blobs[claims])) || r.Files.Skipped != len(skipped) {
		t.Errorf("skipped %v", skipped)
	}
	s.Intercept(nil)
	s.After() // which withdraws some that were skipped
	if r := synced(t, s.URL, f); r.Files.Skipped != 0 {
		t.Errorf("%d files are still skipped", r.Files.Skipped)
	}
	expectFiles(t, f, s.URL)
}

func appendTo(path, text string) {
	file := must(os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644))
	must(io.WriteString(file, text))
	check(file.Close())
}

func TestSyncOverwritesDebris(t *testing.T) {
	rec := replay.Load(t, "honest")
	s, f, clean := rec.Serve(t), newFolder(t), newFolder(t)
	s.SetSize(33)
	synced(t, s.URL, f)
	at33 := contents(f)
	appendTo(f.segment(0), `{"index":33}`+"\n"+`{"ind`)
	appendTo(f.segment(1), "debris")
	appendTo(f.hashes(), "debris")
	appendTo(f.path("files", partial+"1"), "debris")
	appendTo(f.file(wire.Digest("orphan")), `"orphan"`)
	if synced(t, s.URL, f); !maps.Equal(contents(f), at33) {
		t.Error("debris is left")
	}
	// A sync that fails late leaves the files of a bundle that is then withdrawn.
	s.SetSize(64)
	s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "checkpoint") {
			w.WriteHeader(http.StatusInternalServerError)
		}
		return strings.HasSuffix(r.URL.Path, "checkpoint")
	})
	if r := syncAs(t, monitor.Failed, s.URL, f, Options{}); r.Serving != 33 || r.Files.Fetched == 0 {
		t.Errorf("got %+v", r)
	}
	s.Intercept(nil)
	s.After()
	synced(t, s.URL, f)
	if synced(t, s.URL, clean); !maps.Equal(contents(f), contents(clean)) {
		t.Error("the folder differs from that of a clean sync")
	}
	check(os.Truncate(f.segment(0), 1000))
	if r := syncAs(t, monitor.Failed, s.URL, f, Options{}); !strings.Contains(*r.Error, "damaged") {
		t.Error(*r.Error)
	}
}

func TestLock(t *testing.T) {
	s, f := replay.Write("a").Fill(1, "x").Sign().Serve(t), newFolder(t)
	synced(t, s.URL, f)
	ended := exec.Command(must(os.Executable()), "-test.list=^$")
	check(ended.Run())
	for _, text := range []string{strconv.Itoa(ended.Process.Pid) + "\n", strconv.Itoa(os.Getpid()), "", "-1"} {
		appendTo(f.path("sync.lock"), text)
		synced(t, s.URL, f)
	}
	unlock, _, err := f.lock()
	check(err)
	syncAs(t, monitor.Failed, s.URL, f, Options{})
	check(unlock())
	appendTo(f.path("sync.lock"), strconv.Itoa(os.Getppid()))
	if r := syncAs(t, monitor.Failed, s.URL, f, Options{}); !strings.Contains(*r.Error, "is syncing") || sizeOf(f.path("sync.lock")) == 0 {
		t.Error(*r.Error)
	}
}

func TestSwitchingAddress(t *testing.T) {
	w := replay.Write("a").Fill(2, "x").Sign().Fill(2, "x").Sign()
	ahead, behind, f := w.Serve(t), w.Serve(t), newFolder(t)
	behind.SetSize(2)
	synced(t, ahead.URL, f)
	for range 2 {
		if r := synced(t, behind.URL, f); !r.Trailing || r.Serving != 4 {
			t.Errorf("got %+v", r)
		}
	}
	behind.Show(w.Fill(1, "x").Sign().Recording)
	if r := synced(t, behind.URL, f); r.Serving != 5 || must(f.read()).Node != behind.URL {
		t.Errorf("got %+v", r)
	}
	behind.SetSize(4)
	syncAs(t, monitor.Misbehaved, behind.URL, f, Options{})
	syncAs(t, monitor.Misbehaved, replay.Write("b").Serve(t).URL, f, Options{})
}
