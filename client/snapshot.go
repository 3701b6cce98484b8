package client

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/sjnode/sjnode/internal/stall"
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
	var failure error // once w has been written to, another node cannot help
	err := c.each(ctx, func(base string) error {
		ctx, watch := stall.Watch(ctx, snapshotPatience)
		defer watch.Stop()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/api/v1/snapshot?"+query.Encode(), nil)
		if err != nil {
			return err
		}
		response, err := c.send(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if _, err := io.Copy(w, watch.Reader(response.Body)); err != nil {
			failure = fmt.Errorf("the snapshot from %s was cut short: %w", request.URL.Host, err)
		}
		return nil
	})
	return cmp.Or(err, failure)
}
