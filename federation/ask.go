package federation

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// PeerInfo is what a peer says of itself. Nothing proves it.
type PeerInfo struct {
	// Digest is the [Config.Digest] of its federation file.
	Digest string
	// Time is what its clock reads.
	Time time.Time
}

// Ask asks a connected peer about itself. Anyone may ask, member or not.
func Ask(ctx context.Context, t Transport, peer string) (PeerInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	data, err := t.Call(ctx, peer, statusProtocol, nil, maxStatusReply)
	if err != nil {
		return PeerInfo{}, err
	}
	var status statusReply
	if err := json.Unmarshal(data, &status); err != nil {
		return PeerInfo{}, fmt.Errorf("malformed status: %w", err)
	}
	return PeerInfo{Digest: status.Federation, Time: status.Time}, nil
}
