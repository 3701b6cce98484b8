package federation

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// Ask asks a connected peer for the [Config.Digest] of its federation file, and for
// its time. Anyone may ask, and nothing proves the answer.
func Ask(ctx context.Context, t Transport, peer string) (digest string, now time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	data, err := t.Call(ctx, peer, statusProtocol, nil, maxStatusReply)
	if err != nil {
		return "", now, err
	}
	var status statusReply
	if err := json.Unmarshal(data, &status); err != nil {
		return "", now, fmt.Errorf("malformed status: %w", err)
	}
	return status.Federation, status.Time, nil
}
