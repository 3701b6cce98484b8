package api

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

// Nodes behind one address are at different sizes of each log. A reader that sends an answer's
// basisHeader back is never shown an older record.
const (
	atLeastHeader = "Sjnode-At-Least"
	shortID       = 16 // digits, as in basisHeader
	catchUpTime   = 5 * time.Second
	maxCatchingUp = 1024
)

// AtLeast holds a request back until the record has the sizes that it asks for.
func AtLeast(parts Parts, next http.Handler) http.Handler {
	s, waiting := &server{Parts: parts}, semaphore.NewWeighted(maxCatchingUp)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked := r.Header.Values(atLeastHeader)
		if asked == nil {
			next.ServeHTTP(w, r)
			return
		}
		least, refusal := s.parseSizes(strings.Join(asked, ","))
		if refusal == nil && !s.reflects(least) && waiting.TryAcquire(1) {
			ctx, cancel := context.WithTimeout(r.Context(), catchUpTime)
			_ = wake.Poll(ctx, func() (bool, error) { return s.reflects(least), nil })
			cancel()
			waiting.Release(1)
		}
		if refusal == nil && !s.reflects(least) {
			refusal = wire.Refuse(wire.CodeUnavailable, "this node has not reached the sizes in %s; try again, or use another node", atLeastHeader).After(1)
		}
		if refusal != nil {
			httpjson.Refuse(w, r, refusal)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func (s *server) parseSizes(text string) (map[*tlog.Log]uint64, *wire.Refusal) {
	sizes, logs := map[*tlog.Log]uint64{}, s.Ledger.Logs()
	for pair := range strings.SplitSeq(text, ",") {
		if pair = strings.TrimSpace(pair); pair == "" {
			continue
		}
		name, number, _ := strings.Cut(strings.TrimPrefix(pair, "log:"), "/")
		number, _, _ = strings.Cut(number, "/") // a root may follow
		size, ok := httpjson.Uint(number)
		if !ok || !wire.IsHex(name, shortID) && !wire.IsHex(name, 64) {
			return nil, wire.Refuse(wire.CodeBadRequest, "%s is malformed; send an earlier answer's %s, or LOG/SIZE with a log's ID", atLeastHeader, basisHeader)
		}
		i := slices.IndexFunc(logs, func(log *tlog.Log) bool { return strings.HasPrefix(log.ID(), "log:"+name) })
		if i < 0 { // its federation file may be about to be reloaded
			return nil, wire.Refuse(wire.CodeUnavailable, "%s names a log that this node does not copy; use another node, or leave that log out", atLeastHeader).After(10)
		}
		sizes[logs[i]] = max(sizes[logs[i]], size)
	}
	return sizes, nil
}

func (s *server) reflects(least map[*tlog.Log]uint64) bool {
	for log, size := range least {
		if filed, _, _ := s.Record.Filed(log); filed < size {
			return false
		}
	}
	return true
}
