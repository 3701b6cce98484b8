package witness

import (
	"bytes"
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

const origin = "another log, of any kind"

var (
	logSecret = ed25519.NewKeyFromSeed(make([]byte, 32))
	logKey    = wire.NoteKey{Name: "log.example.org", Type: wire.NoteLog, Public: logSecret.Public().(ed25519.PublicKey)}

	// These share their first 4 leaves.
	honest, forked = newHistory(100), newHistory(4)
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// history is the stored hashes of a tree of 100 leaves.
type history []tlog.Hash

func newHistory(forkAt int64) (h history) {
	for i := range int64(100) {
		h = append(h, must(tlog.StoredHashes(i, fmt.Append(nil, i, i < forkAt), h))...)
	}
	return h
}

func (h history) ReadHashes(indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, i := range indexes {
		hashes = append(hashes, h[i])
	}
	return hashes, nil
}

func (h history) body(size int64) string {
	return fmt.Sprintf("%s\n%d\n%s\n", origin, size, must(tlog.TreeHash(size, h)))
}

func (h history) request(old, size int64) string {
	r := request{old: old, note: sign(h.body(size))}
	if 0 < old && old < size {
		r.proof = must(tlog.ProveTree(size, old, h))
	}
	return r.String()
}

func sign(body string) string {
	return body + "\n" + logKey.Line(ed25519.Sign(logSecret, []byte(body)))
}

// journal collects log output.
type journal struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(p)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

func (j *journal) logger() *slog.Logger { return slog.New(slog.NewTextHandler(j, nil)) }

// hooked lets a test stall, fail or count commits.
type hooked struct {
	kv.Store
	hook func(commit func() error) error
}

func (s *hooked) Commit(writes map[string][]byte) error {
	return s.hook(func() error { return s.Store.Commit(writes) })
}

type rig struct {
	*Witness
	journal
	clock time.Time
}

func newRig(store kv.Store) *rig {
	r := &rig{clock: time.Unix(1_800_000_000, 0)}
	r.Witness = must(New(Config{
		Name: "witness.example.org", Seed: [32]byte{1}, Store: store, Logger: r.logger(), Now: func() time.Time { return r.clock },
		Keys: func(o string) []wire.NoteKey { return map[string][]wire.NoteKey{origin: {logKey, logKey}}[o] },
	}))
	return r
}

func (r *rig) do(method, path, body string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	r.Handler().ServeHTTP(reply, httptest.NewRequest(method, path, strings.NewReader(body)))
	return reply
}

func (r *rig) add(t *testing.T, body string, status int) string {
	t.Helper()
	reply := r.do("POST", "/add-checkpoint", body)
	if reply.Code != status || (reply.Header().Get("Content-Type") == "text/x.tlog.size") != (status == 409) {
		t.Errorf("got %d %v %q, want %d", reply.Code, reply.Header(), reply.Body, status)
	}
	return reply.Body.String()
}

func (r *rig) served() string {
	return r.do("GET", "/"+originHash(origin)+"/checkpoint", "").Body.String()
}

// cosignedAt verifies a witness's line on a note, and returns its time.
func cosignedAt(t *testing.T, text string, key wire.NoteKey) time.Time {
	t.Helper()
	c, err := wire.ParseCheckpoint(text)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	sig, err := c.Verify(key)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return time.Unix(int64(binary.BigEndian.Uint64(sig)), 0)
}

func TestStatuses(t *testing.T) {
	good, hash := honest.request(5, 9), emptyRoot.String()+"\n"
	unsigned := strings.TrimSuffix(good, sign(honest.body(9))) + honest.body(9) + "\n"
	stranger := wire.NoteKey{Name: logKey.Name, Type: wire.NoteLog, Public: make([]byte, 32)}
	for name, c := range map[string]struct {
		held   int64
		body   string
		status int
	}{
		"first":                   {0, honest.request(0, 5), 200},
		"growth":                  {5, good, 200},
		"the same again":          {5, honest.request(5, 5), 200},
		"the empty tree":          {0, honest.request(0, 0), 200},
		"unknown origin":          {5, "old 0\n\n" + sign("x"+honest.body(9)), 404},
		"unknown key":             {5, unsigned + stranger.Line(make([]byte, 64)), 403},
		"bad signature":           {5, unsigned + logKey.Line(make([]byte, 64)), 403},
		"old above size":          {5, honest.request(5, 4), 400},
		"old too low":             {5, honest.request(3, 9), 409},
		"old too high":            {5, honest.request(6, 9), 409},
		"old 0, to learn":         {5, honest.request(0, 9), 409},
		"old, with nothing held":  {0, good, 409},
		"back to the empty tree":  {5, honest.request(0, 0), 409},
		"fork":                    {5, forked.request(5, 9), 422},
		"fork of the same size":   {5, forked.request(5, 5), 422},
		"no proof":                {5, "old 5\n\n" + sign(honest.body(9)), 422},
		"proof from 0":            {0, "old 0\n" + hash + "\n" + sign(honest.body(9)), 422},
		"proof of the same size":  {5, "old 5\n" + hash + "\n" + sign(honest.body(5)), 422},
		"empty with another root": {0, "old 0\n\n" + sign(fmt.Sprintf("%s\n0\n%s\n", origin, tlog.Hash{})), 422},
		"63 hashes, largest size": {5, "old 5\n" + strings.Repeat(hash, 63) + "\n" + sign(fmt.Sprintf("%s\n%d\n%s", origin, int64(maxSize), hash)), 422},
		"too large a size":        {5, "old 5\n" + hash + "\n" + sign(fmt.Sprintf("%s\n%d\n%s", origin, int64(maxSize+1), hash)), 400},
		"64 hashes":               {5, "old 5\n" + strings.Repeat(hash, 64) + "\n" + sign(honest.body(9)), 400},
		"nothing":                 {5, "", 400},
		"leading zero":            {5, strings.Replace(good, "old 5", "old 05", 1), 400},
		"negative":                {5, strings.Replace(good, "old 5", "old -1", 1), 400},
		"malformed hash":          {5, strings.Replace(good, "=\n", "=\r\n", 1), 400},
		"no signature":            {5, unsigned, 400},
		"no root":                 {0, "old 0\n\n" + sign(origin+"\n5\n"), 400},
		"empty extension":         {0, "old 0\n\n" + sign(honest.body(5)+"\nx\n"), 400},
		"long body":               {0, "old 0\n\n" + sign(honest.body(5)+strings.Repeat("x\n", maxBody/2)), 400},
		"long request":            {5, good + strings.Repeat("x", maxRequest), 413},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(kv.NewMemory())
			if c.held > 0 {
				r.add(t, honest.request(0, c.held), 200)
			}
			before := r.served()
			reply := r.add(t, c.body, c.status)
			if c.status == 200 {
				if text := must(parseRequest(c.body)).note + reply; r.served() != text || !cosignedAt(t, text, r.key).Equal(r.clock) {
					t.Errorf("answered %q, and serves %q", reply, r.served())
				}
			} else if r.served() != before || c.status == 409 && reply != fmt.Sprintln(c.held) {
				t.Errorf("answered %q, and serves %q", reply, r.served())
			}
		})
	}
}

