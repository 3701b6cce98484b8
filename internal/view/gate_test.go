package view

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/wire"
)

func toldToRetry(t *testing.T, err error) {
	t.Helper()
	if refusal, ok := errors.AsType[*wire.Refusal](err); !ok || httpjson.Status(refusal.Code) != http.StatusServiceUnavailable || refusal.RetryAfter == 0 {
		t.Errorf("got %v", err)
	}
}

// These readers have no record, so a search that got through would panic.
func TestASearchBeyondTheQueueIsRefused(t *testing.T) {
	r := new(Reader)
	var leave func()
	for range maxAdmitted {
		var err error
		if leave, err = r.searches.admit(); err != nil {
			t.Fatal(err)
		}
	}
	for range 2 {
		_, err := r.Search(t.Context(), client.SearchQuery{})
		toldToRetry(t, err)
	}
	leave()
	if _, err := r.searches.admit(); err != nil {
		t.Errorf("those that were refused kept their places: %v", err)
	}
}

func TestASearchWaitsForItsTurnButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := new(Reader)
		var done func()
		for range maxRunning {
			done, _ = r.searches.turn(t.Context())
		}
		_, err := r.page(t.Context(), record.Query{})
		toldToRetry(t, err)

		next := make(chan error, 1)
		go func() {
			_, err := r.searches.turn(t.Context())
			next <- err
		}()
		if synctest.Wait(); len(next) > 0 {
			t.Fatal("one too many ran")
		}
		if done(); <-next != nil {
			t.Error("a free turn was not given")
		}
	})
}
