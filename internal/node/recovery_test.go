package node_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/client"
)

// A recovery erases all that its operator logged from this index on.
func TestARecoverysIndexNeverComesFromAnOldCopy(t *testing.T) {
	c := newCluster(t, 2, 0)
	c.up()
	home, other := c.members[0], c.members[1]
	home.enroll("before")
	c.settle()
	home.link(false, other)
	home.enroll("after")
	size := home.Core().Ledger.Own().Size()
	for _, at := range []time.Time{{}, time.Now().Add(time.Second)} {
		if got := must(must(client.New(other.URL())).IndexAt(t.Context(), home.log, at)); got < size {
			t.Errorf("at %v: got %d, and the home has %d entries", at, got, size)
		}
	}
	home.link(true, other)
	c.settle()
	ask := must(client.New(other.URL()))
	ask.HTTP = &http.Client{Transport: only{other.URL()}}
	if _, err := ask.IndexAt(t.Context(), home.log, time.Time{}); err == nil || !strings.Contains(err.Error(), "cannot be asked directly") {
		t.Errorf("a copy gave the size: %v", err)
	}
	c.until(func() string {
		if got, err := ask.IndexAt(t.Context(), home.log, time.Unix(1, 0)); err != nil || got != 0 {
			return fmt.Sprint("a copy that is in step gives ", got, err)
		}
		return ""
	})
	home.stop()
	c.until(func() string {
		if _, err := ask.IndexAt(t.Context(), home.log, time.Now()); err == nil || !strings.Contains(err.Error(), "is unreachable") {
			return "with its home away, an old copy is trusted"
		}
		return ""
	})
}

// only reaches one node, as from behind a firewall.
type only struct{ url string }

func (o only) RoundTrip(r *http.Request) (*http.Response, error) {
	if "http://"+r.URL.Host != o.url {
		return nil, errors.New("blocked")
	}
	return http.DefaultTransport.RoundTrip(r)
}
