package witness

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

// patience is how long either side waits for the other.
const patience = 20 * time.Second

// Handler serves POST /add-checkpoint and GET /{origin hash}/checkpoint, so the
// place where it is mounted is both the submission and the monitoring prefix.
func (w *Witness) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /add-checkpoint", w.serve(w.serveAdd))
	mux.Handle("GET /{origin}/checkpoint", w.serve(w.serveLatest))
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		control, deadline := http.NewResponseController(rw), time.Now().Add(patience)
		_ = control.SetReadDeadline(deadline)
		_ = control.SetWriteDeadline(deadline.Add(patience))
		mux.ServeHTTP(rw, r)
	})
}

func (w *Witness) serve(answer func(http.ResponseWriter, *http.Request) (string, error)) http.HandlerFunc {
	return func(rw http.ResponseWriter, r *http.Request) {
		text, err := answer(rw, r)
		status, contentType := http.StatusOK, "text/plain; charset=utf-8"
		if refused, ok := errors.AsType[*refusal](err); ok {
			status, text = refused.status, refused.text+"\n"
		} else if err != nil {
			w.config.Logger.Error("the witness failed", "error", err)
			status, text = http.StatusInternalServerError, "the witness failed; try again later\n"
		}
		if status == http.StatusConflict {
			contentType = sizeType
		}
		rw.Header().Set("Content-Type", contentType)
		rw.Header().Set("X-Content-Type-Options", "nosniff")
		rw.Header().Set("Cache-Control", "no-cache")
		rw.WriteHeader(status)
		_, _ = io.WriteString(rw, text)
	}
}

func (w *Witness) serveAdd(rw http.ResponseWriter, r *http.Request) (string, error) {
	body, err := io.ReadAll(http.MaxBytesReader(rw, r.Body, maxRequest))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return "", refuse(http.StatusRequestEntityTooLarge, "a request has at most %d bytes", maxRequest)
	} else if err != nil {
		return "", refuse(http.StatusBadRequest, "the request was cut short; send all of it within %s", patience)
	}
	return w.addCheckpoint(string(body))
}

func (w *Witness) serveLatest(_ http.ResponseWriter, r *http.Request) (string, error) {
	hash := r.PathValue("origin")
	if !wire.IsHex(hash, 64) {
		return "", refuse(http.StatusNotFound, "name a log by the SHA-256 of its origin, in lowercase hex")
	}
	text, err := w.config.Store.Get(latestRows + hash)
	if err != nil {
		return "", fmt.Errorf("reading a checkpoint: %w", err)
	}
	if text == nil {
		return "", refuse(http.StatusNotFound, "this witness has cosigned no checkpoint of that log")
	}
	return string(text), nil
}
