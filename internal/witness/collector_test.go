package witness

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

var signer = wire.GenerateKey()

// source is a real log, and what its collector needs.
type source struct {
	*tlog.Log
	journal
	t         *testing.T
	sequencer *tlog.Sequencer
	store     kv.Store
	grown     wake.Signal
	keys      []wire.NoteKey
	salt      string
}

func newSource(t *testing.T) *source {
	s := &source{t: t, store: kv.NewMemory()}
	s.Log = must(tlog.Open(s.store, signer.Public()))
	s.sequencer = must(tlog.NewSequencer(s.Log, tlog.SequencerOptions{Signer: signer, Grown: s.grown.Fire}))
	t.Cleanup(s.sequencer.Close)
	s.keys = []wire.NoteKey{{Name: wire.Origin(s.ID()), Type: wire.NoteLog, Public: logKey.Public}}
	return s
}

func (s *source) growTo(size uint64) {
	s.t.Helper()
	err := s.sequencer.Do(s.t.Context(), func(tx *tlog.Tx) (err error) {
		for tx.Size() < size && err == nil {
			err = tx.Append(tlog.Entry{Leaf: fmt.Append(nil, s.salt, tx.Size())})
		}
		return err
	})
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *source) collector(client *http.Client, interval time.Duration, witnesses ...Remote) *Collector {
	return must(NewCollector(CollectorConfig{
		Log: s.Log, Witnesses: witnesses, Store: s.store, Changed: s.grown.Next, Interval: interval, HTTP: client, Logger: s.logger(),
	}))
}

func run(t *testing.T, c *Collector) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { c.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// has checks that c serves the checkpoint of this size, with exactly these
// witnesses' lines.
func (s *source) has(c *Collector, size uint64, witnesses ...Remote) {
	s.t.Helper()
	text := c.Cosigned()
	lines, ok := strings.CutPrefix(text, must(s.Checkpoint(size)))
	if !ok || strings.Count(lines, "\n") != len(witnesses) {
		s.t.Fatalf("want size %d with %d cosignatures, got:\n%s\n%s", size, len(witnesses), text, s.String())
	}
	for _, remote := range witnesses {
		cosignedAt(s.t, text, must(wire.ParseNoteKey(remote.Key, wire.NoteWitness)))
	}
}

// await waits until c serves this size with these witnesses' lines.
func (s *source) await(c *Collector, size uint64, witnesses ...Remote) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	_ = wake.Poll(ctx, func() (bool, error) {
		lines, ok := strings.CutPrefix(c.Cosigned(), must(s.Checkpoint(size)))
		return ok && strings.Count(lines, "\n") == len(witnesses), nil
	})
	s.has(c, size, witnesses...)
}

// fake is one of our witnesses behind a link that a test controls.
type fake struct {
	*Witness
	Remote
	requests atomic.Int64
	delay    atomic.Int64
	instead  atomic.Pointer[http.HandlerFunc]
}

func (s *source) witness(name string) *fake {
	seed := [32]byte{name[0]}
	return &fake{
		Witness: must(New(Config{Name: name, Seed: seed, Store: kv.NewMemory(), Keys: func(string) []wire.NoteKey { return s.keys }})),
		Remote:  Remote{Key: must(VerifierKey(name, seed)), URL: "http://" + name + "/"},
	}
}

// network carries requests without sockets, which fake time cannot wait on.
type network []*fake

func connect(fakes ...*fake) *http.Client { return &http.Client{Transport: network(fakes)} }

