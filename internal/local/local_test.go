package local

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSocketWorksAtAnyDepth(t *testing.T) {
	for _, name := range []string{"n", strings.Repeat("deep ", 30)} {
		dir := filepath.Join(t.TempDir(), name)
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
		l, err := Listen(dir)
		if err != nil {
			t.Fatal(err)
		}
		server := &http.Server{Handler: http.NotFoundHandler()}
		go func() { _ = server.Serve(l) }()
		response, err := Client(dir).Get(URL)
		if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusNotFound {
			t.Fatalf("%s: %v", name, err)
		}
		server.Close()
		if _, err := Client(dir).Get(URL); err == nil || !strings.Contains(err.Error(), "no node is running") { //nolint:bodyclose // there is no answer
			t.Errorf("after closing: %v", err)
		}
	}
}
