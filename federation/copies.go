package federation

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/sjnode/sjnode/tlog"
)

// Copies asks each connected peer in turn for up to count entries of a log, from start. It yields
// what they send, and verifies nothing.
func Copies(ctx context.Context, t Transport, log string, start uint64, count int) iter.Seq[*tlog.Extension] {
	request, _ := json.Marshal(rangeRequest{log, start, count})
	return func(yield func(*tlog.Extension) bool) {
		for _, peer := range t.Peers() {
			call, cancel := context.WithTimeout(ctx, rangeTimeout)
			reply, err := t.Call(call, peer, rangeProtocol, request, tlog.MaxExtensionSize)
			cancel()
			if x := new(tlog.Extension); err == nil && x.UnmarshalBinary(reply) == nil && !yield(x) {
				return
			}
		}
	}
}
