package lookup

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

func (w *world) proves(t *testing.T, repository string) {
	t.Helper()
	if organization, err := w.Repository(t.Context(), repository, digest); organization != "github:42" || err != nil {
		t.Errorf("got %q, %v", organization, err)
	}
}

func (w *world) fails(t *testing.T, code wire.Code, phrases ...string) wire.Refusal {
	t.Helper()
	_, err := w.Repository(t.Context(), "alice/proof", digest)
	return refused(t, err, code, phrases...)
}

func TestRepositoryFile(t *testing.T) {
	w := newWorld(t)
	utf16 := "\xff\xfe" + strings.Join(strings.Split(ourLine+"\r\n", ""), "\x00") + "\x00"
	for _, file := range []string{ourLine, "\ufeff" + ourLine + "\r\n", "# ours\n\n" + otherLine + "\n " + ourLine + " \nmore", utf16} {
		w.github.SetRepository("Alice/Proof", 42, longAgo, file)
		w.proves(t, "alice/proof")
	}
	for file, want := range map[string]string{
		"": "no such file", "\n": "empty", otherLine: otherLine, "# " + ourLine: "found only", ourLine + "0": "found only",
		ourLine + strings.Repeat("\n", maxFile): "at most 65536",
	} {
		w.github.SetRepository("alice/proof", 42, longAgo, file)
		w.fails(t, wire.CodeUnproven, want, ourLine, FileName, "alice/proof")
	}
}

func TestRepositoryStates(t *testing.T) {
	w := newWorld(t, withToken)
	missing := w.fails(t, wire.CodeUnproven, "no public repository", ourLine)

	w.github.SetRepository("alice/proof", 42, w.clock.AddDate(0, 0, -90).Add(time.Second), ourLine)
	w.fails(t, wire.CodeUnproven, "90 days", "2020-06-01T00:00:01Z")
	w.clock = w.clock.Add(time.Second)
	w.proves(t, "alice/proof")

	w.github.Move("alice/proof", "alice/renamed")
	w.fails(t, wire.CodeUnproven, "is now alice/renamed")
	w.proves(t, "alice/renamed")
	w.github.SetRepository("bob/other", 7, longAgo, "")
	w.github.Move("alice/renamed", "bob/proof")
	w.fails(t, wire.CodeUnproven, "is now bob/proof")
	w.github.MakePrivate("bob/proof")
	if private := w.fails(t, wire.CodeUnproven); private.Message != missing.Message {
		t.Errorf("a private repository shows: %s", private.Message)
	}

	w.github.SetRepository("alice/proof", 42, longAgo, ourLine)
	w.github.MakeFork("alice/proof")
	w.fails(t, wire.CodeUnproven, "is a fork")
}

func TestPrimaryRateLimit(t *testing.T) {
	w := newWorld(t)
	w.github.SetRepository("alice/proof", 42, longAgo, ourLine)
	w.github.ExhaustRateLimit(20 * time.Minute)
	wait := w.fails(t, wire.CodeUnavailable, "rate limit").RetryAfter
	if wait < 1100 || wait > 1200 {
		t.Fatalf("told to wait %d s", wait)
	}
	w.github.ResetRateLimit()
	w.clock = w.clock.Add(time.Duration(wait-1) * time.Second)
	if w.fails(t, wire.CodeUnavailable).RetryAfter != 1 || w.github.Requests() != 1 {
		t.Errorf("%d requests before the reset", w.github.Requests())
	}
	w.clock = w.clock.Add(time.Second)
	w.proves(t, "alice/proof")
}

func TestPauses(t *testing.T) {
	const repo = `{"full_name":"alice/proof","owner":{"id":42}}`
	for name, c := range map[string]struct {
		status int
		header http.Header
		body   string
		waits  []int
	}{
		"secondary, with an end": {403, http.Header{"Retry-After": {"7"}}, "", []int{7, 7}},
		"secondary, without":     {403, nil, `{"message":"You have exceeded a secondary rate limit."}`, []int{60, 120, 240}},
		"429":                    {429, nil, "", []int{60, 120}},
		"absurd":                 {429, http.Header{"Retry-After": {"9000000000000000000"}}, "", []int{3600}},
		"last request": {200, http.Header{
			"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {fmt.Sprint(longAgo.Unix() + 90)}, "Date": {longAgo.Format(http.TimeFormat)},
		}, repo, []int{90}},
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int64
			w := newWorld(t, withAPI(t, func(w http.ResponseWriter, _ *http.Request) {
				requests.Add(1)
				for key, values := range c.header {
					w.Header()[key] = values
				}
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			}))
			for i, want := range c.waits {
				for range 2 {
					if got := w.fails(t, wire.CodeUnavailable, "rate limit").RetryAfter; got != want || requests.Load() != int64(i+1) {
						t.Fatalf("pause %d: %d s after %d requests, want %d s", i, got, requests.Load(), want)
					}
				}
				w.clock = w.clock.Add(time.Duration(want) * time.Second)
			}
		})
	}
}

func TestOddReplies(t *testing.T) {
	const repo, file, user = "/repos/alice/proof", "/repos/alice/proof/contents/" + FileName, "/users/alice"
	for _, c := range []struct {
		path   string
		status int
		body   string
		code   wire.Code
		want   string
	}{
		{repo, 502, "", wire.CodeUnavailable, "502"},
		{repo, 401, "", wire.CodeUnavailable, "token"},
		{repo, 451, "", wire.CodeUnproven, "no public repository"},
		{repo, 403, `{"message":"Repository access blocked"}`, wire.CodeUnproven, "no public repository"},
		{repo, 200, "<html>", wire.CodeUnavailable, "malformed"},
		{repo, 200, `{"full_name":"alice/proof"}`, wire.CodeUnavailable, "malformed"},
		{file, 200, "[]" + strings.Repeat(" ", maxReply), wire.CodeUnavailable, "too large"},
		{file, 200, " []", wire.CodeUnproven, "folder"},
		{file, 200, "null", wire.CodeUnavailable, "malformed"},
		{file, 200, `{"type":"symlink"}`, wire.CodeUnproven, "symlink"},
		{file, 200, `{"type":"file","size":5000000,"encoding":"none"}`, wire.CodeUnproven, "5000000 bytes"},
		{user, 200, `{"id":42}`, wire.CodeUnavailable, "malformed"},
		{user, 200, `{"id":43,"created_at":"2015-01-01T00:00:00Z"}`, wire.CodeUnavailable, "changed"},
	} {
		t.Run(c.want, func(t *testing.T) {
			w := newWorld(t)
			w.github.SetRepository("alice/proof", 42, longAgo, ourLine)
			w.Resolver.github.client.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
				if r.URL.Path != c.path {
					return http.DefaultTransport.RoundTrip(r)
				}
				return &http.Response{StatusCode: c.status, Body: io.NopCloser(strings.NewReader(c.body))}, nil
			})
			w.fails(t, c.code, c.want)
		})
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestRedirects(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	for _, to := range []string{elsewhere.URL, "/again"} {
		w := newWorld(t, withToken, withAPI(t, func(w http.ResponseWriter, r *http.Request) {
			if got := r.Header.Get("Authorization"); got != "Bearer secret" {
				t.Errorf("the API got the authorization %q", got)
			}
			http.Redirect(w, r, to, http.StatusMovedPermanently)
		}))
		w.fails(t, wire.CodeUnavailable, "redirected")
	}
}
