package remote

import (
	"context"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/replay"
	"github.com/sjnode/sjnode/internal/wire"
)

func dial(t *testing.T, s *replay.Server) *Client {
	t.Helper()
	c, err := New(s.URL+"/", Options{Delay: time.Microsecond, InFlight: 3})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestReadsARecording(t *testing.T) {
	rec := replay.Load(t, "honest")
	s, ctx := rec.Serve(t), t.Context()
	c := dial(t, s)

	d, err := c.Describe(ctx)
	if err != nil || d.Log != rec.Log || d.Head.Verify(nil, d.PublicKey) != nil || !d.HasCheckpointKeys {
		t.Fatalf("Describe = %+v, %v", d, err)
	}
	entries, err := c.Entries(ctx, 5, 87)
	if err != nil || len(entries) != 82 {
		t.Fatalf("got %d entries, %v", len(entries), err)
	}
	for i, e := range entries {
		if want := rec.Entries[5+i]; !reflect.DeepEqual(e, Entry{want.Index, want.Leaf, want.LeafHash, want.Signed}) {
			t.Errorf("entry %d differs", want.Index)
		}
	}
	if s.Requests() != 2+82 || s.Peak() > 3 {
		t.Errorf("%d requests, %d at once", s.Requests(), s.Peak())
	}
	for first := range uint64(88) {
		if proof, err := c.Consistency(ctx, first, 87); err != nil || !wire.VerifyConsistency(first, 87, rec.Root(first), d.Head.Root, proof) {
			t.Errorf("the proof from %d fails: %v", first, err)
		}
	}
	for size, want := range map[uint64]string{0: rec.Checkpoint, 1: rec.Checkpoints[0].Text, 4: ""} {
		if got, err := c.Checkpoint(ctx, size); got != want || err != nil {
			t.Errorf("Checkpoint(%d) = %q, %v", size, got, err)
		}
	}
	if copies, err := c.Copies(ctx, 20); err != nil || len(copies) != 1 || copies[0].Index != 21 {
		t.Errorf("Copies = %v, %v", copies, err)
	}
	listings, err := c.Listings(ctx, 0, 250)
	if err != nil || len(listings) != len(rec.Files) {
		t.Fatalf("got %d listings, %v", len(listings), err)
	}
	for _, digest := range listings[0].Files { // more files than slots
		var data []byte
		var size int64
		err := c.Download(ctx, digest, func(r io.Reader, n int64) (err error) {
			size = n
			data, err = io.ReadAll(r)
			return err
		})
		if err != nil || wire.DigestBytes(data) != digest || size != int64(len(data)) {
			t.Errorf("file %s is wrong: %v", digest, err)
		}
	}
	if err := c.Download(ctx, wire.Digest("absent"), func(io.Reader, int64) error { return nil }); !errors.Is(err, ErrNotFound) {
		t.Errorf("an absent file gave %v", err)
	}
	s.SetSize(0)
	if d, err := c.Describe(ctx); err != nil || d.Head != nil {
		t.Errorf("an empty log gave %+v, %v", d, err)
	}
}

func TestRetries(t *testing.T) {
	rec := replay.Load(t, "bad-root")
	for _, tc := range []struct {
		status, failures, requests int
		ok                         bool
	}{{503, 2, 3, true}, {429, 1, 2, true}, {0, 2, 3, true}, {500, 3, 3, false}, {400, 1, 1, false}, {404, 1, 1, false}} {
		s := rec.Serve(t)
		s.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			if s.Requests() > tc.failures {
				return false
			}
			if tc.status == 0 {
				panic(http.ErrAbortHandler)
			}
			http.Error(w, `{"error":"busy\u001b"}`, tc.status)
			return true
		})
		_, err := dial(t, s).Describe(t.Context())
		if (err == nil) != tc.ok || s.Requests() != tc.requests || err != nil && (!strings.Contains(err.Error(), "busy") || strings.Contains(err.Error(), "\x1b")) {
			t.Errorf("%+v: %d requests, %q", tc, s.Requests(), err)
		}
	}
}

func TestCancelEndsTheBackoff(t *testing.T) {
	s := replay.Load(t, "bad-root").Serve(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		defer cancel()
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	c, _ := New(s.URL, Options{Delay: time.Hour})
	if _, err := c.Describe(ctx); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

func TestRefusesMisshapenAnswers(t *testing.T) {
	rec := replay.Load(t, "bad-root")
	s, ctx := rec.Serve(t), t.Context()
	c := dial(t, s)
	describe := func() error { _, err := c.Describe(ctx); return err }
	entries := func() error { _, err := c.Entries(ctx, 0, 2); return err }
	listings := func() error { _, err := c.Listings(ctx, 0, 2); return err }
	log := wire.Object{"log": rec.Log, "public_key": rec.PublicKey}
	for _, tc := range []struct {
		path, body, want string
		call             func() error
	}{
		{"/log", `<html>`, "not the read API's", describe},
		{"/log", `{"log":1,"log":2}`, "not the read API's", describe},
		{"/log", string(wire.Canonical(log)), "tree_head", describe},
		{"/log", string(wire.Canonical(log.With("tree_head", rec.Heads[0].Object().With("extra", true)))), "extra", describe},
		{"/log", strings.Repeat(" ", maxReply+1), "too large", describe},
		{"/entries", `{"entries":[]}`, "0 of the 2", entries},
		{"/signed", `{"index":9,"entry":{}}`, "of entry 9", entries},
		{"/signed", `{"index":0,"entry":null}`, "/entry", entries},
		{"/files", `{"entries":[{"index":1,"digests":[]},{"index":1,"digests":[]}]}`, "out of order", listings},
		{"/files", `{"entries":[{"index":2,"digests":[]}]}`, "not asked for", listings},
		{"/files", `{"entries":[{"index":1}]}`, "neither", listings},
		{"/files", `{"entries":[{"index":1,"digests":[],"extra":1}]}`, "extra", listings},
	} {
		s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, tc.path) {
				_, _ = io.WriteString(w, tc.body)
			}
			return strings.HasSuffix(r.URL.Path, tc.path)
		})
		if err := tc.call(); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%.60s: got %v, want %q", tc.body, err, tc.want)
		}
	}
}

func TestHalvesAPageThatIsTooLarge(t *testing.T) {
	s := replay.Load(t, "only-logs").Serve(t)
	s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		start, _ := strconv.Atoi(r.FormValue("start"))
		end, _ := strconv.Atoi(r.FormValue("end"))
		if end-start > 5 {
			w.Header().Set("Content-Length", strconv.Itoa(maxPageReply+1))
		}
		return end-start > 5
	})
	if entries, err := dial(t, s).Entries(t.Context(), 0, 36); err != nil || len(entries) != 36 {
		t.Fatalf("got %d entries, %v", len(entries), err)
	}
}

func TestDownloadStartsAgain(t *testing.T) {
	rec := replay.Load(t, "honest")
	s, digest := rec.Serve(t), rec.Files[0].Files["paper.md"]
	var broken atomic.Bool
	s.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		if broken.Swap(true) {
			return false
		}
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "cut short")
		return true
	})
	var data []byte
	err := dial(t, s).Download(t.Context(), digest, func(r io.Reader, _ int64) (err error) {
		data, err = io.ReadAll(r)
		return err
	})
	if err != nil || wire.DigestBytes(data) != digest {
		t.Fatalf("got %q, %v", data, err)
	}
}
