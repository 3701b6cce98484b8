package node_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/local"
)

func TestMetricsAndProfilesAreOnlyOnTheLocalSocket(t *testing.T) {
	c := newCluster(t, 1, 0)
	m := c.members[0]
	c.start(m)
	get := func(client *http.Client, url string) (int, string) {
		response, err := client.Get(url)
		check(err)
		defer response.Body.Close()
		return response.StatusCode, string(must(io.ReadAll(response.Body)))
	}
	for path, want := range map[string]string{
		"/metrics":                       `sjnode_log_entries{log="` + m.log,
		"/debug/pprof/":                  "goroutine",
		"/debug/pprof/goroutine?debug=1": "goroutine profile",
	} {
		if status, text := get(local.Client(m.dir), local.URL+path); status != http.StatusOK || !strings.Contains(text, want) {
			t.Errorf("the socket answers %s with %d %.200s", path, status, text)
		}
		if status, text := get(http.DefaultClient, m.URL()+path); status != http.StatusNotFound {
			t.Errorf("the public port answers %s with %d %.200s", path, status, text)
		}
	}
}
