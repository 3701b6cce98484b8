package mirror

import (
	"bytes"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/monitor"
	"github.com/sjnode/sjnode/internal/replay"
	"github.com/sjnode/sjnode/internal/wire"
)

func serve(t *testing.T, f folder) string {
	server := httptest.NewServer(Handler(string(f), slog.New(slog.DiscardHandler)))
	t.Cleanup(server.Close)
	return server.URL
}

func request(method, url string) (int, []byte) {
	response, err := http.DefaultClient.Do(must(http.NewRequest(method, url, nil)))
	check(err)
	defer response.Body.Close()
	return response.StatusCode, must(io.ReadAll(response.Body))
}

func expectStatus(t *testing.T, want int, url string) []byte {
	t.Helper()
	got, body := request(http.MethodGet, url)
	if got != want {
		t.Errorf("%s: got %d, want %d: %.200s", url, got, want, body)
	}
	return body
}

func audited(t *testing.T, url string, store monitor.Store, opts monitor.Options) *monitor.Report {
	t.Helper()
	r := monitor.Check(t.Context(), dial(url), store, false, opts)
	if r.Result != monitor.OK {
		t.Fatalf("the monitor says %+v", r.Outcome)
	}
	return r
}

func TestServesWhatTheNodeDoes(t *testing.T) {
	rec := replay.Load(t, "honest")
	rec.Copies = nil // a mirror's receipts have none
	s, f, store := rec.Serve(t), newFolder(t), monitor.Store{Dir: t.TempDir()}
	url, withdrawn := serve(t, f), "/api/v1/files/"+rec.Withdrawn[0].Listing.Files["paper.md"]
	expectStatus(t, 200, url+"/api/health")
	expectStatus(t, 503, url+"/api/v1/log")
	s.SetSize(64)
	syncAs(t, monitor.OK, s.URL, f, Options{MaxEntries: new(uint64(10))})
	expectStatus(t, 503, url+withdrawn) // it holds no whole head yet
	synced(t, s.URL, f)
	audited(t, url, store, monitor.Options{})
	expectStatus(t, 200, url+withdrawn)

	s.After()
	syncAs(t, monitor.OK, s.URL, f, Options{MaxEntries: new(uint64(10))})
	expectStatus(t, 404, url+withdrawn)
	expectStatus(t, 404, url+"/api/v1/log/entries/64")
	synced(t, s.URL, f)
	witness := must(monitor.ParseWitness(rec.Monitor.Witnesses[0]))
	if r := audited(t, url, store, monitor.Options{Witnesses: []monitor.Witness{witness}}); r.Size != 87 || len(r.Cosigned) != 1 {
		t.Errorf("got %+v", r)
	}

	digest := rec.Files[0].Files["paper.md"]
	for _, path := range []string{
		"log/entries?start=0", "log/entries?start=80&end=120", "log/entries?start=0&end=101", "log/entries/86", "log/entries/20/signed/", "log/entries/87",
		"log/proofs/inclusion?index=5&size=40", "log/proofs/consistency?first=0&second=87", "log/proofs/consistency?first=13&second=70",
		"log/proofs/consistency?first=1&second=88", "log/checkpoint", "log/checkpoint?size=87", "log/checkpoint?size=64", "log/checkpoint?size=4",
		"files?start=0&end=100", "files?start=0", "files/" + digest, "files/" + wire.Hex(digest), "files/x", "other",
	} {
		status, want := request(http.MethodGet, s.URL+"/api/v1/"+path)
		got := expectStatus(t, status, url+"/api/v1/"+path)
		if value, err := wire.Parse(want); err == nil {
			got, want = wire.Canonical(must(wire.Parse(got))), wire.Canonical(value)
		}
		if status == 200 && !bytes.Equal(got, want) {
			t.Errorf("%s: got %.200s, want %.200s", path, got, want)
		}
	}
	about := must(wire.ParseObject(expectStatus(t, 200, url+"/api/v1/log"))).Obj("mirror")
	if about.Str("of") != s.URL || wire.Time.Check(about["synced_at"]) != nil {
		t.Errorf("mirror = %v", about)
	}
	for method, want := range map[string]int{http.MethodHead: 200, http.MethodPost: 405} {
		if got, _ := request(method, url+"/api/v1/log"); got != want {
			t.Errorf("%s gave %d", method, got)
		}
	}

	second, direct := newFolder(t), newFolder(t)
	synced(t, url, second)
	if synced(t, s.URL, direct); !maps.Equal(contents(second), contents(direct)) {
		t.Error("a mirror of the mirror differs from one of the node")
	}
}

func TestServesAnEmptyLogAndOneWithoutCheckpoints(t *testing.T) {
	w := replay.Write("a")
	w.CheckpointKeys = nil
	s, f, store := w.Serve(t), newFolder(t), monitor.Store{Dir: t.TempDir()}
	url := serve(t, f)
	for size := range uint64(2) {
		synced(t, s.URL, f)
		if r := audited(t, url, store, monitor.Options{}); r.Size != size || r.Log != w.Log {
			t.Errorf("got %+v", r)
		}
		expectStatus(t, 404, url+"/api/v1/log/checkpoint")
		s.Show(w.Fill(1, "\u2028<").Sign().Recording)
	}
	// Damage is never served as the log's own word.
	text := strings.Replace(string(must(os.ReadFile(f.segment(0)))), "filler", "FILLER", 1)
	check(os.WriteFile(f.segment(0), []byte(text), 0o644))
	expectStatus(t, 500, url+"/api/v1/log/entries?start=0")
	check(os.WriteFile(f.hashes(), make([]byte, 32), 0o644))
	expectStatus(t, 500, serve(t, f)+"/api/v1/log")
}

func TestLogOfSeveralSegments(t *testing.T) {
	w := replay.Write("a").Fill(999, "x").Sign().Fill(1, "x").Sign().Fill(1050, "x").Sign()
	s, f, store := w.Serve(t), newFolder(t), monitor.Store{Dir: t.TempDir()}
	url := serve(t, f)
	s.SetSize(999)
	synced(t, s.URL, f)
	audited(t, url, store, monitor.Options{})
	// The steps before a failure stand, though their head is not served yet.
	s.After()
	s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.FormValue("start") == "2000" {
			http.NotFound(w, r)
		}
		return r.FormValue("start") == "2000"
	})
	if r := syncAs(t, monitor.Failed, s.URL, f, Options{}); r.Serving != 999 || must(f.read()).Monitor.Audit.Size != 2000 {
		t.Fatalf("got %+v", r)
	}
	s.Intercept(nil)
	synced(t, s.URL, f)
	if r := audited(t, url, store, monitor.Options{}); r.Size != 2050 {
		t.Errorf("audited %d entries", r.Size)
	}
	for n, want := range []int{1000, 1000, 50} {
		if got := bytes.Count(must(os.ReadFile(f.segment(uint64(n)))), []byte("\n")); got != want {
			t.Errorf("segment %d has %d lines", n, got)
		}
	}
}