func (n network) RoundTrip(r *http.Request) (*http.Response, error) {
	f := n[slices.IndexFunc(n, func(f *fake) bool { return f.key.Name == r.URL.Host })]
	f.requests.Add(1)
	if delay := f.delay.Load(); delay > 0 && !wake.Sleep(r.Context(), time.Duration(delay), nil) {
		return nil, r.Context().Err()
	}
	reply, handler := httptest.NewRecorder(), f.Handler()
	if instead := f.instead.Load(); instead != nil {
		handler = instead
	}
	handler.ServeHTTP(reply, r)
	return reply.Result(), nil
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestSchedule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSource(t)
		a := s.witness("a")
		c := s.collector(connect(a), 0, a.Remote)
		run(t, c)
		pass(time.Hour)
		s.has(c, 0)

		s.growTo(1)
		pass(0)
		s.has(c, 1, a.Remote)
		s.growTo(2)
		s.growTo(7)
		pass(time.Minute - time.Second)
		s.has(c, 1, a.Remote)
		pass(time.Second)
		s.has(c, 7, a.Remote)
		pass(2 * time.Minute)
		s.growTo(8)
		pass(0)
		s.has(c, 8, a.Remote)

		s.grown.Fire() // some other log
		pass(refreshAfter - time.Second)
		s.grown.Fire()
		pass(time.Second)
		if at := cosignedAt(t, c.Cosigned(), a.key); !at.Equal(time.Now()) || a.requests.Load() != 4 {
			t.Errorf("cosigned at %s after %d requests", at, a.requests.Load())
		}
	})
}

func TestSlowAndDeadWitnesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSource(t)
		dead, slow, quick := s.witness("dead"), s.witness("slow"), s.witness("quick")
		dead.delay.Store(int64(wake.Never))
		slow.delay.Store(int64(10 * time.Second))
		c := s.collector(connect(dead, slow, quick), 0, dead.Remote, slow.Remote, quick.Remote)
		s.growTo(1)
		run(t, c)
		for size := uint64(1); size < 40; size += 2 {
			pass(0)
			s.has(c, size, quick.Remote)
			s.growTo(size + 1)
			pass(10 * time.Second)
			s.has(c, size, slow.Remote, quick.Remote)
			s.growTo(size + 2)
			pass(50 * time.Second)
		}
		dead.delay.Store(0)
		pass(refreshAfter)
		s.has(c, 41, dead.Remote, slow.Remote, quick.Remote)
		if log := s.String(); strings.Count(log, "did not cosign") > 3 || !strings.Contains(log, "cosigning again") {
			t.Errorf("logged:\n%s", log)
		}
	})
}

func TestRestartAndConflicts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSource(t)
		a, b := s.witness("a"), s.witness("b")
		s.growTo(3)
		c := s.collector(connect(a, b), 0, a.Remote, b.Remote)
		stop := run(t, c)
		pass(0)
		stop()
		s.growTo(5)
		s.has(s.collector(nil, 0, b.Remote), 3, b.Remote)
		s.has(s.collector(nil, 0), 0)

		// One witness has lost its state. Someone else shows the other a
		// checkpoint that is later than the one on its way.
		b = s.witness("b")
		c = s.collector(connect(a, b), 0, a.Remote, b.Remote)
		s.has(c, 3, a.Remote, b.Remote)
		a.delay.Store(int64(time.Second))
		run(t, c)
		pass(0)
		s.has(c, 5, b.Remote)
		s.growTo(9)
		must(a.addCheckpoint(must(c.request(3, 9)).String()))
		pass(2 * time.Second)
		s.has(c, 9, a.Remote)
		pass(time.Minute)
		s.has(c, 9, a.Remote, b.Remote)
		if s.String() != "" {
			t.Errorf("logged:\n%s", s.String())
		}
	})
}

func TestDivergedLog(t *testing.T) {
	for _, size := range []uint64{3, 5, 8} {
		synctest.Test(t, func(t *testing.T) {
			s, restored := newSource(t), newSource(t)
			a := s.witness("a")
			s.growTo(5)
			stop := run(t, s.collector(connect(a), 0, a.Remote))
			pass(0)
			stop()

			restored.salt, restored.store = "other", s.store
			restored.growTo(size)
			c := restored.collector(connect(a), 0, a.Remote)
			run(t, c)
			pass(0)
			restored.has(c, 0)
			if log := restored.String(); !strings.Contains(log, "level=ERROR") || !strings.Contains(log, "backup") {
				t.Errorf("size %d logged:\n%s", size, log)
			}
		})
	}
}

