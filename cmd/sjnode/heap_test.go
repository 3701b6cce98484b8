//go:build unix

package main_test

import (
	"io"
	"syscall"
	"testing"

	"github.com/sjnode/sjnode/internal/local"
)

func TestNodeLimitsItsMemoryUnlessToldOtherwise(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.initNode("a")
	for limit, want := range map[string]string{"": "8.388608e+08", "2000000000": "2e+09"} {
		s.env = []string{"GOMEMLIMIT=" + limit}
		running := s.runNode("a")
		response, err := local.Client(s.path("a")).Get(local.URL + "/metrics")
		check(err)
		s.says(string(must(io.ReadAll(response.Body))), "\ngo_gc_gomemlimit_bytes "+want+"\n")
		check(response.Body.Close())
		running.signal(syscall.SIGTERM).exits(0)
	}
}
