package httpjson

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

// MemoryPrefix starts the paths of the shared memory, whose protocol has a form of its own for
// refusals. It is chosen by the path, so that those made in front of the routes have it too.
const MemoryPrefix = "/memory/"

// A MemoryRefusal is the body of an error under [MemoryPrefix].
type MemoryRefusal struct {
	Error MemoryError `json:"error"`
}

// A MemoryError says why.
type MemoryError struct {
	Code      wire.Code     `json:"code"`
	Message   string        `json:"message"`
	Fields    []MemoryField `json:"fields,omitempty"`
	Details   wire.Object   `json:"details,omitempty"`
	RequestID string        `json:"request_id"`
}

// A MemoryField is one problem of a request.
type MemoryField struct {
	Path     string `json:"path" doc:"A JSON Pointer into the body, or the name of a parameter or a header"`
	Message  string `json:"message"`
	Location string `json:"location" enum:"body,query,header"`
}

// requestID returns "" for a request that is not for the shared memory.
func requestID(r *http.Request) string {
	if !strings.HasPrefix(r.URL.Path, MemoryPrefix) {
		return ""
	}
	var tail [10]byte
	_, _ = rand.Read(tail[:])
	return wire.ULID("req", time.Now(), tail[:])
}

func memoryRefusal(refusal *wire.Refusal, id string) MemoryRefusal {
	e := MemoryError{Code: refusal.Code, Message: refusal.Message, Details: refusal.Details, RequestID: id}
	for _, issue := range refusal.Issues {
		e.Fields = append(e.Fields, MemoryField{string(issue.Path), issue.Message + "; " + issue.Remedy, cmp.Or(issue.File, "body")})
	}
	return MemoryRefusal{e}
}