func TestRoutes(t *testing.T) {
	r := newRig(kv.NewMemory())
	for path, want := range map[string]int{"/add-checkpoint": 405, "/" + originHash(origin) + "/checkpoint": 404, "/x/checkpoint": 404, "/": 404} {
		if got := r.do("GET", path, "").Code; got != want {
			t.Errorf("%s: got %d, want %d", path, got, want)
		}
	}
}

func TestKeys(t *testing.T) {
	for _, name := range []string{"", "a b", "a+b", "a\x00", "\xff", strings.Repeat("a", 256)} {
		if _, err := VerifierKey(name, [32]byte{1}); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
	if _, err := VerifierKey("a", [32]byte{}); err == nil {
		t.Error("a seed that was never set was accepted")
	}
}

func TestExtensionsAreSignedAndStrayLinesDropped(t *testing.T) {
	r := newRig(kv.NewMemory())
	body := honest.body(5) + "an extension\n"
	line := r.add(t, "old 0\n\n"+sign(body)+r.key.Line(make([]byte, 72))+logKey.Line(make([]byte, 64)), 200)
	sig := ed25519.Sign(r.secret, []byte("cosignature/v1\ntime 1800000000\n"+body))
	if line != r.key.Line(append(binary.BigEndian.AppendUint64(nil, 1_800_000_000), sig...)) || r.served() != sign(body)+line {
		t.Errorf("answered %q, and serves %q", line, r.served())
	}
	r.add(t, honest.request(5, 6), 200)
}

func TestRestart(t *testing.T) {
	dir := t.TempDir()
	store := must(kv.Open(dir, kv.Options{Sync: true, Logger: slog.New(slog.DiscardHandler)}))
	newRig(store).add(t, honest.request(0, 0), 200)
	newRig(store).add(t, honest.request(0, 5), 200)
	if err := store.Close(); err != nil {
		t.Fatal(err)
	}
	store = must(kv.Open(dir, kv.Options{Sync: true, Logger: slog.New(slog.DiscardHandler)}))
	defer store.Close()
	r := newRig(store)
	r.add(t, forked.request(0, 9), 409)
	r.add(t, honest.request(5, 9), 200)
}

// A request that has passed its checks is held back from storing, while a
// larger one from the same old size gets every chance to overtake it.
func TestRollbackRace(t *testing.T) {
	stalled, release := make(chan bool), make(chan bool)
	var commits atomic.Int64
	r := newRig(&hooked{kv.NewMemory(), func(commit func() error) error {
		if commits.Add(1) == 2 {
			close(stalled)
			<-release
		}
		return commit()
	}})
	r.add(t, honest.request(0, 3), 200)
	var requests sync.WaitGroup
	requests.Go(func() { r.add(t, honest.request(3, 5), 200) })
	<-stalled
	overtaken := make(chan bool)
	requests.Go(func() { defer close(overtaken); r.add(t, forked.request(3, 9), 409) })
	select {
	case <-overtaken:
		t.Error("a request was answered while another was being stored")
	case <-time.After(50 * time.Millisecond):
	}
	close(release)
	requests.Wait()
	if !strings.HasPrefix(r.served(), honest.body(5)) {
		t.Errorf("serves %q", r.served())
	}
}

func TestNeverCosignsTwoHistories(t *testing.T) {
	for seed := range uint64(10) {
		r, random := newRig(kv.NewMemory()), rand.New(rand.NewPCG(seed, 0))
		var held int64
		possible := []history{honest, forked}
		for range 60 {
			h, old, size := []history{honest, forked}[random.IntN(2)], held, min(held+random.Int64N(3), 100)
			if random.IntN(4) == 0 {
				old = random.Int64N(size + 1)
			}
			want := old == held && h.body(held) == possible[0].body(held)
			if got := r.do("POST", "/add-checkpoint", h.request(old, size)).Code; (got == 200) != want {
				t.Fatalf("seed %d: from %d to %d with %d held: %d", seed, old, size, held, got)
			}
			if want {
				held, possible = size, slices.DeleteFunc(possible, func(p history) bool { return p.body(size) != h.body(size) })
			}
		}
	}
}

func TestDurableBeforeTheReply(t *testing.T) {
	for _, applied := range []bool{false, true} {
		failing, commits := false, 0
		r := newRig(&hooked{kv.NewMemory(), func(commit func() error) error {
			if commits++; !failing {
				return commit()
			}
			if applied {
				_ = commit()
			}
			return errors.New("disk trouble")
		}})
		r.add(t, honest.request(0, 3), 200)
		failing = true
		if reply := r.add(t, honest.request(3, 5), 500); strings.Contains(reply, "disk") || !strings.Contains(r.String(), "disk") {
			t.Errorf("answered %q, and logged %q", reply, r.String())
		}
		retry := honest.request(map[bool]int64{false: 3, true: 5}[applied], 5)
		r.add(t, retry, 500)
		failing = false
		r.add(t, retry, 200)

		before := commits
		r.clock = r.clock.Add(rewriteAfter - time.Second)
		if line := r.add(t, honest.request(5, 5), 200); commits != before || !cosignedAt(t, sign(honest.body(5))+line, r.key).Equal(r.clock) {
			t.Error("a replay was written, or got an old time")
		}
		r.clock = r.clock.Add(time.Second)
		if r.add(t, honest.request(5, 5), 200); !cosignedAt(t, r.served(), r.key).Equal(r.clock) {
			t.Error("monitors get a stale cosignature")
		}
		r.clock = time.Unix(0, 0)
		r.add(t, honest.request(5, 5), 500)
	}
}

func TestEvidence(t *testing.T) {
	store := kv.NewMemory()
	r := newRig(store)
	r.add(t, honest.request(0, 5), 200)
	for size := range int64(3 * maxEvidence) {
		r.add(t, forked.request(5, 6+size), 422)
	}
	r.add(t, forked.request(0, 5), 409)
	r.add(t, forked.request(5, 5), 422)

	rows := 0
	if err := store.Scan(evidenceRows, "", func(string, []byte) bool { rows++; return true }); err != nil {
		t.Fatal(err)
	}
	if log := r.String(); rows != maxEvidence+1 || strings.Count(log, "level=WARN") != maxEvidence || strings.Count(log, "level=ERROR") != 1 {
		t.Errorf("kept %d rows, and logged:\n%s", rows, log)
	}
	fork := must(kv.GetJSON[evidence](store, evidenceRows+originHash(origin)+"/fork/"+wire.Hash([]byte(forked.body(5)))))
	if fork == nil || fork.Cosigned != r.served() || fork.Request != forked.request(0, 5) {
		t.Errorf("kept %+v", fork)
	}
}
