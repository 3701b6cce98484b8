package client_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sjnode/sjnode/client"
)

type inProcess http.HandlerFunc

func (h inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h(w, r)
	return w.Result(), nil
}

func TestAFeedWaitsForABusyNodeButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, asked := must(client.New("http://node.invalid")), 0
		c.HTTP = &http.Client{Transport: inProcess(func(w http.ResponseWriter, r *http.Request) {
			if asked++; asked == 6 {
				_, _ = w.Write([]byte(`{"cursor": "after ` + r.URL.Query().Get("cursor") + `"}`))
				return
			}
			w.WriteHeader(http.StatusServiceUnavailable)
			_, _ = w.Write([]byte(`{"error": "busy", "code": "unavailable", "retry_after_seconds": 2}`))
		})}
		var cursors []string
		var last error
		for page, err := range c.Follow(t.Context(), client.SearchQuery{Cursor: "mine"}) {
			if last = err; err == nil {
				cursors = append(cursors, page.Cursor)
			}
		}
		if len(cursors) != 1 || cursors[0] != "after mine" || asked != 12 || !errors.As(last, new(*client.Error)) {
			t.Errorf("%d calls gave %q, and %v", asked, cursors, last)
		}
	})
}

func TestAFeedPausesWhenItsNodeDoesNotWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, start, pages := must(client.New("http://node.invalid")), time.Now(), 0
		c.HTTP = &http.Client{Transport: inProcess(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"cursor": "same"}`)) })}
		for _, err := range c.Follow(t.Context(), client.SearchQuery{Cursor: "same"}) {
			if pages++; err != nil || pages == 12 {
				break
			}
		}
		if virtual := time.Since(start); virtual != 10*time.Second {
			t.Errorf("%d idle pages took %v", pages, virtual)
		}
	})
}
