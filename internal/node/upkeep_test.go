package node

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/sjnode/sjnode/internal/fsck"
)

// eager acts on an answer while the handler is still writing it.
type eager struct {
	http.ResponseWriter
	read func(line []byte)
}

func (w eager) Write(p []byte) (int, error) {
	w.read(p)
	return len(p), nil
}

func TestTheNextTaskMayStartAsSoonAsOneReports(t *testing.T) {
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil)
	serve := new(Node).serveTask(task{running: func(*Node, context.Context, func(fsck.Progress)) (any, error) { return "done", nil }})
	reports := 0
	_, err := serve(eager{httptest.NewRecorder(), func(line []byte) {
		if string(line) != `{"report":"done"}`+"\n" {
			return
		}
		reports++
		if _, err := serve(httptest.NewRecorder(), request); err != nil {
			t.Error(err)
		}
	}}, request)
	if err != nil || reports != 1 {
		t.Errorf("got %d reports, %v", reports, err)
	}
}
