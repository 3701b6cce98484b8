package llm

import (
	"context"
	"time"
)

// OnPause has the client report each wait between attempts, in place of waiting.
func (c *Client) OnPause(report func(time.Duration)) {
	c.pause = func(_ context.Context, d time.Duration) error { report(d); return nil }
}
