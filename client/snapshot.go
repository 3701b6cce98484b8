package client

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

// snapshotPatience is long, since a node writes nothing while it passes over later claims.
const snapshotPatience = 10 * time.Minute

// Snapshot streams every claim that is up to w, as JSON lines in the order of their IDs. The
// last line is {"snapshot": …}, with the heads. It is taken at a time, or now if that is
// zero. With sizes, by log ID, each log is read up to there and not up to the time.
func (c *Client) Snapshot(ctx context.Context, at time.Time, sizes map[string]uint64, w io.Writer) error {
	query := url.Values{}
	if !at.IsZero() {
		query.Set("at", wire.FormatTime(at))
	}
	for log, size := range sizes {
		query.Add("head", fmt.Sprint(log, "/", size))
	}
	return c.stream(ctx, "/api/v1/snapshot?"+query.Encode(), snapshotPatience, func(host string, body io.Reader) error {
		if _, err := io.Copy(w, body); err != nil {
			return fmt.Errorf("the snapshot from %s was cut short: %w", host, err)
		}
		return nil
	})
}
