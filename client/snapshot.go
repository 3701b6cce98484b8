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

// SnapshotQuery says how much of the record a snapshot is of.
type SnapshotQuery struct {
	// At is the time at which it is taken; zero means now.
	At time.Time
	// Sizes, by log ID, has each log read up to there, and not up to the time.
	Sizes map[string]uint64
}

// DownloadSnapshot streams every claim that is up to w, as JSON lines in the order of their IDs.
// The last line is {"snapshot": …}, with the heads.
func (c *Client) DownloadSnapshot(ctx context.Context, q SnapshotQuery, w io.Writer) error {
	query := url.Values{}
	if !q.At.IsZero() {
		query.Set("at", wire.FormatTime(q.At))
	}
	for log, size := range q.Sizes {
		query.Add("head", fmt.Sprint(log, "/", size))
	}
	return c.stream(ctx, "/api/v1/snapshot?"+query.Encode(), snapshotPatience, func(host string, body io.Reader) error {
		if _, err := io.Copy(w, body); err != nil {
			return fmt.Errorf("the snapshot from %s was cut short: %w", host, err)
		}
		return nil
	})
}