func TestBadAnswers(t *testing.T) {
	type answer func(a *fake, r request) (int, string)
	valid := func(a *fake, r request) string { return must(a.addCheckpoint(r.String())) }
	for want, answer := range map[string]answer{
		"does not verify": func(a *fake, _ request) (int, string) { return 200, a.key.Line(make([]byte, 72)) },
		"not signed":      func(*fake, request) (int, string) { return 200, logKey.Line(make([]byte, 64)) },
		"two lines":       func(a *fake, r request) (int, string) { return 200, strings.Repeat(valid(a, r), 2) },
		"body":            func(a *fake, r request) (int, string) { return 200, "\n" + valid(a, r) },
		"longer":          func(*fake, request) (int, string) { return 200, strings.Repeat("x", maxReply+1) },
		"no time": func(a *fake, r request) (int, string) {
			sig := ed25519.Sign(a.secret, []byte(must(wire.ParseCheckpoint(r.note)).CosignedBody(0)))
			return 200, a.key.Line(append(make([]byte, 8), sig...))
		},
		"checkpoint key": func(*fake, request) (int, string) { return 404, "" },
		"answered 307":   func(*fake, request) (int, string) { return 307, "" },
		"answered 409":   func(*fake, request) (int, string) { return 409, "-1\n" },
		"in a row":       func(_ *fake, r request) (int, string) { return 409, fmt.Sprintln(r.old + 1) },
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newSource(t)
			a := s.witness("a")
			a.instead.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				status, body := answer(a, must(parseRequest(string(must(io.ReadAll(r.Body))))))
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(status)
				_, _ = io.WriteString(w, body)
			})))
			s.growTo(5)
			c := s.collector(connect(a), 0, a.Remote)
			run(t, c)
			pass(0)
			s.has(c, 0)
			if !strings.Contains(s.String(), want) {
				t.Errorf("want %q, logged:\n%s", want, s.String())
			}
			// The retry is answered, along with a line that nobody asked for.
			a.instead.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if a.Handler().ServeHTTP(w, r); w.Header().Get("Content-Type") != sizeType {
					_, _ = io.WriteString(w, logKey.Line(make([]byte, 64)))
				}
			})))
			pass(firstRetry)
			s.has(c, 5, a.Remote)
		})
	}
}

func TestCollectorConfig(t *testing.T) {
	s := newSource(t)
	a, renamed := s.witness("a").Remote, s.witness("also").Remote
	for want, witnesses := range map[string][]Remote{
		"type 0x01":         {{Key: logKey.String(), URL: a.URL}},
		"submission prefix": {{Key: a.Key, URL: "witness.example.org"}},
		"same key":          {a, renamed},
		"at most 32":        make([]Remote, 33),
	} {
		_, err := NewCollector(CollectorConfig{Log: s.Log, Store: s.store, Changed: s.grown.Next, Witnesses: witnesses})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// serve puts one of our witnesses on a real socket, under a prefix.
func (s *source) serve(name string) Remote {
	f := s.witness(name)
	server := httptest.NewServer(http.StripPrefix("/witness", f.Handler()))
	s.t.Cleanup(server.Close)
	return Remote{Key: f.Key, URL: server.URL + "/witness"}
}

func TestOverHTTP(t *testing.T) {
	s := newSource(t)
	a, b := s.serve("a"), s.serve("b")
	c := s.collector(nil, time.Millisecond, a, b)
	run(t, c)
	for _, size := range []uint64{1, 2, 7, 300} {
		s.growTo(size)
		s.await(c, size, a, b)
	}
	reply, err := http.Get(a.URL + "/" + originHash(wire.Origin(s.ID())) + "/checkpoint")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if text := string(must(io.ReadAll(reply.Body))); !strings.HasPrefix(c.Cosigned(), text) || !strings.Contains(text, "— a ") {
		t.Errorf("the witness serves %q", text)
	}
}
